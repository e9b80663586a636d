"""Scales each row of a matrix. The store has no mask, and the row's offset is an int32."""

import triton
import triton.language as tl


@triton.jit
def scale_rows(x_ptr, y_ptr, row_stride, n, factor, BLOCK: tl.constexpr):
    start = tl.program_id(0) * row_stride
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + start + columns, mask=columns < n)
    tl.store(y_ptr + start + columns, x * factor)
