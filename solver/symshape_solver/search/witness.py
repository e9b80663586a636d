"""Looks for a small point at which some conditions hold.

Symbols get their values in order, each from zero outwards, and a condition is tested as soon as its
last symbol has one. A failed test often shows how far that symbol must move. Partial points wait in
a queue by the number of values passed over so far, so no symbol runs off before the others have
been varied.

For `3*n + k == 100` with both at least 1, it sets n to 1 and tries k at 1. The test misses by 96,
and k's coefficient is 1, so k jumps to 97. Finding nothing proves nothing.
"""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from math import inf

from ..bounds import intervals
from ..bounds.intervals import End, Interval
from ..bounds.rewriting import symbol_interval
from ..bounds.table import Bounds
from ..budget import checkpoint
from ..errors import LimitError
from ..terms.conditions import FALSE, Condition, Relation, conjuncts
from ..terms.poly import Point, Poly
from .minimising import reset_to_corner

_MAX_REVISITED = 200  # of the last symbols; each waiting one holds a copy of the point so far
_FAR = 2**72
_FAR_EXPONENT = 1024
_DIVERGENCE = 2**32


def find_point(
    bounds: Bounds,
    names: Sequence[str],
    conditions: Sequence[Condition],
    effort: int,
) -> Point | None:
    """`bounds` must follow from the conditions, whose symbols are all among `names`."""
    spans = [symbol_interval(bounds, name) for name in names]
    if any(low > high for low, high in spans):
        return None
    corner = Point(zip(names, map(intervals.nearest_zero, spans), strict=True))
    if all(condition.evaluate(corner) for condition in conditions):
        return corner
    if not names:
        return None

    level = {name: at for at, name in enumerate(names)}
    tests: list[list[Condition]] = [[] for _ in names]
    for condition in conditions:
        for part in conjuncts(condition):
            tests[max(map(level.__getitem__, part.symbols), default=0)].append(part)

    def trials(at: int, partial: Point) -> Iterator[Point | None]:
        return _trials(partial, names[at], spans[at], tests[at])

    arrival = count()
    queue = [(0, 0, next(arrival), trials(0, Point()))]
    for _ in range(effort + 2 * len(names)):
        if not queue:
            break
        checkpoint()
        passed_over, back, _, source = heappop(queue)
        for point in source:
            if point is not None:
                if 1 - back == len(names):
                    return reset_to_corner(point, corner, conditions)
                heappush(queue, (passed_over, back - 1, next(arrival), trials(1 - back, point)))
            if point is None or len(names) + back <= _MAX_REVISITED:
                heappush(queue, (passed_over + 1, back, next(arrival), source))
            break
    return None


def _trials(
    partial: Point, name: str, span: Interval, tests: list[Condition]
) -> Iterator[Point | None]:
    """Extensions of the point that pass the tests, small ones first, and None for each miss."""
    low, high = span
    fronts = {1: max(low, 0), -1: min(high, -1)}
    while fronts := {way: at for way, at in fronts.items() if low <= at <= high and abs(at) < inf}:
        way = min(fronts, key=lambda way: abs(fronts[way]))
        ray = _Ray(partial, name, int(fronts[way]), way, high if way > 0 else low)
        # A jump that lands on a solution is no miss.
        for _ in range(len(tests) + 1):
            checkpoint()
            point = ray.at(0)
            try:
                failed = next((test for test in tests if not test.evaluate(point)), None)
                jump = 1 if failed is None else ray.distance(failed, point)
            except LimitError:  # a power of two is too large here, and likely farther on too
                failed, jump = FALSE, inf
            fronts[way] = ray.start + way * jump if jump < inf else inf
            if jump == 1 or len(fronts) > 1 or not low <= fronts[way] <= high or jump == inf:
                break
            ray.start = int(fronts[way])
        yield point if failed is None else None


class _Ray:
    """The points reached by moving one symbol in one direction."""

    def __init__(self, partial: Point, name: str, start: int, way: int, end: End) -> None:
        self.partial, self.name, self.start, self.way, self.end = partial, name, start, way, end

    def at(self, distance: int) -> Point:
        point = Point(self.partial)
        point[self.name] = self.start + self.way * distance
        return point

    def distance(self, failed: Condition, here: Point) -> End:
        """How far to move before a condition that fails here may hold."""
        if not isinstance(failed, Relation):
            jumps = [self.distance(part, here) for part in failed.parts if not part.evaluate(here)]
            return max(jumps) if failed.op == "and" else min(jumps, default=inf)
        op, poly = failed
        moving = [[atom for atom in m if self.name in atom.symbols] for m, _ in poly.terms]
        value = poly.evaluate(here)
        if any(atoms and atoms != [self.name] for atoms in moving):
            return 1 if op == "!=" else self._sign_change(poly, value)
        slope = poly.evaluate(self.at(1)) - value
        if op == "!=":
            return 1 if slope else inf
        return -(value // slope) if slope * value < 0 else inf

    def _sign_change(self, poly: Poly, value: int) -> End:
        """Gallop, then bisect, to where the polynomial reaches 0. This guesses it is monotone."""

        def reached(distance: int) -> bool:
            return poly.evaluate(self.at(distance)) * value <= 0

        farthest = _FAR if abs(self.end) == inf else abs(int(self.end) - self.start)
        try:
            far_value = poly.evaluate(self.at(farthest))
        except LimitError:  # the symbol is in an exponent
            farthest = min(farthest, _FAR_EXPONENT)
            try:
                far_value = poly.evaluate(self.at(farthest))
            except LimitError:
                return 1
        if far_value * value > 0:  # if it only moves away from 0, this direction has no solution
            return inf if abs(far_value) > abs(value) + _DIVERGENCE else 1
        before, after = 0, 1
        while after < farthest and not reached(after):
            before, after = after, after * 4
        after = min(after, farthest)
        while after - before > 1:
            middle = (before + after) // 2
            before, after = (before, middle) if reached(middle) else (middle, after)
        return max(after, 1)
