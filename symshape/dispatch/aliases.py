"""The named key sets, and the runtime keys that each alias stands for."""

from ..errors import InvalidError
from .key_set import DispatchKeySet
from .keys import BACKENDS, PER_BACKEND, BackendComponent, DispatchKey, as_key

_EVERY_BACKEND = DispatchKeySet(*BACKENDS)

# It has no backend bits, so that subtracting it or masking with it treats all backends alike.
AUTOGRAD_KEYS = DispatchKeySet("AutogradFunctionality", "AutogradOther", "AutogradNestedTensor")
AUTOGRAD_OTHER_BACKENDS = _EVERY_BACKEND | DispatchKeySet(
    "FPGA", "Vulkan", "Metal", "Quantized", "CustomRNGKeyId", "MkldnnCPU", "Sparse", "SparseCsr"
)
BACKEND_KEYS = AUTOGRAD_OTHER_BACKENDS.add("Dense")
NON_FUNCTIONAL_BACKEND_KEYS = (
    BACKEND_KEYS.remove("Sparse")
    .remove_backend(BackendComponent.XLABit)
    .remove_backend(BackendComponent.LazyBit)
)
MATH_KEYS = (BACKEND_KEYS | AUTOGRAD_KEYS).add("NestedTensor")
NESTED_KEYS = _EVERY_BACKEND | DispatchKeySet("NestedTensor", "AutogradNestedTensor")

_RUNTIME_KEYS = {
    DispatchKey.Autograd: AUTOGRAD_KEYS | _EVERY_BACKEND,
    DispatchKey.CompositeImplicitAutograd: MATH_KEYS,
    DispatchKey.FuncTorchBatchedDecomposition: DispatchKeySet("FuncTorchBatched"),
    DispatchKey.CompositeImplicitAutogradNestedTensor: NESTED_KEYS,
    DispatchKey.CompositeExplicitAutograd: BACKEND_KEYS,
    DispatchKey.CompositeExplicitAutogradNonFunctional: NON_FUNCTIONAL_BACKEND_KEYS,
}

_BACKENDS_OF_AUTOGRAD = {
    DispatchKey.AutogradOther: AUTOGRAD_OTHER_BACKENDS,
    DispatchKey.AutogradNestedTensor: _EVERY_BACKEND.add("NestedTensor"),
    **{
        PER_BACKEND[DispatchKey.AutogradFunctionality][backend]: DispatchKeySet("Dense", backend)
        for backend in BACKENDS
        if backend.name not in ("HIPBit", "VEBit", "MTIABit")  # PyTorch leaves these three out
    },
}


def is_backend_key(key: DispatchKey | str) -> bool:
    """A backend key computes results, as opposed to wrapping those that do."""
    return as_key(key) in BACKEND_KEYS


def runtime_key_set(alias: DispatchKey | str) -> DispatchKeySet:
    """Return the keys that an alias stands for. Any other key stands for itself."""
    alias = as_key(alias)
    if alias is DispatchKey.Undefined:
        raise InvalidError("Undefined stands for no runtime key")
    return _RUNTIME_KEYS[alias] if alias.is_alias else DispatchKeySet(alias)


def is_included_in_alias(key: DispatchKey | str, alias: DispatchKey | str) -> bool:
    """As in PyTorch, an alias has no bits, and so counts as included in every alias."""
    key, alias = as_key(key), as_key(alias)
    if key in (DispatchKey.Undefined, DispatchKey.EndOfFunctionalityKeys):
        return False
    keys = runtime_key_set(alias)
    return keys.has(key) if alias.is_alias else key is alias


def backend_key_set_from_autograd(key: DispatchKey | str) -> DispatchKeySet:
    """Return the backend keys that an autograd key sits above. Any other key has none."""
    return _BACKENDS_OF_AUTOGRAD.get(as_key(key), DispatchKeySet())
