"""Finds a bug that shows at one row length in 1,024, from the wrapper alone."""

import torch
import triton
import triton.language as tl

from symshape import ShapeEnv, SymTensor
from symshape.torch import check_launches

BLOCK = 1024


@triton.jit
def partial_sums(x_ptr, out_ptr, n, out_stride, BLOCK: tl.constexpr):
    row, part = tl.program_id(0), tl.program_id(1)
    columns = part * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * n + columns, mask=columns < n, other=0.0)
    tl.store(out_ptr + row * out_stride + part, tl.sum(x))


def row_sums(x):
    m, n = x.shape
    out = torch.empty(m, triton.cdiv(n, BLOCK), device=x.device)
    partial_sums[m, n // BLOCK + 1](x, out, n, out.stride(0), BLOCK)
    return out.sum(1)


def mended_row_sums(x):
    m, n = x.shape
    out = torch.empty(m, triton.cdiv(n, BLOCK), device=x.device)
    partial_sums[out.shape](x, out, n, out.stride(0), BLOCK)
    return out.sum(1)


if __name__ == "__main__":
    env = ShapeEnv()
    m, n = env.size("m", hint=8, min=1, max=2**14), env.size("n", hint=3000, min=1, max=2**16)
    x = SymTensor.empty(m, n)
    print(check_launches(row_sums, x))
    print(check_launches(mended_row_sums, x))
