"""The memory map of symbolic views: the sizes at which to draw it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from symshape_solver import Budget, all_of, compare, satisfy

from ..errors import InvalidError, UndecidedError
from ..ir.buffer import Buf
from ..ir.storages import places_of
from ..layout.meta import SymbolicShapeMeta
from ..layout.overlap import CollisionProblem, have_common_units
from ..symbolic.functions import definitely_true
from ..symbolic.results import Check
from .addresses import ConcreteView
from .memory import draw_memory
from .svg import Picture, clipped

if TYPE_CHECKING:
    from ..tensor import SymTensor

_MAX_NAME = 16
_EXAMPLE_MS = 300  # beyond a query's budget, which the check may have spent


def memory_map(
    a: SymbolicShapeMeta | SymTensor | Buf,
    b: SymbolicShapeMeta | SymTensor | Buf | None = None,
    *,
    at: Mapping[str, int] | None = None,
) -> Picture:
    """Draw one view, or two of one storage, with collisions marked.

    Without `at`, it is drawn at a witness of a collision or, if there is none, at small sizes.
    """
    given = [view for view in (a, b) if view is not None]
    buffers = [view for view in given if isinstance(view, Buf)]
    views = [view for view in given if not isinstance(view, Buf)]
    if buffers and views:
        raise InvalidError("draw a buffer with another buffer; `Buf.from_layout` makes one")
    metas = _buffer_layouts(buffers) if buffers else _layouts(views)
    names = [buf.name for buf in buffers]
    problem = CollisionProblem(metas[0], metas[-1], distinct=b is None)
    if at is None:
        if picture := draw_check(problem, problem.check(), names):
            return picture
        raise UndecidedError("found no admissible sizes to draw; give them as `at`")
    fixed = [SymbolicShapeMeta(*_view(meta, at)) for meta in metas]
    check = CollisionProblem(fixed[0], fixed[-1], distinct=b is None).check()
    return _draw(problem, at, check, "nothing collides", names)


def _layouts(views: Sequence[SymbolicShapeMeta | SymTensor]) -> list[SymbolicShapeMeta]:
    tensors = [view for view in views if not isinstance(view, SymbolicShapeMeta)]
    if len(tensors) == 2 and not definitely_true(tensors[0].is_alias_of(tensors[1])):
        raise InvalidError("the tensors may have different storages, so draw a map of each")
    metas = [view if isinstance(view, SymbolicShapeMeta) else view.meta for view in views]
    if not have_common_units(metas[0], metas[-1]):
        raise InvalidError("the views differ in item size or in storage, so draw a map of each")
    return metas


def _buffer_layouts(buffers: Sequence[Buf]) -> list[SymbolicShapeMeta]:
    if buffers[0] is buffers[-1]:
        return [buf.layout for buf in buffers]
    places = list(places_of(buffers).values())
    if not places or not definitely_true(places[0].part == places[1].part):
        raise InvalidError("the buffers may have different storages, so draw a map of each")
    pairs = zip(buffers, places, strict=True)
    return [SymbolicShapeMeta(buf.dims, place.strides, place.offset) for buf, place in pairs]


def draw_check(
    problem: CollisionProblem, check: Check, names: Sequence[str] = (), width: int | None = None
) -> Picture | None:
    """Return None if no admissible point is found."""
    at = check.counterexample.at if check.counterexample else _example(problem)
    proved = "as at every size, nothing collides"
    return None if at is None else _draw(problem, at, check, proved, names, width)


def _example(problem: CollisionProblem) -> dict[str, int] | None:
    """The smallest point is apt to be an empty view, which shows nothing."""
    sizes = [size for size in (*problem.a._sizes, *problem.b._sizes) if size.terms]
    goals = [all_of(compare(size, ">=", least) for size in sizes) for least in (2, 1, 0)]
    budget = Budget(_EXAMPLE_MS)
    for goal in goals:
        if (point := satisfy(problem.given, goal, budget).point) is not None:
            return problem.given.values_at(point)
    return None


def _draw(
    problem: CollisionProblem,
    at: Mapping[str, int],
    check: Check,
    proved: str,
    names: Sequence[str],
    width: int | None = None,
) -> Picture:
    metas = {"view": problem.a} if problem.distinct else {"a": problem.a, "b": problem.b}
    labels = [clipped(name, _MAX_NAME) for name in names]
    if len(set(labels)) == len(metas):
        metas = dict(zip(labels, metas.values(), strict=True))
    views = {name: _view(meta, at) for name, meta in metas.items()}
    used = {
        name
        for meta in metas.values()
        for poly in (*meta._sizes, *meta._strides, meta._offset)
        for name in poly.symbols
    }
    shown = {name: int(value) for name, value in at.items() if name in used}
    if check.verdict != "proved":
        remark = "a collision is neither found nor ruled out"
    else:
        remark = proved if shown else "nothing collides"
    collision = check.counterexample.indices if check.counterexample else None
    return draw_memory(views, shown, collision, remark, width)


def _view(meta: SymbolicShapeMeta, at: Mapping[str, int]) -> ConcreteView:
    sizes, strides = ([value.evaluate(at) for value in each] for each in (meta.sizes, meta.strides))
    return ConcreteView(sizes, strides, meta.storage_offset.evaluate(at))
