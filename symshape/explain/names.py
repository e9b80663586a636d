"""Spell the names in a message. One size has many spellings, and a symbol has to be one word."""

import re
from collections.abc import Callable

from ..syntax.parser import KEYWORDS
from .scanning import FUNCTION, KEYWORD, NUMBER, PATH

INFINITY = "__infinity"

_WORD = re.compile(
    rf"IntInfinity\(\)|{KEYWORD}|{NUMBER}\w*|(?P<length>len\({PATH}\))|{FUNCTION}|(?P<path>{PATH})"
)
_FUNCTIONS = {
    "torch.sym_max": "max",
    "torch.sym_min": "min",
    "torch.sym_int": "int",
    "torch.sym_float": "ToFloat",
    "torch.sym_not": "Not",
    "torch.sym_ite": "Where",
}


def with_symbols(text: str, symbol: Callable[[str], str], *, has_own_names: bool = False) -> str:
    """Make the text one that the parser reads. `symbol` replaces each path, given as code.

    If the text `has_own_names`, which the user chose, then `inf` is one of them.
    """
    infinities = {"IntInfinity()", "int_oo", "math.inf", *(() if has_own_names else ("oo", "inf"))}

    def replaced(match: re.Match[str]) -> str:
        word = match.group()
        if word in infinities:
            return INFINITY
        if not (match["path"] or match["length"]) or word in KEYWORDS:
            return _FUNCTIONS.get(word, word)
        return symbol(as_code(word))

    return _WORD.sub(replaced, text)


def as_code(path: str) -> str:
    """Give one spelling to `L['x'].size()[1]`, `x.size(1)` and `x.shape[1]`. A `G[...]` stays."""
    path = re.sub(r"^(len\()?L\['(\w+)'\]", r"\1\2", path.replace('"', "'").removeprefix("*"))
    path = re.sub(r"\.size\((?:\)\[(-?\d+)\]|(-?\d+)\))", lambda m: f".shape[{m[1] or m[2]}]", path)
    return re.sub(r"\.stride\(\)\[(-?\d+)\]", r".stride(\1)", path)


def in_program(code: str) -> str:
    """A program spells a global as it does a local."""
    return re.sub(r"^(len\()?G\['(\w+)'\]", r"\1\2", code)


def identifier(code: str) -> str:
    """`x.shape[1]` is `x_1`."""
    code = in_program(code)
    name = "_".join(re.findall(r"\w+", code.replace(".shape[", "[").replace("[-", "[minus")))
    return name if name.isidentifier() and name not in KEYWORDS else f"s_{name}"
