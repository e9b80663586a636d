"""Tells how two ranges of indices, or two boxes, overlap, and what one leaves of the other.

Every answer is proved from the environment's facts, and records no guard.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import reduce
from itertools import compress
from operator import and_, or_

from ...errors import InvalidError
from ...symbolic.functions import definitely_true
from ...symbolic.values import SymBool, SymInt, as_sym_int


@dataclass(frozen=True, repr=False, init=False)
class Bound:
    """It has the integers from `start` to `end`, both included, and none where `end < start`."""

    start: SymInt = field(compare=False)
    end: SymInt = field(compare=False)
    _spelling: object = field(init=False)  # two bounds are equal if their ends are written alike

    def __init__(self, start: SymInt | int, end: SymInt | int) -> None:
        start, end = as_sym_int(start), as_sym_int(end)
        self.__dict__.update(start=start, end=end, _spelling=(start.key, end.key))

    def __repr__(self) -> str:
        return f"[{self.start}, {self.end}]"


Region = Sequence[Bound]


class Overlap(Enum):
    """It tells how `a` lies against `b` at every admissible point."""

    NONE = "they share nothing"
    CONTAINED_OR_EQUAL = "a lies within b"
    CONTAINS = "b lies within a"
    PARTIAL = "they share something, and neither always lies within the other"
    UNDECIDED = "it depends on the sizes, or could not be proved"


def bound_overlap(a: Bound, b: Bound) -> Overlap:
    return region_overlap((a,), (b,))


def region_overlap(a: Region, b: Region) -> Overlap:
    """A region has one bound for each dimension."""
    if len(a) != len(b):
        raise InvalidError(f"the regions differ in rank: {len(a)} and {len(b)}")
    pairs = list(zip(a, b, strict=True))
    apart = [p.end < q.start for x, y in pairs for p in (x, y) for q in (x, y)]
    disjoint = reduce(or_, apart, SymBool(False))
    if definitely_true(disjoint):
        return Overlap.NONE
    if definitely_true(_within(a, b)):
        return Overlap.CONTAINED_OR_EQUAL
    if definitely_true(_within(b, a)):
        return Overlap.CONTAINS
    return Overlap.PARTIAL if definitely_true(~disjoint) else Overlap.UNDECIDED


def _within(a: Region, b: Region) -> SymBool:
    ends = [(x.start >= y.start) & (x.end <= y.end) for x, y in zip(a, b, strict=True)]
    return reduce(and_, ends, SymBool(True))


def subtract_bound(a: Bound, b: Bound) -> list[Bound]:
    """Return the pieces of `a` that are left, lowest first; or `[a]` if they depend on sizes."""
    return [piece for (piece,) in subtract_region((a,), (b,))]


def subtract_region(a: Region, b: Region) -> list[tuple[Bound, ...]]:
    """Peels one dimension at a time: a piece has the earlier ones cut and the later ones whole."""
    overlap = region_overlap(a, b)
    if overlap is Overlap.CONTAINED_OR_EQUAL:
        return []
    if overlap in (Overlap.NONE, Overlap.UNDECIDED):
        return [tuple(a)]
    pieces: list[tuple[Bound, ...]] = []
    shared: list[Bound] = []
    for dim, (x, y) in enumerate(zip(a, b, strict=True)):
        low, high = _settled(x.start < y.start), _settled(x.end > y.end)
        if low is None or high is None or not definitely_true(y.start <= y.end + 1):
            return [tuple(a)]
        ends = compress((Bound(x.start, y.start - 1), Bound(y.end + 1, x.end)), (low, high))
        pieces += [(*shared, end, *a[dim + 1 :]) for end in ends]
        shared.append(Bound((y if low else x).start, (y if high else x).end))
    return pieces


def _settled(condition: SymBool) -> bool | None:
    return True if definitely_true(condition) else False if definitely_true(~condition) else None
