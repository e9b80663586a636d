"""The atoms that are not symbols. Build them with `arithmetic.py`, which keeps them normal.

As a string, such an atom is its depth and a 128-bit digest of its content, like an object in git.
Equal atoms are equal strings wherever they were built, and an atom sorts after those inside it.
"""

from __future__ import annotations

from collections.abc import Iterable
from hashlib import blake2b
from typing import Self

from ..errors import LimitError
from .conditions import (
    MAX_DEPTH,
    Condition,
    Relation,
    all_of,
    any_of,
    compare,
    implies,
    nonzero,
    relations,
    zero,
)
from .poly import COMPOUND, Atom, Point, Poly, from_atom


class Compound(Atom):
    __slots__ = ("degree", "depth", "operands", "symbols")
    operands: tuple[Poly, ...]
    symbols: frozenset[str]

    @classmethod
    def _of(cls, operands: tuple[Poly, ...], shape: str = "") -> Self:
        inner = {atom for operand in operands for atom in operand.atoms()}
        depth = 1 + max((atom.depth for atom in inner), default=0)
        if depth > MAX_DEPTH:
            raise LimitError(f"divisions, maxima and conditionals nest more than {MAX_DEPTH} deep")
        spelling = "\1".join([cls.__name__, shape, *map(_spelling, operands)])
        digest = blake2b(spelling.encode(), digest_size=16).hexdigest()
        self = str.__new__(cls, f"{COMPOUND}{depth:03}{digest}")
        self.operands = operands
        self.depth = depth
        self.degree = max(1, *[operand.degree for operand in operands])
        self.symbols = frozenset().union(*[atom.symbols for atom in inner])
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self.operands}"

    def definition(self, value: Poly) -> Condition:
        """A condition that holds where this atom equals `value`, and only there unless the atom
        is one of `bit_atoms.py`."""
        raise NotImplementedError


class Quotient(Compound):
    """`numerator // divisor`. It is 0 where the divisor is; see `definedness.py`."""

    __slots__ = ("divisor", "numerator")
    numerator: Poly
    divisor: Poly

    def __new__(cls, numerator: Poly, divisor: Poly) -> Self:
        self = cls._of((numerator, divisor))
        self.numerator, self.divisor = numerator, divisor
        return self

    def evaluate(self, point: Point) -> int:
        divisor = self.divisor.evaluate(point)
        return self.numerator.evaluate(point) // divisor if divisor else 0

    def __getnewargs__(self) -> tuple[Poly, ...]:  # type: ignore[override]
        return self.operands

    def definition(self, value: Poly) -> Condition:
        divisor = self.divisor
        rest = self.numerator - divisor * value
        up = all_of((compare(rest, ">=", 0), compare(rest, "<", divisor)))
        down = all_of((compare(rest, "<=", 0), compare(rest, ">", divisor)))
        return all_of(
            (
                implies(compare(divisor, ">", 0), up),
                implies(compare(divisor, "<", 0), down),
                any_of((nonzero(divisor), zero(value))),
            )
        )


class Maximum(Compound):
    """The largest of its operands. A minimum is `-max(-x, -y)`, and `abs(x)` is `max(x, -x)`."""

    __slots__ = ()

    def __new__(cls, options: tuple[Poly, ...]) -> Self:
        return cls._of(options)

    def evaluate(self, point: Point) -> int:
        return max([option.evaluate(point) for option in self.operands])

    def __getnewargs__(self) -> tuple[object, ...]:  # type: ignore[override]
        return (self.operands,)

    def definition(self, value: Poly) -> Condition:
        above_all = [compare(value, ">=", option) for option in self.operands]
        return all_of((*above_all, any_of(compare(value, "<=", o) for o in self.operands)))


class Choice(Compound):
    """`then if condition else otherwise`."""

    __slots__ = ("condition", "otherwise", "then")
    condition: Condition
    then: Poly
    otherwise: Poly

    def __new__(cls, condition: Condition, then: Poly, otherwise: Poly) -> Self:
        tested = [relation.poly for relation in relations(condition)]
        self = cls._of((then, otherwise, *tested), _shape(condition))
        self.condition, self.then, self.otherwise = condition, then, otherwise
        return self

    def evaluate(self, point: Point) -> int:
        return (self.then if self.condition.evaluate(point) else self.otherwise).evaluate(point)

    def __getnewargs__(self) -> tuple[object, ...]:  # type: ignore[override]
        return self.condition, self.then, self.otherwise

    def definition(self, value: Poly) -> Condition:
        return all_of(
            (
                implies(self.condition, zero(value - self.then)),
                implies(~self.condition, zero(value - self.otherwise)),
            )
        )


def compounds(polys: Iterable[Poly]) -> list[Compound]:
    """The compound atoms at any depth, each after those inside it."""
    found: set[Compound] = set()
    pending = list(polys)
    while pending:
        for atom in pending.pop().atoms():
            if isinstance(atom, Compound) and atom not in found:
                found.add(atom)
                pending.extend(atom.operands)
    return sorted(found)


def compounds_in(conditions: Iterable[Condition]) -> list[Compound]:
    return compounds(relation.poly for c in conditions for relation in relations(c))


def own_definition(atom: Compound) -> Condition:
    return atom.definition(from_atom(atom))


def _spelling(poly: Poly) -> str:
    """Names are printable, so these separators keep different polynomials apart."""
    return "\2".join(["\3".join([hex(c), *monomial]) for monomial, c in poly.all_terms()])


def _shape(condition: Condition) -> str:
    if isinstance(condition, Relation):
        return condition.op
    return f"{condition.op}({','.join(map(_shape, condition.parts))})"
