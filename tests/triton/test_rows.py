"""Each row of the table of operations, in a kernel that is compared with Triton's compiler."""

import pytest

from symshape.triton.semantics.operations import ROWS

from .oracle.asserting import agrees, needs_triton
from .oracle.faults import CHECKS
from .oracle.generator.language import has_block_pointers

LIBDEVICE = "from triton.language.extra import libdevice"
ADD = "@triton.jit\ndef add(a, b):\n    return a + b"
TILE = "t = i[:, None] * 2 + tl.arange(0, 2)[None, :]\n"
SQUARE = "k = tl.arange(0, 16)\nv = tl.load(x + k[:, None] + k[None, :] * 0, k[:, None] < n)\n"


def index(expression, before="", **options):
    """The expression is an address, so that a wrong value or type shows as another access."""
    return f"{before}j = {expression}\ntl.load(x + j, (j >= 0) & (j < n))", options


def data(expression, **options):
    """The expression is stored, so it must have the lanes of `i` and touch nothing itself."""
    return f"v = tl.load(x + i, i < n, 1.0)\ntl.store(x + i, {expression}, i < n)", options


def effect(statement, **options):
    return f"{statement}\ntl.load(x + i, i < n)", options


def described(statement):
    body = f"d = tl.make_tensor_descriptor(x, [n], [1], [4])\n{statement}"
    return body, {"x": 'tensor(n, dtype="int32")', "refuted": ()}


def chosen(expression, above="", **options):
    """A heuristic's value is an address."""
    rule = f"@triton.heuristics({{'B': lambda a: {expression}}})"
    return index("i + B", decorators=rule, above=above, B=..., **options)


def folded(expression, above="", **options):
    """So is that of a function that Python runs while Triton compiles."""
    function = f"{above}\n@triton.constexpr_function\ndef f(k):\n    return {expression}"
    return index("i + f(K)", above=function, **{"K": "n % 3 + 1", **options})


def of_types(name):
    tests = " + ".join(f"{2**at} * tl.{of}.{name}()" for at, of in enumerate(TYPES))
    return index(f"i + ({tests}) % 61 + x.dtype.element_ty.{name}()")


TYPES = (
    "int1 int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64"
    " float8e4nv float8e4b8 float8e4b15 float8e5 float8e5b16"
).split()
OF_TWO = "atan2 copysign div_rn div_rz fast_dividef fmod hypot pow".split()
BY_RANGE = {"unknown": "in_bounds"}  # the model cannot give the address, but has its range

