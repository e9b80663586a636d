"""A row softmax: one block for each row, and two reductions across its threads."""

import numpy as np

from symshape import ShapeEnv
from symshape.schedule import Fusion, ParallelType


def softmax(env, rows, columns, threads=32):
    fusion = Fusion(env, name="softmax")
    x = fusion.input("x", [rows, columns])
    peak = x.max(1)
    shifted = x - peak.broadcast(1)
    weights = shifted.exp()
    total = weights.sum(1)
    y = fusion.output("y", weights / total.broadcast(1))

    y.parallelize(0, ParallelType.BIDx)
    x.compute_at(y, 1)  # everything between them
    for tensor in (peak, shifted, weights, total, y):
        tensor.split(1, threads).parallelize(2, ParallelType.TIDx)
    shifted.compute_at(weights, 3)
    return fusion


if __name__ == "__main__":
    env = ShapeEnv()
    kernel = softmax(env, env.size("n", min=1), env.size("m", min=1)).lower()
    print(kernel)
    print("grid", kernel.grid, "block", kernel.block)
    print(kernel.verify())

    x = np.random.default_rng(0).normal(size=(3, 70))
    expected = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    print("equals NumPy:", np.allclose(kernel.run(x=x, shuffle=0)["y"], expected))

    print("\nwithout its first barrier:")
    print(kernel.without(kernel.barriers[0]).verify())
