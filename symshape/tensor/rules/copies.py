"""Copies, and the operators that copy only if they must."""

from typing import Any

from symshape_solver import ONE, TRUE, product

from ...symbolic.values import sym_int
from ..call import Call
from ..devices import is_device
from ..dtypes import SHORT_NAMES, as_dtype
from ..geometry import Geometry, packed
from ..reasoning.context import unpacked
from ..registry import decomposition, named, shape_rule
from ..strides.formats import format_name, format_order, is_contiguous_in, suggests_channels_last
from ..strides.ordering import preserved_geometry
from ..tensor import SymTensor


def copy_geometry(call: Call, source: Geometry, memory_format: str) -> Geometry:
    if memory_format == "preserve":
        return preserved_geometry(call, source)
    return packed(source.sizes, format_order(call, memory_format, source.rank))


@shape_rule
def clone(input: SymTensor, *, memory_format: object = None) -> SymTensor:
    call = Call("clone", input)
    return call.new(copy_geometry(call, input._geometry, format_name(memory_format, "preserve")))


@shape_rule
def contiguous(input: SymTensor, memory_format: object = None) -> SymTensor:
    """It is the tensor itself at the sizes where it has the format, and a copy at the others."""
    call, source = Call("contiguous", input), input._geometry
    name = format_name(memory_format, "contiguous")
    copy = packed(source.sizes, format_order(call, name, source.rank))
    if source.strides == copy.strides:
        return input
    has_format = call.known.settle(is_contiguous_in(input.meta, name)._condition)
    if has_format is TRUE:
        return input
    # Where it has the format, it has the copy's strides on each long dimension.
    view = Geometry(source.sizes, copy.strides, source.offset, source.exact_recipe, source.positive)
    return call.view_or_copy(has_format, view, copy)


@shape_rule
def to(
    input: SymTensor,
    *targets: Any,
    dtype: object = None,
    device: object = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: object = None,
) -> SymTensor:
    """As in PyTorch, a tensor whose strides merely suggest the memory format is not copied."""
    call, source = Call("to", input), input._geometry
    flags = [target for target in targets if isinstance(target, bool)]  # non_blocking, then copy
    copy = copy or any(flags[1:])
    for target in targets[: len(targets) - len(flags)]:
        if isinstance(target, SymTensor):
            dtype, device = target.dtype, target.device
        elif is_device(target):
            device = target
        else:
            dtype = as_dtype(target)
    dtype, keys = as_dtype(dtype, input.dtype), call.on(device or input.device)
    name = format_name(memory_format, "preserve")
    moves = keys != input.key_set or call.device_index != input._storage._device_index
    must_copy = copy or moves or dtype != input.dtype
    if name == "preserve" and not must_copy:
        return input
    geometry = copy_geometry(call, source, name)
    if must_copy:
        return call.new(geometry, dtype, keys)
    suggested = suggests_channels_last(call, source)
    kept = call.known.settle(~suggested if name == "contiguous" else suggested)
    return input if kept is TRUE else call.view_or_copy(kept, source, geometry)


@decomposition
def type_as(input: SymTensor, other: SymTensor) -> Any:
    return input.to(other)


def _define_conversion(name: str, target: str) -> None:
    def conversion(input: SymTensor, *, memory_format: object = None) -> Any:
        return input.to(target, memory_format=memory_format)

    decomposition(named(name, conversion))


for _name in (*SHORT_NAMES, "bfloat16", "bool", "cpu", "cuda"):
    _define_conversion(_name, SHORT_NAMES.get(_name, _name))


@shape_rule
def repeat(input: SymTensor, *counts: Any, repeats: Any = None) -> SymTensor:
    call, sizes = Call("repeat", input), input._geometry.sizes
    times = call.sizes(counts if repeats is None else repeats)
    if len(times) < len(sizes):
        raise call.error(f"it needs at least {len(sizes)} counts, not {len(times)}")
    return call.new(packed(tuple(map(product, (ONE,) * (len(times) - len(sizes)) + sizes, times))))


@decomposition
def tile(input: SymTensor, *counts: Any, dims: Any = None) -> Any:
    times = unpacked(counts if dims is None else dims)
    return input.repeat([1] * (input.ndim - len(times)) + list(times))


@decomposition
def repeat_interleave(
    input: SymTensor, repeats: Any, dim: int | None = None, *, output_size: Any = None
) -> Any:
    call = Call("repeat_interleave", input)
    times = sym_int(call.at_least(0, repeats, "the number of repeats"), call.env)
    source = input.flatten() if dim is None else input
    at = 0 if dim is None else call.existing_dim(dim)
    sizes = list(source.sizes)
    if output_size is not None:
        stated = call.integer(output_size, "the output size")
        call.require_equal(stated, (sizes[at] * times)._poly, "the output size is {}, not {}")
    repeated = source.unsqueeze(at + 1).expand(*sizes[: at + 1], times, *sizes[at + 1 :])
    return repeated.clone(memory_format="contiguous").flatten(at, at + 1)


@decomposition
def flip(input: SymTensor, *order: Any, dims: Any = None) -> Any:
    Call("flip", input).dims(order if dims is None else dims, input.ndim)
    return input.empty_like()


def _define_triangle(name: str) -> None:
    def triangle(input: SymTensor, diagonal: Any = 0) -> SymTensor:
        call = Call(name, input)
        call.integer(diagonal, "the diagonal")
        if input.ndim < 2:
            raise call.error("the rank is below 2")
        return call.new(packed(input._geometry.sizes))

    shape_rule(named(name, triangle))


for _name in ("tril", "triu"):
    _define_triangle(_name)
