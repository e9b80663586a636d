"""Inert SymPy functions: they fold integers and otherwise stay as written.

SymPy's own `Mod`, `Min` and `Max` take milliseconds to build, and in 1.14 `Mod(2*Mod(a, 3), 5)`
becomes `Mod(2*Mod(a, 3)**2, 5)`, which is wrong.
"""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sympy import Function, Integer
from sympy.printing.precedence import PRECEDENCE

from ..errors import InvalidError, LimitError
from .tree import OPERATIONS


class _IntegerFunction(Function):  # type: ignore[misc]
    is_integer = True
    fold: Callable[..., int]

    @classmethod
    def eval(cls, *args: Any) -> Any:
        if all(isinstance(arg, Integer) for arg in args):
            # It may stand in a branch that is not taken.
            with suppress(ZeroDivisionError, InvalidError, LimitError):
                return Integer(cls.fold(*map(int, args)))
        return None


class FloorDiv(_IntegerFunction):
    nargs = 2
    fold = operator.floordiv

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        top, bottom = map(printer._print, self.args)
        return _raised(rf"\left\lfloor \frac{{{top}}}{{{bottom}}} \right\rfloor", exp)


class Mod(_IntegerFunction):
    nargs = 2
    fold = operator.mod

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        """SymPy brackets only its own `Mod` inside a sum or a product, so ours brings brackets."""
        left, right = (printer.parenthesize(arg, PRECEDENCE["Mul"]) for arg in self.args)
        return _raised(rf"\left({left} \bmod {right}\right)", exp)


class Min(_IntegerFunction):
    fold = staticmethod(lambda *values: min(values))


class Max(_IntegerFunction):
    fold = staticmethod(lambda *values: max(values))


class _Infix(_IntegerFunction):
    nargs = 2
    sign: str

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        left, right = (printer.parenthesize(arg, PRECEDENCE["Mul"]) for arg in self.args)
        return _raised(rf"\left({left} {self.sign} {right}\right)", exp)


class LShift(_Infix):
    fold, sign = staticmethod(OPERATIONS["<<"]), r"\ll"


class RShift(_Infix):
    fold, sign = staticmethod(OPERATIONS[">>"]), r"\gg"


class BitwiseAnd(_Infix):
    fold, sign = operator.and_, r"\mathbin{\&}"


class BitwiseOr(_Infix):
    fold, sign = operator.or_, r"\mathbin{|}"


class BitwiseXor(_Infix):
    fold, sign = operator.xor, r"\oplus"


class NextPowerOf2(_IntegerFunction):
    nargs = 1
    fold = staticmethod(OPERATIONS["next_power_of_2"])


def _raised(base: str, exponent: str | None) -> str:
    return base if exponent is None else f"{base}^{{{exponent}}}"
