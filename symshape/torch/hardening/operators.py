"""Forms of operators in which each question of a later trace has one answer on the whole range.

A trace of `x[-4:]` at 21 rows asks whether there are 4, and builds the answer into its result. It
has nothing to ask of `x[max(n, 4) - 4 : n]`. An operator is left alone if the range settles it.
"""

import sys
from collections.abc import Callable
from operator import add, floordiv, mul, neg, sub
from typing import Any

import torch
from torch import sym_max, sym_min
from torch.fx import Node

from symshape_solver import Poly, compare

from ..programs.domain import Domain
from .steps import Steps, arguments, traced

_aten = torch.ops.aten
_MAX_WINDOWS = 64
_RESHAPES = (_aten.view.default, _aten.reshape.default)


def generalise_operators(step: Steps, domain: Domain) -> None:
    for node in list(step.graph.nodes):
        if rewrite := _REWRITES.get(node.target):
            rewrite(step.before(node), domain, node)


def _has_one_sign(domain: Domain, value: Any) -> bool:
    poly = domain.poly(traced(value))
    return poly is None or domain.always(poly, ">=", 0) or domain.always(poly, "<", 0)


def _from_the_start(step: Steps, index: Any, size: Any) -> Any:
    """Add `size` to an index if that is negative."""
    is_negative = step(sym_min, step(sym_max, step(neg, index), 0), 1)
    return step(add, index, step(mul, is_negative, size))


def _set(node: Node, **changes: Any) -> None:
    node.args, node.kwargs = tuple((arguments(node) | changes).values()), {}


def _slice(step: Steps, domain: Domain, node: Node) -> None:
    given = arguments(node)
    start, end = given["start"], given["end"]
    end = None if isinstance(end, int) and end >= sys.maxsize - 1 else end
    if start in (None, 0) and end is None:
        return
    size = domain.poly(traced(given["self"]).shape[given["dim"]])
    ends = [domain.poly(traced(start or 0)), size if end is None else domain.poly(traced(end))]
    if size is None or not any(each is not None and each.symbols for each in (size, *ends)):
        return
    places = [None if each is None else _place(domain, each, size) for each in ends]
    first, last = places
    if first is not None and last is not None:
        if domain.always(first, "<=", last) or domain.always(first, ">", last):
            return
    elif all(each is None or place is not None for each, place in zip(ends, places, strict=True)):
        return  # the rest is from data, which no trace can specialise on
    length = step.size(given["self"], given["dim"])
    if ends[0] is not None:
        start = _clamped(step, domain, start or 0, length)
    if end is not None and ends[1] is not None:
        end = _clamped(step, domain, end, length)
        if ends[0] is not None and not domain.proves(_is_at_most(domain, start, end)):
            end = step(sym_max, start, end)
    _set(node, start=start, end=given["end"] if end is None else end)


def _is_at_most(domain: Domain, a: Any, b: Any) -> Any:
    left, right = domain.poly(traced(a)), domain.poly(traced(b))
    assert left is not None and right is not None
    return compare(left, "<=", right)


def _place(domain: Domain, index: Poly, size: Poly) -> Poly | None:
    """Find where an index of a slice points, if one rule says so on the whole range."""
    if domain.always(index, ">=", 0):
        if domain.always(index, "<=", size):
            return index
        return size if domain.always(index, ">", size) else None
    if domain.always(index, "<", 0):
        if domain.always(index + size, ">=", 0):
            return index + size
        return size * 0 if domain.always(index + size, "<", 0) else None
    return None


def _clamped(step: Steps, domain: Domain, index: Any, length: Any) -> Any:
    if domain.proves(_is_at_most(domain, 0, index)):
        fits = domain.proves(_is_at_most(domain, index, length))
        return index if fits else step(sym_min, index, length)
    if domain.proves(_is_at_most(domain, index, -1)):
        # PyTorch folds `max(n - 2, 0)` once it takes n to be 2 or more.
        return step(add, step(sym_max, length, step(neg, index)), index)
    return step(sym_min, step(sym_max, _from_the_start(step, index, length), 0), length)


def _indexing(name: str) -> Callable[[Steps, Domain, Node], None]:
    def rewrite(step: Steps, domain: Domain, node: Node) -> None:
        given = arguments(node)
        if not _has_one_sign(domain, given[name]):
            length = step.size(given["self"], given["dim"])
            _set(node, **{name: _from_the_start(step, given[name], length)})

    return rewrite


