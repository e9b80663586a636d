"""The normal form of conditions: `and` and `or` over polynomials compared with zero.

There is no `not`: negation is pushed into the relations. Parts keep the order in which they were
written, so that a printed `y == 0 or x % y == 0` still short-circuits.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from ..errors import LimitError
from .poly import Point, Poly, new

MAX_DEPTH = 100
MAX_RELATIONS = 50_000

Connective = Literal["and", "or"]


class Relation(NamedTuple):
    """`poly op 0`, where the terms' gcd is 1. In `==` and `!=` the last term is positive."""

    op: Literal[">=", "==", "!="]
    poly: Poly

    def evaluate(self, point: Point) -> bool:
        op, poly = self
        value = poly.evaluate(point)
        return value >= 0 if op == ">=" else (value == 0) == (op == "==")

    def __invert__(self) -> Relation:
        op, poly = self
        if op != ">=":
            return new(Relation, ("!=" if op == "==" else "==", poly))
        terms = tuple([(m, -c) for m, c in poly.terms])
        return new(Relation, (op, new(Poly, (terms, -poly.constant - 1))))

    @property
    def symbols(self) -> frozenset[str]:
        return self.poly.symbols


class Junction(NamedTuple):
    """All or any of two or more parts of the other kind, or of none: that is TRUE or FALSE."""

    op: Connective
    parts: tuple[Condition, ...]
    size: int
    depth: int

    def evaluate(self, point: Point) -> bool:
        decisive = self.op == "or"
        for part in self.parts:
            if part.evaluate(point) is decisive:
                return decisive
        return not decisive

    def __reduce__(self) -> tuple[object, ...]:
        return join, (self.op, self.parts)  # so that a copy of TRUE is TRUE itself

    def __invert__(self) -> Junction:
        if not self.parts:
            return FALSE if self.op == "and" else TRUE
        parts = tuple([~part for part in self.parts])
        return Junction("or" if self.op == "and" else "and", parts, self.size, self.depth)

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset().union(*[part.symbols for part in self.parts])


Condition = Relation | Junction

TRUE = Junction("and", (), 0, 0)
FALSE = Junction("or", (), 0, 0)


def truth(value: bool) -> Condition:
    return TRUE if value else FALSE


def truth_at(condition: Condition, point: Point) -> bool | None:
    """Return None where a power of two is too large to compute. Such a point is no witness."""
    try:
        return condition.evaluate(point)
    except LimitError:
        return None


def nonnegative(poly: Poly) -> Condition:
    """g*x + c >= 0 is x + c//g >= 0, for g > 0."""
    if not poly.terms:
        return TRUE if poly.constant >= 0 else FALSE
    return new(Relation, (">=", poly.shrunk(poly.step)))


def zero(poly: Poly) -> Condition:
    """g*x + c == 0 is false unless g divides c."""
    if not poly.terms:
        return FALSE if poly.constant else TRUE
    step = poly.step
    if poly.constant % step:
        return FALSE
    return new(Relation, ("==", poly.shrunk(step if poly.terms[-1][1] > 0 else -step)))


@lru_cache(maxsize=1024)
def nonzero(poly: Poly) -> Condition:
    return ~zero(poly)


@lru_cache(maxsize=4096)
def compare(left: Poly, op: str, right: Poly | int) -> Condition:
    """`left op right`, for any of Python's six comparisons."""
    if op == "==":
        return zero(left - right)
    if op == "!=":
        return ~zero(left - right)
    if op[0] == ">":
        difference = left - right
    else:
        difference = -left + right if isinstance(right, int) else right - left
    return nonnegative(difference if op[-1] == "=" else difference - 1)


def all_of(parts: Iterable[Condition]) -> Condition:
    return join("and", parts)


def any_of(parts: Iterable[Condition]) -> Condition:
    return join("or", parts)


def implies(premise: Condition, conclusion: Condition) -> Condition:
    return TRUE if conclusion is TRUE or conclusion == premise else any_of((~premise, conclusion))


def join(op: Connective, parts: Iterable[Condition]) -> Condition:
    """Flatten, drop repeats, and stop at the first part that settles the whole."""
    flat: dict[Condition, None] = {}
    for part in parts:
        if isinstance(part, Junction) and part.op == op:
            flat.update(dict.fromkeys(part.parts))
        elif isinstance(part, Junction) and not part.parts:
            return part
        else:
            flat[part] = None
    if len(flat) < 2:
        return next(iter(flat)) if flat else truth(op == "and")
    nested = [part for part in flat if isinstance(part, Junction)]
    size = len(flat) + sum(part.size - 1 for part in nested)
    depth = 1 + max((part.depth for part in nested), default=0)
    if size > MAX_RELATIONS:
        raise LimitError(f"the condition expands to more than {MAX_RELATIONS:,} comparisons")
    if depth > MAX_DEPTH:
        raise LimitError(f"`and` and `or` nest more than {MAX_DEPTH} deep")
    return Junction(op, tuple(flat), size, depth)


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    if isinstance(condition, Junction) and condition.op == "and":
        return condition.parts
    return (condition,)


def relations(condition: Condition) -> Iterator[Relation]:
    if isinstance(condition, Relation):
        yield condition
    else:
        for part in condition.parts:
            yield from relations(part)


def map_relations(condition: Condition, change: Callable[[Relation], Condition]) -> Condition:
    if isinstance(condition, Relation):
        return change(condition)
    return join(condition.op, (map_relations(part, change) for part in condition.parts))
