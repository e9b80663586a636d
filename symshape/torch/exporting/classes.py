"""Lets a symbolic number pass the model's `isinstance(n, int)`, as the number does in eager mode.

Where the type itself does not match, `isinstance` asks for `__class__`. PyTorch gets the true one.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any
from unittest.mock import patch

from torch import SymBool, SymFloat, SymInt

from .. import origins

PLAIN_NUMBERS: dict[type, type] = {SymInt: int, SymFloat: float}
_PLAIN: dict[type, type] = {**PLAIN_NUMBERS, SymBool: bool}
_ASKING_FOR_TYPES = ("abc", "functools", "numpy")  # on behalf of their callers

_is_tracing: ContextVar[bool] = ContextVar("symshape_tracing", default=False)
_own_attribute = object.__getattribute__


@contextmanager
def passing_for_plain() -> Iterator[None]:
    with ExitStack() as patches:
        patches.callback(_is_tracing.reset, _is_tracing.set(True))
        for owner in _PLAIN:
            patches.enter_context(patch.object(owner, "__getattribute__", _attribute))
        yield


def _attribute(value: Any, name: str) -> Any:
    if name != "__class__":
        return _own_attribute(value, name)
    caller = sys._getframe(1)
    # PyTorch asks tens of thousands of times in a trace, so it is told apart first.
    is_pytorchs = caller.f_globals.get("__name__", "")[:6] == "torch."
    return type(value) if is_pytorchs else class_for(value, caller)


def class_for(value: Any, caller: FrameType) -> type:
    while origins.module_of(caller).partition(".")[0] in _ASKING_FOR_TYPES and caller.f_back:
        caller = caller.f_back
    is_models = _is_tracing.get() and origins.is_users(caller)
    return _PLAIN.get(type(value), type(value)) if is_models else type(value)
