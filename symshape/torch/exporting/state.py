"""Undoes what a trace does to a module's Python state, so that each trace starts from the same.

PyTorch puts back a module's own attributes. It keeps new ones, a change of submodule or of mode,
a change inside an object such as a configuration, and a write to a tensor that is not a buffer.
"""

from collections.abc import Callable, Iterator
from operator import is_
from types import SimpleNamespace
from typing import Any, TypeVar

import torch

from .. import origins

_T = TypeVar("_T")
_CONTAINERS = (dict, list, set)
_ATOMS = frozenset((type(None), bool, int, float, str))


def restoring(module: torch.nn.Module, run: Callable[[], _T]) -> Callable[[], _T]:
    parts, faked = list(_parts(module)), {*map(id, module.parameters()), *map(id, module.buffers())}
    saved = [(each, _contents(each)) for each in parts if isinstance(each, _CONTAINERS)]
    tensors = [each for each in parts if type(each) is torch.Tensor and id(each) not in faked]
    values = [(each, each.detach().clone()) for each in tensors if not each.is_inference()]

    def restored_run() -> _T:
        versions = [tensor._version for tensor, _ in values]
        try:
            return run()
        finally:
            for container, before in saved:
                now = _contents(container)
                if len(now) != len(before) or not all(map(is_, now, before)):
                    _refill(container, before)
            for (tensor, value), version in zip(values, versions, strict=True):
                if tensor._version != version and 0 not in tensor.stride():  # else it is expanded
                    tensor.detach().copy_(value)

    return restored_run


def _parts(module: torch.nn.Module) -> Iterator[Any]:
    seen: set[int] = set()
    pending: list[Any] = [module]
    while pending:
        value = pending.pop()
        if type(value) in _ATOMS or id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        if isinstance(value, (*_CONTAINERS, tuple)):
            pending += _contents(value)
        elif _is_of_the_model(value):
            pending.append(vars(value))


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
