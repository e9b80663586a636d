"""A channels-last conv network, and a dispatch layer that finds the copies hidden in it."""

from contextlib import ExitStack

from symshape import ShapeEnv, SymTensor, definitely_true

CHANNELS = 32
FILTERS = {
    "stem": [CHANNELS, 3, 3, 3],
    "first": [CHANNELS, CHANNELS, 3, 3],
    "second": [CHANNELS, CHANNELS, 3, 3],
    "grouped": [CHANNELS, CHANNELS // 4, 3, 3],
    "fuse": [CHANNELS, 2 * CHANNELS, 1, 1],
}
WEIGHTS = {"mean": [CHANNELS], "variance": [CHANNELS], "classifier": [10, CHANNELS]}


def network(ops, weights, images):
    """Plain PyTorch code. `ops` is `SymTensor`, or whatever has PyTorch's functions."""

    def block(x, name, **options):
        x = ops.conv2d(x, weights[name], **options)
        return ops.batch_norm(x, weights["mean"], weights["variance"]).relu()

    x = ops.max_pool2d(block(images, "stem", stride=2, padding=1), 3, stride=2, padding=1)
    x = x + block(block(x, "first", padding=1), "second", padding=1)

    batch, _, height, width = x.shape
    shuffled = x.view(batch, 4, CHANNELS // 4, height, width).transpose(1, 2)
    shuffled = shuffled.reshape(batch, CHANNELS, height, width)
    mixed = block(ops.pad(shuffled, (1, 1, 1, 1)), "grouped", groups=4)

    x = block(ops.cat([x, mixed], dim=1), "fuse")
    pixels = x.permute(0, 2, 3, 1).reshape(batch, height * width, CHANNELS)
    return ops.linear(pixels.mean(dim=1), weights["classifier"]), x.flatten(1)


def main():
    env = ShapeEnv()
    batch = env.size("batch", hint=8, min=1)
    height, width = env.size("height", hint=224, min=8), env.size("width", hint=160, min=8)

    def report(what, copies):
        if not definitely_true(~copies):
            print(f"{what}: {env.prove(copies)}")

    def watch_reshape(x, *sizes):
        result = SymTensor.reshape.redispatch("ADInplaceOrView", x, *sizes)
        report(f"reshape from rank {x.ndim} to {result.ndim} copies", ~result.is_alias_of(x))
        return result

    def watch_conv(x, weight, **options):
        report(
            f"conv2d with {list(weight.shape)} converts its input", ~x.is_channels_last_contiguous
        )
        return SymTensor.conv2d.redispatch("ADInplaceOrView", x, weight, **options)

    weights = {name: SymTensor.empty(sizes) for name, sizes in WEIGHTS.items()}
    for name, sizes in FILTERS.items():
        weights[name] = SymTensor.empty(sizes, memory_format="channels_last")
    images = SymTensor.empty(batch, 3, height, width, memory_format="channels_last")

    with ExitStack() as layers:
        layers.enter_context(SymTensor.reshape.overriding("ADInplaceOrView", watch_reshape))
        layers.enter_context(SymTensor.conv2d.overriding("ADInplaceOrView", watch_conv))
        logits, _ = network(SymTensor, weights, images)
    print("logits:", logits)
    print("guards recorded:", len(env.guards))


if __name__ == "__main__":
    main()
