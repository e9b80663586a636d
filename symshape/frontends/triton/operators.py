"""Operators on any two values: constexprs, integers, pointers and opaque data."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from symshape_solver.conditions import FALSE, TRUE

from ...errors import InvalidError, LimitError
from ...syntax.tree import COMPARISONS
from .integers import Integers, literal
from .values import (
    BOOL,
    CONSTEXPR,
    INT32,
    INT64,
    Dtype,
    Ints,
    Opaque,
    Pointer,
    PointerType,
    Tensor,
    derived,
    joined,
    shape_of,
)

_MAX_CONSTEXPR = 2**128
_MAX_SEQUENCE = 10_000
_ON_INTEGERS_ONLY = ("//", "&", "|", "^", "<<", ">>")
_PYTHON: dict[str, Callable[..., Any]] = {
    **COMPARISONS,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "min": min,
    "max": max,
}
_PYTHON_UNARY: dict[str, Callable[[Any], Any]] = {
    "-": operator.neg,
    "~": operator.invert,
    "not": operator.not_,
    "abs": abs,
}


class HoldsIntegers(Exception):
    """Data from these arguments is used as only integers can be, so start again knowing that."""

    def __init__(self, targets: frozenset[int]) -> None:
        self.targets = targets


class Operators(Integers):
    def ints(self, value: Any, role: str) -> Ints:
        """For a place where Triton takes nothing else."""
        if isinstance(value, Ints):
            return value
        if isinstance(value, int):
            return literal(value)
        if not isinstance(value, Opaque):
            raise InvalidError(f"{role} must be an integer, not {described(value)}")
        if value.untyped:
            raise HoldsIntegers(value.untyped)
        number = self.variables.unknown(value.cause, value.shape)
        return Ints(number, INT32, value.shape, joined(value.wraps, self.doubt(value.cause)))

    def test(self, value: Any) -> Ints:
        """Its truth, lane by lane."""
        if isinstance(value, Ints):
            return self.cast(value, BOOL)
        if isinstance(value, Opaque | Pointer):
            cause = value.cause if isinstance(value, Opaque) else self.cause("a test of a pointer")
            return Ints(self.variables.flag(cause, value.shape), BOOL, value.shape, value.wraps)
        return literal(bool(value))

    def apply(self, op: str, a: Any, b: Any) -> Any:
        if not (isinstance(a, Tensor) or isinstance(b, Tensor)):
            return self.on_constexprs(op, a, b)
        if op in ("==", "!=") and any(x is None or isinstance(x, str) for x in (a, b)):
            return op == "!=" if isinstance(a, Ints) or isinstance(b, Ints) else self.blur(op, a, b)
        for operand in (a, b):
            if not isinstance(operand, Tensor | int | float):
                raise InvalidError(f"`{op}` cannot take {described(operand)}")
        if op == "+" and isinstance(b, Pointer):
            a, b = b, a
        if op in ("+", "-") and isinstance(a, Pointer) and not isinstance(b, Pointer):
            step = self.typed(self.ints(b, "what is added to a pointer"))
            step = self.unary("-", step) if op == "-" else step
            return replace(a, offset=self.binary("+", a.offset, self.cast(step, INT64)))
        if op in ("&", "|") and any(isinstance(x, Ints) and x.kind == BOOL for x in (a, b)):
            a, b = (self.test(x) if isinstance(x, Opaque) else x for x in (a, b))
        if op != "/" and isinstance(a, Ints | int) and isinstance(b, Ints | int):
            return self.binary(op, self.ints(a, op), self.ints(b, op))
        return self.blur(op, a, b)

    def blur(self, op: str, a: Any, b: Any) -> Opaque | Ints:
        """An operator on something that is not followed."""
        opaque = [operand for operand in (a, b) if isinstance(operand, Opaque)]
        cause = opaque[0].cause if opaque else self.cause(f"this `{op}`")
        is_float = op == "/" or isinstance(a, float) or isinstance(b, float)
        result = derived(cause, (a, b), shape_of(a, b), typed=is_float)
        if op in _ON_INTEGERS_ONLY and result.untyped:
            raise HoldsIntegers(result.untyped)
        return self.test(result) if op in COMPARISONS else result

    def on_constexprs(self, op: str, a: Any, b: Any) -> Any:
        if op in COMPARISONS and any(_is_unknown_type(x) for x in (a, b)):
            return self.test(Opaque(self.cause("a test of a dtype that is not given"), ()))
        numbers = isinstance(a, int | float) and isinstance(b, int | float)
        repeats = op == "*" and any(isinstance(x, list | tuple) for x in (a, b))
        if not (numbers or repeats or op == "+" or op in COMPARISONS):
            raise InvalidError(f"`{op}` cannot take {described(a)} and {described(b)}")
        counts = [x for x in (a, b) if isinstance(x, int)]
        if (op in ("**", "<<") and abs(b) > 128) or (repeats and sum(counts) > _MAX_SEQUENCE):
            raise LimitError("this constexpr is too large")
        return _checked(op, _PYTHON[op], a, b)

    def apply_unary(self, op: str, value: Any) -> Any:
        if isinstance(value, Ints):
            return self.unary(op, value)
        if not isinstance(value, Tensor):
            return _checked(op, _PYTHON_UNARY[op], value)
        if op == "not":
            return self.unary(op, self.test(value))
        cause = value.cause if isinstance(value, Opaque) else self.cause(f"this `{op}`")
        return derived(cause, value, value.shape)

    def select(self, test: Ints, a: Any, b: Any) -> Any:
        """`a` where the test holds and `b` elsewhere, as in `tl.where` or after an `if`."""
        if isinstance(a, Ints | int) and isinstance(b, Ints | int):
            return self.where(test, self.ints(a, "a value"), self.ints(b, "a value"))
        if isinstance(a, Pointer) and isinstance(b, Pointer):
            which, offset = self.where(test, a.which, b.which), self.where(test, a.offset, b.offset)
            return Pointer(a.targets | b.targets, which, offset)
        opaque = [side for side in (a, b) if isinstance(side, Opaque)]
        cause = opaque[0].cause if opaque else self.cause("a choice of values")
        is_float = isinstance(a, float) or isinstance(b, float)
        return derived(cause, (test, a, b), shape_of(test, a, b), typed=is_float)

    def merged(self, test: Ints, a: Any, b: Any) -> Any:
        """What a name holds after a branch."""
        if a is b or test.truth is TRUE:
            return a
        if test.truth is FALSE:
            return b
        if isinstance(a, tuple | list) and isinstance(b, tuple | list) and len(a) == len(b):
            return tuple(self.merged(test, *pair) for pair in zip(a, b, strict=True))
        return a if type(a) is type(b) and a == b else self.select(test, a, b)

    def convert(self, value: Any, dtype: Any) -> Any:
        """`value.to(dtype)`."""
        kind = dtype.kind if isinstance(dtype, Dtype) else None
        if isinstance(value, Opaque) and value.content and kind and kind.bits >= 32:
            value = value.content  # whatever its type, it may come to any integer
        if isinstance(value, int | Ints) and kind:
            return self.cast(self.ints(value, "a value"), kind)
        own = self.cause("floating-point data" if isinstance(dtype, Dtype) else "this cast")
        cause = value.cause if isinstance(value, Opaque) else own
        result = derived(cause, value, shape_of(value), typed=not _is_unknown_type(dtype))
        if kind is None or result.targets:
            return replace(result, dtype=dtype.name if isinstance(dtype, Dtype) else None)
        if kind == BOOL:
            return self.test(result)
        number = self.variables.unknown(cause, result.shape, kind.span)
        return Ints(number, kind, result.shape, result.wraps)

    def held(self, value: Any) -> Any:
        """As a variable holds it: Triton makes a tensor of an integer that is assigned."""
        if isinstance(value, tuple):
            return tuple(map(self.held, value))
        return self.typed(self.ints(value, "")) if isinstance(value, int | Ints) else value


def constant_of(value: Any) -> Any:
    """The Python value of an integer scalar that is the same everywhere; or else the value."""
    if not isinstance(value, Ints) or value.shape != () or value.wraps:
        return value
    if value.number.terms:
        return value
    return bool(value.number.constant) if value.kind == BOOL else value.number.constant


def described(value: Any) -> str:
    if isinstance(value, Ints):
        return "a constexpr" if value.kind == CONSTEXPR else "an integer"
    if isinstance(value, str | float | None):
        return f"`{value!r:.60}`"
    return f"a {type(value).__name__.lower()}"


def _is_unknown_type(value: Any) -> bool:
    dtype = value.element if isinstance(value, PointerType) else value
    return isinstance(dtype, Dtype) and dtype.name is None


def _checked(op: str, function: Callable[..., Any], *operands: Any) -> Any:
    try:
        result = function(*operands)
    except (TypeError, ValueError, ArithmeticError) as error:
        raise InvalidError(f"`{op}` fails on these constexprs: {error}") from None
    too_long = isinstance(result, list | tuple | str) and len(result) > _MAX_SEQUENCE
    if too_long or (isinstance(result, int) and abs(result) > _MAX_CONSTEXPR):
        raise LimitError("this constexpr is too large")
    return result
