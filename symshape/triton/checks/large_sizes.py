"""Looks for an overflow at large sizes, where the search for small points is slow to arrive.

Once the sizes are numbers, most questions are linear. Finding nothing proves nothing.
"""

from functools import cached_property
from operator import itemgetter

from symshape_solver import Condition, Point, constant, is_linear, minimise, substitute_in

from ...analysis.questions.analyser import Analyser

_LARGEST = 2**31 - 1


class LargeSizes:
    def __init__(self, analyser: Analyser) -> None:
        self.analyser, self._admits = analyser, analyser.samples.admits

    @cached_property
    def ladder(self) -> list[dict[str, int]]:
        """Admissible sizes rise from the least. Each rung doubles all the sizes that it can."""
        least = self.analyser.samples.least
        rungs = [] if least is None else [least]
        while rungs and (higher := self._above(rungs[-1])) != rungs[-1]:
            rungs.append(higher)
        return rungs

    def _above(self, sizes: dict[str, int]) -> dict[str, int]:
        ranges = self.analyser.facts.ranges
        doubled = {
            name: max(size, int(min(2 * size or 1, ranges[name][1], _LARGEST)))
            for name, size in sizes.items()
        }
        if self._admits(doubled):
            return doubled
        for name, size in doubled.items():
            sizes = sizes | {name: size} if self._admits(sizes | {name: size}) else sizes
        return sizes

    def _at(self, sizes: dict[str, int], question: Condition) -> Point | None:
        fixed = substitute_in(question, {name: constant(size) for name, size in sizes.items()})
        found = self.analyser.ask(fixed, cheaply=True).point if is_linear((fixed,)) else None
        if found is None:
            return None
        names = (*self.analyser.facts.ranges, *self.analyser.unknowns_in(0, question))
        point = Point({name: found.get(name, 0) for name in names} | sizes)
        return point if question.evaluate(point) else None

    def answer(self, question: Condition) -> Point | None:
        """Answer on the lowest rung, and with the sizes that don't matter at their least."""
        if is_linear((question,)) or self.analyser.unknowns_in(0, question) or not self.ladder:
            return None
        rungs = self.ladder

        def on(rung: int) -> tuple[int, Point] | None:
            point = self._at(rungs[rung], question)
            return None if point is None else (rung, point)

        if (top := on(len(rungs) - 1)) is None:
            return None
        rung, point = minimise(top, itemgetter(0), on)
        sizes = rungs[rung]
        for name, least in rungs[0].items():
            lower = sizes | {name: least}
            if lower != sizes and self._admits(lower) and (found := self._at(lower, question)):
                sizes, point = lower, found
        return point
