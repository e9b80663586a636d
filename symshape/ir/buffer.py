"""Buffers, and the loads from them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import InvalidError
from ..layout.formats import contiguous_strides
from ..layout.memory import Span
from ..layout.meta import SymbolicShapeMeta
from ..pickling import Picklable
from ..symbolic.values import SymBool, SymInt, as_sym_int, sym_bool
from .dtypes import FLOAT32, Dtype, as_dtype
from .expr import Expr, as_expr, as_index

if TYPE_CHECKING:
    from ..tensor import SymTensor


class Memory(StrEnum):
    GLOBAL = "global"
    SHARED = "shared"
    LOCAL = "local"


class Home(NamedTuple):
    """A buffer lies in the first of its homes `where` it may. A key is a name or an allocation."""

    key: Hashable
    where: SymBool
    span: Span | None = None  # of its real memory


@dataclass(frozen=True, eq=False, repr=False)
class Buf(Picklable):
    """`buf[i, j]` is a load. Buffers alias only if they share a storage (see `storages.py`).

    Without `strides` an element is an index tuple. With them, or in a shared storage, it is an
    address, so two index tuples may be one element. Strides and the `offset` count elements.
    """

    name: str
    dims: Sequence[SymInt]
    dtype: Dtype = FLOAT32
    _: KW_ONLY
    strides: Sequence[SymInt] | None = None
    offset: SymInt = 0  # type: ignore[assignment]
    storage: str | None = None
    initializer: Expr | None = None
    qscale: Expr | None = None
    qzero: Expr | None = None
    memory: Memory = Memory.GLOBAL
    _homes: tuple[Home, ...] = ()  # a tensor's storage, or one that depends on the sizes

    def __post_init__(self) -> None:
        fields = self.__dict__
        fields.update(dims=tuple(map(as_sym_int, self.dims)), dtype=as_dtype(self.dtype))
        fields["offset"] = as_sym_int(self.offset)
        if self.storage is not None and not (isinstance(self.storage, str) and self.storage):
            raise InvalidError(f'`{self.name}`: storage is a name, such as "arena"')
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
        has_strides = self.strides is not None
        SymbolicShapeMeta(self.dims, self.strides or (), self.offset, strides_valid=has_strides)

    @staticmethod
    def from_layout(
        name: str,
        layout: SymbolicShapeMeta | SymTensor,
        storage: str | None = None,
        dtype: Dtype | str | None = None,
    ) -> Buf:
        """Make a buffer with the view's sizes, strides and offset.

        It aliases the buffers with the same `storage` name. One from a tensor, or from a tensor's
        `meta`, also aliases those from tensors that share its memory. The dtype is the tensor's,
        or else float32.
        """
        meta, tensor = _view_of(layout)
        if not meta.strides_valid:
            raise InvalidError(f"`{name}`: a view without valid strides has no addresses")
        kind = as_dtype(dtype or (FLOAT32 if tensor is None else tensor._dtype))
        homes: tuple[Home, ...] = ()
        item_size = meta._item_size if tensor is None else tensor.element_size()
        if item_size not in (None, kind.bytes):
            elements = f"{item_size} byte(s)" if tensor is None else tensor.dtype
            raise InvalidError(
                f"`{name}`: the tensor's strides count elements of {elements},"
                f" which differ in size from {kind}"
            )
        if tensor is None and meta._memory is not None:
            homes = (Home(meta._memory, SymBool(True), meta._memory.span()),)
        elif tensor is not None:
            homes = tuple(
                Home(key, sym_bool(where, tensor.env), key.memory.span() if key.memory else None)
                for key, where in tensor._storage._allocations.items()
            )
        strides, offset = meta.strides, meta.storage_offset
        return Buf(
            name, meta.sizes, kind, strides=strides, offset=offset, storage=storage, _homes=homes
        )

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
    def _geometry(self) -> tuple[SymInt, ...]:
        """These must all have values for the buffer to exist."""
        return (*self.dims, *(self.strides or ()), self.offset)

    @property
    def has_constant_dims(self) -> bool:
        return not any(dim._poly.terms for dim in self.dims)

    @cached_property
    def layout(self) -> SymbolicShapeMeta:
        """The layout is contiguous, unless the buffer has strides."""
        strides = self.strides or contiguous_strides(self.dims)
        return SymbolicShapeMeta(self.dims, strides, self.offset)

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


def _view_of(layout: object) -> tuple[SymbolicShapeMeta, SymTensor | None]:
    if isinstance(layout, SymbolicShapeMeta):
        return layout, getattr(layout, "_twin", None)
    from ..tensor.tensor import SymTensor, without_torch_tensors  # Most kernels need no tensors.

    (tensor,) = without_torch_tensors((layout,))
    if not isinstance(tensor, SymTensor):
        kind = type(layout).__name__
        raise TypeError(f"from_layout: expected a SymbolicShapeMeta or a SymTensor, not {kind}")
    return tensor.meta, tensor


@dataclass(frozen=True, eq=False, repr=False)
class Load(Expr):
    _children = ("indices",)
    buf: Buf
    indices: tuple[Expr, ...]

    def __post_init__(self) -> None:
        self._set(indices=self.buf._indices(self.indices), dtype=self.buf.dtype)
