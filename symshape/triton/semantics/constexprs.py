"""Operators on constexprs. They are Python's, whether or not a value depends on the sizes."""

from typing import Any

import symshape_solver as solver
from symshape_solver import FALSE, TRUE, ZERO, Condition, Poly, all_of, any_of, compare

from ...analysis.trace.values import exact_result
from ...errors import InvalidError, LimitError
from ...ir.expr import ARITHMETIC
from ...syntax.tree import COMPARISONS
from .dtypes import Element, FloatType, IntType, Unstated, element_named
from .reading import Reading
from .values import (
    Function,
    HostTensor,
    Integer,
    Items,
    Named,
    Nothing,
    Real,
    Table,
    Text,
    Type,
    Unknown,
    Value,
    described,
    is_static,
)

_MAX_EXPONENT = 128
_MAX_BITS = 256
_MAX_LENGTH = 10_000
_BITWISE = ("&", "|", "^")
_ON_FLOATS: dict[str, Any] = {**COMPARISONS, **ARITHMETIC, "min": min, "max": max}


def binary(r: Reading, op: str, a: Value, b: Value) -> Value:
    match a, b:
        case Integer(), Integer() if op != "/":
            return _on_integers(r, op, a, b)
        case Integer() | Real(), Integer() | Real():
            return _on_floats(r, op, a, b)
        case _ if op in ("==", "!="):
            same = equal(r, a, b)
            return Integer(same if op == "==" else ~same)
        case Items(left), Items(right) if op == "+":
            _check_size(len(left) + len(right))
            return Items(left + right)
        case Text(left), Text(right) if op == "+":
            _check_size(len(left) + len(right))
            return Text(left + right)
        case (Items(items), Integer() as times) | (Integer() as times, Items(items)) if op == "*":
            if (count := r.concrete(times.number)) is not None:
                _check_size(count * max(1, len(items)))
                return Items(items * max(0, count))
        case (Nothing(), _) | (_, Nothing()):
            raise InvalidError(f"`{op}` cannot take {described(a)} and {described(b)}")
    return Unknown(r.cause(f"this `{op}`"), is_static(a, b))


def _check_size(size: int, limit: int = _MAX_LENGTH) -> None:
    if size > limit:
        raise LimitError("this constexpr is too large")


def on_bools(op: str, p: Condition, q: Condition) -> Condition:
    if op == "^":
        return any_of((all_of((p, ~q)), all_of((~p, q))))
    return all_of((p, q)) if op in ("&", "min") else any_of((p, q))


def _on_integers(r: Reading, op: str, a: Integer, b: Integer) -> Value:
    if a.is_bool and b.is_bool and op in (*_BITWISE, "min", "max"):
        return Integer(on_bools(op, a.truth, b.truth))
    x, y = a.number, b.number
    if op in COMPARISONS:
        return Integer(compare(x, op, y))
    if op in ("min", "max") and a.is_bool != b.is_bool:  # the result has its own operand's type
        return b if r.decide(compare(y, "<" if op == "min" else ">", x)) else a
    if op in ("//", "%"):
        r.require(compare(y, "!=", 0), "a constexpr is divided by zero")
        if y == ZERO:
            return Integer(ZERO)
    if op in ("**", "<<", ">>"):
        return _exponential(r, op, x, y)
    if op in _BITWISE and x.terms and (known := r.concrete(y)) is not None:
        y = solver.constant(known)
    return _limited(r, op, exact_result(op, x, y))


def _exponential(r: Reading, op: str, x: Poly, y: Poly) -> Value:
    exponent = r.concrete(y)
    if exponent is None:
        is_natural = r.variables.settled(compare(y, ">=", 0)) is TRUE
        return _limited(r, op, exact_result(op, x, y) if is_natural else None)
    if exponent < 0:
        if op == "**":
            return _on_floats(r, op, Integer(x), Integer.of(exponent))
        raise InvalidError("a constexpr is shifted by a negative count")
    _check_size(exponent, _MAX_EXPONENT)
    if op == "**":
        return _limited(r, op, x**exponent)
    scale = solver.constant(2**exponent)
    return _limited(r, op, x * scale if op == "<<" else solver.floor_divide(x, scale))


def _limited(r: Reading, op: str, result: Poly | None) -> Value:
    if result is None:
        return Unknown(r.cause(f"`{op}` of two constexprs that vary"), is_static=True)
    _check_size(result.constant.bit_length(), _MAX_BITS)
    return Integer(result)


def _on_floats(r: Reading, op: str, a: Integer | Real, b: Integer | Real) -> Value:
    if op not in _ON_FLOATS:
        raise InvalidError(f"`{op}` cannot take a float")
    if op == "/" and isinstance(b, Integer):
        r.require(b.truth, "a constexpr is divided by zero")
    x, y = (value.value if isinstance(value, Real) else value.literal for value in (a, b))
    if x is None or y is None:
        mixes = op in ("min", "max") and not (isinstance(a, Real) and isinstance(b, Real))
        if op in COMPARISONS or mixes:
            return Unknown(r.cause("a float that depends on the sizes"), is_static=True)
        return Real(None)
    try:
        result = _ON_FLOATS[op](x, y)
    except ArithmeticError as error:
        raise InvalidError(f"`{op}` fails on these constexprs: {error}") from None
    if isinstance(result, complex):
        raise InvalidError(f"`{op}` of these constexprs is a complex number")
    return Real(result) if isinstance(result, float) else Integer.of(result)


