"""Runs one of PyTorch's passes on a working copy, and records each decision on a size.

Operators take their general path, and the prover answers what the ranges settle. Any other
question gets the example's answer, without PyTorch learning of it: so no guard narrows a range.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import get_ident
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils._sympy.value_ranges import ValueRangeError

from symshape_solver import Point

from .. import origins, seam
from ..exporting.nodes import graph_modules
from ..exporting.recurrent import keeping_time_axis
from ..hardening.aliasing import sharing_questions
from ..hardening.hazards import example_side, real_rescalings
from ..hardening.hints import Numbers, plainest_point
from ..lending import Lender
from ..programs import internals
from ..programs.accepting import Accepted, accepted_by
from ..programs.domain import Domain
from .recording import Assumption, Recording, left_out, refusal
from .shape_rules import ShapeRules


def starting_point(program: ExportedProgram, verb: str) -> tuple[Accepted, Point]:
    """Give the sizes to keep, and the example to follow. Refuse what no trace could keep."""
    if not isinstance(program, ExportedProgram):
        raise TypeError(f"cannot {verb} a {type(program).__name__}: it takes an ExportedProgram")
    accepted = accepted_by(program)
    domain, graphs = accepted.domain, [each.graph for each in graph_modules(program.graph_module)]
    example = Point(domain.inputs.example)
    if domain.inputs.ranges:
        example = plainest_point(Numbers(graphs, domain), domain, example)
    shared = Recording(domain, example)
    for question in (each for graph in graphs for each in sharing_questions(graph, domain)):
        if not domain.proves(side := example_side(domain, example, question)):
            shared.assumptions[side] = Assumption(None, side, "a write through a copy")
    for needed in (each for graph in graphs for each in real_rescalings(graph, domain)):
        if not domain.proves(needed):
            shared.assumptions[needed] = Assumption(None, needed, "interpolation by a scale")
    if shared.assumptions:
        raise refusal(verb, shared, left_out(domain, shared.region)[1])
    return accepted, example


@contextmanager
def recording(
    copy: ExportedProgram, domain: Domain, example: Point, *, for_inductor: bool = False
) -> Iterator[Recording]:
    """Two builds cannot be compared, so Inductor is stopped as soon as it assumes something."""
    found, env, thread = Recording(domain, example), internals.env_of(copy), get_ident()
    if env is None:
        yield found
        return
    lender = _Lender()
    lender.knowledge(env).floors.clear()  # these ranges are the true ones

    mode = internals.fake_mode_of(copy) or internals.new_fake_mode(env)
    rules = ShapeRules(found, mode, for_inductor)

    def decide(expr: Any) -> Any:
        if (value := internals.static_value(env, expr)) is not None:
            return value
        purpose = internals.inductors_purpose(origins.stack())
        if purpose == "overlap":
            raise GuardOnDataDependentSymNode(expr)
        if purpose == "order":
            return expr.xreplace(env.backed_var_to_val)
        return proceeding(rules.current.decide(expr, env.backed_var_to_val))

    def proceeding(result: Any) -> Any:
        if for_inductor and found.assumptions:
            raise _Assumed
        return result

    def guard_or(stock: Callable[[Any, bool], Any], condition: Any, default: bool) -> Any:
        is_backed = isinstance(condition, torch.SymBool) and condition.node.has_hint()
        # `squeeze` has no general path: it takes an undecided size to be other than 1.
        if is_backed and get_ident() == thread and origins.in_squeeze(origins.asking()[1]):
            return bool(condition)
        return stock(condition, default)

    with (
        suppress(_Assumed),
        seam.one_trace_at_a_time,
        seam.listening(lender),
        seam.replacing_defaults(guard_or),
        internals.general_paths(),
        internals.deciding(env, decide),
        internals.symbolic_layouts(env),
        internals.general_views(),
        internals.running_shape_rules(mode, lambda *call: proceeding(rules.run(*call))),
        keeping_time_axis(),
    ):
        yield found
    for guard in env.guards:  # PyTorch got these from a question that also had data in it
        found.assume(guard.expr)


class _Assumed(BaseException):
    """PyTorch would catch or wrap an `Exception`."""


class _Lender(Lender):
    def evaluate(self, env: Any, expr: Any, options: dict[str, Any], stock: Any) -> Any:
        try:
            if options.get("var_to_range"):  # Inductor asks of its loop indices, and never guards
                return stock()
            return super().evaluate(env, expr, options, stock)
        except ValueRangeError:  # PyTorch cannot bound the fraction that SymPy makes of a `%`
            return None
