"""Whether two elements of strided views can have one address.

The addresses are equal when `sum(stride*step) + offset_a - offset_b == 0`. Two dimensions with the
same stride, one from each view, share one unknown step `i - j`, which halves the usual problem.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, combinations_with_replacement, islice
from math import inf

import symshape_solver as solver
from symshape_solver import (
    ONE,
    TRUE,
    Attempt,
    Budget,
    Condition,
    Interval,
    Point,
    Poly,
    StageName,
    any_of,
    compare,
)

from ..errors import InvalidError
from ..guards.guard import Guard, SourceLine, caller
from ..guards.guard_set import GuardSet
from ..guards.naming import unused
from ..guards.sufficient import RepairSearch, one_proof
from ..symbolic.env import UNCONFIRMED
from ..symbolic.results import Check, Collision
from ..symbolic.values import common_env
from .memory import Distance, Strided, in_common_units
from .meta import SymbolicShapeMeta, meta_of
from .nesting import Axis, Nesting, cancelling_steps, repeating_steps, typical_point
from .predicates import packed_order
from .repairs import find_repair

_POINTS_TRIED = 60

_Indices = tuple[tuple[int, ...], tuple[int, ...]]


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


class _Equation:
    """Two views meet where `gap + sum(stride*step) == 0`, with one step for each axis.

    A step is `index_a[dim_a] - index_b[dim_b]`, where a missing dimension's index is 0.
    """

    def __init__(self, a: Strided, b: Strided, distinct: bool, taken: Mapping[str, object]) -> None:
        (sizes_a, strides_a, offset_a), (sizes_b, strides_b, offset_b) = a, b
        self.sizes, self.gap = (sizes_a, sizes_b), offset_a - offset_b
        self.distinct, self._taken = distinct, taken
        self.axes: list[Axis] = []
        self.dims: list[tuple[int | None, int | None]] = []
        unpaired = [dim for dim, size in enumerate(sizes_b) if size != ONE]
        for dim, (size, stride) in enumerate(zip(sizes_a, strides_a, strict=True)):
            if size != ONE:
                twin = next((d for d in unpaired if strides_b[d] == stride), None)
                unpaired = [d for d in unpaired if d != twin]
                self.axes.append(Axis(stride, ONE if twin is None else sizes_b[twin], size))
                self.dims.append((dim, twin))
        self.axes += [Axis(strides_b[dim], sizes_b[dim], ONE) for dim in unpaired]
        self.dims += [(None, dim) for dim in unpaired]

    @cached_property
    def ranges(self) -> dict[str, Interval]:
        """Each step has a symbol, and a sign if only one of the views has its axis."""
        return {
            unused(f"step{at}", self._taken): (0 if b is None else -inf, 0 if a is None else inf)
            for at, (a, b) in enumerate(self.dims)
        }

    @cached_property
    def symbols(self) -> frozenset[str]:
        return self.gap.symbols.union(*[part.symbols for axis in self.axes for part in axis])

    @cached_property
    def filled(self) -> list[Condition]:
        """Both views have elements, or nothing could collide."""
        return [compare(size, ">=", 1) for size in dict.fromkeys(chain(*self.sizes))]

    @cached_property
    def goal(self) -> Condition:
        parts = list(self.filled)
        steps = list(map(solver.symbol, self.ranges))
        for step, axis, (dim_a, dim_b) in zip(steps, self.axes, self.dims, strict=True):
            if dim_a is not None:
                parts.append(compare(step, "<", axis.forth))
            if dim_b is not None:
                parts.append(compare(-step, "<", axis.back))
        moves = (axis.stride * step for axis, step in zip(self.axes, steps, strict=True))
        parts.append(solver.zero(solver.total(moves) + self.gap))
        if self.distinct:
            parts.append(any_of(map(solver.nonzero, steps)))
        return solver.all_of(parts)

    def is_plainly_unsolvable(self, proves: Callable[[Condition], bool], sample: Point) -> bool:
        """True is a proof. `proves` may assume `filled`."""
        nesting = Nesting(self.axes, proves, sample)
        return nesting.never_repeats() if self.distinct else nesting.never_cancels(self.gap)

    def steps_at(self, point: Point) -> list[int] | None:
        """Look for a solution at these sizes. Finding none proves nothing."""
        if any(size.evaluate(point) < 1 for sizes in self.sizes for size in sizes):
            return None
        axes = [
            (stride.evaluate(point), back.evaluate(point), forth.evaluate(point))
            for stride, back, forth in self.axes
        ]
        if self.distinct:
            return repeating_steps(axes)
        return cancelling_steps(axes, self.gap.evaluate(point))

    def indices(self, steps: Iterable[int]) -> _Indices:
        first, second = ([0] * len(sizes) for sizes in self.sizes)
        for step, (dim_a, dim_b) in zip(steps, self.dims, strict=True):
            if dim_a is not None:
                first[dim_a] = max(step, 0)
            if dim_b is not None:
                second[dim_b] = max(-step, 0)
        return tuple(first), tuple(second)


class CollisionProblem:
    """`goal` is satisfiable under `facts` exactly if an element of `a` meets one of `b`."""

    def __init__(self, a: SymbolicShapeMeta, b: SymbolicShapeMeta, *, distinct: bool) -> None:
        _require_strides(a, b)
        env = common_env(a.storage_offset, b.storage_offset)
        # Where symbols stand for functions, this confirms a solution of the goal as written.
        self._realise = env._realise if env else None
        self._grounds = env._grounds() if env else None
        self.a, self.b, self.distinct, self._env = a, b, distinct, env
        self.given = self._grounds.facts if self._grounds else solver.Facts({})
        self.budget = env._budget() if env else Budget()

    @cached_property
    def _written(self) -> _Equation:
        """It rests on no fact, so it can tell which guards a proof needs."""
        return self._equation(lambda value: value)

    @cached_property
    def facts(self) -> solver.Facts:
        return self.given.declaring(self._written.ranges)

    @property
    def goal(self) -> Condition:
        return self._written.goal

    def _equation(self, change: Callable[[Poly], Poly]) -> _Equation:
        def changed(view: SymbolicShapeMeta) -> Strided:
            sizes, strides = tuple(map(change, view._sizes)), tuple(map(change, view._strides))
            return sizes, strides, change(view._offset)

        first = changed(self.a)
        second = first if self.b is self.a else changed(self.b)
        return _Equation(first, second, self.distinct, self.given.ranges)

    def check(self, *, dense: bool = False, sample: Point | None = None) -> Check:
        """Try the strides' nesting, then small sizes, and only then the whole prover.

        `dense` tells that the facts are known to make the view so. It then repeats no address.
        `sample` is a point at which the strides are in their usual order.
        """
        view, equation = self.a, None
        with Attempt(self.budget):
            if self.distinct and (dense or packed_order(view._sizes, view._strides) is not None):
                return self._proved(StageName.BOUNDS)
            sample = sample or typical_point(self.given)
            for reasoner in self.given.reasoners(self.budget):
                equation = self._equation(reasoner.rewritten)
                new = [fact for fact in equation.filled if not reasoner.is_evident(fact)]
                proves = (reasoner.assuming(new) if new else reasoner).proves
                if equation.is_plainly_unsolvable(proves, sample):
                    return self._proved(StageName.BOUNDS)
                if collision := self._at_smallest_sizes(equation):
                    return self._refuted(StageName.WITNESS, collision)
            assert equation is not None
            if collision := self._at_small_sizes(equation, _POINTS_TRIED):
                return self._refuted(StageName.WITNESS, collision)
            filled = self.given.assuming(equation.filled)
            proves = partial(solver.entails, filled, budget=self.budget, cheaply=True)
            if equation.is_plainly_unsolvable(proves, sample):
                return self._proved(StageName.BOUNDS)
        return self._searched(self._written if self._realise or equation is None else equation)

    def _searched(self, equation: _Equation) -> Check:
        facts = self.given.declaring(equation.ranges)
        status, by, point = solver.satisfy(facts, equation.goal, self.budget)
        if status == "unsat":
            return self._proved(by)
        if point is None:
            return self._undecided(by, self.budget.reason)
        if self._realise and (point := self._realise(facts, equation.goal, point)) is None:
            return self._undecided(by, UNCONFIRMED)
        indices = equation.indices(point[step] for step in equation.ranges)
        return self._refuted(by, Collision(self.given.values_at(point), indices))

    def _at_smallest_sizes(self, equation: _Equation) -> Collision | None:
        """The guess is at hand, and it tells whether the smallest sizes are worth finding."""
        if equation.steps_at(self.given.guess) is None:
            return None
        return self._at_small_sizes(equation, points=1)

    def _at_small_sizes(self, equation: _Equation, points: int) -> Collision | None:
        """Try the smallest sizes, then each of them larger by 1, then each two, and so on."""
        facts = self.given
        start = solver.satisfy(facts, TRUE, self.budget, solver.Effort.SEARCH).point
        if start is None or self._realise:
            return None
        names = [name for name in facts.ranges if name in equation.symbols]
        raises = (combinations_with_replacement(names, count) for count in range(points))
        for raised in islice(chain.from_iterable(raises), points):
            solver.checkpoint()
            point = Point(facts.values_at(start))
            for name in raised:
                point[name] += 1
            steps = equation.steps_at(point)
            if (
                steps is not None
                and all(point[name] <= facts.ranges[name][1] for name in raised)
                and all(fact.evaluate(point) for fact in facts.conditions)
            ):
                return Collision(facts.values_at(point), equation.indices(steps))
        return None

    def _proved(self, by: StageName) -> Check:
        may_be_vacuous = solver.admissible_point(self.given, self.budget).status == "unknown"
        reason = solver.MAYBE_VACUOUS if may_be_vacuous else None
        return Check("proved", by.value, reason=reason, given=self._unstated)

    def _refuted(self, by: StageName, collision: Collision) -> Check:
        if not self._is_real(collision):
            return Check("unknown", by.value, reason=self.budget.reason)
        premises = self._grounds.premises if self._grounds else ()
        given, repair = tuple(premises), partial(self.repair, source=caller())
        return Check("refuted", by.value, counterexample=collision, given=given, _repair=repair)

    def _undecided(self, by: StageName, reason: str) -> Check:
        repair = partial(self.repair, source=caller())
        return Check("unknown", by.value, reason=reason, _repair=repair)

    def repair(
        self, known: GuardSet | None = None, source: SourceLine | None = None
    ) -> GuardSet | None:
        """Find a guard under which nothing collides. `known` has the hints, if the env does not."""
        if self._env is None:
            return None
        known = self._env.guards if known is None else known
        equation, budget, guard = self._written, self._env._budget(), None
        hints = {name: hint for name, hint in known._hints.items() if name in self.given.ranges}
        search = RepairSearch(self.given, budget, partial(self._is_excluded_by, budget))
        sizes = (size.symbols for size in chain(*equation.sizes))
        gap = None if self.distinct else equation.gap
        with Attempt():
            search.keep(hints, equation.symbols.union(*sizes))
            guard = find_repair(search, equation.axes, gap, equation.filled, hints)
        if guard is None and search.pins:  # the guesses were too large to write down
            guard = solver.all_of(search.pins)
        if guard is None:
            return None
        return known._repaired(self.given, [Guard(guard, (source,) if source else ())])

    def _is_excluded_by(self, budget: Budget, guard: Condition) -> bool:
        """Check again with the guard as a fact, and with the strides in the order that it gives."""
        guarded = copy(self)
        guarded.given, guarded.budget = self.given.assuming((guard,)), one_proof(budget)
        sizes = chain(*self._written.sizes)
        long = solver.all_of(compare(size, ">=", 2) for size in sizes if size.terms)
        found = solver.satisfy(guarded.given, long, guarded.budget, solver.Effort.CHEAP).point
        sample = found and Point(self.given.values_at(found))
        return guarded.check(sample=sample).verdict == "proved"

    def _unstated(self) -> tuple[str, ...]:
        if self._grounds is None:
            return ()
        sizes = [compare(size, ">=", 0) for size in (*self.a._sizes, *self.b._sizes)]
        return self._grounds._replace(facts=self.facts).given(sizes, ~self.goal)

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
