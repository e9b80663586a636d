"""Arithmetic that is spelled as a call."""

from dataclasses import replace
from functools import partial

from ..data import any_data, elementwise, lost, lost_at_run_time, maybe_behind, shape_of
from ..dtypes import INT32, SOME_FLOAT, UINT32
from ..integers import any_value, tensor_of
from ..operators import binary, held, resolved, select, test, unary
from ..reading import Reading
from ..values import (
    NONE,
    YES,
    Data,
    Integer,
    Ints,
    Items,
    Pointers,
    Specialisable,
    Tensor,
    Text,
    Value,
    divisors,
    hazards_of,
    is_static,
)
from .memory import any_like
from .table import Unexpected, block_of, bool_of, row

_OF_ONE_FLOAT = "ceil cos erf exp exp2 floor log log2 rsqrt sigmoid sin sqrt sqrt_rn".split()
_IN_LIBDEVICE = (
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh div_rn div_rz erf erfc"
    " erfinv exp exp10 exp2 expm1 fast_dividef fast_expf fast_logf floor fma fmod hypot"
    " lgamma log log10 log1p log2 nearbyint pow rint round rsqrt sin sinh sqrt tan tanh trunc"
).split()


def on_tensors(r: Reading, op: str, x: Value, y: Value) -> Value:
    """Unlike the operator, it makes tensors of two constexprs."""
    if all(is_static(side) or isinstance(side, Specialisable) for side in (x, y)):
        constexprs = (side for side in (x, y) if isinstance(side, Integer))
        if any(tensor_of(r, constexpr).element != INT32 for constexpr in constexprs):
            x, y = resolved(r, x), resolved(r, y)
        if not any(isinstance(side, Tensor) for side in (x, y)):
            x, y = held(r, x), held(r, y)
    return binary(r, op, x, y)


def _operator(op: str, r: Reading, x: Value, y: Value, sanitize_overflow: Value = YES) -> Value:
    return on_tensors(r, op, x, y)


row("tl.add", on_unknown="total")(partial(_operator, "+"))
row("tl.sub", on_unknown="total")(partial(_operator, "-"))
row("tl.mul", on_unknown="total")(partial(_operator, "*"))


@row("tl.minimum", on_unknown="total")
def minimum(r: Reading, x: Value, y: Value, propagate_nan: Value = NONE) -> Value:
    return on_tensors(r, "min", x, y)


@row("tl.maximum", on_unknown="total")
def maximum(r: Reading, x: Value, y: Value, propagate_nan: Value = NONE) -> Value:
    return on_tensors(r, "max", x, y)


@row("tl.clamp", on_unknown="total")
def clamp(r: Reading, x: Value, min: Value, max: Value, propagate_nan: Value = NONE) -> Value:
    if isinstance(held(r, x), Ints) and r.case.versions[-1] < (3, 9):
        r.forbid(YES.truth, "before 3.9, Triton clamps only floats")
    return minimum(r, maximum(r, x, min), max)


@row("tl.abs", on_unknown="total", is_method=True)
def absolute(r: Reading, x: Value) -> Value:
    return unary(r, "abs", block_of(r, x))


@row("tl.where", on_unknown="total")
def where(r: Reading, condition: Value, x: Value, y: Value) -> Value:
    return select(r, test(r, block_of(r, condition)), x, y)


@row("tl.cdiv", on_unknown="own", is_method=True)
def cdiv(r: Reading, x: Value, div: Value) -> Value:
    return binary(r, "//", binary(r, "+", x, binary(r, "-", div, Integer.of(1))), div)


@row("tl.swizzle2d")
def swizzle2d(r: Reading, i: Value, j: Value, size_i: Value, size_j: Value, size_g: Value) -> Value:
    """Return the place of (i, j) when bands of `size_g` rows are each filled column by column."""
    apply = partial(binary, r)
    flat = held(r, apply("+", apply("*", i, size_j), j))
    band = held(r, apply("*", size_g, size_j))
    top, inside = apply("*", apply("//", flat, band), size_g), apply("%", flat, band)
    height = minimum(r, apply("-", size_i, top), size_g)
    return Items((apply("+", top, apply("%", inside, height)), apply("//", inside, height)))


def _floating(name: str, r: Reading, x: Value) -> Value:
    return elementwise(r, name, x, is_float=True)


def _floating_of_many(name: str, r: Reading, *operands: Value) -> Value:
    return elementwise(r, name, *operands, is_float=True)


for _name in _OF_ONE_FLOAT:
    row(f"tl.{_name}", on_unknown="total", is_method=True)(partial(_floating, _name))
for _name in (*(f"libdevice.{name}" for name in _IN_LIBDEVICE), "tl.fma", "tl.div_rn"):
    row(_name, on_unknown="total")(partial(_floating_of_many, _name))


