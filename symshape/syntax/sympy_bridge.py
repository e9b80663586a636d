"""Trees to SymPy expressions and back. Importing this module imports SymPy, which is slow."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import reduce
from typing import Any

import sympy

from symshape_solver import TRUE, Condition

from ..errors import InvalidError, UnsupportedError
from . import normalise, rationals, sympy_functions
from .arrange import arrange
from .declarations import NameClashError
from .rationals import Ratio
from .spellings import Group, Value, as_integer, as_number, call
from .sympy_polynomials import exact_in_c
from .tree import COMPARISONS, Tree, boolean, name, number

_MAX_TYPESET_NODES = 400
_MAX_TYPESET_DEPTH = 40  # SymPy's printer takes many frames of the stack for each level
_BUILDERS: dict[str, Callable[..., Any]] = {
    "+": sympy.Add,
    "*": sympy.Mul,
    "**": sympy.Pow,
    "neg": lambda x: -x,
    "//": sympy_functions.FloorDiv,
    "%": sympy_functions.Mod,
    "<<": sympy_functions.LShift,
    ">>": sympy_functions.RShift,
    "&": lambda *xs: reduce(sympy_functions.BitwiseAnd, xs),
    "|": lambda *xs: reduce(sympy_functions.BitwiseOr, xs),
    "^": lambda *xs: reduce(sympy_functions.BitwiseXor, xs),
    "next_power_of_2": sympy_functions.NextPowerOf2,
    "min": sympy_functions.Min,
    "max": sympy_functions.Max,
    "abs": lambda x: sympy.Abs(x, evaluate=False),
    "and": sympy.And,
    "or": sympy.Or,
    "if": sympy_functions.Where,
}


def to_sympy(
    tree: Tree,
    symbols: Mapping[str, Any] | None = None,
    always_holds: Callable[[Condition], bool] = lambda _: True,
) -> Any:
    """The tree must come from `arrange`, which uses only these operators.

    `symbols` has the user's own symbols. `always_holds` tells which divisors cannot be zero.
    """
    own = symbols or {}

    def built(node: Tree) -> Any:
        match node.op:
            case "int":
                return sympy.Integer(node.value)
            case "bool":
                return sympy.true if node.value else sympy.false
            case "name":
                label = str(node.value)
                return own[label] if label in own else sympy.Symbol(label, integer=True)
        args = [built(arg) for arg in node.args]
        if node.op in COMPARISONS:
            return sympy.Rel(*map(exact_in_c, args), node.op, evaluate=False)
        if node.op in ("and", "or"):
            needs = (normalise.condition(part)[1] for part in node.args[1:])
            if not all(need is TRUE or always_holds(need) for need in needs):
                return _in_order(node.op, args)
        return _BUILDERS[node.op](*args)

    return exact_in_c(built(tree))


def _in_order(connective: str, parts: list[Any]) -> Any:
    """SymPy would sort `k == 0 or n % k == 0`, and code that is printed from it divide by zero."""
    value = sympy_functions.Where(parts[-1], 1, 0)
    for part in reversed(parts[:-1]):
        value = sympy_functions.Where(part, *((1, value) if connective == "or" else (value, 0)))
    return sympy.Eq(value, 1, evaluate=False)


def to_latex(tree: Tree) -> str | None:
    """Return None for what is better left as text: a huge tree, or a name such as `x.size(0)`."""
    if tree.size > _MAX_TYPESET_NODES or tree.depth > _MAX_TYPESET_DEPTH:
        return None
    expr, escaped = to_sympy(tree), {}
    for symbol in expr.free_symbols:
        if not re.fullmatch(r"\w+", symbol.name, re.ASCII):
            return None
        if not re.fullmatch("[A-Za-z][0-9]*", symbol.name):  # SymPy would read markup in it
            escaped[symbol] = r"\mathit{" + symbol.name.replace("_", r"\_") + "}"
    latex = sympy.latex(expr, symbol_names=escaped, mul_symbol="dot", itex=True)
    return rf"$\displaystyle {latex}$"


def from_sympy(expr: Any, declared: Collection[str], bound: dict[str, Any] | None = None) -> Tree:
    """Symbols are matched by name. `bound` has the symbol that each name has stood for so far."""
    if not isinstance(expr, sympy.Basic):
        raise TypeError(f"expected an int, a bool, text or a SymPy expression, not {expr!r}")
    for used in sorted(symbol.name for symbol in expr.free_symbols):
        if used not in declared:
            raise InvalidError(f"`{used}` is not a declared symbol")
    named = _by_name(expr.free_symbols)
    tree = as_integer(_exactly(expr))
    for label, symbol in named.items():
        # What `to_sympy` makes is the environment's own symbol, whichever other stands for it too.
        if bound is not None and symbol != to_sympy(name(label)):
            _by_name((symbol, bound.setdefault(label, symbol)))
    return tree


def _by_name(symbols: Iterable[Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for symbol in symbols:
        if (other := named.setdefault(symbol.name, symbol)) != symbol:
            first, second = sorted(map(sympy.srepr, (symbol, other)))
            raise NameClashError(
                f"two different SymPy symbols are called `{symbol.name}`: {first} and {second}."
                " Use one of them throughout, or give each a name of its own."
            )
    return named


def _exactly(expr: Any) -> Value:
    """Read a user's expression, in which fractions and floats are exact."""
    if expr.is_Relational:
        sides = [_exactly(side) for side in expr.args]
        if any(isinstance(side, Ratio) for side in sides):  # SymPy may have divided both sides
            sides = [rationals.sign_of(as_number(walk(expr.lhs - expr.rhs, _exactly))), number(0)]
        return Tree(expr.rel_op, *map(as_integer, sides))
    value = walk(expr, _exactly)
    # SymPy knows some fractions, such as half of an even symbol, to be integers.
    return rationals.floor(value) if isinstance(value, Ratio) and expr.is_integer else value


