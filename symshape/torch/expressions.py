"""PyTorch's SymPy expressions, as our trees.

What is not modelled becomes an *opaque* symbol, which may have any value. A proof then holds
whatever the function means, but a witness that gives it a value may be no real one.
"""

from collections.abc import Callable, Mapping
from typing import Any

import sympy

from symshape_solver import Condition, all_of, any_of, zero

from ..errors import UnsupportedError
from ..layout import predicates
from ..syntax import normalise, rationals
from ..syntax.arrange import arrange
from ..syntax.declarations import MAX_NAME_LENGTH
from ..syntax.spellings import as_integer, call
from ..syntax.tree import Node, boolean, chain, name, number

_ON_INTEGERS = frozenset(
    "FloorDiv CleanDiv CeilDiv Mod PythonMod ModularIndexing Min Max Abs Identity".split()
)
_ROUNDINGS = frozenset(("FloorToInt", "CeilToInt", "TruncToInt"))
_MAX_EXPONENT = 64
_MAX_FLOAT_BITS = 12  # so that its product with any real size fits in a double's 53 bits


class Translator:
    """`symbol` gives the tree of an integer symbol, or None if it is to be opaque."""

    def __init__(self, symbol: Callable[[Any], Node | None]) -> None:
        self._symbol = symbol
        self._trees: dict[Any, Node] = {}
        self.opaque: dict[str, Any] = {}  # each opaque symbol, and what it stands for

    def tree(self, expr: Any) -> Node:
        """For a condition or an integer."""
        tree = self._trees.get(expr)
        if tree is None:
            try:
                tree = self._modelled(expr)
            except UnsupportedError:
                if not is_condition(expr) and not _is_integer(expr):
                    raise
                tree = self._opaque(expr)
                if is_condition(expr):
                    tree = Node("!=", tree, number(0))
            self._trees[expr] = tree
        return tree

    def passes(self, expr: Any) -> Condition:
        """Where a condition is defined and true."""
        holds, defined = normalise.condition(self.tree(expr))
        return all_of((defined, holds))

    def _modelled(self, expr: Any) -> Node:
        if expr.is_Integer:
            return number(int(expr))
        if expr.is_Symbol and expr.is_integer and (tree := self._symbol(expr)):
            return tree
        if expr.is_Add or expr.is_Mul:
            return chain("+" if expr.is_Add else "*", self._all(expr.args))
        if expr.is_Relational:
            return self._comparison(expr)
        if expr is sympy.true or expr is sympy.false:
            return boolean(bool(expr))
        kind = type(expr).__name__
        if not type(expr).__module__.startswith(("torch.", "sympy.")):
            raise UnsupportedError(kind)
        if kind in _ON_INTEGERS or kind in ("And", "Or", "Not", "Where", "ITE"):
            return as_integer(call(kind, self._all(expr.args)))
        if kind in _ROUNDINGS:
            return as_integer(call(kind, [self._rounded_once(expr.args[0])]))
        if kind in ("Pow", "PowByNatural"):
            exponent = expr.args[1]
            if exponent.is_Integer and 0 <= exponent <= _MAX_EXPONENT:
                return Node("**", *self._all(expr.args))
        if kind == "BitwiseFn_bitwise_and":
            for value, mask in (expr.args, expr.args[::-1]):
                if mask.is_Integer and mask >= 0 and int(mask + 1).bit_count() == 1:
                    return Node("%", self.tree(value), number(int(mask) + 1))
        if kind == "Piecewise" and expr.args[-1].cond is sympy.true:
            tree = self.tree(expr.args[-1].expr)
            for value, test in reversed(expr.args[:-1]):
                tree = Node("if", self.tree(test), self.tree(value), tree)
            return tree
        if kind == "IsNonOverlappingAndDenseIndicator":
            return self._dense(expr)
        raise UnsupportedError(f"`{kind}` is not modelled")

    def _all(self, exprs: Any) -> list[Node]:
        return [self.tree(expr) for expr in exprs]

    def _comparison(self, expr: Any) -> Node:
        try:
            return Node(expr.rel_op, *self._all(expr.args))
        except UnsupportedError:
            left, right = self._exact(expr.lhs), self._exact(expr.rhs)
            difference = rationals.add([left, rationals.negate(right)])
            return Node(expr.rel_op, rationals.sign_of(difference), number(0))

    def _rounded_once(self, expr: Any) -> rationals.Number:
        """One division of exact values never rounds across an integer, below 2**53."""
        if type(expr).__name__ in ("IntTrueDiv", "FloatTrueDiv"):
            return rationals.divide(*map(self._exact, expr.args))
        return self._exact(expr)

    def _exact(self, expr: Any) -> rationals.Number:
        """A float that is computed without rounding, such as `0.5*n + 1.0`."""
        kind = type(expr).__name__
        if expr.is_integer:
            return self.tree(expr)
        if kind == "ToFloat":
            return self.tree(expr.args[0])
        if expr.is_Float and abs(value := float(expr)) < 2**53:
            top, bottom = value.as_integer_ratio()
            if bottom == 1 or max(abs(top), bottom) <= 2**_MAX_FLOAT_BITS:
                return rationals.Ratio(number(top), number(bottom))
        if expr.is_Add:
            return rationals.add([self._exact(term) for term in expr.args])
        if expr.is_Mul and len(expr.args) == 2 and expr.args[0].is_Number:
            return rationals.multiply([self._exact(factor) for factor in expr.args])
        if kind in ("IntTrueDiv", "FloatTrueDiv") and _is_power_of_two(expr.args[1]):
            return rationals.divide(*map(self._exact, expr.args))
        raise UnsupportedError(f"`{kind}` may round")

    def _dense(self, expr: Any) -> Node:
        """PyTorch's Python and C++ disagree on empty tensors, so there it stays opaque."""
        values = [normalise.integer(tree)[0] for tree in self._all(expr.args)]
        sizes, strides = values[: len(values) // 2], values[len(values) // 2 :]
        dense = Node("if", arrange(predicates.dense(sizes, strides)), number(1), number(0))
        return Node("if", arrange(any_of(map(zero, sizes))), self._opaque(expr), dense)

    def _opaque(self, expr: Any) -> Node:
        label = f"<{str(expr)[: MAX_NAME_LENGTH // 2]}>"
        while self.opaque.setdefault(label, expr) != expr:
            label += "'"
        return name(label)


def is_condition(expr: Any) -> bool:
    return isinstance(expr, sympy.logic.boolalg.Boolean) and not expr.is_Symbol


def holds_at(expr: Any, values: Mapping[Any, int]) -> bool | None:
    """PyTorch's own evaluation of a condition, for what is opaque to us."""
    try:
        value = expr.xreplace({symbol: sympy.Integer(at) for symbol, at in values.items()})
    except (ArithmeticError, AssertionError, TypeError, ValueError):
        return False
    return bool(value) if value in (sympy.true, sympy.false) else None


def value_at(expr: Any, values: Mapping[str, int]) -> int | None:
    """PyTorch's own evaluation of an integer, or of a condition as 0 or 1. None if it fails."""
    try:
        value = expr.xreplace({s: sympy.Integer(values[s.name]) for s in expr.free_symbols})
    except (ArithmeticError, AssertionError, KeyError, TypeError, ValueError):
        return None
    if value is sympy.true or value is sympy.false:
        return int(bool(value))
    return int(value) if value.is_Integer else None


def _is_integer(expr: Any) -> bool:
    """PyTorch does not tell SymPy that its bitwise functions are."""
    return bool(expr.is_integer) or type(expr).__name__.startswith("BitwiseFn_")


def _is_power_of_two(expr: Any) -> bool:
    return bool(expr.is_Number) and float(expr) in [2**bits for bits in range(_MAX_FLOAT_BITS + 1)]