def _pad(step: Steps, domain: Domain, node: Node) -> None:
    """A pad that may also trim becomes a trim, and then a pad."""
    given = arguments(node)
    tensor, amounts = given["self"], list(given["pad"])
    if given.get("mode", "constant") != "constant":
        return
    for at, amount in enumerate(amounts):
        if not _has_one_sign(domain, amount):
            axis = -1 - at // 2
            amounts[at] = step(sym_max, amount, 0)
            cut, length = step(sub, amounts[at], amount), step.size(tensor, axis)
            start, kept = 0 if at % 2 else cut, step(sub, length, cut)
            tensor = _narrowed(step, tensor, axis, start, kept)
    if tensor is not given["self"]:
        _set(node, self=tensor, pad=amounts)


def _narrowed(step: Steps, tensor: Node, axis: int, start: Any, length: Any) -> Node:
    """PyTorch may be unable to place these ends, and would then invent a size from data."""
    whole = traced(tensor)
    shape = list(whole.shape)
    shape[axis] = traced(length)
    offset = whole.storage_offset() + traced(start) * whole.stride()[axis]
    value = step.computed(_aten.as_strided.default, tensor, shape, whole.stride(), offset)
    return step.add(_aten.slice.Tensor, (tensor, axis, start, step(add, start, length)), value)


def _interpolation(step: Steps, domain: Domain, node: Node) -> None:
    """With aligned corners the scale divides by `size - 1`. A size of 1 is the first of 2."""
    given = arguments(node)
    if not given["align_corners"]:
        return
    rank = traced(node).dim()
    polys = {axis: domain.poly(traced(node).shape[axis]) for axis in range(2, rank)}
    small = [axis for axis, poly in polys.items() if poly is not None and poly.symbols]
    small = [axis for axis in small if not domain.proves(compare(polys[axis], ">", 1))]  # type: ignore[arg-type]
    if not small or given["output_size"] is None:
        return
    sizes = dict(enumerate(given["output_size"], 2))
    larger = [step(sym_max, size, 2) if axis in small else size for axis, size in sizes.items()]
    result = step.tensor(node.target, *(given | {"output_size": larger}).values())
    for axis in small:
        result = _narrowed(step, result, axis, 0, sizes[axis])
    step.replace(node, step.add(_aten.clone.default, (result,), None))


def _adaptive_pool(step: Steps, domain: Domain, node: Node) -> None:
    """Inductor freezes the sizes that it pools adaptively. So pool window by window."""
    given = arguments(node)
    result, counts = given["self"], list(given["output_size"])
    axes = range(traced(result).dim() - len(counts), traced(result).dim())
    if all(isinstance(size, int) for size in (*traced(result).shape[axes[0] :], *counts)):
        return
    if not all(isinstance(count, int) and 0 < count <= _MAX_WINDOWS for count in counts):
        return
    is_average = isinstance(traced(node), torch.Tensor)
    if is_average and set(counts) == {1}:  # which is a mean
        return
    if not is_average and any(user.args[1] != 0 and user.users for user in node.users):
        return
    reduction = _aten.mean.dim if is_average else _aten.amax.default
    for axis, count in zip(axes, counts, strict=True):
        length, pooled = step.size(result, axis), []
        for at in range(count):
            start = step(floordiv, step(mul, length, at), count) if at else 0
            end = step(floordiv, step(add, step(mul, length, at + 1), count - 1), count)
            window = _narrowed(step, result, axis, start, step(sub, end, start))
            pooled.append(step.tensor(reduction, window, [axis], True))
        result = step.tensor(_aten.cat.default, pooled, axis)
    if is_average:
        step.replace(node, result)
        return
    for user in list(node.users):
        if user.args[1] == 0:
            user.target, user.args = _aten.alias.default, (result,)
        else:
            step.graph.erase_node(user)
    step.graph.erase_node(node)


def _squeeze(step: Steps, domain: Domain, node: Node) -> None:
    """A reshape does not care which sizes of 1 its input has lost."""
    if not any(isinstance(size, torch.SymInt) for size in traced(node.args[0]).shape):
        return
    for user in [user for user in node.users if user.target in _RESHAPES]:
        user.replace_input_with(node, node.all_input_nodes[0])
        step.added += 1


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
_REWRITES: dict[Any, Callable[[Steps, Domain, Node], None]] = {
    _aten.slice.Tensor: _slice,
    _aten.slice_copy.Tensor: _slice,
    _aten.slice_scatter.default: _slice,
    _aten.select.int: _indexing("index"),
    _aten.select_scatter.default: _indexing("index"),
    _aten.narrow.default: _indexing("start"),
    _aten.pad.default: _pad,
    _aten.constant_pad_nd.default: _pad,
    **dict.fromkeys(SQUEEZES, _squeeze),
    **dict.fromkeys(ADAPTIVE_POOLS, _adaptive_pool),
    **{getattr(_aten, f"upsample_{mode}").vec: _interpolation for mode in _INTERPOLATIONS},
}
