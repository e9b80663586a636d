"""`SymTensor`: its state and what it tells of itself. `registry.py` adds the operators."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from ..dispatch import DispatchKey, DispatchKeySet, Operator
from ..errors import InvalidError, UnsupportedError
from ..layout.meta import SymbolicShapeMeta
from ..symbolic.attempts import attempt
from ..symbolic.env import ShapeEnv
from ..symbolic.partial import restricted
from ..symbolic.results import Check
from ..symbolic.values import SymBool, SymInt, sym_bool, sym_int
from . import dtypes
from .callables import CallableInt, CallableSymInt, Contiguity
from .devices import device_of
from .geometry import Dims, Geometry, is_empty, numel
from .knowledge import knowledge_of
from .names import Device, DType
from .storage import Storage


class SymTensor:
    """A tensor with symbolic sizes and no data. Start from `empty` or `empty_strided`.

    Each operator is an attribute of this class: `x.view(-1)` and `SymTensor.cat([x, y])` call one,
    and `SymTensor.view.register(key)` gives it a rule.
    """

    __slots__ = ("__weakref__", "_dtype", "_env", "_geometry", "_keys", "_meta", "_storage")
    __array_ufunc__ = None  # a NumPy number on the left then defers to our operators
    _env: ShapeEnv | None
    _geometry: Geometry
    _dtype: str
    _storage: Storage
    _keys: DispatchKeySet
    _meta: SymbolicShapeMeta | None

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("make a SymTensor with SymTensor.empty or SymTensor.empty_strided")

    @staticmethod
    def _make(
        env: ShapeEnv | None, geometry: Geometry, dtype: str, storage: Storage, keys: DispatchKeySet
    ) -> SymTensor:
        tensor = object.__new__(SymTensor)
        tensor._env, tensor._geometry, tensor._dtype = env, geometry, dtype
        tensor._storage, tensor._keys, tensor._meta = storage, keys, None
        return tensor

    @staticmethod
    def empty(
        *sizes: Any,
        size: Any = None,
        dtype: object = None,
        device: object = None,
        layout: object = None,
        memory_format: object = None,
        requires_grad: bool = False,
        env: ShapeEnv | None = None,
    ) -> SymTensor:
        """`env` is needed only if every size is a constant and `nonzero` is to add a symbol."""
        from .rules.factories import empty

        shape = sizes if size is None else size
        return attempt(empty, shape, dtype, device, layout, memory_format, env)

    @staticmethod
    def empty_strided(
        size: Any,
        stride: Any,
        *,
        dtype: object = None,
        device: object = None,
        requires_grad: bool = False,
        env: ShapeEnv | None = None,
    ) -> SymTensor:
        from .rules.factories import empty_strided

        return attempt(empty_strided, size, stride, dtype, device, env)

    @staticmethod
    def from_torch(tensor: Any) -> SymTensor:
        """With constant sizes. Slicing the real tensor by a `SymInt` would specialise that."""
        from .interop import from_torch

        return from_torch(tensor)

    @staticmethod
    def define(name: str, *, view: bool = False, in_place: bool = False) -> Operator:
        """A new operator, which becomes a method. Give it rules with its `register`.

        The result of a `view` gets the first tensor's storage. An operator that is `in_place`
        writes its first tensor, and is checked for overlap.
        """
        from .registry import define

        return define(name, view=view, in_place=in_place)

    # What it is made of

    @property
    def meta(self) -> SymbolicShapeMeta:
        if self._meta is None:
            from .formats import TensorMeta

            self._meta = TensorMeta(self)
        return self._meta

    @property
    def dtype(self) -> DType:
        return DType(self._dtype)

    @property
    def storage(self) -> Storage:
        """An opaque object that all views of a tensor share. `is_alias_of` compares two."""
        return self._storage

    @property
    def key_set(self) -> DispatchKeySet:
        return self._keys

    @property
    def env(self) -> ShapeEnv | None:
        return self._env

    @property
    def device(self) -> Device:
        device = Device(device_of(self._keys))
        device._index = self._storage._device_index
        return device

    @property
    def _device_name(self) -> str:
        name, index = device_of(self._keys), self._storage._device_index
        return f"{name}:{index}" if index else name

    @property
    def is_cuda(self) -> bool:
        return self.device == "cuda"

    @property
    def is_sparse(self) -> bool:
        return self._keys.has_all(_SPARSE)

    def is_floating_point(self) -> bool:
        return self.dtype.is_floating_point

    def element_size(self) -> int:
        return dtypes.item_size(self._dtype)

    # Its geometry

    @property
    def sizes(self) -> tuple[SymInt, ...]:
        return self._symbolic(self._geometry.sizes)

    shape = sizes

    @property
    def strides(self) -> tuple[SymInt, ...]:
        """PyTorch's, on each dimension longer than 1 of a tensor that is not empty."""
        if self.is_sparse:
            raise InvalidError("a sparse tensor has no strides")
        from .formats import stride_is_exact

        return tuple(
            restricted(stride, (partial(stride_is_exact, self, dim),))
            for dim, stride in enumerate(self._symbolic(self._geometry.strides))
        )

    @property
    def strides_valid(self) -> bool:
        return not self.is_sparse

    @property
    def storage_offset(self) -> CallableSymInt:
        offset, sizes = sym_int(self._geometry.offset, self._env), self._geometry.sizes
        if any(self._geometry.offset):
            offset = restricted(offset, (lambda: ~is_empty(sizes),))
        return CallableSymInt(offset)

    @property
    def numel(self) -> CallableSymInt:
        return CallableSymInt(sym_int(numel(self._geometry.sizes), self._env))

    @property
    def ndim(self) -> int:
        return len(self._geometry.sizes)

    @property
    def dim(self) -> CallableInt:
        return CallableInt(self.ndim)

    def size(self, dim: int | None = None) -> Any:
        return self.sizes if dim is None else self.sizes[self._existing("size", dim)]

    def stride(self, dim: int | None = None) -> Any:
        return self.strides if dim is None else self.strides[self._existing("stride", dim)]

    def _existing(self, name: str, dim: int) -> int:
        from .call import Call

        return Call(name, self).existing_dim(dim)

    def _symbolic(self, dims: Dims) -> tuple[SymInt, ...]:
        return tuple([sym_int(poly, self._env) for poly in dims])

    # Its layout. Asking records no guard.

    @property
    def is_contiguous(self) -> Contiguity:
        """Also a method, which takes a `memory_format`."""
        return Contiguity(self._is_contiguous_in)

    def _is_contiguous_in(self, memory_format: object) -> SymBool:
        from .formats import is_contiguous_in

        return self._readable(is_contiguous_in(self, memory_format))

    @property
    def is_channels_last_contiguous(self) -> SymBool:
        return self._readable(self.meta.is_channels_last_contiguous)

    @property
    def is_channels_last_1d_contiguous(self) -> SymBool:
        return self._readable(self.meta.is_channels_last_1d_contiguous)

    @property
    def is_channels_last_3d_contiguous(self) -> SymBool:
        return self._readable(self.meta.is_channels_last_3d_contiguous)

    @property
    def is_channels_last(self) -> SymBool:
        from .formats import is_strided_like_channels_last

        return self._readable(is_strided_like_channels_last(self, 4))

    @property
    def is_channels_last_3d(self) -> SymBool:
        from .formats import is_strided_like_channels_last

        return self._readable(is_strided_like_channels_last(self, 5))

    @property
    def is_non_overlapping_and_dense(self) -> SymBool:
        return self._readable(self.meta.is_non_overlapping_and_dense)

    def _readable(self, answer: SymBool) -> SymBool:
        return sym_bool(knowledge_of(self._env).simplified(answer._condition), self._env)

    # Aliasing

    def is_alias_of(self, other: SymTensor) -> SymBool:
        """Whether the two have one storage. They may still have no element in common."""
        from .aliasing import is_alias_of

        return is_alias_of(self, other)

    def is_disjoint_from(self, other: SymTensor) -> Check:
        """`proved`, or `refuted` with the indices of two elements that have a byte in common."""
        from .aliasing import check_disjoint_tensors

        return check_disjoint_tensors(self, other)

    def is_non_overlapping(self) -> Check:
        """`proved`, or `refuted` with two indices for one address."""
        from .aliasing import check_non_overlapping_tensor

        return check_non_overlapping_tensor(self)

    # Python's protocols. Those for arithmetic and indexing are operators like any other.

    def __repr__(self) -> str:
        parts = [f"sizes={list(self.sizes)}"]
        parts.append("layout=sparse_coo" if self.is_sparse else f"strides={list(self.strides)}")
        if any(self._geometry.offset):
            parts.append(f"storage_offset={self.storage_offset}")
        if self._dtype != "float32":
            parts.append(f"dtype={self._dtype}")
        if self.device != "cpu":
            parts.append(f"device={self._device_name}")
        return f"SymTensor({', '.join(parts)})"

    def __len__(self) -> int:
        """Python wants an int, so this specialises the first size."""
        return int(self.size(0))

    def __iter__(self) -> Iterator[SymTensor]:
        rows: tuple[SymTensor, ...] = self.unbind(0)
        return iter(rows)

    def __bool__(self) -> NoReturn:
        raise UnsupportedError("a SymTensor has no data, so it is neither true nor false")

    def __copy__(self) -> SymTensor:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> SymTensor:
        """As in PyTorch, views that are copied together share their new storage."""
        storage = self._storage._duplicate(memo)
        return SymTensor._make(self._env, self._geometry, self._dtype, storage, self._keys)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        from .interop import call_torch_function

        return call_torch_function(function, args, kwargs or {})

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., Any]: ...
        def __getitem__(self, index: Any) -> SymTensor: ...


_SPARSE = DispatchKeySet(DispatchKey.Sparse)
