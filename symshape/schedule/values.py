"""The elementwise operators, which tensors and scalars have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from numbers import Real
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from ..errors import InvalidError
from ..ir import (
    Binary,
    Cast,
    CompareSelect,
    Const,
    Dtype,
    Expr,
    IfThenElse,
    Intrinsic,
    Unary,
    Var,
    as_expr,
    clone,
    promote,
)
from ..ir.dtypes import BOOL, as_dtype
from ..symbolic.values import SymInt
from .operations import Operation

if TYPE_CHECKING:
    from .graph import TensorGraph

Operand: TypeAlias = "Value | SymInt | int | float"
_Element = Callable[..., Expr]
_Method = Callable[..., Any]  # it gives a tensor if any operand is one, and else a scalar

_ROUNDINGS = ("ceil", "floor", "round", "trunc")


def _method(name: str, element: _Element, *, reflected: bool = False) -> _Method:
    def method(self: Value, other: Operand) -> Value:
        return self.fusion._apply(name, element, (other, self) if reflected else (self, other))

    return method


def _binary(op: str, left: Expr, right: Expr) -> Expr:
    """As in NumPy, bools add to a bool, and an integer's quotient and remainder by 0 are 0."""
    if left.dtype == right.dtype == BOOL:
        op = {"+": "|", "*": "&"}.get(op, op)
    result = Binary(op, left, right)
    may_be_zero = not isinstance(right, Const) or right.value == 0
    if op in ("//", "%") and may_be_zero and not result.dtype.is_float:
        return IfThenElse(clone(right).ne(0), result, Const(0, result.dtype))
    return result


def _operator(name: str, op: str) -> tuple[_Method, _Method]:
    element = partial(_binary, op)
    return _method(name, element), _method(name, element, reflected=True)


def _comparison(name: str, op: str) -> _Method:
    return _method(name, partial(CompareSelect, op))


def _function(name: str) -> _Method:
    def element(*args: Expr) -> Expr:
        result = Intrinsic(name, args)
        return args[0] if name in _ROUNDINGS and not args[0].dtype.is_float else result

    def method(self: Value, *others: Operand) -> Value:
        return self.fusion._apply(name, element, (self, *others))

    return method


class Value:
    """Operators have NumPy's meaning and PyTorch's dtypes. `==` is identity; compare by `.eq`."""

    fusion: TensorGraph
    dtype: Dtype
    definition: Operation | None
    __array_ufunc__ = None  # a NumPy number on the left then defers to our operators

    __add__, __radd__ = _operator("add", "+")
    __sub__, __rsub__ = _operator("sub", "-")
    __mul__, __rmul__ = _operator("mul", "*")
    __truediv__, __rtruediv__ = _operator("div", "/")
    __floordiv__, __rfloordiv__ = _operator("floordiv", "//")
    __mod__, __rmod__ = _operator("mod", "%")
    __pow__, __rpow__ = _operator("pow", "**")
    __and__, __rand__ = _operator("and", "&")
    __or__, __ror__ = _operator("or", "|")
    __xor__, __rxor__ = _operator("xor", "^")
    minimum, maximum = _operator("minimum", "min")[0], _operator("maximum", "max")[0]
    __lt__, __le__ = _comparison("lt", "<"), _comparison("le", "<=")
    __gt__, __ge__ = _comparison("gt", ">"), _comparison("ge", ">=")
    eq, ne = _comparison("eq", "=="), _comparison("ne", "!=")

    exp, expm1, sqrt, rsqrt = map(_function, ("exp", "expm1", "sqrt", "rsqrt"))
    log, log2, log10, log1p = map(_function, ("log", "log2", "log10", "log1p"))
    sin, cos, tan, atan2 = map(_function, ("sin", "cos", "tan", "atan2"))
    asin, acos, atan = map(_function, ("asin", "acos", "atan"))
    sinh, cosh, tanh, sigmoid = map(_function, ("sinh", "cosh", "tanh", "sigmoid"))
    erf, erfc, lgamma, isnan = map(_function, ("erf", "erfc", "lgamma", "isnan"))
    ceil, floor, round, trunc = map(_function, _ROUNDINGS)
    abs, relu = map(_function, ("abs", "relu"))
    __abs__ = abs

    def __neg__(self) -> Any:
        return self.fusion._apply("neg", partial(Unary, "-"), (self,))

    def __invert__(self) -> Any:
        op = "not" if self.dtype == BOOL else "~"
        return self.fusion._apply("not", partial(Unary, op), (self,))

    def cast(self, dtype: Dtype | str) -> Any:
        target = element_type(dtype)
        return self.fusion._apply("cast", lambda value: Cast(value, target), (self,))

    def __bool__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} has no truth value; use `where`")


