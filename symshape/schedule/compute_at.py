"""Replay a consumer's transforms on its producers, and let them share its loops.

Afterwards they all begin with the same axes, made in the same way. Where one of those comes from a
dimension that a producer lacks, it gains a *repeat*: a broadcast root axis of that extent.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .domain import (
    IterDomain,
    IterType,
    LoopBinding,
    Merge,
    Split,
    TensorDomain,
    Transform,
    history,
    repeats_in,
    root_inputs,
)
from .errors import ScheduleError
from .operations import RootMap
from .parallel import ParallelType

if TYPE_CHECKING:
    from .tensor_view import TensorView


def compute_at(producer: TensorView, consumer: TensorView, position: int) -> None:
    """Nothing changes unless every tensor on the way can follow."""
    loops = consumer.domain.axes[:position]
    replayed = {
        tensor: _replay(tensor, consumer, loops, roots)
        for tensor, roots in _root_maps(producer, consumer, loops).items()
    }
    domains = {consumer: consumer.domain.axes, **replayed}
    kinds = [_common_type(domains, at) for at in range(position)]
    for tensor, axes in domains.items():
        check_binding(tensor, axes, [*kinds, *(axis.parallel_type for axis in axes[position:])])
    for at, kind in enumerate(kinds):  # a type may also reach the tensors that share these loops
        for loop in {axes[at]._loop for axes in domains.values()}:
            for tensor in loop.sharers if loop.parallel_type is not kind else ():
                if tensor not in domains:
                    own = [axis.parallel_type for axis in tensor.domain]
                    check_binding(tensor, tensor.domain.axes, [*own[:at], kind, *own[at + 1 :]])

    for tensor, axes in replayed.items():
        tensor._domain = TensorDomain(tensor.root_domain, axes)
        tensor._position = max(tensor._position, position)
        for at, kind in enumerate(kinds):
            _share(tensor, consumer, at).parallel_type = kind


def check_binding(
    tensor: TensorView, axes: Sequence[IterDomain], kinds: Sequence[ParallelType]
) -> None:
    taken: dict[ParallelType, int] = {}
    for at, (axis, kind) in enumerate(zip(axes, kinds, strict=True)):
        if kind.is_launched and not axis.is_broadcast and taken.setdefault(kind, at) != at:
            cause = f"cannot bind both it and axis {taken[kind]} to {kind}"
            raise ScheduleError(tensor.name, at, cause)


def _root_maps(
    producer: TensorView, consumer: TensorView, loops: Sequence[IterDomain]
) -> dict[TensorView, RootMap]:
    """Map the loops' root axes to the dimensions of each computed tensor on the way."""
    on_the_way = {producer: None}
    if producer.fusion is consumer.fusion:
        for tensor in producer.fusion._tensors[producer._number + 1 : consumer._number + 1]:
            if any(earlier in on_the_way for earlier in tensor.producers):
                on_the_way[tensor] = None
    if consumer is producer or consumer not in on_the_way:
        cause = f"cannot compute it at `{consumer.name}`, which is not computed from it"
        raise ScheduleError(producer.name, None, cause)

    maps = {consumer: {root: root for root in root_inputs(loops)}}
    for tensor in reversed(on_the_way):
        operands = tensor.definition._operands if tensor in maps and tensor.definition else []
        for earlier, roots in operands:
            if earlier in on_the_way and earlier.definition:
                dims = {consumed: produced for produced, consumed in roots.items()}
                found = {root: dims[own] for root, own in maps[tensor].items() if own in dims}
                if clashes := _without_broadcasts(
                    maps.setdefault(earlier, found)
                ) ^ _without_broadcasts(found):
                    raise _needed_whole(earlier, consumer, loops, {root for root, _ in clashes})
    del maps[consumer]
    return maps


def _without_broadcasts(roots: RootMap) -> set[tuple[IterDomain, IterDomain]]:
    return {(root, dim) for root, dim in roots.items() if not dim.is_broadcast}


def _needed_whole(
    tensor: TensorView, consumer: TensorView, loops: Sequence[IterDomain], roots: set[IterDomain]
) -> ScheduleError:
    at = next(at for at, axis in enumerate(loops) if not roots.isdisjoint(root_inputs(axis)))
    cause = f"cannot compute `{tensor.name}` inside this loop: its consumers need different "
    cause += f"elements of it in one iteration; use a position of at most {at}"
    return ScheduleError(consumer.name, at, cause)


