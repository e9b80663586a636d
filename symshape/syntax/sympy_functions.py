"""Inert SymPy functions: they fold integers and otherwise stay as written.

SymPy's own `Mod`, `Min` and `Max` take milliseconds to build, and in 1.14 `Mod(2*Mod(a, 3), 5)`
becomes `Mod(2*Mod(a, 3)**2, 5)`, which is wrong.
"""

from typing import Any

from sympy import Function, Integer


class _IntegerFunction(Function):  # type: ignore[misc]
    is_integer = True

    @classmethod
    def eval(cls, *args: Any) -> Any:
        if all(isinstance(arg, Integer) for arg in args):
            value = cls.fold(*map(int, args))
            return None if value is None else Integer(value)
        return None

    @staticmethod
    def fold(*values: int) -> int | None:
        raise NotImplementedError


class FloorDiv(_IntegerFunction):
    """Python's `//`. A zero divisor leaves it unevaluated, as it may stand in a dead branch."""

    nargs = 2

    @staticmethod
    def fold(*values: int) -> int | None:
        return values[0] // values[1] if values[1] else None


class Mod(_IntegerFunction):
    """Python's `%`."""

    nargs = 2

    @staticmethod
    def fold(*values: int) -> int | None:
        return values[0] % values[1] if values[1] else None


class Min(_IntegerFunction):
    @staticmethod
    def fold(*values: int) -> int:
        return min(values)


class Max(_IntegerFunction):
    @staticmethod
    def fold(*values: int) -> int:
        return max(values)
