"""Sums, products, powers and absolute values that `ccode` prints in integers.

`n**2` must stay SymPy's power, so that algebra works on it, yet `ccode` would call `pow`. So the
outermost node of such an expression is of a subclass that prints itself. It equals SymPy's own node
and has its hash, and whatever is built from it is SymPy's own again.
"""

from typing import Any

import sympy

from .sympy_code import is_inexact_in_c, without_doubles


class _ExactInC:
    args: tuple[Any, ...]

    @property
    def func(self) -> Any:
        return type(self).__bases__[1]

    def __eq__(self, other: object) -> Any:
        return _as(self.func, self) == other

    def __hash__(self) -> int:
        return hash(_as(self.func, self))

    def _ccode(self, printer: Any) -> str:
        text: str = printer._print(without_doubles(_as(self.func, self)))
        return text

    _cxxcode = _ccode


# Printers find their methods by a class's name.
class Add(_ExactInC, sympy.Add):  # type: ignore[misc]
    pass


class Mul(_ExactInC, sympy.Mul):  # type: ignore[misc]
    pass


class Pow(_ExactInC, sympy.Pow):  # type: ignore[misc]
    pass


class Abs(_ExactInC, sympy.Abs):  # type: ignore[misc]
    pass


_SUBCLASSES = {sympy.Add: Add, sympy.Mul: Mul, sympy.Pow: Pow, sympy.Abs: Abs}


def exact_in_c(expr: Any) -> Any:
    kind = _SUBCLASSES.get(type(expr))
    return _as(kind, expr) if kind and _needs_care(expr) else expr


def _needs_care(expr: Any) -> bool:
    """Our own functions see to their operands."""
    if expr.is_Add or expr.is_Mul:
        return any(map(_needs_care, expr.args))
    return is_inexact_in_c(expr)


def _as(kind: Any, expr: Any) -> Any:
    """Go round the constructor, whose cache could return an equal node of the other class."""
    node = sympy.Basic.__new__(kind, *expr.args)
    if not isinstance(node, sympy.Abs):
        node.is_commutative = True
    return node
