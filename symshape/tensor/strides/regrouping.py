"""When new sizes can be laid over a tensor's elements without a copy, and with what strides.

Call dimensions a *run* if they step through memory as one. Where one run ends and the next begins,
a new dimension must end too: the product of the sizes inside that point is the same in both shapes.
All lists here go from the innermost dimension outwards.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations
from typing import NamedTuple

from symshape_solver import ONE, TRUE, Condition, Poly, all_of, any_of, compare, product

from ..geometry import Dims, Geometry, Recipe, is_empty, numel, packed
from ..reasoning.cases import SizeCase
from ..reasoning.context import CallContext
from ..reasoning.known import KnownFacts


class _Run(NamedTuple):
    size: Poly
    stride: Poly


def regrouped(call: CallContext, source: Geometry, sizes: Dims) -> tuple[Condition, Geometry]:
    """Return where the elements can be viewed with these sizes, and the geometry there."""
    if source.is_plain or (known := call.known_with_elements(source.sizes)) is None:
        return TRUE, Geometry(sizes, packed(sizes).strides, source.offset)
    conditions, strides = [], list[Poly]()
    for runs, lengths in _groups(known, _runs(known, source), sizes[::-1]):
        exists = known.simplified(_exists(runs, lengths))
        conditions.append(exists)
        strides += _strides(known.given(exists), runs, lengths)
    recipe = Recipe(lambda case, old: viewed_strides(case, source.sizes, old, sizes), (source,))
    geometry = Geometry(sizes, tuple(strides[::-1]), source.offset, recipe, source.positive)
    return call.known.settle(any_of((is_empty(source.sizes), all_of(conditions)))), geometry


def _runs(known: KnownFacts, source: Geometry) -> list[_Run]:
    """Dimensions that always step as one are merged."""
    runs: list[_Run] = []
    for size, stride in zip(source.sizes[::-1], source.strides[::-1], strict=True):
        if known.equal(size, ONE):
            continue
        if runs and known.equal(stride, product(*runs[-1])):
            runs[-1] = _Run(product(runs[-1].size, size), runs[-1].stride)
        else:
            runs.append(_Run(size, stride))
    return runs or [_Run(ONE, ONE)]


def _groups(
    known: KnownFacts, runs: list[_Run], lengths: Dims
) -> Iterator[tuple[list[_Run], Dims]]:
    """Cut both shapes at the points where they always agree."""
    group: list[_Run] = []
    for run in runs[:-1]:
        group.append(run)
        inside = numel(run.size for run in group)
        for count, total in enumerate(accumulate(lengths, product), 1):
            if known.equal(total, inside):
                yield group, lengths[:count]
                group, lengths = [], lengths[count:]
                break
    yield [*group, runs[-1]], lengths


def _exists(runs: Sequence[_Run], lengths: Dims) -> Condition:
    """Any two long runs with only ones between them merge, or meet where a new dimension ends."""
    ends = list(accumulate(lengths[:-1], product))
    return all_of(
        any_of(
            (
                compare(runs[inner].size, "==", 1),
                compare(runs[outer].size, "==", 1),
                *(compare(run.size, "!=", 1) for run in runs[inner + 1 : outer]),
                compare(runs[outer].stride, "==", product(*runs[inner])),
                *(compare(numel(run.size for run in runs[:outer]), "==", end) for end in ends),
            )
        )
        for inner, outer in combinations(range(len(runs)), 2)
    )


def _strides(known: KnownFacts | None, runs: Sequence[_Run], lengths: Dims) -> Iterator[Poly]:
    """A dimension counts in strides of the last long run that starts where one up to it does."""
    for dim, length in enumerate(lengths):
        stride = product(runs[0].stride, numel(lengths[:dim]))
        for at, run in enumerate(runs[1:], 1):
            inside = numel(run.size for run in runs[:at])
            for first in range(dim + 1):
                starts = compare(inside, "==", numel(lengths[:first]))
                if known is not None:
                    applies = known.simplified(all_of((compare(run.size, "!=", 1), starts)))
                    from_run = product(run.stride, numel(lengths[first:dim]))
                    stride = known.choose(applies, from_run, stride, compare(length, "==", 1))
        yield stride


def viewed_strides(case: SizeCase, old_sizes: Dims, old_strides: Dims, sizes: Dims) -> Dims:
    """A new dimension of size 1 continues the run inside it. The view is known to exist."""
    runs = [_Run(ONE, old_strides[-1] if old_strides else ONE)]
    for size, stride in zip(old_sizes[::-1], old_strides[::-1], strict=True):
        if case.holds(any_of((compare(size, "==", 1), compare(stride, "==", product(*runs[-1]))))):
            runs[-1] = _Run(product(runs[-1].size, size), runs[-1].stride)
        else:
            runs.append(_Run(size, stride))
    strides, at, covered = [], 0, ONE
    for size in reversed(sizes):
        if (
            at + 1 < len(runs)
            and case.test(covered, "==", runs[at].size)
            and case.test(size, "!=", 1)
        ):
            at, covered = at + 1, ONE
        strides.append(product(covered, runs[at].stride))
        covered = product(covered, size)
    return tuple(strides[::-1])
