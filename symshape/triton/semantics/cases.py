"""Triton compiles another kernel for each value of a constexpr, so a launch falls into cases.

A reading covers one case. At a choice that the case does not settle, it raises `SplitCase`,
and each side is read afresh. So nothing that Triton decides while compiling is ever merged.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

from symshape_solver import FALSE, TRUE, Budget, Condition, Effort, Facts, all_of, satisfy

from ...errors import LimitError

Version = tuple[int, int]
VERSIONS: tuple[Version, ...] = ((3, 7), (3, 8), (3, 9))
MAX_CASES = 1000

Result = TypeVar("Result")


class SplitCase(BaseException):
    """It passes through the user's heuristics, which must not catch it."""

    def __init__(self, *sides: Case) -> None:
        self.sides = sides


@dataclass(frozen=True)
class Case:
    """A case is the sizes where the `choices` hold, under these versions. `facts` includes them."""

    facts: Facts
    versions: tuple[Version, ...] = VERSIONS
    choices: tuple[Condition, ...] = ()
    powers: frozenset[str] = frozenset()  # symbols that are 0 or a power of two
    has_other_versions: bool = False  # It was split from a case that had them.
    _settled: dict[Condition, bool] = field(default_factory=dict, init=False)

    @property
    def condition(self) -> Condition:
        return all_of(self.choices)

    def where(self, condition: Condition) -> Case:
        facts = self.facts.assuming((condition,))
        return replace(self, facts=facts, choices=(*self.choices, condition))

    def decide(self, condition: Condition, budget: Budget) -> bool:
        """Return the truth of a condition on the sizes, or split the case if that varies in it."""
        if condition is TRUE or condition in self.choices:
            return True
        if condition is FALSE or ~condition in self.choices:
            return False
        if condition not in self._settled:
            if self._rules_out(~condition, budget):
                self._settled[condition] = True
            elif self._rules_out(condition, budget):
                self._settled[condition] = False
            else:
                raise SplitCase(self.where(condition), self.where(~condition))
        return self._settled[condition]

    def _rules_out(self, condition: Condition, budget: Budget) -> bool:
        return satisfy(self.facts, condition, budget, Effort.CHEAP, small=False).status == "unsat"

    def is_at_least(self, version: Version) -> bool:
        """Ask only where the versions differ, since this may split the case."""
        newer = tuple(known for known in self.versions if known >= version)
        older = tuple(known for known in self.versions if known < version)
        if newer and older:
            part = replace(self, has_other_versions=True)
            raise SplitCase(replace(part, versions=newer), replace(part, versions=older))
        return bool(newer)


def in_each_case(whole: Case, work: Callable[[Case], Result]) -> Iterator[Result]:
    """Do the work in cases that cover the whole, splitting for as long as it asks."""
    pending, count = [whole], 1
    while pending:
        try:
            result = work(pending.pop())
        except SplitCase as split:
            pending += reversed(split.sides)
            count += len(split.sides) - 1
            if count > MAX_CASES:
                raise LimitError(
                    f"the sizes choose between more than {MAX_CASES:,} compiled kernels"
                ) from None
        else:
            yield result
