"""Text to tree: Python's expression syntax, with the functions of `spellings.py`.

A whole bracketed group is one token, parsed on its own and cached by its text. Shape expressions
repeat groups such as `((h - 1)//2 + 1)` endlessly, so most of a new expression is a few lookups,
and its groups bring their normal forms along. That is why this is not `ast.parse`, which also runs
out of stack on a sum of 3,000 terms.
"""

import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from symshape_solver import MAX_BITS

from ..errors import InvalidError, LimitError, ParseError, SymshapeError
from . import rationals
from .spellings import Group, Value, as_integer, as_number, bitwise, call, given_by, inverted
from .tree import COMPARISONS, Tree, boolean, chain, name, number

MAX_LENGTH = 100_000
MAX_BRACKETS = 100
_MAX_CACHED_LENGTH = 4000
_NOTHING: frozenset[str] = frozenset()

_GROUP = r"\([^()]*(?:" * (MAX_BRACKETS - 1) + r"\([^()]*\)" + r"[^()]*)*\)" * (MAX_BRACKETS - 1)
_NAME = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_NUMBER = r"\.?[0-9](?:(?<=[0-9.])[eE][-+]|[\w.])*"
_TOKEN = re.compile(rf"{_GROUP}|{_NAME}|{_NUMBER}|\*\*|//|[=!<>]=|&&|\|\||<<|>>|\S")
_COMPARISON = re.compile(r"([<>]=?|[=!]=)")
_DECIMAL = re.compile(r"(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]{1,9})?")

_IF, _OR, _AND, _NOT, _COMPARE = range(1, 6)
_BIT_OR, _BIT_XOR, _BIT_AND, _SHIFT, _SUM, _PRODUCT, _UNARY, _POWER = range(6, 14)
_PRODUCTS = frozenset(("*", "/", "//", "%"))
_LEVELS = {
    "if": _IF,
    "or": _OR,
    "and": _AND,
    "|": _BIT_OR,
    "^": _BIT_XOR,
    "&": _BIT_AND,
    "<<": _SHIFT,
    ">>": _SHIFT,
    "**": _POWER,
    **dict.fromkeys(COMPARISONS, _COMPARE),
    **dict.fromkeys(("+", "-"), _SUM),
    **dict.fromkeys(_PRODUCTS, _PRODUCT),
}
_DIVISIONS = {"/": rationals.divide, "//": rationals.floor_divide, "%": rationals.remainder}
KEYWORDS = frozenset(("if", "else", "and", "or", "not", "True", "False"))
_ADVICE = {
    "=": "write `==` to compare",
    "&&": "write `and`",
    "||": "write `or`",
    "!": "write `not`",
    "[": "a symbol's name must be an identifier",
    ")": "no bracket is open",
}


class Parsed(NamedTuple):
    """`given` is what the reading takes for granted. In floats, `floor(n/49*49)` is 0 at n=1."""

    tree: Tree
    names: frozenset[str]
    given: frozenset[str]


def parse(text: str, declared: Collection[str]) -> Tree:
    return parsed(text, declared).tree


def parsed(text: str, declared: Collection[str]) -> Parsed:
    result = _parse_cached(text) if len(text) <= _MAX_CACHED_LENGTH else _parse(text)
    for used in result.names:
        if used not in declared:
            raise _undeclared(text, [n for n in result.names if n not in declared], declared)
    return result


def _parse(text: str) -> Parsed:
    if len(text) > MAX_LENGTH:
        raise LimitError(
            f"the expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}"
        )
    if ("=" in text or "<" in text or ">" in text) and (comparison := _one_comparison(text)):
        return comparison
    try:
        parser = _Parser(text)
        value = parser.whole(may_be_empty=False)
        try:
            return Parsed(as_integer(value), frozenset(parser.names), parser.given)
        except SymshapeError as error:
            culprit = re.search(r",|(?<!/)/(?!/)|TrueDiv|ToFloat|\.|\*\*|$", text)
            raise _ErrorAt(error, culprit.start() if culprit else 0) from None
    except _ErrorAt as fault:
        raise _located(fault.error, text, fault.offset) from None
    except RecursionError:
        raise LimitError("operations nest too deep") from None


def _one_comparison(text: str) -> Parsed | None:
    """Nearly every claim is `x op y`, and its sides are even more often in the cache than it is."""
    pieces = _COMPARISON.split(text, 2)
    if len(pieces) != 3 or len(text) > _MAX_CACHED_LENGTH:
        return None
    try:
        left, right = _parse_cached(pieces[0].strip()), _parse_cached(pieces[2].strip())
    except SymshapeError:  # the operator is inside brackets, or the whole text has a fault
        return None
    if left.tree.op in KEYWORDS or right.tree.op in KEYWORDS:
        return None
    tree = Tree(pieces[1], left.tree, right.tree)
    return Parsed(tree, left.names | right.names, left.given | right.given)


