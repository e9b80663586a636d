"""Undoes what a trace does to a module's Python state, so that each trace starts from the same.

PyTorch puts back a module's own attributes. It keeps new ones, a change of submodule or of mode,
a change inside an object such as a configuration, and a write to a tensor that is not a buffer.
"""

from collections import deque
from collections.abc import Callable, Iterator
from operator import is_
from types import MemberDescriptorType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np
import torch

from .. import origins, seam

_T = TypeVar("_T")
_CONTAINERS = (dict, list, set, deque)
_ATOMS = frozenset((type(None), bool, int, float, str))
_UNSET = object()


def restoring(module: torch.nn.Module, run: Callable[[], _T]) -> Callable[[], _T]:
    with seam.one_trace_at_a_time:  # another thread's trace of this module fills it with fakes
        parts = list(_parts(module))
        saved = [(each, _contents(each)) for each in parts if isinstance(each, _CONTAINERS)]
        slots = [(each, slot, _held(each, slot)) for each in parts for slot in _slots(each)]
        values = [(each, each.detach().clone()) for each in parts if _may_be_written(each)]
        arrays = [(a, a.copy()) for a in parts if type(a) is np.ndarray and a.flags.writeable]

    def restored_run() -> _T:
        versions = [tensor._version for tensor, _ in values]
        try:
            return run()
        finally:
            for container, before in saved:
                now = _contents(container)
                if len(now) != len(before) or not all(map(is_, now, before)):
                    _refill(container, before)
            for owner, slot, held in slots:
                if _held(owner, slot) is not held:
                    slot.__delete__(owner) if held is _UNSET else slot.__set__(owner, held)
            for array, copy in arrays:
                if array.tobytes() != copy.tobytes():
                    array[...] = copy
            for (tensor, value), version in zip(values, versions, strict=True):
                if tensor._version != version and 0 not in tensor.stride():  # else it is expanded
                    tensor.detach().copy_(value)

    return restored_run


def _parts(module: torch.nn.Module) -> Iterator[Any]:
    """A trace fakes a parameter or a buffer, except where the model keeps it a second time."""
    seen: set[int] = set()
    faked: set[int] = set()
    pending: list[Any] = [module]
    while pending:
        value = pending.pop()
        if type(value) in _ATOMS or id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        if isinstance(value, torch.nn.Module):
            faked |= {id(vars(value).get(name)) for name in ("_parameters", "_buffers")}
        if isinstance(value, (*_CONTAINERS, tuple)):
            pending += () if id(value) in faked else _contents(value)
        elif _is_of_the_model(value):
            pending.append(vars(value))
        pending += (_held(value, slot) for slot in _slots(value))


def _may_be_written(value: Any) -> bool:
    is_weight = type(value) is torch.nn.Parameter
    is_state = not value.requires_grad if is_weight else type(value) is torch.Tensor
    return is_state and not value.is_inference()


def _slots(value: Any) -> list[Any]:
    if not hasattr(type(value), "__slots__"):
        return []
    owners = (each for each in type(value).__mro__ if not origins.is_library(each.__module__))
    return [m for each in owners for m in vars(each).values() if type(m) is MemberDescriptorType]


def _held(owner: Any, slot: Any) -> Any:
    try:
        return slot.__get__(owner)
    except AttributeError:
        return _UNSET


def _is_of_the_model(value: Any) -> bool:
    """A logger or a queue is not the model's to put back."""
    if isinstance(value, torch.nn.Module | SimpleNamespace):
        return True
    is_instance = hasattr(value, "__dict__") and not isinstance(value, type | torch.Tensor)
    return is_instance and not origins.is_library(type(value).__module__)


def _contents(container: Any) -> list[Any]:
    """A dictionary's keys come first, and then its values."""
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _refill(container: Any, contents: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        count = len(contents) // 2
        for key, value in zip(contents[:count], contents[count:], strict=True):
            container[key] = value
    elif isinstance(container, set):
        container.update(contents)
    else:
        container.extend(contents)
