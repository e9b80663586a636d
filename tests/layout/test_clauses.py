from itertools import permutations, product
from math import prod

import pytest

from symshape import ShapeEnv, SymbolicShapeMeta, channels_last_strides, contiguous_strides


@pytest.mark.parametrize(
    ("names", "least", "expected"),
    [
        ("nchw", 1, "c == 1 or h*w == 1"),
        ("ncdhw", 1, "c == 1 or d*h*w == 1"),
        ("nchw", 0, "n == 0 or c == 0 or h == 0 or w == 0 or c == 1 or h*w == 1"),
    ],
)
def test_when_channels_last_is_contiguous(names, least, expected):
    env = ShapeEnv()
    sizes = [env.size(name, min=least) for name in names]
    assert str(SymbolicShapeMeta(sizes, channels_last_strides(sizes)).is_contiguous) == expected


def test_when_contiguous_is_channels_last():
    env = ShapeEnv()
    sizes = [env.size(name, min=1) for name in "nchw"]
    meta = SymbolicShapeMeta(sizes, contiguous_strides(sizes))
    assert str(meta.is_channels_last_contiguous) == "c == 1 or h*w == 1"


@pytest.mark.parametrize("least", [0, 1])
def test_the_short_condition_is_numpys_for_every_order(least):
    numpy, env = pytest.importorskip("numpy"), ShapeEnv()
    symbols = [env.size(name, min=least) for name in "nchw"]
    for order in permutations(range(4)):

        def strides(sizes, order=order):
            return [prod(sizes[d] for d in order[: order.index(dim)]) for dim in range(4)]

        holds = SymbolicShapeMeta(symbols, strides(symbols)).is_contiguous
        for sizes in product(range(least, 3), repeat=4):
            array = numpy.lib.stride_tricks.as_strided(numpy.zeros(16, "i1"), sizes, strides(sizes))
            assert holds.evaluate(dict(zip("nchw", sizes, strict=True))) == array.flags.c_contiguous
