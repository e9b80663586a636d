"""C = A @ B on flat buffers with leading dimensions, in tiles of any size."""


def tiled_matmul(
    A: "float32[M*lda]",
    B: "float32[K*ldb]",
    C: "float32[M*ldc]",
    N: int,
    T: int,
):
    assert N >= 0 and T >= 1
    assert lda >= K and ldb >= N and ldc >= N
    for ti in prange(0, M, T):
        for tj in prange(0, N, T):
            for i in range(ti, min(ti + T, M)):
                for j in range(tj, min(tj + T, N)):
                    acc = 0.0
                    for k in range(K):
                        acc += A[i * lda + k] * B[k * ldb + j]
                    C[i * ldc + j] = acc
