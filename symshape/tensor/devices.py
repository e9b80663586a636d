"""The key set that PyTorch gives a tensor on each device."""

from functools import cache

from ..dispatch import BackendComponent, DispatchKey, DispatchKeySet
from ..dispatch.keys import BACKENDS
from ..errors import InvalidError
from .names import Device

_BACKENDS = {backend.name.removesuffix("Bit").lower(): backend for backend in BACKENDS}
_LAYOUTS = {"strided": DispatchKey.Dense, "sparse_coo": DispatchKey.Sparse}


def is_device(value: object) -> bool:
    return str(value).partition(":")[0] in _BACKENDS


def device_of(keys: DispatchKeySet) -> str:
    return keys.highest_backend.name.removesuffix("Bit").lower()


def index_of(device: object) -> int:
    """Return the 1 of "cuda:1". A device without an index is the first, and there is one CPU."""
    if isinstance(device, Device):
        return device._index
    name, _, index = str(device).partition(":")
    if index and not (index.isascii() and index.isdigit()):
        raise InvalidError(f"`{device}` is not a device; its index must be a number")
    return int(index) if index and name not in ("cpu", "meta") else 0


def keys_for(device: object, layout: object = None) -> DispatchKeySet:
    name = "cpu" if device is None else str(device).partition(":")[0]
    if name not in _BACKENDS:
        raise InvalidError(f"`{device}` is not a device; they are {', '.join(_BACKENDS)}")
    kind = "strided" if layout is None else str(layout).removeprefix("torch.")
    if kind not in _LAYOUTS:
        raise InvalidError(f"`{layout}` is not a layout; they are {', '.join(_LAYOUTS)}")
    return _keys(_BACKENDS[name], _LAYOUTS[kind])


@cache
def _keys(backend: BackendComponent, functionality: DispatchKey) -> DispatchKeySet:
    name = backend.name.removesuffix("Bit")
    autograd = "AutogradOther" if name in ("HIP", "VE") else "AutogradFunctionality"
    keys = DispatchKeySet(backend, functionality, DispatchKey.ADInplaceOrView, autograd)
    return keys.add(f"Autocast{name}") if f"Autocast{name}" in DispatchKey.__members__ else keys
