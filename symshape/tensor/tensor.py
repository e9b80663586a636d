"""`SymTensor`: its state and what it tells of itself. `registry.py` adds the operators."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from symshape_solver import FALSE

from ..dispatch import DispatchError, DispatchKey, DispatchKeySet, Operator
from ..errors import InvalidError, UnsupportedError
from ..layout.meta import SymbolicShapeMeta
from ..pickling import Picklable
from ..symbolic.attempts import attempt
from ..symbolic.copying import Memo, when_copied
from ..symbolic.env import ShapeEnv
from ..symbolic.partial import restricted
from ..symbolic.results import Check
from ..symbolic.values import SymBool, SymInt, sym_bool, sym_int
from .callables import CallableInt, CallableSymInt, Contiguity
from .devices import device_of, index_of, keys_for
from .dtypes import as_dtype, item_size
from .geometry import Dims, Geometry, is_empty, numel, packed
from .interop import as_operator_call, parts_of
from .memory import aliasing
from .memory.storage import Storage
from .names import Device, DType
from .reasoning.context import CallContext
from .reasoning.known import known_facts
from .reasoning.tabulating import tabulated
from .strides.formats import (
    format_name,
    format_order,
    is_contiguous_in,
    stride_is_exact,
    strided,
    suggests_channels_last,
)

_SPARSE = DispatchKeySet(DispatchKey.Sparse)


class SymTensor(Picklable):
    """A tensor has symbolic sizes and no data. Start from `empty` or `empty_strided`.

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

        def geometry(call: CallContext) -> Geometry:
            shape = call.sizes(sizes if size is None else size)
            name = format_name(memory_format, "contiguous")
            return packed(shape, format_order(call, name, len(shape)))

        return attempt(_allocate, "empty", geometry, dtype, device, layout, env)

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
        geometry = partial(strided, size=size, stride=stride)
        return attempt(_allocate, "empty_strided", geometry, dtype, device, None, env)

    @staticmethod
    def from_torch(tensor: Any) -> SymTensor:
        """A real tensor gets constant sizes, and a fake one keeps its symbols and their ranges."""
        return SymTensor._make(*parts_of(tensor))

    @staticmethod
    def define(name: str, *, view: bool = False, in_place: bool = False) -> Operator:
        """Define a new operator, which becomes a method. Give it rules with its `register`.

        The result of a `view` gets the first tensor's storage. An operator that is `in_place`
        writes its first tensor, and is checked for overlap.
        """
        # This is the package's one circle of imports: an operator is an attribute of this class.
        from .registry import define

        return define(name, view=view, in_place=in_place)

    # What it is made of

    @property
    def meta(self) -> SymbolicShapeMeta:
        if self._meta is None:
            self._meta = _TensorMeta(self)
        return self._meta

    @property
    def dtype(self) -> DType:
        return DType(self._dtype)

    @property
    def storage(self) -> Storage:
        """All views of a tensor share this opaque object. `is_alias_of` compares two."""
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
        return item_size(self._dtype)

    # Its geometry

    @property
    def sizes(self) -> tuple[SymInt, ...]:
        return self._symbolic(self._geometry.sizes)

    shape = sizes

    @property
    def strides(self) -> tuple[SymInt, ...]:
        """They are PyTorch's on each dimension longer than 1 of a tensor that is not empty."""
        if self.is_sparse:
            raise InvalidError("a sparse tensor has no strides")
        return tuple(
            restricted(stride, (partial(stride_is_exact, self._env, self._geometry, dim),))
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
        return CallContext(name, (self,)).existing_dim(dim)

    def _symbolic(self, dims: Dims) -> tuple[SymInt, ...]:
        return tuple([sym_int(poly, self._env) for poly in dims])

    # Its layout. Asking records no guard.

    @property
    def is_contiguous(self) -> Contiguity:
        """It is also a method, which takes a `memory_format`."""
        return Contiguity(self._is_contiguous_in)

    def _is_contiguous_in(self, memory_format: object) -> SymBool:
        return self._readable(is_contiguous_in(self.meta, memory_format))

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
        return self._suggests_channels_last(4)

    @property
    def is_channels_last_3d(self) -> SymBool:
        return self._suggests_channels_last(5)

    def _suggests_channels_last(self, rank: int) -> SymBool:
        if self.ndim != rank or self.is_sparse:
            return sym_bool(FALSE, self._env)
        call = CallContext("is_channels_last", (self,))
        return self._readable(sym_bool(suggests_channels_last(call, self._geometry), self._env))

    @property
    def is_non_overlapping_and_dense(self) -> SymBool:
        return self._readable(self.meta.is_non_overlapping_and_dense)

    def _readable(self, answer: SymBool) -> SymBool:
        return sym_bool(known_facts(self._env).simplified(answer._condition), self._env)

    # Aliasing

    def is_alias_of(self, other: SymTensor) -> SymBool:
        """Tell whether the two have one storage. They may still have no element in common."""
        return aliasing.is_alias_of(*_strided_tensors("is_alias_of", self, other))

    def is_disjoint_from(self, other: SymTensor) -> Check:
        """Prove it, or refute it with the indices of two elements that share a byte."""
        return aliasing.is_disjoint_from(*_strided_tensors("is_disjoint_from", self, other))

    def is_non_overlapping(self) -> Check:
        """Prove it, or refute it with two indices for one address."""
        return aliasing.is_non_overlapping(*_strided_tensors("is_non_overlapping", self))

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

    def __deepcopy__(self, memo: Memo) -> SymTensor:
        """As in PyTorch, views that are copied together share their new storage."""
        storage = deepcopy(self._storage, memo)
        twin = SymTensor._make(self._env, self._geometry, self._dtype, storage, self._keys)
        when_copied(self._env, memo, partial(setattr, twin, "_env"))
        return twin

    def __getstate__(self) -> tuple[Any, ...]:
        geometry = tabulated(self._env, self._geometry)
        return self._env, geometry, self._dtype, self._storage, self._keys

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._env, self._geometry, self._dtype, self._storage, self._keys = state
        self._meta = None

    @classmethod
    def __torch_function__(
        cls, function: Any, types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name, args, kwargs = as_operator_call(function, args, kwargs or {})
        member = vars(SymTensor).get(name)
        if isinstance(member, Operator) or (name.startswith("__") and callable(member)):
            return member(*without_torch_tensors(args), **kwargs)
        if name == "numel":
            return args[0].numel()
        raise DispatchError(f"SymTensor has no operator `{name}`; add one with SymTensor.define")

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., Any]: ...
        def __getitem__(self, index: Any) -> SymTensor: ...


class _TensorMeta(SymbolicShapeMeta):
    """A tensor's view knows its bytes, and PyTorch's strides on the dimensions of size 1."""

    def __init__(self, tensor: SymTensor) -> None:
        geometry, env = tensor._geometry, tensor._env
        strides = () if tensor.is_sparse else tensor._symbolic(geometry.strides)
        offset = sym_int(geometry.offset, env)
        super().__init__(tensor.sizes, strides, offset, strides_valid=tensor.strides_valid)
        self._item_size, self._memory = tensor.element_size(), tensor._storage._real[0]
        # A twin, since the tensor holds this object, and a cycle would keep real memory alive.
        self._twin = SymTensor._make(env, geometry, tensor._dtype, tensor._storage, tensor._keys)

    @property
    def is_channels_last(self) -> SymBool:
        return self._twin.is_channels_last

    @property
    def is_channels_last_3d(self) -> SymBool:
        return self._twin.is_channels_last_3d


def _allocate(
    name: str,
    read_geometry: Callable[[CallContext], Geometry],
    dtype: object,
    device: object,
    layout: object,
    env: ShapeEnv | None,
) -> SymTensor:
    if not isinstance(env, ShapeEnv | None):
        raise TypeError(f"{name}: env must be a ShapeEnv, not {type(env).__name__}")
    call = CallContext(name)
    call.env = env
    geometry, dtype, keys = read_geometry(call), as_dtype(dtype), keys_for(device, layout)
    storage = Storage._holding(geometry, item_size(dtype), index_of(device))
    return SymTensor._make(call.env, geometry, dtype, storage, keys)


def require_tensors(name: str, values: tuple[Any, ...]) -> None:
    for value in values:
        if not isinstance(value, SymTensor):
            raise TypeError(f"{name}: expected a SymTensor, not {type(value).__name__}")


def _strided_tensors(name: str, *values: Any) -> tuple[SymTensor, ...]:
    tensors = without_torch_tensors(values)
    require_tensors(name, tensors)
    if any(tensor.is_sparse for tensor in tensors):
        raise InvalidError(f"{name}: a sparse tensor has no addresses to compare")
    return tensors


def without_torch_tensors(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Each of PyTorch's tensors, such as a module's weight, becomes one with constant sizes."""
    tensor_type = getattr(sys.modules.get("torch"), "Tensor", None)
    if tensor_type is None:
        return values

    def converted(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(converted, value))
        return SymTensor.from_torch(value) if tensor_type in type(value).__mro__ else value

    return tuple(map(converted, values))
