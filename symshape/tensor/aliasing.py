"""Who shares memory with whom, and the layer that runs under `ADInplaceOrView`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import pairwise
from typing import Any

from symshape_solver import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Condition,
    Point,
    Poly,
    all_of,
    any_of,
    compare,
    floor_divide,
    product,
)

from ..dispatch import DispatchKey, DispatchKeySet, Operator
from ..errors import InvalidError, UndecidedError
from ..guards.guard import caller
from ..layout.memory import Distance, in_common_units
from ..layout.meta import SymbolicShapeMeta
from ..layout.overlap import check_disjoint, check_non_overlapping, in_elements
from ..symbolic.results import Check, Collision
from ..symbolic.values import SymBool, sym_bool, sym_int
from .call import Call
from .errors import OverlapError
from .geometry import Geometry, is_empty, packed_order
from .interop import without_torch_tensors
from .tensor import SymTensor

_SEPARATE = Check("proved", "normal_form")


def is_alias_of(a: SymTensor, b: SymTensor) -> SymBool:
    call = _strided_call("is_alias_of", a, b)
    a, b = call.tensors
    return sym_bool(call.known.simplified(a._storage._is(b._storage)), call.env)


def check_disjoint_tensors(a: SymTensor, b: SymTensor) -> Check:
    call = _strided_call("is_disjoint_from", a, b)
    where, distance = call.tensors[0]._storage._meets(call.tensors[1]._storage)
    if distance.unknown:
        return Check("unknown", "normal_form", reason=distance.unknown)
    first, second = _comparable(call, distance)
    check = _disjoint_where(call, where, first, second)
    check = check if first is call.tensors[0]._geometry else in_elements(check)
    return _with_given(call, check, distance.given)


def check_non_overlapping_tensor(tensor: SymTensor) -> Check:
    call = _strided_call("is_non_overlapping", tensor)
    return _with_given(call, _never_repeats(call, TRUE, tensor._geometry))


def _with_given(call: Call, check: Check, given: tuple[str, ...] = ()) -> Check:
    """A tensor's sizes and strides are right where its guards hold, so a proof rests on those."""
    if check.verdict != "proved" or call.env is None:
        return replace(check, given=(*check.given, *given)) if given else check
    grounds, geometries = call.env._grounds(), [tensor._geometry for tensor in call.tensors]

    def listed() -> tuple[str, ...]:
        polys = (poly for g in geometries for poly in (*g.sizes, *g.strides, g.offset))
        guards = grounds.guards_on(name for poly in polys for name in poly.symbols)
        return (*grounds.given(guards), *given)

    return replace(check, given=listed)


def _comparable(call: Call, distance: Distance) -> tuple[Geometry, Geometry]:
    """The geometries of the call's two tensors, such that an address means the same in both."""
    a, b = call.tensors
    item_sizes = a.element_size(), b.element_size()
    if item_sizes[0] == item_sizes[1] and not distance.bytes:
        return a._geometry, b._geometry
    views = [(g.sizes, g.strides, g.offset) for g in (a._geometry, b._geometry)]
    first, second = in_common_units(views[0], views[1], item_sizes, distance.bytes or 0)
    return Geometry(*first), Geometry(*second)


def _strided_call(name: str, *tensors: SymTensor) -> Call:
    call = Call(name, *without_torch_tensors(tensors), any_device=True)
    if any(tensor.is_sparse for tensor in call.tensors):
        raise InvalidError(f"{name}: a sparse tensor has no addresses to compare")
    return call


def _disjoint_where(call: Call, where: Condition, a: Geometry, b: Geometry) -> Check:
    if call.known.proves(~where):
        return _SEPARATE
    with _assuming(call, where):
        return check_disjoint(_meta(call, where, a), _meta(call, where, b))


