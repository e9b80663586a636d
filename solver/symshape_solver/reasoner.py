"""The bounds on their own, for a client that has many small questions and needs no witness."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .bounds.intervals import End, Interval
from .bounds.learning import learn
from .bounds.rewriting import proves, proves_by_interval, reduce, rewrite
from .bounds.table import Bounds
from .budget import Attempt, Budget
from .terms.conditions import Condition
from .terms.poly import Poly


class Reasoner(NamedTuple):
    """`Facts.reasoner` makes one. Once the budget is spent it learns and proves nothing more."""

    bounds: Bounds
    budget: Budget

    @classmethod
    def over(cls, ranges: Mapping[str, Interval], budget: Budget) -> Reasoner:
        """It knows only the ranges. The caller may go on adding new symbols to them."""
        return cls(Bounds(ranges), budget)

    @property
    def is_contradictory(self) -> bool:
        """True proves that no point satisfies the facts."""
        return self.bounds.contradictory

    def assuming(self, conditions: Iterable[Condition]) -> Reasoner:
        with Attempt(self.budget):
            return Reasoner(learn(self.bounds, conditions), self.budget)
        return self

    def interval(self, poly: Poly) -> Interval:
        return self.bounds.interval(poly)

    def lower_bound(self, poly: Poly) -> End:
        return self.bounds.lower(poly)

    def is_evident(self, condition: Condition) -> bool:
        """True is a proof by intervals alone."""
        return proves_by_interval(self.bounds, condition)

    def proves(self, condition: Condition) -> bool:
        with Attempt(self.budget):
            return proves(self.bounds, condition)
        return False

    def rewritten(self, poly: Poly) -> Poly:
        """Return an equal polynomial, without the atoms that the facts settle."""
        with Attempt(self.budget):
            return rewrite(self.bounds, poly)
        return poly

    def reduced(self, condition: Condition) -> Condition:
        """Return an equivalent condition, without the relations that the facts settle."""
        with Attempt(self.budget):
            return reduce(self.bounds, condition)
        return condition