@row("tl.fdiv", on_unknown="total")
def fdiv(r: Reading, x: Value, y: Value, ieee_rounding: Value = NONE) -> Value:
    return elementwise(r, "fdiv", x, y, is_float=True)


@row("tl.softmax", on_unknown="total", is_method=True)
def softmax(
    r: Reading, x: Value, dim: Value = NONE, keep_dims: Value = NONE, ieee_rounding: Value = NONE
) -> Value:
    block, cause = block_of(r, x), r.cause("floating-point data")
    return any_data(r, cause, SOME_FLOAT, block.shape, maybe_behind(r, cause, block.hazards))


@row("tl.rand", "tl.randn", on_unknown="total")
def random_floats(r: Reading, seed: Value, offset: Value, n_rounds: Value = NONE) -> Value:
    cause = r.cause("a random number")
    return any_data(r, cause, SOME_FLOAT, shape_of(r, seed, offset), hazards_of(seed, offset))


@row("tl.randint", on_unknown="total")
def randint(r: Reading, seed: Value, offset: Value, n_rounds: Value = NONE) -> Value:
    shape, cause = shape_of(r, seed, offset), r.cause("a random number")
    hazards = divisors(hazards_of(seed, offset))
    return replace(any_value(r, cause, UINT32, shape), hazards=hazards)


@row("libdevice.isnan", "libdevice.isinf", on_unknown="total")
def test_of_a_float(r: Reading, x: Value) -> Value:
    block = block_of(r, x)
    if isinstance(block, Data):
        return test(r, block)
    return lost_at_run_time(r, r.cause("this test"), x)


def _logical(op: str, r: Reading, x: Value, other: Value) -> Value:
    return binary(r, op, test(r, x), test(r, block_of(r, other)))


row("tl.logical_and", on_unknown="total", is_method=True)(partial(_logical, "&"))
row("tl.logical_or", on_unknown="total", is_method=True)(partial(_logical, "|"))


@row("tl.condition", on_unknown="own")
def condition(r: Reading, arg1: Value, disable_licm: Value = NONE) -> Value:
    return arg1


@row("tl.dot", on_unknown="total")
def dot(
    r: Reading,
    input: Value,
    other: Value,
    acc: Value = NONE,
    input_precision: Value = NONE,
    allow_tf32: Value = NONE,
    max_num_imprecise_acc: Value = NONE,
    out_dtype: Value = NONE,
) -> Value:
    left, right, cause = block_of(r, input), block_of(r, other), r.cause("`tl.dot`")
    if len(left.shape) < 2 or len(right.shape) < 2:
        raise Unexpected
    if not (isinstance(left, Data) or isinstance(right, Data)):
        return lost(r, cause, left, right, acc)
    hazards = maybe_behind(r, cause, hazards_of(left, right, acc))
    shape = (*left.shape[:-1], right.shape[-1])
    return any_data(r, cause, SOME_FLOAT, shape, hazards)


def _pure(name: str, r: Reading, *operands: Value, **options: Value) -> Value:
    """It touches no memory and takes any values, but we do not follow its result."""
    return lost_at_run_time(r, r.cause(f"`{name}`"), *operands, *options.values())


def _shuffled(name: str, r: Reading, x: Value, *axes: Value, **options: Value) -> Value:
    """It gives a block of the same type, whose lanes we do not follow."""
    block, cause = block_of(r, x), r.cause(f"`{name}`")
    if isinstance(block, Pointers):
        return lost(r, cause, block)
    return any_like(r, cause, block)


_PURE = (
    "bitonic_merge cat cumprod dot_scaled histogram interleave item join philox rand4x randint4x"
    " randn4x reduce_or split squeeze topk uint_to_uniform_float umulhi unsqueeze view xor_sum"
)
for _name in _PURE.split():
    row(f"tl.{_name}", on_unknown="total", is_method=True)(partial(_pure, f"tl.{_name}"))
for _name in ("tl.flip", "tl.sort"):
    row(_name, on_unknown="total", is_method=True)(partial(_shuffled, _name))
row("libdevice.*", on_unknown="total")(partial(_pure, "libdevice"))


@row("tl.gather", is_method=True)
def gather(r: Reading, src: Value, index: Value, axis: Value) -> Value:
    unknown = lost_at_run_time(r, r.cause("`tl.gather`"), src, index)
    r.omit(unknown.cause, "well_formed")  # an index may be outside the block
    return unknown


@row("tl.inline_asm_elementwise", on_unknown="own")
def inline_asm_elementwise(
    r: Reading,
    asm: Value,
    constraints: Value,
    args: Value,
    dtype: Value,
    is_pure: Value,
    pack: Value,
) -> Value:
    """PTX names an address in square brackets, so pure assembly without them touches no memory."""
    if not (isinstance(asm, Text) and "[" not in asm.value and bool_of(r, is_pure)):
        raise Unexpected
    return _pure("tl.inline_asm_elementwise", r, args)
