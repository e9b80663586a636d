"""Where a tensor's storage is allocated, and which of its axes need any."""

from collections.abc import Sequence
from typing import NamedTuple

from ..ir import Buf, For, Memory
from .domain import IterDomain, Merge, history, root_inputs
from .errors import ScheduleError
from .nests import AxisLoop
from .parallel import ParallelType
from .tensor_view import TensorView


class StoredTensor(NamedTuple):
    """The buffer has one dimension for each of `axes`."""

    buf: Buf
    axes: Sequence[IterDomain]


def allocation_point(
    tensor: TensorView, loops: Sequence[For], readers: Sequence[TensorView] = ()
) -> tuple[For | None, int]:
    """Return the loop to allocate in, or None, and the first axis that needs storage.

    `loops` enclose the tensor's computation, the outermost first. The point is the compute-at
    position, or just outside an earlier loop that is unrolled or that one of `readers` is not in.
    An axis that is bound to the launch, or whose extent is 1, need not have a loop.
    """
    if tensor.memory is Memory.GLOBAL:
        return None, 0
    matched, remaining = None, list(loops)
    for at, axis in enumerate(tensor.domain.axes[: tensor.compute_at_position]):
        outlived = axis._needs_loop and not all(r in axis._loop.sharers for r in readers)
        if outlived or axis.parallel_type is ParallelType.Unroll:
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


def stored_axes(
    tensor: TensorView, position: int, readers: Sequence[TensorView]
) -> list[IterDomain]:
    """Return the axes that tell apart the elements that are live at once in a thread or block."""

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
    # again where the readers do too, which costs no room and spares the divisions.
    transforms = history(tensor.domain)
    for transform in reversed(transforms):
        axes = _exchanged(axes, transform.outputs, transform.inputs)
    for transform in transforms:
        if isinstance(transform, Merge) and all(_merges_alike(r, transform) for r in readers):
            axes = _exchanged(axes, transform.inputs, transform.outputs)
    return [axis for axis in axes if not axis._is_single]


def _merges_alike(reader: TensorView, merge: Merge) -> bool:
    assert reader.definition
    merged = root_inputs(merge.whole)
    theirs = [root_inputs(t.outputs) for t in history(reader.domain) if isinstance(t, Merge)]
    return any(root._stands_for for root in merged) or any(
        [roots.get(root) for root in merged] in theirs for _, roots in reader.definition._operands
    )


def _exchanged(
    axes: list[IterDomain], old: Sequence[IterDomain], new: Sequence[IterDomain]
) -> list[IterDomain]:
    if not all(axis in axes for axis in old):
        return axes
    at = min(map(axes.index, old))
    return [*axes[:at], *new, *(axis for axis in axes[at:] if axis not in old)]
