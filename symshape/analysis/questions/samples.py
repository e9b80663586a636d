"""Samples are instances on a path, made by running its loops forward at a few uneven sizes.

A blind search seldom solves the equations that tie a number to its digits, as `i == q*w + r` does.
Here each is just a division. A sample can show a claim false; it never proves one.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import chain, product
from random import Random
from typing import TYPE_CHECKING

import symshape_solver as solver
from symshape_solver import Condition, Effort, Point, Poly, Relation, all_of, compare

from ..trace.sites import LOCAL_PREFIX, Site, counter_name
from .delinearise import Path
from .instances import PRIME

if TYPE_CHECKING:
    from .analyser import Analyser, Conflict

_SPREADS = (1, 2, 3, 4, 5, 6, 8, 12, 40, 200)  # of the sizes, above the least
_LARGE_SIZE = 24
_RUNS = 24  # at each of the sizes


class Samples:
    def __init__(self, analyser: Analyser) -> None:
        self.analyser, self.facts, self.counters = analyser, analyser.facts, analyser.counters
        self.on = cache(self._on)

    def _on(self, path: Path) -> list[list[Point]]:
        """List samples for each of the sizes, unless the prover's own search does as well."""
        has_digits = any(c.op == "==" and not solver.is_linear((c,)) for c in path)
        is_closed = all_of(path).symbols <= self.facts.ranges.keys()
        sizes = self._sizes if has_digits and is_closed else ()
        return [list(self._runs(path, values)) for values in sizes]

    def answer(self, sites: Sequence[Site], shared: int, question: Condition) -> Point | None:
        """Look among the samples of one site, or among those of two that touch one element."""
        analyser = self.analyser
        indices = (index for site in sites for index in site.element or ())
        if analyser.budget.spent or analyser.unknowns_in(shared, question, *indices):
            return None
        first, *second = (self.on(analyser.path(site)) for site in sites)
        candidates = chain.from_iterable(first)
        if second:
            candidates = chain.from_iterable(map(partial(self._pairs, sites), first, second[0]))
        return next(filter(question.evaluate, candidates), None)

    def _pairs(self, sites: Sequence[Site], *samples: list[Point]) -> Iterator[Point]:
        first, second = (
            [(tuple(index.evaluate(point) for index in site.element or ()), point) for point in own]
            for site, own in zip(sites, samples, strict=True)
        )
        for (mine, a), (theirs, b) in product(first, second):
            if mine == theirs:
                primed = {name + PRIME: b[name] for name in self.counters}
                yield Point(self.facts.values_at(a) | primed)

    def guess(self, conflict: Conflict, gap: int) -> Point | None:
        """Try one point for the conflict, with its instances `gap` iterations apart."""
        if self._interior is None or self.analyser.unknowns_in(conflict.shared, conflict.question):
            return None
        values = dict(self._interior)
        if conflict.gap is not None:
            values[counter_name(conflict.shared + 1) + PRIME] += gap
        for part in solver.conjuncts(conflict.question):
            if part.op == "==" and (miss := part.poly.evaluate(Point(values))):
                for (atom, *others), c in reversed(part.poly.terms):
                    if atom.startswith(LOCAL_PREFIX) and not others and miss % c == 0:
                        values[atom] -= miss // c
                        break
        point = Point(values)
        counted = all(values[name] >= 0 and values[name + PRIME] >= 0 for name in self.counters)
        return point if counted and conflict.question.evaluate(point) else None

    @cached_property
    def _interior(self) -> dict[str, int] | None:
        """The sizes are large where they may be, and the counters are well inside their loops."""
        analyser, facts = self.analyser, self.facts
        names = (name for name in analyser.symbols if facts.ranges[name][1] >= _LARGE_SIZE)
        large = all_of(compare(solver.symbol(name), ">=", _LARGE_SIZE) for name in names)
        point = solver.satisfy(facts, large, analyser.budget, Effort.SEARCH).point
        if point is None or not self.counters:
            return None
        values = facts.values_at(point)
        for name in self.counters:
            values[name] = values[name + PRIME] = max(2, 8 - 2 * analyser.depths[name])
        return values

    @cached_property
    def least(self) -> dict[str, int] | None:
        """These are the least admissible sizes, if any were found."""
        point = solver.smallest_point(self.facts, self.analyser.budget).point
        return None if point is None else {name: point[name] for name in self.analyser.symbols}

    def admits(self, sizes: Mapping[str, int]) -> bool:
        point = Point(sizes)
        return all(condition.evaluate(point) for condition in self.facts.conditions)

    @cached_property
    def _sizes(self) -> list[dict[str, int]]:
        """The sizes seldom agree, so that it shows where one is written for another."""
        if (least := self.least) is None:
            return []
        random, ranges, found = Random(0), self.facts.ranges, []
        for spread in _SPREADS:
            sizes = dict.fromkeys(ranges, 0) | least
            for name in (*least, *least):  # one that has grown may leave room for another
                size = int(min(least[name] + random.randint(1, spread), ranges[name][1]))
                if self.admits(sizes | {name: size}):
                    sizes[name] = size
            found.append(sizes)
        return found

    def _runs(self, path: Path, sizes: dict[str, int]) -> Iterator[Point]:
        random, used = Random(0), all_of(path).symbols
        steps = [(name, self._roles(path, name)) for name in self.counters if name in used]
        for _ in range(_RUNS):
            values, solved = dict(sizes), set[str]()
            for name, (equation, limits) in steps:
                if name in solved:
                    continue
                start, ahead = Point(values), Point(values | {name: 1})
                if equation:
                    poly, rest = equation
                    dividend = poly.evaluate(start)
                    divisor = abs(poly.evaluate(ahead) - dividend) or 1
                    values[name], values[rest] = divmod(abs(dividend), divisor)
                    solved.add(rest)
                    continue
                slacks = ((limit.evaluate(start), limit.evaluate(ahead)) for limit in limits)
                last = min((a // (a - b) for a, b in slacks if a > b and a >= 0), default=0)
                values[name] = random.choices((0, last, random.randint(0, last)), (1, 1, 3))[0]
            point = Point(values)
            if all(condition.evaluate(point) for condition in path):
                yield point

    def _roles(self, path: Path, name: str) -> tuple[tuple[Poly, str] | None, list[Poly]]:
        """Return the equation whose quotient it is, and its remainder; or else its limits."""
        relations = [c for c in path if isinstance(c, Relation) and name in c.symbols]
        for op, poly in relations:
            names = [counter for counter in self.counters if counter in poly.symbols]
            if op == "==" and names[-2:-1] == [name]:
                return (poly, names[-1]), []
        return None, [poly for op, poly in relations if op == ">="]
