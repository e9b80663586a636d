"""`DispatchKeySet`: 16 backend bits, and above them one bit for each functionality.

The set holds every pairing of its per-backend functionalities with its backends:

    {CPU} | {SparseCUDA}  =  {Dense, Sparse} x {CPUBit, CUDABit}
                          =  {CPU, CUDA, SparseCPU, SparseCUDA}

So taking a key away clears only its functionality, since other keys may need the backend.
"""

from __future__ import annotations

from collections.abc import Iterator
from operator import index
from typing import NamedTuple

from ..errors import InvalidError
from .keys import BACKENDS, FUNCTIONALITIES, PER_BACKEND, BackendComponent, DispatchKey, as_key

BACKEND_BITS = len(BACKENDS)
BACKEND_MASK = (1 << BACKEND_BITS) - 1
_FULL = (1 << (BACKEND_BITS + len(FUNCTIONALITIES) - 1)) - 1


class OffsetAndMask(NamedTuple):
    """A functionality's slots start at `offset`, and the backend bits of `mask` choose one."""

    offset: int
    mask: int


def _offsets_and_masks() -> Iterator[OffsetAndMask]:
    offset = 0
    for functionality in FUNCTIONALITIES:
        per_backend = functionality in PER_BACKEND
        yield OffsetAndMask(offset, BACKEND_MASK if per_backend else 0)
        offset += BACKEND_BITS if per_backend else 1


OFFSETS_AND_MASKS = tuple(_offsets_and_masks())  # indexed by the functionality's value


def table_index(raw: int) -> int:
    offset, mask = OFFSETS_AND_MASKS[(raw >> BACKEND_BITS).bit_length()]
    return offset + ((raw & mask) >> 1).bit_length()


def _bit(number: int) -> int:
    """Members count from 1, and number 0 has no bit."""
    return (1 << number) >> 1


def _bits(key: DispatchKey | BackendComponent | str) -> int:
    if isinstance(key, BackendComponent):
        return _bit(key.value)
    key = as_key(key)
    return _bit(key.functionality.value) << BACKEND_BITS | _bit(key.backend.value)


class DispatchKeySet:
    """A set of keys and backends is immutable. As in PyTorch, an alias adds nothing to it."""

    __slots__ = ("_raw",)
    _raw: int

    def __init__(self, *keys: DispatchKey | BackendComponent | str) -> None:
        self._raw = 0
        for key in keys:
            self._raw |= _bits(key)

    @staticmethod
    def from_raw(raw: int) -> DispatchKeySet:
        if not 0 <= index(raw) <= _FULL:
            raise InvalidError(f"{raw:#x} is not a key set, which has {_FULL.bit_length()} bits")
        return _from_raw(index(raw))

    @staticmethod
    def full() -> DispatchKeySet:
        return _from_raw(_FULL)

    @staticmethod
    def full_after(key: DispatchKey | str) -> DispatchKeySet:
        """Return all that runs after the key, and, as in PyTorch, `PythonDispatcher`."""
        return DispatchKeySet.full().below(key).add(DispatchKey.PythonDispatcher)

    @property
    def raw(self) -> int:
        return self._raw

    def __or__(self, other: DispatchKeySet) -> DispatchKeySet:
        return _from_raw(self._raw | _raw_of(other))

    def __and__(self, other: DispatchKeySet) -> DispatchKeySet:
        return _from_raw(self._raw & _raw_of(other))

    def __xor__(self, other: DispatchKeySet) -> DispatchKeySet:
        return _from_raw(self._raw ^ _raw_of(other))

    def __sub__(self, other: DispatchKeySet) -> DispatchKeySet:
        """Remove the other's functionalities. The backends stay."""
        return _from_raw(self._raw & (BACKEND_MASK | ~_raw_of(other)))

    def add(self, key: DispatchKey | BackendComponent | str) -> DispatchKeySet:
        return _from_raw(self._raw | _bits(key))

    def remove(self, key: DispatchKey | str) -> DispatchKeySet:
        """Remove the key's functionality, on any backend."""
        return self - DispatchKeySet(as_key(key))

    def remove_backend(self, backend: BackendComponent) -> DispatchKeySet:
        if not isinstance(backend, BackendComponent):
            raise TypeError(f"expected a BackendComponent, such as CPUBit, not {backend!r}")
        return _from_raw(self._raw & ~_bits(backend))

    def below(self, key: DispatchKey | str) -> DispatchKeySet:
        """Keep the part that runs after the key's functionality."""
        return _from_raw(self._raw & mask_below(key))

    def has(self, key: DispatchKey | BackendComponent | str) -> bool:
        """As in PyTorch, it is true of an alias and of `Undefined`, which have no bits."""
        return not _bits(key) & ~self._raw

    def __contains__(self, key: DispatchKey | BackendComponent | str) -> bool:
        """It is like `has`, but false of a key that has no bits."""
        return _bits(key) != 0 and self.has(key)

    def has_all(self, other: DispatchKeySet) -> bool:
        return not _raw_of(other) & ~self._raw

    @property
    def highest_functionality(self) -> DispatchKey:
        return FUNCTIONALITIES[(self._raw >> BACKEND_BITS).bit_length()]

    @property
    def highest_backend(self) -> BackendComponent:
        return BackendComponent((self._raw & BACKEND_MASK).bit_length())

    def highest_priority(self) -> DispatchKey:
        """Return the key that runs first, or `Undefined`."""
        functionality = self.highest_functionality
        if functionality in PER_BACKEND:
            return PER_BACKEND[functionality][self.highest_backend]
        return functionality

    @property
    def table_index(self) -> int:
        """Return the slot of the key that runs first."""
        return table_index(self._raw)

    def __iter__(self) -> Iterator[DispatchKey]:
        """Yield the runtime keys, from the lowest priority up, with the backend varying fastest."""
        backends = [backend for backend in BACKENDS if backend in self]
        for functionality in FUNCTIONALITIES:
            if functionality not in self:
                continue
            if functionality in PER_BACKEND:
                yield from (PER_BACKEND[functionality][backend] for backend in backends)
            else:
                yield functionality

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        """It is true if any bit is set, though those bits may make up no runtime key."""
        return self._raw != 0

    def __eq__(self, other: object) -> bool:
        return self._raw == other._raw if isinstance(other, DispatchKeySet) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._raw)

    def __repr__(self) -> str:
        return f"DispatchKeySet({', '.join(key.name for key in self)})"


def mask_below(key: DispatchKey | str) -> int:
    """Return the bits of every backend, and of each functionality that runs after the key's."""
    functionality = as_key(key).functionality
    if functionality is DispatchKey.Undefined:
        raise InvalidError(f"{key} has no place in the order of keys; name a runtime key")
    return (_bit(functionality.value) << BACKEND_BITS) - 1


def _from_raw(raw: int) -> DispatchKeySet:
    keys = object.__new__(DispatchKeySet)
    keys._raw = raw
    return keys


def _raw_of(keys: DispatchKeySet) -> int:
    if not isinstance(keys, DispatchKeySet):
        raise TypeError(f"expected a DispatchKeySet, not {keys!r}")
    return keys._raw
