"""`x[index]` and `x[index] = value`.

Integers, slices, None and `...` make a view first. Tensors, lists and bools then pick elements of
that view. They broadcast to one shape, which takes the place of their dimensions if those are
adjacent, and else comes first. A mask counts as one list of positions for each of its dimensions.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

from symshape_solver import ONE, ZERO, Poly, any_of, compare, constant

from ...dtypes import Category
from ...errors import LimitError
from ...layout.meta import MAX_RANK
from ...symbolic.values import SymInt, sym_int
from .. import dtypes
from ..call import Call
from ..errors import OutOfRangeError, ShapeError
from ..geometry import Dims, Geometry, Recipe, is_empty, numel, packed
from ..memory.writes import check_source
from ..reasoning.cases import SizeCase
from ..registry import decomposition, in_place_rule, shape_rule
from ..strides.broadcasting import broadcast, expanded, require_broadcasts_to
from ..strides.ordering import elementwise_geometry, preserved_geometry
from ..strides.regrouping import viewed_strides
from ..tensor import SymTensor
from .elementwise import number_dtype
from .gathering import size_from_data
from .indexing import require_inside

_MASKS, _POSITIONS = ("bool", "uint8"), ("int32", "int64")
_LONGEST_TUPLE = 31  # PyTorch reads a list of lists as a tuple of them, up to this length
_SEQUENCES = (list, tuple, range)


@decomposition
def getitem(input: SymTensor, index: Any) -> Any:
    """This is `input[index]`."""
    view, indices = _sliced(input, index)
    if indices:
        return view.index(indices)
    return input.alias() if view is input else view


@decomposition
def setitem(input: SymTensor, index: Any, value: Any) -> None:
    """This is `input[index] = value`. The value may have extra leading sizes of 1."""
    if index is False:
        return
    view, indices = _sliced(input, None if index is True else index)
    rank = view.ndim
    if indices:
        given = [index for index in indices if index is not None]
        rank += max(1 if i._dtype in _MASKS else i.ndim for i in given) - sum(map(_width, given))
    while isinstance(value, SymTensor) and value.ndim > max(rank, 0):
        call, size = Call("setitem", view, value, any_device=True), value._geometry.sizes[0]
        call.require(compare(size, "==", 1), "the value's extra size {} is not 1", size)
        value = value.select(0, 0)
    if indices:
        view.index_put_(indices, value)
    else:
        view.copy_(value)


@shape_rule
def index(input: SymTensor, indices: Sequence[SymTensor | None]) -> SymTensor:
    """There is a tensor of indices, or None, for each of the leading dimensions."""
    call = _call("index", input, indices)
    picking = _picking(call, input, indices, counts_masks=True)
    source, sizes = input._geometry, picking.sizes
    before, after = picking.before, picking.after

    def spread(strides: Dims) -> Dims:
        picked = (ZERO,) * len(picking.shape)
        return (*(strides[dim] for dim in before), *picked, *(strides[dim] for dim in after))

    # The result is laid out as an elementwise one, of the tensor and its indices.
    restrided = source.restrided(sizes, spread)
    operands = [Geometry(sizes, restrided.strides, ZERO, restrided.recipe, positive=False)]
    for geometry, dtype in picking.indices:
        wide = expanded(call, geometry, picking.shape)
        wide = preserved_geometry(call, wide) if dtype == "int32" else wide
        operands.append(_padded(wide, len(before), len(after)))
    return call.new(elementwise_geometry(call, sizes, operands))


@in_place_rule
def index_put_(
    input: SymTensor, indices: Sequence[SymTensor | None], values: Any, accumulate: bool = False
) -> SymTensor:
    """Which elements it writes is data, so it counts as a write to all of them."""
    sources = [values] if isinstance(values, SymTensor) else []
    call = _call("index_put_", input, indices, *sources)
    picking = _picking(call, input, indices, counts_masks=False)
    given = [index for index in indices if index is not None]
    if sources:
        _require_fit(call, picking, values, given)
    else:
        number_dtype(call.name, values)
    for source in (*given, *sources):
        check_source(call.name, input, source, is_elementwise=False)
    return input


@decomposition
def index_put(
    input: SymTensor, indices: Sequence[SymTensor | None], values: Any, accumulate: bool = False
) -> Any:
    return input.clone().index_put_(indices, values, accumulate)


# The view


def _sliced(input: SymTensor, index: Any) -> tuple[SymTensor, list[SymTensor | None]]:
    """Return the view, and the indices into it as `index` takes them."""
    items = [_unwrapped(item) for item in (index if _is_several(index) else (index,))]
    used = sum(map(_width, items))
    if used > input.ndim:
        raise Call("getitem", input).error(f"{used} indices are too many", kind=OutOfRangeError)
    if sum(item is ... for item in items) > 1:
        raise Call("getitem", input).error("only one `...` is allowed", kind=OutOfRangeError)
    view, dim, covered = input, 0, 0
    indices: list[SymTensor | None] = []
    for item in items:
        if item is ...:
            dim += input.ndim - used
        elif item is None:
            view, dim = view.unsqueeze(dim), dim + 1
        elif isinstance(item, slice):
            if not (item.start is None and item.stop is None and item.step is None):
                view = view.slice(dim, item.start, item.stop, item.step)
            dim += 1
        elif not isinstance(item, (SymTensor, bool, *_SEQUENCES)):
            view = view.select(dim, item)
        elif isinstance(item, SymTensor) and not item.ndim and item._dtype not in _MASKS:
            view = view.select(dim, _position_from_data(view, dim, item))
        else:
            if not _width(item):  # a truth value picks from a new dimension of size 1
                view = view.unsqueeze(dim)
                item = item[None] if isinstance(item, SymTensor) else [item]
            tensors = [item] if isinstance(item, SymTensor) else _listed(view, dim, item)
            indices += [*[None] * (dim - covered), *tensors]
            dim = covered = dim + sum(map(_width, tensors))
    return view, indices


def _is_several(index: Any) -> bool:
    if not isinstance(index, list) or len(index) > _LONGEST_TUPLE:
        return isinstance(index, tuple)
    nested = (SymTensor, slice, *_SEQUENCES)
    return any(i is None or i is ... or isinstance(_unwrapped(i), nested) for i in index)


def _unwrapped(item: Any) -> Any:
    """A NumPy array is read as a list."""
    return item.tolist() if type(item).__name__ == "ndarray" else item


def _width(item: Any) -> int:
    """Count the dimensions of the tensor that this item indexes."""
    if isinstance(item, SymTensor):
        return item.ndim if item._dtype in _MASKS else 1
    if isinstance(item, _SEQUENCES):
        shape, leaves = _flattened(item)
        return len(shape) if _is_mask(leaves) else 1
    return int(not (item is None or item is ... or isinstance(item, bool)))


def _position_from_data(view: SymTensor, dim: int, index: SymTensor) -> SymInt:
    """As in PyTorch, a tensor of rank 0 selects a view. Its offset is then data."""
    call, size = Call("getitem", view, index, any_device=True), view._geometry.sizes[dim]
    if dtypes.category(index._dtype) != Category.INTEGER:
        raise call.error(f"an index must be an integer, not {index.dtype}", kind=OutOfRangeError)
    problem = "no index lies in a dimension of size {}"
    call.require(compare(size, ">", 0), problem, size, kind=OutOfRangeError)
    position = size_from_data(call, size - 1)
    return sym_int(position, call.env)


def _listed(view: SymTensor, dim: int, values: Any) -> list[SymTensor]:
    """Make the indices that a list stands for. Its values are known, so they are checked."""
    call, (shape, leaves) = Call("getitem", view), _flattened(values)
    if _is_mask(leaves):
        _require_mask_fits(call, tuple(map(constant, shape)), dim)
        return [SymTensor.empty(sum(leaves), dtype="int64")] * len(shape)
    size = view._geometry.sizes[dim]
    numbers = [int(leaf) for leaf in leaves if isinstance(leaf, Integral)]
    others = [leaf for leaf in leaves if not isinstance(leaf, Integral) and not _is_position(leaf)]
    for leaf in (*([max(numbers), min(numbers)] if numbers else ()), *others):
        require_inside(call, call.integer(leaf, "an index"), size, dim)
    return [SymTensor.empty(shape, dtype="int64")]


def _flattened(values: Any) -> tuple[list[int], list[Any]]:
    """Return the shape of nested lists, and their values. A range's ends stand for all of it."""
    if isinstance(values, range):
        return [len(values)], [*values[:1], *values[-1:]]
    shape, level = list[int](), [values]
    while nested := [item for item in level if isinstance(item, _SEQUENCES)]:
        if len(nested) < len(level) or len({len(item) for item in nested}) > 1:
            raise ShapeError("getitem: the lists of an index differ in length")
        if len(shape) == MAX_RANK:
            raise LimitError(f"getitem: the lists of an index nest more than {MAX_RANK} deep")
        shape.append(len(nested[0]))
        level = [inner for item in nested for inner in item]
    return shape, level


