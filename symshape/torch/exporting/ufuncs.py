"""Gives a NumPy function of a size the type and the precision that it has in eager mode.

NumPy takes a size for any Python object. So `np.ceil(n / 2)` would be an int, and
`np.float32(0.7) * n` would have 64 bits.
"""

from contextlib import AbstractContextManager, ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import SymFloat, SymInt

from .classes import PLAIN_NUMBERS

_WIDE = (np.int64, np.float64, np.object_)
# On objects, each of these runs Python's own operator.
_AS_IN_PYTHON = frozenset(
    getattr(np, name)
    for name in "add subtract multiply divide floor_divide remainder power negative absolute "
    "square ceil floor trunc maximum minimum equal not_equal less less_equal greater "
    "greater_equal".split()
)


def watching() -> AbstractContextManager[Any]:
    patches = ExitStack()
    for owner in PLAIN_NUMBERS:
        patches.enter_context(patch.object(owner, "__array_ufunc__", _apply, create=True))
    return patches


def _apply(size: Any, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    kinds = [
        np.asarray(0.0 if type(v) is SymFloat else 0 if type(v) is SymInt else v) for v in inputs
    ]
    is_exact = ufunc in _AS_IN_PYTHON and all(each.dtype in _WIDE for each in kinds)
    if not is_exact or method != "__call__" or options:
        plain = (
            PLAIN_NUMBERS[type(each)](each) if type(each) in PLAIN_NUMBERS else each
            for each in inputs
        )
        return getattr(ufunc, method)(*plain, **options)
    result = ufunc(*map(_as_object, inputs))
    if ufunc.resolve_dtypes((*(each.dtype for each in kinds), None))[-1] == np.float64:
        return np.frompyfunc(torch.sym_float, 1, 1)(_as_object(result))
    return result


def _as_object(value: Any) -> Any:
    if type(value) not in PLAIN_NUMBERS:
        return value
    array = np.empty((), dtype=object)
    array[()] = value
    return array
