"""Exact rationals, which exist only between a `/` or a decimal and the rounding function above it.

They are carried as a numerator and a denominator, so that the tree holds integers alone:
`floor(h/2 - 1/2)` becomes `(h*2 - 1*2)//(2*2)`.
"""

from collections.abc import Sequence
from decimal import Decimal
from math import isfinite
from typing import NamedTuple

from ..errors import UnsupportedError
from .tree import Node, chain, negated, number

_ONE = number(1)


class Ratio(NamedTuple):
    numerator: Node
    denominator: Node


Number = Node | Ratio


def decimal(text: str) -> Ratio:
    value = float(text)
    if not isfinite(value) or Decimal(value) != Decimal(text):
        raise UnsupportedError(
            f"binary floating point cannot hold {text} exactly, so its rounding is not modelled; "
            "write a fraction of integers"
        )
    return Ratio(*map(number, value.as_integer_ratio()))


def as_ratio(value: Number) -> Ratio:
    return value if isinstance(value, Ratio) else Ratio(value, _ONE)


def add(terms: Sequence[Number]) -> Number:
    whole = [term for term in terms if isinstance(term, Node)]
    if len(whole) == len(terms):
        return chain("+", whole)
    numerators, denominator = _over_one_denominator([as_ratio(term) for term in terms])
    return Ratio(chain("+", numerators), denominator)


def multiply(factors: Sequence[Number]) -> Number:
    whole = [factor for factor in factors if isinstance(factor, Node)]
    if len(whole) == len(factors):
        return chain("*", whole)
    numerators, denominators = zip(*map(as_ratio, factors), strict=True)
    return Ratio(_product(numerators), _product(denominators))


def negate(value: Number) -> Number:
    if isinstance(value, Node):
        return negated(value)
    return Ratio(negated(value.numerator), value.denominator)


def divide(dividend: Number, divisor: Number) -> Ratio:
    (a, b), (c, d) = as_ratio(dividend), as_ratio(divisor)
    # A symbolic d stays below the bar as well, so that the result is undefined where d is 0.
    kept = _ONE if d.op == "int" and d.value else d
    return Ratio(_product((a, d, kept)), _product((b, c, kept)))


def floor_divide(dividend: Number, divisor: Number) -> Number:
    if isinstance(dividend, Node) and isinstance(divisor, Node):
        return Node("//", dividend, divisor)
    return Ratio(floor(divide(dividend, divisor)), _ONE)


def remainder(dividend: Number, divisor: Number) -> Number:
    if isinstance(dividend, Node) and isinstance(divisor, Node):
        return Node("%", dividend, divisor)
    return add((dividend, negate(multiply((divisor, floor_divide(dividend, divisor))))))


def power(base: Number, exponent: Node) -> Number:
    if exponent.op == "int" and exponent.value < 0:
        return divide(_ONE, power(base, negated(exponent)))
    if isinstance(base, Node):
        return Node("**", base, exponent)
    return Ratio(*[Node("**", part, exponent) for part in base])


def extremum(op: str, options: Sequence[Number]) -> Number:
    """`op` is `min` or `max`."""
    whole = [option for option in options if isinstance(option, Node)]
    if len(whole) == len(options):
        return chain(op, whole)
    numerators, denominator = _over_one_denominator(list(map(_with_positive_denominator, options)))
    return Ratio(chain(op, numerators), denominator)


def absolute(value: Number) -> Number:
    if isinstance(value, Node):
        return Node("abs", value)
    return Ratio(*[Node("abs", part) for part in value])


def floor(value: Number) -> Node:
    return value if isinstance(value, Node) else Node("//", *value)


def ceiling(value: Number) -> Node:
    return value if isinstance(value, Node) else negated(floor(negate(value)))


def truncate(value: Number) -> Node:
    if isinstance(value, Node):
        return value
    return Node("if", Node(">=", sign_of(value), number(0)), floor(value), ceiling(value))


def sign_of(value: Number) -> Node:
    """Return an integer that has the same sign."""
    return _with_positive_denominator(value).numerator


def _with_positive_denominator(value: Number) -> Ratio:
    a, b = as_ratio(value)
    if b.op == "int" and b.value > 0:
        return Ratio(a, b)
    return Ratio(_product((a, b)), _product((b, b)))


def _over_one_denominator(ratios: list[Ratio]) -> tuple[list[Node], Node]:
    keys = [b.value if b.op in ("int", "name") else b for _, b in ratios]
    distinct = {key: b for key, (_, b) in zip(keys, ratios, strict=True)}
    numerators = [
        _product([a, *(b for key, b in distinct.items() if key != own)])
        for own, (a, _) in zip(keys, ratios, strict=True)
    ]
    return numerators, _product(list(distinct.values()))


def _product(factors: Sequence[Node]) -> Node:
    return chain("*", [factor for factor in factors if factor is not _ONE] or [_ONE])
