"""Triton's rules for integers: promotion, division that truncates, and what may wrap.

An int32 or int64 is followed as a mathematical integer, and each int32 result is noted as one that
must fit. The other types are used for their wrapping, so they wrap here too.
"""

from __future__ import annotations

from dataclasses import replace

from symshape_solver import arithmetic
from symshape_solver.conditions import (
    FALSE,
    TRUE,
    Condition,
    all_of,
    any_of,
    compare,
    within,
)
from symshape_solver.intervals import EVERYTHING
from symshape_solver.poly import Poly, constant

from ...analysis.values import exact_result
from ...ir.expr import Position
from ...syntax.tree import COMPARISONS
from .emission import Emitter
from .values import (
    BOOL,
    CONSTEXPR,
    INT32,
    INT64,
    Ints,
    Kind,
    Shape,
    Wrap,
    Wraps,
    broadcast,
    joined,
    only_where,
)

_MAY_GROW = ("+", "-", "*", "<<", "**")


def literal(value: int) -> Ints:
    if isinstance(value, bool):
        return Ints(TRUE if value else FALSE, BOOL)
    return Ints(constant(value), CONSTEXPR)


def promote(a: Kind, b: Kind) -> Kind:
    """A constexpr takes the tensor's type. Otherwise the wider wins, and then the unsigned."""
    if CONSTEXPR in (a, b):
        other = b if a == CONSTEXPR else a
        return INT32 if other == BOOL else other
    if (a.bits, a.signed) == (b.bits, b.signed):
        return a._replace(narrow=all_of((a.narrow, b.narrow)))
    return max(a, b, key=lambda kind: (kind.bits, not kind.signed))


