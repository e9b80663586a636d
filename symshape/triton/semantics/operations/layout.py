"""Programs, lanes, ranges, and the operations that make or rearrange a block."""

from symshape_solver import ONE, ZERO, compare

from ....errors import InvalidError
from .. import blocks
from ..data import lost, shape_of
from ..dtypes import INT32
from ..integers import result
from ..operators import convert
from ..reading import Reading
from ..shapes import check_shape, numel
from ..values import (
    NO,
    NONE,
    Integer,
    Ints,
    Items,
    Iterations,
    Nothing,
    Pointers,
    Shape,
    Type,
    Value,
)
from .table import Unexpected, block_of, bool_of, int_of, listed, row, shape_from, type_of

_ZERO, _ONE = Integer.of(0), Integer.of(1)


def _grid_axis(r: Reading, axis: Value) -> int:
    number = int_of(r, axis, "a grid's axis")
    if not 0 <= number <= 2:
        raise InvalidError("a grid's axis is 0, 1 or 2")
    return number


@row("tl.program_id")
def program_id(r: Reading, axis: Value) -> Value:
    return Ints((*r.variables.programs, ZERO, ZERO, ZERO)[_grid_axis(r, axis)], INT32)


@row("tl.num_programs")
def num_programs(r: Reading, axis: Value) -> Value:
    return Ints((*r.variables.grid, ONE, ONE, ONE)[_grid_axis(r, axis)], INT32)


@row("tl.arange")
def arange(r: Reading, start: Value, end: Value) -> Value:
    first, stop = shape_from(r, start, end)
    size = stop - first
    if not size.terms and size.constant < 1:
        raise InvalidError("the end of an `arange` must be above its start")
    check_shape(r, (size,), "the length of an `arange`")
    r.forbid(compare(first, "<", 0), "an `arange` starts at {}, below 0", first)
    r.forbid(compare(stop, ">=", 2**31), "an `arange` ends at {}, past int32", stop)
    return result(r, first + r.variables.lanes((size,))[0], INT32, (size,), ())


def _iterations(first: Value, second: Value, step: Value, *, is_static: bool) -> Iterations:
    start, stop = (_ZERO, first) if isinstance(second, Nothing) else (first, second)
    return Iterations(start, stop, _ONE if isinstance(step, Nothing) else step, is_static)


@row("range", "tl.range", on_unknown="own")
def loop_range(
    r: Reading,
    arg1: Value,
    arg2: Value = NONE,
    step: Value = NONE,
    num_stages: Value = NONE,
    loop_unroll_factor: Value = NONE,
    disallow_acc_multi_buffer: Value = NO,
    flatten: Value = NO,
    warp_specialize: Value = NO,
    disable_licm: Value = NO,
) -> Value:
    return _iterations(arg1, arg2, step, is_static=False)


@row("tl.static_range")
def static_range(r: Reading, arg1: Value, arg2: Value = NONE, step: Value = NONE) -> Value:
    return _iterations(arg1, arg2, step, is_static=True)


def _filled(r: Reading, shape: Shape, value: Value, dtype: Type) -> Value:
    check_shape(r, shape, "a size of a block")
    return blocks.spread(r, block_of(r, convert(r, value, dtype)), shape)


@row("tl.full")
def full(r: Reading, shape: Value, value: Value, dtype: Value) -> Value:
    if shape_of(r, value):
        raise Unexpected
    return _filled(r, shape_from(r, shape), value, type_of(dtype))


@row("tl.zeros")
def zeros(r: Reading, shape: Value, dtype: Value) -> Value:
    return full(r, shape, _ZERO, dtype)


@row("tl.zeros_like")
def zeros_like(r: Reading, input: Value) -> Value:
    block = block_of(r, input)
    if isinstance(block, Pointers):
        raise Unexpected
    return _filled(r, block.shape, _ZERO, Type(block.element))


def _sizes(given: tuple[Value, ...], named: Value) -> tuple[Value, ...]:
    if given and not isinstance(named, Nothing):
        raise Unexpected
    return listed(*given) if isinstance(named, Nothing) else listed(named)


@row("tl.broadcast_to", is_method=True)
def broadcast_to(r: Reading, input: Value, *sizes: Value, shape: Value = NONE) -> Value:
    target = shape_from(r, *_sizes(sizes, shape))
    check_shape(r, target, "a size of a block")
    return blocks.spread(r, block_of(r, input), target)


@row("tl.broadcast", on_unknown="total")
def broadcast(r: Reading, input: Value, other: Value) -> Value:
    shape = shape_of(r, input, other)
    return Items(tuple(blocks.spread(r, block_of(r, side), shape) for side in (input, other)))


@row("tl.expand_dims", on_unknown="total", is_method=True)
def expand_dims(r: Reading, input: Value, axis: Value) -> Value:
    return blocks.expanded(r, block_of(r, input), [int_of(r, at, "an axis") for at in listed(axis)])


@row("tl.permute", "tl.trans", on_unknown="total", is_method=True)
def permute(r: Reading, input: Value, *axes: Value, dims: Value = NONE) -> Value:
    """With no axes, the last two change places."""
    block = block_of(r, input)
    order = [int_of(r, axis, "an axis") for axis in _sizes(axes, dims)]
    return blocks.permuted(r, block, order or [*range(len(block.shape) - 2), -1, -2])


@row("tl.reshape", is_method=True)
def reshape(
    r: Reading, input: Value, *sizes: Value, shape: Value = NONE, can_reorder: Value = NO
) -> Value:
    block = blocks.reshaped(r, block_of(r, input), shape_from(r, *_sizes(sizes, shape)))
    if bool_of(r, can_reorder):
        return lost(r, r.cause("a `reshape` that can reorder"), block)
    return block


@row("tl.ravel", on_unknown="total", is_method=True)
def ravel(r: Reading, x: Value, can_reorder: Value = NO) -> Value:
    return reshape(r, x, Integer(numel(block_of(r, x).shape)), can_reorder=can_reorder)
