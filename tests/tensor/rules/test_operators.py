"""Each operator, in the forms that people write it, against PyTorch."""

import itertools
from random import Random

import pytest

from symshape import ShapeEnv, SymTensor
from symshape.tensor.rules.elementwise import BINARY, UNARY

from ..chains import describe, describe_at, namespace, run, torch

HINTS = {"n": 4, "m": 6, "k": 8}
POINTS = [
    HINTS,
    *({"n": n, "m": m, "k": k} for n, m, k in [(1, 1, 1), (1, 6, 1), (3, 1, 8), (4, 5, 2)]),
]
INPUTS = {
    "x": "empty(n, m, k)",
    "p": "empty(k, n, 2 * m).permute(1, 2, 0)[:, ::2]",
    "y": "empty(n, m)",
    "image": "empty(n, 3, m, k, memory_format=torch.channels_last)",
    "index": "empty(n, dtype=torch.long).zero_()",
    "scalar": "empty(())",
}


def evaluate(line, maker, sizes):
    names = namespace(maker, sizes) | {"nn": torch.nn}
    names |= {name: run(source, names) for name, source in INPUTS.items() if name in line}
    result = run(line, names)
    return result if isinstance(result, tuple) else (result,)


def compare(line):
    env = ShapeEnv()
    sizes = {name: env.size(name, hint=hint, min=1) for name, hint in HINTS.items()}
    results, scope = evaluate(line, SymTensor, sizes), {}
    exec(env.guards.to_python(), scope)
    assert scope["check"](**HINTS)
    for point in POINTS:
        if scope["check"](**point):
            expected = [describe(real) for real in evaluate(line, torch, point)]
            assert [describe_at(result, point) for result in results] == expected, (line, point)


def lines_of(text):
    return text.strip().replace("\n", "; ").split("; ")


