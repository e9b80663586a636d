"""The sizes that PyTorch's own `run_decompositions()` would take from a program."""

from typing import NamedTuple

from torch.export import ExportedProgram

from symshape_solver import Condition, Point, all_of

from ..error import first_line
from ..programs import internals
from ..programs.accepting import accepted_by
from ..programs.domain import Domain
from .copying import working_copy


class Losses(NamedTuple):
    domain: Domain  # what the program accepts now
    kept: Condition  # the guards that the decomposition adds, as far as they are modelled
    complete: bool
    error: str | None = None  # why it cannot be decomposed at all


def losses(program: ExportedProgram) -> Losses:
    """Decompose a copy by PyTorch's rules, and read the guards that this adds."""
    accepted = accepted_by(program)
    domain = accepted.domain
    if not domain.inputs.ranges:
        return Losses(domain, all_of(()), True)
    copy = working_copy(program, accepted, Point(domain.inputs.example))
    env = internals.env_of(copy)
    try:
        copy.run_decompositions()
    except Exception as error:  # it has no error class of its own
        return Losses(domain, all_of(()), False, first_line(error))
    guards = [domain.condition(guard.expr) for guard in env.guards]
    modelled = [guard for guard in guards if domain.is_modelled(guard)]
    complete = all(guard in modelled or domain.proves(guard) for guard in guards)
    return Losses(domain, all_of((*modelled, *accepted.hazards)), complete)
