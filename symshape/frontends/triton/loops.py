"""Loops. The body runs for one symbolic iteration, so each carried variable needs a closed form.

A trial run on unknowns finds what an iteration adds to each. Where that is always the same, as in
`p += BLOCK*stride`, the variable is `first + gain*iterations`. Any other is unknown, unless the
loop is short enough to unroll. A second trial finds what may have wrapped in an earlier iteration.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from symshape_solver.arithmetic import floor_divide, maximum, minimum
from symshape_solver.conditions import FALSE, TRUE, Condition, Relation, compare, conjuncts
from symshape_solver.factors import divide
from symshape_solver.poly import ZERO, Poly

from ...errors import InvalidError
from .expressions import constant_range
from .integers import promote
from .language import Iterations
from .operators import described
from .values import (
    BOOL,
    CONSTEXPR,
    Ints,
    Opaque,
    Pointer,
    Wraps,
    derived,
    joined,
    only_where,
    tensors_in,
    wraps_of,
)
from .variables import Range, Read

if TYPE_CHECKING:
    from .statements import Statements

_ALWAYS_UNROLLED = 4  # iterations of a static loop
_MAX_UNROLLED = 64

Names = dict[str, Any]


def run_for(machine: Statements, node: ast.For) -> None:
    loop, ops = machine.value(node.iter), machine.ops
    if isinstance(loop, Opaque | tuple) or not isinstance(node.target, ast.Name):
        raise machine.unmodelled(node)
    if not isinstance(loop, Iterations):
        raise InvalidError(f"cannot loop over {described(loop)}")
    name, limits = node.target.id, (loop.start, loop.stop, loop.step)
    machine.emitter.must_fit(wraps_of(limits))
    kind = CONSTEXPR
    for limit in () if loop.is_static else limits:
        kind = promote(kind, ops.typed(limit).kind)

    def unroll(values: range) -> None:
        for value in values:
            number = ops.ints(value, name)
            machine.frame.names[name] = value if loop.is_static else replace(number, kind=kind)
            _body(machine, node)

    values = constant_range(loop)
    if values is not None and not values[_ALWAYS_UNROLLED if loop.is_static else 0 :]:
        return unroll(values)
    span = Range(name, *(limit.number for limit in limits))  # type: ignore[arg-type]
    backward = compare(span.step, "<=", 0)
    if not span.is_downward and not machine.variables.rules_out(*machine.emitter.path, backward):
        raise machine.unmodelled(node, "a loop whose step may not be positive")

    def iterate(variable: Poly) -> None:
        machine.frame.names[name] = Ints(variable, kind)
        _body(machine, node)

    carrier = _Carrier(machine, node, span, iterate)
    is_short = values is not None and not values[_MAX_UNROLLED:]
    if values and is_short and (carrier.loses_something or _has_powers(node, name)):
        return unroll(values)
    return carrier.run()


def run_while(machine: Statements, node: ast.While) -> None:
    """Its test holds in each iteration. Unless that counts down, their number is unknown."""

    def iterate(_: Poly) -> None:
        with machine.only_if(machine.decision(node.test).truth):
            _body(machine, node)

    machine.at(node)
    trips = machine.variables.unknown(machine.ops.cause("the `while` loop"))
    carrier = _Carrier(machine, node, Range("iteration", ZERO, trips), iterate)
    if counted := carrier.trips_while(node.test):
        carrier.span = Range("iteration", ZERO, counted)
    carrier.run()
    if counted:
        machine.decision(node.test)  # the last time, when it fails


def _body(machine: Statements, node: ast.For | ast.While) -> None:
    machine.frame.loops += 1
    machine.block(node.body)
    machine.frame.loops -= 1


class _Carrier:
    def __init__(
        self,
        machine: Statements,
        node: ast.For | ast.While,
        span: Range,
        iterate: Callable[[Poly], None],
    ) -> None:
        self.machine, self.node, self.span, self.iterate = machine, node, span, iterate
        self.ops, self.variables, self.before = machine.ops, machine.variables, machine.frame.names
        stores = (n for stmt in node.body for n in ast.walk(stmt) if isinstance(n, ast.Name))
        self.assigned = dict.fromkeys(n.id for n in stores if isinstance(n.ctx, ast.Store))
        self.first = {n: self.ops.held(self.before[n]) for n in self.assigned if n in self.before}
        self.gains: dict[str, Poly] = {}
        self.forms: Names = dict(self.first)  # of the same type as each iteration's value
        if self.first:
            self.find_gains()

    @property
    def loses_something(self) -> bool:
        lost = (value for name, value in self.first.items() if name not in self.gains)
        return any(not isinstance(value, Opaque | float) for value in lost)

    def trial(self, names: Names, variable: Poly) -> Names:
        machine = self.machine
        machine.frame.names = self.before | names
        with machine.emitter.muting():
            self.iterate(variable)
        ends, machine.frame.names = machine.frame.names, self.before
        machine.at(self.node)
        return ends

    def find_gains(self) -> None:
        variables = self.variables
        known = len(variables.meanings)
        starts = {name: self.unknown(name) for name in self.first}
        ends = self.trial(starts, variables.new(self.span))
        new = set(list(variables.meanings)[known:])
        # A pointer may pass from name to name, a step an iteration.
        strays = any(_targets(ends[name]) != _targets(v) for name, v in self.first.items())
        passed = _targets((self.first, [ends[name] for name in self.first])) if strays else None
        for name, start in starts.items():
            end = ends[name]
            self.forms[name] = self.widened(name, end, passed)
            pair = _counted(start), _counted(end)
            if pair[0] and pair[1] and _same_form(start, end):
                gain = pair[1].number - pair[0].number
                if not any(map(self.moves, new.intersection(variables.behind((gain,))))):
                    self.gains[name] = gain

    def trips_while(self, test: ast.expr) -> Poly | None:
        """If the test is `slack - fall*iterations >= 0` with `fall > 0`, or several of those."""
        machine, variables, known = self.machine, self.variables, set(self.variables.meanings)
        count, trips = variables.new(self.span), []
        machine.frame.names = self.before | self.after(count, {}, FALSE)
        with machine.emitter.muting():
            holds = machine.decision(test).truth
        machine.frame.names = self.before
        for part in conjuncts(holds):
            if not isinstance(part, Relation) or part.op != ">=":
                return None
            rise, slack = divide(part.poly, count)
            varies = any(map(self.moves, set(variables.behind((rise, slack))) - known))
            if varies or not variables.rules_out(*machine.emitter.path, compare(rise, ">=", 0)):
                return None
            trips.append(floor_divide(slack, -rise) + 1)
        return minimum(trips) if trips else None

    def moves(self, name: str) -> bool:
        """Whether a variable that a trial made may by itself differ between iterations."""
        meaning = self.variables.meanings[name]
        if isinstance(meaning, Range):
            return meaning.axis is None and name not in self.variables.divisions
        return not isinstance(meaning, Read)

    def widened(self, name: str, end: Any, passed: frozenset[int] | None) -> Any:
        """A value of a type that holds the first one and those of later iterations.

        If the loop passes pointers around, each may point into any of `passed`.
        """
        first = self.first[name]
        if _same_form(first, end) and not (passed and _targets(first)):
            return first
        shapes = {tensor.shape for tensor in tensors_in((first, end))} or {()}
        form = derived(self.cause(name), (first, end), shapes.pop() if len(shapes) == 1 else None)
        return replace(form, targets=passed) if passed and form.targets else form

    def cause(self, name: str) -> str:
        return f"`{name}`, which the loop at line {self.node.lineno} changes,"

    def unknown(self, name: str, form: Any = None) -> Any:
        """Any value that the variable may have at the head of an iteration."""
        form, cause = self.forms[name] if form is None else form, self.cause(name)
        if isinstance(form, Pointer) and len(form.targets) == 1:
            return replace(form, offset=self.unknown(name, form.offset))
        if isinstance(form, Ints):
            make = self.variables.flag if form.kind == BOOL else self.variables.unknown
            return Ints(make(cause, form.shape), form.kind, form.shape)
        shape = form.shape if isinstance(form, Opaque | Pointer) else None
        is_float = isinstance(form, float)
        return replace(derived(cause, form, () if is_float else shape), wraps=())

    def after(self, count: Poly, history: dict[str, Wraps], earlier: Condition) -> Names:
        """The variables after this many iterations, which are those where `earlier` holds."""
        names = {}
        for name, first in self.first.items():
            value = first if name in self.gains else self.unknown(name)
            wraps = only_where(earlier, history.get(name, ()))
            if name not in self.gains:  # it may have been computed from any of the others
                every = joined(*history.values(), wraps_of(self.first))
                wraps = self.ops.doubtful(self.cause(name), every)
            counted = _counted(value)
            if counted:
                number = counted.number + self.gains.get(name, ZERO) * count
                counted = replace(counted, value=number, wraps=joined(counted.wraps, wraps))
                value = replace(value, offset=counted) if isinstance(value, Pointer) else counted
            else:
                value = replace(value, wraps=wraps)
            names[name] = value
        return names

    def count(self, variable: Poly) -> Poly:
        return floor_divide(variable - self.span.start, self.span.step)

    def run(self) -> None:
        machine, span, variables = self.machine, self.span, self.variables
        machine.at(self.node)
        past = variables.new(span._replace(name=f"earlier_{span.name}"))
        history: dict[str, Wraps] = {}
        if self.first:
            ends = self.trial(self.after(self.count(past), {}, FALSE), past)
            history = {name: wraps_of(ends[name]) for name in self.first}
        variable = variables.new(span)
        earlier = compare(past, ">" if span.is_downward else "<", variable)
        machine.frame.names = self.before | self.after(self.count(variable), history, earlier)
        with machine.emitter.loop(variable, self.ops.position):
            self.iterate(variable)
        trips = -floor_divide(span.start - span.stop, span.step)
        if variables.settled(compare(trips, ">=", 0)) is not TRUE:
            trips = maximum((trips, ZERO))
        local = {name: Opaque(self.cause(name)) for name in (*self.assigned, span.name)}
        machine.at(self.node)
        machine.frame.names = self.before | local | self.after(trips, history, TRUE)


def _counted(value: Any) -> Ints | None:
    """The integer that a loop may add to."""
    if isinstance(value, Pointer):
        return value.offset
    return value if isinstance(value, Ints) and value.kind != BOOL else None


def _targets(value: Any) -> frozenset[int]:
    return derived("", value).targets


def _has_powers(loop: ast.For, variable: str) -> bool:
    """Such as `1 << k`, which is followed only where `k` is a number."""
    return any(
        isinstance(node, ast.BinOp)
        and isinstance(node.op, ast.LShift | ast.RShift | ast.Pow)
        and any(isinstance(part, ast.Name) and part.id == variable for part in ast.walk(node.right))
        for node in ast.walk(loop)
    )


def _same_form(a: Any, b: Any) -> bool:
    if isinstance(a, Pointer) and isinstance(b, Pointer):
        return a.targets == b.targets and a.shape == b.shape
    if isinstance(a, Ints) and isinstance(b, Ints):
        return a.kind[:2] == b.kind[:2] and a.shape == b.shape
    return False
