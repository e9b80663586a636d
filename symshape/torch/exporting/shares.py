"""How much of the declared ranges a condition keeps. This informs a choice, and proves nothing."""

from collections.abc import Iterable
from math import inf
from random import Random
from typing import NamedTuple

from symshape_solver import Condition, Facts, Point, all_of, truth_at

from .obligations import count_points, points_of

_MAX_COUNTED = 10_000
_OPEN_RANGE = 1024  # how many values of a size with no upper end are looked at


class Share(NamedTuple):
    kept: int
    of: int
    is_sampled: bool
    is_open: bool

    @property
    def fraction(self) -> float:
        return self.kept / max(self.of, 1)

    def __str__(self) -> str:
        percent = 100 * self.fraction
        figure = f"{percent:.0f}%" if 1 <= percent <= 99 else f"{percent:.1f}%"
        figure = "under 0.1%" if percent < 0.1 else "over 99.9%" if percent > 99.9 else figure
        rough = "about " if self.is_sampled and figure[0].isdigit() else ""
        where = f"the first {_OPEN_RANGE:,} sizes of each range" if self.is_open else "the range"
        return f"{rough}{figure} of {where}"


def share_of(facts: Facts, kept: Condition, names: Iterable[str]) -> Share:
    """Count among the sizes that the facts admit, or among a seeded sample if they are many."""
    linked, conditions = facts.connected(sorted(names))
    spans = {name: facts.ranges[name] for name in linked}
    lows = {name: int(max(low, -_OPEN_RANGE)) for name, (low, _) in spans.items()}
    ranges = {
        name: (lows[name], lows[name] + _OPEN_RANGE - 1 if high == inf else int(high))
        for name, (_, high) in spans.items()
    }
    box, rng = Facts(ranges), Random(0)
    is_sampled = count_points(box, ranges) > _MAX_COUNTED
    drawn = (
        Point({n: rng.randint(*span) for n, span in ranges.items()}) for _ in range(_MAX_COUNTED)
    )
    points = drawn if is_sampled else points_of(box, list(ranges), _MAX_COUNTED)
    admitted = all_of(conditions)
    outcomes = [bool(truth_at(kept, point)) for point in points if truth_at(admitted, point)]
    return Share(sum(outcomes), len(outcomes), is_sampled, ranges != spans)