class Integers:
    """`position` is that of the operation at hand."""

    def __init__(self, emitter: Emitter, position: Position) -> None:
        self.emitter, self.variables, self.position = emitter, emitter.variables, position

    def settled(self, condition: Condition) -> Condition:
        """A value is used only on the path that computed it, so that path may settle its form."""
        return self.variables.settled_on(self.emitter.path, condition)

    def cause(self, what: str) -> str:
        return f"{what} at line {self.position.line}"

    def typed(self, value: Ints) -> Ints:
        """A constexpr as an argument or a variable holds it: int32 if it fits, and else int64."""
        if value.kind != CONSTEXPR:
            return value
        fits = all_of(map(self.variables.settled, within(value.number, INT32.span)))
        return replace(value, kind=INT64 if fits is FALSE else INT32._replace(narrow=fits))

    def result(self, value: Poly, kind: Kind, shape: Shape, wraps: Wraps) -> Ints:
        """What an operation on this type gives, if `value` is its mathematical result."""
        if kind not in (CONSTEXPR, INT64):
            fits = all_of(within(value, kind.span))
            if self.variables.evident(fits):
                pass
            elif (kind.bits, kind.signed) == (32, True):
                wraps = (*wraps, Wrap(kind.narrow, value, self.position))
            elif self.variables.settled(fits) is not TRUE:
                low = kind.span[0]
                value = arithmetic.remainder(value - low, constant(2**kind.bits)) + low
        return Ints(compare(value, "!=", 0) if kind == BOOL else value, kind, shape, wraps)

    def cast(self, value: Ints, kind: Kind) -> Ints:
        if kind == BOOL:
            return replace(value, value=value.truth, kind=kind)
        if kind in (value.kind, INT64):
            return replace(value, value=value.number, kind=kind)
        return self.result(value.number, kind, value.shape, value.wraps)

    def alike(self, a: Ints, b: Ints) -> tuple[Ints, Ints, Kind]:
        """Both in their common type. That changes a value only by making it unsigned."""
        kind = promote(a.kind, b.kind)
        if kind.signed or kind == BOOL:
            return a, b, kind
        return self.cast(a, kind), self.cast(b, kind), kind

    def binary(self, op: str, a: Ints, b: Ints) -> Ints:
        a, b, kind = self.alike(a, b)
        shape, wraps = broadcast(a.shape, b.shape), joined(a.wraps, b.wraps)
        if kind == BOOL and op in ("&", "|", "^"):
            p, q = a.truth, b.truth
            either = any_of((all_of((p, ~q)), all_of((~p, q)))) if op == "^" else any_of((p, q))
            return Ints(all_of((p, q)) if op == "&" else either, BOOL, shape, wraps)
        x, y = a.number, b.number
        if op in COMPARISONS:
            return Ints(compare(x, op, y), BOOL, shape, wraps)
        if op in ("//", "%") and (digits := self.variables.digits(x, y)):
            value = digits[op == "%"]
        elif op in ("//", "%"):
            quotient = self.quotient(x, y, floors=kind == CONSTEXPR)
            value = self.if_defined(y, quotient if op == "//" else x - y * quotient, shape)
        else:
            value = exact_result(op, x, y) or self.bitwise(op, x, y, shape)
        if op in _MAY_GROW or kind == BOOL:
            return self.result(value, kind, shape, wraps)
        return Ints(value, kind, shape, wraps)

    def quotient(self, x: Poly, y: Poly, *, floors: bool) -> Poly:
        """Toward zero, unless it `floors`. It is of no use where y is 0."""
        down = arithmetic.floor_divide(x, y)
        if floors:
            return down
        natural, positive = (self.settled(compare(operand, ">=", 0)) for operand in (x, y))
        agree = any_of((all_of((natural, positive)), all_of((~natural, ~positive))))
        return (
            down
            if agree is TRUE
            else arithmetic.choose(agree, down, -arithmetic.floor_divide(-x, y))
        )

    def if_defined(self, divisor: Poly, value: Poly, shape: Shape) -> Poly:
        defined = self.settled(compare(divisor, "!=", 0))
        if defined is TRUE:
            return value
        garbage = self.variables.unknown(self.cause("a division by zero"), shape)
        return arithmetic.choose(defined, value, garbage)

    def bitwise(self, op: str, x: Poly, y: Poly, shape: Shape) -> Poly:
        """Of two variables. Only a range is known."""
        spans = [self.variables.bounds.interval(operand) for operand in (x, y)]
        natural = [high for low, high in spans if low >= 0]
        span = EVERYTHING
        if op == "&" and natural:
            span = 0, min(natural)
        elif op != "<<" and len(natural) == 2 and isinstance(high := max(natural), int):
            span = 0, (natural[0] if op == ">>" else 2 ** high.bit_length() - 1)
        return self.variables.unknown(self.cause(f"`{op}` of two variables"), shape, span)

    def unary(self, op: str, value: Ints) -> Ints:
        if op == "not" or (op == "~" and value.kind == BOOL):
            return replace(value, value=~value.truth, kind=BOOL)
        number = value.number
        result = arithmetic.absolute(number) if op == "abs" else -number - (op == "~")
        return self.result(result, value.kind, value.shape, value.wraps)

    def where(self, test: Ints, a: Ints, b: Ints) -> Ints:
        a, b, kind = self.alike(a, b)
        holds = test.truth
        wraps = joined(test.wraps, only_where(holds, a.wraps), only_where(~holds, b.wraps))
        value: Poly | Condition
        if kind == BOOL:
            value = any_of((all_of((holds, a.truth)), all_of((~holds, b.truth))))
        else:  # what the two share stays outside, where a loop can see it grow
            shared = Poly(tuple(t for t in a.number.terms if t in b.number.terms), 0)
            value = shared + arithmetic.choose(holds, a.number - shared, b.number - shared)
        return Ints(value, kind, broadcast(test.shape, a.shape, b.shape), wraps)

    def doubt(self, cause: str) -> Wraps:
        """For something that may have wrapped, for all we know."""
        return (Wrap(TRUE, self.variables.unknown(cause), self.position),)

    def doubtful(self, cause: str, wraps: Wraps) -> Wraps:
        """For results that may or may not lie behind a value."""
        return only_where(self.variables.flag(cause), wraps) if wraps else ()
