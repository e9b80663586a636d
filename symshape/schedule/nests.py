"""Loops over axes, and the order of the loops and the tensors inside one scope."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from typing import NamedTuple

from ..ir import Axis, Block, For, Var, as_expr, scopes
from ..ir.expr import ExprLike
from .domain import IterDomain
from .errors import ScheduleError
from .parallel import ParallelType
from .tensor_view import TensorView


@dataclass(frozen=True, eq=False, repr=False)
class AxisLoop(For):
    _: KW_ONLY
    iter_domain: IterDomain


def open_axis_loop(
    scope: scopes.Scope | None,
    axis: IterDomain,
    var: Var | None = None,
    extent: ExprLike | None = None,
) -> For:
    """Make an empty loop over the axis, bound as that is, at the end of the scope if any."""
    kind = axis.parallel_type
    loop = AxisLoop(
        Var(f"i{scopes.loop_depth(scope)}") if var is None else var,
        as_expr(0),
        as_expr(axis.extent if extent is None else extent),
        Block(),
        axis=Axis(kind.value) if kind.is_launched else None,
        unroll=kind is ParallelType.Unroll,
        iter_domain=axis,
    )
    return loop if scope is None else scopes.append(scope, loop)


class Step(NamedTuple):
    """A step is the loop at one position of these tensors, or with None one tensor's statement."""

    position: int | None
    tensors: list[TensorView]


def steps(tensors: Sequence[TensorView], start: int) -> Iterator[Step]:
    """Order the tensors that share the loops before `start`: producers first, else as defined."""
    by_loop: dict[object, Step] = {}
    for tensor in tensors:
        positions = range(start, len(tensor.domain))
        at = next((at for at in positions if tensor.domain[at]._needs_loop), None)
        key = tensor if at is None else tensor.domain[at]._loop
        by_loop.setdefault(key, Step(at, [])).tensors.append(tensor)
    found = list(by_loop.values())
    numbers = {tensor: number for number, step in enumerate(found) for tensor in step.tensors}
    sorter = TopologicalSorter[int]()
    for number, step in enumerate(found):
        needs = {numbers[p] for t in step.tensors for p in t.producers if p in numbers}
        sorter.add(number, *needs - {number})
    try:
        sorter.prepare()
    except CycleError as error:
        raise _cycle([found[number] for number in error.args[1]]) from None
    ready: list[int] = []
    while sorter.is_active():
        for number in sorter.get_ready():
            heappush(ready, number)
        sorter.done(number := heappop(ready))
        yield found[number]


def _cycle(cycle: list[Step]) -> ScheduleError:
    """Each step needs the one before it, and the last is the first again."""
    at = next(at for at, step in enumerate(cycle) if len(step.tensors) > 1)
    loop, outside = cycle[at : at + 2]
    producer, reader = next(
        (p, t) for t in outside.tensors for p in t.producers if p in loop.tensors
    )
    cause = f"`{reader.name}` reads it after this loop, but is itself needed inside the loop"
    return ScheduleError(producer.name, loop.position, cause)