class Scalar(Value):
    """A scalar is given when the kernel runs, or is computed from such numbers."""

    def __init__(self, fusion: TensorGraph, var: Var, definition: Operation | None = None) -> None:
        self.fusion, self.dtype, self.definition, self._var = fusion, var.dtype, definition, var

    def __repr__(self) -> str:
        return self._var.name


def where(condition: Value, then: Operand, otherwise: Operand) -> Any:
    """Take `then` where the condition holds, and `otherwise` elsewhere."""
    if not isinstance(condition, Value) or condition.dtype != BOOL:
        raise InvalidError("the condition of `where` is a bool tensor or scalar, such as `x > 0`")

    def select(test: Expr, *arms: Expr) -> Expr:
        return CompareSelect("!=", test, Const(False), arms)

    return condition.fusion._apply("where", select, (condition, then, otherwise))


def element_type(dtype: Any) -> Dtype:
    """Accept a `Dtype`, its name, or a dtype of NumPy's or PyTorch's."""
    if not isinstance(dtype, Dtype):
        dtype = as_dtype(getattr(dtype, "__name__", str(dtype)).removeprefix("torch."))
    if dtype.lanes > 1 or dtype.is_quantised:
        raise InvalidError(f"a tensor holds bools, integers or floats, not {dtype}")
    return dtype  # type: ignore[no-any-return]


def bind_scalars(element: _Element, operands: Sequence[Operand]) -> _Element:
    """Return `element` as a function of the tensors' elements alone.

    A scalar takes the tensors' dtype, and a number the scalars', unless it is of a higher category.
    Integers are narrowed only for an integer result, so `x < 300` is true of every uint8.
    """
    exprs = [_expr_of(operand) for operand in operands]
    values = [operand for operand in operands if isinstance(operand, Value)]
    tensors = [value for value in values if _is_tensor(value) and value.dtype != BOOL]
    dtype = reduce(promote, [value.dtype for value in tensors or values])
    result = element(*exprs).dtype
    narrows = dtype.is_float or (BOOL not in (dtype, result) and not result.is_float)
    scalars = {
        at: _converted(expr, dtype) if narrows else expr
        for at, expr in enumerate(exprs)
        if not _is_tensor(operands[at])
    }

    def bound(*elements: Expr) -> Expr:
        given = iter(elements)
        return element(*[scalars[at] if at in scalars else next(given) for at in range(len(exprs))])

    return bound


def _is_tensor(operand: Operand) -> bool:
    return isinstance(operand, Value) and not isinstance(operand, Scalar)


def _expr_of(operand: Any) -> Expr:
    """A tensor gives a variable that stands for its element."""
    if isinstance(operand, Value):
        return operand._var if isinstance(operand, Scalar) else Var("element", operand.dtype)
    if type(operand).__module__ == "numpy" and getattr(operand, "ndim", None) == 0:
        operand = operand.item()
    if not isinstance(operand, SymInt | Real):
        kind = type(operand).__name__
        raise TypeError(f"an operand is a tensor, a scalar, a SymInt or a number, not {kind}")
    return as_expr(operand)  # type: ignore[arg-type]


def _converted(scalar: Expr, dtype: Dtype) -> Expr:
    if scalar.dtype == dtype:
        return scalar
    return Const(scalar.value, dtype) if isinstance(scalar, Const) else Cast(scalar, dtype)
