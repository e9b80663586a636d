"""Constexprs that are a choice among many values, such as `next_power_of_2(n)`.

Triton compiles a kernel for each value, so each value is a case. Often one proof covers them all.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

import symshape_solver as solver
from symshape_solver import (
    ZERO,
    Atom,
    Budget,
    Choice,
    Condition,
    Effort,
    Facts,
    Interval,
    Maximum,
    Point,
    Poly,
    Power,
    all_of,
)

from ..semantics.shapes import is_power_or_zero
from ..semantics.values import Integer, Items, Value, leaves
from .launches import JitKernel, Launch

_PREFIX = f"{solver.INTERNAL}symbolic "
_MAX_BITS = 64


def each_value(
    kernel: JitKernel, launch: Launch, facts: Facts, budget: Budget, huge: tuple[Atom, ...] = ()
) -> Iterator[Launch]:
    """Yield the small values first. The `huge` powers are beyond every integer type, and stay."""
    choice = _first_choice(kernel, launch, huge)
    if choice is None:
        yield launch
        return
    for holds, value in _alternatives(choice, facts):
        case = all_of((launch.case, holds))
        if solver.satisfy(facts, case, budget, Effort.CHEAP, small=False).status != "unsat":
            narrowed = replace(_with(launch, {choice: value}), case=case)
            stays = isinstance(choice, Power) and bool(value.terms)
            yield from each_value(
                kernel, narrowed, facts, budget, (*huge, choice) if stays else huge
            )


def _alternatives(choice: Choice | Power, facts: Facts) -> Iterator[tuple[Condition, Poly]]:
    """Yield conditions of which exactly one holds, each with the value that it gives."""
    if isinstance(choice, Choice):
        sides = [(choice.condition, choice.then), (~choice.condition, choice.otherwise)]
        yield from sorted(sides, key=lambda pair: bool(pair[1].terms))
        return
    low, high = facts.interval(solver.from_atom(choice))
    if low == 0:
        yield ~choice.reaches(0), ZERO
    for bits in range(_MAX_BITS):
        if low <= 2**bits <= high:
            yield (
                all_of((choice.reaches(bits), ~choice.reaches(bits + 1))),
                solver.constant(2**bits),
            )
    if high >= 2**_MAX_BITS:
        yield choice.reaches(_MAX_BITS), solver.from_atom(choice)


def generalised(
    kernel: JitKernel, launch: Launch, facts: Facts
) -> tuple[Launch, Facts, frozenset[str]] | None:
    """Put a new symbol for each choice. A proof of this covers each case; a fault may be false.

    The last result has those of the symbols that are powers of two.
    """
    ranges: dict[str, Interval] = {}
    powers: frozenset[str] = frozenset()
    while choices := _choices(kernel, launch):
        choice = choices[-1]  # the outermost
        name = f"{_PREFIX}constexpr {len(ranges)}"
        ranges[name] = facts.declaring(ranges).interval(solver.from_atom(choice))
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


def value_at(kernel: JitKernel, launch: Launch, facts: Facts, sizes: Point) -> Launch:
    """Return the launch of `each_value` that has these sizes."""
    done: list[Atom] = []
    while choice := _first_choice(kernel, launch, done):
        holds, value = next(
            pair for pair in _alternatives(choice, facts) if pair[0].evaluate(sizes)
        )
        launch = replace(_with(launch, {choice: value}), case=all_of((launch.case, holds)))
        done.append(choice)
    return launch


def _constexprs(kernel: JitKernel, launch: Launch) -> list[Poly]:
    names = (p.name for p in kernel.parameters if p.is_constexpr or p.name in launch.constexprs)
    values = leaves(*(launch.arguments[name] for name in names))
    return [value.number for value in values if isinstance(value, Integer) and not value.is_bool]


def _choices(kernel: JitKernel, launch: Launch) -> list[Choice | Power]:
    """List them from the innermost to the outermost."""
    atoms = solver.compounds(_constexprs(kernel, launch))
    return [atom for atom in atoms if isinstance(atom, Choice | Power)]


def _first_choice(kernel: JitKernel, launch: Launch, but: Sequence[Atom]) -> Choice | Power | None:
    """An inner power makes the outer ones numbers, and an outer conditional drops a branch."""
    choices = [choice for choice in _choices(kernel, launch) if choice not in but]
    powers = (choice for choice in choices if isinstance(choice, Power))
    return next(powers, choices[-1] if choices else None)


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
