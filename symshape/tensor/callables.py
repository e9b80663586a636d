"""Values that may be called: `x.numel` as on a `SymbolicShapeMeta`, `x.numel()` as in PyTorch."""

from collections.abc import Callable
from copy import deepcopy
from typing import Self

from ..symbolic.copying import Memo
from ..symbolic.partial import PartialInt, domain_of, restricted
from ..symbolic.values import SymBool, SymInt


class CallableInt(int):
    def __call__(self) -> int:
        return int(self)


class CallableSymInt(PartialInt):
    __slots__ = ()

    def __init__(self, value: SymInt) -> None:
        super().__init__(value)
        self._domain = domain_of(value)

    def __call__(self) -> SymInt:
        return restricted(SymInt(self), self._domain)


class Contiguity(SymBool):
    __slots__ = ("_in_format",)

    def __init__(self, in_format: Callable[[object], SymBool]) -> None:
        super().__init__(in_format("contiguous"))
        self._in_format = in_format

    def __deepcopy__(self, memo: Memo) -> Self:
        twin = super().__deepcopy__(memo)
        twin._in_format = deepcopy(self._in_format, memo)
        return twin

    def __call__(self, memory_format: object = "contiguous") -> SymBool:
        return self._in_format(memory_format)
