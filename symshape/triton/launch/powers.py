"""Constexprs that are a choice among many values, such as `next_power_of_2(n)`.

Triton compiles a kernel for each value, so each value is a case. Often one proof covers them all.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

import symshape_solver as solver
from symshape_solver import Budget, Choice, Effort, Facts, Interval, Maximum, Point, Poly, all_of

from ..semantics.shapes import is_power_or_zero
from ..semantics.values import Integer, Items, Value, leaves
from .launches import JitKernel, Launch

_PREFIX = f"{solver.INTERNAL}symbolic "


def each_value(kernel: JitKernel, launch: Launch, facts: Facts, budget: Budget) -> Iterator[Launch]:
    choice = _outermost_choice(kernel, launch)
    if choice is None:
        yield launch
        return
    sides = [(choice.condition, choice.then), (~choice.condition, choice.otherwise)]
    for holds, side in sorted(sides, key=lambda pair: bool(pair[1].terms)):  # small ones first
        case = all_of((launch.case, holds))
        if solver.satisfy(facts, case, budget, Effort.CHEAP, small=False).status != "unsat":
            narrowed = replace(_with(launch, {choice: side}), case=case)
            yield from each_value(kernel, narrowed, facts, budget)


def generalised(
    kernel: JitKernel, launch: Launch, facts: Facts
) -> tuple[Launch, Facts, frozenset[str]] | None:
    """Put a new symbol for each choice. A proof of this covers each case; a fault may be false.

    The last result has those of the symbols that are powers of two.
    """
    ranges: dict[str, Interval] = {}
    powers: frozenset[str] = frozenset()
    while choice := _outermost_choice(kernel, launch):
        name = f"{_PREFIX}constexpr {len(ranges)}"
        ranges[name] = _span(facts, choice)
        if is_power_or_zero(solver.from_atom(choice), powers):
            powers |= {name}
        launch = _with(launch, {choice: solver.symbol(name)})
    if not ranges:
        return None
    # A block of `min(1024, power)` lanes is a better radix as one symbol.
    widened = facts.declaring(ranges)
    for number, sign in product(_constexprs(kernel, launch), (1, -1)):
        atom = number.lone_atom
        is_limited = isinstance(atom, Maximum) and number == solver.from_atom(atom) * sign
        if isinstance(atom, Maximum) and is_limited and atom.symbols <= ranges.keys():
            name = f"{_PREFIX}constexpr {len(ranges)}"
            powers |= {name} if is_power_or_zero(number, powers) else set()
            ranges[name] = widened.interval(number)
            launch = _with(launch, {atom: solver.symbol(name) * sign})
    return launch, facts.declaring(ranges), powers


def value_at(kernel: JitKernel, launch: Launch, sizes: Point) -> Launch:
    """Return the launch of `each_value` that has these sizes."""
    while choice := _outermost_choice(kernel, launch):
        is_then = choice.condition.evaluate(sizes)
        holds = choice.condition if is_then else ~choice.condition
        launch = _with(launch, {choice: choice.then if is_then else choice.otherwise})
        launch = replace(launch, case=all_of((launch.case, holds)))
    return launch


def _span(facts: Facts, choice: Choice) -> Interval:
    spans = []
    for holds, side in ((choice.condition, choice.then), (~choice.condition, choice.otherwise)):
        if not facts.is_evident(~holds):
            inner = side.lone_atom
            if isinstance(inner, Choice) and side == solver.from_atom(inner):
                spans.append(_span(facts, inner))
            else:
                spans.append(facts.interval(side))
    return solver.hull(spans[0], spans[-1])


def _constexprs(kernel: JitKernel, launch: Launch) -> list[Poly]:
    names = (p.name for p in kernel.parameters if p.is_constexpr or p.name in launch.constexprs)
    values = leaves(*(launch.arguments[name] for name in names))
    return [value.number for value in values if isinstance(value, Integer) and not value.is_bool]


def _outermost_choice(kernel: JitKernel, launch: Launch) -> Choice | None:
    atoms = solver.compounds(_constexprs(kernel, launch))
    return next((atom for atom in reversed(atoms) if isinstance(atom, Choice)), None)


def _with(launch: Launch, values: Mapping[solver.Compound, Poly]) -> Launch:
    def changed(argument: Value) -> Value:
        match argument:
            case Integer(Poly() as number):
                return Integer(solver.substitute(number, values))
            case Integer():
                return Integer(solver.substitute_in(argument.truth, values))
            case Items(items, fields):
                return Items(tuple(map(changed, items)), fields)
        return argument

    arguments = {name: changed(value) for name, value in launch.arguments.items()}
    grid = tuple(solver.substitute(size, values) for size in launch.grid)
    return replace(launch, arguments=arguments, grid=grid)