def _group(token: str) -> tuple[Value, frozenset[str], frozenset[str]]:
    parser = _Parser(token[1:-1])
    return parser.whole(may_be_empty=True), frozenset(parser.names), parser.given


def _call(function: str, token: str) -> tuple[Value, frozenset[str], frozenset[str]]:
    """An error of the call itself is at offset -1, before the bracket."""
    value, names, given = (
        _group_cached(token) if len(token) <= _MAX_CACHED_LENGTH else _group(token)
    )
    args = value.items if isinstance(value, Group) else (value,)
    try:
        return call(function, args), names, given | given_by(function, args)
    except SymshapeError as error:
        raise _ErrorAt(error, -1) from None


_call_cached = lru_cache(maxsize=4096)(_call)
_parse_cached = lru_cache(maxsize=4096)(_parse)
_group_cached = lru_cache(maxsize=4096)(_group)


@lru_cache(maxsize=4096)
def _leaf(token: str) -> Value | None:
    if token[0] in "0123456789.":
        if _DECIMAL.fullmatch(token):
            return rationals.decimal(token)
        if len(token) > MAX_BITS:
            raise LimitError(f"a constant has more than {MAX_BITS} bits")
        try:
            return number(int(token, 0))
        except ValueError:
            raise ParseError(f"`{token[:40]}` is not a number") from None
    if token in ("True", "False"):
        return boolean(token == "True")
    return name(token) if token not in KEYWORDS and token.split(".")[0].isidentifier() else None


class _ErrorAt(Exception):
    """An error and its offset in the text of the group that is being parsed."""

    def __init__(self, error: SymshapeError, offset: int) -> None:
        self.error, self.offset = error, offset


