"""Operators that pick elements by indices or by a mask. Their results are new memory."""

from itertools import count
from typing import Any

from symshape_solver import ONE, ZERO, Poly, any_of, compare, constant

from ...guards.guard import caller
from ...symbolic.env import ShapeEnv
from ...symbolic.values import sym_bool
from ..call import Call
from ..errors import OutOfRangeError
from ..geometry import is_empty, numel, packed, replaced
from ..registry import decomposition, shape_rule
from ..strides.broadcasting import broadcast
from ..tensor import SymTensor
from .elementwise import require_mask


def _require_indices(call: Call, index: SymTensor) -> None:
    if index.dtype not in ("int32", "int64"):
        raise call.error(f"the indices must be int32 or int64, not {index.dtype}")


def _require_something_to_pick(call: Call, size: Poly, index: SymTensor) -> None:
    """The indices are data, but whatever they are, none lies in an empty dimension."""
    is_possible = any_of((compare(size, ">", 0), is_empty(index._geometry.sizes)))
    problem = "no index lies in a dimension of size {}"
    call.require(is_possible, problem, size, kind=OutOfRangeError)


@shape_rule
def index_select(input: SymTensor, dim: int, index: SymTensor) -> SymTensor:
    call = Call("index_select", input, index)
    _require_indices(call, index)
    if index.ndim > 1:
        raise call.error("the indices must have rank 0 or 1")
    sizes, count = input._geometry.sizes, numel(index._geometry.sizes)
    at = call.dim(dim, input.ndim)
    if not sizes:
        call.require_equal(count, ONE, "there are {} indices, and rank 0 takes {}")
        return call.new(packed(()))
    _require_something_to_pick(call, sizes[at], index)
    return call.new(packed(replaced(sizes, at, count)))


@shape_rule
def gather(input: SymTensor, dim: int, index: SymTensor) -> SymTensor:
    call, sizes = Call("gather", input, index), index._geometry.sizes
    _require_indices(call, index)
    at, limits = call.dim(dim, input.ndim), input._geometry.sizes or (ONE,)
    if max(index.ndim, 1) != len(limits):
        raise call.error("the indices must have the tensor's rank")
    _require_something_to_pick(call, limits[at], index)
    for other, (size, limit) in enumerate(zip(sizes or (ONE,), limits, strict=True)):
        if other != at:
            call.require(compare(size, "<=", limit), "the index size {} is over {}", size, limit)
    return call.new(packed(sizes))


@shape_rule
def embedding(
    input: SymTensor, weight: SymTensor, padding_idx: Any = None, *unused: Any, **options: Any
) -> SymTensor:
    """The other arguments, such as `max_norm`, do not change the shape."""
    call = Call("embedding", input, weight)
    _require_indices(call, input)
    if weight.ndim != 2:
        raise call.error("the weight must have rank 2")
    rows = weight._geometry.sizes[0]
    _require_something_to_pick(call, rows, input)
    if padding_idx is not None and (row := call.integer(padding_idx, "padding_idx")) != ZERO:
        for inside in (compare(row, "<", rows), compare(row, ">=", -rows)):
            call.require(inside, "padding_idx is {}, and there are {} rows", row, rows)
    return call.new(packed((*input._geometry.sizes, weight._geometry.sizes[1])), weight.dtype)


def size_from_data(call: Call, limit: Poly) -> Poly:
    """Declare a size that depends on the data. It has the range 0..limit, and no hint."""
    env = call.env = call.env or ShapeEnv()
    with env._lock:
        name = next(name for n in count() if (name := f"u{n}") not in env._facts.ranges)
        size = env.size(name, max=None if limit.terms else limit.constant)._poly
    if limit.terms:
        env._assume(sym_bool(compare(size, "<=", limit), env), caller())
    return size


@shape_rule
def nonzero(input: SymTensor, *, as_tuple: bool = False) -> Any:
    """As in PyTorch, the indices are stored one dimension after another."""
    call = Call("nonzero", input)
    found = size_from_data(call, numel(input._geometry.sizes))
    rank = max(input.ndim, 1) if as_tuple else input.ndim
    indices = call.new(packed((found, constant(rank)), (0, 1)), "int64")
    return indices.unbind(1) if as_tuple else indices


@decomposition
def argwhere(input: SymTensor) -> Any:
    return input.nonzero()


@shape_rule
def masked_select(input: SymTensor, mask: SymTensor) -> SymTensor:
    call = Call("masked_select", input, mask)
    require_mask(call, mask)
    sizes = broadcast(call, (input._geometry.sizes, mask._geometry.sizes))
    return call.new(packed((size_from_data(call, numel(sizes)),)))
