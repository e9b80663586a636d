"""Nothing here says that a row of C is as long as a row of A."""


def scale_rows(A: "float32[M, N]", C: "float32[M*ldc + N]"):
    assert ldc >= 1
    for i in prange(M):
        for j in range(N):
            C[i * ldc + j] = 2 * A[i, j]
