"""Looks for an overflow at large sizes, where the search for small points is slow to arrive.

Once the sizes are numbers, most questions are linear. Finding nothing proves nothing.
"""

from bisect import bisect_left
from functools import cached_property

from symshape_solver import Condition, Point, constant, is_linear, smallest_point, substitute_in

from ...analysis.questions.oracle import Oracle

_LARGEST = 2**31 - 1


class LargeSizes:
    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle

    @cached_property
    def ladder(self) -> list[dict[str, int]]:
        """Admissible sizes from the least upwards. Each rung doubles all that it can."""
        oracle = self.oracle
        least = smallest_point(oracle.facts, oracle.budget).point
        rungs = [] if least is None else [{name: least[name] for name in oracle.symbols}]
        while rungs and (higher := self._above(rungs[-1])) != rungs[-1]:
            rungs.append(higher)
        return rungs

    def _above(self, sizes: dict[str, int]) -> dict[str, int]:
        ranges = self.oracle.facts.ranges
        doubled = {
            name: max(size, int(min(2 * size or 1, ranges[name][1], _LARGEST)))
            for name, size in sizes.items()
        }
        if self._admits(doubled):
            return doubled
        for name, size in doubled.items():
            sizes = sizes | {name: size} if self._admits(sizes | {name: size}) else sizes
        return sizes

    def _admits(self, sizes: dict[str, int]) -> bool:
        point = Point(sizes)
        return all(condition.evaluate(point) for condition in self.oracle.facts.conditions)

    def _at(self, sizes: dict[str, int], question: Condition) -> Point | None:
        fixed = substitute_in(question, {name: constant(size) for name, size in sizes.items()})
        found = self.oracle.ask(fixed, cheaply=True).point if is_linear((fixed,)) else None
        if found is None:
            return None
        names = (*self.oracle.facts.ranges, *self.oracle.unknowns_in(question, 0))
        point = Point({name: found.get(name, 0) for name in names} | sizes)
        return point if question.evaluate(point) else None

    def answer(self, question: Condition) -> Point | None:
        """On the lowest rung that has one, with the sizes that don't matter at their least."""
        if is_linear((question,)) or self.oracle.unknowns_in(question, 0) or not self.ladder:
            return None
        rungs = self.ladder
        if (point := self._at(rungs[-1], question)) is None:
            return None
        sizes = rungs[bisect_left(rungs[:-1], True, key=lambda r: bool(self._at(r, question)))]
        point = self._at(sizes, question) or point
        sizes = {name: point[name] for name in sizes}
        for name, least in rungs[0].items():
            lower = sizes | {name: least}
            if lower != sizes and self._admits(lower) and (found := self._at(lower, question)):
                sizes, point = lower, found
        return point
