"""A tuned matmul whose programs visit the tiles of C in bands, for the sake of the cache."""

import triton
import triton.language as tl


@triton.autotune(
    configs=[
        triton.Config({"BM": 64, "BN": 64, "BK": 32, "BAND": 8}, num_warps=4),
        triton.Config({"BM": 128, "BN": 32, "BK": 32, "BAND": 4}, num_warps=4),
    ],
    key=["M", "N", "K"],
)
@triton.jit
def matmul(
    a_ptr,
    b_ptr,
    c_ptr,
    M,
    N,
    K,
    a_row,
    a_column,
    b_row,
    b_column,
    c_row,
    c_column,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    BAND: tl.constexpr,
):
    program = tl.program_id(0)
    band_tiles = BAND * tl.cdiv(N, BN)
    top = program // band_tiles * BAND
    height = min(tl.cdiv(M, BM) - top, BAND)
    rows = (top + program % band_tiles % height) * BM + tl.arange(0, BM)
    columns = program % band_tiles // height * BN + tl.arange(0, BN)
    depth = tl.arange(0, BK)

    # Lanes past the edge wrap around, so that only the last tile of K needs a mask.
    a = a_ptr + ((rows % M)[:, None] * a_row + depth[None, :] * a_column)
    b = b_ptr + (depth[:, None] * b_row + (columns % N)[None, :] * b_column)
    total = tl.zeros((BM, BN), dtype=tl.float32)
    for step in range(tl.cdiv(K, BK)):
        inside = depth < K - step * BK
        left = tl.load(a, mask=inside[None, :], other=0.0)
        right = tl.load(b, mask=inside[:, None], other=0.0)
        total = tl.dot(left, right, total)
        a += BK * a_column
        b += BK * b_row

    c = c_ptr + rows[:, None] * c_row + columns[None, :] * c_column
    tl.store(c, total, mask=(rows[:, None] < M) & (columns[None, :] < N))
