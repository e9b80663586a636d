"""What the stages work on. Each part is worked out when a stage first needs it, and then shared."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .bounds.learning import learn
from .bounds.table import Bounds
from .budget import Attempt, Budget, checkpoint
from .facts import Facts
from .search.problem import Problem
from .terms.conditions import Condition, all_of, truth_at
from .terms.poly import Point

_FEW_SYMBOLS = 32
_MAX_WITNESS_BITS = 10_000  # Python prints no integer of more than 4,300 digits


class Form(NamedTuple):
    """One spelling of a question, with the bounds that hold at each of its solutions."""

    problem: Problem
    goal: Condition
    bounds: Bounds


class Question:
    """Is there a point at which the facts hold and the claim fails? If `small`, find a small one.

    The searches see only the symbols and facts that are connected to the claim, or to `about`.
    """

    __slots__ = ("_about", "_forms", "_in_digits", "_problem", "budget", "claim", "facts", "small")

    def __init__(
        self, facts: Facts, claim: Condition, budget: Budget, small: bool, about: Sequence[str] = ()
    ) -> None:
        self.facts, self.claim, self.budget, self.small = facts, claim, budget, small
        self._about = about
        self._problem: Problem | None = None
        self._in_digits: Problem | None = None
        self._forms: dict[Problem, Form] = {}

    @property
    def searches_first(self) -> bool:
        """Where a witness is wanted the claim may well fail, and a small search is cheap."""
        return self.small and len(self.facts.ranges) <= _FEW_SYMBOLS

    @property
    def problem(self) -> Problem:
        """Its first condition is the goal, which is that the claim fails."""
        if self._problem is None:
            names, conditions = self.facts.connected(self._about or self.claim.symbols)
            ranges = {name: self.facts.ranges[name] for name in names}
            self._problem = Problem(ranges, [~self.claim, *conditions])
        return self._problem

    @property
    def in_digits(self) -> Problem:
        """The problem with a symbol for each quotient and remainder, if that changes anything."""
        if self._in_digits is None:
            checkpoint()
            self._in_digits = self.problem
            with Attempt():
                self._in_digits = self.problem.in_digits()
        return self._in_digits

    def forms(self) -> Iterator[Form]:
        """Some rules see more in digits, and others in the problem as it was written."""
        for problem in dict.fromkeys((self.in_digits, self.problem)):
            if problem not in self._forms:
                if problem is self.problem:
                    known, goal = self.facts.bounds, problem.conditions[0]
                else:
                    known, goal = Facts(problem.ranges).bounds, all_of(problem.conditions)
                self._forms[problem] = Form(problem, goal, learn(known, (goal,)))
            yield self._forms[problem]

    def is_counterexample(self, point: Point) -> bool:
        """Check a stage's point by plain evaluation, so that no search needs to be trusted."""
        return all(
            low <= point[name] <= high and point[name].bit_length() < _MAX_WITNESS_BITS
            for name, (low, high) in self.problem.ranges.items()
        ) and all(truth_at(condition, point) for condition in self.problem.conditions)
