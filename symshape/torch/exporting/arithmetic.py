"""Faster operators on PyTorch's symbolic integers.

Once the prover answers the questions, most of an export's time goes to SymPy building them: it
tries to evaluate each comparison and quotient, and shape rules repeat the same few endlessly.
A padded size is also put in its simplest form at once, or each later stage would nest it deeper.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import sympy
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.fx.experimental.sym_node import SymNode
from torch.utils._sympy.functions import FloorDiv, Mod, PythonMod

import symshape_solver as solver
from symshape_solver import Budget, Facts, all_of

from ...errors import SymshapeError
from ...syntax import normalise
from ...syntax.arrange import arrange
from ...syntax.shortening import cost
from ...syntax.tree import COMPARISONS, Tree
from .sizes import Sizes
from .spelling import as_pytorch

_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SIMPLIFIED: dict[str, Callable[[Tree, Tree], Tree]] = {
    "add": lambda a, b: Tree("+", a, b),
    "sub": lambda a, b: Tree("+", a, Tree("neg", b)),
    "int_floordiv": lambda a, b: Tree("//", a, b),
    "mod": lambda a, b: Tree("%", a, b),
}
_SIMPLIFYING_MS = 200
_UNUSUAL = frozenset(("if", "&", "|", "^", "**", "<<", ">>", "next_power_of_2"))  # in a shape


class FastOperators:
    """Each serves one environment. `settle` gives a condition's value if the ranges prove it."""

    def __init__(self, settle: Callable[[Any], Any], sizes: Sizes | None = None) -> None:
        self._settle, self._sizes = settle, sizes or Sizes()
        self._results: dict[tuple[Any, ...], dict[str, Any]] = {}

    def operate(self, method: str, a: Any, b: Any, stock: Any) -> Any:
        if type(b) is not SymNode or get_proxy_mode():  # then it is to become a node of the graph
            return stock(a, b)
        key = (method, a._expr, b._expr, a.pytype, b.pytype, a._hint, b._hint)
        if (state := self._results.get(key)) is None:
            result = self._shortcut(method, a, b) or stock(a, b)
            self._results[key] = dict(vars(result))
            return result
        result = object.__new__(SymNode)  # a new one, since the tracer tells them apart by identity
        vars(result).update(state)
        return result

    def _shortcut(self, method: str, a: Any, b: Any) -> SymNode | None:
        if method in ("bitwise_and", "bitwise_or") and a.expr.is_Integer != b.expr.is_Integer:
            value, mask = (b, a) if a.expr.is_Integer else (a, b)
            both = _masked(value, int(mask.expr))
            return both if method == "bitwise_and" else a.add(b).sub(both)
        # A size from data has no hint, and its comparisons must stay in the graph as assertions.
        if type(a._hint) is not int or type(b._hint) is not int:
            return None
        left, right = a.expr, b.expr
        if left.is_Integer and right.is_Integer:
            return None
        if op := _RELATIONS.get(method):
            relation = sympy.Rel(left, right, op, evaluate=False)
            value = self._settle(relation)
            hint = COMPARISONS[op](a._hint, b._hint)
            if (
                value is None and (left - right).is_Number
            ):  # PyTorch would read `a == a` as `0 == 1`
                value = sympy.true if hint else sympy.false
            return SymNode(relation if value is None else value, a.shape_env, bool, hint)
        if method == "int_floordiv" and b._hint and (exact := _cancelled(left, right)) is not None:
            return SymNode(exact, a.shape_env, int, a._hint // b._hint)
        if method in _SIMPLIFIED and _may_simplify(method, left, right):
            return self._simplest(method, a, b)
        return None

    def _simplest(self, method: str, a: Any, b: Any) -> SymNode | None:
        sizes, symbols = self._sizes, a.expr.free_symbols | b.expr.free_symbols
        forms = [sizes.forms.get(symbol) for symbol in symbols]
        if not all(form and form.root in sizes.declared and form[1:] == (1, 0) for form in forms):
            return None
        try:
            tree = _SIMPLIFIED[method](*map(sizes.translator.tree, (a.expr, b.expr)))
            value, defined = normalise.integer(tree)
        except SymshapeError:
            return None
        facts, budget = Facts(sizes.ranges, sizes.hints), Budget(_SIMPLIFYING_MS)
        if not sizes.is_plain(all_of((defined, solver.zero(value)))):
            return None
        if not solver.entails(facts, defined, budget, cheaply=True):
            return None
        value = solver.simplify(facts, value, budget)
        if cost(simplest := arrange(value)) > cost(tree) or simplest.count(_UNUSUAL):
            return None
        expr, hint = as_pytorch(value, sizes), tree.evaluate(sizes.hints)
        return SymNode(expr, a.shape_env, int, hint)


def watching_float_divisors(dividing_by: Callable[[Any], None]) -> AbstractContextManager[Any]:
    stock = SymNode._float_truediv  # type: ignore[attr-defined]

    def divide(a: Any, b: Any) -> Any:
        dividing_by(b)
        return stock(a, b)

    return patch.object(SymNode, "_float_truediv", divide)


def _may_simplify(method: str, a: Any, b: Any) -> bool:
    """A remainder may complete a sum to a multiple, and quotients may merge or cancel."""
    if method in ("add", "sub"):
        terms = (*sympy.Add.make_args(a), *sympy.Add.make_args(b))
        return any(isinstance(term.as_coeff_Mul()[1], Mod | PythonMod) for term in terms)
    return any(each.has(FloorDiv, Mod, PythonMod) for each in (a, b))


def _masked(x: SymNode, mask: int) -> SymNode:
    """Compute `x & mask` by remainders, since a size with `&` in it can be saved but not loaded.

    A run of ones from bit i up to bit j keeps `x % 2**j - x % 2**i`.
    """
    result = x if mask < 0 else x.wrap_int(0)
    for bit in range(1, mask.bit_length() + 1):
        if sign := (mask >> bit - 1 & 1) - (mask >> bit & 1):
            result = result.add(x.mod(x.wrap_int(2**bit)).mul(x.wrap_int(sign)))
    return result


def _cancelled(product: Any, divisor: Any) -> Any:
    """(k*x*y)//(j*x) == (k//j)*y, where j divides k."""
    (k, rest), (j, factors) = product.as_coeff_Mul(), divisor.as_coeff_Mul()
    left = list(sympy.Mul.make_args(rest))
    for factor in sympy.Mul.make_args(factors):
        if factor in left:
            left.remove(factor)
        elif factor != 1:
            return None
    return sympy.Mul(k // j, *left) if k.is_Integer and j.is_Integer and k % j == 0 else None
