"""Ranges and assumptions, and what has been worked out from them so far."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache

from .bounds import Bounds
from .conditions import TRUE, Condition, conjuncts
from .intervals import Interval, nearest_zero
from .learning import learn
from .poly import Point
from .rewriting import proves_by_interval

_MAX_SHARED_PREFIX = 16


class Facts:
    """An immutable set of facts. Whatever it caches is the same whoever asked first.

    `guess` has a value in range for every symbol, and `guess_fits` tells whether it also satisfies
    the conditions. If so, stage 2 has nothing to search for.
    """

    def __init__(self, ranges: Mapping[str, Interval], hints: Mapping[str, int] | None = None):
        corner = Point({name: nearest_zero(span) for name, span in ranges.items()})
        self.ranges = ranges
        self.conditions: tuple[Condition, ...] = ()
        self.guess = Point(corner)
        for name, hint in (hints or {}).items():
            if ranges[name][0] <= hint <= ranges[name][1]:
                self.guess[name] = hint
        self.guess_fits = all(low <= high for low, high in ranges.values())
        self.box = Bounds(ranges, (corner, Point(self.guess)))  # shared with all extensions
        self._learned = (self.box, 0)  # the bounds of this many leading conditions

    def assuming(self, conditions: Iterable[Condition], *, fit: bool | None = None) -> Facts:
        """`fit` is whether they hold at the guess, if the caller knows."""
        added = tuple([condition for condition in conditions if condition is not TRUE])
        if not added:
            return self
        facts = self._copy()
        facts.conditions += added
        if facts.guess_fits:
            facts.guess_fits = all(c.evaluate(self.guess) for c in added) if fit is None else fit
        return facts

    def declaring(
        self, ranges: Mapping[str, Interval], hints: Mapping[str, int] | None = None
    ) -> Facts:
        """With further symbols."""
        new, facts = Facts(ranges, hints), self._copy()
        facts.ranges = {**self.ranges, **ranges}
        facts.guess = Point(self.guess | new.guess)
        facts.guess_fits &= new.guess_fits
        pairs = zip(self.box.samples, new.box.samples, strict=True)
        facts.box = Bounds(facts.ranges, tuple(Point(old | added) for old, added in pairs))
        return facts

    def guessing(self, admissible: Mapping[str, int]) -> Facts:
        """The same facts, with a point that is known to satisfy them as the guess."""
        facts = self._copy()
        facts.guess, facts.guess_fits = Point(admissible), True
        return facts

    def without_conditions(self) -> Facts:
        return Facts(self.ranges, self.values_at(self.guess))

    def _copy(self) -> Facts:
        facts = Facts.__new__(Facts)
        facts.ranges, facts.conditions, facts.box = self.ranges, self.conditions, self.box
        facts.guess, facts.guess_fits, facts._learned = self.guess, self.guess_fits, self._learned
        return facts

    @property
    def bounds(self) -> Bounds:
        bounds, count = self._learned
        if bounds.ranges is not self.ranges:  # no condition so far has the new symbols
            learned = self.conditions[:count]
            kept = [s for s in self.box.samples if all(c.evaluate(s) for c in learned)]
            bounds = replace(bounds.copy(), ranges=self.ranges, samples=tuple(kept))
        elif count == len(self.conditions):
            return bounds
        for condition in self.conditions[count:_MAX_SHARED_PREFIX]:
            if not proves_by_interval(self.box, condition):
                bounds = _learn_one(bounds, condition)
        if rest := self.conditions[max(count, _MAX_SHARED_PREFIX) :]:
            bounds = learn(bounds, rest)
        self._learned = (bounds, len(self.conditions))
        return bounds

    def prepared(self) -> Facts:
        """Itself, with its bounds learned now, so that its extensions share that work."""
        _ = self.bounds
        return self

    def values_at(self, point: Mapping[str, int]) -> dict[str, int]:
        """The symbols' values alone, in the order of their declaration."""
        return {name: point[name] for name in self.ranges}

    def connected(self, symbols: Iterable[str]) -> tuple[list[str], list[Condition]]:
        """The symbols and conditions that can influence these symbols, in their given order."""
        parts, uses = self._graph
        reached = set(symbols)
        pending = list(reached)
        found: set[int] = set()
        while pending:
            for at in uses.get(pending.pop(), ()):
                if at not in found:
                    found.add(at)
                    pending.extend(parts[at][1] - reached)
                    reached |= parts[at][1]
        names = sorted(reached, key=self._positions.__getitem__)
        return names, [parts[at][0] for at in sorted(found)]

    def components(self) -> list[tuple[list[str], list[Condition]]]:
        """The groups of symbols that share no condition, each with its conditions."""
        groups = []
        seen: set[str] = set()
        for name in self.ranges:
            if name not in seen:
                groups.append(self.connected((name,)))
                seen.update(groups[-1][0])
        return groups

    @property
    def corner(self) -> Point:
        """The point of the ranges that is nearest to zero."""
        return self.box.samples[0]

    @cached_property
    def corner_fits(self) -> bool:
        corner = self.corner
        in_range = all(low <= high for low, high in self.ranges.values())
        return in_range and all(condition.evaluate(corner) for condition in self.conditions)

    @cached_property
    def _graph(self) -> tuple[list[tuple[Condition, frozenset[str]]], dict[str, list[int]]]:
        distinct = dict.fromkeys(part for c in self.conditions for part in conjuncts(c))
        parts = [(part, part.symbols) for part in distinct]
        uses: dict[str, list[int]] = {}
        for at, (_, symbols) in enumerate(parts):
            for name in symbols:
                uses.setdefault(name, []).append(at)
        return parts, uses

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.ranges)}


@lru_cache(maxsize=1024)
def _learn_one(bounds: Bounds, condition: Condition) -> Bounds:
    """The queries about one model mostly start with the same assumptions."""
    return learn(bounds, (condition,))
