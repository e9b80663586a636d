"""PyTorch's SymPy expressions, as our trees.

What is not modelled becomes an *opaque* symbol, which may have any value. A proof then holds
whatever the function means, but a witness that gives it a value may be no real one.

PyTorch's floats round, so they are modelled only where exact arithmetic has the same result.
"""

from collections.abc import Callable, Mapping
from typing import Any

import sympy

from symshape_solver import Condition, all_of, any_of, zero

from ..errors import UnsupportedError
from ..layout import predicates
from ..syntax import normalise, rationals
from ..syntax.arrange import arrange
from ..syntax.declarations import MAX_NAME_LENGTH, check_name
from ..syntax.spellings import as_integer, as_number
from ..syntax.sympy_bridge import walk
from ..syntax.tree import Tree, name, number

_ON_INTEGERS = frozenset(
    "FloorDiv CleanDiv CeilDiv Mod PythonMod ModularIndexing Min Max Abs Identity "
    "And Or Not Where ITE Piecewise BooleanTrue BooleanFalse LShift RShift "
    "BitwiseFn_bitwise_and BitwiseFn_bitwise_or BitwiseFn_bitwise_xor".split()
)
_TRUE_DIVISIONS = frozenset(("IntTrueDiv", "FloatTrueDiv"))
_ROUNDINGS = frozenset(("FloorToInt", "CeilToInt", "TruncToInt"))
_MAX_EXPONENT = 64
_MAX_FLOAT_BITS = 12  # so that its product with any real size fits in a double's 53 bits


class Translator:
    """`symbol` gives the tree of an integer symbol, or None if it is to be opaque."""

    def __init__(self, symbol: Callable[[Any], Tree | None]) -> None:
        self._symbol = symbol
        self._trees: dict[Any, Tree] = {}
        self.opaque: dict[str, Any] = {}  # each opaque symbol, and what it stands for

    def tree(self, expr: Any) -> Tree:
        """Translate a condition or an integer. Anything else raises `UnsupportedError`."""
        tree = self._trees.get(expr)
        if tree is None:
            try:
                tree = self._modelled(expr)
            except UnsupportedError:
                if not is_condition(expr) and not _is_integer(expr):
                    raise
                tree = self._opaque(expr)
                if is_condition(expr):
                    tree = Tree("!=", tree, number(0))
            self._trees[expr] = tree
        return tree

    def passes(self, expr: Any) -> Condition:
        """Return where a condition is defined and true."""
        holds, defined = normalise.condition(self.tree(expr))
        return all_of((defined, holds))

    def is_modelled(self, condition: Condition) -> bool:
        return condition.symbols.isdisjoint(self.opaque)

    def _modelled(self, expr: Any) -> Tree:
        if expr.is_Symbol and expr.is_integer:
            check_name(expr.name)
            if tree := self._symbol(expr):
                return tree
        if expr.is_Relational:
            return self._comparison(expr)
        kind = type(expr).__name__
        if not type(expr).__module__.startswith(("torch.", "sympy.")):
            raise UnsupportedError(kind)
        if _keeps_to_integers(expr):
            return as_integer(walk(expr, self.tree))
        if kind in _ROUNDINGS:
            return as_integer(walk(expr, self._rounded_once))
        if kind == "IsNonOverlappingAndDenseIndicator":
            return self._dense(expr)
        raise UnsupportedError(f"`{kind}` is not modelled")

    def _comparison(self, expr: Any) -> Tree:
        try:
            return Tree(expr.rel_op, *map(self.tree, expr.args))
        except UnsupportedError:
            left, right = map(self._unrounded, expr.args)
            difference = rationals.add([left, rationals.negate(right)])
            return Tree(expr.rel_op, rationals.sign_of(difference), number(0))

    def _rounded_once(self, expr: Any) -> rationals.Number:
        """One division of exact values never rounds across an integer, below 2**53."""
        if type(expr).__name__ in _TRUE_DIVISIONS:
            return as_number(walk(expr, self._unrounded))
        return self._unrounded(expr)

    def _unrounded(self, expr: Any) -> rationals.Number:
        """Read a float that is computed without rounding, such as `0.5*n + 1.0`."""
        if expr.is_integer:
            return self.tree(expr)
        if type(expr).__name__ == "ToFloat":
            return self.tree(expr.args[0])
        if _may_round(expr):
            raise UnsupportedError(f"`{type(expr).__name__}` may round")
        return as_number(walk(expr, self._unrounded))

    def _dense(self, expr: Any) -> Tree:
        """PyTorch's Python and C++ disagree on empty tensors, so there it stays opaque."""
        values = [normalise.integer(self.tree(arg))[0] for arg in expr.args]
        sizes, strides = values[: len(values) // 2], values[len(values) // 2 :]
        dense = Tree("if", arrange(predicates.dense(sizes, strides)), number(1), number(0))
        return Tree("if", arrange(any_of(map(zero, sizes))), self._opaque(expr), dense)

    def _opaque(self, expr: Any) -> Tree:
        label = f"<{str(expr)[: MAX_NAME_LENGTH // 2]}>"
        while self.opaque.setdefault(label, expr) != expr:
            label += "'"
        return name(label)


def is_condition(expr: Any) -> bool:
    return isinstance(expr, sympy.logic.boolalg.Boolean) and not expr.is_Symbol


def value_at(expr: Any, values: Mapping[Any, int], on_error: int | None = None) -> int | None:
    """Have PyTorch evaluate an integer, or a condition as 0 or 1. It knows the opaque functions.

    The result is None if it depends on a symbol that has no value.
    """
    try:
        known = {s: sympy.Integer(values[s]) for s in expr.free_symbols if s in values}
        value = expr.xreplace(known)
    except (ArithmeticError, AssertionError, TypeError, ValueError):
        return on_error
    if value is sympy.true or value is sympy.false:
        return int(bool(value))
    return int(value) if value.is_Integer else None


def _is_integer(expr: Any) -> bool:
    """PyTorch does not tell SymPy that its bitwise functions give integers."""
    return bool(expr.is_integer) or type(expr).__name__.startswith("BitwiseFn_")


def _keeps_to_integers(expr: Any) -> bool:
    """The outermost operation makes no fraction or float of integers."""
    kind = type(expr).__name__
    if kind in ("Pow", "PowByNatural"):
        base, exponent = expr.args
        if exponent.is_Integer:
            return bool(0 <= exponent <= _MAX_EXPONENT)
        return bool(expr.is_integer and base.is_Integer and base > 0 and int(base).bit_count() == 1)
    return expr.is_Integer or expr.is_Add or expr.is_Mul or kind in _ON_INTEGERS


def _may_round(expr: Any) -> bool:
    """The outermost operation may round in floating point, even if its operands are exact."""
    if expr.is_Float and abs(value := float(expr)) < 2**53:
        top, bottom = value.as_integer_ratio()
        return bottom != 1 and max(abs(top), bottom) > 2**_MAX_FLOAT_BITS
    if expr.is_Mul:
        return not (len(expr.args) == 2 and expr.args[0].is_Number)
    if type(expr).__name__ in _TRUE_DIVISIONS and (divisor := expr.args[1]).is_Number:
        return float(divisor) not in [2**bits for bits in range(_MAX_FLOAT_BITS + 1)]
    return not expr.is_Add
