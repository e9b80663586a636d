"""Operations that move a block's lanes, by putting new indices in place of the old."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from operator import mul
from typing import Any

from symshape_solver.arithmetic import floor_divide, remainder, substitute, substitute_in
from symshape_solver.poly import ONE, ZERO, Poly

from ...errors import InvalidError
from .operators import Operators, constant_of
from .values import INT32, Ints, Opaque, Pointer, Shape, Tensor, Wrap, broadcast, derived
from .variables import Range

Sizes = tuple[Poly, ...]


class Blocks(Operators):
    def moved(self, block: Any, shape: Shape, indices: Sequence[Poly]) -> Any:
        """The block of this shape whose lane holds `block[indices]`."""
        assert block.shape is not None
        pairs = zip(self.variables.lanes(block.shape), indices, strict=True)
        changes = {str(old.lone_atom): new for old, new in pairs if old not in (ZERO, new)}
        return self._renamed(block, shape, changes)

    def _renamed(self, block: Any, shape: Shape, changes: dict[str, Poly]) -> Any:
        if isinstance(block, Pointer):
            which, offset = (self._renamed(x, shape, changes) for x in (block.which, block.offset))
            return replace(block, which=which, offset=offset)
        if isinstance(block, Opaque) and block.content:
            block = replace(block, content=self._renamed(block.content, shape, changes))
        if not changes:
            return replace(block, shape=shape)
        own = [block.value] if isinstance(block, Ints) else []
        parts = [*own, *(part for wrap in block.wraps for part in (wrap.when, wrap.value))]
        values = self.variables.renaming(changes, parts)
        wraps = tuple(
            Wrap(substitute_in(when, values), substitute(value, values), position)
            for when, value, position in block.wraps
        )
        if not own:
            return replace(block, shape=shape, wraps=wraps)
        change = substitute if isinstance(block.value, Poly) else substitute_in
        return Ints(change(block.value, values), block.kind, shape, wraps)

    def rearranged(
        self, block: Any, what: str, layout: Callable[[Sizes], tuple[Sizes, Sequence[int | None]]]
    ) -> Any:
        """`layout` gives the new shape, and the new axis that indexes each old one."""
        if not isinstance(block, Tensor):
            block = self.held(block) if isinstance(block, int) else Opaque(self.cause(what), ())
        if block.shape is None:
            return self.scrambled(block, what)
        shape, axes = layout(block.shape)
        lanes = self.variables.lanes(shape)
        return self.moved(block, shape, [ZERO if at is None else lanes[at] for at in axes])

    def scrambled(self, block: Tensor, what: str, shape: Shape = None) -> Opaque:
        """The block's values, in lanes that we cannot follow."""
        cause = block.cause if isinstance(block, Opaque) else self.cause(what)
        result = derived(cause, block, shape)
        return replace(result, wraps=self.doubtful(cause, result.wraps))

    def indexed(self, block: Any, items: Sequence[Any]) -> Any:
        """By `:` and `None`."""

        def layout(old: Sizes) -> tuple[Sizes, list[int]]:
            kept = [at for at, item in enumerate(items) if item is not None]
            if len(kept) > len(old) or any(item not in (None, slice(None)) for item in items):
                raise InvalidError(f"a block of rank {len(old)} is indexed by None and by its `:`s")
            sizes = iter(old)
            shape = [ONE if item is None else next(sizes) for item in items]
            return (*shape, *sizes), [*kept, *range(len(items), len(items) + len(old) - len(kept))]

        return self.rearranged(block, "this indexing", layout)

    def expanded(self, block: Any, axes: Any) -> Any:
        added = list(axes) if isinstance(axes, tuple | list) else [axes]

        def layout(old: Sizes) -> tuple[Sizes, list[int]]:
            rank, sizes = len(old) + len(added), iter(old)
            new = {axis_of(axis, rank) for axis in added}
            if len(new) < len(added):
                raise InvalidError("an axis is named twice")
            shape = tuple(ONE if at in new else next(sizes) for at in range(rank))
            return shape, [at for at in range(rank) if at not in new]

        return self.rearranged(block, "`expand_dims`", layout)

    def permuted(self, block: Any, dims: Sequence[Any]) -> Any:
        """With no `dims`, the last two axes change places."""

        def layout(old: Sizes) -> tuple[Sizes, list[int]]:
            rank = len(old)
            order = [axis_of(dim, rank) for dim in dims or (*range(rank - 2), -1, -2)]
            if sorted(order) != list(range(rank)):
                raise InvalidError(f"these are not the axes of a block of rank {rank}")
            return tuple(old[at] for at in order), [order.index(at) for at in range(rank)]

        return self.rearranged(block, "`permute`", layout)

    def reshaped(self, block: Tensor, shape: Sizes) -> Any:
        if block.shape is None:
            return self.scrambled(block, "`reshape`", shape)
        if numel(shape) != numel(block.shape):
            raise InvalidError("a reshape must keep the number of elements")
        flat = ZERO
        for size, lane in zip(shape, self.variables.lanes(shape), strict=True):
            flat = flat * size + lane
        inner = [floor_divide(flat, numel(block.shape[at + 1 :])) for at in range(len(block.shape))]
        indices = [*inner[:1], *map(remainder, inner[1:], block.shape[1:])]
        return self.moved(block, shape, indices)

    def spread(self, value: Any, shape: Shape) -> Any:
        block = self.held(value)
        if not isinstance(block, Tensor):
            return Opaque(self.cause("floating-point data"), shape)
        return self._renamed(block, broadcast(block.shape, shape), {})

    def reduced(self, name: str, block: Any, axis: Any, keep_dims: Any) -> Any:
        """The result lies between what the lanes can hold, and depends on each of them."""
        if not isinstance(block, Ints | Opaque) or block.shape is None:
            return self.scrambled(self.spread(block, None), f"`tl.{name}`")
        old, variables, cause = block.shape, self.variables, self.cause(f"`tl.{name}`")
        gone = range(len(old)) if axis is None else [axis_of(axis, len(old))]
        kept = [at for at in range(len(old)) if keep_dims or at not in gone]
        shape = tuple(ONE if at in gone else old[at] for at in kept)
        lanes = dict(zip(kept, variables.lanes(shape), strict=True))

        def at_lanes(index: Callable[[Poly], Poly]) -> Any:
            indices = [index(size) if at in gone else lanes[at] for at, size in enumerate(old)]
            return self.moved(block, shape, indices)

        def some(size: Poly) -> Poly:
            return variables.unknown(cause, shape, (0, variables.bounds.interval(size)[1] - 1))

        every = at_lanes(lambda size: variables.new(Range("each", ZERO, size)))
        count = numel([old[at] for at in gone])
        if name in ("argmax", "argmin"):
            return Ints(some(count), INT32, shape, every.wraps)
        if isinstance(block, Opaque):
            return replace(every, content=None)
        if name != "sum":
            return replace(at_lanes(some), wraps=every.wraps)
        total = variables.unknown(cause, shape, variables.bounds.interval(count * block.number))
        kind = block.kind if block.kind.bits >= 32 else INT32._replace(signed=block.kind.signed)
        return self.result(total, kind, shape, every.wraps)

    def sizes(self, shape: Any) -> Shape:
        """A shape as the kernel writes it."""
        if isinstance(shape, Opaque):
            return None
        listed = shape if isinstance(shape, tuple | list) else (shape,)
        if any(isinstance(size, Opaque) for size in listed):
            return None
        sizes = tuple(self.ints(size, "a block's size").number for size in listed)
        if self.variables.behind(sizes):
            raise InvalidError("a block's size must be a constexpr")
        return sizes


def numel(shape: Sequence[Poly]) -> Poly:
    return reduce(mul, shape, ONE)


def axis_of(axis: Any, rank: int) -> int:
    axis = constant_of(axis)
    if not isinstance(axis, int) or not -rank <= axis < rank:
        raise InvalidError(f"expected a constant axis of a block of rank {rank}")
    return axis % rank
