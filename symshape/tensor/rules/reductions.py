"""Reductions, scans and `topk`. Their results are contiguous."""

from collections.abc import Callable, Collection
from math import inf
from typing import Any, NamedTuple

from symshape_solver import ONE, Poly, compare

from ...dtypes import Category
from .. import dtypes
from ..call import Call
from ..geometry import Geometry, packed, replaced
from ..registry import decomposition, named, shape_rule
from ..tensor import SymTensor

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
    return dtype if dtypes.category(dtype) >= Category.FLOAT else "int64"


def require_float(call: Call, dtype: str) -> str:
    if dtypes.category(dtype) < Category.FLOAT:
        raise call.error(f"it needs a floating dtype, not {dtype}")
    return dtype


def _require_dim_form(name: str, dim: Any) -> None:
    """As in PyTorch, some reductions take one dimension only."""
    if name in _OF_ONE_DIMENSION and isinstance(dim, list | tuple | range):
        raise TypeError(f"{name}: dim must be an int, not {type(dim).__name__}")


def _is_no_dims(dim: Any) -> bool:
    return isinstance(dim, list | tuple | range) and not dim


def _define_reduction(
    name: str, result: Callable[[Call, str], str], *, needs_elements: bool = False
) -> None:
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
    _define_reduction(_name, accumulator)
for _name in ("amax", "amin"):
    _define_reduction(_name, lambda _, dtype: dtype, needs_elements=True)
for _name in ("argmax", "argmin"):
    _define_reduction(_name, lambda *_: "int64", needs_elements=True)
for _name in ("all", "any"):
    _define_reduction(_name, lambda _, dtype: dtype if dtype == "uint8" else "bool")
_define_reduction("count_nonzero", lambda *_: "int64")
_define_reduction("mean", require_float)
_define_reduction("nanmean", require_float)
_define_reduction("logsumexp", lambda _, dtype: dtypes.floating(dtype))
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
