"""Tree to LaTeX, for notebooks."""

import re

from ..syntax.tree import Node, negated

_OR, _AND, _COMPARE, _REMAINDER, _SUM, _PRODUCT, _POWER, _ATOM = range(8)
_INFIX = {
    "or": (_OR, r"\lor"),
    "and": (_AND, r"\land"),
    "==": (_COMPARE, "="),
    "!=": (_COMPARE, r"\neq"),
    "<": (_COMPARE, r"\lt"),
    "<=": (_COMPARE, r"\leq"),
    ">": (_COMPARE, r"\gt"),
    ">=": (_COMPARE, r"\geq"),
}
_MAX_NODES = 400


def to_latex(tree: Node) -> str | None:
    """None if it is better left as text: if it is huge, or has a name such as `x.size(0)`."""
    if tree.size > _MAX_NODES or not _has_plain_names(tree):
        return None
    return rf"$\displaystyle {_within(_OR, tree)}$"


def _has_plain_names(node: Node) -> bool:
    if node.op == "name":
        return bool(re.fullmatch(r"\w+", node.value, re.ASCII))
    return all(map(_has_plain_names, node.args))


def _within(level: int, node: Node) -> str:
    own, text = _typeset(node)
    return text if own >= level else rf"\left({text}\right)"


def _typeset(node: Node) -> tuple[int, str]:
    def each(level: int) -> list[str]:
        return [_within(level, arg) for arg in node.args]

    match node.op:
        case "name":
            return _ATOM, _name(node.value)
        case "bool":
            return _ATOM, rf"\mathrm{{{node.value}}}"
        case "int":
            return _SUM if node.value < 0 else _ATOM, str(node.value)
        case "+":
            return _SUM, _within(_SUM, node.args[0]) + "".join(map(_signed, node.args[1:]))
        case "*":
            return _PRODUCT, r" \cdot ".join(each(_PRODUCT))
        case "neg":
            return _SUM, "-" + each(_PRODUCT)[0]
        case "//":
            return _ATOM, r"\left\lfloor \frac{{{}}}{{{}}} \right\rfloor".format(*each(_OR))
        case "%":
            return _REMAINDER, r" \bmod ".join(each(_POWER))
        case "**":
            return _POWER, "{}^{{{}}}".format(*each(_ATOM))
        case "min" | "max":
            return _ATOM, rf"\{node.op}\left({', '.join(each(_OR))}\right)"
        case "abs":
            return _ATOM, rf"\left|{each(_OR)[0]}\right|"
        case "not":
            return _COMPARE, r"\lnot " + each(_ATOM)[0]
        case "if":
            test, then, otherwise = each(_OR)
            rows = rf"{then} & \text{{if }} {test} \\ {otherwise} & \text{{otherwise}}"
            return _OR, rf"\begin{{cases}} {rows} \end{{cases}}"
    level, sign = _INFIX[node.op]
    return level, f" {sign} ".join(each(max(level + 1, _COMPARE)))


def _signed(term: Node) -> str:
    if term.op == "neg":
        return " - " + _within(_PRODUCT, term.args[0])
    if term.op == "int" and term.value < 0:
        return " - " + _within(_PRODUCT, negated(term))
    return " + " + _within(_SUM, term)


def _name(name: str) -> str:
    if match := re.fullmatch("([A-Za-z])([0-9]*)", name):
        return f"{match[1]}_{{{match[2]}}}" if match[2] else name
    return r"\mathit{" + name.replace("_", r"\_") + "}"
