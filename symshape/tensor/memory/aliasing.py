"""Decides whether two tensors share memory, and whether one repeats an element."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Protocol

from symshape_solver import TRUE, ZERO, Condition, Facts, all_of, any_of, compare, implies, product

from ...guards.guard import Guard
from ...guards.guard_set import GuardSet
from ...layout.memory import Distance, in_common_units
from ...layout.meta import SymbolicShapeMeta, meta_of
from ...layout.overlap import check_disjoint, check_non_overlapping, in_elements
from ...layout.predicates import packed_order
from ...symbolic.env import ShapeEnv
from ...symbolic.results import Check
from ...symbolic.values import SymBool, sym_bool
from ..geometry import Geometry
from ..reasoning.cases import resolved
from ..reasoning.context import CallContext, Operand
from .storage import Storage

_SEPARATE = Check("proved", "normal_form")


class Stored(Operand, Protocol):
    """This is all that a question of aliasing needs of a strided `SymTensor`."""

    _storage: Storage

    def element_size(self) -> int: ...


def is_alias_of(a: Stored, b: Stored) -> SymBool:
    call = CallContext("is_alias_of", (a, b))
    return sym_bool(call.known.simplified(a._storage._is(b._storage)), call.env)


def is_disjoint_from(a: Stored, b: Stored) -> Check:
    call = CallContext("is_disjoint_from", (a, b))
    where, distance = a._storage._shared_with(b._storage)
    if distance.unknown:
        return Check("unknown", "normal_form", reason=distance.unknown)
    first, second = comparable(a, b, distance)
    check = disjoint_where(call, where, first, second)
    check = check if first is a._geometry else in_elements(check)
    return _with_given(call, check, distance.given)


def is_non_overlapping(tensor: Stored) -> Check:
    call = CallContext("is_non_overlapping", (tensor,))
    return _with_given(call, never_repeats(call, tensor._geometry))


def _with_given(call: CallContext, check: Check, given: tuple[str, ...] = ()) -> Check:
    """A tensor's sizes and strides are right where its guards hold, so a proof rests on those."""
    if check.verdict != "proved" or call.env is None:
        return replace(check, given=(*check.given, *given)) if given else check
    grounds, geometries = call.env._grounds(), [tensor._geometry for tensor in call.tensors]

    def listed() -> tuple[str, ...]:
        polys = (poly for g in geometries for poly in (*g.sizes, *g.strides, g.offset))
        guards = grounds.guards_on(name for poly in polys for name in poly.symbols)
        return (*grounds.given(guards), *given)

    return replace(check, given=listed)


def comparable(a: Stored, b: Stored, distance: Distance) -> tuple[Geometry, Geometry]:
    """Return their geometries in units such that an address means the same in both."""
    item_sizes = a.element_size(), b.element_size()
    if item_sizes[0] == item_sizes[1] and not distance.bytes:
        return a._geometry, b._geometry
    views = [(g.sizes, g.strides, g.offset) for g in (a._geometry, b._geometry)]
    first, second = in_common_units(views[0], views[1], item_sizes, distance.bytes or 0)
    return Geometry(*first), Geometry(*second)


def disjoint_where(call: CallContext, where: Condition, a: Geometry, b: Geometry) -> Check:
    if call.known.proves(~where):
        return _SEPARATE
    env = call.env
    with env.assuming(sym_bool(where, env)) if env and where is not TRUE else nullcontext():
        check = check_disjoint(_meta(call, where, a), _meta(call, where, b))
    if env is None or where is TRUE or check.verdict == "proved":
        return check
    return replace(check, _repair=partial(_unless_separate, check, where, env, env._current()))


def _unless_separate(check: Check, where: Condition, env: ShapeEnv, facts: Facts) -> GuardSet:
    """The check assumed that the storage is shared. Where it is not, nothing collides either."""
    repairs = [Guard(implies(where, g._condition), g.sources) for g in check.repair or ()]
    return env.guards._repaired(facts, repairs or [Guard(~where)])


def never_repeats(call: CallContext, geometry: Geometry) -> Check:
    if packed_order(geometry.sizes, geometry.strides) is not None:
        return _SEPARATE
    known = call.known_with_elements(geometry.sizes)
    if known is None or known.proves(strides_nest(call, geometry)):
        return Check("proved", "bounds")
    return check_non_overlapping(_meta(call, TRUE, geometry))


def resolved_where(call: CallContext, where: Condition, geometry: Geometry) -> Geometry:
    """Drop the conditionals that `where` decides."""
    known = call.known.given(where) or call.known
    strides = tuple(resolved(stride, known.truth) for stride in geometry.strides)
    return Geometry(geometry.sizes, strides, resolved(geometry.offset, known.truth))


def _meta(call: CallContext, where: Condition, geometry: Geometry) -> SymbolicShapeMeta:
    view = resolved_where(call, where, geometry)
    return meta_of(call.env, view.sizes, view.strides, view.offset)


def strides_nest(call: CallContext, geometry: Geometry) -> Condition:
    """Nothing overlaps if, in some order, each stride clears all the dimensions before it."""
    typical, reach, clears = call.known.typical, ZERO, []
    steps = zip(geometry.sizes, geometry.strides, strict=True)
    for size, stride in sorted(steps, key=lambda step: step[1].evaluate(typical)):
        clears.append(any_of((compare(size, "==", 1), compare(stride, ">", reach))))
        reach += product(size - 1, stride)
    return all_of(clears)
