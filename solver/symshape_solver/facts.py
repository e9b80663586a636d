"""Ranges and assumptions, and what has been worked out from them so far."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from operator import is_not

from .bounds.intervals import Interval, nearest_zero
from .bounds.learning import is_simple, learn_shared, simplest_first
from .bounds.rewriting import proves_by_interval, rewrite_relation, truth_by_interval
from .bounds.table import Bounds
from .budget import Attempt, Budget
from .reasoner import Reasoner
from .terms.conditions import TRUE, Condition, Relation, conjuncts, truth_at
from .terms.poly import Point, Poly

# Each symbol's conjuncts, with their places in the list of conditions.
_Uses = dict[str, list[tuple[tuple[int, int], Condition]]]
_Choice = Callable[[Iterable[Condition]], Iterable[Condition]]

_is_not_true = partial(is_not, TRUE)


class Facts:
    """Facts never change, and have no empty range. What they cache is the same whoever asks first.

    `guess` has a value in range for every symbol, and `guess_fits` tells whether it also satisfies
    the conditions. If so, no admissible point needs to be searched for.
    """

    def __init__(self, ranges: Mapping[str, Interval], hints: Mapping[str, int] | None = None):
        corner = Point({name: nearest_zero(span) for name, span in ranges.items()})
        self.ranges = ranges
        self.conditions: tuple[Condition, ...] = ()
        self.guess = Point(corner)
        for name, hint in (hints or {}).items():
            if ranges[name][0] <= hint <= ranges[name][1]:
                self.guess[name] = hint
        self.guess_fits = True
        self.box = Bounds(ranges, (corner, Point(self.guess)))  # shared with all extensions
        self._positions = {name: at for at, name in enumerate(ranges)}
        self._batches: tuple[tuple[Condition, ...], ...] = ()  # the conditions, as they were added
        # Each is worked out on demand, and covers this many of the leading batches or conditions.
        self._learned = self._learned_simple = (self.box, 0)
        self._indexed: tuple[_Uses, int] = ({}, 0)

    def assuming(self, conditions: Iterable[Condition], *, fit: bool | None = None) -> Facts:
        """`fit` is whether they hold at the guess, if the caller knows."""
        added = tuple(filter(_is_not_true, conditions))
        if not added:
            return self
        facts = self._copy()
        facts.conditions += added
        facts._batches += (added,)
        if facts.guess_fits:
            facts.guess_fits = all(truth_at(c, self.guess) for c in added) if fit is None else fit
        return facts

    def declaring(
        self, ranges: Mapping[str, Interval], hints: Mapping[str, int] | None = None
    ) -> Facts:
        """Return these facts with further symbols."""
        assert self.ranges.keys().isdisjoint(ranges), "what was learned rests on the old range"
        new, facts = Facts(ranges, hints), self._copy()
        facts.ranges = {**self.ranges, **ranges}
        facts._positions = self._positions | {
            n: at for at, n in enumerate(ranges, len(self.ranges))
        }
        facts.guess = Point(self.guess | new.guess)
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

    def restricted(self, symbols: Iterable[str]) -> Facts:
        """Keep only what can influence these symbols."""
        names, conditions = self.connected(symbols)
        ranges = {name: self.ranges[name] for name in names}
        return Facts(ranges, {name: self.guess[name] for name in names}).assuming(conditions)

    def _copy(self) -> Facts:
        facts = Facts.__new__(Facts)
        facts.ranges, facts.conditions, facts.box = self.ranges, self.conditions, self.box
        facts.guess, facts.guess_fits, facts._learned = self.guess, self.guess_fits, self._learned
        facts._positions, facts._indexed = self._positions, self._indexed
        facts._batches, facts._learned_simple = self._batches, self._learned_simple
        return facts

    @property
    def bounds(self) -> Bounds:
        """What has been learned from all the conditions."""
        self._learned = self._learning(self._learned, simplest_first)
        return self._learned[0]

    @property
    def simple_bounds(self) -> Bounds:
        """What has been learned from the simple conditions. Most proofs need no others."""
        self._learned_simple = self._learning(self._learned_simple, partial(filter, is_simple))
        return self._learned_simple[0]

    def _learning(self, so_far: tuple[Bounds, int], choose: _Choice) -> tuple[Bounds, int]:
        bounds, done = so_far
        bounds.trim()
        if bounds.ranges is not self.ranges:  # no condition so far has the new symbols
            kept = [s for s in self.box.samples if all(truth_at(c, s) for c in bounds.facts)]
            bounds = replace(bounds.copy(), ranges=self.ranges, samples=tuple(kept), seed=None)
        for batch in self._batches[done:]:
            parts = choose(dict.fromkeys(part for each in batch for part in conjuncts(each)))
            bounds = learn_shared(bounds, parts)
        return bounds, len(self._batches)

    def trim(self) -> None:
        """Keep long-lived facts from growing with every atom that they are asked about."""
        self.guess.trim(len(self.ranges))
        self.box.trim()

    def interval(self, poly: Poly) -> Interval:
        """Bound a value by the ranges alone."""
        return self.box.interval(poly)

    def is_evident(self, condition: Condition) -> bool:
        """True is a proof, by the intervals of the ranges alone."""
        return proves_by_interval(self.box, condition)

    def evident_truth(self, condition: Condition) -> bool | None:
        """Return its truth at every point, if the intervals of the ranges settle that."""
        self.box.trim()
        return truth_by_interval(self.box, condition)

    def plain_truth(self, claim: Condition, budget: Budget) -> bool | None:
        """Return its truth at every point, if it is stated or if the ranges plainly settle it."""
        box, truth = self.box, self.evident_truth(claim)
        if truth is not None or not isinstance(claim, Relation):
            return truth
        if (is_stated := claim in self.conditions) or ~claim in self.conditions:
            return is_stated
        with Attempt(budget):
            if (rewritten := rewrite_relation(box, claim)) is not claim:
                return truth_by_interval(box, rewritten)
        return None

    def states(self, claim: Condition) -> bool:
        """Tell whether the claim is one of the conditions, or a conjunct of one."""
        conjunctions = [each.parts for each in self.conditions if each.op == "and"]
        return claim in self.conditions or any(claim in parts for parts in conjunctions)

    def reasoner(self, budget: Budget) -> Reasoner:
        with Attempt(budget):
            return Reasoner(self.bounds, budget)
        return Reasoner(self.box, budget)

    def reasoners(self, budget: Budget) -> Iterator[Reasoner]:
        """Yield one that knows only the simple conditions, and then one that knows them all."""
        simple = self.box
        with Attempt(budget):
            simple = self.simple_bounds
        yield Reasoner(simple, budget)
        if (full := self.reasoner(budget)).bounds is not simple:
            yield full

    def prepared(self, budget: Budget) -> Facts:
        """Analyse the facts now, so that their extensions share that work, and return them."""
        with Attempt(budget):
            _ = self.bounds, self._uses
        return self

    def values_at(self, point: Mapping[str, int]) -> dict[str, int]:
        """The symbols' values alone, in the order of their declaration."""
        return {name: point[name] for name in self.ranges}

    def connected(self, symbols: Iterable[str]) -> tuple[list[str], list[Condition]]:
        """The symbols and conditions that can influence these symbols, in their given order."""
        uses, reached = self._uses, set(symbols)
        pending = list(reached)
        found: dict[Condition, tuple[int, int]] = {}
        while pending:
            for position, part in uses.get(pending.pop(), ()):
                if part not in found:
                    found[part] = position
                    new = part.symbols - reached
                    pending += new
                    reached |= new
        names = sorted(reached, key=self._positions.__getitem__)
        return names, sorted(found, key=found.__getitem__)

    def components(self) -> list[list[str]]:
        """Group the symbols so that no condition is about two groups."""
        groups = []
        seen: set[str] = set()
        for name in self.ranges:
            if name not in seen:
                groups.append(self.connected((name,))[0])
                seen.update(groups[-1])
        return groups

    @property
    def corner(self) -> Point:
        """The point of the ranges that is nearest to zero."""
        return self.box.samples[0]

    @cached_property
    def corner_fits(self) -> bool:
        corner = self.corner
        return all(truth_at(condition, corner) for condition in reversed(self.conditions))

    @property
    def _uses(self) -> _Uses:
        uses, count = self._indexed
        if count < len(self.conditions):
            added = defaultdict(list)
            for at in range(count, len(self.conditions)):
                for within, part in enumerate(conjuncts(self.conditions[at])):
                    for name in part.symbols:
                        added[name].append(((at, within), part))
            uses = uses | {name: uses.get(name, []) + more for name, more in added.items()}
            self._indexed = (uses, len(self.conditions))
        return uses