def _replay(
    tensor: TensorView, consumer: TensorView, loops: Sequence[IterDomain], roots: RootMap
) -> tuple[IterDomain, ...]:
    """Return the tensor's new axes: the loops, then what remains of its own schedule."""
    old = tensor.domain.axes
    own = history(old)
    image = _root_images(tensor, loops, roots)
    replayed = []
    for transform in history(loops):
        inputs = tuple([image[axis] for axis in transform.inputs])
        replayed.append(_transform_like(transform, inputs, own))
        image.update(zip(transform.outputs, replayed[-1].outputs, strict=True))
    leading = [image[axis] for axis in loops]

    replaced = {dim for root, dim in roots.items() if image[root] is not dim}
    rest = [root for root in root_inputs(old) if root not in replaced]
    rest += [root for root in repeats_in(leading) if root not in rest]
    for transform in dict.fromkeys((*replayed, *own)):
        usable = transform in replayed or not any(axis in leading for axis in transform.inputs)
        if usable and all(axis in rest for axis in transform.inputs):
            at = min(map(rest.index, transform.inputs))
            rest[at:at] = transform.outputs
            rest = [axis for axis in rest if axis not in transform.inputs]
    # Outside the shared loops, repeating would only compute the same value again.
    rest = [a for a in rest if a in old or not (a.is_broadcast and repeats_in(a))]
    rest = [axis for axis in rest if axis not in leading]
    kept = iter([axis for axis in old if axis in rest])
    new = (*leading, *(next(kept) if axis in old else axis for axis in rest))

    for at, axis in enumerate(old):
        others = [other.name for other in axis._loop.sharers if other is not tensor]
        if others and (at >= len(new) or new[at] is not axis):
            cause = f"it already shares this loop with `{others[0]}`"
        elif axis not in new and axis.parallel_type.is_launched and not axis.is_broadcast:
            cause = f"this axis is bound to {axis.parallel_type}"
        else:
            continue
        problem = f"cannot take on the loops {list(loops)} of `{consumer.name}`"
        raise ScheduleError(tensor.name, at, f"{problem}: {cause}")
    return new


def _root_images(tensor: TensorView, loops: Sequence[IterDomain], roots: RootMap) -> RootMap:
    """Map the loops' root axes to the tensor's, with repeats for those that it lacks."""
    spare, present = repeats_in(tensor.domain), root_inputs(tensor.domain)
    image = {}
    for root in root_inputs(loops):
        dim = roots.get(root)
        if dim is None or dim not in present or (dim.is_broadcast and not root._is_single):
            dim = next((r for r in spare if r.extent._poly == root.extent._poly), None)
            if dim is None:
                dim = IterDomain(root.extent, IterType.BROADCAST)
                dim._stands_for = root._stands_for or root
            else:
                spare.remove(dim)
        image[root] = dim
    return image


def _transform_like(
    model: Transform, inputs: tuple[IterDomain, ...], own: Sequence[Transform]
) -> Transform:
    """Apply `model` to `inputs`, reusing one of the tensor's `own` transforms if it is the same."""
    new = Split(inputs[0], model.inner.extent) if isinstance(model, Split) else Merge(*inputs)
    inner = new.outputs[-1].extent._poly
    return next((t for t in own if (t.inputs, t.outputs[-1].extent._poly) == (inputs, inner)), new)


def _common_type(domains: dict[TensorView, tuple[IterDomain, ...]], at: int) -> ParallelType:
    common, owner = ParallelType.Serial, ""
    for tensor, axes in domains.items():
        kind = axes[at].parallel_type
        if common is ParallelType.Serial:
            common, owner = kind, tensor.name
        elif kind not in (common, ParallelType.Serial):
            cause = (
                f"it is bound to {kind}, but would share a loop that `{owner}` binds to {common}"
            )
            raise ScheduleError(tensor.name, at, cause)
    return common


def _share(producer: TensorView, consumer: TensorView, at: int) -> LoopBinding:
    loops = [tensor.domain[at]._loop for tensor in (producer, consumer)]
    for loop, tensor in zip(loops, (producer, consumer), strict=True):
        loop.sharers = loop.sharers or [tensor]
    few, many = sorted(loops, key=lambda loop: len(loop.sharers))
    if few is not many:
        many.sharers += few.sharers
        many.runs_once |= few.runs_once
        for tensor in few.sharers:
            tensor.domain[at]._loop = many
    return many
