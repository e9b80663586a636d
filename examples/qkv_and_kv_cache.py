"""Prove that slices of a fused QKV buffer, and of a KV cache, never touch."""

from itertools import combinations

from symshape import ShapeEnv, SymbolicShapeMeta, check_disjoint

env = ShapeEnv()
tokens, heads, kv_heads, dim = (env.size(n, min=1) for n in ("tokens", "heads", "kv_heads", "dim"))

# Each token's row holds its query heads, then its key heads, then its value heads.
row = (heads + 2 * kv_heads) * dim
slices = {
    "q": SymbolicShapeMeta([tokens, heads, dim], [row, dim, 1]),
    "k": SymbolicShapeMeta([tokens, kv_heads, dim], [row, dim, 1], heads * dim),
    "v": SymbolicShapeMeta([tokens, kv_heads, dim], [row, dim, 1], (heads + kv_heads) * dim),
}
for a, b in combinations(slices, 2):
    print(f"{a} and {b}:", check_disjoint(slices[a], slices[b]))

# A cache of [kv_heads, capacity, dim]: attention reads the past while new tokens are written.
capacity, past = env.size("capacity", min=1), env.size("past")
env.assume(past < capacity)
strides = [capacity * dim, dim, 1]
read = SymbolicShapeMeta([kv_heads, past, dim], strides)
write = SymbolicShapeMeta([kv_heads, tokens, dim], strides, past * dim)
print("cache:", check_disjoint(read, write))

# The new tokens ran into the next head. They must fit.
env.assume(past + tokens <= capacity)
print("cache, if the tokens fit:", check_disjoint(read, write))
