"""`decompose()`: `run_decompositions`, with a proof that the result serves the whole range."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from operator import floordiv, mod, truediv
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram

from symshape_solver import Point, any_of, compare, implies

from ...errors import SymshapeError
from ...syntax import normalise
from .. import seam
from ..exporting.graphs import same_computation
from ..exporting.nodes import expression, graph_modules
from ..exporting.recurrent import hide_lengths, show_lengths, with_loops
from ..hardening.harden import harden
from ..hardening.steps import traced
from ..programs import internals
from ..programs.accepting import Accepted
from ..programs.domain import Domain
from ..programs.inputs import Inputs
from .copying import working_copy
from .recording import Recording, left_out, refusal
from .retracing import recording, starting_point

_MAX_CASES = 16
_VERB = "decompose"


@dataclass
class _Case:
    program: ExportedProgram
    found: Recording
    shapes_vary: bool = False  # it serves another case, where its traced shapes are wrong


def decompose(
    program: ExportedProgram,
    decomp_table: Mapping[Any, Callable[..., Any]] | None = None,
    decompose_custom_triton_ops: bool = False,
) -> ExportedProgram:
    """Run `program.run_decompositions`, for a result that accepts all that the program accepts.

    Raises `ExportError` if there is none. The program is not changed.
    """
    accepted, example = starting_point(program, _VERB)
    options = (decomp_table, decompose_custom_triton_ops)
    best = _covering(partial(_traced, program, accepted, options), example)
    result, region = best.program, [each.condition for each in best.found.assumptions.values()]
    harden(
        result, Domain(Inputs(result), accepted.domain.checks), region if best.shapes_vary else None
    )
    hide_lengths(result)  # of the layers that the table keeps
    internals.set_guards_code(result, seam.guards_code(program))
    return result


def _traced(
    program: ExportedProgram, accepted: Accepted, options: tuple[Any, ...], point: Point
) -> _Case:
    copy = working_copy(program, accepted, point)
    show_lengths(copy)
    with recording(copy, accepted.domain, point) as found:
        result = copy.run_decompositions(with_loops(options[0]), *options[1:])
    for module in graph_modules(result.graph_module):
        for node in module.graph.nodes:  # PyTorch takes a divisor to be nonzero without asking
            if node.target in (floordiv, mod, truediv):
                divisor = traced(node.args[1])
                is_symbolic = isinstance(divisor, torch.SymInt | torch.SymFloat)
                if is_symbolic and accepted.domain.is_of_inputs(divisor.node.expr):
                    found.assume(sympy.Ne(divisor.node.expr, 0))
    return _Case(result, found)


def _covering(trace: Callable[[Point], _Case], example: Point) -> _Case:
    """Each trace is right in its region. One that matches all the others there is right in all."""
    first = trace(example)
    cases, candidates = [first], [first]
    while True:
        status, point = left_out(first.found.domain, any_of(each.found.region for each in cases))
        if status == "unsat":
            return candidates[0]
        if point is None or len(cases) == _MAX_CASES:
            raise refusal(_VERB, first.found, None)
        try:
            case = trace(point)
        except Exception as error:  # an operator refuses these sizes, in any of its own ways
            raise refusal(_VERB, first.found, point, error) from None
        candidates = [each for each in candidates if _serves(each, case)]
        if all(_serves(case, each) for each in cases):
            candidates.append(case)
        if not candidates or case.found.broken_at(point):
            raise refusal(_VERB, first.found, point)
        cases.append(case)


def _serves(candidate: _Case, reference: _Case) -> bool:
    domain, region = reference.found.domain, reference.found.region

    def equal(a: Any, b: Any) -> bool:
        exprs = [expression(a), expression(b)]
        if exprs[0] == exprs[1]:
            return True
        try:
            left, right = (normalise.integer(domain.inputs.translator.tree(e))[0] for e in exprs)
        except SymshapeError:
            return False
        return domain.proves(implies(region, compare(left, "==", right)))

    note = partial(setattr, candidate, "shapes_vary", True)
    return same_computation(candidate.program, reference.program, equal, note)
