"""A problem for the searches, and a change of variables that gives back its digits.

With `x = m*q + r` for new symbols q and r, and `0 <= r < m`, the index `x//m*ld + x % m` is plainly
`q*ld + r`. Where the digits already have symbols and that equation is given, x is just replaced.
The new problem has a solution exactly if the old one has.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import inf

from ..bounds.intervals import Interval, within
from ..bounds.learning import learn
from ..bounds.rewriting import proves, proves_by_interval, rebuild
from ..bounds.table import Bounds
from ..terms.atoms import Quotient, compounds_in
from ..terms.conditions import Condition, all_of, compare, conjuncts, nonzero, relations
from ..terms.poly import INTERNAL, Atom, Point, Poly, from_atom, symbol
from ..terms.substitution import substitute, substitute_in
from .elimination import is_linear

_MAX_CHANGES = 12


class Problem:
    """Conditions on symbols, and the way back to the symbols that it started with."""

    def __init__(self, ranges: Mapping[str, Interval], conditions: Sequence[Condition]) -> None:
        self.ranges, self.conditions = ranges, conditions
        self._names = list(ranges)
        self._is_linear: bool | None = None
        self._changed: dict[str, Poly] = {}

    @property
    def is_linear(self) -> bool:
        if self._is_linear is None:
            self._is_linear = is_linear(self.conditions)
        return self._is_linear

    def original(self, point: Point) -> Point:
        if not self._changed:
            return point
        return Point({n: self._changed.get(n, symbol(n)).evaluate(point) for n in self._names})

    def in_digits(self) -> Problem:
        """Return the problem in digits, or this same problem if nothing would change."""
        parts = conjuncts(all_of(self.conditions))
        tests = [nonzero(atom.divisor) for atom in _divisions(parts)]
        box = Bounds(self.ranges)
        # Substituting may change a quotient's value where its divisor is 0.
        if not all(t in parts or proves_by_interval(box, t) for t in tests):
            return self
        problem, passed = Problem(self.ranges, parts), set[Quotient]()
        for _ in range(_MAX_CHANGES):
            if not (spelled := next(filter(None, map(_spelled_out, problem.conditions)), None)):
                break
            problem._replace(*spelled)
        for number in range(_MAX_CHANGES):
            atom = next((a for a in _divisions(problem.conditions) if a not in passed), None)
            if atom is None:
                break
            passed.add(atom)
            problem._remove(atom, number)
        # Short facts simplify the long ones, so they are learned first.
        problem.conditions = sorted(problem.conditions, key=_length)
        return problem if problem._changed else self

    def _replace(self, name: Atom, value: Poly) -> None:
        ranges = dict(self.ranges)
        self.conditions = [*within(symbol(name), ranges.pop(name)), *self.conditions]
        self.ranges = ranges
        self._changed.setdefault(name, symbol(name))
        self._substitute(name, value)

    def _remove(self, atom: Quotient, number: int) -> None:
        """The divisor is not 0."""
        near = [c for c in self.conditions if c.op == ">=" and c.symbols & atom.symbols]
        bounds = learn(Bounds(self.ranges), (c for c in near if not _divisions((c,))))
        signs = (s for s in (1, -1) if proves(bounds, compare(atom.divisor * s, ">=", 0)))
        if (sign := next(signs, None)) is None:
            return
        simpler = rebuild(bounds, atom, lambda operand: operand)
        if simpler.symbols < atom.symbols:
            self._substitute(atom, simpler)
            return
        numerator, divisor = atom.numerator * sign, atom.divisor * sign
        if not (names := [name for name in _solvable(numerator) if name not in divisor.symbols]):
            return
        name, ranges = names[-1], dict(self.ranges)
        q, r = (f"{INTERNAL}{role} {number}" for role in ("quotient", "remainder"))
        natural = compare(numerator, ">=", 0)
        least = 0 if proves(bounds, natural) else -inf
        implied = (nonzero(divisor), *[natural] * (least == 0))
        old = (*within(symbol(name), ranges.pop(name)), *self.conditions)
        new = compare(divisor, ">", 0), compare(symbol(r), "<", divisor)
        self.ranges = {q: (least, inf), r: (0, inf), **ranges}
        self.conditions = [*new, *(c for c in old if c not in implied)]
        self._changed.setdefault(name, symbol(name))
        self._substitute(atom, symbol(q))
        slope, rest = numerator.split(name)
        self._substitute(name, (divisor * symbol(q) + symbol(r) - rest) * slope)

    def _substitute(self, atom: Atom, value: Poly) -> None:
        box, values = Bounds(self.ranges), {atom: value}
        parts = conjuncts(all_of(substitute_in(c, values) for c in self.conditions))
        self.conditions = [part for part in parts if not proves_by_interval(box, part)]
        self._changed = {name: substitute(old, values) for name, old in self._changed.items()}


def _divisions(conditions: Iterable[Condition]) -> list[Quotient]:
    """List the quotients by a symbol, the innermost first."""
    return [a for a in compounds_in(conditions) if isinstance(a, Quotient) and a.divisor.terms]


def _spelled_out(condition: Condition) -> tuple[Atom, Poly] | None:
    """The symbol and its value, for an equation like `x == m*q + r`."""
    if condition.op != "==" or all(len(monomial) == 1 for monomial, _ in condition.poly.terms):
        return None
    poly = condition.poly
    for name in _solvable(poly):
        slope, rest = poly.split(name)
        value = -rest * slope
        if all(c > 0 for _, c in value.terms):
            return name, value
    return None


def _length(condition: Condition) -> int:
    return sum(len(monomial) for r in relations(condition) for monomial, _ in r.poly.terms)


def _solvable(poly: Poly) -> list[Atom]:
    """The symbols that stand in it once, alone and with coefficient 1 or -1."""
    return [
        monomial[0]
        for monomial, c in poly.terms
        if abs(c) == 1
        and len(monomial) == 1
        and not monomial[0].depth
        and monomial[0] not in (poly - from_atom(monomial[0]) * c).symbols
    ]
