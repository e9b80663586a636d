"""Finds which buffers are views of one storage, and where each lies in it.

A buffer tells of its storage by *keys*: a name, or a tensor's allocation. Keys are tied together if
one buffer has both, or if their real memory overlaps. The buffers whose keys are tied get one
`SharedStorage`, and their addresses count from one origin.

A tensor that is a copy at some sizes only has several allocations. Each is then a numbered *part*
of the one `SharedStorage`, and the part that the buffer lies in depends on the sizes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from operator import mul
from typing import NamedTuple

from symshape_solver import ONE, Poly, choose, constant, product, total

from ..errors import InvalidError, UnsupportedError
from ..symbolic.values import SymBool, SymInt, common_env, sym_int
from .buffer import Buf, Home


@dataclass(frozen=True, eq=False)
class SharedStorage:
    """It has two or more `views`, and a name for each of its parts."""

    views: tuple[Buf, ...]
    names: tuple[str, ...]


class Place(NamedTuple):
    """The view lies in the first of its `parts` whose condition holds, and one always does."""

    storage: SharedStorage
    parts: tuple[tuple[int, SymBool], ...]
    strides: tuple[SymInt, ...]
    offset: SymInt

    @property
    def part(self) -> SymInt:
        return _selected([(where, constant(number)) for number, where in self.parts])

    def element(self, indices: Sequence[Poly]) -> tuple[Poly, ...]:
        """Return the address, and then the part if the storage has several."""
        steps = (i * stride._poly for i, stride in zip(indices, self.strides, strict=True))
        address = total((self.offset._poly, *steps))
        return (address, self.part._poly) if len(self.storage.names) > 1 else (address,)

    def at(self, sizes: Mapping[str, int]) -> Callable[[Sequence[int]], tuple[int, ...]]:
        """Return `element` for plain integers, at these sizes."""
        offset, *strides = (value.evaluate(sizes) for value in (self.offset, *self.strides))
        part = (self.part.evaluate(sizes),) if len(self.storage.names) > 1 else ()
        return lambda indices: (offset + sum(map(mul, indices, strides)), *part)


def places_of(buffers: Sequence[Buf]) -> dict[Buf, Place]:
    """Place each of these buffers that shares its storage with another of them."""
    if not any(buf.storage or buf._homes for buf in buffers):
        return {}
    ties = _Ties()
    homes = _homes(buffers, ties)
    for a, b in combinations({h.key: h for hs in homes.values() for h in hs if h.span}.values(), 2):
        assert a.span and b.span
        if a.span.overlaps(b.span):
            ties.tie(a.key, b.key, b.span.start - a.span.start, "two tensors' memory")
    groups = _Ties()
    for buf, own in homes.items():
        for home in own:
            groups.tie(ties.find(home.key)[0], buf, 0, buf.name)
    views: dict[Hashable, dict[Buf, Sequence[Home]]] = defaultdict(dict)
    for buf, own in homes.items():
        views[groups.find(buf)[0]][buf] = own
    return dict(pair for each in views.values() if len(each) > 1 for pair in _placed(each, ties))


class _Ties:
    """This is a union-find, in which a key starts some bytes after its root does."""

    def __init__(self) -> None:
        self._parents: dict[Hashable, tuple[Hashable, int]] = {}

    def find(self, key: Hashable) -> tuple[Hashable, int]:
        start = 0
        while key in self._parents:
            key, step = self._parents[key]
            start += step
        return key, start

    def tie(self, first: Hashable, second: Hashable, distance: int, cause: str) -> None:
        """The second starts `distance` bytes after the first."""
        (root, start), (other, other_start) = self.find(first), self.find(second)
        if root != other:
            self._parents[other] = root, start + distance - other_start
        elif other_start - start != distance:
            raise InvalidError(f"{cause} puts a storage at two addresses; leave out `storage=`")

    def name_of(self, root: Hashable, keys: Iterable[Hashable]) -> str:
        names = (key for key in keys if isinstance(key, str) and self.find(key)[0] == root)
        return next(names, "storage")


def _homes(buffers: Sequence[Buf], ties: _Ties) -> dict[Buf, Sequence[Home]]:
    """A buffer's own name is a key too, if another buffer gives that as its storage."""
    stated = {buf.storage for buf in buffers} | {h.key for buf in buffers for h in buf._homes}
    named: set[str] = set()
    homes: dict[Buf, Sequence[Home]] = {}
    for buf in buffers:
        names = [buf.storage] if buf.storage else []
        if buf.name in stated and buf.name != buf.storage:
            if buf.name in named:
                raise InvalidError(f"two buffers are called `{buf.name}`, so it names no storage")
            named.add(buf.name)
            names.append(buf.name)
        if names and len(buf._homes) > 1:
            cause = f"`{buf.name}` has one storage or another, by the sizes"
            raise UnsupportedError(f"{cause}, so `{names[0]}` cannot name it")
        own = buf._homes or [Home(name, SymBool(True)) for name in names[:1]]
        for name in names:
            ties.tie(name, own[0].key, 0, f"`{buf.name}`")
        if own:
            homes[buf] = own
    return homes


