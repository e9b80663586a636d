"""Storage: blocks of memory that are told apart by identity, or by address if they are real."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from symshape_solver import (
    FALSE,
    TRUE,
    ZERO,
    Condition,
    Poly,
    all_of,
    any_of,
    constant,
    floor_divide,
)

from ..layout.memory import Distance, Memory
from .geometry import Geometry, is_empty
from .knowledge import Knowledge


class Storage:
    """One block of memory, or, after an operator that copies at some sizes only, one of several.

    The conditions of `_blocks` exclude each other, and one of them always holds.
    """

    __slots__ = ("__weakref__", "_blocks")

    def __init__(self, blocks: dict[Block, Condition]) -> None:
        self._blocks = blocks

    @staticmethod
    def _holding(
        geometry: Geometry, item_size: int, device_index: int, memory: Memory | None = None
    ) -> Storage:
        return Storage({Block(geometry, item_size, device_index, memory): TRUE})

    @property
    def _device_index(self) -> int:
        return next(iter(self._blocks)).device_index

    @property
    def _real(self) -> tuple[Memory | None, Condition]:
        """The real memory that it may be, and where it is. Every other block is a later copy."""
        real = ((block.memory, where) for block, where in self._blocks.items() if block.memory)
        return next(real, (None, FALSE))

    def _meets(self, other: Storage) -> tuple[Condition, Distance]:
        """Where the two may have bytes in common, and how far apart they start there."""
        (mine, where), (theirs, where_theirs) = self._real, other._real
        if mine is None or theirs is None or mine is theirs:
            return self._is(other), Distance(0)
        distance = mine.distance_to(theirs)
        apart = distance.bytes is None and not distance.unknown
        return FALSE if apart else all_of((where, where_theirs)), distance

    def _unless(self, condition: Condition, other: Storage) -> Storage:
        """`other` where the condition holds, and this storage elsewhere."""
        blocks: dict[Block, Condition] = {}
        for storage, side in ((self, ~condition), (other, condition)):
            for block, where in storage._blocks.items():
                blocks[block] = any_of((blocks.get(block, FALSE), all_of((where, side))))
        return Storage(blocks)

    def _duplicate(self, memo: dict[int, Any]) -> Storage:
        return Storage({deepcopy(block, memo): where for block, where in self._blocks.items()})

    def _is(self, other: Storage) -> Condition:
        if self is other:
            return TRUE
        return any_of(
            all_of((where, other._blocks[block]))
            for block, where in self._blocks.items()
            if block in other._blocks
        )

    def _size(self, known: Knowledge, item_size: int) -> Poly:
        (block, _), *others = self._blocks.items()
        size = block.size(known, item_size)
        for block, where in others:
            size = known.choose(where, block.size(known, item_size), size)
        return size


class Block:
    """An allocation, just large enough for the tensor that it was made for."""

    __slots__ = ("_item_size", "_owner", "device_index", "memory")

    def __init__(
        self, owner: Geometry, item_size: int, device_index: int, memory: Memory | None = None
    ) -> None:
        self._owner, self._item_size = owner, item_size
        self.device_index, self.memory = device_index, memory

    def __deepcopy__(self, memo: object) -> Block:
        return Block(self._owner, self._item_size, self.device_index)

    def size(self, known: Knowledge, item_size: int) -> Poly:
        """The number of whole elements of this many bytes that it holds."""
        if self.memory is not None:  # PyTorch may have resized it
            return constant(self.memory.storage.nbytes() // item_size)
        owner = self._owner
        count = known.choose(known.settle(is_empty(owner.sizes)), ZERO, owner.last + 1)
        return floor_divide(count * self._item_size, constant(item_size))