def _is_negated(expr: Any) -> bool:
    return all(term.as_coeff_Mul()[0] < 0 for term in sympy.Add.make_args(expr))


def walk(expr: Any, policy: Callable[[Any], Value]) -> Value:
    """Translate the outermost operation in exact arithmetic, and its operands by `policy`.

    A policy decides what a float may mean, and calls this again for whatever it accepts.
    `_exactly` is one, and `symshape.torch.expressions` has the other.
    """
    if expr.is_Symbol:
        return name(expr.name)
    if expr.is_Integer:
        return number(int(expr))
    if expr.is_Rational:
        return Ratio(number(expr.p), number(expr.q))
    if expr.is_Float:
        return rationals.decimal(repr(float(expr)))
    if expr is sympy.true or expr is sympy.false:
        return boolean(bool(expr))
    if not expr.args:
        raise UnsupportedError(f"`{expr}` is not an integer")
    args = [walk(arg, policy) if isinstance(arg, sympy.Tuple) else policy(arg) for arg in expr.args]
    match expr:
        case sympy.Add():
            return rationals.add([as_number(arg) for arg in args])
        case sympy.Mul():
            return rationals.multiply([as_number(arg) for arg in args])
        case sympy.Pow() if not expr.exp.is_Number and _is_negated(expr.exp):
            # SymPy writes `n/2**k` as `n*2**(-k)`.
            power = rationals.power(as_number(args[0]), as_integer(policy(-expr.exp)))
            return rationals.divide(number(1), power)
        case sympy.Pow():
            return rationals.power(as_number(args[0]), as_integer(args[1]))
        case sympy.Tuple():
            return Group(tuple(args))
        case sympy.And() | sympy.Or():
            return _in_any_order(type(expr).__name__, [as_integer(arg) for arg in args])
        case sympy.Implies():
            return Tree("or", Tree("not", as_integer(args[0])), as_integer(args[1]))
        case sympy.Xor():
            return reduce(lambda a, b: Tree("!=", a, b), map(as_integer, args))
        case sympy.Equivalent():
            return call("And", [call("Eq", (args[0], other)) for other in args[1:]])
        case sympy.sign():
            x = rationals.sign_of(as_number(args[0]))
            return Tree("max", number(-1), Tree("min", number(1), x))
    return call(type(expr).__name__, args)


def _in_any_order(connective: str, parts: list[Tree]) -> Value:
    """SymPy forgets the order, so any part that is defined may settle an `And` or an `Or`.

    Then `Or(Eq(n % k, 0), Eq(k, 0))` holds at `k = 0`, and assuming it does not rule that out.
    """
    needs = {part: normalise.condition(part)[1] for part in parts}
    partial = [part for part in parts if needs[part] is not TRUE]
    first = [part for part in parts if needs[part] is TRUE]
    for part in partial[1:]:  # each gets a turn before the first can divide by zero
        is_defined = arrange(needs[part])
        first.append(Tree("if", is_defined, part, boolean(connective == "And")))
    return call(connective, first + partial)
