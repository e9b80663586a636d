"""What is known of the arguments' contents before a reading starts.

A reading takes an argument that is not written to be constant. If it finds a write to one that it
has so taken, it is thrown away. So the reading that counts knew of every write from its start.
"""

from collections.abc import Iterable, Mapping

from .views import ArgumentView


class ReadAgain(Exception):
    """The reading has learned something that it should have known from the start."""


class ArgumentMemory:
    def __init__(self, views: Mapping[str, ArgumentView]) -> None:
        self.views, self.pointers = views, list(views)
        self.has_barriers = False
        self._written: set[object] = set()
        self._constant: set[object] = set()
        self._integers: set[str] = set()

    def begin(self) -> None:
        self._constant.clear()

    def end(self) -> None:
        if self._written & self._constant:
            raise ReadAgain

    def is_constant(self, pointer: str) -> bool:
        storage = self.views[pointer].storage
        if storage in self._written:
            return False
        self._constant.add(storage)
        return True

    def has_two_types(self, pointer: str) -> bool:
        view = self.views[pointer]
        return any(v.storage is view.storage and v.dtype != view.dtype for v in self.views.values())

    def write(self, pointers: Iterable[str]) -> None:
        self._written.update(self.views[pointer].storage for pointer in pointers)

    def holds_integers(self, pointer: str) -> bool:
        return pointer in self._integers or self.views[pointer].has_promises

    def use_as_integers(self, pointers: frozenset[str]) -> None:
        """Data from these arguments, which have no dtype, is used as only integers can be."""
        if not pointers <= self._integers:
            self._integers |= pointers
            raise ReadAgain

    def meet_barrier(self) -> None:
        if not self.has_barriers:
            self.has_barriers = True
            raise ReadAgain
