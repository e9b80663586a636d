"""Run it with `pytest examples/triton`. It needs Triton, to import the kernels, but no GPU."""

import pytest
from matmul import matmul
from scale import scale_rows

from symshape import ShapeEnv, SymTensor
from symshape.triton import assert_safe


def test_matmul_is_safe_at_every_size():
    env = ShapeEnv()
    m, n, k = (env.size(name, min=1, max=32768) for name in "mnk")
    a, b, c = SymTensor.empty(m, k), SymTensor.empty(k, n), SymTensor.empty(m, n)

    def grid(meta):
        return (-(-m // meta["BM"]) * -(-n // meta["BN"]),)

    assert_safe(matmul, grid, a, b, c, m, n, k, *a.stride(), *b.stride(), *c.stride())


def test_scale_rows_is_not():
    env = ShapeEnv()
    m, n = env.size("m", min=1, max=4096), env.size("n", min=1, max=4096)
    x, y = SymTensor.empty(m, n), SymTensor.empty(m, n)
    with pytest.raises(AssertionError, match="it is proved if n % 128 == 0"):
        assert_safe(scale_rows, (m, (n + 127) // 128), x, y, x.stride(0), n, 2.0, BLOCK=128)
