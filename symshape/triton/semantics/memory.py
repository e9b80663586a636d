"""What is known of the arguments' contents before a reading starts.

A reading takes an argument that is not written to be constant. If it finds a write to one that it
has so taken, it is thrown away. So the reading that counts knew of every write from its start.

An `undisturbed` reading also takes a load that comes before the program's own writes to find what
the launch began with. That is so only if no other program writes there, which is left to prove.
"""

from collections.abc import Iterable, Mapping

from .views import ArgumentView


class ReadAgain(Exception):
    """The reading has learned something that it should have known from the start."""


class ArgumentMemory:
    def __init__(self, views: Mapping[str, ArgumentView], undisturbed: bool = False) -> None:
        self.views, self.pointers, self.undisturbed = views, list(views), undisturbed
        self.has_barriers = False
        self._written: set[object] = set()
        self._written_so_far: set[object] = set()
        self._constant: set[object] = set()
        self._integers: set[str] = set()

    def begin(self) -> None:
        self._constant.clear()
        self._written_so_far.clear()

    def end(self) -> None:
        if self._written & self._constant:
            raise ReadAgain

    def is_constant(self, pointer: str) -> bool:
        storage = self.views[pointer].storage
        if storage in self._written:
            return False
        self._constant.add(storage)
        return True

    def is_written_so_far(self, pointer: str) -> bool:
        return self.views[pointer].storage in self._written_so_far

    def has_two_types(self, pointer: str) -> bool:
        view = self.views[pointer]
        return any(v.storage is view.storage and v.dtype != view.dtype for v in self.views.values())

    def write(self, pointers: Iterable[str]) -> None:
        self._written_so_far.update(self.views[pointer].storage for pointer in pointers)
        self._written |= self._written_so_far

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
