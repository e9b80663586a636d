"""New sizes for the same elements, or a new dtype for the same bytes."""

from typing import Any

from symshape_solver import (
    ONE,
    ZERO,
    Condition,
    Poly,
    all_of,
    compare,
    constant,
    floor_divide,
    product,
    remainder,
    zero,
)

from ...symbolic.values import sym_int
from ..call import Call
from ..dtypes import as_dtype, item_size
from ..geometry import Dims, Geometry, is_empty, numel, packed, replaced
from ..reasoning.cases import fold_condition
from ..registry import decomposition, shape_rule, view_rule
from ..strides.regrouping import regrouped
from ..tensor import SymTensor
from .views import INFERRED


def _sizes_for(call: Call, shape: Any, old: Dims) -> Dims:
    """Read the sizes, and work out -1, so that they hold as many elements as `old`."""
    sizes = call.requested = call.shape(shape)
    given = tuple([size for size in sizes if size != INFERRED])
    call.require_sizes(given)
    count, rest = numel(old), numel(given)
    if len(given) == len(sizes):
        call.require_equal(count, rest, "{} elements cannot become {}")
        return sizes
    if len(given) < len(sizes) - 1:
        raise call.error("only one size can be -1")
    for size in given:
        call.require(compare(size, ">", 0), "-1 could be any size, since the size {} is 0", size)
    inferred = floor_divide(count, rest)
    if (covered := product(inferred, rest)) != count:
        call.require(compare(covered, "==", count), "{} is not a multiple of {}", count, rest)
    return replaced(sizes, sizes.index(INFERRED), inferred)


@view_rule
def view(input: SymTensor, *shape: Any, size: Any = None, dtype: object = None) -> SymTensor:
    call, source = Call("view", input), input._geometry
    if len(shape) == 1 and (isinstance(shape[0], str) or type(shape[0]).__name__ == "dtype"):
        dtype, shape = shape[0], ()
    if dtype is not None:
        if shape or size is not None:
            raise TypeError("view: it takes sizes or a dtype, not both")
        return call.new(_reinterpreted(call, input, as_dtype(dtype)), as_dtype(dtype))
    sizes = _sizes_for(call, shape if size is None else size, source.sizes)
    exists, geometry = regrouped(call, source, sizes)
    # A branch, not a requirement: without hints, a guard here would quietly pin a size to 1.
    fails_at_hints = call.hint(exists) is False and not call.holds(exists)
    if fails_at_hints or not call.branch(exists):
        strides = ", ".join(map(str, input.strides))
        raise call.error(f"the strides [{strides}] allow no such view; use reshape", failed=exists)
    return call.new(geometry)


def _reinterpreted(call: Call, input: SymTensor, dtype: str) -> Geometry:
    """Count the same bytes in elements of another size. The last dimension takes up the change."""
    source, old, new = input._geometry, input.element_size(), item_size(dtype)
    if old == new:
        return source
    if not source.rank:
        raise call.error(f"a tensor of rank 0 has no view as {dtype}, whose size differs")
    sizes, ratio = source.sizes, constant(max(new // old, 1))

    def is_whole(count: Poly) -> Condition:
        return zero(remainder(count, ratio))

    def scaled(count: Poly) -> Poly:
        return floor_divide(count * old, constant(new))

    def fit(strides: Dims) -> Condition:
        return all_of((compare(strides[-1], "==", 1), *map(is_whole, strides[:-1])))

    for role, count in (("last size", sizes[-1]), ("offset", source.offset)):
        call.require(is_whole(count), f"the {role} {{}} is not a multiple of {{}}", count, ratio)
    # PyTorch tests even the strides that address nothing. Those of an empty view are not tracked.
    is_new = source.is_plain and source.offset == ZERO
    needed = sizes if not is_new else sizes[-1:] if new > old and source.rank > 1 else ()
    call.require(~is_empty(needed), f"a view as {dtype} of an empty tensor is not modelled")
    known = call.known_with_elements(sizes) or call.known
    fits = fold_condition(call.explore(known, lambda case: case.holds(fit(case.exact(source)))))
    problem = f"a view as {dtype} needs a last stride of 1"
    problem += f", and other strides that are multiples of {new // old}" if new > old else ""
    call.require(fits, f"{problem}; they are [{', '.join(map(str, input.strides))}]")
    view = source.restrided(
        (*sizes[:-1], scaled(sizes[-1])), lambda strides: (*map(scaled, strides[:-1]), ONE)
    )
    return Geometry(view.sizes, view.strides, scaled(source.offset), view.recipe, view.positive)


@shape_rule
def reshape(input: SymTensor, *sizes: Any, shape: Any = None) -> SymTensor:
    """It is a view at the sizes where one exists, and a copy at the others."""
    call, source = Call("reshape", input), input._geometry
    wanted = _sizes_for(call, sizes if shape is None else shape, source.sizes)
    return call.view_or_copy(*regrouped(call, source, wanted), packed(wanted))


@decomposition
def view_as(input: SymTensor, other: SymTensor) -> Any:
    return input.view(other.sizes)


@decomposition
def reshape_as(input: SymTensor, other: SymTensor) -> Any:
    return input.reshape(other.sizes)


@decomposition
def flatten(input: SymTensor, start_dim: int = 0, end_dim: int = -1) -> Any:
    call, sizes = Call("flatten", input), input.sizes
    first, last = call.dim(start_dim, input.ndim), call.dim(end_dim, input.ndim)
    if first > last:
        raise call.error(f"start_dim {first} comes after end_dim {last}")
    if first == last and sizes:
        return input
    merged = sym_int(numel(input._geometry.sizes[first : last + 1]), call.env)
    return input.reshape(*sizes[:first], merged, *sizes[last + 1 :])


@decomposition
def ravel(input: SymTensor) -> Any:
    return input.contiguous().view(input.numel())


@decomposition
def unflatten(input: SymTensor, dim: int, sizes: Any) -> Any:
    call, old = Call("unflatten", input), input._geometry.sizes
    at = call.existing_dim(dim)
    parts = _sizes_for(call, sizes, (old[at],))
    if not parts:
        raise call.error("it needs at least one size")
    return input.view([sym_int(size, call.env) for size in replaced(old, at, *parts)])
