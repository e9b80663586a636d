"""Writes our conditions and integers in the symbols and functions of a PyTorch trace."""

from functools import reduce
from typing import Any

import sympy
from torch.utils._sympy import functions

from symshape_solver import Condition, Poly

from ...syntax.arrange import arrange
from ...syntax.tree import COMPARISONS, Tree
from .sizes import Sizes


def _quotient(a: Any, b: Any) -> Any:
    """PyTorch's own simplification is slow, and wrong for some negative divisors."""
    return a if b == 1 else functions.FloorDiv(a, b, evaluate=False)


def _remainder(a: Any, b: Any) -> Any:
    modulo = functions.Mod if a.is_nonnegative and b.is_positive else functions.PythonMod
    return modulo(a, b)


_FUNCTIONS = {
    "+": sympy.Add,
    "*": sympy.Mul,
    "neg": lambda value: -value,
    "//": _quotient,
    "%": _remainder,
    "**": functions.PowByNatural,
    "<<": functions.LShift,
    ">>": functions.RShift,
    "abs": sympy.Abs,
    "min": functions.Min,
    "max": functions.Max,
    "and": sympy.And,
    "or": sympy.Or,
    "not": sympy.Not,
    "if": functions.Where,
}
_BITWISE = {
    "&": functions.BitwiseFn_bitwise_and,
    "|": functions.BitwiseFn_bitwise_or,
    "^": functions.BitwiseFn_bitwise_xor,
}


def as_pytorch(value: Condition | Poly, sizes: Sizes) -> Any:
    roots = {
        form.root: _quotient(size - form.shift, sympy.Integer(form.scale))
        for size, form in reversed(sizes.forms.items())
    }

    def written(tree: Tree) -> Any:
        args = [written(arg) for arg in tree.args]
        match tree.op:
            case "name":
                return roots[tree.value]
            case "int":
                return sympy.Integer(tree.value)
            case "bool":
                return sympy.true if tree.value else sympy.false
            case op if op in COMPARISONS:
                return sympy.Rel(*args, op, evaluate=False)
            case op if op in _BITWISE:
                return reduce(_BITWISE[op], args)
        return _FUNCTIONS[tree.op](*args)

    return written(arrange(value))