def _never_repeats(call: Call, where: Condition, geometry: Geometry) -> Check:
    if packed_order(geometry) is not None:
        return _SEPARATE
    known = call.known_with_elements(geometry.sizes)
    if known is None or known.proves(_nested(call, geometry)):
        return Check("proved", "bounds")
    with _assuming(call, where):
        return check_non_overlapping(_meta(call, where, geometry))


def _assuming(call: Call, condition: Condition) -> AbstractContextManager[None]:
    if call.env is None or condition is TRUE:
        return nullcontext()
    return call.env.assuming(sym_bool(condition, call.env))


def _as_where(call: Call, where: Condition, geometry: Geometry) -> Geometry:
    """Without the conditionals that `where` decides."""
    known = call.known.given(where) or call.known
    strides = tuple(map(known.resolved, geometry.strides))
    return Geometry(geometry.sizes, strides, known.resolved(geometry.offset))


def _meta(call: Call, where: Condition, geometry: Geometry) -> SymbolicShapeMeta:
    view = _as_where(call, where, geometry)
    sizes, strides = ([sym_int(p, call.env) for p in of] for of in (view.sizes, view.strides))
    return SymbolicShapeMeta(sizes, strides, sym_int(view.offset, call.env))


def _nested(call: Call, geometry: Geometry) -> Condition:
    """Enough for no overlap: in some order, each stride clears all the dimensions before it."""
    typical, reach, clears = call.known.typical, ZERO, []
    steps = zip(geometry.sizes, geometry.strides, strict=True)
    for size, stride in sorted(steps, key=lambda step: step[1].evaluate(typical)):
        clears.append(any_of((compare(size, "==", 1), compare(stride, ">", reach))))
        reach += product(size - 1, stride)
    return all_of(clears)


# The layer


def share_storage(operator: Operator, keys: DispatchKeySet, /, *args: Any, **kwargs: Any) -> Any:
    """A view has the storage of its first argument."""
    base, *_ = _tensors_among(args, kwargs)
    result = operator.dispatch(keys.below(DispatchKey.ADInplaceOrView), *args, **kwargs)

    def attached(view: SymTensor) -> SymTensor:
        env = view._env or base._env
        return SymTensor._make(env, view._geometry, view._dtype, base._storage, view._keys)

    return attached(result) if isinstance(result, SymTensor) else tuple(map(attached, result))


def check_write(operator: Operator, keys: DispatchKeySet, /, *args: Any, **kwargs: Any) -> Any:
    """The first argument is written. It may not overlap itself, or partly overlap another."""
    destination, *sources = _tensors_among(args, kwargs)
    result = operator.dispatch(keys.below(DispatchKey.ADInplaceOrView), *args, **kwargs)
    if not destination.is_sparse:
        _check_destination(Call(operator.name, destination))
        for source in sources:
            shared, _ = destination._storage._meets(source._storage)
            if not source.is_sparse and shared is not FALSE:
                _check_source(Call(operator.name, destination, source, any_device=True))
    return result


