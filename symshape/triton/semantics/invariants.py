"""Bounds on the integers that a loop changes with no closed form, as in a binary search.

The candidates are that each stays on one side of its first value, and that two stay in order. Those
that an iteration may break, given all the others, are dropped until the rest keep each other true.
"""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

from symshape_solver import TRUE, Condition, Poly, all_of, compare, maximum, minimum

from .dtypes import INT64
from .integers import fits
from .reading import Reading
from .values import Ints

MAX_VARIABLES = 4
_GAPS = (-1, 0, 1)


class Order(NamedTuple):
    """It says `low <= high + gap`, where each side is a variable's name or a fixed value."""

    low: str | Poly
    high: str | Poly
    gap: int = 0

    def at(self, values: Mapping[str, Ints]) -> Condition:
        low, high = (values[side].number if isinstance(side, str) else side for side in self[:2])
        return compare(low, "<=", high + self.gap)


def candidates(r: Reading, first: Mapping[str, Ints]) -> list[Order]:
    """Return those that hold before the first iteration."""
    orders = [Order(a, b, gap) for a, b in permutations(first, 2) for gap in _GAPS]
    orders = [order for order in orders if r.settled(order.at(first)) is TRUE]
    for name, value in first.items():
        orders += Order(value.number, name), Order(name, value.number)
    return orders


def inductive(
    r: Reading,
    orders: list[Order],
    path: Sequence[Condition],
    starts: Mapping[str, Ints],
    ends: Mapping[str, Ints],
) -> list[Order]:
    """Keep those that hold again after an iteration, which runs where `path` holds."""

    def is_kept(order: Order, known: Sequence[Condition]) -> bool:
        # Nothing else would notice an int64 that wraps.
        sides = (ends[side] for side in order[:2] if isinstance(side, str))
        exact = (fits(side.number, INT64) for side in sides if side.may_wrap)
        return r.variables.settled_on(known, all_of((order.at(ends), *exact))) is TRUE

    while True:
        known = (*path, *(order.at(starts) for order in orders))
        kept = [order for order in orders if is_kept(order, known)]
        if len(kept) == len(orders):
            return kept
        orders = kept


def clamped(orders: Sequence[Order], values: Mapping[str, Poly]) -> dict[str, Poly]:
    """Force any values into these orders. Values that are in them already stay as they are."""
    done: dict[str, Poly] = {}

    def bounds(name: str, *, upper: bool, through_others: bool = True) -> list[Poly]:
        found = []
        for low, high, gap in orders:
            own, other, shift = (low, high, gap) if upper else (high, low, -gap)
            if own != name:
                continue
            if isinstance(other, Poly) or other in done:
                found.append((other if isinstance(other, Poly) else done[other]) + shift)
            elif through_others:
                found += (end + shift for end in bounds(other, upper=upper, through_others=False))
        return found

    for name, value in values.items():
        below = minimum([value, *bounds(name, upper=True)])
        done[name] = maximum([below, *bounds(name, upper=False)])
    return done
