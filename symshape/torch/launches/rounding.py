"""Logarithms and roots of sizes, which wrappers round to choose a block."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import count
from typing import Any

from symshape_solver import Poly

from ...symbolic.values import SymInt
from .numbers import Real
from .patching import Patch
from .paths import Path

# Up to here, the float is a whole number only if the exact value is.
_LARGEST = 2**40


class Logarithm(Real):
    """It is `math.log2` of a size."""

    def __init__(self, path: Path, size: Any) -> None:
        super().__init__(path, is_data=False)
        self._size = size

    def __floor__(self) -> Any:
        return next(k for k in count() if self._size < 2 ** (k + 1))

    def __ceil__(self) -> Any:
        return next(k for k in count() if self._size <= 2**k)

    __trunc__ = __floor__


class Root(Real):
    """It is `math.sqrt` of a size. Of its ceiling, only the next power of two is known."""

    def __init__(self, path: Path, size: Any, ceilings: dict[Poly, int]) -> None:
        super().__init__(path, is_data=False)
        self._size, self._ceilings = size, ceilings

    def __ceil__(self) -> Any:
        if not 1 <= self._size <= _LARGEST:
            self._unknown()
        high = next(2**k for k in count() if self._size <= 4**k)
        if high <= 2:
            return high
        root = self._path.unknown("root", high // 2 + 1, high)
        self._ceilings[root._poly] = high
        return root


def rounding_patches(path: Path) -> Iterator[Patch]:
    def logarithm(path: Path, size: Any) -> Real:
        if not 1 <= size <= _LARGEST:
            path.abandon("`log2` is modelled only from 1 to 2**40")
        return Logarithm(path, size)

    def patched(own: Callable[..., Any], of_size: Callable[..., Real]) -> Callable[..., Any]:
        def computed(value: Any) -> Any:
            if isinstance(value, SymInt):
                return of_size(path, value)
            return value._combined() if isinstance(value, Real) else own(value)

        return computed

    def power(value: Any) -> Any:
        """The solver does not fold a power that a symbol's range fixes."""
        is_root = type(value) is SymInt and value._poly in ceilings
        return ceilings[value._poly] if is_root else own_power(value)

    ceilings: dict[Poly, int] = {}
    next_power = import_module("triton").next_power_of_2
    own_power = next_power.fn
    yield next_power, "fn", power
    yield math, "log2", patched(math.log2, logarithm)
    yield math, "sqrt", patched(math.sqrt, partial(Root, ceilings=ceilings))
