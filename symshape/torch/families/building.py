"""`export_all()`: give each group of traced cases its program, its guards and an example."""

from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from symshape_solver import constant, substitute_in

from ...errors import InvalidError
from ...guards.guard import Guard
from ...guards.guard_set import GuardSet
from ..exporting.certifying import covered, job_for
from ..exporting.coverage import MAX_PROGRAMS, Coverage
from ..exporting.finishing import finished
from ..exporting.grouping import Group
from ..exporting.regions import guards_of
from ..exporting.spelling import as_pytorch
from ..exporting.trace import Trace
from .places import Place, flat_inputs
from .program_set import ProgramSet


def export_all(
    module: torch.nn.Module,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    max_programs: int = MAX_PROGRAMS,
    **options: Any,
) -> ProgramSet:
    """Export a module that branches on its sizes, as programs that together serve the ranges.

    Raises `ExportError` if that takes more than `max_programs`, or the module fails at some size.
    """
    if type(max_programs) is not int or max_programs < 1:
        raise InvalidError(f"max_programs must be a positive integer, not {max_programs!r}")
    job = job_for(module, args, kwargs, dynamic_shapes, options, declares_open_ranges=True)
    coverage = covered(job, max_programs)
    if isinstance(coverage, ExportedProgram):
        return ProgramSet([coverage], [GuardSet({}, {}, (), ())], {})
    places = _places(coverage.first.trace)
    members = [_member(group, coverage, places) for group in coverage.groups]
    inputs = flat_inputs(members[0][0], args, kwargs or {})
    example = {name: place.read(name, inputs) for name, place in places.items()}
    # The first trace was not the example's, if that has a size of 0 or 1.
    members.sort(key=lambda member: member[1].failed_guard(example) is not None)
    return ProgramSet([each for each, _ in members], [guards for _, guards in members], places)


def _member(
    group: Group, coverage: Coverage, names: Collection[str]
) -> tuple[ExportedProgram, GuardSet]:
    trace, sizes = group.leader.trace, group.leader.trace.sizes
    guards = guards_of(group, coverage) if len(coverage.groups) > 1 else []
    if guards or group.leader is not coverage.first:
        _resize_example(trace)
    checks = [as_pytorch(guard._passes, sizes) for guard in guards]
    program = finished(group.leader, [*coverage.checks, *checks])
    ranges, hints = {n: sizes.ranges[n] for n in names}, {n: sizes.hints[n] for n in names}
    constants = {n: constant(hint) for n, hint in sizes.hints.items() if n not in names}
    asked = (Guard(each) for each in coverage.domain.conditions if each.symbols <= ranges.keys())
    own = (Guard(substitute_in(each._condition, constants), each.sources) for each in guards)
    return program, GuardSet(ranges, hints, tuple(asked), tuple(own))


def _traced_inputs(program: ExportedProgram | None) -> list[Any]:
    assert program is not None
    nodes = program.graph.find_nodes(op="placeholder")
    specs = program.graph_signature.input_specs
    return [
        node.meta.get("val")
        for node, spec in zip(nodes, specs, strict=True)
        if spec.kind is torch.export.graph_signature.InputKind.USER_INPUT
    ]


def _places(trace: Trace) -> dict[str, Place]:
    """Find each size among the inputs. One that PyTorch has made a constant has no place."""
    found: dict[str, Place] = {}
    own: dict[str, Place] = {}  # two sizes may be equal in this trace alone
    for position, value in enumerate(_traced_inputs(trace.program)):
        axes = enumerate(value.shape) if isinstance(value, torch.Tensor) else [(None, value)]
        for axis, size in axes:
            for symbol, (root, scale, shift) in trace.sizes.forms.items():
                if isinstance(size, torch.SymInt) and size.node.expr == trace.env.replace(symbol):
                    found.setdefault(root, place := Place(position, axis, scale, shift))
                    if size.node._expr == symbol:
                        own.setdefault(root, place)
    found |= own
    return {name: found[name] for name in trace.sizes.ranges if name in found}


def _resize_example(trace: Trace) -> None:
    """Later passes may run a program on its example, so that must pass its guards."""
    program = trace.program
    assert program is not None
    leaves = flat_inputs(program, *program.example_inputs)
    resized = map(_resized, leaves, _traced_inputs(program))
    program.example_inputs = pytree.tree_unflatten(resized, program.call_spec.in_spec)


def _resized(example: Any, traced: Any) -> Any:
    """Repeat or cut the example's own data, which is more likely to be valid than zeros are."""
    if isinstance(traced, torch.SymInt):
        return traced.node.hint
    for axis, size in enumerate(traced.shape if isinstance(example, torch.Tensor) else ()):
        old = example.shape[axis]
        if isinstance(size, torch.SymInt) and (new := size.node.hint) != old:
            shape = (*example.shape[:axis], new, *example.shape[axis + 1 :])
            repeats = torch.arange(new, device=example.device) % max(old, 1)
            example = example.detach()
            example = example.index_select(axis, repeats) if old else example.new_zeros(shape)
    return example
