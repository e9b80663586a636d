"""Rewrites each operator that a later trace would specialise, into ones that it cannot."""

from collections.abc import Callable
from functools import partial
from operator import add, floordiv, getitem, mod, mul, sub
from typing import Any

import torch
from torch import sym_max, sym_min
from torch.fx import Node

from symshape_solver import Condition, compare

from ..exporting.nodes import expression
from ..programs.domain import Domain
from .slices import has_one_sign, narrowed, settle_index, settle_slice
from .steps import Steps, arguments, set_arguments, traced

_aten = torch.ops.aten
_MAX_WINDOWS = 64
_RESHAPES = (_aten.view.default, _aten.reshape.default)


def generalise_operators(step: Steps, domain: Domain) -> list[Condition]:
    """Return the questions that a later trace may still settle wrongly."""
    questions: list[Condition] = []
    for node in list(step.graph.nodes):
        if rewrite := _REWRITES.get(node.target):
            questions += rewrite(step.before(node), domain, node) or ()
    return questions


def _is_dynamic(*sizes: Any) -> bool:
    return any(isinstance(size, torch.SymInt) for size in sizes)


def _pad(step: Steps, domain: Domain, node: Node) -> None:
    """A pad that may also trim becomes a trim, and then a pad."""
    given = arguments(node)
    tensor, amounts = given["self"], list(given["pad"])
    if given.get("mode", "constant") != "constant":
        return
    for at, amount in enumerate(amounts):
        if not has_one_sign(domain, amount):
            axis = -1 - at // 2
            amounts[at] = step(sym_max, amount, 0)
            cut, length = step(sub, amounts[at], amount), step.size(tensor, axis)
            start, kept = 0 if at % 2 else cut, step(sub, length, cut)
            tensor = narrowed(step, tensor, axis, start, kept)
    if tensor is not given["self"]:
        set_arguments(node, self=tensor, pad=amounts)


def _interpolation(step: Steps, domain: Domain, node: Node) -> list[Condition]:
    """With aligned corners the scale divides by `size - 1`. A size of 1 is the first of 2."""
    given, small = arguments(node), {}
    if not given["align_corners"]:
        return []
    for axis, size in enumerate(traced(node).shape[2:], 2):
        poly = domain.poly(size)
        if poly is not None and poly.symbols and not domain.always(poly, ">", 1):
            small[axis] = compare(poly, ">", 1)
    if small and given["output_size"] is not None:
        sizes = dict(enumerate(given["output_size"], 2))
        larger = [step(sym_max, n, 2) if axis in small else n for axis, n in sizes.items()]
        result = step.tensor(node.target, *(given | {"output_size": larger}).values())
        for axis in small:
            result = narrowed(step, result, axis, 0, sizes[axis])
        step.replace(node, step.add(_aten.clone.default, (result,), None))
    return list(small.values())  # Inductor drops the slice if it keeps all of the example


def _adaptive_pool(step: Steps, domain: Domain, node: Node) -> None:
    """Inductor freezes the sizes that it pools adaptively. So pool window by window."""
    given = arguments(node)
    result, counts = given["self"], list(given["output_size"])
    axes = range(-len(counts), 0)  # a `squeeze` may leave it a batch at only some sizes
    sizes = traced(result).shape[axes[0] :]
    pooled_axes = {
        axis: count
        for axis, size, count in zip(axes, sizes, counts, strict=True)
        if expression(size) != expression(traced(count)) or not step.trusts_shapes
    }
    if not _is_dynamic(*sizes) or not pooled_axes:
        return
    if not all(isinstance(n, int) and 0 < n <= _MAX_WINDOWS for n in pooled_axes.values()):
        return
    is_average = isinstance(traced(node), torch.Tensor)
    if is_average and set(counts) == {1}:  # which is a mean
        return
    if not is_average and any(user.args[1] != 0 and user.users for user in node.users):
        return
    for axis, count in reversed(pooled_axes.items()):
        length, pooled = step.size(result, axis), []
        for at in range(count):
            start = step(floordiv, step(mul, length, at), count) if at else 0
            end = step(floordiv, step(add, step(mul, length, at + 1), count - 1), count)
            window = narrowed(step, result, axis, start, step(sub, end, start))
            pooled.append((_mean if is_average else _first_maximum)(step, window, axis))
        result = step.tensor(_aten.cat.default, pooled, axis)
    if _has_channels_last(traced(node) if is_average else traced(node)[0], axes[0] - 1):
        result = _with_channels_last(step, result, axes[0] - 1)
    if is_average:
        step.replace(node, result)
        return
    for user in list(node.users):
        if user.args[1] == 0:
            user.target, user.args = _aten.alias.default, (result,)
        else:
            step.graph.erase_node(user)
    step.graph.erase_node(node)


def _mean(step: Steps, window: Node, axis: int) -> Node:
    return step.tensor(_aten.mean.dim, window, [axis], True)


def _first_maximum(step: Steps, window: Node, axis: int) -> Node:
    """`amax` would share the gradient among equal values, and pooling does not."""
    pair = step.tensor(_aten.max.dim, window, axis, True)
    return step.add(getitem, (pair, 0), traced(pair)[0])


def _has_channels_last(tensor: torch.Tensor, axis: int) -> bool:
    return bool(expression(tensor.stride(axis)) == 1 != expression(tensor.stride(-1)))


def _with_channels_last(step: Steps, tensor: Node, axis: int) -> Node:
    """A later `view` may rely on this layout."""
    moved = step.tensor(_aten.movedim.int, tensor, axis, -1)
    dense = step.tensor(_aten.clone.default, moved, memory_format=torch.contiguous_format)
    return step.tensor(_aten.movedim.int, dense, -1, axis)


