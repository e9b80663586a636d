"""PyTorch 2.13's dispatch keys and key sets, and a table that routes an operator by them.

Read `keys.py` and `key_set.py` first, then `aliases.py`, then `operator.py` for the table.
"""

from .aliases import (
    AUTOGRAD_KEYS,
    AUTOGRAD_OTHER_BACKENDS,
    BACKEND_KEYS,
    MATH_KEYS,
    NESTED_KEYS,
    NON_FUNCTIONAL_BACKEND_KEYS,
    backend_key_set_from_autograd,
    is_backend_key,
    is_included_in_alias,
    runtime_key_set,
)
from .key_set import OFFSETS_AND_MASKS, DispatchKeySet
from .keys import BackendComponent, DispatchKey
from .operator import DispatchError, Operator

__all__ = [
    "AUTOGRAD_KEYS",
    "AUTOGRAD_OTHER_BACKENDS",
    "BACKEND_KEYS",
    "MATH_KEYS",
    "NESTED_KEYS",
    "NON_FUNCTIONAL_BACKEND_KEYS",
    "OFFSETS_AND_MASKS",
    "BackendComponent",
    "DispatchError",
    "DispatchKey",
    "DispatchKeySet",
    "Operator",
    "backend_key_set_from_autograd",
    "is_backend_key",
    "is_included_in_alias",
    "runtime_key_set",
]
