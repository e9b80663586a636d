"""Constexprs that the sizes choose, such as `next_power_of_2(n)`.

Triton compiles a kernel for each value, so each value is a case. Often one proof covers them all.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from symshape_solver.arithmetic import substitute, substitute_in
from symshape_solver.atoms import Choice, compounds
from symshape_solver.budget import Budget
from symshape_solver.conditions import Condition, Junction, Relation, all_of
from symshape_solver.facts import Facts
from symshape_solver.intervals import Interval, hull
from symshape_solver.poly import Poly, from_atom, symbol
from symshape_solver.prover import satisfy
from symshape_solver.rewriting import proves_by_interval

from .arguments import Launch
from .modules import Function
from .statements import is_constexpr

_PREFIX = "\a"  # not printable, so no name of the user's has it


def cases(kernel: Function, launch: Launch, facts: Facts, budget: Budget) -> Iterator[Launch]:
    choice = _outermost_choice(kernel, launch)
    if choice is None:
        yield launch
        return
    sides = [(choice.condition, choice.then), (~choice.condition, choice.otherwise)]
    for holds, side in sorted(sides, key=lambda pair: bool(pair[1].terms)):  # small ones first
        case = all_of((launch.case, holds))
        if satisfy(facts, case, budget, cheaply=True, small=False).status != "unsat":
            yield from cases(kernel, _with(launch, {choice: side}, case), facts, budget)


def generalised(kernel: Function, launch: Launch, facts: Facts) -> tuple[Launch, Facts] | None:
    """With a new symbol for each choice. A proof of this covers each case; a fault may be false."""
    ranges: dict[str, Interval] = {}
    while choice := _outermost_choice(kernel, launch):
        name = f"{_PREFIX}constexpr {len(ranges)}"
        ranges[name] = _span(facts, choice)
        launch = _with(launch, {choice: symbol(name)}, launch.case)
    return (launch, facts.declaring(ranges)) if ranges else None


def _span(facts: Facts, choice: Choice) -> Interval:
    box, spans = facts.box, []
    for holds, side in ((choice.condition, choice.then), (~choice.condition, choice.otherwise)):
        if not proves_by_interval(box, ~holds):
            inner = side.lone_atom
            if isinstance(inner, Choice) and side == from_atom(inner):
                spans.append(_span(facts, inner))
            else:
                spans.append(box.interval(side))
    return hull(spans[0], spans[-1])


def _outermost_choice(kernel: Function, launch: Launch) -> Choice | None:
    constexprs = (launch.arguments[p.arg] for p in kernel.parameters if is_constexpr(p.annotation))
    atoms = compounds(value for value in constexprs if isinstance(value, Poly))
    return next((atom for atom in reversed(atoms) if isinstance(atom, Choice)), None)


def _with(launch: Launch, values: Mapping[Choice, Poly], case: Condition) -> Launch:
    def changed(argument: Any) -> Any:
        if isinstance(argument, Relation | Junction):
            return substitute_in(argument, values)
        return substitute(argument, values) if isinstance(argument, Poly) else argument

    arguments = {name: changed(value) for name, value in launch.arguments.items()}
    return Launch(arguments, tuple(map(changed, launch.grid)), case, launch.config)
