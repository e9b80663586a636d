"""An attention block with a KV cache: what it copies, and what it may overwrite, at every size."""

from symshape import ShapeEnv, SymTensor

HEADS, HEAD_SIZE, CAPACITY = 8, 64, 4096
WIDTH = HEADS * HEAD_SIZE
WEIGHTS = {
    "qkv": [3 * WIDTH, WIDTH],
    "out": [WIDTH, WIDTH],
    "cos": [CAPACITY, HEAD_SIZE],
    "sin": [CAPACITY, HEAD_SIZE],
    "mask": [CAPACITY, CAPACITY],
}


def attention(ops, weights, x, cache, past):
    """Plain PyTorch code. `ops` is `SymTensor`, or whatever has `cat` and `linear`."""
    batch, tokens, _ = x.shape
    end = past + tokens

    def rotated(heads):
        low, high = heads.chunk(2, dim=-1)
        turned = ops.cat((-high, low), dim=-1)
        return heads * weights["cos"][past:end] + turned * weights["sin"][past:end]

    q, k, v = (
        part.view(batch, tokens, HEADS, HEAD_SIZE).transpose(1, 2)
        for part in ops.linear(x, weights["qkv"]).split(WIDTH, dim=-1)
    )
    cache[0, :, :, past:end] = rotated(k)
    cache[1, :, :, past:end] = v
    keys, values = cache[0, :, :, :end], cache[1, :, :, :end]

    scores = rotated(q) @ keys.transpose(-2, -1) / HEAD_SIZE**0.5
    scores = scores + weights["mask"][past:end, :end]
    heads = scores.softmax(dim=-1) @ values
    merged = heads.transpose(1, 2).reshape(batch, tokens, WIDTH)
    return x + ops.linear(merged, weights["out"]), (q, k, keys, values, heads, merged)


def main():
    env = ShapeEnv()
    batch, tokens = env.size("batch", hint=4, min=1), env.size("tokens", hint=16, min=1)
    past = env.size("past", hint=100)
    env.assume(past + tokens <= CAPACITY)

    weights = {name: SymTensor.empty(sizes) for name, sizes in WEIGHTS.items()}
    x = SymTensor.empty(batch, tokens, WIDTH)
    cache = SymTensor.empty(2, batch, HEADS, CAPACITY, HEAD_SIZE)
    output, (q, k, keys, values, heads, merged) = attention(SymTensor, weights, x, cache, past)

    written, earlier = cache[0, :, :, past : past + tokens], cache[0, :, :, :past]
    print("output:", output)
    print("q is contiguous:", env.prove(q.is_contiguous()))
    print("merging the heads is free if:", merged.is_alias_of(heads))
    print("q and k are disjoint:", q.is_disjoint_from(k))
    print("keys and values are disjoint:", keys.is_disjoint_from(values))
    print("the write spares earlier keys:", written.is_disjoint_from(earlier))
    print("and one key more:", written.is_disjoint_from(cache[0, :, :, : past + 1]))
    print("guards recorded:", len(env.guards))


if __name__ == "__main__":
    main()
