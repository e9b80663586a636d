"""The rows that make and move block pointers, and that make and use tensor descriptors."""

from dataclasses import replace

from symshape_solver import FALSE, TRUE, all_of, any_of, compare

from ....errors import InvalidError
from .. import integers
from ..constexprs import same_element
from ..dtypes import BOOL, INT32, INT64, FloatType, IntType
from ..operators import expect_integers, held, pointee, resolved
from ..reading import Reading
from ..shapes import check_shape
from ..tiles import check_aligned, check_descriptor, lanes_of
from ..values import (
    NONE,
    Data,
    Integer,
    Ints,
    Items,
    Pointers,
    Text,
    Tiled,
    Unknown,
    Value,
    described,
    leaves,
)
from .memory import atomic, load, padding_of, store
from .table import Unexpected, int_of, listed, row, shape_from

_REMOVED_IN = (3, 9)
_ZERO_PADDING = Text("zero")
_WORDS = ("int32", "uint32", "int64", "uint64")
_DTYPES_OF_ATOMICS = {
    "add": ("int32", "uint32", "uint64", "float16", "bfloat16", "float32"),
    **dict.fromkeys(("max", "min"), (*_WORDS, "float16", "bfloat16")),
    **dict.fromkeys(("and", "or", "xor"), _WORDS),
}


def _base(r: Reading, base: Value) -> Pointers:
    if not isinstance(base, Pointers) or base.shape:
        raise InvalidError(f"expected one pointer as the base, not {described(base)}")
    if pointee(r, base) in (None, BOOL):  # The versions differ on what a block of bools loads.
        raise Unexpected
    return base


def _scalars(r: Reading, values: Value, rank: int, role: str) -> list[Ints]:
    items = listed(values)
    if len(items) != rank:
        raise InvalidError(f"a block of rank {rank} needs as many {role}, not {len(items)}")
    expect_integers(r, *items)
    scalars = []
    for item in items:
        scalar = held(r, item)
        if not isinstance(scalar, Ints):
            raise InvalidError(f"the {role} must be integers, not {described(item)}")
        if scalar.shape:
            raise Unexpected
        scalars.append(scalar)
    return scalars


def _wide(r: Reading, scalars: list[Ints]) -> tuple[Ints, ...]:
    return tuple(integers.cast(r, scalar, INT64) for scalar in scalars)


def _offsets(r: Reading, values: Value, rank: int, *, is_descriptor: bool) -> tuple[Ints, ...]:
    """They must be int32, but for a block pointer from 3.8 on."""
    offsets = _scalars(r, values, rank, "offsets")
    for element in (offset.element for offset in offsets):
        if not (element.is_int32 or element == INT64):
            raise Unexpected
        is_wide = TRUE if element == INT64 else ~element.narrow
        if is_wide is not FALSE and (is_descriptor or not r.case.is_at_least((3, 8))):
            r.forbid(is_wide, "an offset of a block is an int64; add `.to(tl.int32)`")
    return _wide(r, offsets)


@row("tl.make_block_ptr")
def make_block_ptr(
    r: Reading,
    base: Value,
    shape: Value,
    strides: Value,
    offsets: Value,
    block_shape: Value,
    order: Value,
) -> Value:
    if r.case.versions[0] >= _REMOVED_IN and not r.case.has_other_versions:
        r.forbid(TRUE, "from 3.9 on, Triton has no block pointers")
    elif r.case.versions[-1] >= _REMOVED_IN:
        r.take_as_given("Triton is older than 3.9, which has no block pointers")
    block = shape_from(r, block_shape)
    check_shape(r, block, "a size of a block")
    rank = len(block)
    if not rank or sorted(int_of(r, at, "an axis") for at in listed(order)) != list(range(rank)):
        raise InvalidError(f"`order` must have each axis of a block of rank {rank} once")
    extents = _wide(r, _scalars(r, shape, rank, "sizes"))
    steps = _wide(r, _scalars(r, strides, rank, "strides"))
    corner = _offsets(r, offsets, rank, is_descriptor=False)
    return Tiled(_base(r, base), extents, steps, corner, block)


@row("tl.advance", is_method=True)
def advance(r: Reading, base: Value, offsets: Value) -> Value:
    if not isinstance(base, Tiled) or base.is_descriptor:
        raise InvalidError(f"expected a block pointer, not {described(base)}")
    steps = _offsets(r, offsets, len(base.block), is_descriptor=False)
    moved = (integers.binary(r, "+", *pair) for pair in zip(base.offsets, steps, strict=True))
    return replace(base, offsets=tuple(moved))


