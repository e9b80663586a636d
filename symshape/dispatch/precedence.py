"""Which of an operator's registrations serves a runtime key."""

from collections.abc import Collection

from .aliases import backend_key_set_from_autograd, is_included_in_alias
from .keys import DispatchKey

_IMPLICIT = DispatchKey.CompositeImplicitAutograd
_EXPLICIT = DispatchKey.CompositeExplicitAutograd
_NON_FUNCTIONAL = DispatchKey.CompositeExplicitAutogradNonFunctional

_ALIASES = (  # the first that is registered and includes a key serves it
    _NON_FUNCTIONAL,
    _EXPLICIT,
    DispatchKey.CompositeImplicitAutogradNestedTensor,
    _IMPLICIT,
    DispatchKey.Autograd,
    DispatchKey.FuncTorchBatchedDecomposition,
)


def serving(key: DispatchKey, registered: Collection[DispatchKey]) -> DispatchKey | None:
    if key in registered:
        return key
    for alias in _ALIASES:
        if alias in registered and _includes(alias, key):
            # A decomposition at the autograd key would hide the backend's own rule below it.
            if alias is _IMPLICIT and (_EXPLICIT in registered or _backend_rule(key, registered)):
                continue
            return alias
    return None


def is_ambiguous(key: DispatchKey, registered: Collection[DispatchKey]) -> bool:
    """`AutogradOther` is shared, so it cannot both decompose for some backends and not others."""
    return (
        key is DispatchKey.AutogradOther
        and key not in registered
        and _IMPLICIT in registered
        and _backend_rule(key, registered)
    )


def _includes(alias: DispatchKey, key: DispatchKey) -> bool:
    if key is DispatchKey.Undefined:  # a call with no tensor among its arguments
        return alias in (_NON_FUNCTIONAL, _EXPLICIT, _IMPLICIT)
    return is_included_in_alias(key, alias)


def _backend_rule(autograd_key: DispatchKey, registered: Collection[DispatchKey]) -> bool:
    backends = backend_key_set_from_autograd(autograd_key)
    return bool(backends) and any(key in backends for key in registered)
