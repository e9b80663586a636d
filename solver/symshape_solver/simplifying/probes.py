"""Points that satisfy the facts, made by moving one symbol at a time from a point that does.

They prove nothing. But most guesses of a simplifier are false, and evaluating one at a few points
costs a hundredth of asking the prover for a counterexample.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from math import inf
from random import Random

from ..bounds.intervals import Interval, intersection
from ..bounds.rewriting import symbol_interval
from ..budget import checkpoint
from ..errors import TOO_LARGE
from ..facts import Facts
from ..terms.conditions import Condition, Relation
from ..terms.poly import ZERO, Point, Poly, Symbol

FAR = 2**70  # no bound is looked for beyond this

_TILE = 2**6 * 3**2 * 5 * 7  # a step that keeps a size a multiple of most windows and tiles
_LEAP = _TILE * FAR**2
_REACHES = (100, 3, 1000, 10)  # how far a symbol may stray in each of the scattered points
_MAX_WALK = 64  # values that are tried in turn at an end of a symbol's range
_MAX_NEAR_END = 8
_PASSES = 2  # an index and its size make room for each other


class Probes:
    """The first of the `known` points is the start. Only symbols connected to `names` move."""

    def __init__(self, facts: Facts, names: Iterable[str], known: list[Point]) -> None:
        self.facts, self.names, self.known = facts, names, known
        self._unmade = self._made()
        self._spans: dict[str, Interval] = {}

    def find(self, condition: Condition) -> Point | None:
        """Return a point at which the condition holds. More are made only as they are needed."""
        for point in self.known:
            if _holds(condition, point):
                return point
        for point in self._unmade:
            self.known.append(point)
            if _holds(condition, point):
                return point
        return None

    def where(self, condition: Condition) -> list[Point]:
        """List the points made so far at which the condition holds."""
        return [point for point in self.known if _holds(condition, point)]

    def least(self, poly: Poly, floor: float) -> int:
        """Return a low value that it takes. The descent stops early at `floor`."""
        point = self.known[0]
        value = poly.evaluate(point)

        def is_no_higher(trial: Point) -> bool:
            return poly.evaluate(trial) <= value

        for name in [*self._conditions] * _PASSES:
            if value <= floor:
                break
            # Between equal values, small sizes lead to a minimum and large ones to a runaway.
            for way in (1, -1) if floor > -FAR else (-1, 1):
                point = self._moved(point, name, self._near_end(point, name, way), is_no_higher)
                value = poly.evaluate(point)
        return value

    def span(self, name: str) -> Interval:
        """Bound a symbol soundly. An end moves past each value that a fact on it alone denies."""
        if name not in self._spans:
            low, high = intersection(
                self.facts.ranges[name], symbol_interval(self.facts.bounds, name)
            )
            own = [c for c in self._conditions[name] if len(c.symbols) == 1]
            self._spans[name] = _walked(name, low, 1, own), _walked(name, high, -1, own)
        return self._spans[name]

    @cached_property
    def _conditions(self) -> dict[str, list[Condition]]:
        """List the facts on each symbol that may move."""
        names, conditions = self.facts.connected(self.names)
        found: dict[str, list[Condition]] = {name: [] for name in names}
        for condition in conditions:
            for name in condition.symbols:
                found[name].append(condition)
        return found

    @cached_property
    def _limits(self) -> dict[str, list[tuple[Poly, Poly]]]:
        """List the (a, b) for each fact `a*name + b >= 0`, where neither has the symbol."""
        found: dict[str, list[tuple[Poly, Poly]]] = {}
        for name, conditions in self._conditions.items():
            splits = (
                c.poly.split(Symbol(name))
                for c in conditions
                if isinstance(c, Relation) and c.op == ">="
            )
            found[name] = [
                (a, b) for a, b in splits if a != ZERO and name not in a.symbols | b.symbols
            ]
        return found

    def _made(self) -> Iterator[Point]:
        """Make a few scattered points, and the smallest one that is near at hand."""
        random, point = Random(0), self.known[0]
        for reach in _REACHES:
            for name in self._conditions:
                point = self._moved(point, name, self._scattered(point, name, reach, random))
            yield point
            if reach == _REACHES[0]:
                smallest = self.known[0]
                for name in [*self._conditions] * _PASSES:
                    smallest = self._moved(smallest, name, self._near_end(smallest, name, -1))
                yield smallest

    def _room(self, point: Point, name: str) -> Interval:
        """Bound the values that a symbol can take while the others keep theirs."""
        low, high = self.span(name)
        for slope, rest in self._limits[name]:
            a, b = slope.evaluate(point), rest.evaluate(point)
            if a > 0:
                low = max(low, -(b // a))
            elif a < 0:
                high = min(high, b // -a)
        return low, high

    def _scattered(self, point: Point, name: str, reach: int, random: Random) -> Iterator[int]:
        low, high = self._room(point, name)
        here = point[name]
        if -inf < low and high < inf:
            yield random.randint(int(low), int(high))
        yield random.randint(int(max(low, here - reach)), int(min(high, here + reach)))
        yield from (here + step for step in (16 * reach, _TILE) if here + step <= high)

    def _near_end(self, point: Point, name: str, way: int) -> Iterator[int]:
        """Yield values from one end of the symbol's room back toward its present value."""
        end, here = self._room(point, name)[way > 0], point[name]
        if abs(end) == inf:
            if abs(here) < _LEAP // 2:
                yield here + way * _LEAP
        else:
            yield from range(int(end), here, -way)[:_MAX_NEAR_END]

    def _moved(
        self,
        point: Point,
        name: str,
        values: Iterable[int],
        is_wanted: Callable[[Point], bool] = bool,
    ) -> Point:
        """Give the symbol the first value that the facts admit, unless an unwanted one is first."""
        checkpoint()
        with suppress(*TOO_LARGE):
            for value in values:
                trial = Point(self.facts.values_at(point))
                trial[name] = value
                if not is_wanted(trial):
                    break
                if all(condition.evaluate(trial) for condition in self._conditions[name]):
                    return trial
        return point


def _walked(name: str, end: float, way: int, conditions: list[Condition]) -> float:
    for _ in range(_MAX_WALK if conditions and abs(end) < inf else 0):
        point = Point({name: int(end)})
        if not any(_holds(~condition, point) for condition in conditions):
            break
        end += way
    return end


def _holds(condition: Condition, point: Point) -> bool:
    """Return False where the numbers are too large to tell."""
    try:
        return condition.evaluate(point)
    except TOO_LARGE:
        return False
