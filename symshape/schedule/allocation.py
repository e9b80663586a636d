"""Where a tensor's storage is allocated, and which of its axes need any."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..ir.buffer import Buf, Memory
from ..ir.stmt import For
from .domain import IterDomain, Merge, history
from .errors import ScheduleError
from .nests import AxisLoop
from .parallel import ParallelType

if TYPE_CHECKING:
    from .tensor_view import TensorView


class Storage(NamedTuple):
    """The buffer has one dimension for each of `axes`. It lives in the loops before `position`."""

    buf: Buf
    axes: Sequence[IterDomain]
    position: int = 0


def allocation_point(tensor: TensorView, loops: Sequence[For]) -> tuple[For | None, int]:
    """The loop to allocate in, or None for outside them all; and the first axis that needs storage.

    `loops` enclose the tensor's computation, the outermost first. The point is the compute-at
    position, or just outside an unrolled loop before that. An axis that is bound to the launch, or
    whose extent is 1, need not have a loop.
    """
    if tensor.memory is Memory.GLOBAL:
        return None, 0
    matched, remaining = None, list(loops)
    for at, axis in enumerate(tensor.domain.axes[: tensor.compute_at_position]):
        if axis.parallel_type is ParallelType.Unroll:
            return matched, at
        if loop := next((loop for loop in remaining if _iterates(loop, axis)), None):
            matched, remaining = loop, remaining[remaining.index(loop) + 1 :]
        elif axis._needs_loop:
            raise ScheduleError(tensor.name, at, "none of the given loops iterates this axis")
    return matched, tensor.compute_at_position


def _iterates(loop: For, axis: IterDomain) -> bool:
    if axis.parallel_type.is_launched:
        return loop.axis is axis.parallel_type.value
    return isinstance(loop, AxisLoop) and loop.iter_domain._loop is axis._loop


def stored_axes(tensor: TensorView, position: int) -> list[IterDomain]:
    """The axes that tell apart the elements that are alive at once, in one thread or one block."""

    def is_stored(at: int, axis: IterDomain) -> bool:
        if axis.parallel_type.is_launched:
            return axis.parallel_type.is_thread and tensor.memory is Memory.SHARED
        return at >= position

    axes = [
        axis
        for at, axis in enumerate(tensor.domain)
        if is_stored(at, axis) and not axis.is_reduction and not axis.is_broadcast
    ]
    # Both halves of a split take more room than the whole, so undo what can be undone. Then merge
    # again, which costs no room and spares the divisions.
    transforms = history(tensor.domain)
    for transform in reversed(transforms):
        axes = _exchanged(axes, transform.outputs, transform.inputs)
    for transform in transforms:
        if isinstance(transform, Merge):
            axes = _exchanged(axes, transform.inputs, transform.outputs)
    return [axis for axis in axes if not axis._is_single]


def _exchanged(
    axes: list[IterDomain], old: Sequence[IterDomain], new: Sequence[IterDomain]
) -> list[IterDomain]:
    if not all(axis in axes for axis in old):
        return axes
    at = min(map(axes.index, old))
    return [*axes[:at], *new, *(axis for axis in axes[at:] if axis not in old)]
