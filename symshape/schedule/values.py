"""The elementwise operators, which tensors and scalars have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from numbers import Real
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from ..errors import InvalidError
from ..ir.dtypes import BOOL, Dtype, as_dtype, promote
from ..ir.expr import Binary, Cast, CompareSelect, Const, Expr, Unary, as_expr
from ..ir.intrinsics import Intrinsic
from ..symbolic.values import SymInt
from .operations import Operation

if TYPE_CHECKING:
    from .fusion import Fusion

Operand: TypeAlias = "Value | SymInt | int | float"
_Method = Callable[..., Any]  # it gives a tensor if any operand is one, and else a scalar


def _method(name: str, element: Callable[..., Expr], *, reflected: bool = False) -> _Method:
    def method(self: Value, other: Operand) -> Value:
        return self.fusion._apply(name, element, (other, self) if reflected else (self, other))

    return method


def _operator(name: str, op: str) -> tuple[_Method, _Method]:
    element = partial(Binary, op)
    return _method(name, element), _method(name, element, reflected=True)


def _comparison(name: str, op: str) -> _Method:
    return _method(name, partial(CompareSelect, op))


def _function(name: str) -> _Method:
    def method(self: Value, *others: Operand) -> Value:
        return self.fusion._apply(name, lambda *args: Intrinsic(name, args), (self, *others))

    return method


class Value:
    """Operators have NumPy's meaning and PyTorch's dtypes. `==` is identity; compare by `.eq`."""

    fusion: Fusion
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
    ceil, floor, round, trunc = map(_function, ("ceil", "floor", "round", "trunc"))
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
    """A number that is given when the kernel runs, or is computed from such numbers."""

    def __init__(self, fusion: Fusion, expr: Expr, definition: Operation | None = None) -> None:
        self.fusion, self.dtype, self.definition, self._expr = fusion, expr.dtype, definition, expr

    def __repr__(self) -> str:
        return repr(self._expr)


def where(condition: Value, then: Operand, otherwise: Operand) -> Any:
    """`then` where the condition holds, and `otherwise` elsewhere."""
    if not isinstance(condition, Value) or condition.dtype != BOOL:
        raise InvalidError("the condition of `where` is a bool tensor or scalar, such as `x > 0`")

    def select(test: Expr, *arms: Expr) -> Expr:
        return CompareSelect("!=", test, Const(False), arms)

    return condition.fusion._apply("where", select, (condition, then, otherwise))


def element_type(dtype: Any) -> Dtype:
    """From ours, its name, or NumPy's or PyTorch's."""
    if not isinstance(dtype, Dtype):
        dtype = as_dtype(getattr(dtype, "__name__", str(dtype)).removeprefix("torch."))
    if dtype.lanes > 1 or dtype.is_quantised:
        raise InvalidError(f"a tensor holds bools, integers or floats, not {dtype}")
    return dtype  # type: ignore[no-any-return]


def scalar_operand(operand: object, beside: Sequence[Dtype]) -> Expr:
    """A scalar takes the dtype of the values `beside` it, unless it is of a higher category."""
    if type(operand).__module__ == "numpy" and getattr(operand, "ndim", None) == 0:
        operand = operand.item()  # type: ignore[attr-defined]
    if not isinstance(operand, Scalar | SymInt | Real):
        kind = type(operand).__name__
        raise TypeError(f"an operand is a tensor, a scalar, a SymInt or a number, not {kind}")
    expr = operand._expr if isinstance(operand, Scalar) else as_expr(operand)  # type: ignore[arg-type]
    dtype = reduce(promote, beside, BOOL)
    if dtype in (expr.dtype, BOOL) or (expr.dtype.is_float and not dtype.is_float):
        return expr
    if isinstance(expr, Const) and dtype.is_float:
        return Const(expr.value, dtype)
    return Cast(expr, dtype)
