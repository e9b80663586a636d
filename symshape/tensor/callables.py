"""Values that may be called: `x.numel` as on a `SymbolicShapeMeta`, `x.numel()` as in PyTorch."""

from __future__ import annotations

from collections.abc import Callable

from ..symbolic.values import SymBool, SymInt


class CallableInt(int):
    def __call__(self) -> int:
        return int(self)


class CallableSymInt(SymInt):
    __slots__ = ()

    def __call__(self) -> SymInt:
        return SymInt(self)


class Contiguity(SymBool):
    __slots__ = ("_in_format",)

    def __init__(self, in_format: Callable[[object], SymBool]) -> None:
        super().__init__(in_format("contiguous"))
        self._in_format = in_format

    def __call__(self, memory_format: object = "contiguous") -> SymBool:
        return self._in_format(memory_format)
