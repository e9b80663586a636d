"""What an axis can be bound to, and sets of the block and thread dimensions."""

from __future__ import annotations

from enum import Enum, EnumType, Flag, auto
from operator import index
from typing import Any

from ..errors import InvalidError
from ..ir import Axis
from ..ir.stmt import BLOCK_AXES, THREAD_AXES


class ParallelType(Enum):
    BIDx = Axis.BLOCK_X
    BIDy = Axis.BLOCK_Y
    BIDz = Axis.BLOCK_Z
    TIDx = Axis.THREAD_X
    TIDy = Axis.THREAD_Y
    TIDz = Axis.THREAD_Z
    Unroll = "unroll"
    Serial = "serial"

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__

    @property
    def is_block(self) -> bool:
        return self.value in BLOCK_AXES

    @property
    def is_thread(self) -> bool:
        return self.value in THREAD_AXES

    @property
    def is_launched(self) -> bool:
        """A dimension of the launch has no loop in a thread's code."""
        return isinstance(self.value, Axis)


LAUNCH_TYPES = tuple(kind for kind in ParallelType if kind.is_launched)


class _EmptyByDefault(EnumType):
    def __call__(cls, value: Any = 0, *more: Any, **options: Any) -> Any:
        return super().__call__(value, *more, **options)


class ParallelTypeBitmap(Flag, metaclass=_EmptyByDefault):
    """This immutable set of the six block and thread types has `&`, `|`, `^`, `~`, `-` and `in`."""

    BIDx = auto()
    BIDy = auto()
    BIDz = auto()
    TIDx = auto()
    TIDy = auto()
    TIDz = auto()

    @classmethod
    def of(cls, *kinds: ParallelType) -> ParallelTypeBitmap:
        bits = cls(0)
        for kind in kinds:
            if kind not in LAUNCH_TYPES:
                raise InvalidError(f"a bitmap holds block and thread types, not {kind!r}")
            bits |= cls[kind.name]
        return bits

    def __repr__(self) -> str:
        return f"{{{', '.join(kind.name for kind in self.types)}}}"

    __str__ = __repr__

    def __contains__(self, other: ParallelType | ParallelTypeBitmap) -> bool:
        bits = other if isinstance(other, ParallelTypeBitmap) else self.of(other)
        return self & bits is bits

    def __getitem__(self, key: ParallelType | int) -> bool:
        """The key is a type, or a position from 0 for BIDx to 5 for TIDz."""
        return (key if isinstance(key, ParallelType) else LAUNCH_TYPES[index(key)]) in self

    def __sub__(self, other: ParallelTypeBitmap) -> ParallelTypeBitmap:
        return self & ~other

    def get(self, kind: ParallelType) -> bool:
        return kind in self

    def set(self, kind: ParallelType, value: bool = True) -> ParallelTypeBitmap:
        """Return a copy with one flag changed."""
        return self | self.of(kind) if value else self - self.of(kind)

    def none(self) -> bool:
        return not self

    def any(self) -> bool:
        return bool(self)

    def all(self) -> bool:
        return not ~self

    def as_dict(self) -> dict[ParallelType, bool]:
        return {kind: kind in self for kind in LAUNCH_TYPES}

    @property
    def types(self) -> list[ParallelType]:
        return [kind for at, kind in enumerate(LAUNCH_TYPES) if self.value >> at & 1]


NOWHERE = ParallelTypeBitmap(0)
BLOCKS = ParallelTypeBitmap.of(*(kind for kind in LAUNCH_TYPES if kind.is_block))
THREADS = ~BLOCKS
