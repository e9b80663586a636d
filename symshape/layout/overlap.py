"""Whether two elements of strided views can have one address.

The addresses are equal when `sum(stride*step) + offset_a - offset_b == 0`. Two dimensions with the
same stride, one from each view, share one unknown step `i - j`, which halves the usual problem.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import EVERYTHING, ONE, Budget, Interval, Point, Poly, any_of, compare

from ..errors import InvalidError
from ..guards.naming import unused
from ..symbolic.env import UNCONFIRMED
from ..symbolic.results import Check, Collision
from ..symbolic.values import common_env
from .memory import Distance, in_common_units
from .meta import SymbolicShapeMeta, meta_of


def check_disjoint(a: SymbolicShapeMeta, b: SymbolicShapeMeta) -> Check:
    """Check that two views of one storage never share an element, or for tensors' views a byte."""
    distance = _distance_between(a, b)
    if distance.unknown:
        return Check("unknown", "normal_form", reason=distance.unknown)
    if a._item_size is None or b._item_size is None or have_common_units(a, b):
        return CollisionProblem(a, b, distinct=False).check()
    _require_strides(a, b)
    env = common_env(a.storage_offset, b.storage_offset)
    views = [(view._sizes, view._strides, view._offset) for view in (a, b)]
    scaled = in_common_units(views[0], views[1], (a._item_size, b._item_size), distance.bytes or 0)
    first, second = (meta_of(env, *view) for view in scaled)
    return in_elements(CollisionProblem(first, second, distinct=False).check())


def _distance_between(a: SymbolicShapeMeta, b: SymbolicShapeMeta) -> Distance:
    return a._memory.distance_to(b._memory) if a._memory and b._memory else Distance(0)


def have_common_units(a: SymbolicShapeMeta, b: SymbolicShapeMeta) -> bool:
    """Tell whether equal addresses in the two views mean the same bytes."""
    return len({a._item_size, b._item_size} - {None}) < 2 and not _distance_between(a, b).bytes


def in_elements(check: Check) -> Check:
    """Drop the counterexample's last index, which `in_common_units` added."""
    if check.counterexample is None:
        return check
    first, second = check.counterexample.indices
    collision = Collision(check.counterexample.at, (first[:-1], second[:-1]))
    return replace(check, counterexample=collision)


def _require_strides(a: SymbolicShapeMeta, b: SymbolicShapeMeta) -> None:
    if not (a.strides_valid and b.strides_valid):
        raise InvalidError("a view without valid strides has no addresses to compare")


def check_non_overlapping(view: SymbolicShapeMeta) -> Check:
    """Check that no two elements of a view ever share an address."""
    return CollisionProblem(view, view, distinct=True).check()


class _Axis(NamedTuple):
    """A step is `index_a[dim_a] - index_b[dim_b]`, where a missing dimension's index is 0."""

    step: str
    stride: Poly
    dim_a: int | None
    dim_b: int | None


