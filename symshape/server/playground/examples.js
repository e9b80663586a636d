// For each mode, its examples by title. The first is what the mode opens with.

const JIT = "import triton\nimport triton.language as tl\n\n@triton.jit";

const vectorAdd = (mask) => `${JIT}
def add(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = ${mask}
    x = tl.load(x_ptr + at, mask=live)
    y = tl.load(y_ptr + at, mask=live)
    tl.store(out_ptr + at, x + y, mask=live)`;

const ADD_LAUNCH = {
  args: "x_ptr = n : 1\ny_ptr = n : 1\nout_ptr = n : 1\nn = n\nBLOCK = 1024",
  grid: 'lambda meta: (triton.cdiv(n, meta["BLOCK"]),)',
  symbols: "n=1..1000000000",
};

const FILL_ROWS = `${JIT}
def fill_rows(out_ptr, value, N, ld, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    tl.store(out_ptr + row * ld + cols, value, mask=cols < N)`;

const FILL_LAUNCH = {
  source: FILL_ROWS,
  args: "out_ptr = M, N : ld, 1\nvalue = 0.5\nN = N\nld = ld\nBLOCK = 4096",
  grid: "M",
};

const Q_AND_K = {
  "a.sizes": "n, d",
  "a.strides": "3*d, 1",
  "b.sizes": "n, d",
  "b.strides": "3*d, 1",
  "b.offset": "d",
};

export const EXAMPLES = {
  claim: {
    "Padding to 8": { claim: "(n + 7)//8*8 == n", symbols: "n=1.." },
    "Flat index in bounds": {
      claim: "i*ld + j < M*ld",
      symbols: "i, j, M, N, ld",
      assume: "i < M\nj < N\nN <= ld\nld % 8 == 0",
    },
    "Splitting heads": {
      claim: "d//heads*heads*seq == seq*d",
      symbols: "seq, d, heads=1..",
      assume: "d % heads == 0",
    },
  },
  simplify: {
    "Unflattened index": {
      expr: "(i*n + j)//n + (i*n + j) % n",
      symbols: "i, j, n",
      assume: "j < n",
    },
    "Convolution's output": { expr: "max(1, (2*h + 2 - 3)//2 + 1)", symbols: "h=1..512" },
  },
  layout: {
    Transposed: { sizes: "d, n", strides: "1, d", symbols: "n, d=1.." },
    "Channels last": {
      sizes: "n, c, h, w",
      strides: "h*w*c, 1, w*c, c",
      symbols: "n, c, h, w=2..",
    },
    "Sliding windows": { sizes: "n, k", strides: "2, 1", symbols: "n=4.. k=1.." },
  },
  views: {
    "A wrong stride": { ...Q_AND_K, "b.strides": "2*d, 1", symbols: "n=3.. d=2.." },
    "Q and K of a fused QKV": { ...Q_AND_K, symbols: "n, d=1.." },
  },
  guards: {
    "A vectorised kernel": {
      guards: "d % 4 == 0\nd % 16 == 0\n(n + 7)//8*8 >= n\nn*d >= 16\nn <= 2048",
      symbols: "n=1..4096 d=1..",
    },
    "32-bit indexing": {
      guards: "b*s < 2**31\nb*s*768 < 2**31\ns != 1\ns >= 8",
      symbols: "b, s=1..",
    },
  },
  loops: {
    "A race between rows": {
      source: `\
def scale_rows(A: "float32[M, N]", C: "float32[M*ldc + N]"):
    assert ldc >= 1
    for i in prange(M):
        for j in range(N):
            C[i*ldc + j] = 2 * A[i, j]`,
    },
    "Off by one": {
      source: `\
def difference(A: "float32[N]", D: "float32[N]"):
    for i in prange(N):
        D[i] = A[i + 1] - A[i]`,
    },
    Stencil: {
      source: `\
def sweep(A: "float32[N, M]"):
    for i in range(1, N):
        for j in prange(M - 1):
            A[i, j] = (A[i - 1, j] + A[i - 1, j + 1]) / 2`,
    },
  },
  triton: {
    "A wrong mask": { source: vectorAdd("at <= n"), ...ADD_LAUNCH },
    "The right mask": { source: vectorAdd("at < n"), ...ADD_LAUNCH },
    "Rows that overlap": { ...FILL_LAUNCH, symbols: "M, N, ld=1..4096" },
    Scatter: {
      source: `${JIT}
def scatter(x_ptr, index_ptr, out_ptr):
    at = tl.program_id(0)
    target = tl.load(index_ptr + at)
    tl.store(out_ptr + target, tl.load(x_ptr + at))`,
      args: "x_ptr = n : 1\nindex_ptr = n : 1; values 0..m - 1; unique\nout_ptr = m : 1",
      grid: "n",
      symbols: "n, m=1..1000000",
    },
    "int32 overflow": {
      ...FILL_LAUNCH,
      symbols: "M=1..1000000 N, ld=1..4096",
      assume: "ld >= N",
    },
  },
  error: {
    "Constraints violated": {
      text: `\
torch._dynamo.exc.UserError: Constraints violated (seq)!
  - Not all values of seq = L['x'].size()[1] in the specified range seq <= 512 satisfy \
the generated guard 8*((7 + L['x'].size()[1]) // 8) >= L['x'].size()[1].
  - Not all values of seq = L['x'].size()[1] in the specified range seq <= 512 satisfy \
the generated guard (L['x'].size()[1] % 8) == 0.`,
    },
    "Data-dependent guard": {
      text: `\
GuardOnDataDependentSymNode: Could not guard on data-dependent expression Eq(Mod(u0, 4), 0) \
(unhinted: Eq(Mod(u0, 4), 0)).  (Size-like symbols: u0)`,
    },
  },
};