def _is_mask(leaves: list[Any]) -> bool:
    return bool(leaves) and all(isinstance(leaf, bool) for leaf in leaves)


def _is_position(leaf: Any) -> bool:
    return isinstance(leaf, SymTensor) and not leaf.ndim and leaf._dtype in _POSITIONS


# Picking elements


class _Picking(NamedTuple):
    """The result has the dimensions `before`, then the indices' `shape`, and then those `after`."""

    indices: list[tuple[Geometry, str]]
    before: list[int]
    shape: Dims
    after: list[int]
    sizes: Dims


def _call(name: str, input: SymTensor, indices: Any, *values: SymTensor) -> Call:
    """The indices may be on the CPU, wherever the tensor is."""
    if not isinstance(indices, list | tuple):
        raise TypeError(f"{name}: the indices must be a tuple, not {type(indices).__name__}")
    given = [index for index in indices if index is not None]
    call = Call(name, input, *given, *values, any_device=True)
    if not given:
        raise call.error("it needs at least one tensor of indices", kind=OutOfRangeError)
    call.keys = Call(name, input, *values, *[i for i in given if i.device != "cpu"]).keys
    return call


def _picking(
    call: Call, input: SymTensor, indices: Sequence[SymTensor | None], *, counts_masks: bool
) -> _Picking:
    """Unless it `counts_masks`, each mask is taken to have as many true elements as fit."""
    sizes, dim = input._geometry.sizes, 0
    if (used := sum(1 if index is None else _width(index) for index in indices)) > len(sizes):
        raise call.error(f"{used} indices are too many", kind=OutOfRangeError)
    by_dim: dict[int, tuple[Geometry, str]] = {}
    unchecked: list[Poly] = []
    for index in indices:
        if index is None:
            dim += 1
        elif index._dtype in _POSITIONS:
            unchecked.append(sizes[dim])
            by_dim[dim], dim = (index._geometry, index._dtype), dim + 1
        elif index._dtype in _MASKS and index.ndim:
            _require_mask_fits(call, index._geometry.sizes, dim)
            count = size_from_data(call, numel(index._geometry.sizes)) if counts_masks else ONE
            by_dim |= dict.fromkeys(range(dim, dim + index.ndim), (packed((count,)), "int64"))
            dim += index.ndim
        else:
            problem = f"the indices must be int32, int64 or a mask, not {index.dtype}"
            raise call.error(problem, kind=OutOfRangeError)
    shape = broadcast(call, [geometry.sizes for geometry, _ in by_dim.values()])
    for size in unchecked:
        is_possible = any_of((compare(size, ">", 0), is_empty(shape)))
        problem = "no index lies in a dimension of size {}"
        call.require(is_possible, problem, size, kind=OutOfRangeError)
    first = min(by_dim) if max(by_dim) - min(by_dim) < len(by_dim) else 0
    kept = [dim for dim in range(len(sizes)) if dim not in by_dim]
    before, after = kept[:first], kept[first:]
    result = (*(sizes[dim] for dim in before), *shape, *(sizes[dim] for dim in after))
    if len(result) > MAX_RANK:
        raise LimitError(f"{call.name}: the rank is {len(result)}; the limit is {MAX_RANK}")
    return _Picking(list(by_dim.values()), before, shape, after, result)