@row("tl.make_tensor_descriptor")
def make_tensor_descriptor(
    r: Reading,
    base: Value,
    shape: Value,
    strides: Value,
    block_shape: Value,
    padding_option: Value = _ZERO_PADDING,
) -> Value:
    pointer, block = _base(r, base), shape_from(r, block_shape)
    if len(pointer.targets) > 1 or not isinstance(padding_option, Text) or not padding_option.value:
        raise Unexpected
    padding_of(r, pointer, padding_option)
    sizes = _scalars(r, shape, len(block), "sizes")
    extents = _wide(r, [integers.cast(r, size, INT32) for size in sizes])
    steps = _wide(r, _scalars(r, strides, len(block), "strides"))
    if steps and not isinstance(resolved(r, listed(strides)[-1]), Integer):
        raise InvalidError("the last stride of a descriptor must be the constexpr 1")
    descriptor = Tiled(pointer, extents, steps, (), block, padding_option.value)
    check_descriptor(r, descriptor)
    return descriptor


def _block_at(r: Reading, desc: Value, offsets: Value, *, writes: bool) -> tuple[Value, Value]:
    """Return the addresses and the mask. A descriptor checks every axis."""
    for leaf in leaves(desc, offsets):
        if isinstance(leaf, Unknown):
            return leaf, leaf
    if not (isinstance(desc, Tiled) and desc.is_descriptor and isinstance(offsets, Items)):
        raise Unexpected
    rank = len(desc.block)
    corner = _offsets(r, offsets, rank, is_descriptor=True)
    check_aligned(r, desc.base, corner[-1].number, "a block starts at column {}")
    # The hardware does not promise to clip these, and it sees the corner of a dead block too.
    unclipped = [compare(extent.number, "<", 0) for extent in desc.extents]
    unclipped += [compare(offset.number, "<", 0) for offset in corner if writes]
    if not r.variables.evident(~any_of(unclipped)):
        fails = r.flag(r.cause("a descriptor with a negative size, or a store below its start,"))
        r.violate(all_of((fails, any_of(unclipped))), "a descriptor cannot clip this block")
    return lanes_of(r, desc, corner, range(rank))


@row("descriptor.load", "tl.load_tensor_descriptor", on_unknown="own")
def load_block(r: Reading, desc: Value, offsets: Value) -> Value:
    pointers, mask = _block_at(r, desc, offsets, writes=False)
    if not isinstance(desc, Tiled):
        return load(r, pointers, mask)
    return load(r, pointers, mask, padding_of(r, desc.base, Text(desc.padding or "")))


def _check_block(desc: Value, value: Value) -> None:
    """A descriptor does not broadcast what it writes."""
    if not isinstance(desc, Tiled) or isinstance(value, Unknown):
        return
    if not isinstance(value, Ints | Data) or value.shape != desc.block:
        raise Unexpected


@row("descriptor.store", "tl.store_tensor_descriptor", on_unknown="own")
def store_block(r: Reading, desc: Value, offsets: Value, value: Value) -> Value:
    _check_block(desc, value)
    pointers, mask = _block_at(r, desc, offsets, writes=True)
    return store(r, pointers, value, mask)


def _atomic(name: str, dtypes: tuple[str, ...]) -> None:
    @row(f"descriptor.atomic_{name}", on_unknown="own")
    def update_block(r: Reading, desc: Value, offsets: Value, value: Value) -> Value:
        _check_block(desc, value)
        element = pointee(r, desc.base) if isinstance(desc, Tiled) else None
        if isinstance(element, IntType | FloatType):
            if element.name and element.name not in dtypes:
                r.forbid(TRUE, f"a descriptor's `atomic_{name}` takes only {', '.join(dtypes)}")
            if isinstance(value, Ints | Data) and same_element(r, value.element, element) is FALSE:
                raise Unexpected  # Unlike a store, it does not cast.
        pointers, mask = _block_at(r, desc, offsets, writes=True)
        atomic(r, pointers, value, mask)
        return NONE


for _name, _dtypes in _DTYPES_OF_ATOMICS.items():
    _atomic(_name, _dtypes)