EXAMPLES = {
    "tl.add": index("tl.add(i, n) - tl.add(n, 1)"),
    "tl.sub": index("tl.sub(n, i) + tl.sub(1, 2) // 2"),
    "tl.mul": index("tl.mul(i.to(tl.uint8), 100)"),
    "tl.minimum": index("tl.minimum(i.to(tl.uint8), 200) * 3 + tl.minimum(-1, 0) // 2"),
    "tl.maximum": index("tl.maximum(i - 5, -2) // 2 + tl.maximum(n, 2) % 3"),
    "tl.clamp": data("tl.clamp(v, 0.0, 1.0)"),
    "tl.abs": index("tl.abs(i - n) + tl.abs(-2)"),
    "tl.where": index("tl.where(i % 3, i.to(tl.int8) * 50, 7)"),
    "tl.cdiv": index("tl.cdiv(i - 6, 4) + tl.cdiv(-6, 4) + 3"),
    "tl.swizzle2d": index("a * 3 + b", "a, b = tl.swizzle2d(pid % 5, i % 3, 5, 3, 2)\n"),
    "tl.fma": data("tl.fma(v, v, v)"),
    "tl.div_rn": data("tl.div_rn(v, v)"),
    "tl.fdiv": data("tl.fdiv(v, v)"),
    "tl.softmax": data("tl.softmax(v)"),
    "tl.rand": data("tl.rand(7, i)"),
    "tl.randn": data("tl.randn(7, i)"),
    "tl.randint": data("tl.randint(7, i)"),
    "tl.rand4x": data("tl.rand4x(7, i)[0]"),
    "tl.randn4x": data("tl.randn4x(7, i)[1]"),
    "tl.randint4x": data("tl.randint4x(7, i)[2]"),
    "tl.dot": effect(f"{SQUARE}w = tl.dot(v, v)\ntl.load(x + w.shape[1], w.shape[0] < n)"),
    "tl.cat": data("tl.sum(tl.cat(v, v, can_reorder=True))"),
    "tl.flip": data("tl.flip(v, 0)"),
    "tl.histogram": data("tl.histogram(i % 4, 4)"),
    "tl.interleave": data("tl.sum(tl.interleave(v, v))"),
    "tl.join": data("tl.sum(tl.join(v, v), 1)"),
    "tl.split": data("tl.split(tl.join(v, v))[0]"),
    "tl.sort": data("tl.sort(v)"),
    "tl.topk": data("tl.sum(tl.topk(v, 2))"),
    "tl.umulhi": data("tl.umulhi(i, i)"),
    "tl.bitonic_merge": data("tl.bitonic_merge(v)"),
    "tl.cumprod": data("tl.cumprod(v, 0)"),
    "tl.dot_scaled": effect(
        "h = tl.zeros((32, 32), tl.float16)\ntl.dot_scaled(h, None, 'fp16', h, None, 'fp16')"
    ),
    "tl.gather": data("tl.gather(v, i % 4, 0)", unknown="well_formed"),
    "tl.item": data("tl.full((1,), 2.0, tl.float32).item()"),
    "tl.philox": data("tl.philox(7, i, i, i, i)[0]"),
    "tl.reduce_or": data("tl.reduce_or(i, 0)"),
    "tl.squeeze": data("tl.squeeze(v[:, None], 1)"),
    "tl.unsqueeze": data("tl.sum(tl.unsqueeze(v, 1), 1)"),
    "tl.uint_to_uniform_float": data("tl.uint_to_uniform_float(i)"),
    "tl.view": data("tl.view(v, (4,))"),
    "libdevice.*": data("libdevice.popc(i)", above=LIBDEVICE),
    "tl.logical_and": index("tl.where((i > 1).logical_and(i < 6), i, 0)"),
    "tl.logical_or": index("tl.where((i < 1).logical_or(i > 6), i, 0)"),
    "tl.condition": effect("k = pid\nwhile tl.condition(k < n):\n    tl.load(x + k)\n    k += 5"),
    "isinstance": data("v * 2 if isinstance(v, tl.tensor) else v"),
    "hasattr": data("v * 2 if hasattr(v, 'dtype') else v"),
    "tl.xor_sum": data("tl.xor_sum(i, 0)"),
    "tl.inline_asm_elementwise": data(
        'tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [v], tl.float32, True, 1)'
    ),
    "print": effect('print("i", i)'),
    "tl.device_print": effect('tl.device_print("i", i)'),
    "tl.static_print": effect('tl.static_print("")'),
    "tl.device_assert": ("tl.device_assert(i < n)\ntl.load(x + i)", {"refuted": "in_bounds"}),
    "triton.language.extra.cuda.gdc_wait": effect("tl.extra.cuda.gdc_wait()"),
    "triton.language.extra.cuda.gdc_launch_dependents": effect(
        "tl.extra.cuda.gdc_launch_dependents()"
    ),
    "tl.static_assert": effect("tl.static_assert(N < 999)", N="n", refuted="well_formed"),
    "tl.assume": effect("tl.assume(pid * 4 < n - 1)", refuted="well_formed"),
    "tl.multiple_of": index("tl.multiple_of(i, 4) + tl.multiple_of(pid * 4, 4)"),
    "tl.max_contiguous": index("tl.max_contiguous(i % n, 4)", refuted="well_formed"),
    "tl.max_constancy": index("tl.max_constancy(i // 2, 2)"),
    "min": index("min(i, n - 1, 9) + min(-1, 0) // 2"),
    "max": index("max(i, 2) + max(-1, -3) // 2"),
    "abs": folded("abs(k - 2)"),
    "len": index("i + len((1, n, 3))"),
    "list": folded("list(range(k + 1))[-1]"),
    "tuple": folded("tuple([k, 2])[0]"),
    "dict": folded("dict(a=k, b=1)['a']"),
    "bool": folded("bool(k - 2) + 1"),
    "all": folded("all([k > 1, k < 3]) + 1"),
    "any": folded("any([k < 2, k > 2]) + 1"),
    "int": folded("int(2.9) + int(k)"),
    "float": data('tl.where(i < 2, v, float("-inf"))'),
    "triton.cdiv": folded("triton.cdiv(k - 4, 2) + 2"),
    "triton.next_power_of_2": folded("triton.next_power_of_2(k)"),
    "triton.Config": index(
        "i + B + num_warps",
        decorators="@triton.autotune([triton.Config({'B': 1}, num_warps=2)], key=[])",
        B=...,
        num_warps=("tl.constexpr", ...),
    ),
    "tensor.size": chosen("a['x'].size(0) // 2"),
    "tensor.stride": chosen("a['x'].stride(-1)"),
    "tensor.dim": chosen("a['x'].dim()"),
    "tensor.numel": chosen("a['x'].numel() % 3"),
    "tl.program_id": index("tl.program_id(1) * 2 + tl.program_id(2)", grid="2, 3"),
    "tl.num_programs": index("tl.num_programs(0) + tl.num_programs(1) * tl.num_programs(2)"),
    "tl.arange": index("tl.arange(2, 10)"),
    "range": effect("for k in range(n - 1, pid, -3):\n    tl.load(x + k)"),
    "tl.range": effect("for k in tl.range(pid, n, 7, num_stages=2):\n    tl.load(x + k)"),
    "tl.static_range": effect(
        "for k in tl.static_range(-3, 5):\n    tl.load(x + k // 2 + 2, n > 4)"
    ),
    "tl.full": index("tl.full((4,), 100, tl.uint8) * i.to(tl.uint8)"),
    "tl.zeros": index("tl.zeros((4,), tl.uint8) - i.to(tl.uint8)"),
    "tl.zeros_like": index("tl.zeros_like(i.to(tl.uint8)) - 1"),
    "tl.broadcast_to": index("tl.broadcast_to(i[:, None], (4, 2)) + t", TILE),
    "tl.broadcast": index("a + b", f"{TILE}a, b = tl.broadcast(i[:, None], t)\n"),
    "tl.expand_dims": index("tl.expand_dims(i, -1) * 9 + tl.expand_dims(i, 0)"),
    "tl.permute": index("tl.permute(t, (1, 0)) + i[None, :]", TILE),
    "tl.trans": index("tl.trans(t) + 3 * i[None, :]", TILE),
    "tl.reshape": index("tl.reshape(t, (2, 4)) * i[None, :]", TILE),
    "tl.ravel": index("tl.ravel(t.T) + 9 * tl.arange(0, 8)", TILE),
    "tl.load": index("tl.load(at + i, i < n, 3)", at='tensor(n, dtype="int8")'),
    "tl.store": ("tl.store(x + i // 2, i, i < n)", {"refuted": "lane_race_free"}),
    "tl.atomic_cas": ("tl.atomic_cas(x + i, i, i)", {"x": 'tensor(n, dtype="int32")'}),
    "tl.debug_barrier": effect("tl.store(x + i, 1.0, i < n)\ntl.debug_barrier()\ni = i ^ 1"),
    "tl.sum": index("tl.sum(t.to(tl.uint8), 1) + tl.sum(tl.arange(0, 16) + pid) % 5", TILE),
    "tl.max": index("tl.max(t % 3, 1) + tl.max((pid + tl.arange(0, 16)).to(tl.int64))", TILE),
    "tl.min": index("tl.min(t.to(tl.uint8), 0, keep_dims=True) * 2", TILE),
    "tl.argmax": ("tl.load(x + tl.argmax(i, 0), n > 3)", BY_RANGE),
    "tl.argmin": ("tl.load(x + tl.argmin(i, 0), n > 3)", BY_RANGE),
    "tl.cumsum": ("tl.load(x + tl.cumsum(i % 2, 0), n > 4)", BY_RANGE),
    "tl.reduce": data("tl.reduce(v, 0, add)", above=ADD),
    "tl.associative_scan": data("tl.associative_scan(v, 0, add)", above=ADD),
    "tl.cast": index("tl.cast(i * 90, tl.int8) + (i - 2).to(tl.uint32, bitcast=True) % 7"),
    "tl.to_tensor": index("i + tl.core.to_tensor(-1) // 2"),
    "tl.constexpr": index("i + tl.constexpr(-1) // 2"),
    "tl.pointer_type": ("tl.load(x.to(tl.pointer_type(tl.float32)) + i, i < n)", {}),
    "dtype.is_ptr": index("i + x.dtype.is_ptr() + 2 * i.dtype.is_ptr()"),
}
for name in ("tl.make_block_ptr", "tl.advance"):
    EXAMPLES[name] = (
        "p = tl.make_block_ptr(x, (n,), (1,), (pid * 4 - 3,), (4,), (0,))\n"
        "tl.load(tl.advance(p, (2,)), boundary_check=(0,))",
        {"refuted": () if has_block_pointers() else "well_formed"},
    )
