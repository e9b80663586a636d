"""Makes a proved trace into a program that can be handed on."""

from collections.abc import Iterator
from typing import Any

import sympy
from torch.export import ExportedProgram

from symshape_solver import Condition

from .. import seam
from ..hardening.checks import can_be_checked
from ..hardening.harden import harden
from ..knowledge import ASSUMED_MINIMUM
from ..programs.domain import Domain
from ..programs.inputs import Inputs
from .obligations import Obligations
from .recurrent import hide_lengths

# These work out a size by a branch of their own, so a later trace would keep one side of it.
_BRANCH_ON_SIZES = ("pool", "diag", "split", "chunk", "arange", "repeat_interleave", "unfold")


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
    declared = Domain(Inputs(program))
    guards = _conditions(declared, env, [guard.expr for guard in env.guards])
    needed = [each for each in guards if can_be_checked(declared, each)]
    domain = Domain(declared.inputs, [each for each in needed if not declared.proves(each)])
    choices = [
        decision.expr
        for decision, _ in found.tentative
        if not decision.origin.is_users
        and any(word in (decision.origin.operator or "") for word in _BRANCH_ON_SIZES)
    ]
    harden(program, domain, _conditions(domain, env, choices))
    hide_lengths(program)
    return program


def _conditions(domain: Domain, env: Any, exprs: list[Any]) -> Iterator[Condition]:
    for expr in map(env.replace, exprs):
        if domain.is_of_inputs(expr):
            yield domain.condition(expr)
