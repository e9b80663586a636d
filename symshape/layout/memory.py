"""Views as bytes. Two dtypes can share a storage, and two storages can share real memory."""

from __future__ import annotations

import os
from dataclasses import dataclass
from math import gcd
from typing import Any, NamedTuple

from symshape_solver import ONE, Poly, constant

Strided = tuple[tuple[Poly, ...], tuple[Poly, ...], Poly]  # the sizes, the strides and the offset


def in_common_units(
    a: Strided, b: Strided, item_sizes: tuple[int, int], distance: int
) -> tuple[Strided, Strided]:
    """Measure both views in one unit from `a`'s storage; `b`'s starts `distance` bytes later.

    Each gains a last dimension, which runs over the units of one element.
    """
    unit = gcd(*item_sizes, distance)

    def scaled(view: Strided, count: int, start: int) -> Strided:
        sizes, strides, offset = view
        steps = (*[stride * count for stride in strides], ONE)
        return (*sizes, constant(count)), steps, offset * count + start

    return scaled(a, item_sizes[0] // unit, 0), scaled(b, item_sizes[1] // unit, distance // unit)


class Distance(NamedTuple):
    """`bytes` runs from the start of one storage to another's. It is None if they do not overlap.

    If that cannot be told, `unknown` says why.
    """

    bytes: int | None
    unknown: str | None = None
    given: tuple[str, ...] = ()


class AddressSpace:
    """It stands for a process. Each pickle or deep copy gets a new one, shared by all in it."""


_THIS_PROCESS = AddressSpace()


class Span(NamedTuple):
    """These are the addresses of a storage's bytes, in one process and on one device."""

    space: tuple[AddressSpace, str]
    start: int
    stop: int

    def overlaps(self, other: Span) -> bool:
        return self.space == other.space and self.start < other.stop and other.start < self.stop


class _PastDevice(NamedTuple):
    process: AddressSpace
    name: str
    type: str


@dataclass(frozen=True)
class _PastStorage:
    """It answers as a storage did when it was copied, so that copies overlap as before."""

    identity: int
    device: _PastDevice
    filename: str | None
    size: int
    address: int
    is_private: bool

    def nbytes(self) -> int:
        return self.size

    def data_ptr(self) -> int:
        return self.address


class RealMemory:
    """It holds one of PyTorch's untyped storages, which `from_numpy` and DLPack can make overlap.

    Holding it keeps its addresses from being used again.
    """

    __slots__ = ("storage",)

    def __init__(self, storage: Any) -> None:
        self.storage = storage

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RealMemory) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> object:
        return self.storage if isinstance(self.storage, _PastStorage) else id(self.storage)

    def __reduce__(self) -> tuple[object, ...]:
        """The bytes stay behind."""
        storage = self.storage
        if not isinstance(storage, _PastStorage):
            device = _PastDevice(_THIS_PROCESS, str(storage.device), storage.device.type)
            span, private = self.span(), _is_private(storage)
            filename, start = storage.filename if span else None, span.start if span else 0
            size = storage.nbytes()
            size = size if isinstance(size, int) else 0  # a fake tensor's may be symbolic
            storage = _PastStorage(id(storage), device, filename, size, start, private)
        return RealMemory, (storage,)

    def span(self) -> Span | None:
        """Tell where the bytes are now, if there are any and the storage says."""
        storage = self.storage
        start = storage.device.type != "meta" and storage.nbytes() and _address(storage)
        device = storage.device
        space = device[:2] if isinstance(device, _PastDevice) else (_THIS_PROCESS, str(device))
        return Span(space, start, start + storage.nbytes()) if start else None

    def distance_to(self, other: RealMemory) -> Distance:
        a, b = self.storage, other.storage
        if a is b or (isinstance(a, _PastStorage) and a == b):
            return Distance(0)
        if a.device != b.device or a.device.type == "meta" or not (a.nbytes() and b.nbytes()):
            return Distance(None)
        start, other_start = _address(a), _address(b)
        if not (start and other_start):
            return Distance(None, "a tensor does not tell where its data is")
        if start < other_start + b.nbytes() and other_start < start + a.nbytes():
            return Distance(other_start - start)
        if _is_one_file(a.filename, b.filename):
            return Distance(None, f"both storages map the file {a.filename}")
        if _is_private(a) or _is_private(b):
            return Distance(None)
        return Distance(None, given=("the two storages do not map the same memory",))


def _address(storage: Any) -> int:
    try:
        return int(storage.data_ptr())
    except RuntimeError:  # a subclass that wraps other tensors
        return 0


def _is_private(storage: Any) -> bool:
    """A storage that PyTorch allocated for this process alone has no second address."""
    if isinstance(storage, _PastStorage):
        return storage.is_private
    return bool(storage.resizable()) and not (storage.device.type == "cpu" and storage.is_shared())


def _is_one_file(a: str | None, b: str | None) -> bool:
    try:
        return a is not None and b is not None and (a == b or os.path.samefile(a, b))
    except OSError:
        return False
