"""Makes a proved trace into a program that can be handed on."""

from typing import Any

import sympy
from torch.export import ExportedProgram
from torch.utils._sympy.value_ranges import ValueRanges

from .. import seam
from ..knowledge import ASSUMED_MINIMUM
from .obligations import Obligations
from .rounding import replace_rounding


def finished(found: Obligations, checks: list[Any]) -> ExportedProgram:
    """Make the program refuse the sizes that it is not proved for."""
    program, env, sizes = found.trace.program, found.trace.env, found.trace.sizes
    assert program is not None
    for size, form in sizes.forms.items():
        low = form.at(sizes.ranges[form.root][0])
        if form.root in sizes.declared and 0 < low <= ASSUMED_MINIMUM:  # PyTorch checks above 2
            checks.append(sympy.Ge(size, low, evaluate=False))
        # Later passes trace again without us, and would add a guard against size 1.
        span = env.var_to_range[size]
        if 0 <= span.lower < ASSUMED_MINIMUM <= env.backed_var_to_val[size]:
            env.var_to_range[size] = ValueRanges(ASSUMED_MINIMUM, span.upper)
    replace_rounding(program)
    for check in dict.fromkeys(checks):
        seam.add_guard(env, check)
    seam.rewrite_checks(program)
    return program
