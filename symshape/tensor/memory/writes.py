"""Checks an in-place write: the destination may not overlap itself, or part of a source."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import symshape_solver as solver
from symshape_solver import FALSE, ONE, ZERO, Condition, Point, Poly, all_of, any_of, compare

from ...errors import UndecidedError
from ...guards.guard import caller
from ...layout.meta import SymbolicShapeMeta
from ...layout.overlap import check_disjoint, in_elements
from ...symbolic.results import Check, Collision
from ..errors import OverlapError
from ..geometry import Geometry, is_empty
from ..reasoning.context import CallContext
from .aliasing import (
    Stored,
    comparable,
    disjoint_where,
    never_repeats,
    resolved_where,
    strides_nest,
)


def check_destination(name: str, destination: Stored) -> None:
    call, geometry = CallContext(name, (destination,)), destination._geometry
    check = never_repeats(call, geometry)
    if check.verdict != "proved":
        safe = any_of((is_empty(geometry.sizes), strides_nest(call, geometry)))
        _guard_or_refuse(call, check, safe, "the destination overlaps itself")


def check_source(
    name: str, destination: Stored, source: Stored, *, is_elementwise: bool = True
) -> None:
    """Only an elementwise write may have the very same elements as a source."""
    shared, distance = destination._storage._shared_with(source._storage)
    if shared is FALSE:
        return
    call = CallContext(name, (destination, source))
    problem = f"the destination {'partly overlaps' if is_elementwise else 'overlaps'} a source"
    if distance.unknown:
        unknown = Check("unknown", "normal_form", reason=distance.unknown)
        _guard_or_refuse(call, unknown, ~shared, problem)
        return
    geometries = comparable(destination, source, distance)
    a, b = (resolved_where(call, shared, geometry) for geometry in geometries)
    at_risk = all_of((shared, ~_same_elements(a, b))) if is_elementwise else shared
    check = disjoint_where(call, at_risk, a, b)
    if check.verdict != "proved":
        if check.counterexample is not None:
            check = replace(
                check, counterexample=_with_distinct_indices(check.counterexample, a, b)
            )
        check = check if geometries[0] is destination._geometry else in_elements(check)
        safe = any_of((~at_risk, is_empty(a.sizes), is_empty(b.sizes), *_separations(call, a, b)))
        _guard_or_refuse(call, check, safe, problem)


def _with_distinct_indices(collision: Collision, a: Geometry, b: Geometry) -> Collision:
    """`[0, 0]` and `[0, 0]` does not show what is wrong with `x += x.t()`, so look for others."""
    point = Point(collision.at)

    def rows(geometry: Geometry, dim: int, start: int, stop: int | None) -> SymbolicShapeMeta:
        sizes, strides = (
            [p.evaluate(point) for p in of] for of in (geometry.sizes, geometry.strides)
        )
        sizes[dim] = (stop or sizes[dim]) - start
        offset = geometry.offset.evaluate(point) + start * strides[dim]
        return SymbolicShapeMeta(sizes, strides, offset)

    for dim in range(min(a.rank, b.rank)) if collision.indices[0] == collision.indices[1] else ():
        if found := check_disjoint(rows(a, dim, 0, 1), rows(b, dim, 1, None)).counterexample:
            first, second = found.indices
            later = tuple([index + (at == dim) for at, index in enumerate(second)])
            return Collision(collision.at, (first, later))
    return collision


def _same_elements(a: Geometry, b: Geometry) -> Condition:
    """Return where each element of `a` is the one that `b`, broadcast, has at its index."""
    parts = [compare(a.offset, "==", b.offset)]
    for at in range(1, max(a.rank, b.rank) + 1):
        (size_a, stride_a), (size_b, stride_b) = (
            (g.sizes[-at], g.strides[-at]) if at <= g.rank else (ONE, ZERO) for g in (a, b)
        )
        parts.append(compare(size_a, "==", size_b))
        parts.append(any_of((compare(size_a, "==", 1), compare(stride_a, "==", stride_b))))
    return all_of(parts)


def _separations(call: CallContext, a: Geometry, b: Geometry) -> Iterator[Condition]:
    """Each is enough for two views to be disjoint: one ends first, in all or in every row."""
    yield compare(a.last, "<", b.offset)
    yield compare(b.last, "<", a.offset)
    if a.strides != b.strides:
        return
    order = sorted(range(a.rank), key=lambda dim: a.strides[dim].evaluate(call.known.typical))
    for split in range(1, a.rank):
        inner, outer = order[:split], [a.strides[dim] for dim in order[split:]]
        if all(_divides(low, high) for low, high in pairwise(outer)):
            # Modulo the stride of a row, each view lies in one interval.
            for low, high in ((a, b), (b, a)):
                yield all_of(
                    (
                        compare(_row_end(low, inner), "<", high.offset),
                        compare(_row_end(high, inner), "<", low.offset + outer[0]),
                    )
                )


def _divides(divisor: Poly, multiple: Poly) -> bool:
    return solver.product(solver.floor_divide(multiple, divisor), divisor) == multiple


def _row_end(geometry: Geometry, dims: list[int]) -> Poly:
    sizes, strides = (tuple(of[d] for d in dims) for of in (geometry.sizes, geometry.strides))
    return Geometry(sizes, strides, geometry.offset).last


def _guard_or_refuse(call: CallContext, check: Check, safe: Condition, problem: str) -> None:
    """The write is unsafe at some sizes. If the hints are safe, a guard rules those out."""
    if call.hint(safe) and call.branch(safe):
        return
    where = f"{caller()}: {call.signature}"
    if check.counterexample is None:
        raise UndecidedError(f"{where}: cannot tell whether {problem}: {check.reason}")
    raise OverlapError(f"{where}: {problem}: {check.counterexample}", check.counterexample)
