"""Expressions. They are immutable: `dataclasses.replace` gives a copy with one field changed.

Operators have Python's meaning, and `==` builds a comparison as `<` does. Containers ask for the
truth of `a == b`, so between two nodes that truth is `a is b`. No other expression has one.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import reduce
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, TypeAlias

from symshape_solver import symbol

from ..errors import InvalidError
from ..pickling import Picklable
from ..symbolic.env import ShapeEnv
from ..symbolic.values import SymBool, SymInt, sym_int
from ..syntax import tree
from ..syntax.arrange import arrange
from .dtypes import BOOL, FLOAT32, INT64, Dtype, as_dtype, promote

ExprLike: TypeAlias = "Expr | SymInt | SymBool | int | float"

# These are Python's own. `min` and `max` are missing, since on lanes they are not.
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
BITWISE = frozenset(("&", "|", "^", "<<", ">>"))
LOGICAL = frozenset(("and", "or"))


class Position(NamedTuple):
    """Lines and columns count from 1."""

    file: str
    line: int
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True, eq=False, repr=False)
class Node(Picklable):
    """`_children` names the fields that hold a node or a tuple of them, in order of evaluation."""

    _children: ClassVar[tuple[str, ...]] = ()
    _: KW_ONLY
    position: Position | None = None

    def children(self) -> list[Any]:
        found: list[Any] = []
        for name in self._children:
            child = getattr(self, name)
            found += child if isinstance(child, tuple) else [child]
        return found

    def _set(self, **fields: object) -> None:
        """Complete a node that is being constructed."""
        self.__dict__.update(fields)

    def __repr__(self) -> str:
        from .printer import to_text  # A node prints itself, and the printer knows every node.

        return to_text(self)


def _operator(op: str, *, reflected: bool = False) -> Callable[[Expr, ExprLike], Expr]:
    def method(self: Expr, other: ExprLike) -> Expr:
        left, right = (as_expr(other), self) if reflected else (self, as_expr(other))
        return CompareSelect(op, left, right) if op in tree.COMPARISONS else Binary(op, left, right)

    return method


class _Incomparable:
    """This is `a == b` where the dtypes allow no comparison. Only containers can use it."""

    def __init__(self, truth: bool, error: InvalidError) -> None:
        self.truth, self.error = truth, error

    def __bool__(self) -> bool:
        return self.truth


def _equality(op: str) -> Callable[[Expr, object], Any]:
    def method(self: Expr, other: object) -> Any:
        if isinstance(other, SymInt | SymBool | Real):
            return CompareSelect(op, self, as_expr(other))  # type: ignore[arg-type]
        if not isinstance(other, Expr):
            if hasattr(type(other), "__float__"):  # an array or SymPy, which would give a bool
                raise _not_an_expression(other)
            return NotImplemented
        truth = (self is other) == (op == "==")
        try:
            comparison = CompareSelect(op, self, other)
        except InvalidError as error:
            return _Incomparable(truth, error)
        comparison._set(_truth=truth)
        return comparison

    return method


class Expr(Node):
    dtype: Dtype
    _truth: ClassVar[bool | None] = None  # set on the result of `==` or `!=` between two nodes

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", reflected=True)
    __mod__, __rmod__ = _operator("%"), _operator("%", reflected=True)
    __pow__, __rpow__ = _operator("**"), _operator("**", reflected=True)
    __and__, __rand__ = _operator("&"), _operator("&", reflected=True)
    __or__, __ror__ = _operator("|"), _operator("|", reflected=True)
    __xor__, __rxor__ = _operator("^"), _operator("^", reflected=True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", reflected=True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", reflected=True)
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")
    __eq__, __ne__ = _equality("=="), _equality("!=")
    __hash__ = Node.__hash__
    eq, ne = _operator("=="), _operator("!=")
    logical_and, logical_or = _operator("and"), _operator("or")

    def logical_not(self) -> Expr:
        return Unary("not", self)

    def __neg__(self) -> Expr:
        return Unary("-", self)

    def __invert__(self) -> Expr:
        return Unary("~", self)

    def _simplified_in(self, env: ShapeEnv, at: object) -> Expr:
        from .simplifying import simplified  # it reads every node, and the statements around one

        return simplified(env, self, at)

    def _bounds_in(self, env: ShapeEnv, at: object) -> tuple[int | None, int | None]:
        from .simplifying import value_range

        return value_range(env, self, at)

    def __bool__(self) -> bool:
        if self._truth is None:
            raise TypeError(
                "an IR expression has no truth value; use If, IfThenElse or .logical_and"
            )
        return self._truth


@dataclass(frozen=True, eq=False, repr=False)
class Const(Expr):
    """Its dtype is bool, int64 or float32, unless another is given."""

    value: int | float
    dtype: Dtype = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        value = self.value
        default = (
            BOOL if isinstance(value, bool) else FLOAT32 if isinstance(value, float) else INT64
        )
        dtype = as_dtype(self.dtype or default)
        if dtype.lanes > 1:
            raise InvalidError("a constant has one lane; broadcast it")
        if not dtype.is_float and not (
            dtype.range[0] <= value <= dtype.range[1] and value % 1 == 0
        ):
            raise InvalidError(f"the constant does not fit in {dtype}")
        kind = float if dtype.is_float else bool if dtype == BOOL else int
        self._set(dtype=dtype, value=kind(value))


@dataclass(frozen=True, eq=False, repr=False)
class Size(Expr):
    """This is one symbol of a `ShapeEnv`. `as_expr` turns a `SymInt` into operators on these."""

    name: str
    env: ShapeEnv
    dtype = INT64

    @property
    def value(self) -> SymInt:
        return sym_int(symbol(self.name), self.env)


@dataclass(frozen=True, eq=False, repr=False)
class Var(Expr):
    """This is a loop variable or a scalar. Two are distinct even if their names are equal."""

    name: str = "v"
    dtype: Dtype = INT64

    def __post_init__(self) -> None:
        self._set(dtype=as_dtype(self.dtype))


@dataclass(frozen=True, eq=False, repr=False)
class Binary(Expr):
    """`and` and `or` give a bool, and evaluate their right side only if they need it."""

    _children = ("left", "right")
    op: str
    left: Expr
    right: Expr

    def __post_init__(self) -> None:
        op, left, right = self.op, as_expr(self.left), as_expr(self.right)
        dtype = left.dtype
        if dtype is not right.dtype or dtype is not INT64:
            dtype = promote(dtype, right.dtype)
        if op in LOGICAL:
            dtype = Dtype("bool", dtype.lanes)
        elif op not in ARITHMETIC and op not in BITWISE and op not in ("min", "max"):
            raise InvalidError(f"`{op}` is not a binary operator")
        elif op in BITWISE and dtype.is_float:
            raise InvalidError(f"`{op}` takes integers, not {dtype}")
        elif op == "/" and not dtype.is_float:
            dtype = Dtype("float32", dtype.lanes)
        elif dtype.scalar == "bool" and op not in ("&", "|", "^", "min", "max"):
            dtype = Dtype("int64", dtype.lanes)
        self._set(left=left, right=right, dtype=dtype)


@dataclass(frozen=True, eq=False, repr=False)
class Unary(Expr):
    """`op` is `-`, `not`, or the bitwise `~`."""

    _children = ("operand",)
    op: str
    operand: Expr

    def __post_init__(self) -> None:
        operand = as_expr(self.operand)
        dtype = promote(operand.dtype, operand.dtype)
        if self.op not in ("-", "not", "~") or (self.op == "~" and dtype.is_float):
            raise InvalidError(f"`{self.op}` is not a unary operator on {dtype}")
        if self.op == "not" or dtype.scalar == "bool":
            dtype = Dtype("bool" if self.op == "not" else "int64", dtype.lanes)
        self._set(operand=operand, dtype=dtype)


@dataclass(frozen=True, eq=False, repr=False)
class CompareSelect(Expr):
    """It gives `left op right`, or picks one of two `arms` by that in each lane. Both arms run."""

    _children = ("left", "right", "arms")
    op: str
    left: Expr
    right: Expr
    arms: tuple[Expr, ...] = ()

    def __post_init__(self) -> None:
        left, right, *arms = map(as_expr, (self.left, self.right, *self.arms))
        if self.op not in tree.COMPARISONS or len(arms) not in (0, 2):
            raise InvalidError("a compare-select takes a comparison, and two arms or none")
        dtype = Dtype("bool", promote(left.dtype, right.dtype).lanes)
        dtype = reduce(promote, [arm.dtype for arm in arms], dtype)
        self._set(left=left, right=right, arms=tuple(arms), dtype=dtype)


@dataclass(frozen=True, eq=False, repr=False)
class IfThenElse(Expr):
    """Only the chosen side is evaluated."""

    _children = ("condition", "then", "otherwise")
    condition: Expr
    then: Expr
    otherwise: Expr

    def __post_init__(self) -> None:
        then, otherwise = as_expr(self.then), as_expr(self.otherwise)
        dtype = promote(then.dtype, otherwise.dtype)
        self._set(condition=as_test(self.condition), then=then, otherwise=otherwise, dtype=dtype)


@dataclass(frozen=True, eq=False, repr=False)
class Cast(Expr):
    """Integers wrap, floats truncate, and a quantised value is its stored integer."""

    _children = ("operand",)
    operand: Expr
    dtype: Dtype

    def __post_init__(self) -> None:
        self._set(operand=as_expr(self.operand), dtype=as_dtype(self.dtype))
        source, target = self.operand.dtype, self.dtype
        if source.lanes != target.lanes:
            raise InvalidError(f"a cast from {source} to {target} changes the lanes")


@dataclass(frozen=True, eq=False, repr=False)
class BitCast(Expr):
    """It reads the same bits as another type of the same width."""

    _children = ("operand",)
    operand: Expr
    dtype: Dtype

    def __post_init__(self) -> None:
        self._set(operand=as_expr(self.operand), dtype=as_dtype(self.dtype))
        source, target = self.operand.dtype, self.dtype
        if (source.bits, source.lanes) != (target.bits, target.lanes) or target.scalar == "bool":
            raise InvalidError(f"cannot bit cast {source} to {target}")


@dataclass(frozen=True, eq=False, repr=False)
class Broadcast(Expr):
    _children = ("operand",)
    operand: Expr
    lanes: int

    def __post_init__(self) -> None:
        operand = as_expr(self.operand)
        if operand.dtype.lanes > 1:
            raise InvalidError(f"only a scalar is broadcast, not {operand.dtype}")
        self._set(operand=operand, dtype=Dtype(operand.dtype.scalar, self.lanes))


def minimum(first: ExprLike, *others: ExprLike) -> Expr:
    return _fold("min", [as_expr(value) for value in (first, *others)])


def maximum(first: ExprLike, *others: ExprLike) -> Expr:
    return _fold("max", [as_expr(value) for value in (first, *others)])


def as_expr(value: ExprLike) -> Expr:
    if isinstance(value, Expr):
        return value
    if isinstance(value, SymInt | SymBool):
        env: Any = value._env
        return from_tree(arrange(value._form), lambda name: Size(name, env))
    if isinstance(value, bool):
        return Const(value)
    if isinstance(value, Real):
        return Const(int(value) if isinstance(value, Integral) else float(value))
    raise value.error if isinstance(value, _Incomparable) else _not_an_expression(value)


def _not_an_expression(value: object) -> TypeError:
    return TypeError(f"expected an IR expression, a SymInt or a number, not {type(value).__name__}")


def as_index(value: ExprLike, role: str) -> Expr:
    expr = as_expr(value)
    if not expr.dtype.is_index:
        raise InvalidError(f"{role} must be an integer, but `{expr}` is {expr.dtype}")
    return expr


def as_test(value: ExprLike) -> Expr:
    expr = as_expr(value)
    if expr.dtype.lanes > 1:
        raise InvalidError(f"a condition has one lane, but `{expr}` is {expr.dtype}")
    return expr


def _fold(op: str, operands: list[Expr]) -> Expr:
    return reduce(lambda left, right: Binary(op, left, right), operands)


def from_tree(node: tree.Tree, leaf: Callable[[str], Expr]) -> Expr:
    if node.op in ("int", "bool"):
        return Const(node.value)
    if node.op == "name":
        return leaf(node.value)
    args = [from_tree(arg, leaf) for arg in node.args]
    match node.op:
        case "neg":
            return -args[0]
        case "not" | "~":
            return Unary(node.op, args[0])
        case "abs":
            return maximum(args[0], -args[0])
        case "if":
            return IfThenElse(*args)
        case "next_power_of_2":
            from .intrinsics import Intrinsic  # it is built on this module

            return Intrinsic(node.op, tuple(args))
        case "+":
            return reduce(_plus, args)
    if node.op in tree.COMPARISONS:
        return CompareSelect(node.op, args[0], args[1])
    assert args[1:], f"`{node.op}` would be dropped"
    return _fold(node.op, args)


def _plus(left: Expr, right: Expr) -> Expr:
    if isinstance(right, Unary) and right.op == "-":
        return left - right.operand
    return left - -right.value if isinstance(right, Const) and right.value < 0 else left + right