class _Parser:
    """Precedence climbing over the tokens of one group."""

    __slots__ = ("at", "given", "names", "text", "tokens")

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[str] = [*_TOKEN.findall(text), ""]
        self.at = 0
        self.names: set[str] = set()
        self.given = _NOTHING

    def whole(self, *, may_be_empty: bool) -> Value:
        """Parse all of the text. It is a `Group` if it has a comma or is empty."""
        if may_be_empty and not self.tokens[0]:
            return Group(())
        try:
            items = [self.expression(_IF)]
            if not self.tokens[self.at]:
                return items[0]
            while self.tokens[self.at] == ",":
                self.at += 1
                if self.tokens[self.at]:
                    items.append(self.expression(_IF))
            if self.tokens[self.at]:
                raise self.unexpected("an operator")
            return Group(tuple(items))
        except SymshapeError as error:  # from building a node, which ends at the last token read
            raise _ErrorAt(error, self.offset(self.at - 1)) from None

    def expression(self, floor: int) -> Value:
        left = self.operand(floor)
        while (level := _LEVELS.get(self.tokens[self.at], 0)) >= floor:
            if level == _PRODUCT:
                left = self.product(left)
            elif level == _SUM:
                left = self.sum(left)
            elif level == _COMPARE:
                left = self.comparison(left)
            elif level == _POWER:
                left = self.power(left)
            elif level == _SHIFT:
                left = self.shift(left)
            elif level == _IF:
                left = self.conditional(left)
            else:
                left = self.connective(left, level)
        return left

    def operand(self, floor: int) -> Value:
        token = self.tokens[self.at]
        if token[1:] and token[0] == "(":
            return self.group()
        if token in ("-", "+", "~") or (token == "not" and floor <= _NOT):
            return self.prefixed(token)
        self.at += 1
        leaf = _leaf(token) if token else None
        if leaf is None:
            self.at -= 1
            raise self.unexpected("a name, a number or a bracket")
        if isinstance(leaf, Tree) and leaf.op == "name":
            following = self.tokens[self.at]
            if following[1:] and following[0] == "(":
                return self.group(token)
            self.names.add(token)
        return leaf

    def prefixed(self, token: str) -> Value:
        self.at += 1
        if token == "not":
            return Tree("not", as_integer(self.expression(_NOT)))
        value = as_number(self.expression(_UNARY))
        if token == "~":
            return inverted(as_integer(value))
        if token == "-":
            return rationals.negate(value)
        return rationals.as_int(value) if isinstance(value, Tree) else value

    def group(self, function: str | None = None) -> Value:
        """Read the bracketed group that comes next, or else the call of a function on it."""
        token = self.tokens[self.at]
        is_short = len(token) <= _MAX_CACHED_LENGTH
        try:
            if function is None:
                value, names, given = (_group_cached if is_short else _group)(token)
            else:
                value, names, given = (_call_cached if is_short else _call)(function, token)
        except _ErrorAt as fault:
            inside = fault.offset + self.offset(self.at) + 1
            fault.offset = self.offset(self.at - 1) if fault.offset < 0 else inside
            raise
        self.at += 1
        self.names |= names
        if given:
            self.given |= given
        return value

    def product(self, first: Value) -> Value:
        tokens, factors = self.tokens, [as_number(first)]
        while (op := tokens[self.at]) in _PRODUCTS:
            self.at += 1
            right = self.operand(_UNARY)
            if tokens[self.at] == "**":
                right = self.power(right)
            if op == "*":
                factors.append(right if type(right) is Tree else as_number(right))
            else:
                factors = [_DIVISIONS[op](rationals.multiply(factors), as_number(right))]
        return rationals.multiply(factors)

    def power(self, base: Value) -> Value:
        self.at += 1
        return rationals.power(as_number(base), as_integer(self.expression(_UNARY)))

    def shift(self, value: Value) -> Value:
        op = self.tokens[self.at]
        self.at += 1
        return Tree(op, as_integer(value), as_integer(self.expression(_SUM)))

    def sum(self, first: Value) -> Value:
        terms = [as_number(first)]
        while (op := self.tokens[self.at]) in ("+", "-"):
            self.at += 1
            right = as_number(self.expression(_PRODUCT))
            terms.append(right if op == "+" else rationals.negate(right))
        return rationals.add(terms)

    def comparison(self, left: Value) -> Value:
        links = []
        while (op := self.tokens[self.at]) in COMPARISONS:
            self.at += 1
            right = self.expression(_BIT_OR)
            links.append(Tree(op, as_integer(left), as_integer(right)))
            left = right
        return chain("and", links)

    def connective(self, first: Value, level: int) -> Value:
        op, parts = self.tokens[self.at], [as_integer(first)]
        while self.tokens[self.at] == op:
            self.at += 1
            parts.append(as_integer(self.expression(level + 1)))
        return chain(op, parts) if level < _NOT else bitwise(op, *parts)

    def conditional(self, then: Value) -> Value:
        self.at += 1
        test = self.expression(_OR)
        if self.tokens[self.at] != "else":
            raise self.unexpected("`else`")
        self.at += 1
        return Tree("if", *map(as_integer, (test, then, self.expression(_IF))))

    def unexpected(self, wanted: str) -> _ErrorAt:
        token, offset = self.tokens[self.at], self.offset(self.at)
        if token == "(":
            return _ErrorAt(_bad_bracket(self.text[offset:]), offset)
        if not token:
            return _ErrorAt(ParseError(f"expected {wanted}, but nothing follows"), offset)
        shown = f"`{token[:20]}`" if token.isprintable() else ascii(token[:20])
        advice = f": {_ADVICE[token]}" if token in _ADVICE else ""
        return _ErrorAt(ParseError(f"expected {wanted}, not {shown}{advice}"), offset)

    def offset(self, at: int) -> int:
        starts = [match.start() for match in _TOKEN.finditer(self.text)]
        return [*starts, len(self.text)][max(at, 0)]


def _bad_bracket(text: str) -> SymshapeError:
    """Say why the bracket that starts the text begins no group."""
    depth = 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if depth > MAX_BRACKETS:
            return LimitError(f"brackets nest more than {MAX_BRACKETS} deep")
    return ParseError("this bracket is never closed")


def _undeclared(text: str, missing: list[str], declared: Collection[str]) -> SymshapeError:
    match = next(m for m in re.finditer(rf"{_NUMBER}|{_NAME}", text) if m.group() in missing)
    close = get_close_matches(match.group(), declared, 1)
    advice = f" (did you mean `{close[0]}`?)" if close else ""
    error = InvalidError(f"`{match.group()[:60]}` is not a declared symbol{advice}")
    return _located(error, text, match.start())


def _located(error: SymshapeError, text: str, offset: int) -> SymshapeError:
    start = max(0, offset - 60)
    excerpt = "".join(c if c.isprintable() else " " for c in text[start : offset + 30])
    caret = " " * (offset - start) + "^"
    return type(error)(f"column {offset + 1}: {error}\n  {excerpt}\n  {caret}")
