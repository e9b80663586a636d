"""Inert SymPy functions: they fold integers and otherwise stay as written.

SymPy's own `Mod`, `Min` and `Max` take milliseconds to build, and in 1.14 `Mod(2*Mod(a, 3), 5)`
becomes `Mod(2*Mod(a, 3)**2, 5)`, which is wrong. Its `Piecewise` gives floats in NumPy.
`sympy_code.py` prints these as code.
"""

from contextlib import suppress
from typing import Any

import sympy
from sympy import Function, Integer, floor
from sympy.printing.precedence import PRECEDENCE

from ..errors import InvalidError, LimitError
from . import sympy_code
from .tree import OPERATIONS


class _IntegerFunction(Function):  # type: ignore[misc]
    is_integer = True
    op: str  # as in `tree.py`

    @classmethod
    def eval(cls, *args: Any) -> Any:
        if all(isinstance(arg, Integer) for arg in args):
            # It may stand in a branch that is not taken.
            with suppress(ZeroDivisionError, InvalidError, LimitError):
                return Integer(OPERATIONS[cls.op](*map(int, args)))
        return None

    # Each printer asks an expression for a method of its own name before it looks at the class.

    def _pythoncode(self, printer: Any) -> str:
        return sympy_code.python(self.op, self.args, printer)

    def _numpycode(self, printer: Any) -> str:
        return sympy_code.numpy(self.op, self.args, printer)

    def _ccode(self, printer: Any) -> str:
        return sympy_code.c(self.op, self.args, printer)

    def _torch_sympystr(self, printer: Any) -> str:
        return sympy_code.inductor(self.op, self, printer)

    _lambdacode = _mpmathcode = _pythoncode
    _cxxcode = _ccode


class FloorDiv(_IntegerFunction):
    nargs = 2
    op = "//"

    def _eval_rewrite_as_floor(self, a: Any, b: Any, **hints: Any) -> Any:
        return floor(a / b)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        top, bottom = map(printer._print, self.args)
        return _raised(rf"\left\lfloor \frac{{{top}}}{{{bottom}}} \right\rfloor", exp)


class Mod(_IntegerFunction):
    nargs = 2
    op = "%"

    def _eval_rewrite_as_floor(self, a: Any, b: Any, **hints: Any) -> Any:
        return a - b * floor(a / b)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        """SymPy brackets only its own `Mod` inside a sum or a product, so ours brings brackets."""
        left, right = (printer.parenthesize(arg, PRECEDENCE["Mul"]) for arg in self.args)
        return _raised(rf"\left({left} \bmod {right}\right)", exp)


class _Extremum(_IntegerFunction):
    @classmethod
    def eval(cls, *args: Any) -> Any:
        return args[0] if len(args) == 1 else super().eval(*args)


class Min(_Extremum):
    op = "min"


class Max(_Extremum):
    op = "max"


class Where(_IntegerFunction):
    """`Where(test, a, b)` is `a if test else b`."""

    nargs = 3
    op = "if"

    @classmethod
    def eval(cls, *args: Any) -> Any:
        test, then, otherwise = args
        return then if test is sympy.true else otherwise if test is sympy.false else None

    def _eval_rewrite_as_Piecewise(self, test: Any, a: Any, b: Any, **hints: Any) -> Any:
        return sympy.Piecewise((a, test), (b, True))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        test, then, otherwise = map(printer._print, self.args)
        rows = rf"{then} & \text{{for}}\: {test} \\{otherwise} & \text{{otherwise}}"
        cases = rf"\begin{{cases}} {rows} \end{{cases}}"
        return cases if exp is None else _raised(rf"\left({cases}\right)", exp)


class _Infix(_IntegerFunction):
    nargs = 2
    sign: str

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        left, right = (printer.parenthesize(arg, PRECEDENCE["Mul"]) for arg in self.args)
        return _raised(rf"\left({left} {self.sign} {right}\right)", exp)


class LShift(_Infix):
    op, sign = "<<", r"\ll"

    def _eval_rewrite_as_floor(self, a: Any, count: Any, **hints: Any) -> Any:
        return a * 2**count


class RShift(_Infix):
    op, sign = ">>", r"\gg"

    def _eval_rewrite_as_floor(self, a: Any, count: Any, **hints: Any) -> Any:
        return floor(a / 2**count)


class BitwiseAnd(_Infix):
    op, sign = "&", r"\mathbin{\&}"


class BitwiseOr(_Infix):
    op, sign = "|", r"\mathbin{|}"


class BitwiseXor(_Infix):
    op, sign = "^", r"\oplus"


class NextPowerOf2(_IntegerFunction):
    nargs = 1
    op = "next_power_of_2"


def _raised(base: str, exponent: str | None) -> str:
    return base if exponent is None else f"{base}^{{{exponent}}}"
