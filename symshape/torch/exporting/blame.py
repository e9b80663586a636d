"""Finds the decisions that keep the example's program from serving the other sizes."""

from collections.abc import Iterator
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import Budget, Condition, Point

from .coverage import Coverage
from .obligations import Failure, Obligations, breaks, sizes_at


class _Miss(NamedTuple):
    """A point that is not served, and the decisions of the nearest served case that it breaks."""

    point: Point
    broken: dict[object, Failure]  # by line
    cause: Exception | None


def blamed(coverage: Coverage) -> tuple[list[Failure], Exception | None]:
    """Also return what tracing raised at the first failure's sizes, if anything."""
    misses = [miss for miss in _misses(coverage) if miss.broken]
    misses.sort(key=lambda miss: sum(sizes_at(coverage.first.trace, miss.point).values()))
    if not misses:
        gap = coverage.gaps[0]
        condition = gap.parent.trace.sizes.translator.passes(gap.decision.expr)
        at = gap.point and sizes_at(gap.parent.trace, gap.point)
        return [Failure(gap.decision, condition, at, gap.parent.trace.sizes.hints)], gap.cause
    # A harmless branch is broken only together with a real one, which is also broken alone.
    fewest = [m for m in misses if not any(o.broken.keys() < m.broken.keys() for o in misses)]
    lines = {line for miss in fewest for line in miss.broken}
    failures: dict[object, tuple[Failure, Exception | None]] = {}
    for miss in misses:
        for line in (line for line in miss.broken if line in lines):
            failures.setdefault(line, (miss.broken[line], miss.cause))
    order = [decision.origin.source for decision, _ in coverage.first.tentative]
    ordered = sorted(
        failures.values(),
        key=lambda each: (
            not each[0].is_users,
            [*order, each[0].decision.origin.source].index(each[0].decision.origin.source),
        ),
    )
    return [failure for failure, _ in ordered], ordered[0][1]


def _misses(coverage: Coverage) -> Iterator[_Miss]:
    domain, (served, *others) = coverage.domain, coverage.groups
    places: list[tuple[Condition, Point, Exception | None]] = [
        (gap.where, gap.point, gap.cause) for gap in coverage.gaps if gap.point is not None
    ]
    for case in (case for group in others for case in group.cases):
        example = Point(domain.values_at(domain.guess) | case.trace.sizes.hints)
        places.append((case.region, example, None))
    for where, point, cause in places:
        point = solver.lowered_point(domain, where, point, Budget())
        broken = min((_broken_at(case, point) for case in served.cases), key=len)
        yield _Miss(point, broken, cause)


def _broken_at(case: Obligations, point: Point) -> dict[object, Failure]:
    """List the user's branches that go the other way at the point, or else one other decision."""
    trace, found = case.trace, dict[object, Failure]()
    failures = [
        Failure(decision, condition, sizes_at(trace, point), trace.sizes.hints)
        for decision, condition in case.tentative
        if not solver.truth_at(condition, point) and breaks(trace, decision, point)
    ]
    # What an operator requires explains more than how it chose a layout.
    others = sorted(
        failures,
        key=lambda each: (not each.decision.origin.in_model, each.decision.origin.is_choice),
    )
    for failure in [each for each in failures if each.is_users] or others[:1]:
        found.setdefault(failure.decision.origin.source, failure)
    return found
