"""Guesses repairs by taking the locals out of a question, which leaves what it needs of the sizes.

In `S[q + i] = S[p + i]`, a later iteration reads what an earlier one wrote if `q + i == p + i'` and
`0 <= i < i' < n`. That needs `p < q` and `q < p + n`, so the negation of either is a repair.

This is Fourier-Motzkin elimination whose coefficients may be sizes, each with the sign that it has
at one sample point. Whatever does not fit is left out. Its results are only guesses.
"""

from collections.abc import Iterator
from itertools import count, product
from math import gcd
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import (
    ONE,
    ZERO,
    Atom,
    Attempt,
    Budget,
    Condition,
    Maximum,
    Point,
    Poly,
    Quotient,
    Relation,
    all_of,
    compare,
    nonnegative,
)

from ...guards.sufficient import between_multiples
from ...layout.nesting import estimate
from ..trace.sites import LOCAL_PREFIX, on_sizes_alone

_MAX_ROWS = 60


class _Row(NamedTuple):
    """`poly >= 0` follows from the question, wherever the coefficients have these `signs`."""

    poly: Poly
    signs: tuple[Condition, ...] = ()


class Projection:
    """`bounds` has the guesses that are inequalities, and `residues` those about remainders."""

    def __init__(self, question: Condition, sample: Point, budget: Budget) -> None:
        self.sample = sample
        self.bounds: list[Condition] = []
        self.residues: list[Condition] = []
        self._fresh = (solver.symbol(f"{LOCAL_PREFIX}quotient {at}") for at in count())
        with Attempt(budget):
            self._eliminate(self._rows(question))

    def _rows(self, question: Condition) -> list[_Row]:
        parts = solver.conjuncts(question)
        self.bounds += [~part for part in parts if on_sizes_alone(part)]
        pending = [p for p in parts if isinstance(p, Relation) and not on_sizes_alone(p)]
        linear: list[Relation] = []
        while pending:
            solver.checkpoint()
            op, poly = relation = pending.pop(0)
            atom = next((a for a in poly.atoms() if a.depth and _has_locals(a)), None)
            if isinstance(atom, Quotient) and on_sizes_alone(atom.divisor):
                value = next(self._fresh)
                rest = atom.numerator - value * atom.divisor
                limits = nonnegative(rest), compare(rest, "<", atom.divisor)
                renamed = (solver.substitute_in(r, {atom: value}) for r in (relation, *pending))
                pending = _relations(*renamed, *limits)
            elif isinstance(atom, Maximum) and op == ">=" and self._sign(poly.split(atom)[0]) < 0:
                pending += _relations(
                    *(solver.substitute_in(relation, {atom: each}) for each in atom.operands)
                )
            elif atom is None and op != "!=":
                linear.append(relation)
        counters = (name for name in sorted(question.symbols) if _is_counter(name))
        rows = [_Row(r.poly) for r in linear] + [_Row(-r.poly) for r in linear if r.op == "=="]
        return rows + [_Row(solver.symbol(name)) for name in counters]

    def _eliminate(self, rows: list[_Row]) -> None:
        while rows:
            self.bounds += [
                all_of((*signs, ~nonnegative(poly))) for poly, signs in rows if on_sizes_alone(poly)
            ]
            rows = [row for row in dict.fromkeys(rows) if not on_sizes_alone(row.poly)][:_MAX_ROWS]
            self.residues += self._between_multiples(rows)
            names = sorted({a for row in rows for a in row.poly.atoms() if _has_locals(a)})
            if names:
                rows = self._without(min(names, key=lambda name: _cost(name, rows)), rows)

    def _without(self, name: Atom, rows: list[_Row]) -> list[_Row]:
        """a*x + r >= 0 and -b*x + s >= 0 give b*r + a*s >= 0, for a, b > 0."""
        sides: dict[int, list[tuple[Poly, Poly, tuple[Condition, ...]]]] = {1: [], -1: []}
        kept = []
        for row in rows:
            slope, rest = row.poly.split(name)
            if slope == ZERO:
                kept.append(row)
            elif sign := self._sign(slope):
                sides[sign].append((slope * sign, rest, row.signs))
        for (a, r, signs), (b, s, others) in product(sides[1], sides[-1]):
            solver.checkpoint()
            if a == b:
                total, needed = r + s, []
            else:
                total, needed = b * r + a * s, [nonnegative(a), nonnegative(b)]
            needed = [sign for sign in (*signs, *others, *needed) if sign.symbols]
            if isinstance(tightened := nonnegative(total), Relation):
                kept.append(_Row(tightened.poly, tuple(dict.fromkeys(needed))))
        return kept

    def _between_multiples(self, rows: list[_Row]) -> Iterator[Condition]:
        """Two rows may bound a multiple of a stride from both sides."""
        for (first, signs), (second, others) in product(rows, rows):
            if first < second and on_sizes_alone(width := first + second):
                slopes = [second.split(a)[0] for a in second.atoms() if _has_locals(a)]
                rest = solver.substitute(
                    second, {a: ZERO for a in second.atoms() if _has_locals(a)}
                )
                common = solver.constant(gcd(*(gcd(s.step, s.constant) for s in slopes)))
                for period in dict.fromkeys((*(s * self._sign(s) for s in slopes), common)):
                    if period not in (ZERO, ONE):
                        misses = between_multiples(rest - width, rest, period)
                        yield all_of((*signs, *others, misses))

    def _sign(self, slope: Poly) -> int:
        """It is 0 for a slope that has locals itself."""
        if slope == ZERO or not on_sizes_alone(slope):
            return 0
        value = estimate(slope, self.sample) or slope.all_terms()[-1][1]
        return 1 if value > 0 else -1


def _cost(name: Atom, rows: list[_Row]) -> tuple[int, int]:
    """A local with coefficients of 1 goes first, since its elimination loses no integer."""
    slopes = [slope for row in rows if (slope := row.poly.split(name)[0]) != ZERO]
    return sum(slope not in (ONE, -ONE) for slope in slopes), len(slopes)


def _relations(*conditions: Condition) -> list[Relation]:
    return [condition for condition in conditions if isinstance(condition, Relation)]


def _has_locals(atom: Atom) -> bool:
    return not on_sizes_alone(solver.from_atom(atom))


def _is_counter(name: str) -> bool:
    return name.startswith(f"{LOCAL_PREFIX}counter")
