"""Which addresses a memory map shows, and the elements at each. No view is enumerated whole."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import prod
from typing import NamedTuple

Index = tuple[int, ...]

_WHOLE_SPAN = 64  # a storage this short is shown with all its gaps
_WHOLE_VIEW = 48  # a view this small is shown with all its elements
_LEADING = 12  # elements that are shown of a larger one
_AROUND = 3  # neighbours that are shown on each side of a collision
_SHORT_GAP = 2
_MAX_STEPS = 2000  # finding the elements at an address is a subset sum


class Occupants(NamedTuple):
    """Unless `complete`, there may be further elements at the address."""

    indices: list[Index]
    complete: bool


class ConcreteView(NamedTuple):
    sizes: list[int]
    strides: list[int]
    offset: int

    def address(self, index: Index) -> int:
        return self.offset + sum(i * stride for i, stride in zip(index, self.strides, strict=True))

    def occupants(self, address: int, most: int) -> Occupants:
        """Search depth first, largest stride first, trying only steps that can reach it."""
        found: list[Index] = []
        dims, steps = self._dims()[::-1], [0] * len(self.sizes)
        spans = [(self.sizes[dim] - 1) * abs(self.strides[dim]) for dim in dims]
        tried = 0

        def search(depth: int, left: int) -> bool:
            nonlocal tried
            if depth == len(dims):
                if left == 0:
                    found.append(self._index(steps))
                return len(found) <= most
            dim, reach = dims[depth], sum(spans[depth + 1 :])
            low, high, stride = 0, self.sizes[dim] - 1, abs(self.strides[dim])
            if stride:
                low, high = max(low, -((reach - left) // stride)), min(high, left // stride)
            for step in range(low, high + 1):
                steps[dim], tried = step, tried + 1
                if tried > _MAX_STEPS or not search(depth + 1, left - step * stride):
                    return False
            return True

        left = address - self._lowest()
        complete = not (all(self.sizes) and 0 <= left <= sum(spans)) or search(0, left)
        return Occupants(sorted(found)[:most], complete)

    def landmarks(self) -> Iterator[int]:
        """Yield the addresses of its first elements in memory order, and of its last."""
        dims = [dim for dim in self._dims() if self.strides[dim]]
        count = prod(self.sizes[dim] for dim in dims) if all(self.sizes) else 0
        for rank in range(count) if count <= _WHOLE_VIEW else (*range(_LEADING), count - 1):
            steps = [0] * len(self.sizes)
            for dim in dims:
                rank, steps[dim] = divmod(rank, self.sizes[dim])
            yield self.address(self._index(steps))

    def _dims(self) -> list[int]:
        return sorted(range(len(self.sizes)), key=lambda dim: (abs(self.strides[dim]), -dim))

    def _lowest(self) -> int:
        return self.address(self._index([0] * len(self.sizes)))

    def _index(self, steps: Sequence[int]) -> Index:
        """Steps count upwards in memory, so against the index where a stride is negative."""
        return tuple(
            step if stride >= 0 else size - 1 - step
            for step, size, stride in zip(steps, self.sizes, self.strides, strict=True)
        )


def shown_addresses(views: Iterable[ConcreteView], collision: int | None) -> list[int | None]:
    """List the addresses in order, with None where some are left out."""
    marks = {address for view in views for address in view.landmarks()}
    if not marks:
        return []
    low, high = min(marks), max(marks)
    if high - low < _WHOLE_SPAN:
        return list(range(low, high + 1))
    if collision is not None:
        marks.update(range(max(low, collision - _AROUND), min(high, collision + _AROUND) + 1))
    shown: list[int | None] = [low]
    for before, address in pairwise(sorted(marks)):
        shown += range(before + 1, address) if address - before <= _SHORT_GAP + 1 else [None]
        shown.append(address)
    return shown