def _require_mask_fits(call: Call, mask: Dims, first: int) -> None:
    for dim, size in enumerate(mask, first):
        actual = call.tensors[0]._geometry.sizes[dim]
        problem = f"the mask has the size {{}}, and dimension {dim} has {{}}"
        call.require(compare(size, "==", actual), problem, size, actual, kind=OutOfRangeError)


def _padded(index: Geometry, before: int, after: int) -> Geometry:
    """Reshape it to the result's rank, with sizes of 1 on either side."""
    sizes = (*[ONE] * before, *index.sizes, *[ONE] * after)
    if index.is_plain:
        return packed(sizes)

    def exact(case: SizeCase, strides: Dims) -> Dims:
        return viewed_strides(case, index.sizes, strides, sizes)

    strides = (*[ZERO] * before, *index.strides, *[ZERO] * after)
    return Geometry(sizes, strides, ZERO, Recipe(exact, (index,)), index.positive)


def _require_fit(call: Call, picking: _Picking, values: SymTensor, given: list[SymTensor]) -> None:
    sizes, target = values._geometry.sizes, list(picking.sizes)
    masks = [index for index in given if index._dtype in _MASKS]
    is_fill = len(masks) == len(given) == 1 and all(size == ONE for size in sizes)
    if values._dtype != call.tensors[0]._dtype and not is_fill:
        raise call.error(f"the dtypes differ: {call.tensors[0].dtype} and {values.dtype}")
    counted = -1 - len(picking.after)
    if masks and target[counted] == ONE and len(sizes) >= -counted:
        target[counted] = sizes[counted]
    require_broadcasts_to(call, sizes, tuple(target))
