"""Block pointers and tensor descriptors. An access through one is a plain access with a mask.

Lane `k` of an axis has the coordinate `offset + k`, which is multiplied by its stride in 64 bits.
Where the axis is checked, the lane is live only if that coordinate is from 0 to below the extent.
"""

from collections.abc import Container, Sequence

from symshape_solver import TRUE, ZERO, Poly, all_of, any_of, compare, constant, remainder

from ...errors import InvalidError
from . import integers
from .dtypes import BOOL, INT32, INT64, bytes_in
from .operators import binary, pointee
from .reading import Reading
from .shapes import check_shape
from .values import HostDescriptor, Ints, Pointers, Tiled, Unknown, Value, hazards_of

ALIGNMENT = 16  # bytes, for the hardware that follows a descriptor
_MAX_DESCRIPTOR_RANK = 5
_WIDEST_ELEMENT = 8  # bytes


def lanes_of(
    r: Reading, tiled: Tiled, offsets: Sequence[Ints], checked: Container[int]
) -> tuple[Pointers, Ints]:
    """Return the addresses of the block at these offsets, and their mask."""
    block, pointers, mask = tiled.block, tiled.base, Ints(TRUE, BOOL, tiled.block)
    for axis, lane in enumerate(r.variables.lanes(block)):
        at = integers.binary(r, "+", offsets[axis], Ints(lane, INT64, block))
        moved = binary(r, "+", pointers, integers.binary(r, "*", at, tiled.strides[axis]))
        assert isinstance(moved, Pointers)
        pointers = moved
        if axis in checked:
            at, extent = (integers.exact(r, side) for side in (at, tiled.extents[axis]))
            ends = compare(at.number, ">=", 0), compare(at.number, "<", extent.number)
            needed = (end for end in ends if not r.variables.evident(end))
            mask = Ints(all_of((mask.truth, *needed)), BOOL, block, hazards_of(mask, at, extent))
    return pointers, mask


def from_the_host(r: Reading, base: Value, given: HostDescriptor) -> Value:
    """The launcher passes its sizes as int32, and its strides as int64."""
    assert isinstance(base, Pointers)
    if pointee(r, base) == BOOL or given.padding not in ("zero", "nan"):
        return Unknown(r.cause("this descriptor"))
    sizes = (integers.result(r, size, INT32, (), ()) for size in given.extents)
    extents = tuple(integers.cast(r, size, INT64) for size in sizes)
    strides = tuple(integers.result(r, stride, INT64, (), ()) for stride in given.strides)
    descriptor = Tiled(base, extents, strides, (), given.block, given.padding)
    check_descriptor(r, descriptor)
    return descriptor


def check_descriptor(r: Reading, descriptor: Tiled) -> None:
    """State what Triton and the hardware ask of a new descriptor."""
    base, block = descriptor.base, descriptor.block
    if not 1 <= len(block) <= _MAX_DESCRIPTOR_RANK:
        raise InvalidError(f"a descriptor has 1 to {_MAX_DESCRIPTOR_RANK} dimensions")
    check_shape(r, block, "a size of a descriptor's block")
    last = descriptor.strides[-1].number
    r.require(compare(last, "==", 1), "the last stride of a descriptor is {}, and not 1", last)
    (target,) = base.targets
    name = r.memory.pointers[target]
    r.take_as_given(f"the storage of `{name}` is aligned to {ALIGNMENT} bytes")
    start = r.memory.views[name].offset + base.offset
    check_aligned(r, base, start, "a descriptor starts at element {}")
    for stride in descriptor.strides[:-1]:
        check_aligned(r, base, stride.number, "a descriptor has a stride of {}")
    check_aligned(r, base, block[-1], "the last size of a descriptor's block is {}")


def check_aligned(r: Reading, base: Pointers, elements: Poly, what: str) -> None:
    """With no dtype, only what fails for every size of element is sure to be a fault."""

    def misses(size: int) -> Poly:
        return remainder(elements, constant(ALIGNMENT // size))

    if size := bytes_in(pointee(r, base)):
        fault = compare(misses(size), "!=", ZERO)
    else:
        name = r.memory.pointers[min(base.targets)]
        is_narrow = r.variables.uniform_flag(f"the size of the elements of `{name}`")
        if_narrow = all_of((is_narrow, compare(misses(1), "!=", ZERO)))
        fault = any_of((compare(misses(_WIDEST_ELEMENT), "!=", ZERO), if_narrow))
    r.violate(fault, f"{what}, which is not a multiple of {ALIGNMENT} bytes", elements)