def _diagonal(step: Steps, domain: Domain, node: Node) -> list[Condition] | None:
    """A trace asks which side is the shorter. So cut out the square that holds the diagonal."""
    given = arguments(node)
    tensor, offset = given["self"], given.get("offset", given.get("diagonal", 0))
    axes = (given.get("dim1", 0), given.get("dim2", 1))
    if traced(tensor).dim() < 2 or not isinstance(offset, int):
        return None
    rows, columns = (traced(tensor).shape[axis] for axis in axes)
    if not _is_dynamic(rows, columns) or (offset == 0 and expression(rows) == expression(columns)):
        return None
    skips = (max(-offset, 0), max(offset, 0))
    if node.target is _aten.diag.default and not step.trusts_shapes:  # it may get a vector
        height, width = domain.poly(rows - skips[0]), domain.poly(columns - skips[1])
        if height is None or width is None:
            return None
        return [compare(height, "<", width), compare(height, ">", 0), compare(width, ">", 0)]
    lengths = [step.size(tensor, axis) for axis in axes]
    starts = [step(sym_min, n, skip) if skip else 0 for n, skip in zip(lengths, skips, strict=True)]
    side = step(sym_min, *(step(sub, n, at) for n, at in zip(lengths, starts, strict=True)))
    for axis, start in zip(axes, starts, strict=True):
        tensor = narrowed(step, tensor, axis, start, side)
    offsets = {name: 0 for name in ("offset", "diagonal") if name in given}
    set_arguments(node, self=tensor, **offsets)
    return None


def _tensor_split(step: Steps, domain: Domain, node: Node) -> None:
    """Each part becomes the slice that it is."""
    given = arguments(node)
    tensor, axis = given["self"], given["dim"]
    if not _is_dynamic(traced(tensor).shape[axis]):
        return
    cuts = given.get("indices")
    if cuts is None:
        if not isinstance(count := given["sections"], int):
            return
        length = step.size(tensor, axis)
        least, extra = step(floordiv, length, count), step(mod, length, count)
        cuts = [step(add, step(mul, least, n), step(sym_min, extra, n)) for n in range(1, count)]
    ends = [0, *cuts, None]
    for part in list(node.users):
        at: Any = part.args[1]
        part.target, part.args = _aten.slice.Tensor, (tensor, axis, ends[at], ends[at + 1])
        settle_slice(step.before(part), domain, part)
    step.graph.erase_node(node)
    step.added += 1


def _glu(step: Steps, domain: Domain, node: Node) -> None:
    """Inductor freezes the size that is halved."""
    tensor, axis = arguments(node).values()
    if _is_dynamic(traced(tensor).shape[axis]):
        half = step(floordiv, step.size(tensor, axis), 2)
        values, gates = (narrowed(step, tensor, axis, start, half) for start in (0, half))
        gates = step.tensor(_aten.sigmoid.default, gates)
        step.replace(node, step.add(_aten.mul.Tensor, (values, gates), None))


def _squeeze(step: Steps, domain: Domain, node: Node) -> None:
    """A reshape does not care which sizes of 1 its input has lost."""
    if not _is_dynamic(*traced(node.args[0]).shape):
        return
    for user in [user for user in node.users if user.target in _RESHAPES]:
        if not _may_be_rearranged(node, user):
            user.replace_input_with(node, node.all_input_nodes[0])
            step.added += 1
    if not node.users:
        step.graph.erase_node(node)
        step.added += 1


def _may_be_rearranged(node: Node, until: Node) -> bool:
    """A step such as `transpose_` changes a tensor, and not the views that were taken before."""
    while (node := node.next) is not until:
        is_in_place = torch.Tag.inplace_view in getattr(node.target, "tags", ())
        if is_in_place and node.target is not _aten.detach_.default:
            return True
    return False


def squeezed_axes(node: Node) -> list[int]:
    """List the axes that a squeeze removes if they have a size of 1."""
    rank = traced(node.args[0]).dim()
    chosen = arguments(node).get("dim", range(rank)) if rank else ()
    return [chosen] if isinstance(chosen, int) else list(chosen)


ADAPTIVE_POOLS = (
    _aten.adaptive_avg_pool1d.default,
    _aten.adaptive_avg_pool2d.default,
    _aten.adaptive_avg_pool3d.default,
    _aten.adaptive_max_pool1d.default,
    _aten.adaptive_max_pool2d.default,
    _aten.adaptive_max_pool3d.default,
)
SQUEEZES = (_aten.squeeze.default, _aten.squeeze.dim, _aten.squeeze.dims)
_INTERPOLATIONS = ("linear1d", "bilinear2d", "trilinear3d", "bicubic2d")
_REWRITES: dict[Any, Callable[[Steps, Domain, Node], list[Condition] | None]] = {
    _aten.slice.Tensor: settle_slice,
    _aten.slice_copy.Tensor: settle_slice,
    _aten.slice_scatter.default: settle_slice,
    _aten.select.int: partial(settle_index, "index"),
    _aten.select_scatter.default: partial(settle_index, "index"),
    _aten.narrow.default: partial(settle_index, "start"),
    _aten.pad.default: _pad,
    _aten.diagonal.default: _diagonal,
    _aten.diagonal_copy.default: _diagonal,
    _aten.diag.default: _diagonal,
    _aten.trace.default: _diagonal,
    _aten.tensor_split.indices: _tensor_split,
    _aten.tensor_split.sections: _tensor_split,
    _aten.glu.default: _glu,
    _aten.constant_pad_nd.default: _pad,
    **dict.fromkeys(SQUEEZES, _squeeze),
    **dict.fromkeys(ADAPTIVE_POOLS, _adaptive_pool),
    **{getattr(_aten, f"upsample_{mode}").vec: _interpolation for mode in _INTERPOLATIONS},
}
