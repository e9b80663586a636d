"""Concatenation and padding."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from symshape_solver import FALSE, TRUE, ZERO, Condition, Poly, all_of, any_of, compare, total, zero

from ...symbolic.values import sym_int
from .. import dtypes
from ..call import Call
from ..geometry import Dims, Geometry, inserted, packed, replaced
from ..registry import decomposition, shape_rule
from ..strides.formats import either_layout, packed_as, suggests_channels_last
from ..strides.ordering import preserved_geometry
from ..tensor import SymTensor

_PAD_MODES = ("constant", "reflect", "replicate", "circular")


def _call_on_list(name: str, tensors: Sequence[SymTensor]) -> Call:
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{name}: expected a list of tensors, not {type(tensors).__name__}")
    if not tensors:
        raise Call(name).error("it needs at least one tensor")
    return Call(name, *tensors)


def require_alike(call: Call, shapes: Sequence[Dims], but: int | None = None) -> None:
    for shape in shapes[1:]:
        if len(shape) != len(shapes[0]):
            raise call.error(f"the ranks {len(shapes[0])} and {len(shape)} differ")
        for dim, (a, b) in enumerate(zip(shapes[0], shape, strict=True)):
            if dim != but:
                call.require_equal(a, b, f"the sizes {{}} and {{}} of dimension {dim} differ")


@shape_rule
def cat(tensors: Sequence[SymTensor], dim: int = 0) -> SymTensor:
    """It is channels-last where every tensor is."""
    call = _call_on_list("cat", tensors)
    if any(not tensor.ndim for tensor in tensors):
        raise call.error("a tensor of rank 0 has no dimension to join along")
    rank = max(tensor.ndim for tensor in tensors)
    shapes = [  # PyTorch passes over a tensor of sizes [0], whatever the others' rank
        sizes
        for sizes in (tensor._geometry.sizes for tensor in tensors)
        if len(sizes) > 1 or rank == 1 or not call.branch(zero(sizes[0]))
    ]
    at = call.dim(dim, rank)
    require_alike(call, shapes, but=at)
    channels_last: Condition = TRUE
    for tensor in sorted(tensors, key=lambda tensor: not tensor._geometry.is_plain):
        if channels_last is not FALSE:
            channels_last = all_of((channels_last, suggests_channels_last(call, tensor._geometry)))
    sizes = replaced(shapes[0], at, total(shape[at] for shape in shapes))
    dtype = reduce(dtypes.promote, (tensor._dtype for tensor in tensors))
    return call.new(packed_as(call, sizes, channels_last), dtype)


@decomposition
def stack(tensors: Sequence[SymTensor], dim: int = 0) -> Any:
    call = _call_on_list("stack", tensors)
    require_alike(call, [tensor._geometry.sizes for tensor in tensors])
    sizes = tensors[0]._geometry.sizes
    at = call.dim(dim, len(sizes) + 1)
    join = vars(SymTensor)["cat"]
    if at == len(sizes) or tensors[0].is_sparse:
        return join([tensor.unsqueeze(at) for tensor in tensors], at)
    # PyTorch joins first and then splits the dimension, which the layout shows.
    stacked = inserted(sizes, at, call.integer(len(tensors), "the count"))
    return join(tensors, at).view([sym_int(size, call.env) for size in stacked])


@shape_rule
def pad(input: SymTensor, pad: Any, mode: str = "constant", value: object = None) -> SymTensor:
    """The amounts come in pairs, from the last dimension back. A negative one crops."""
    call, source = Call("pad", input), input._geometry
    amounts = call.requested = call.shape(pad, "an amount")
    if mode not in _PAD_MODES:
        raise call.error(f"`{mode}` is not a mode; they are {', '.join(_PAD_MODES)}")
    if mode != "constant" and value is not None and value != 0:
        raise call.error(f"the mode {mode} takes no value")
    padded = len(amounts) // 2
    if len(amounts) % 2 or padded > source.rank:
        raise call.error(f"it needs two amounts for each of at most {source.rank} dimensions")
    if mode != "constant" and not (1 <= padded <= 3 and 1 <= source.rank - padded <= 2):
        raise call.error(f"{mode} pads the last 1, 2 or 3 dimensions, after one or two others")
    sizes = list(source.sizes)
    for dim, before, after in zip(
        reversed(range(source.rank)), amounts[::2], amounts[1::2], strict=False
    ):
        _require_valid_amounts(call, mode, sizes[dim], before, after)
        sizes[dim] += before + after
    if mode == "constant":
        return call.new(_constant_padded(call, source, tuple(sizes), amounts))
    call.follow_cpu_layouts()
    if mode != "circular":
        for size in source.sizes[-padded - 1 :]:
            call.require(compare(size, ">", 0), "the size {} is 0; only the batch may be", size)
    keeps_format = mode != "circular" and padded > 1
    channels_last = suggests_channels_last(call, source) if keeps_format else FALSE
    return call.new(packed_as(call, tuple(sizes), channels_last))


def _require_valid_amounts(call: Call, mode: str, size: Poly, before: Poly, after: Poly) -> None:
    known = call.known
    cropped = known.max(-before, ZERO) + known.max(-after, ZERO)
    call.require(compare(cropped, "<=", size), "it crops {} from a size of {}", cropped, size)
    if mode in ("reflect", "replicate"):
        left = size + before + after
        call.require(compare(left, ">", 0), "it leaves {} elements of {}", left, size)
    if mode in ("reflect", "circular"):
        for amount in (before, after):
            limit = size - 1 if mode == "reflect" else size - cropped
            call.require(compare(amount, "<=", limit), "the amount {} is over {}", amount, limit)


def _constant_padded(call: Call, source: Geometry, sizes: Dims, amounts: Dims) -> Geometry:
    """Where nothing is added, PyTorch clones a slice, and so preserves any order of strides."""
    known = call.known_with_elements(sizes)
    if known is None:
        return packed(sizes)
    grows = known.settle(any_of(compare(amount, ">", 0) for amount in amounts))
    grown = packed_as(
        call, sizes, FALSE if grows is FALSE else suggests_channels_last(call, source)
    )
    if grows is TRUE:
        return grown
    cropped = preserved_geometry(call, source.restrided(sizes, lambda strides: strides))
    return either_layout(known, grows, grown, cropped)