LINES = """
x.view(n, -1); x.view((n, -1)); x.view(size=(n, -1)); x.view(x.size()); x.view_as(p)
p.reshape(shape=[-1]); torch.reshape(p, (-1, k)); p.reshape_as(x)
torch.flatten(p, 1); x.flatten(start_dim=1, end_dim=2); p.unflatten(dim=2, sizes=(2, -1))
x.permute(dims=(2, 0, 1)); x.transpose(dim0=0, dim1=1); x.swapaxes(0, 2); x.moveaxis(0, 1)
x.mT; y.T; y.t(); x.detach(); x.unsqueeze(dim=-1)
x[:1].squeeze((0, 1)); x[:1].squeeze(dim=0); x.squeeze(); x[:1].squeeze(())
x.expand(2, -1, -1, -1); y[0].expand_as(y); y.broadcast_to((k, n, m))
x.narrow(dim=1, start=1, length=m - 1); torch.narrow(x, 1, -2, 2); x.select(dim=0, index=-1)
p.diagonal(offset=1, dim1=1, dim2=2); torch.diagonal(y); p.unfold(dimension=1, size=2, step=2)
x.as_strided(size=(n, 2), stride=(2, 1), storage_offset=1)
x.split(2, dim=1); x.split([1, m - 1], 1); torch.split(x, 3); x.unbind(1)
x.chunk(chunks=2, dim=1); torch.chunk(x, 3, 2)
x[..., None]; x[()]; x[1:-1:2]; x[-100:100]; x[n - 1]; p[:, m // 2 :, None, -1]
image.contiguous(); image.clone(memory_format=torch.preserve_format); torch.clone(p)
p.to(torch.half); p.to("cpu", torch.half); p.to(dtype=torch.half, device="cpu"); p.type_as(index)
p.repeat(2, 1, n, 1); x.new_zeros(n, 2); x.new_full((n,), 1.0); torch.zeros_like(p); p.triu(1)
p + n; n - p; n * p; p / n; n / p; p // 2; p % 2; p**n; p.square(); index << 1; ~index
torch.add(p, x, alpha=2); p.multiply(other=x); p.div(2, rounding_mode="floor"); p.clip(0, 1)
p.clamp_min(x); p.where(x > 0, x); torch.where(p > 0, x, 0.0); p.addcmul(x, p, value=2)
p.sum(); p.sum(dim=(0, 1), keepdim=True); p.sum(dim=[]); p.mean(-1, True); p.prod(0); p.any()
p.max(); p.max(1); p.min(x); p.argmax(keepdim=True); p.amin((0, 1)); p.logsumexp(1)
p.var(1, keepdim=True); p.std(dim=1, correction=0); p.norm(dim=1); p.log_softmax(1)
p.index_select(1, index); y.gather(0, index[:, None])
x @ p.mT; torch.matmul(y, y.t()); y.mm(y.t()); x.bmm(p.mT); y[0] @ p
torch.cat(tensors=[x, p], dim=1); torch.concatenate([x, x]); torch.stack([p, x], dim=-1)
F.pad(p, [1, 2], value=0.0); F.pad(input=image, pad=(1, 1, 1, 1), mode="reflect")
F.conv2d(image, empty(5, 3, 3, 3), None, 2, 1); F.conv2d(image, empty(2, 3, 2, 2), padding="same")
F.conv1d(y.t(), empty(2, m, 2), padding="same")
torch.convolution(image, empty(5, 3, 3, 3), None, [1, 1], [1, 0], [1, 1], False, [0, 0], 1)
torch.convolution(image, empty(3, 5, 3, 3), None, [2, 2], [0, 0], [1, 1], True, [1, 1], 1)
nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect")(image); nn.BatchNorm2d(3)(image)
nn.MaxPool2d(2, return_indices=True)(image); F.adaptive_max_pool2d(image, 2, return_indices=True)
nn.AvgPool2d(2)(image); nn.AdaptiveAvgPool2d(1)(image); nn.AdaptiveAvgPool2d((2, None))(image)
nn.Flatten()(image); nn.ReLU(True)(image); nn.ReLU6()(p); nn.Dropout()(p); nn.Softmax(-1)(p)
F.leaky_relu(p); F.elu(p); F.softplus(p); F.hardsigmoid(p); F.gelu(p, approximate="tanh")
nn.Linear(8, 3)(p); nn.LayerNorm(8)(p); nn.Embedding(5, 3)(index); nn.Upsample(scale_factor=2)(x)
p.copy_(x[0]); p.add_(1); p.mul_(p); p.relu_(); p.clamp_(min=0); p.clamp_max_(x); p.square_()
p.addcmul_(x, x); p.fill_(2); p.masked_fill_(x > 0, 1.0); p.divide_(2)
x.max(axis=1); x.cumsum(axis=1); torch.stack([x, x], axis=1); p.sum(axis=0, keepdims=True)
torch.max(x, other=p); torch.cat([x, x], out=None); torch.norm(p); torch.linalg.matmul(y, y.T)
p.round(decimals=2); p.round_(decimals=2); p.greater(x); p.arctan2(x); torch.special.expit(p)
p.to(torch.half, True); p.to("cpu", torch.float, False, True); torch.rand_like(p); y[0].dot(y[0])
p.lerp_(x, 0.5); p.addcdiv_(x, x); torch.ones(8).where(p > 0, p); p.flip(dims=(0, 1)); p.topk(1)
torch.batch_norm(image, None, None, empty(3), empty(3), False, 0.1, 1e-5, False); nn.RMSNorm(8)(p)
F.pad(x[:1], (0, -1)); F.pad(y, (-1, 0, 0, -1)); x[2:7]; x[-3:]; x[-5:3]; p.diagonal(-2)
F.max_pool3d(empty(n, m, k, 3).permute(3, 0, 1, 2), 1); F.dropout(p, 1.0)
F.conv2d(image.double(), empty(3, 1, 1, 1).double(), groups=3)
F.conv2d(empty(n, 1, m, k), empty(2, 1, 1, m).permute(0, 3, 1, 2)[:, :1], padding=1)
F.conv2d(empty(2, m, k, n).permute(0, 3, 1, 2)[:, :1], empty(2, 1, 1, 1), padding=1)
scalar.squeeze(0); scalar.flatten(); scalar.sum(0); scalar[None]; scalar.unfold(0, 1, 1)
scalar.t(); scalar.transpose(0, -1); scalar.expand(2); scalar.permute(())
"""


@pytest.mark.parametrize("line", lines_of(LINES))
def test_a_line_of_pytorch(line):
    compare(line)


