"""Instances on a path, made by running its loops forward at a few uneven sizes.

A blind search seldom solves the equations that tie a number to its digits, as `i == q*w + r` does.
Here each is just a division. A sample can show a claim false; it never proves one.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from random import Random

from symshape_solver import Facts, Point, Poly, Relation, all_of, is_linear

from .delinearise import Path

_SPREADS = (1, 2, 3, 4, 5, 6, 8, 12, 40, 200)  # of the sizes, above the least
_RUNS = 24  # at each of the sizes


class Samples:
    """`least` is an admissible point, and the `counters` come outermost first."""

    def __init__(
        self, facts: Facts, least: Point | None, symbols: Sequence[str], counters: Sequence[str]
    ) -> None:
        self.facts, self.least, self.symbols, self.counters = facts, least, symbols, counters
        self._found: dict[Path, list[list[Point]]] = {}

    def on(self, path: Path) -> list[list[Point]]:
        """For each of the sizes. There are none where the prover's own search does as well."""
        if path not in self._found:
            has_digits = any(c.op == "==" and not is_linear((c,)) for c in path)
            is_closed = all_of(path).symbols <= self.facts.ranges.keys()
            sizes = self._sizes if has_digits and is_closed else ()
            self._found[path] = [list(self._runs(path, values)) for values in sizes]
        return self._found[path]

    @cached_property
    def _sizes(self) -> list[dict[str, int]]:
        """They seldom agree, so that one which is written for another shows."""
        if self.least is None:
            return []
        random, ranges, found = Random(0), self.facts.ranges, []
        least = dict.fromkeys(ranges, 0) | {name: self.least[name] for name in self.symbols}
        admissible = all_of(self.facts.conditions)
        for spread in _SPREADS:
            sizes = least
            for name in 2 * list(self.symbols):  # one that has grown may leave room for another
                size = int(min(least[name] + random.randint(1, spread), ranges[name][1]))
                if admissible.evaluate(Point(sizes | {name: size})):
                    sizes = sizes | {name: size}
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
        """The equation whose quotient it is, with the remainder's name; and what may limit it."""
        relations = [c for c in path if isinstance(c, Relation) and name in c.symbols]
        for op, poly in relations:
            names = [counter for counter in self.counters if counter in poly.symbols]
            if op == "==" and names[-2:-1] == [name]:
                return (poly, names[-1]), []
        return None, [poly for op, poly in relations if op == ">="]
