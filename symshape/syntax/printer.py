"""Prints a tree as Python source."""

from collections.abc import Mapping

from symshape_solver import Condition, Poly

from .arrange import arrange
from .tree import COMPARISONS, Tree, negated

_IF, _OR, _AND, _NOT, _COMPARE, _BITS, _SUM, _QUOTIENT, _PRODUCT, _UNARY, _POWER, _ATOM = range(12)
_NO_RENAMING: Mapping[str, str] = {}


def show(value: Poly | Condition) -> str:
    return to_python(arrange(value))


def excerpt(node: Tree) -> str:
    """Print no more than fits in an error message."""
    text = to_python(node)
    return text if len(text) <= 80 else text[:77] + "..."


def to_python(
    node: Tree, symbols: Mapping[str, str] = _NO_RENAMING, calls: Mapping[str, str] = _NO_RENAMING
) -> str:
    """`symbols` and `calls` give other names to symbols and functions, and a function for `<<`."""

    def within(level: int, node: Tree) -> str:
        own, text = printed(node)
        return text if own >= level else f"({text})"

    def printed(node: Tree) -> tuple[int, str]:
        op, args = node.op, node.args
        match op:
            case "name":
                return _ATOM, symbols.get(node.value, node.value)
            case "int" | "bool":
                return _UNARY if node.value < 0 else _ATOM, str(node.value)
            case _ if op in ("min", "max", "abs", "next_power_of_2") or op in calls:
                return _ATOM, f"{calls.get(op, op)}({', '.join([within(_IF, a) for a in args])})"
            case "+":
                return _SUM, within(_SUM, args[0]) + "".join(map(signed, args[1:]))
            case "*":
                return _PRODUCT, "*".join([within(_PRODUCT, arg) for arg in args])
            case "//" | "%":
                sign = op if op == "//" else " % "
                return _QUOTIENT, within(_UNARY, args[0]) + sign + within(_POWER, args[1])
            case "**":
                return _POWER, f"{within(_ATOM, args[0])}**{within(_ATOM, args[1])}"
            case "<<" | ">>" | "&" | "|" | "^":  # few readers know their precedence
                return _BITS, f" {op} ".join([within(_PRODUCT, arg) for arg in args])
            case "~":
                return _UNARY, "~" + within(_POWER, args[0])
            case "neg":
                return _PRODUCT, "-" + within(_PRODUCT, args[0])
            case "not":
                return _NOT, "not " + within(_ATOM, args[0])
            case "and" | "or":
                level = _AND if op == "and" else _OR
                return level, f" {op} ".join([within(_NOT, arg) for arg in args])
            case "if":
                test, then = within(_OR, args[0]), within(_OR, args[1])
                return _IF, f"{then} if {test} else {within(_IF, args[2])}"
        assert op in COMPARISONS
        return _COMPARE, f"{within(_SUM, args[0])} {op} {within(_SUM, args[1])}"

    def signed(term: Tree) -> str:
        if term.op == "neg":
            return " - " + within(_QUOTIENT, term.args[0])
        if term.op == "int" and term.value < 0:
            return " - " + within(_QUOTIENT, negated(term))
        return " + " + within(_QUOTIENT, term)

    return printed(node)[1]
