"""A loop's body runs for one iteration, so each variable that it carries needs a closed form.

A trial finds the induction variables, as `analysis/trace/closed_forms.py` describes, and any other
variable is unknown. A second trial finds the hazards of the earlier iterations.

A trial drops what it records. So an inner loop there needs only trials of its own, and the work
is cubic in the depth of a nest, where visiting each body three times would make it exponential.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from math import inf

import symshape_solver as solver
from symshape_solver import FALSE, TRUE, ZERO, Condition, Poly, Relation, all_of, compare

from ...analysis.trace.closed_forms import Inductions, trip_count
from . import invariants
from .branches import assigned_by
from .data import any_data, common_element, maybe_behind
from .dtypes import BOOL, INT64
from .expressions import AstEvaluator
from .integers import any_value, fits
from .merging import alike
from .values import (
    Data,
    Hazards,
    Ints,
    Pointers,
    Specialisable,
    Tensor,
    Tiled,
    Unknown,
    Value,
    hazards_of,
    is_bound,
    joined,
    only_where,
)
from .variables import Opaque, Range

Names = dict[str, Value]


def assigned_in(loop: ast.For | ast.While) -> list[str]:
    return assigned_by([*loop.body, loop.test] if isinstance(loop, ast.While) else loop.body)


class Carried:
    """`forms` has, for each variable, a value of the type that it has in every iteration."""

    def __init__(
        self,
        machine: AstEvaluator,
        node: ast.For | ast.While,
        span: Range,
        iterate: Callable[[Poly], None],
        *,
        is_static: bool = False,
    ) -> None:
        self.machine, self.node, self.span, self.iterate = machine, node, span, iterate
        self.r, self.variables, self.before = machine.r, machine.r.variables, machine.frame.names
        own = [span.name] if isinstance(node, ast.For) else []
        assigned = [name for name in assigned_in(node) if name not in own]
        whole = {name: self.before[name] for name in assigned if is_bound(self.before, name)}
        self.tiled = {name: value for name, value in whole.items() if isinstance(value, Tiled)}
        self.first = self.taken_apart(whole, whole)
        self.locals: Names = {
            name: Unknown(self.cause(name), has_expired=not is_static)
            for name in (*assigned, *own)
            if name not in whole
        }
        self.is_static = is_static
        self.forms = dict(self.first)
        self.r.note_definitions(self.before.values())
        if is_static:  # after the first iteration, a local hides the global of its name
            hidden = [name for name in self.locals if name not in own and machine.is_global(name)]
            self.before = self.before | {name: Unknown(self.cause(name)) for name in hidden}
            self.r.losses += len(hidden)
        self.inductions = Inductions[str]()
        self.orders: list[invariants.Order] = []
        self.entered: tuple[Condition, ...] = ()  # the path into the body, when it last ran
        self.barriers: Poly | None = ZERO  # in each iteration
        needs_trial = self._was_tried = bool(self.first) or is_static or self.r.memory.has_barriers
        while needs_trial:
            needs_trial = not self._find_inductions()

    def cause(self, name: str) -> str:
        return f"`{name.partition(' ')[0]}`, which the loop at line {self.node.lineno} changes,"

    def taken_apart(self, names: Names, wanted: Iterable[str]) -> Names:
        """Each part of a block pointer or a descriptor is carried as a variable of its own."""
        apart: Names = {}
        for name in dict.fromkeys(name.partition(" ")[0] for name in wanted):
            value, first = names[name], self.tiled.get(name)
            if first is None:
                apart[name] = value
                continue
            parts: Sequence[Value] = [Unknown(self.cause(name))] * len(first.parts)
            if isinstance(value, Tiled) and value.is_like(first):
                parts = value.parts
            apart |= {f"{name} {at}": part for at, part in enumerate(parts)}
        return apart

    def put_together(self, apart: Names) -> Names:
        names = dict(apart)
        for name, first in self.tiled.items():
            whole = first.with_parts([names.pop(f"{name} {at}") for at in range(len(first.parts))])
            names[name] = Unknown(self.cause(name)) if whole is None else whole
        return names

    @property
    def loses_something(self) -> bool:
        changing = (form for name, form in self.forms.items() if name not in self.inductions)
        is_lost = any(isinstance(form, Ints | Pointers | Unknown) for form in changing)
        return is_lost or self.barriers is None

    @property
    def changes_only_tensors(self) -> bool:
        pairs = zip(self.first.values(), self.forms.values(), strict=True)
        return all(isinstance(first, Tensor) or first is form for first, form in pairs)

    def _run_body(self, names: Names, variable: Poly) -> Names:
        machine, r = self.machine, self.r
        outer = r.loops, r.loop_entered, r.path
        machine.frame.names = self.before | self.put_together(names)
        r.loop_entered = len(r.path)
        r.static_loops += self.is_static
        try:
            self.iterate(variable)
        finally:
            r.static_loops -= self.is_static
        self.entered = r.path[: r.loop_entered]
        r.loops, r.loop_entered, r.path = outer[0][:-1], *outer[1:]
        ends, machine.frame.names = machine.frame.names, self.before
        machine.at(self.node)
        return self.taken_apart(ends, self.first)

    def _enter(self, span: Range) -> Poly:
        variable = self.variables.new(span)
        self.r.loops = (*self.r.loops, variable)
        return variable

    def _find_inductions(self) -> bool:
        """Return False if a variable has changed its form, so that a new trial is needed."""
        r, known = self.r, set(self.variables.meanings)
        with r.trial():
            variable = self._enter(self.span)
            starts, r.phase = {name: self._any(name) for name in self.first}, ZERO
            ends = self._run_body(starts, variable)
            barriers = r.phase
        forms = {name: self._widened(name, ends[name]) for name in self.first}
        if any(forms[name] is not form for name, form in self.forms.items()):
            self.forms = forms
            return False
        is_invariant = partial(self._is_invariant, known=known)
        for name, start in starts.items():
            self.inductions.learn(name, _counted(start), _counted(ends[name]), is_invariant)
        self.barriers = barriers if is_invariant(barriers) else None
        return True

    def _widened(self, name: str, end: Value) -> Value:
        """Return a form that also holds an iteration's last value: the same one, if that does."""
        form = self.forms[name]
        if isinstance(form, Unknown) or (end is form and not isinstance(form, Tensor)):
            return form
        if isinstance(form, Specialisable) and not self.is_static:
            self.r.forbid(
                form.when, f"`{name}` is 1, and so a constexpr, which a loop cannot change"
            )
            self.first[name] = form.tensor
            return form.tensor
        if not alike(self.r, form, end, at_run_time=not self.is_static):
            return Unknown(end.cause if isinstance(end, Unknown) else self.cause(name))
        match form, end:
            case Pointers(), Pointers() if not end.targets <= form.targets:
                return replace(form, targets=form.targets | end.targets)
            case Data(), Data() if (both := common_element("where", form, end)) != form.element:
                return replace(form, element=both)
            case Ints(), Data():
                return end
        return form

    def _is_invariant(self, value: Poly, known: set[str]) -> bool:
        """Tell whether it is the same in each iteration. The `known` variables precede the loop."""
        variables = self.variables
        for name in set(variables.behind((value,))) - known:
            meaning = variables.meanings[name]
            if isinstance(meaning, Opaque) and meaning.indices:
                return False
            is_counter = isinstance(meaning, Range) and meaning.axis is None
            if is_counter and name not in variables.divisions:
                return False
        return True

    def trips_while(self, test: Callable[[], Condition]) -> Poly | None:
        """Each part `slack - fall*iterations >= 0` of the test, with `fall > 0`, limits them."""
        r, frame, known = self.r, self.machine.frame, set(self.variables.meanings)
        with r.trial():
            count, phase = self._enter(self.span), r.phase
            frame.names = self.before | self.put_together(self._after(count, {}, FALSE))
            holds = test()
            frame.names, r.loops = self.before, r.loops[:-1]
            if r.phase != phase:
                raise self.machine.unmodelled(self.node, "a barrier in the test of a loop")
        trips, parts = [], solver.conjuncts(holds)
        for part in parts:
            if not isinstance(part, Relation) or part.op != ">=":
                continue
            rise, slack = solver.divide(part.poly, count)
            is_affine = self._is_invariant(rise, known) and self._is_invariant(slack, known)
            if is_affine and self.variables.rules_out(*r.path, compare(rise, ">=", 0)):
                trips.append(solver.floor_divide(slack, -rise) + 1)
        unknown = [self.span.stop] if len(trips) < len(parts) else []
        return solver.minimum([*trips, *unknown]) if trips else None

    def _find_orders(self) -> None:
        """Bound the scalars that have no closed form."""
        r = self.r
        first = {
            name: value
            for name, value in self.first.items()
            if name not in self.inductions
            and isinstance(self.forms[name], Ints)
            and isinstance(value, Ints)
            and not (value.shape or value.is_bool or value.may_wrap)
        }
        if not 0 < len(first) <= invariants.MAX_VARIABLES:
            return
        orders = invariants.candidates(r, first)
        with r.trial():
            variable = self._enter(self.span)
            starts = self._after(self._count(variable), {}, FALSE)
            ends = self._run_body(starts, variable)
        before, after = (
            {name: value for name in first if isinstance(value := side[name], Ints)}
            for side in (starts, ends)
        )
        if len(after) == len(first):
            self.orders = invariants.inductive(r, orders, self.entered, before, after)

    def _any(self, name: str) -> Value:
        """Make a value that stands for any that the variable has at the head of an iteration."""
        r, form, cause = self.r, self.forms[name], self.cause(name)
        match form:
            case Pointers(targets, which, _, shape):
                if len(targets) > 1:
                    which = r.opaque(cause, shape, (min(targets), max(targets)))
                return Pointers(targets, which, r.opaque(cause, shape), shape)
            case Ints(_, element, shape):
                return any_value(r, cause, element, shape)
            case Data(element, shape):
                return any_data(r, cause, element, shape)
        return form

    def _after(self, count: Poly, history: dict[str, Hazards], earlier: Condition) -> Names:
        """Return the variables after this many iterations, in which `earlier` holds."""
        names: Names = {}
        # One that has no closed form may have been computed from any of the others.
        every = joined(*history.values(), hazards_of(*self.first.values()))
        if others := self.first.keys() - self.inductions.keys():
            every = maybe_behind(self.r, self.cause(min(others)), every)
        for name, first in self.first.items():
            if name not in self.inductions:
                value = self._any(name)
                if isinstance(value, Unknown):
                    self.r.use_as_data(every)
                names[name] = replace(value, hazards=every) if isinstance(value, Tensor) else value
                continue
            assert isinstance(first, Ints | Pointers)
            hazards = joined(first.hazards, only_where(earlier, history.get(name, ())))
            if isinstance(first, Pointers):
                offset = self.inductions.after(name, first.offset, count)
                names[name] = replace(first, offset=offset, hazards=hazards)
            else:
                number, element = self.inductions.after(name, first.number, count), first.element
                is_wide = element == INT64 or element.narrow is not TRUE
                may_wrap = is_wide and not self.variables.evident(fits(number, INT64))
                names[name] = Ints(number, element, first.shape, hazards, may_wrap)
        ordered = {side for order in self.orders for side in order[:2]}
        loose = {n: v for n, v in names.items() if n in ordered and isinstance(v, Ints)}
        numbers = invariants.clamped(self.orders, {n: v.number for n, v in loose.items()})
        return names | {name: replace(loose[name], value=numbers[name]) for name in loose}

    def _count(self, variable: Poly) -> Poly:
        return solver.floor_divide(variable - self.span.start, self.span.step)

    def _barriers_in(self, count: Poly) -> Poly:
        if self.barriers is not None:
            return self.barriers * count
        return self.r.opaque(f"the barriers of the loop at line {self.node.lineno}", (), (0, inf))

    def _allow_for_no_trips(self) -> None:
        """A step may come from a load in the body, which promises nothing unless the body ran."""
        ran = all_of(self.span.holds(self.span.start))
        if not self.variables.evident(ran):
            steps = (*self.inductions.values(), self.barriers or ZERO)
            loads = self.variables.renaming({}, steps, only_if=ran)
            for name, step in self.inductions.items():
                self.inductions[name] = solver.substitute(step, loads)
            if self.barriers is not None:
                self.barriers = solver.substitute(self.barriers, loads)

    def run(self) -> None:
        r, span, phase = self.r, self.span, self.r.phase
        self.machine.at(self.node)
        history: dict[str, Hazards] = {}
        past = ZERO
        if self.first and r.tracks_hazards:
            self._find_orders()
            with r.trial(for_hazards=True):
                past = self._enter(span._replace(name=f"earlier_{span.name}"))
                ends = self._run_body(self._after(self._count(past), {}, FALSE), past)
            for name, first in self.first.items():
                old = set(hazards_of(first))
                history[name] = tuple(h for h in hazards_of(ends[name]) if h not in old)
        if not (r.in_trial and self._was_tried):
            variable = self._enter(span)
            earlier = compare(past, ">" if span.is_downward else "<", variable)
            r.phase = phase + self._barriers_in(self._count(variable))
            self._run_body(self._after(self._count(variable), history, earlier), variable)
        self._allow_for_no_trips()
        trips = trip_count(span.start, span.stop, span.step)
        if self.variables.settled(compare(trips, ">=", 0)) is not TRUE:
            trips = solver.maximum((trips, ZERO))
        r.phase = phase + solver.choose(
            all_of(r.path[r.loop_entered :]), self._barriers_in(trips), ZERO
        )
        last = self.put_together(self._after(trips, history, TRUE))
        self.machine.frame.names = self.before | self.locals | last


def _counted(value: Value) -> Poly | None:
    """Return the integer that a loop may add to."""
    if isinstance(value, Pointers):
        return value.offset if len(value.targets) == 1 else None
    return value.number if isinstance(value, Ints) and value.element != BOOL else None
