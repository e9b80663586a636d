"""`torch.cat([x, y])` and `module(x)` on symbolic tensors. PyTorch is never imported here."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any
from weakref import WeakValueDictionary

from ..dispatch import DispatchError, Operator
from ..errors import UnsupportedError
from ..layout.memory import Memory
from .call import Call
from .devices import device_of
from .dtypes import as_dtype
from .geometry import Geometry, packed
from .storage import Storage
from .tensor import SymTensor

_PREFIXED = {
    "linalg_matmul": "matmul",
    "linalg_vector_norm": "vector_norm",
    "special_erf": "erf",
    "special_expit": "sigmoid",
}
# By the identity of PyTorch's storage, which ours keeps alive.
_storages: WeakValueDictionary[int, Storage] = WeakValueDictionary()


def call_torch_function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = _operator_name(function)
    if name.endswith("_with_indices"):
        name, kwargs = name.removesuffix("_with_indices"), {**kwargs, "return_indices": True}
    if name == "embedding" and function.__module__ == "torch":  # it has the weight first
        args = args[1::-1]
    if function.__qualname__ == "TensorBase.where":  # the method has the condition second
        args = (*args[1::-1], *args[2:]) if len(args) > 1 else (kwargs.pop("condition"), *args)
    if name == "batch_norm" and function.__module__ == "torch":
        args = (args[0], *args[3:5], *args[1:3], *args[5:8])
    member = vars(SymTensor).get(name)
    if isinstance(member, Operator) or (name.startswith("__") and callable(member)):
        return member(*without_torch_tensors(args), **kwargs)
    if name == "numel":
        return args[0].numel()
    raise DispatchError(f"SymTensor has no operator `{name}`; add one with SymTensor.define")


def _operator_name(function: Any) -> str:
    """Refuses the functions that have an operator's name, but other arguments or another job."""
    name, module = str(function.__name__), getattr(function, "__module__", None)
    if module == "torch._ops.aten":
        raise DispatchError(f"SymTensor takes PyTorch's functions and methods, not `{function}`")
    if (module, name) == ("torch.nn.functional", "unfold"):
        raise DispatchError("SymTensor has the method `unfold`, but not `F.unfold`")
    return _PREFIXED.get(name, name)


def without_torch_tensors(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Each of PyTorch's tensors, such as a module's weight, becomes one with constant sizes."""
    tensor_type = getattr(sys.modules.get("torch"), "Tensor", None)
    if tensor_type is None:
        return values

    def converted(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(converted, value))
        return from_torch(value) if tensor_type in type(value).__mro__ else value

    return tuple(map(converted, values))


def from_torch(tensor: Any) -> SymTensor:
    if getattr(sys.modules.get("torch"), "Tensor", None) not in type(tensor).__mro__:
        raise TypeError(f"from_torch: expected a torch.Tensor, not {type(tensor).__name__}")
    call = Call("from_torch")
    keys = call.on(tensor.device, tensor.layout)
    sizes, dtype = call.shape(tensor.shape), as_dtype(tensor.dtype)
    if tensor.is_sparse:
        return call.new(packed(sizes), dtype, keys)
    offset = call.integer(tensor.storage_offset(), "the offset")
    geometry = Geometry(sizes, call.shape(tensor.stride()), offset, None, all(tensor.stride()))
    memory = tensor.untyped_storage()
    storage = _storages.get(id(memory))
    if storage is None:
        whole = packed(call.shape(memory.nbytes()))
        storage = Storage._holding(whole, 1, call.device_index, Memory(memory))
        storage = _storages.setdefault(id(memory), storage)
    return SymTensor._make(None, geometry, dtype, storage, keys)


def refuse_autocast(name: str, values: Iterable[Any]) -> None:
    """In a `torch.autocast` block, dtypes follow rules that differ on each backend."""
    torch = sys.modules.get("torch")
    if torch is None:
        return
    for value in values:
        if isinstance(value, list | tuple):
            refuse_autocast(name, value)
        elif isinstance(value, SymTensor) and value.is_floating_point():
            device = device_of(value._keys)
            if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
                raise UnsupportedError(
                    f"{name}: torch.autocast is not modelled; make the call outside that block,"
                    " on tensors of the dtypes that you mean"
                )
