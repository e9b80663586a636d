"""Makes a proved trace into a program that can be handed on."""

from collections.abc import Iterator
from typing import Any
from warnings import warn

import sympy
from torch.export import ExportedProgram

from symshape_solver import Condition

from .. import seam
from ..hardening.checks import can_be_checked
from ..hardening.harden import harden
from ..hardening.multiples import reveal_multiples
from ..knowledge import ASSUMED_MINIMUM
from ..programs.domain import Domain
from ..programs.inputs import Inputs
from .obligations import Obligations
from .recurrent import hide_lengths


def finished(found: Obligations, checks: list[Any]) -> ExportedProgram:
    """Make the program refuse the sizes that it is not proved for, wherever it is taken."""
    program, env, sizes = found.trace.program, found.trace.env, found.trace.sizes
    assert program is not None
    checks = list(checks)
    for size, form in sizes.forms.items():
        low = form.at(sizes.ranges[form.root][0])
        if form.root in sizes.declared and 0 < low <= ASSUMED_MINIMUM:  # PyTorch checks above 2
            checks.append(sympy.Ge(size, low, evaluate=False))
    for check in dict.fromkeys(checks):
        seam.add_guard(env, check)
    seam.rewrite_checks(program)
    reveal_multiples(program)
    declared = Domain(Inputs(program))
    guards = _conditions(declared, env, [guard.expr for guard in env.guards])
    needed = [each for each in guards if not declared.proves(each)]
    domain = Domain(declared.inputs, filter(declared.is_modelled, needed))
    for check in dict.fromkeys(checks):
        if any(not can_be_checked(domain, each) for each in _conditions(domain, env, [check])):
            message = f"a graph cannot hold the check `{check}`, so only `.module()` makes it"
            warn(message, stacklevel=2)
    choices = [decision for decision, _ in found.tentative if not decision.origin.is_users]
    # An operator that took a size for a plain number will do so in a later trace too.
    is_local = found.shapes_vary or any(each.converted is not None for each in choices)
    region = _conditions(domain, env, [each.expr for each in choices])
    harden(program, domain, list(region) if is_local else None)
    hide_lengths(program)
    return program


def _conditions(domain: Domain, env: Any, exprs: list[Any]) -> Iterator[Condition]:
    for expr in map(env.replace, exprs):
        if domain.is_of_inputs(expr):
            yield domain.condition(expr)