class CollisionProblem:
    """`goal` is satisfiable under `facts` exactly if an element of `a` meets one of `b`."""

    def __init__(self, a: SymbolicShapeMeta, b: SymbolicShapeMeta, *, distinct: bool) -> None:
        _require_strides(a, b)
        env = self._env = common_env(a.storage_offset, b.storage_offset)
        self._grounds = env._grounds() if env else None
        self.a, self.b, self.distinct = a, b, distinct
        self.given = self._grounds.facts if self._grounds else solver.Facts({})
        self.budget = env._budget() if env else Budget()
        self.axes = self._axes()
        self.facts = self.given.declaring({axis.step: _range(axis) for axis in self.axes})
        self.goal = self._goal()

    def _axes(self) -> list[_Axis]:
        a, b = self.a, self.b
        unpaired = [dim for dim, size in enumerate(b._sizes) if size != ONE]
        pairs: list[tuple[Poly, int | None, int | None]] = []
        for dim, (size, stride) in enumerate(zip(a._sizes, a._strides, strict=True)):
            if size != ONE:
                twin = next((d for d in unpaired if b._strides[d] == stride), None)
                unpaired = [d for d in unpaired if d != twin]
                pairs.append((stride, dim, twin))
        pairs += [(b._strides[dim], None, dim) for dim in unpaired]
        return [_Axis(unused(f"step{n}", self.given.ranges), *p) for n, p in enumerate(pairs)]

    def _goal(self) -> solver.Condition:
        a, b = self.a, self.b
        parts = [compare(size, ">=", 1) for size in (*a._sizes, *b._sizes)]
        for axis in self.axes:
            if axis.dim_a is not None:
                parts.append(compare(solver.symbol(axis.step), "<", a._sizes[axis.dim_a]))
            if axis.dim_b is not None:
                parts.append(compare(-solver.symbol(axis.step), "<", b._sizes[axis.dim_b]))
        distance = solver.total(axis.stride * solver.symbol(axis.step) for axis in self.axes)
        parts.append(solver.zero(distance + a._offset - b._offset))
        if self.distinct:
            parts.append(any_of(solver.nonzero(solver.symbol(axis.step)) for axis in self.axes))
        return solver.all_of(parts)

    def check(self) -> Check:
        status, by, point = solver.satisfy(self.facts, self.goal, self.budget)
        if status == "unsat":
            may_be_vacuous = solver.admissible_point(self.given, self.budget).status == "unknown"
            reason = solver.MAYBE_VACUOUS if may_be_vacuous else None
            return Check("proved", by.value, reason=reason, given=self._unstated)
        if point is not None and self._env is not None and self._env._realise is not None:
            point = self._env._realise(self.facts, self.goal, point)
            if point is None:
                return Check("unknown", by.value, reason=UNCONFIRMED)
        if point is not None and self._is_real(collision := self._collision(point)):
            premises = self._grounds.premises if self._grounds else ()
            return Check("refuted", by.value, counterexample=collision, given=tuple(premises))
        return Check("unknown", by.value, reason=self.budget.reason)

    def _unstated(self) -> tuple[str, ...]:
        if self._grounds is None:
            return ()
        sizes = [compare(size, ">=", 0) for size in (*self.a._sizes, *self.b._sizes)]
        return self._grounds._replace(facts=self.facts).given(sizes, ~self.goal)

    def _collision(self, point: Mapping[str, int]) -> Collision:
        first, second = [0] * self.a.dim, [0] * self.b.dim
        for axis in self.axes:
            if axis.dim_a is not None:
                first[axis.dim_a] = max(point[axis.step], 0)
            if axis.dim_b is not None:
                second[axis.dim_b] = max(-point[axis.step], 0)
        return Collision(self.given.values_at(point), (tuple(first), tuple(second)))

    def _is_real(self, collision: Collision) -> bool:
        point = Point(collision.at)
        first, second = (
            address(
                [size.evaluate(point) for size in view._sizes],
                [stride.evaluate(point) for stride in view._strides],
                view._offset.evaluate(point),
                index,
            )
            for view, index in zip((self.a, self.b), collision.indices, strict=True)
        )
        same_element = self.distinct and collision.indices[0] == collision.indices[1]
        return first is not None and first == second and not same_element


def address(
    sizes: list[int], strides: list[int], offset: int, index: tuple[int, ...]
) -> int | None:
    """Return None if the view has no such element."""
    if not all(0 <= i < size for i, size in zip(index, sizes, strict=True)):
        return None
    return offset + sum(i * stride for i, stride in zip(index, strides, strict=True))


def last_address(sizes: Sequence[Poly], strides: Sequence[Poly]) -> Poly:
    """Measure from the first element. The view has elements, and no negative stride."""
    return solver.total(
        solver.product(size - 1, stride) for size, stride in zip(sizes, strides, strict=True)
    )


def _range(axis: _Axis) -> Interval:
    if axis.dim_b is None:
        return 0, inf
    return (-inf, 0) if axis.dim_a is None else EVERYTHING