EXAMPLES |= {
    "tl.make_tensor_descriptor": described("tl.load(x + d.shape[0] - 1 + 0 * d.block_shape[0])"),
    "tl.load_tensor_descriptor": described("tl.load_tensor_descriptor(d, [pid * 4 - 4])"),
    "tl.store_tensor_descriptor": described("tl.store_tensor_descriptor(d, [pid * 4], i)"),
    "descriptor.load": described("tl.load(x + d.load([pid * 8]) % 2 * 0)"),
}
for name in ROWS.keys() - EXAMPLES.keys():
    family, _, short = name.partition(".")
    if family == "dtype":
        EXAMPLES[name] = of_types(short)
    elif family == "descriptor":
        EXAMPLES[name] = described(f"d.{short}([pid * 4], i.to(d.dtype))")
    elif family == "math":
        EXAMPLES[name] = folded(f"int({name}(k * 1.5))", "import math", K="3")
    elif family == "libdevice":
        operands = {"fma": "v, v, v"}
        given = "v, v" if short in OF_TWO else operands.get(short, "v")
        EXAMPLES[name] = data(f"{name}({given})", above=LIBDEVICE)
    elif short.startswith("atomic_"):
        options = {"x": 'tensor(n, dtype="int32")', "refuted": ()}
        EXAMPLES[name] = f"{name}(x + i // 8, i, i < n)", options
    else:
        EXAMPLES[name] = data(f"{name}(v)")


def test_the_examples_are_of_rows():
    assert EXAMPLES.keys() == ROWS.keys()


@needs_triton
@pytest.mark.parametrize("name", sorted(ROWS))
def test_a_row_agrees_with_ttir(name):
    body, options = EXAMPLES[name]
    verdicts = agrees(body, **options)
    assert verdicts.keys() == set(CHECKS) and verdicts["in_bounds"] != "unknown"
