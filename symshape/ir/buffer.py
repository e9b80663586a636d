"""Buffers, and the loads from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from ..errors import InvalidError
from ..layout.formats import contiguous_strides
from ..layout.meta import SymbolicShapeMeta
from ..symbolic.values import SymBool, SymInt, as_sym_int
from .dtypes import FLOAT32, Dtype, as_dtype
from .expr import Expr, as_expr, as_index


class Memory(StrEnum):
    GLOBAL = "global"
    SHARED = "shared"
    LOCAL = "local"


@dataclass(frozen=True, eq=False, repr=False)
class Buf:
    """`buf[i, j]` is a load. Distinct buffers never alias.

    Without `strides` an element is an index tuple. With them it is an address, so two index tuples
    may be one element.
    """

    name: str
    dims: Sequence[SymInt]
    dtype: Dtype = FLOAT32
    _: KW_ONLY
    strides: Sequence[SymInt] | None = None
    initializer: Expr | None = None
    qscale: Expr | None = None
    qzero: Expr | None = None
    memory: Memory = Memory.GLOBAL

    def __post_init__(self) -> None:
        fields = self.__dict__
        fields.update(dims=tuple(map(as_sym_int, self.dims)), dtype=as_dtype(self.dtype))
        if self.memory not in list(Memory):
            raise InvalidError(f"`{self.name}`: memory is one of {', '.join(Memory)}")
        fields["memory"] = Memory(self.memory)
        if self.strides is not None:
            fields["strides"] = tuple(map(as_sym_int, self.strides))
        for name in ("initializer", "qscale", "qzero"):
            if fields[name] is not None:
                fields[name] = as_expr(fields[name])
        if not self.dtype.is_quantised and not (self.qscale is self.qzero is None):
            raise InvalidError(f"`{self.name}` is {self.dtype}, so it has no scale or zero point")
        SymbolicShapeMeta(self.dims, self.strides or (), strides_valid=self.strides is not None)

    def __repr__(self) -> str:
        return f"<Buf {self.name}: {self.dtype}{list(self.dims)}>"

    def __getitem__(self, indices: Any) -> Load:
        return Load(self, indices)

    __iter__ = None  # or Python would iterate by `__getitem__` for ever

    def _indices(self, indices: Any) -> tuple[Expr, ...]:
        indices = indices if isinstance(indices, tuple | list) else (indices,)
        if len(indices) != len(self.dims):
            raise InvalidError(f"`{self.name}` has rank {self.ndim}, but {len(indices)} indices")
        return tuple([as_index(index, "an index") for index in indices])

    @property
    def ndim(self) -> int:
        return len(self.dims)

    @property
    def has_constant_dims(self) -> bool:
        return not any(dim._poly.terms for dim in self.dims)

    @cached_property
    def layout(self) -> SymbolicShapeMeta:
        """The layout is contiguous, unless the buffer has strides."""
        return SymbolicShapeMeta(self.dims, self.strides or contiguous_strides(self.dims))

    @property
    def is_contiguous(self) -> SymBool:
        return self.layout.is_contiguous

    @property
    def is_channels_last_contiguous(self) -> SymBool:
        return self.layout.is_channels_last_contiguous

    @property
    def is_channels_last_3d_contiguous(self) -> SymBool:
        return self.layout.is_channels_last_3d_contiguous

    @property
    def is_channels_last_1d_contiguous(self) -> SymBool:
        return self.layout.is_channels_last_1d_contiguous


@dataclass(frozen=True, eq=False, repr=False)
class Load(Expr):
    _children = ("indices",)
    buf: Buf
    indices: tuple[Expr, ...]

    def __post_init__(self) -> None:
        self._set(indices=self.buf._indices(self.indices), dtype=self.buf.dtype)
