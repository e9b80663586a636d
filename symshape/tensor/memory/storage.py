"""Storage: allocations that are told apart by identity, or by address if they are real."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace
from typing import Any

import symshape_solver as solver
from symshape_solver import FALSE, TRUE, ZERO, Condition, Poly, all_of, any_of

from ...layout.memory import Distance, RealMemory
from ..geometry import Geometry, is_empty
from ..reasoning.known import KnownFacts


class Storage:
    """It is one allocation, or, after an operator that copies at some sizes only, one of several.

    The conditions of `_allocations` exclude each other, and one of them always holds.
    """

    __slots__ = ("__weakref__", "_allocations")

    def __init__(self, allocations: dict[Allocation, Condition]) -> None:
        self._allocations = allocations

    @staticmethod
    def _holding(
        geometry: Geometry, item_size: int, device_index: int, memory: RealMemory | None = None
    ) -> Storage:
        return Storage({Allocation(geometry, item_size, device_index, memory): TRUE})

    @property
    def _device_index(self) -> int:
        return next(iter(self._allocations)).device_index

    @property
    def _real(self) -> tuple[RealMemory | None, Condition]:
        """Return the real memory that it may be, and where it is. The rest are later copies."""
        real = (
            (allocation.memory, where)
            for allocation, where in self._allocations.items()
            if allocation.memory
        )
        return next(real, (None, FALSE))

    def _shared_with(self, other: Storage) -> tuple[Condition, Distance]:
        """Return where the two may share bytes, and how far apart they start there."""
        (mine, where), (theirs, where_theirs) = self._real, other._real
        if mine is None or theirs is None or mine is theirs:
            return self._is(other), Distance(0)
        distance = mine.distance_to(theirs)
        apart = distance.bytes is None and not distance.unknown
        return FALSE if apart else all_of((where, where_theirs)), distance

    def _replaced_where(self, condition: Condition, other: Storage) -> Storage:
        """Return a storage that is `other` where the condition holds, and this one elsewhere."""
        allocations: dict[Allocation, Condition] = {}
        for storage, side in ((self, ~condition), (other, condition)):
            for allocation, where in storage._allocations.items():
                allocations[allocation] = any_of(
                    (allocations.get(allocation, FALSE), all_of((where, side)))
                )
        return Storage(allocations)

    def __deepcopy__(self, memo: dict[int, Any]) -> Storage:
        return Storage(
            {deepcopy(allocation, memo): where for allocation, where in self._allocations.items()}
        )

    def _is(self, other: Storage) -> Condition:
        if self is other:
            return TRUE
        return any_of(
            all_of((where, other._allocations[allocation]))
            for allocation, where in self._allocations.items()
            if allocation in other._allocations
        )

    def _size(self, known: KnownFacts, item_size: int) -> Poly:
        (allocation, _), *others = self._allocations.items()
        size = allocation.size(known, item_size)
        for allocation, where in others:
            size = known.choose(where, allocation.size(known, item_size), size)
        return size


class Allocation:
    """It is just large enough for the tensor that it was made for."""

    __slots__ = ("_item_size", "_owner", "device_index", "memory")

    def __init__(
        self, owner: Geometry, item_size: int, device_index: int, memory: RealMemory | None = None
    ) -> None:
        self._owner, self._item_size = owner, item_size
        self.device_index, self.memory = device_index, memory

    def __reduce__(self) -> tuple[object, ...]:
        owner = replace(self._owner, recipe=None)  # only its extent is read
        return Allocation, (owner, self._item_size, self.device_index, self.memory)

    def size(self, known: KnownFacts, item_size: int) -> Poly:
        """Count the whole elements of this many bytes that it holds."""
        if self.memory is not None:  # PyTorch may have resized it
            return solver.constant(self.memory.storage.nbytes() // item_size)
        owner = self._owner
        count = known.choose(known.settle(is_empty(owner.sizes)), ZERO, owner.last + 1)
        return solver.floor_divide(count * self._item_size, solver.constant(item_size))
