"""Works out which sizes a finished program accepts, from its ranges, guards and assertions."""

from typing import NamedTuple

from torch.export import ExportedProgram
from torch.fx import Node

from symshape_solver import Budget, Condition, all_of

from ...errors import SymshapeError
from ...guards.repair import plainer
from ...syntax import normalise
from ...syntax.tree import Tree
from .. import seam
from .assertions import SQUEEZED_DATA, Assertions, is_added_check
from .domain import Domain
from .inputs import Inputs, readable


class Accepted(NamedTuple):
    domain: Domain
    hazards: list[Condition]  # what the program will ask besides, once PyTorch has traced it again
    added: list[Node]  # the assertions from `hardening/` that these two stand for
    unmodelled: list[str]  # the guards that the domain lacks


def accepted_by(program: ExportedProgram) -> Accepted:
    declared = Domain(Inputs(program))
    reader = Assertions(declared.inputs)
    known = dict(declared.inputs.known)
    assertions = [each for each in reader.read(program.graph_module) if each.certain]
    declared.inputs.known = known  # the reader has added the symbols from data

    def condition(tree: Tree | None) -> Condition | None:
        try:
            passes = None if tree is None else all_of(normalise.condition(tree)[::-1])
        except SymshapeError:
            return None
        return passes if passes is not None and declared.is_modelled(passes) else None

    def plain(conditions: list[Condition]) -> list[Condition]:
        needed = [each for each in dict.fromkeys(conditions) if not declared.proves(each)]
        return [plainer(declared.facts, each, Budget()) for each in needed]

    checks: list[Condition] = []
    hazards: list[Condition] = []
    added, unmodelled = [], []
    for code in seam.guards_code(program):
        if (guard := condition(declared.inputs.guard(code))) is None:
            unmodelled.append(readable(code))
        else:
            checks.append(guard)
    for found, listed in ((assertions, checks), (reader.dormant, hazards)):
        for assertion in found:
            if (passes := condition(assertion.tree)) is not None:
                listed.append(passes)
            # Our own passes prove what a dormant check asks of the sizes, but not of data.
            is_proved = listed is hazards and assertion.message != SQUEEZED_DATA
            is_replaced = passes is not None or is_proved
            if is_replaced and assertion.step is not None and is_added_check(assertion.step):
                added.append(assertion.step)
    fewest: list[Condition] = []
    for check in plain(checks):  # a guard is in the graph too, in another form
        if not fewest or not Domain(declared.inputs, fewest).proves(check):
            fewest.append(check)
    return Accepted(Domain(declared.inputs, fewest), plain(hazards), added, unmodelled)
