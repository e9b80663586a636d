"""Broadcasting elementwise operators. They differ only in the dtype of the result."""

from collections.abc import Callable, Sequence
from math import inf
from numbers import Complex, Integral, Real
from typing import Any, NamedTuple

from ...dtypes import Category
from ...errors import InvalidError
from ...symbolic.values import SymBool, SymInt
from .. import dtypes
from ..call import Call
from ..geometry import packed
from ..registry import decomposition, named, shape_rule
from ..strides.broadcasting import broadcast
from ..strides.ordering import elementwise_geometry, preserved_geometry
from ..tensor import SymTensor

_NUMBER = packed(())
_NO_BOOL = ("neg", "neg_", "sub", "sub_")


class Typing(NamedTuple):
    """It maps the operands' promoted dtype to the one to compute in, and that to the result's."""

    computed: Callable[[str], str] = str
    result: Callable[[str], str] = str
    highest_category: int = Category.COMPLEX


_SAME, _FLOATING = Typing(), Typing(computed=dtypes.floating)
_TEST, _BITWISE = Typing(result=lambda _: "bool"), Typing(highest_category=Category.INTEGER)

UNARY = {
    **dict.fromkeys("neg sign sgn floor ceil trunc frac".split(), _SAME),
    **dict.fromkeys("relu selu silu mish hardswish".split(), _SAME),
    **dict.fromkeys(
        "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sigmoid erf erfc erfinv"
        " sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sinc lgamma digamma".split(),
        _FLOATING,
    ),
    "abs": Typing(result=lambda dtype: dtypes.REAL_PART.get(dtype, dtype)),
    "round": _SAME,
    "bitwise_not": _BITWISE,
    **dict.fromkeys("logical_not isnan isposinf isneginf signbit".split(), _TEST),
}
BINARY = {
    **dict.fromkeys("add sub mul floor_divide remainder fmod maximum minimum".split(), _SAME),
    **dict.fromkeys("fmax fmin hypot logaddexp".split(), _SAME),
    **dict.fromkeys("true_divide atan2 copysign xlogy".split(), _FLOATING),
    **dict.fromkeys("eq ne lt le gt ge logical_and logical_or logical_xor".split(), _TEST),
    **dict.fromkeys("bitwise_and bitwise_or bitwise_xor".split(), _BITWISE),
    **dict.fromkeys("bitwise_left_shift bitwise_right_shift".split(), _BITWISE),
}


def number_dtype(name: str, value: object) -> str:
    if isinstance(value, bool | SymBool):
        return "bool"
    if isinstance(value, SymInt | Integral):
        return "int64"
    if isinstance(value, Complex):
        return "float32" if isinstance(value, Real) else "complex64"
    raise TypeError(f"{name}: expected a SymTensor or a number, not {type(value).__name__}")


def call_on(name: str, operands: Sequence[Any]) -> Call:
    return Call(name, *[operand for operand in operands if isinstance(operand, SymTensor)])


def computed_dtype(call: Call, operands: Sequence[Any], typing: Typing) -> str:
    tensors = [operand for operand in operands if isinstance(operand, SymTensor)]
    shaped = [tensor._dtype for tensor in tensors if tensor.ndim]
    scalars = [tensor._dtype for tensor in tensors if not tensor.ndim]
    numbers = [number_dtype(call.name, n) for n in operands if not isinstance(n, SymTensor)]
    dtype = dtypes.result_type(shaped, scalars, numbers)
    if dtypes.category(dtype) > typing.highest_category:
        raise call.error(f"it does not take {dtype}")
    if call.name in _NO_BOOL and "bool" in (*shaped, *scalars, *numbers):
        raise call.error("it does not take bool; use `^` or `~`")
    return typing.computed(dtype)


def elementwise(
    name: str,
    operands: Sequence[Any],
    typing: Typing = _SAME,
    *,
    mask: SymTensor | None = None,
    parameters: Sequence[Any] = (),
) -> SymTensor:
    """`parameters` are numbers that count for the dtype, but are no operands for the layout."""
    call = call_on(name, (mask, *operands))
    dtype = computed_dtype(call, (*operands, *parameters), typing)
    geometries = [mask._geometry] if mask is not None else []
    for operand in operands:
        if not isinstance(operand, SymTensor):
            geometries.append(_NUMBER)
        elif operand._dtype != dtype and (mask is not None or operand.device == "cpu"):
            geometries.append(preserved_geometry(call, operand._geometry))  # it is converted first
        else:
            geometries.append(operand._geometry)
    sizes = broadcast(call, [geometry.sizes for geometry in geometries])
    return call.new(elementwise_geometry(call, sizes, geometries), typing.result(dtype))


def require_options(name: str, options: dict[str, Any]) -> None:
    """Of the unary operators, only `round` has one."""
    for option in options:
        if (name.removesuffix("_"), option) != ("round", "decimals"):
            raise TypeError(f"{name}() got an unexpected keyword argument {option!r}")


def _define_unary(name: str, typing: Typing) -> None:
    def unary(input: SymTensor, inplace: bool = False, **options: Any) -> Any:
        require_options(name, options)
        return getattr(input, f"{name}_")() if inplace else elementwise(name, (input,), typing)

    shape_rule(named(name, unary))


def _define_binary(name: str, typing: Typing) -> None:
    def binary(input: Any, other: Any, *, alpha: object = 1) -> SymTensor:
        return elementwise(name, (input, other), typing)

    shape_rule(named(name, binary))


