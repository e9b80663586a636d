"""Storage: blocks of memory that are told apart by identity."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from symshape_solver.conditions import FALSE, TRUE, Condition, all_of, any_of
from symshape_solver.poly import ZERO, Poly

from .geometry import Geometry, is_empty
from .knowledge import Knowledge


class Storage:
    """One block of memory, or, after an operator that copies at some sizes only, one of several.

    The conditions of `_blocks` exclude each other, and one of them always holds.
    """

    __slots__ = ("_blocks",)

    def __init__(self, blocks: dict[Block, Condition]) -> None:
        self._blocks = blocks

    @staticmethod
    def _holding(geometry: Geometry) -> Storage:
        return Storage({Block(geometry): TRUE})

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

    def _size(self, known: Knowledge) -> Poly:
        (block, _), *others = self._blocks.items()
        size = block.size(known)
        for block, where in others:
            size = known.choose(where, block.size(known), size)
        return size


class Block:
    """An allocation, just large enough for the tensor that it was made for."""

    __slots__ = ("_owner",)

    def __init__(self, owner: Geometry) -> None:
        self._owner = owner

    def __deepcopy__(self, memo: object) -> Block:
        return Block(self._owner)

    def size(self, known: Knowledge) -> Poly:
        owner = self._owner
        return known.choose(known.settle(is_empty(owner.sizes)), ZERO, owner.last + 1)
