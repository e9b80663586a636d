"""Stands in for the compiled kernel that `warmup` returns, which a wrapper asks for occupancy."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from importlib import import_module
from typing import Any

from ...symbolic.values import SymInt
from .machine import SHARED_BYTES
from .patching import Patch
from .paths import Path


class Compiled:
    """It is specialised to its `arguments`, so a launch with others is not followed."""

    def __init__(self, path: Path, launch: Callable[..., object], arguments: list[Any]) -> None:
        self._path, self._launch, self._arguments = path, launch, arguments
        self.metadata = self

    @cached_property
    def n_regs(self) -> SymInt:
        return self._path.unknown("registers", 1, 255)

    @cached_property
    def shared(self) -> SymInt:
        return self._path.unknown("shared", 0, SHARED_BYTES)

    def _init_handles(self) -> None:
        self._path.may_raise("the loading of a kernel")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self._path.abandon(f"a compiled kernel's `{name}` is not modelled")

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        def run(*args: Any) -> None:
            self._path.check_current()
            if len(args) != len(self._arguments) or not all(map(_is_same, args, self._arguments)):
                self._path.abandon("a compiled kernel gets other arguments than its `warmup` did")
            self._launch((grid[0], grid[1], grid[2]), *args)

        return run


def _is_same(a: Any, b: Any) -> bool:
    if type(a) is SymInt and type(b) is SymInt:
        return a._poly == b._poly
    return a is b or (type(a) is type(b) and type(a) in (int, float, str) and bool(a == b))


def warmup_patches(path: Path, launch: Callable[..., object]) -> Iterator[Patch]:
    def warmup(kernel: Any, /, *args: Any, grid: Any, **kwargs: Any) -> Compiled:
        path.may_raise("a compilation")
        later = kernel.params[len(args) :]
        arguments = [*args, *(kwargs.get(each.name, each.default) for each in later)]
        options = {name: value for name, value in kwargs.items() if name not in kernel.arg_names}
        return Compiled(path, partial(launch, kernel, **options), arguments)

    yield import_module("triton.runtime.jit").JITFunction, "warmup", warmup
