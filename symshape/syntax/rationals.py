"""Exact rationals, which exist only between a `/` or a decimal and the rounding function above it.

They are carried as a numerator and a denominator, so that the tree holds integers alone:
`floor(h/2 - 1/2)` becomes `(h*2 - 1*2)//(2*2)`.
"""

from collections.abc import Sequence
from decimal import Decimal
from math import isfinite
from typing import NamedTuple

from ..errors import UnsupportedError
from .tree import Tree, chain, negated, number

_ONE = number(1)


class Ratio(NamedTuple):
    numerator: Tree
    denominator: Tree


Number = Tree | Ratio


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
    whole = [term for term in terms if isinstance(term, Tree)]
    if len(whole) == len(terms):
        return chain("+", whole)
    numerators, denominator = _over_one_denominator([as_ratio(term) for term in terms])
    return Ratio(chain("+", numerators), denominator)


def multiply(factors: Sequence[Number]) -> Number:
    whole = [factor for factor in factors if isinstance(factor, Tree)]
    if len(whole) == len(factors):
        return chain("*", whole)
    numerators, denominators = zip(*map(as_ratio, factors), strict=True)
    return Ratio(_product(numerators), _product(denominators))


def negate(value: Number) -> Number:
    if isinstance(value, Tree):
        return negated(value)
    return Ratio(negated(value.numerator), value.denominator)


def divide(dividend: Number, divisor: Number) -> Ratio:
    (a, b), (c, d) = as_ratio(dividend), as_ratio(divisor)
    # A symbolic d stays below the bar as well, so that the result is undefined where d is 0.
    kept = _ONE if d.op == "int" and d.value else d
    return Ratio(_product((a, d, kept)), _product((b, c, kept)))


def floor_divide(dividend: Number, divisor: Number) -> Number:
    if isinstance(dividend, Tree) and isinstance(divisor, Tree):
        return Tree("//", dividend, divisor)
    return Ratio(floor(divide(dividend, divisor)), _ONE)


def remainder(dividend: Number, divisor: Number) -> Number:
    if isinstance(dividend, Tree) and isinstance(divisor, Tree):
        return Tree("%", dividend, divisor)
    return add((dividend, negate(multiply((divisor, floor_divide(dividend, divisor))))))


def power(base: Number, exponent: Tree) -> Number:
    if exponent.op == "int" and exponent.value < 0:
        return divide(_ONE, power(base, negated(exponent)))
    if isinstance(base, Tree):
        return Tree("**", base, exponent)
    return Ratio(*[Tree("**", part, exponent) for part in base])


def extremum(op: str, options: Sequence[Number]) -> Number:
    """`op` is `min` or `max`."""
    whole = [option for option in options if isinstance(option, Tree)]
    if len(whole) == len(options):
        return chain(op, whole)
    numerators, denominator = _over_one_denominator(list(map(_with_positive_denominator, options)))
    return Ratio(chain(op, numerators), denominator)


def absolute(value: Number) -> Number:
    if isinstance(value, Tree):
        return Tree("abs", value)
    return Ratio(*[Tree("abs", part) for part in value])


def as_int(value: Tree) -> Tree:
    """Convert a bool as `int` does, so that `~` on the result is no longer `not`."""
    return Tree("if", value, _ONE, number(0)) if value.is_condition else value


def floor(value: Number) -> Tree:
    return as_int(value) if isinstance(value, Tree) else Tree("//", *value)


def ceiling(value: Number) -> Tree:
    return as_int(value) if isinstance(value, Tree) else negated(floor(negate(value)))


def truncate(value: Number) -> Tree:
    if isinstance(value, Tree):
        return as_int(value)
    return Tree("if", Tree(">=", sign_of(value), number(0)), floor(value), ceiling(value))


def sign_of(value: Number) -> Tree:
    """Return an integer that has the same sign, and is undefined where the value is."""
    sign, divisor = _with_positive_denominator(value).numerator, as_ratio(value).denominator
    return sign if divisor.op == "int" else Tree("*", sign, Tree("//", divisor, divisor))


def _with_positive_denominator(value: Number) -> Ratio:
    a, b = as_ratio(value)
    if b.op == "int" and b.value > 0:
        return Ratio(a, b)
    return Ratio(_product((a, b)), _product((b, b)))


def _over_one_denominator(ratios: list[Ratio]) -> tuple[list[Tree], Tree]:
    keys = [b.value if b.op in ("int", "name") else b for _, b in ratios]
    distinct = {key: b for key, (_, b) in zip(keys, ratios, strict=True)}
    numerators = [
        _product([a, *(b for key, b in distinct.items() if key != own)])
        for own, (a, _) in zip(keys, ratios, strict=True)
    ]
    return numerators, _product(list(distinct.values()))


def _product(factors: Sequence[Tree]) -> Tree:
    return chain("*", [factor for factor in factors if factor is not _ONE] or [_ONE])
