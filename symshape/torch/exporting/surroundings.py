"""Finds the globals, closures and class attributes that a model's code names.

The search starts at each module's `forward`, and runs none of the model's code.
"""

import dis
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from .. import origins

UNSET = object()
CACHE = type(cache(abs))
_STORE_GLOBAL = dis.opmap["STORE_GLOBAL"]


class Variable(NamedTuple):
    owner: Any  # a module's globals, a class or a closure's cell
    name: str = "cell_contents"

    def get(self) -> Any:
        if type(self.owner) is CellType:
            return UNSET if self.owner == CellType() else self.owner.cell_contents
        names = self.owner if type(self.owner) is dict else vars(self.owner)
        return names.get(self.name, UNSET)

    def set(self, value: Any) -> None:
        if type(self.owner) is not dict:
            delattr(*self) if value is UNSET else setattr(*self, value)
        elif value is UNSET:
            del self.owner[self.name]
        else:
            self.owner[self.name] = value


class Surroundings:
    def __init__(self) -> None:
        self.variables: list[Variable] = []
        self._seen: set[tuple[int, str]] = set()
        self._names = {"forward", "__call__"}
        self._owners: dict[int, Any] = {}  # the classes and modules that may have such attributes

    def behind(self, values: Iterable[Any]) -> list[Any]:
        """List what these values lead to, as far as it has not been listed before."""
        found: list[Any] = []
        known = len(self.variables)
        for value in values:
            found += self._follow(value)
        for owner in self._owners.values():
            held = owner if type(owner) is dict else vars(owner)
            for name in self._names & held.keys():
                self._add(Variable(owner, name))
        return found + [each.get() for each in self.variables[known:]]

    def _follow(self, value: Any) -> Iterator[Any]:
        kind = type(value)  # `isinstance` would wake a lazy proxy
        if kind is FunctionType:
            yield from self._follow_function(value)
        elif kind is MethodType:
            yield from (value.__func__, value.__self__)
        elif kind in (staticmethod, classmethod, CACHE):
            yield value.__wrapped__
        elif kind is property:
            yield value.fget
        elif kind is partial:
            yield from (value.func, value.args, value.keywords)
        elif issubclass(kind, ModuleType):
            if not origins.is_library(str(vars(value).get("__name__"))):
                self._owners[id(vars(value))] = vars(value)
        else:
            for owner in (value if issubclass(kind, type) else kind).__mro__:
                if not origins.is_library(str(owner.__module__)):
                    self._owners[id(owner)] = owner

    def _follow_function(self, function: FunctionType) -> Iterator[Any]:
        if origins.is_library(str(function.__globals__.get("__name__"))):
            yield vars(function).get("__wrapped__")  # as under `torch.no_grad()`
            return
        for code in _codes_in(function.__code__):
            # A name such as `__dict__` would lead to all that an object has.
            self._names.update(name for name in code.co_names if not name.startswith("__"))
            # Attributes are among these, but telling them from globals takes far longer.
            may_assign = _STORE_GLOBAL in code.co_code[::2]
            for name in code.co_names:
                if may_assign or name in function.__globals__:
                    self._add(Variable(function.__globals__, name))
        for cell in function.__closure__ or ():
            self._add(Variable(cell))
        yield from (function.__defaults__, function.__kwdefaults__, vars(function))

    def _add(self, variable: Variable) -> None:
        if (key := (id(variable.owner), variable.name)) not in self._seen:
            self._seen.add(key)
            self.variables.append(variable)


class Imports:
    """A finder that finds nothing. It notes if the model's own code loads a module."""

    by_the_model = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        """Only the outermost import counts, since PyTorch loads packages that load others."""
        is_users = is_importing = False
        for frame in origins.stack():
            module = origins.module_of(frame)
            if is_importing and not module.startswith("importlib"):
                is_users = origins.is_users(frame)
            is_importing = module.startswith("importlib")
            if origins.is_exporter(module) and frame.f_code.co_name == "export":
                self.by_the_model |= is_users and not origins.is_library(name)
                return


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        yield from _codes_in(constant) if type(constant) is CodeType else ()