def _tensors_among(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[SymTensor]:
    if "input" in kwargs:
        args = (kwargs["input"], *args)
    for value in (*args, *kwargs.values()):
        for item in value if isinstance(value, list | tuple) else (value,):
            if isinstance(item, SymTensor):
                yield item


def _check_destination(call: Call) -> None:
    geometry = call.tensors[0]._geometry
    check = _never_repeats(call, TRUE, geometry)
    if check.verdict != "proved":
        safe = any_of((is_empty(geometry.sizes), _nested(call, geometry)))
        _guard_or_refuse(call, check, safe, "the destination overlaps itself")


def _check_source(call: Call) -> None:
    destination, source = call.tensors
    shared, distance = destination._storage._meets(source._storage)
    problem = "the destination partly overlaps a source"
    if distance.unknown:
        unknown = Check("unknown", "normal_form", reason=distance.unknown)
        _guard_or_refuse(call, unknown, ~shared, problem)
        return
    geometries = _comparable(call, distance)
    a, b = (_as_where(call, shared, geometry) for geometry in geometries)
    at_risk = all_of((shared, ~_same_elements(a, b)))
    check = _disjoint_where(call, at_risk, a, b)
    if check.verdict != "proved":
        if check.counterexample is not None:
            check = replace(check, counterexample=_telling(check.counterexample, a, b))
        check = check if geometries[0] is destination._geometry else in_elements(check)
        safe = any_of((~at_risk, is_empty(a.sizes), is_empty(b.sizes), *_apart(call, a, b)))
        _guard_or_refuse(call, check, safe, problem)


def _telling(collision: Collision, a: Geometry, b: Geometry) -> Collision:
    """`[0, 0]` and `[0, 0]` does not show what is wrong with `x += x.t()`, so look for others."""
    point = Point(collision.at)

    def rows(geometry: Geometry, dim: int, start: int, stop: int | None) -> SymbolicShapeMeta:
        sizes, strides = (
            [p.evaluate(point) for p in of] for of in (geometry.sizes, geometry.strides)
        )
        sizes[dim] = (stop or sizes[dim]) - start
        offset = geometry.offset.evaluate(point) + start * strides[dim]
        return SymbolicShapeMeta(sizes, strides, offset)

    for dim in range(min(a.rank, b.rank)) if collision.indices[0] == collision.indices[1] else ():
        if found := check_disjoint(rows(a, dim, 0, 1), rows(b, dim, 1, None)).counterexample:
            first, second = found.indices
            later = tuple([index + (at == dim) for at, index in enumerate(second)])
            return Collision(collision.at, (first, later))
    return collision


def _same_elements(a: Geometry, b: Geometry) -> Condition:
    """Whether each element of `a` is the one that `b`, broadcast, has at its index."""
    parts = [compare(a.offset, "==", b.offset)]
    for at in range(1, max(a.rank, b.rank) + 1):
        (size_a, stride_a), (size_b, stride_b) = (
            (g.sizes[-at], g.strides[-at]) if at <= g.rank else (ONE, ZERO) for g in (a, b)
        )
        parts.append(compare(size_a, "==", size_b))
        parts.append(any_of((compare(size_a, "==", 1), compare(stride_a, "==", stride_b))))
    return all_of(parts)


def _apart(call: Call, a: Geometry, b: Geometry) -> Iterator[Condition]:
    """Each is enough for two views to be disjoint: one ends first, in all or in every row."""
    yield compare(a.last, "<", b.offset)
    yield compare(b.last, "<", a.offset)
    if a.strides != b.strides:
        return
    order = sorted(range(a.rank), key=lambda dim: a.strides[dim].evaluate(call.known.typical))
    for split in range(1, a.rank):
        inner, outer = order[:split], [a.strides[dim] for dim in order[split:]]
        if all(_divides(low, high) for low, high in pairwise(outer)):
            # Modulo the stride of a row, each view lies in one interval.
            for low, high in ((a, b), (b, a)):
                yield all_of(
                    (
                        compare(_row_end(low, inner), "<", high.offset),
                        compare(_row_end(high, inner), "<", low.offset + outer[0]),
                    )
                )


def _divides(divisor: Poly, multiple: Poly) -> bool:
    return product(floor_divide(multiple, divisor), divisor) == multiple


def _row_end(geometry: Geometry, dims: list[int]) -> Poly:
    sizes, strides = (tuple(of[d] for d in dims) for of in (geometry.sizes, geometry.strides))
    return Geometry(sizes, strides, geometry.offset).last


def _guard_or_refuse(call: Call, check: Check, safe: Condition, problem: str) -> None:
    """The write is unsafe at some sizes. If the hints are safe, a guard rules those out."""
    if call.hint(safe) and call.branch(safe):
        return
    where = f"{caller()}: {call.signature}"
    if check.counterexample is None:
        raise UndecidedError(f"{where}: cannot tell whether {problem}: {check.reason}")
    raise OverlapError(f"{where}: {problem}: {check.counterexample}", check.counterexample)
