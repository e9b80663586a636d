"""A tiled transpose through shared memory: neighbouring threads read and write neighbours."""

import numpy as np

from symshape import ShapeEnv
from symshape.schedule import Fusion, ParallelType


def transpose(env, rows, columns, side=32, passes=4):
    fusion = Fusion(env, name="transpose")
    tile = fusion.input("x", [rows, columns]).copy().set_memory("shared")
    tile.name = "tile"
    y = fusion.output("y", tile.transpose())

    y.split(1, side).split(0, side).reorder(0, 2, 1, 3)  # the tiles, then the places in one
    y.parallelize(0, ParallelType.BIDy).parallelize(1, ParallelType.BIDx)
    tile.compute_at(y, 2)
    for tensor in (tile, y):  # each has its own last dimension innermost
        tensor.split(2, side // passes).parallelize(2, ParallelType.Unroll)
        tensor.parallelize(3, ParallelType.TIDy).parallelize(4, ParallelType.TIDx)
    return fusion


if __name__ == "__main__":
    env = ShapeEnv()
    kernel = transpose(env, env.size("n", min=1), env.size("m", min=1)).lower()
    print(kernel)
    print("grid", kernel.grid, "block", kernel.block)
    print(kernel.verify())

    x = np.arange(33 * 5).reshape(33, 5)
    print("equals NumPy:", np.array_equal(kernel.run(x=x, shuffle=0)["y"], x.T))

    print("\nwith a tile that is one column short:")
    print(kernel.resized("tile", [32, 31]).verify())