def _define_ternary(name: str) -> None:
    def ternary(input: SymTensor, tensor1: Any, tensor2: Any, *, value: object = 1) -> SymTensor:
        return elementwise(name, (input, tensor1, tensor2))

    shape_rule(named(name, ternary))


def _define_activation(name: str, *parameters: str) -> None:
    """Its parameters change the values alone."""

    def activation(input: SymTensor, *values: Any, **options: Any) -> Any:
        if len(values) > len(parameters) or not options.keys() <= set(parameters):
            raise TypeError(f"{name}: its parameters are {', '.join(parameters)}")
        if (dict(zip(parameters, values, strict=False)) | options).get("inplace"):
            return input.copy_(input)
        return elementwise(name, (input,))

    shape_rule(named(name, activation))


for _name, _typing in UNARY.items():
    _define_unary(_name, _typing)
for _name, _typing in BINARY.items():
    _define_binary(_name, _typing)
_define_ternary("addcmul")
_define_ternary("addcdiv")
_define_activation("gelu", "approximate")
_define_activation("leaky_relu", "negative_slope", "inplace")
_define_activation("elu", "alpha", "inplace")
_define_activation("celu", "alpha", "inplace")
_define_activation("softplus", "beta", "threshold")
_define_activation("hardsigmoid", "inplace")


def division(rounding_mode: str | None) -> Typing:
    if rounding_mode not in (None, "trunc", "floor"):
        raise InvalidError(f"div: `{rounding_mode}` is not a rounding mode; they are trunc, floor")
    return _FLOATING if rounding_mode is None else _SAME


@shape_rule
def div(input: Any, other: Any, *, rounding_mode: str | None = None) -> SymTensor:
    return elementwise("div", (input, other), division(rounding_mode))


@shape_rule
def rule_pow(input: Any, exponent: Any) -> SymTensor:
    if not isinstance(input, SymTensor):
        call = Call("pow", exponent)
        dtype = computed_dtype(call, (input, exponent), _SAME)
        return call.new(packed(exponent._geometry.sizes), dtype)
    if isinstance(exponent, SymTensor):
        return elementwise("pow", (input, exponent))
    return elementwise("pow", (input,), parameters=(exponent,))


@shape_rule
def lerp(input: SymTensor, end: SymTensor, weight: Any) -> SymTensor:
    weights = (weight,) if isinstance(weight, SymTensor) else ()
    return elementwise("lerp", (input, end, *weights), parameters=(weight,))


@decomposition
def rsub(input: SymTensor, other: Any, *, alpha: object = 1) -> Any:
    return other - input


@decomposition
def isinf(input: SymTensor) -> Any:
    if dtypes.category(input.dtype) < Category.FLOAT:
        return input.zeros_like(dtype="bool")
    return input.abs().eq(inf)


@decomposition
def isfinite(input: SymTensor) -> Any:
    if dtypes.category(input.dtype) < Category.FLOAT:
        return input.ones_like(dtype="bool")
    return input.eq(input).mul(input.abs().ne(inf))


@decomposition
def nan_to_num(
    input: SymTensor, nan: object = 0, posinf: object = None, neginf: object = None
) -> Any:
    return input.clone()


@decomposition
def square(input: SymTensor) -> Any:
    return input.pow(2)


@shape_rule
def clamp(input: SymTensor, min: Any = None, max: Any = None) -> SymTensor:
    bounds = [bound for bound in (min, max) if bound is not None]
    if not bounds:
        raise Call("clamp", input).error("it needs a min or a max")
    tensors = [bound for bound in bounds if isinstance(bound, SymTensor)]
    return elementwise("clamp", (input, *tensors), parameters=bounds)


@decomposition
def clamp_min(input: SymTensor, min: Any) -> Any:
    return input.clamp(min=min)


@decomposition
def clamp_max(input: SymTensor, max: Any) -> Any:
    return input.clamp(max=max)


@decomposition
def hardtanh(
    input: SymTensor, min_val: float = -1, max_val: float = 1, inplace: bool = False
) -> Any:
    return (input if inplace else input.clone()).copy_(input)


@decomposition
def relu6(input: SymTensor, inplace: bool = False) -> Any:
    return input.hardtanh(0, 6, inplace)


def require_mask(call: Call, mask: SymTensor) -> None:
    if mask.dtype != "bool":
        raise call.error(f"the mask must be bool, not {mask.dtype}")


def require_fill_value(call: Call, value: Any) -> None:
    if not isinstance(value, SymTensor):
        number_dtype(call.name, value)
    elif value.ndim:
        raise call.error(f"the value must have rank 0, not {value.ndim}")


@shape_rule
def where(condition: SymTensor, input: Any = None, other: Any = None) -> Any:
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    require_mask(Call("where", condition), condition)
    return elementwise("where", (input, other), mask=condition)


@shape_rule
def masked_fill(input: SymTensor, mask: SymTensor, value: Any) -> SymTensor:
    call = Call("masked_fill", input, mask)
    require_mask(call, mask)
    require_fill_value(call, value)
    return call.new(packed(broadcast(call, (input._geometry.sizes, mask._geometry.sizes))))


@decomposition
def dropout(input: SymTensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    if not 0 <= p <= 1:
        raise InvalidError(f"dropout: the probability {p} is not between 0 and 1")
    if not training or p == 0:
        return input
    noise = input.new_empty(()) if p == 1 else input.empty_like()
    return input.mul_(noise) if inplace else input.mul(noise)
