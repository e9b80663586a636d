"""Reductions, and the operators that pick elements. Their results are contiguous."""

from __future__ import annotations

from collections.abc import Callable, Collection
from itertools import count
from math import inf
from typing import Any, NamedTuple

from symshape_solver import ONE, ZERO, Poly, any_of, compare, constant

from ...guards.guard import caller
from ...symbolic.env import ShapeEnv
from ...symbolic.values import sym_bool
from .. import dtypes
from ..broadcasting import broadcast
from ..call import Call
from ..errors import OutOfRangeError
from ..geometry import Geometry, is_empty, numel, packed, replaced
from ..registry import decomposition, named, shape_rule
from ..tensor import SymTensor
from .elementwise import require_mask

_OF_ONE_DIMENSION = ("prod", "argmax", "argmin", "max", "min")


class ValuesAndIndices(NamedTuple):
    values: SymTensor
    indices: SymTensor


def reduced_dims(call: Call, dim: Any) -> Collection[int]:
    rank = call.tensors[0].ndim
    return (None if dim is None else call.dims(dim, rank)) or range(rank)


def reduced(call: Call, dim: Any, keepdim: bool, *, needs_elements: bool = False) -> Geometry:
    dims, sizes = reduced_dims(call, dim), list[Poly]()
    for at, size in enumerate(call.tensors[0]._geometry.sizes):
        if at not in dims or keepdim:
            sizes.append(ONE if at in dims else size)
        if at in dims and needs_elements:
            call.require(compare(size, ">", 0), f"dimension {at}, of size {{}}, is empty", size)
    return packed(tuple(sizes))


def accumulator(call: Call, dtype: str) -> str:
    return dtype if dtypes.category(dtype) >= dtypes.FLOAT else "int64"


def require_float(call: Call, dtype: str) -> str:
    if dtypes.category(dtype) < dtypes.FLOAT:
        raise call.error(f"it needs a floating dtype, not {dtype}")
    return dtype


def _require_dim_form(name: str, dim: Any) -> None:
    """As in PyTorch, some reductions take one dimension only."""
    if name in _OF_ONE_DIMENSION and isinstance(dim, list | tuple | range):
        raise TypeError(f"{name}: dim must be an int, not {type(dim).__name__}")


def _is_no_dims(dim: Any) -> bool:
    return isinstance(dim, list | tuple | range) and not dim


def _define(name: str, result: Callable[[Call, str], str], *, needs_elements: bool = False) -> None:
    def reduction(
        input: SymTensor,
        dim: Any = None,
        keepdim: bool = False,
        *,
        dtype: object = None,
    ) -> SymTensor:
        call = Call(name, input)
        _require_dim_form(name, dim)
        if name == "logsumexp" and _is_no_dims(dim) and input.ndim and not keepdim:
            raise call.error("it needs a dimension")
        if name in ("all", "any") and _is_no_dims(dim):  # the others then reduce every dimension
            geometry = packed(input._geometry.sizes)
        else:
            geometry = reduced(call, dim, keepdim, needs_elements=needs_elements)
        return call.new(geometry, dtypes.as_dtype(dtype) if dtype else result(call, input.dtype))

    shape_rule(named(name, reduction))


def _define_extreme(name: str, pairwise: str) -> None:
    def extreme(
        input: SymTensor, dim: Any = None, keepdim: bool = False, *, other: Any = None
    ) -> Any:
        if isinstance(other := dim if other is None else other, SymTensor):
            return getattr(input, pairwise)(other)
        call = Call(name, input)
        _require_dim_form(name, dim)
        geometry = reduced(call, dim, keepdim, needs_elements=True)
        values = call.new(geometry)
        return values if dim is None else ValuesAndIndices(values, call.new(geometry, "int64"))

    shape_rule(named(name, extreme))


def _define_spread(name: str) -> None:
    def spread(
        input: SymTensor,
        dim: Any = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: object = 1,
    ) -> SymTensor:
        call = Call(name, input)
        dtype = require_float(call, input.dtype)
        geometry = reduced(call, None if isinstance(dim, bool) else dim, keepdim)
        return call.new(geometry, dtypes.REAL_PART.get(dtype, dtype))

    shape_rule(named(name, spread))


def _define_scan(name: str, result: Callable[[Call, str], str]) -> None:
    def scan(input: SymTensor, dim: int, dtype: object = None, *, _stacklevel: int = 0) -> Any:
        call = Call(name, input)
        call.dim(dim, input.ndim)
        dtype = dtypes.as_dtype(dtype) if dtype else result(call, input.dtype)
        return call.new(packed(input._geometry.sizes), dtype)

    shape_rule(named(name, scan))


for _name in ("sum", "nansum", "prod"):
    _define(_name, accumulator)
for _name in ("amax", "amin"):
    _define(_name, lambda _, dtype: dtype, needs_elements=True)
for _name in ("argmax", "argmin"):
    _define(_name, lambda *_: "int64", needs_elements=True)
for _name in ("all", "any"):
    _define(_name, lambda _, dtype: dtype if dtype == "uint8" else "bool")
_define("count_nonzero", lambda *_: "int64")
_define("mean", require_float)
_define("nanmean", require_float)
_define("logsumexp", lambda _, dtype: dtypes.floating(dtype))
_define_extreme("max", "maximum")
_define_extreme("min", "minimum")
for _name in ("var", "std"):
    _define_spread(_name)
for _name in ("softmax", "log_softmax"):
    _define_scan(_name, require_float)
for _name in ("cumsum", "cumprod"):
    _define_scan(_name, accumulator)


@shape_rule
def norm(
    input: SymTensor,
    p: object = 2,
    dim: Any = None,
    keepdim: bool = False,
    *,
    dtype: object = None,
) -> SymTensor:
    call = Call("norm", input)
    result = require_float(call, dtypes.as_dtype(dtype, input.dtype))
    if p == "nuc" and (_is_no_dims(dim) or len(reduced_dims(call, dim)) != 2):
        raise call.error("the nuclear norm needs two dimensions")
    has_no_identity = isinstance(p, int | float) and (p < 0 or p == inf)
    geometry = reduced(call, dim, keepdim, needs_elements=has_no_identity)
    return call.new(geometry, dtypes.REAL_PART.get(result, result))


@decomposition
def vector_norm(
    input: SymTensor,
    ord: object = 2,
    dim: Any = None,
    keepdim: bool = False,
    *,
    dtype: object = None,
) -> Any:
    if isinstance(ord, str):
        raise TypeError("vector_norm: the order must be a number")
    return input.norm(ord, dim, keepdim, dtype=dtype)


@shape_rule
def topk(
    input: SymTensor, k: Any, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    call, sizes = Call("topk", input), input._geometry.sizes
    at, wanted = call.dim(dim, input.ndim), call.at_least(0, k, "k")
    size = sizes[at] if sizes else ONE
    call.require(compare(wanted, "<=", size), "k is {}, and the size only {}", wanted, size)
    geometry = packed(replaced(sizes, at, wanted) if sizes else ())
    return ValuesAndIndices(call.new(geometry), call.new(geometry, "int64"))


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


def _count_up_to(call: Call, limit: Poly) -> Poly:
    """A new size that depends on the data. It has the range 0..limit, and no hint."""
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
    found = _count_up_to(call, numel(input._geometry.sizes))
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
    return call.new(packed((_count_up_to(call, numel(sizes)),)))
