"""In-place smoothing. A plain sweep is serial; by colours, each half sweep is parallel."""


def sweep(A: "float32[N, M]"):
    for i in range(1, N - 1):
        for j in range(1, M - 1):
            A[i, j] = (A[i - 1, j] + A[i + 1, j] + A[i, j - 1] + A[i, j + 1]) / 4


def red_black(A: "float32[N, M]"):
    for colour in range(2):
        for i in prange(1, N - 1):
            for j in prange(1, M - 1):
                if (i + j) % 2 == colour:
                    A[i, j] = (A[i - 1, j] + A[i + 1, j] + A[i, j - 1] + A[i, j + 1]) / 4
