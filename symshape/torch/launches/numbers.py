"""Makes a `SymInt` behave as an int in the wrapper's hands, and stands in for its floats."""

from __future__ import annotations

import builtins
import math
import operator
import sys
from collections.abc import Callable, Iterator
from functools import partialmethod
from numbers import Integral
from typing import Any, NoReturn

from symshape_solver import ZERO, Poly, compare, indicator

from ...guards.guard import caller
from ...symbolic.functions import next_power_of_2, sym_max, sym_min
from ...symbolic.values import SymBool, SymInt, as_sym_int, sym_int
from ...triton.launch.live import AnyFloat
from .handlers import Text
from .patching import Patch
from .paths import Path
from .watching import is_called_by_wrapper

_EXACT = 2**53
_COMPARISONS = "eq ne lt le gt ge".split()
_ARITHMETIC = "add sub mul truediv pow".split()


def plain(value: Any) -> Any:
    """A constant becomes Python's own."""
    if isinstance(value, SymInt):
        return SymInt(value) if value._poly.terms else value._poly.constant
    return bool(value) if isinstance(value, SymBool) else value


def _compared_exactly(name: str, number: Any, other: Any) -> bool:
    """Python compares an int with a float without rounding either."""
    if type(other) is not float:
        return bool(getattr(operator, name)(number, other))
    if not math.isfinite(other):
        return bool(getattr(operator, name)(0, other))
    top, bottom = other.as_integer_ratio()
    return bool(getattr(operator, name)(number * bottom, top))


