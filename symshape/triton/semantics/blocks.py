"""Moves a block's lanes, by putting new indices in place of the old."""

from collections.abc import Sequence
from typing import TypeVar

import symshape_solver as solver
from symshape_solver import ONE, ZERO, Condition, Poly, compare

from ...errors import InvalidError
from .data import renamed
from .reading import Reading
from .shapes import broadcast, check_shape, numel
from .values import Data, Ints, Pointers, Shape, Tensor, Term

_Tensor = TypeVar("_Tensor", bound=Tensor)


def moved(r: Reading, block: _Tensor, shape: Shape, indices: Sequence[Poly]) -> _Tensor:
    """Return the block of this shape whose lane holds `block[indices]`."""
    pairs = zip(r.variables.lanes(block.shape), indices, strict=True)
    changes = {str(old.lone_atom): new for old, new in pairs if old not in (ZERO, new)}
    values = r.variables.renaming(changes, _parts(block)) if changes else {}
    return _renamed(block, shape, values)  # type: ignore[return-value]


def _parts(block: Tensor) -> list[Poly | Condition]:
    parts = [part for hazard in block.hazards for part in (hazard.when, hazard.value)]
    match block:
        case Ints():
            return [block.value, *parts]
        case Pointers():
            return [block.which, block.offset, *parts]
        case Data():
            content = [] if block.content is None else _parts(block.content)
            return [*block.term.arguments, *content, *parts]


def _renamed(block: Tensor, shape: Shape, values: dict[str, Poly]) -> Tensor:
    def new(poly: Poly) -> Poly:
        return solver.substitute(poly, values) if values else poly

    hazards = renamed(block.hazards, values)
    match block:
        case Ints(value, element):
            value = new(value) if isinstance(value, Poly) else solver.substitute_in(value, values)
            return Ints(value, element, shape, hazards, block.may_wrap)
        case Pointers(targets, which, offset):
            return Pointers(targets, new(which), new(offset), shape, hazards)
        case Data(element, _, _, Term(function, arguments), cause, content):
            inside = None if content is None else _renamed(content, shape, values)
            assert isinstance(inside, Ints | None)
            term = Term(function, tuple(map(new, arguments)))
            return Data(element, shape, hazards, term, cause, inside)
    raise AssertionError(block)


def rearranged(r: Reading, block: _Tensor, shape: Shape, axes: Sequence[int]) -> _Tensor:
    """Each old axis is indexed by the new one that `axes` names."""
    lanes = r.variables.lanes(shape)
    return moved(r, block, shape, [lanes[at] for at in axes])


def indexed(r: Reading, block: _Tensor, keeps: Sequence[bool]) -> _Tensor:
    """Index by `:`, which keeps an axis, and by `None`, which adds one."""
    old, kept = block.shape, [at for at, keep in enumerate(keeps) if keep]
    if kept and not old and len(keeps) == len(kept) + 1 and not r.case.is_at_least((3, 9)):
        return rearranged(r, block, (ONE,), [])  # the `:`s of a scalar were ignored
    if len(kept) > len(old):
        raise InvalidError(f"a block of rank {len(old)} is indexed by None and by its `:`s")
    sizes = iter(old)
    shape = [next(sizes) if keep else ONE for keep in keeps]
    rest = range(len(keeps), len(keeps) + len(old) - len(kept))
    return rearranged(r, block, (*shape, *sizes), [*kept, *rest])


def expanded(r: Reading, block: _Tensor, axes: Sequence[int]) -> _Tensor:
    rank = len(block.shape) + len(axes)
    added = {axis_of(axis, rank) for axis in axes}
    if len(added) < len(axes):
        raise InvalidError("an axis is named twice")
    return indexed(r, block, [at not in added for at in range(rank)])


def permuted(r: Reading, block: _Tensor, axes: Sequence[int]) -> _Tensor:
    rank = len(block.shape)
    order = [axis_of(axis, rank) for axis in axes]
    if sorted(order) != list(range(rank)):
        raise InvalidError(f"these are not the axes of a block of rank {rank}")
    shape = tuple(block.shape[at] for at in order)
    return rearranged(r, block, shape, [order.index(at) for at in range(rank)])


def reshaped(r: Reading, block: _Tensor, shape: Shape) -> _Tensor:
    check_shape(r, shape, "a size of a block")
    old = block.shape
    r.require(compare(numel(shape), "==", numel(old)), "a reshape must keep the number of elements")
    flat = ZERO
    for size, lane in zip(shape, r.variables.lanes(shape), strict=True):
        flat = flat * size + lane
    inner = [solver.floor_divide(flat, numel(old[at + 1 :])) for at in range(len(old))]
    return moved(r, block, shape, [*inner[:1], *map(solver.remainder, inner[1:], old[1:])])


def spread(r: Reading, block: _Tensor, shape: Shape) -> _Tensor:
    return moved(r, block, broadcast(r, block.shape, shape), r.variables.lanes(block.shape))


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidError(f"a block of rank {rank} has no axis {axis}")
    return axis % rank
