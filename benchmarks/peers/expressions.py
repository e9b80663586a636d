"""What the peers share: a walker from text to an engine's terms, and the facts of a query."""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import Any, TypeVar
from weakref import WeakSet

Query = Mapping[str, Any]
Answer = dict[str, str]
Ranges = tuple[tuple[str, int | None, int | None], ...]
# Constructors, keyed by the class of an `ast` node or operator, or by the name of a function.
Operations = Mapping[type | str, Callable[..., Any]]

PYTHON: Operations = {
    ast.Constant: int,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.And: operator.and_,
    ast.Or: operator.or_,
    ast.Not: operator.not_,
    "min": min,
    "max": max,
}


_Result = TypeVar("_Result")
_clears: list[Callable[[], None]] = []
_walkers: "WeakSet[Walker]" = WeakSet()


def remembered(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Cached until `forget`."""
    cached = cache(function)
    _clears.append(cached.cache_clear)
    return cached


def forget() -> None:
    """Drop all that these wrappers keep between queries. An engine's own caches stay."""
    for clear in _clears:
        clear()
    for walker in _walkers:
        walker._terms.clear()


@remembered
def parse(text: str) -> ast.expr:
    """Parse one line of ASCII, in which a node's columns index the text."""
    if not text.isascii() or "\n" in text:
        raise ValueError(f"not one line of ASCII: {text!r}")
    return ast.parse(text, mode="eval").body


def source(text: str, node: ast.expr) -> str:
    return text[node.col_offset : node.end_col_offset]


class Walker:
    """Builds an engine's term for a text. Each distinct subexpression is built only once."""

    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._terms: dict[str, Any] = {}
        _walkers.add(self)

    def __call__(self, text: str) -> Any:
        if text not in self._terms:
            self._terms[text] = self._walk(text, parse(text))
        return self._terms[text]

    def _walk(self, text: str, node: ast.expr) -> Any:
        key = source(text, node)
        if key not in self._terms:
            self._terms[key] = self._build(text, node)
        return self._terms[key]

    def _build(self, text: str, node: ast.expr) -> Any:
        make, walk = self._operations, self._walk
        match node:
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(exponent))) if exponent > 0:
                return reduce(make[ast.Mult], [walk(text, base)] * exponent)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return make[type(op)](walk(text, left), walk(text, right))
            case ast.Constant(int(value)):
                return make[ast.Constant](value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
                return make[ast.Constant](-value)
            case ast.UnaryOp(op, operand):
                return make[type(op)](walk(text, operand))
            case ast.Name(name):
                return make[ast.Name](name)
            case ast.BoolOp(op, operands):
                return reduce(make[type(op)], [walk(text, each) for each in operands])
            case ast.Call(ast.Name(name), operands) if name in make:
                return reduce(make[name], [walk(text, each) for each in operands])
        raise ValueError(f"the peers cannot read {source(text, node)!r}")


def ranges(query: Query) -> Ranges:
    return tuple((name, s.get("min"), s.get("max")) for name, s in query["symbols"].items())


@remembered
def bounds(symbols: Ranges) -> tuple[str, ...]:
    """The ranges, as conditions."""
    lower = [f"{name} >= {low}" for name, low, _ in symbols if low is not None]
    upper = [f"{name} <= {high}" for name, _, high in symbols if high is not None]
    return (*lower, *upper)


@remembered
def nonzero_divisors(text: str) -> tuple[str, ...]:
    """The conditions under which Python evaluates `text` without dividing by zero."""
    return tuple(_nonzero_divisors(text, parse(text))) if "/" in text or "%" in text else ()


def _nonzero_divisors(text: str, node: ast.expr) -> list[str]:
    match node:
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            found = _nonzero_divisors(text, left) + _nonzero_divisors(text, right)
            if isinstance(op, ast.FloorDiv | ast.Mod) and not isinstance(right, ast.Constant):
                found.append(f"({source(text, right)}) != 0")
            return found
        case ast.UnaryOp(_, operand):
            return _nonzero_divisors(text, operand)
        case ast.Call(_, operands):
            return [c for each in operands for c in _nonzero_divisors(text, each)]
        case ast.BoolOp(op, operands):
            found, skipped = [], ""
            for each in operands:
                found += [skipped + c for c in _nonzero_divisors(text, each)]
                skipped += f"{'not ' * isinstance(op, ast.And)}({source(text, each)}) or "
            return found
    return []


@remembered
def _evaluator(point: tuple[tuple[str, int], ...]) -> Walker:
    return Walker({**PYTHON, ast.Name: dict(point).__getitem__})


def holds_at_hints(query: Query, *conditions: str) -> bool:
    """Whether all the conditions are true at the hints. A missing hint is the lower bound."""
    point = tuple((name, s.get("hint", s.get("min", 0))) for name, s in query["symbols"].items())
    try:
        return all(map(_evaluator(point), conditions))
    except ZeroDivisionError:
        return False