class Real(AnyFloat):
    """Nothing is known of this float, unless it is the `ratio` of two integers."""

    def __init__(self, path: Path, *, is_data: bool, ratio: tuple[Any, Any] | None = None) -> None:
        self._path, self._is_data, self._ratio = path, is_data, ratio
        if ratio is None:
            path.may_raise("arithmetic on floats")

    def _combined(self, other: object = 0) -> Any:
        if not isinstance(other, Real | SymInt | int | float):
            return NotImplemented
        return Real(self._path, is_data=self._is_data or getattr(other, "_is_data", False))

    def __truediv__(self, other: Any) -> Any:
        """`float(n) / k` is still a ratio."""
        if self._is_whole and type(other) in (int, SymInt) and other != 0:
            return Real(self._path, is_data=False, ratio=(self._exact()[0], other))
        return self._combined(other)

    @property
    def _is_whole(self) -> bool:
        return self._ratio is not None and type(self._ratio[1]) is int and self._ratio[1] == 1

    def _compared(self, other: object = 0, name: str = "ne") -> Any:
        if not isinstance(other, Real | SymInt | int | float):
            return NotImplemented
        if self._is_whole and isinstance(other, int | float | SymInt):
            return _compared_exactly(name, self._exact()[0], other)
        return self._path.either() if self._is_data else self._unknown()

    def _unknown(self, *_: object) -> NoReturn:
        self._path.abandon("it needs the value of a float, which is not modelled")

    def _exact(self) -> tuple[Any, Any]:
        """Below 2**53, rounding never takes a quotient to or past an integer."""
        if self._ratio is None or not all(abs(part) < _EXACT for part in self._ratio):
            self._unknown()
        return self._ratio

    def __floor__(self) -> Any:
        top, bottom = self._exact()
        return plain(top // bottom)

    def __ceil__(self) -> Any:
        top, bottom = self._exact()
        return plain((top + bottom - 1) // bottom if bottom > 0 else -(-top // bottom))

    def __trunc__(self) -> Any:
        top, bottom = self._exact()
        return self.__floor__() if top * bottom >= 0 else self.__ceil__()

    def __round__(self) -> Any:
        return self._exact()[0] if self._is_whole else self._unknown()

    def __int__(self) -> int:
        return int(self.__trunc__())

    __neg__ = __abs__ = _combined
    __bool__ = _compared
    __float__ = __hash__ = __format__ = __repr__ = _unknown


for _name in _ARITHMETIC:
    setattr(Real, f"__{_name}__", vars(Real).get(f"__{_name}__", Real._combined))
    setattr(Real, f"__r{_name}__", Real._combined)
for _name in _COMPARISONS:
    setattr(Real, f"__{_name}__", partialmethod(Real._compared, name=_name))


def number_patches(path: Path, printed: list[Text]) -> Iterator[Patch]:
    """`printed` gets each line that makes text of a symbol, which is not the number's text."""

    def comparison(name: str) -> Callable[..., Any]:
        own = getattr(SymInt, f"__{name}__")

        def compared(self: SymInt, other: Any) -> Any:
            if not is_called_by_wrapper():
                return own(self, other)
            if type(other) is float:
                return _compared_exactly(name, self, other)
            return plain(own(self, other))  # a real bool, so that `is True` is right

        return compared

    def arithmetic(name: str, is_reflected: bool) -> Callable[..., Any]:
        own = getattr(SymInt, f"__{'r' if is_reflected else ''}{name}__")

        def computed(self: SymInt, other: Any) -> Any:
            if type(other) is float or isinstance(other, Real):
                return Real(path, is_data=False)._combined(other)
            if not isinstance(other, SymInt | SymBool | Integral):
                is_sequence = name == "mul" and isinstance(other, list | tuple)
                return other * int(self) if is_sequence else NotImplemented
            left, right = (other, self) if is_reflected else (self, other)
            if name == "truediv":
                if right == 0:
                    raise ZeroDivisionError("division by zero")
                return Real(path, is_data=False, ratio=(left, right))
            if name == "pow" and bool(as_sym_int(right) < 0):
                return Real(path, is_data=False)
            return own(self, other)

        return computed

    def text(self: SymInt, *_: object) -> str:
        frame = sys._getframe(1)
        explains_assertion = frame.f_globals.get("__name__") == "_pytest._io.saferepr"
        if is_called_by_wrapper() and not explains_assertion:
            printed.append(Text(caller(), frame.f_code, frame.f_lasti))
        return own_text(self)

    def extreme(own: Callable[..., Any], symbolic: Callable[..., Any]) -> Callable[..., Any]:
        def chosen(*values: Any, **options: Any) -> Any:
            if len(values) > 1 and not options and is_called_by_wrapper():
                kinds = set(map(type, values))
                if SymInt in kinds and kinds <= {SymInt, int}:
                    return plain(symbolic(*values))
            return own(*values, **options)

        return chosen

    def bit_length(self: SymInt) -> Any:
        size = abs(self)
        power, most = next_power_of_2(size + 1), path.env.bounds(size)[1]
        if most is None:
            return int(power).bit_length() - 1
        steps = (indicator(compare(size._poly, ">=", 2**k)) for k in range(most.bit_length()))
        bits = sym_int(sum(steps, ZERO), path.env)
        powers[bits._poly] = power
        return plain(bits)

    def shifted(self: SymInt, other: Any) -> Any:
        """`1 << n.bit_length()` is a power of two, of which more can be proved."""
        return other * powers[self._poly] if self._poly in powers else own_shift(self, other)

    def missing(self: SymInt, name: str) -> Any:
        """`hasattr` would take the lack of one of an int's attributes for an answer."""
        if hasattr(int, name) and is_called_by_wrapper():
            path.abandon(f"a size's `{name}` is not modelled")
        raise AttributeError(f"'int' object has no attribute '{name}'")

    own_text, own_shift = SymInt.__repr__, SymInt.__rlshift__
    powers: dict[Poly, SymInt] = {}
    for name in _COMPARISONS:
        yield SymInt, f"__{name}__", comparison(name)
    for name in _ARITHMETIC:
        yield SymInt, f"__{name}__", arithmetic(name, False)
        yield SymInt, f"__r{name}__", arithmetic(name, True)
    for name in ("__repr__", "__str__", "__format__"):
        yield SymInt, name, text
    yield SymInt, "__float__", lambda self: float(int(self))
    yield SymInt, "bit_length", bit_length
    yield SymInt, "__getattr__", missing
    yield SymInt, "__rlshift__", shifted
    yield builtins, "min", extreme(min, sym_min)
    yield builtins, "max", extreme(max, sym_max)
