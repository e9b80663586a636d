"""Looks for an answer with the strides and divisors fixed, which makes a question linear.

`i*M + j*T + k == i'*M + j'*T + k'` takes the prover long. At `M = 2` and `T = 3` it is a matter for
elimination, which also fits the other sizes to the answer. Finding nothing proves nothing.
"""

from collections.abc import Iterator, Mapping
from itertools import cycle, islice

import symshape_solver as solver
from symshape_solver import (
    TRUE,
    Budget,
    Condition,
    Effort,
    Facts,
    Monomial,
    Point,
    Quotient,
    all_of,
    constant,
    nearest_zero,
)

from ..trace.sites import LOCAL_PREFIX

# How far above its least value each size is. Neighbours are in both orders, and seldom divide.
_RISES = ((1, 2), (2, 1), (0, 2), (1, 1, 2, 2), (4, 2, 1, 3))


class FixedStrides:
    """`names` has the symbols to fix. They are sizes, but for a product of two locals."""

    def __init__(
        self, facts: Facts, question: Condition, budget: Budget, free: frozenset[str] = frozenset()
    ) -> None:
        """`free` has the symbols of any further condition that is to be asked for."""
        self.facts, self.budget = facts, budget
        connected, conditions = facts.connected(question.symbols | free)
        self._whole = all_of((question, *conditions))
        self._ranges = Facts({name: facts.ranges[name] for name in connected})
        self._fixed: dict[tuple[int, ...], Condition] = {}
        self.names = _strides(self._whole)

    def least(self, name: str) -> int:
        return nearest_zero(self.facts.ranges[name])

    def anywhere(self, more: Condition = TRUE, tries: int | None = None) -> Point | None:
        """Try a few small values of the strides."""
        points = (self.at(strides, more) for strides in islice(self._small_strides(), tries))
        return next((point for point in points if point is not None), None)

    def at(self, strides: Mapping[str, int], more: Condition = TRUE) -> Point | None:
        """The point satisfies the facts, the question and `more`, by plain evaluation."""
        facts, budget = self.facts, self.budget
        base = None if budget.spent else solver.admissible_point(facts, budget).point
        if base is None:
            return None
        values = {name: constant(strides[name]) for name in self.names}
        with solver.Attempt(budget):
            if (key := tuple(strides[name] for name in self.names)) not in self._fixed:
                self._fixed[key] = solver.substitute_in(self._whole, values)
            fixed = all_of((self._fixed[key], solver.substitute_in(more, values)))
            if not solver.is_linear((fixed,)):
                return None
            found = solver.satisfy(self._ranges, fixed, budget, Effort.SEARCH, small=False).point
            if found is not None:
                point = Point(facts.values_at(base) | self._ranges.values_at(found))
                point.update(zip(self.names, key, strict=True))
                return point if self._whole.evaluate(point) and more.evaluate(point) else None
        return None

    def _small_strides(self) -> Iterator[dict[str, int]]:
        """A local stays in its first iteration, where most faults show."""
        sizes = [name for name in self.names if not _is_local(name)]
        least, tried = {name: self.least(name) for name in self.names}, []
        for rises in _RISES:
            strides = least | {
                name: int(min(least[name] + rise, self.facts.ranges[name][1]))
                for name, rise in zip(sizes, cycle(rises))
            }
            if strides not in tried:
                tried.append(strides)
                yield strides


def _is_local(name: str) -> bool:
    return name.startswith(LOCAL_PREFIX)


def _strides(question: Condition) -> list[str]:
    """List the symbols of each divisor, and those of all factors but one of each product."""
    quotients = [atom for atom in solver.compounds_in((question,)) if isinstance(atom, Quotient)]
    found = {name for atom in quotients for name in atom.divisor.symbols}
    polys = (*(r.poly for r in solver.relations(question)), *(q.numerator for q in quotients))
    for product in (factors for poly in polys for factors, _ in poly.terms if len(factors) > 1):
        found.update(*(atom.symbols for atom in _all_but_a_counter(product)))
    return sorted(found)


def _all_but_a_counter(product: Monomial) -> list[solver.Atom]:
    """The factor that stays free is a lone local if there is one, or else one that has a local."""
    return sorted(product, key=lambda a: (any(map(_is_local, a.symbols)), not a.depth))[:-1]
