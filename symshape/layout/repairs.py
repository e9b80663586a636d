"""Guesses the conditions under which views do not collide, from the order of their strides.

They are the inequalities that `nesting.py` would have to prove: `ld >= n` for the rows of a matrix,
and `p + n <= q or q + n <= p` for two vectors. Each is then proved to be enough.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, permutations
from math import gcd

import symshape_solver as solver
from symshape_solver import ONE, ZERO, Condition, Facts, Point, Poly, all_of, compare, product

from ..guards.sufficient import RepairSearch, between_multiples
from .nesting import Axis, estimate, typical_point

_MAX_AXES_PERMUTED = 3


def find_repair(
    search: RepairSearch,
    axes: Sequence[Axis],
    gap: Poly | None,
    filled: Sequence[Condition],
    hints: Mapping[str, int],
) -> Condition | None:
    """`gap` is None for one view against itself. Nothing collides unless `filled` holds."""
    samples = _samples(search.facts, hints)

    def guesses(*, with_single: bool) -> Iterator[Condition]:
        for sample in samples:
            for order in _orders(axes, sample, every=gap is None):
                if gap is None:
                    yield _nested(search, order, sample if with_single else None)
                else:
                    yield from _apart(order, gap)
                    yield from (c for c in _interleaved(order, gap) if solver.is_linear((c,)))

    def spare() -> Iterator[Condition]:
        yield from (~condition for condition in filled)
        yield from guesses(with_single=True)
        if gap is not None:
            yield from _interleaved(_orders(axes, samples[0])[0], gap)

    def letting(conditions: Sequence[Condition]) -> Callable[[Condition], bool]:
        return lambda guard: search.allows(all_of((*conditions, guard)))

    usual = letting(_usual(search, axes, filled))
    found = list(search.proved(guesses(with_single=False), usual))
    for wanted in (usual, letting(filled)):
        found = found or list(search.proved(spare(), wanted))
    guard = search.completed([search.plainer(each, filled) for each in found], spare())
    return None if guard is None else search.plainer(guard)


def _samples(facts: Facts, hints: Mapping[str, int]) -> list[Point]:
    """The strides are ordered at the hints, at typical sizes, and with the other sign if any."""
    typical = facts.values_at(typical_point(facts))
    mirrored = {
        n: -value for n, value in typical.items() if facts.ranges[n][0] < 0 <= facts.ranges[n][1]
    }
    changes: list[Mapping[str, int]] = [hints, {}, mirrored]
    return [Point(typical | dict(new)) for at, new in enumerate(changes) if new not in changes[:at]]


def _usual(
    search: RepairSearch, axes: Sequence[Axis], filled: Sequence[Condition]
) -> list[Condition]:
    """A repair should not rest on a size of 1 or a stride of 0, where the facts allow others."""
    sizes = (compare(size, ">=", 2) for axis in axes for size in (axis.back, axis.forth))
    wishes = chain(sizes, (solver.nonzero(axis.stride) for axis in axes))
    granted = list(filled)
    for wish in dict.fromkeys(wishes):
        if wish.symbols and not search.budget.spent and search.allows(all_of((*granted, wish))):
            granted.append(wish)
    return granted


def _orders(axes: Sequence[Axis], sample: Point, *, every: bool = False) -> list[Sequence[Axis]]:
    """Turn each axis forwards, and put the shortest stride at the sample first."""
    forwards = (
        Axis(-stride, forth, back) if estimate(stride, sample) < 0 else Axis(stride, back, forth)
        for stride, back, forth in reversed(axes)
    )
    order = sorted(forwards, key=lambda axis: (estimate(axis.stride, sample), axis.stride.degree))
    return list(permutations(order)) if every and len(order) <= _MAX_AXES_PERMUTED else [order]


def _nested(search: RepairSearch, order: Sequence[Axis], sample: Point | None) -> Condition:
    """Each stride clears the axes inside it. One that fails to at the `sample` has one element."""
    parts, reach = [], ZERO
    for stride, _, size in order:
        clears = compare(stride, ">", reach)
        is_single = sample is not None and (
            not search.allows(all_of((clears, compare(size, ">", 1))))
            or (estimate(size, sample) == 1 and not solver.truth_at(clears, sample))
        )
        parts.append(compare(size, "<=", 1) if is_single else clears)
        reach += ZERO if is_single else product(stride, size - 1)
    return all_of(parts)


def _spans(order: Sequence[Axis], gap: Poly) -> list[tuple[Poly, Poly]]:
    """List the least and greatest sum of the gap and the first axes: none, one, two and so on."""
    spans = [(gap, gap)]
    for stride, back, forth in order:
        low, high = spans[-1]
        spans.append((low - product(stride, back - 1), high + product(stride, forth - 1)))
    return spans


def _apart(order: Sequence[Axis], gap: Poly) -> Iterator[Condition]:
    """One view lies before the other: as a whole, or else within each row, plane and so on."""
    spans = _spans(order, gap)
    for inner in reversed(range(len(spans))):
        signs = [solver.nonnegative(axis.stride) for axis in order[:inner]]
        outer = list(zip(order[inner:], spans[inner:], strict=False))
        for side in (compare(spans[inner][1], "<", 0), compare(spans[inner][0], ">", 0)):
            clears = (compare(a.stride, ">", e) for a, (low, high) in outer for e in (high, -low))
            yield all_of((*signs, side, *clears))


def _interleaved(order: Sequence[Axis], gap: Poly) -> Iterator[Condition]:
    """The outer strides have a common factor, and no multiple of it is in the inner axes' span."""
    for inner, (low, high) in enumerate(_spans(order, gap)[:-1]):
        signs = [solver.nonnegative(axis.stride) for axis in order[:inner]]
        strides = [axis.stride for axis in order[inner:]]
        common = solver.constant(gcd(*(gcd(stride.step, stride.constant) for stride in strides)))
        for period in dict.fromkeys((strides[0], common)):
            if period not in (ZERO, ONE):
                yield all_of((*signs, between_multiples(low, high, period)))
