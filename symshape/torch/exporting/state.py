"""Undoes what a trace does to a module's Python state, so that each trace starts from the same.

PyTorch puts back a module's own attributes. It keeps new ones, a change of submodule or of mode,
a change inside an object such as a configuration, and a write to a tensor that is not a buffer.
It also keeps each change outside the module, as to a global, a closure or a cache.
"""

import gc
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from operator import is_
from types import MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np
import torch
from torch._subclasses import FakeTensor

from .. import origins, seam
from .nodes import SYMBOLIC
from .surroundings import CACHE, UNSET, Imports, Surroundings, Variable

_T = TypeVar("_T")
_CONTAINERS = (dict, list, set, deque)
_ATOMS = frozenset((type(None), bool, int, float, str))


def restoring(module: torch.nn.Module, run: Callable[[], _T]) -> Callable[[], _T]:
    """The last trace's changes outside the module stay, unless they left a traced value there."""
    with seam.one_trace_at_a_time:  # another thread's trace of this module fills it with fakes
        seen: dict[int, Any] = {}
        parts, outer_parts = list(_parts([module], seen)), list[Any]()
        surroundings, new = Surroundings(), parts
        while values := surroundings.behind(new):
            new = list(_parts(values, seen))
            outer_parts += new
        own, outer = _Snapshot(parts), _Snapshot(outer_parts, surroundings.variables)
    caches = [each for each in (*parts, *outer_parts) if type(each) is CACHE]
    is_first = True

    def restored_run() -> _T:
        nonlocal is_first, outer
        if not is_first:
            outer.restore()
        is_first, imports = False, Imports()
        try:
            with imports.watching():
                return run()
        finally:
            own.restore()
            for cache in caches:
                if _holds_traced_values(gc.get_referents(cache), seen):
                    cache.cache_clear()
            if _holds_traced_values(outer.new_values(), seen):
                outer.restore()
            elif imports.by_the_model:
                # An import does not run twice, so what it has registered must stay.
                outer = _Snapshot(outer_parts, surroundings.variables)

    return restored_run


class _Snapshot:
    def __init__(self, parts: list[Any], variables: Iterable[Variable] = ()) -> None:
        self._variables = [(each, each.get()) for each in variables]
        self._containers = [(each, _contents(each)) for each in parts if _is_container(each)]
        self._slots = [(each, slot, _held(each, slot)) for each in parts for slot in _slots(each)]
        self._arrays = [(a, a.copy()) for a in parts if type(a) is np.ndarray and a.flags.writeable]
        self._tensors = [(each, each.detach().clone()) for each in parts if _may_be_written(each)]
        self._versions = [tensor._version for tensor, _ in self._tensors]

    def new_values(self) -> Iterator[Any]:
        yield from (each.get() for each, before in self._variables if each.get() is not before)
        for container, before in self._containers:
            yield from _contents(container) if _has_changed(container, before) else ()
        yield from (_held(owner, slot) for owner, slot, _ in self._slots)

    def restore(self) -> None:
        for variable, before in self._variables:
            if variable.get() is not before:
                variable.set(before)
        for container, before in self._containers:
            if _has_changed(container, before):
                _refill(container, before)
        for owner, slot, held in self._slots:
            if _held(owner, slot) is not held:
                slot.__delete__(owner) if held is UNSET else slot.__set__(owner, held)
        for array, copy in self._arrays:
            if array.tobytes() != copy.tobytes():
                array[...] = copy
        for (tensor, value), version in zip(self._tensors, self._versions, strict=True):
            if tensor._version != version and 0 not in tensor.stride():  # else it is expanded
                tensor.detach().copy_(value)
        self._versions = [tensor._version for tensor, _ in self._tensors]


def _parts(values: Iterable[Any], seen: dict[int, Any]) -> Iterator[Any]:
    """A trace fakes a parameter or a buffer, except where the model keeps it a second time."""
    faked: set[int] = set()
    pending = list(values)
    while pending:
        value = pending.pop()
        if type(value) in _ATOMS or id(value) in seen:
            continue
        seen[id(value)] = value
        yield value
        if issubclass(type(value), torch.nn.Module):
            faked |= {id(vars(value).get(name)) for name in ("_parameters", "_buffers")}
        if issubclass(type(value), (*_CONTAINERS, tuple)):
            pending += () if id(value) in faked else _contents(value)
        elif _is_of_the_model(value):
            pending.append(vars(value))
        pending += (_held(value, slot) for slot in _slots(value))


def _holds_traced_values(values: Iterable[Any], old: dict[int, Any]) -> bool:
    return any(type(each) in (FakeTensor, *SYMBOLIC) for each in _parts(values, dict(old)))


def _is_container(value: Any) -> bool:
    return issubclass(type(value), _CONTAINERS)


def _has_changed(container: Any, before: list[Any]) -> bool:
    now = _contents(container)
    return len(now) != len(before) or not all(map(is_, now, before))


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
        return UNSET


def _is_of_the_model(value: Any) -> bool:
    """A logger or a queue is not the model's to put back."""
    kind = type(value)
    if issubclass(kind, torch.nn.Module | SimpleNamespace):
        return True
    is_instance = kind.__dictoffset__ != 0 and not issubclass(
        kind, type | torch.Tensor | ModuleType
    )
    return is_instance and not origins.is_library(kind.__module__)


def _contents(container: Any) -> list[Any]:
    """A dictionary's keys come first, and then its values."""
    if not isinstance(container, dict):
        return list(container)
    kind = OrderedDict if isinstance(container, OrderedDict) else dict  # a subclass may load lazily
    return [*kind.keys(container), *kind.values(container)]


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