def _placed(homes: Mapping[Buf, Sequence[Home]], ties: _Ties) -> Iterator[tuple[Buf, Place]]:
    first = next(iter(homes))
    origins: dict[Hashable, int] = {}  # of each part: where the lowest of its keys starts
    for root, start in (ties.find(home.key) for own in homes.values() for home in own):
        origins[root] = min(start, origins.get(root, start))
    keys = [key for buf, own in homes.items() for key in (buf.storage, *(h.key for h in own))]
    storage = SharedStorage(tuple(homes), tuple([ties.name_of(root, keys) for root in origins]))
    numbers = {root: number for number, root in enumerate(origins)}
    for buf, own in homes.items():
        _check_alike(buf, first if buf is not first else storage.views[1])
        parts, shifts = [], []
        for home in own:
            root, start = ties.find(home.key)
            shift, stray = divmod(start - origins[root], buf.dtype.bytes)
            if stray:
                raise UnsupportedError(
                    f"`{buf.name}` starts in the middle of an element of a buffer that it overlaps"
                )
            parts.append((numbers[root], home.where))
            shifts.append((home.where, constant(shift)))
        strides = tuple(buf.strides) if buf.strides is not None else _packed(buf.dims)
        yield buf, Place(storage, tuple(parts), strides, buf.offset + _selected(shifts))


def _check_alike(buf: Buf, other: Buf) -> None:
    both = f"`{buf.name}` and `{other.name}` share a storage"
    if (buf.dtype.bits, buf.dtype.lanes) != (other.dtype.bits, other.dtype.lanes):
        raise UnsupportedError(
            f"{both}, but their elements differ in size or lanes: {buf.dtype} and {other.dtype}."
            " Give them dtypes of one size, with a last dimension for the pieces of the wider"
        )
    if buf.memory is not other.memory:
        raise InvalidError(f"{both}, but are in {buf.memory} and {other.memory} memory")
    if buf.initializer is not None:
        raise UnsupportedError(f"{both}, so `{buf.name}` cannot have an initializer; store to it")


def _selected(choices: Sequence[tuple[SymBool, Poly]]) -> SymInt:
    value = choices[-1][1]
    for where, other in reversed(choices[:-1]):
        value = choose(where._condition, other, value)
    return sym_int(value, common_env(*(where for where, _ in choices)))


def _packed(dims: Sequence[SymInt]) -> tuple[SymInt, ...]:
    """These are contiguous strides wherever there are elements, and have no `max(1, size)`."""
    strides, stride, env = [], ONE, common_env(*dims)
    for dim in reversed(dims):
        strides.append(sym_int(stride, env))
        stride = product(stride, dim._poly)
    return tuple(reversed(strides))
