"""Follow a channels-last activation through a conv network, for every batch and image size."""

from symshape import ShapeEnv, SymbolicShapeMeta, channels_last_strides

env = ShapeEnv()
batch = env.size("batch", hint=8, min=1)
height, width = env.size("height", hint=224, min=32), env.size("width", hint=224, min=32)


def conv(x, channels, kernel, stride):
    n, _, *spatial = x.sizes
    sizes = [n, channels, *((size + 2 * (kernel // 2) - kernel) // stride + 1 for size in spatial)]
    return SymbolicShapeMeta(sizes, channels_last_strides(sizes))


def report(name, x):
    print(f"{name}: sizes {list(x.sizes)}")
    print("  channels-last:", env.prove(x.is_channels_last_contiguous))
    print("  contiguous:   ", env.prove(x.is_contiguous))
    print("  dense:        ", env.prove(x.is_non_overlapping_and_dense))


image = [batch, 3, height, width]
x = conv(SymbolicShapeMeta(image, channels_last_strides(image)), 64, kernel=7, stride=2)
report("stem", x)

n, c, h, w = x.sizes
report("first half of its channels", SymbolicShapeMeta([n, c // 2, h, w], x.strides))

for channels in (64, 128, 256, 512):
    x = conv(x, channels, kernel=3, stride=2)
# A 32 by 32 image has shrunk to one pixel, where the two formats are the same.
report("last stage", x)
print("guards recorded:", len(env.guards))
