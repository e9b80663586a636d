"""Tensor descriptors, and the block pointers of 3.7. Later ones are plain pointers in TTIR."""

from itertools import product
from math import prod
from typing import NamedTuple

from .values import Value, concatenated

ALIGNMENT = 16  # bytes


class Tile(NamedTuple):
    """Each of `extents`, `strides` and `corner` has a scalar for each axis."""

    base: Value
    extents: list[Value]
    strides: list[Value]
    corner: list[Value]

    def moved(self, steps):
        pairs = (concatenated(pair) for pair in zip(self.corner, steps, strict=True))
        corner = [Value([sum(two.lanes)], [two.histories[0] | two.histories[1]]) for two in pairs]
        return self._replace(corner=corner)

    def lanes(self, kind, checked):
        """Give the pointers and the mask of a block of this type."""
        size, pointers, mask = max(1, kind.bits // 8), [], []
        for place in product(*map(range, kind.shape)):
            at = [start.lanes[0] + k for start, k in zip(self.corner, place, strict=True)]
            offset = sum(k * stride.lanes[0] for k, stride in zip(at, self.strides, strict=True))
            pointers.append(self.base.lanes[0] + size * offset)
            mask.append(int(all(0 <= at[axis] < self.extents[axis].lanes[0] for axis in checked)))
        tested = [part[axis] for axis in checked for part in (self.corner, self.extents)]
        return (
            _with_history(pointers, [self.base, *self.corner, *self.strides], kind),
            _with_history(mask, tested, kind),
        )


def _with_history(lanes, scalars, kind):
    history = 0
    for scalar in scalars:
        history |= scalar.histories[0]
    return Value(lanes, [history] * prod(kind.shape) if history else None)