def unary(r: Reading, op: str, value: Value) -> Value:
    match op, value:
        case "not", _:
            return Integer(~truth_of(r, value))
        case _, Integer():
            number = value.number
            results = {"+": number, "-": -number, "~": -number - 1}
            return Integer(solver.absolute(number) if op == "abs" else results[op])
        case "+" | "-" | "abs", Real(real):
            return value if real is None else Real({"+": real, "-": -real, "abs": abs(real)}[op])
    raise InvalidError(f"`{op}` cannot take {described(value)}")


def truth_of(r: Reading, value: Value) -> Condition:
    match value:
        case Integer():
            return value.truth
        case Nothing():
            return FALSE
        case Real(float(content)) | Text(content) | Items(content) | Table(content):
            return solver.truth(bool(content))
        case Function():
            return TRUE
        case Unknown(cause):
            return r.flag(cause)
    return r.flag(r.cause(f"the truth of {described(value)}"))


def equal(r: Reading, a: Value, b: Value) -> Condition:
    match a, b:
        case Integer(), Integer():
            return compare(a.number, "==", b.number)
        case Integer() | Real(), Integer() | Real():
            return truth_of(r, _on_floats(r, "==", a, b))
        case Text(left), Text(right):
            return solver.truth(left == right)
        case Nothing(), Nothing():
            return TRUE
        case Type(), Type():
            return _same_type(r, a, b)
        case (Type(kind), Text(name)) | (Text(name), Type(kind)) if kind == element_named(name):
            return r.flag(r.cause(f"whether `{name}` is meant as text or as a dtype"))
    plain = Integer | Real | Text | Nothing | Type
    simple = plain | Items | Function | Named | HostTensor
    if isinstance(a, plain) and isinstance(b, plain):
        return FALSE
    if Nothing in (type(a), type(b)) and isinstance(a, simple) and isinstance(b, simple):
        return FALSE
    # A list never equals a tuple, and we do not keep them apart. So only a difference is certain.
    undecided = r.flag(r.cause(f"a comparison of {described(a)} with {described(b)}"))
    if isinstance(a, Items) and isinstance(b, Items) and is_static(a, b):
        if len(a.items) != len(b.items):
            return FALSE
        return all_of(
            (undecided, *(equal(r, *pair) for pair in zip(a.items, b.items, strict=True)))
        )
    return undecided


def _same_type(r: Reading, a: Type, b: Type) -> Condition:
    if a.is_of_tile or b.is_of_tile:
        return r.flag(r.cause("a test of a block pointer's dtype"))
    if a.is_pointer != b.is_pointer or len(a.shape) != len(b.shape):
        return FALSE
    sizes = (compare(mine, "==", theirs) for mine, theirs in zip(a.shape, b.shape, strict=True))
    return all_of((same_element(r, a.element, b.element), *sizes))


def same_element(r: Reading, a: Element, b: Element) -> Condition:
    match a, b:
        case IntType(), IntType():
            if a.is_int32 and b.is_int32:
                return TRUE if a.narrow == b.narrow else ~on_bools("^", a.narrow, b.narrow)
            if (a.is_int32 or b.is_int32) and IntType(64) in (a, b):
                return ~all_of((a.narrow, b.narrow))
            return solver.truth(a == b)
        case FloatType(str(mine)), FloatType(str(theirs)):
            return solver.truth(mine == theirs)
        case (IntType(), FloatType()) | (FloatType(), IntType()):
            return FALSE
        case (Unstated(), _) | (_, Unstated()):
            return r.flag(r.cause("a test of a dtype that is not given"))
    return r.flag(r.cause("a test of a floating-point dtype"))


def identical(r: Reading, a: Value, b: Value) -> Condition:
    """Follow Python's `is`, which is certain only of None, of bools, and of values that differ."""
    if isinstance(a, Unknown) or isinstance(b, Unknown):
        return r.flag(next(side.cause for side in (a, b) if isinstance(side, Unknown)))
    if isinstance(a, Nothing) or isinstance(b, Nothing):
        return solver.truth(isinstance(a, Nothing) and isinstance(b, Nothing))
    if isinstance(a, Integer) and isinstance(b, Integer) and (a.is_bool or b.is_bool):
        return equal(r, a, b) if a.is_bool == b.is_bool else FALSE
    undecided = r.flag(r.cause("this `is`"))
    plain = Integer | Text | Type
    are_plain = isinstance(a, plain) and isinstance(b, plain)
    return all_of((undecided, equal(r, a, b))) if are_plain else undecided