def oddly_strided(random, sizes, dtype):
    """Mostly channels-last, with gaps, which also change the strides of size 1."""
    order = [1, *range(len(sizes) - 1, 1, -1), 0]
    if random.random() < 0.4:
        random.shuffle(order)
    strides, stride = [0] * len(sizes), 1
    for dim in order:
        strides[dim] = stride * random.choice([1, 1, 1, 2])
        stride = strides[dim] * sizes[dim]
    return torch.empty_strided(sizes, strides, dtype=dtype)


@pytest.mark.parametrize("spatial", [1, 2, 3])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_convolutions_of_tiny_operands(spatial, dtype):
    random = Random(spatial)
    for _ in range(150):
        batch, taken, made, groups = random.choices([1, 2], [3, 2], k=4)
        image, kernel = (random.choices([1, size], [3, 1], k=spatial) for size in (3, 2))
        x = oddly_strided(random, [batch, taken * groups, *image], dtype)
        weight = oddly_strided(random, [made * groups, taken, *kernel], dtype)
        line = f"F.conv{spatial}d(x, w, padding={random.choice([1, 'same'])!r}, groups={groups})"
        real, ours = (
            run(line, namespace(torch, {"x": x, "w": weight})) for x in (x, SymTensor.from_torch(x))
        )
        assert describe_at(ours, {}) == describe(real), (line, x.stride(), weight.stride())


def function(name):
    return f"torch.{name}" if hasattr(torch, name) else f"F.{name}"


@pytest.mark.parametrize("name", UNARY)
def test_the_strides_of_each_unary_operator(name):
    for operand in ("p", "image", "x.permute(2, 0, 1)", "y.t().expand(k, m, n)"):
        compare(f"{function(name)}({operand}{'.int()' * name.startswith('bitwise')})")


@pytest.mark.parametrize("name", BINARY)
def test_the_strides_of_each_binary_operator(name):
    to = ".int()" * name.startswith("bitwise")
    for left, right in (("p", "x"), ("y[..., None]", "p"), ("image", "image")):
        compare(f"torch.{name}({left}{to}, {right}{to})")


DTYPES = "bool uint8 int8 int32 int64 float16 bfloat16 float32 float64 complex64".split()


def result_dtypes(line, *dtypes):
    """Ours and PyTorch's, or nothing if PyTorch has no kernel."""

    def result(make):
        operands = {v: make(getattr(torch, d)) for v, d in zip("ab", dtypes, strict=False)}
        return str(run(line, namespace(torch, operands)).dtype).removeprefix("torch.")

    try:
        expected = result(lambda dtype: torch.ones(2, dtype=dtype))
    except RuntimeError:
        return None, None
    return result(lambda dtype: SymTensor.empty(2, dtype=dtype)), expected


@pytest.mark.parametrize("line", ["a + b", "a * b[0]", "a / b", "a < b", "torch.cat([a, b])"])
def test_promotion(line):
    for pair in itertools.product(DTYPES, repeat=2):
        found, expected = result_dtypes(line, *pair)
        assert found == expected, pair


def test_the_dtype_of_each_result():
    lines = [f"{function(name)}(a)" for name in UNARY] + [f"torch.{n}(a, a)" for n in BINARY]
    lines += "a+1 a*2.5 a+True a+1j a**2 a**0.5 2**a a.sum() a.mean() a.any() a.cumsum(0)".split()
    for line, dtype in itertools.product(lines, DTYPES):
        found, expected = result_dtypes(line, dtype)
        assert found == expected, (line, dtype)


SPARSE_LINES = """
s.t(); s.unsqueeze(0); s.clone(); -s; s + s; y + s; s * y; s * 2; s / 2; s.sum(); s.sum(0)
s @ y.t(); y.t() @ s; s @ s.t(); torch.cat([s, s]); torch.stack([s, s]); s.to_dense()
"""


@pytest.mark.parametrize("line", lines_of(SPARSE_LINES))
def test_sparse_results(line):
    dense = SymTensor.empty(3, 4), torch.ones(3, 4)
    ours, real = (run(line, namespace(torch, {"y": y, "s": y.to_sparse()})) for y in dense)
    assert (ours.sizes, ours.is_sparse) == (tuple(real.shape), real.is_sparse)


def test_nonzero_has_pytorchs_layout():
    env = ShapeEnv()
    found = SymTensor.empty(env.size("n"), 3).nonzero()
    assert describe_at(found, {"n": 2, "u0": 6}) == describe(torch.ones(2, 3).nonzero())
