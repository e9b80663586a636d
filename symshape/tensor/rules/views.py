"""Views that reorder, add, drop or repeat dimensions."""

from collections.abc import Sequence
from typing import Any

from symshape_solver import ONE, ZERO, any_of, compare, constant, floor_divide, product

from ..call import Call
from ..geometry import Dims, Geometry, inserted, is_empty, replaced
from ..registry import decomposition, view_rule
from ..strides.broadcasting import expanded
from ..strides.formats import strided
from ..tensor import SymTensor

INFERRED = constant(-1)


def picked(geometry: Geometry, dims: Sequence[int]) -> Geometry:
    """Keep these of its dimensions, in this order."""

    def pick(values: Dims) -> Dims:
        return tuple([values[dim] for dim in dims])

    return geometry.restrided(pick(geometry.sizes), pick)


@view_rule
def alias(input: SymTensor) -> SymTensor:
    return Call("alias", input).new(input._geometry)


@decomposition
def detach(input: SymTensor) -> Any:
    return input.alias()


@view_rule
def permute(input: SymTensor, *order: Any, dims: Any = None) -> SymTensor:
    call = Call("permute", input)
    listed = call.dims(order if dims is None else dims, input.ndim)
    if len(listed) != input.ndim:
        raise call.error(f"it needs {input.ndim} dimensions, not {len(listed)}")
    return call.new(picked(input._geometry, listed))


@view_rule
def transpose(input: SymTensor, dim0: int, dim1: int) -> SymTensor:
    call = Call("transpose", input)
    a, b = call.dim(dim0, input.ndim), call.dim(dim1, input.ndim)
    order = [{a: b, b: a}.get(dim, dim) for dim in range(input.ndim)]
    return call.new(picked(input._geometry, order))


@decomposition
def swapaxes(input: SymTensor, axis0: int, axis1: int) -> Any:
    return input.transpose(axis0, axis1)


@decomposition
def t(input: SymTensor) -> Any:
    if input.ndim > 2:
        raise Call("t", input).error("the rank is over 2; use transpose or permute")
    return input.transpose(0, -1)


@decomposition
def movedim(input: SymTensor, source: Any, destination: Any) -> Any:
    call = Call("movedim", input)
    sources, destinations = call.dims(source, input.ndim), call.dims(destination, input.ndim)
    if len(sources) != len(destinations):
        raise call.error(f"there are {len(sources)} sources and {len(destinations)} destinations")
    moved = dict(zip(destinations, sources, strict=True))
    others = (dim for dim in range(input.ndim) if dim not in sources)
    return input.permute([moved[at] if at in moved else next(others) for at in range(input.ndim)])


@view_rule
def squeeze(input: SymTensor, *dims: Any, dim: Any = None) -> SymTensor:
    """The rank cannot be symbolic, so a size that may be 1 is a branch."""
    call, sizes = Call("squeeze", input), input._geometry.sizes
    every = range(input.ndim)
    chosen = (
        call.dims(dims if dim is None else dim, input.ndim) if dims or dim is not None else every
    )
    kept = [at for at in every if not (at in chosen and call.branch(compare(sizes[at], "==", 1)))]
    return call.new(picked(input._geometry, kept))


@view_rule
def unsqueeze(input: SymTensor, dim: int) -> SymTensor:
    call = Call("unsqueeze", input)
    return call.new(unsqueezed(input._geometry, call.dim(dim, input.ndim + 1)))


def unsqueezed(geometry: Geometry, at: int) -> Geometry:
    sizes = geometry.sizes

    def with_one(strides: Dims) -> Dims:
        return inserted(strides, at, product(sizes[at], strides[at]) if at < len(sizes) else ONE)

    return geometry.restrided(inserted(sizes, at, ONE), with_one)


@view_rule
def expand(input: SymTensor, *sizes: Any, size: Any = None) -> SymTensor:
    call, source = Call("expand", input), input._geometry
    wanted = call.requested = call.shape(sizes if size is None else size)
    added = len(wanted) - source.rank
    if added < 0:
        raise call.error(f"it needs at least {source.rank} sizes, not {len(wanted)}")
    target = tuple(
        source.sizes[dim] if length == INFERRED and dim >= 0 else length
        for dim, length in enumerate(wanted, -added)
    )
    call.require_sizes(target)
    return call.new(expanded(call, source, target))


@decomposition
def expand_as(input: SymTensor, other: SymTensor) -> Any:
    return input.expand(other.sizes)


@decomposition
def broadcast_to(input: SymTensor, size: Any) -> Any:
    return input.expand(size)


@view_rule
def diagonal(input: SymTensor, offset: Any = 0, dim1: int = 0, dim2: int = 1) -> SymTensor:
    call, source = Call("diagonal", input), input._geometry
    row, column = call.dims((dim1, dim2), source.rank)
    shift, known = call.integer(offset, "the offset"), call.known
    down, right = known.max(-shift, ZERO), known.max(shift, ZERO)
    rows, columns = source.sizes[row] - down, source.sizes[column] - right
    length = known.min(known.max(rows, ZERO), known.max(columns, ZERO))

    def others(values: Dims) -> Dims:
        return tuple(value for dim, value in enumerate(values) if dim not in (row, column))

    return call.new(
        source.restrided(
            (*others(source.sizes), length),
            lambda strides: (*others(strides), strides[row] + strides[column]),
            product(down, source.strides[row]) + product(right, source.strides[column]),
        )
    )


@view_rule
def unfold(input: SymTensor, dimension: int, size: Any, step: Any) -> SymTensor:
    call, source = Call("unfold", input), input._geometry
    dim = call.dim(dimension, source.rank)
    window, hop = call.at_least(0, size, "the size"), call.at_least(1, step, "the step")
    length = source.sizes[dim] if source.rank else ONE
    call.require(compare(window, "<=", length), "the window {} is longer than {}", window, length)
    if not source.rank:
        return call.new(Geometry((window,), (ONE,), source.offset))
    count = floor_divide(length - window, hop) + 1
    return call.new(
        source.restrided(
            (*replaced(source.sizes, dim, count), window),
            lambda strides: (*replaced(strides, dim, product(strides[dim], hop)), strides[dim]),
        )
    )


@view_rule
def as_strided(input: SymTensor, size: Any, stride: Any, storage_offset: Any = None) -> SymTensor:
    call, source = Call("as_strided", input), input._geometry
    shape = strided(call, size, stride)
    if storage_offset is None:
        offset = source.offset
        if offset != ZERO:
            call.require(
                any_of((is_empty(shape.sizes), ~is_empty(source.sizes))),
                "the offset of an empty view is not modelled; pass storage_offset",
            )
    else:
        offset = call.at_least(0, storage_offset, "the offset")
    view = Geometry(shape.sizes, shape.strides, offset, positive=shape.positive)
    last, available = view.last, input._storage._size(call.known, input.element_size())
    call.require(
        any_of((is_empty(view.sizes), compare(last, "<", available))),
        "it reaches the address {} in a storage of {} elements",
        last,
        available,
    )
    return call.new(view)
