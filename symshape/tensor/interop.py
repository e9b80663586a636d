"""Reads PyTorch's own tensors and calls, for `torch.cat([x, y])`. PyTorch is never imported."""

import sys
from importlib import import_module
from typing import Any
from weakref import WeakValueDictionary

from ..dispatch import DispatchError, DispatchKeySet
from ..layout.memory import RealMemory
from ..symbolic.env import ShapeEnv
from .devices import index_of, keys_for
from .dtypes import as_dtype, item_size
from .geometry import Geometry, packed
from .memory.storage import Storage
from .reasoning.context import CallContext

_PREFIXED = {
    "linalg_matmul": "matmul",
    "linalg_vector_norm": "vector_norm",
    "special_erf": "erf",
    "special_expit": "sigmoid",
}
# By the identity of PyTorch's storage, which ours keeps alive.
_storages: WeakValueDictionary[int, Storage] = WeakValueDictionary()


def as_operator_call(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[str, tuple[Any, ...], dict[str, Any]]:
    """Return our name for one of PyTorch's functions, and the arguments in our order."""
    name = _operator_name(function)
    if name.endswith("_with_indices"):
        name, kwargs = name.removesuffix("_with_indices"), {**kwargs, "return_indices": True}
    if name == "embedding" and function.__module__ == "torch":  # it has the weight first
        args = args[1::-1]
    if function.__qualname__ == "TensorBase.where":  # the method has the condition second
        args = (*args[1::-1], *args[2:]) if len(args) > 1 else (kwargs.pop("condition"), *args)
    if name == "batch_norm" and function.__module__ == "torch":
        args = (args[0], *args[3:5], *args[1:3], *args[5:8])
    return name, args, kwargs


def _operator_name(function: Any) -> str:
    """Refuse the functions that have an operator's name, but other arguments or another job."""
    name, module = str(function.__name__), getattr(function, "__module__", None)
    if module == "torch._ops.aten":
        raise DispatchError(f"SymTensor takes PyTorch's functions and methods, not `{function}`")
    if (module, name) == ("torch.nn.functional", "unfold"):
        raise DispatchError("SymTensor has the method `unfold`, but not `F.unfold`")
    return _PREFIXED.get(name, name)


def _ours(number: Any) -> Any:
    """A fake tensor's sizes are PyTorch's `SymInt`s, which only the bridge above can read."""
    return number if isinstance(number, int) else import_module("symshape.torch").convert(number)


def parts_of(tensor: Any) -> tuple[ShapeEnv | None, Geometry, str, Storage, DispatchKeySet]:
    if getattr(sys.modules.get("torch"), "Tensor", None) not in type(tensor).__mro__:
        raise TypeError(f"from_torch: expected a torch.Tensor, not {type(tensor).__name__}")
    call = CallContext("from_torch")
    keys, device_index = keys_for(tensor.device, tensor.layout), index_of(tensor.device)
    sizes, dtype = call.shape([*map(_ours, tensor.shape)]), as_dtype(tensor.dtype)
    if tensor.is_sparse:
        geometry = packed(sizes)
        storage = Storage._holding(geometry, item_size(dtype), device_index)
        return call.env, geometry, dtype, storage, keys
    offset = call.integer(_ours(tensor.storage_offset()), "the offset")
    strides = call.shape([*map(_ours, tensor.stride())])
    is_positive = all(not stride.terms and stride.constant > 0 for stride in strides)
    geometry = Geometry(sizes, strides, offset, None, is_positive)
    memory = tensor.untyped_storage()
    whole = packed(call.shape(_ours(memory.nbytes())))
    storage = Storage._holding(whole, 1, device_index, RealMemory(memory))
    storage = _storages.setdefault(id(memory), storage)
    return call.env, geometry, dtype, storage, keys
