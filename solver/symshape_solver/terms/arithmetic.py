"""Builds `//`, `%`, `max`, `min` and conditionals in normal form, by rules that need no facts.

`x % y` is `x - y*(x//y)`, and a quotient gives up every whole multiple of its divisor. So
`(8*k + n + 9)//8` is `k + 1 + (n + 1)//8`. Every rule keeps the value where the divisor is not 0.
"""

from collections.abc import Iterable
from functools import lru_cache
from math import gcd

from .atoms import Choice, Maximum, Quotient
from .conditions import FALSE, TRUE, Condition
from .factors import content, divide, exact_quotient, primitive
from .poly import ONE, ZERO, Poly, Terms, constant, from_atom


@lru_cache(maxsize=4096)
def floor_divide(numerator: Poly, divisor: Poly) -> Poly:
    if numerator == ZERO or divisor == ZERO:
        return ZERO
    if divisor.all_terms()[-1][1] < 0:  # x//y == (-x)//(-y)
        return floor_divide(-numerator, -divisor)
    if divisor.terms:
        return _by_polynomial(numerator, divisor)
    return _by_constant(numerator, divisor.constant)


@lru_cache(maxsize=1024)
def remainder(numerator: Poly, divisor: Poly) -> Poly:
    return numerator - divisor * floor_divide(numerator, divisor)


def _by_constant(numerator: Poly, divisor: int) -> Poly:
    """(d*w + x)//d == w + x//d."""
    whole, rest = divide(Poly(numerator.terms, 0), constant(divisor))
    carried, offset = divmod(numerator.constant, divisor)
    if not rest.terms:
        return whole + carried
    return whole + carried + _proper_fraction(rest + offset, divisor)


def _proper_fraction(numerator: Poly, divisor: int) -> Poly:
    """`numerator // divisor`, where every coefficient is smaller than the positive divisor."""
    common = gcd(numerator.step, divisor)
    if common > 1:  # (g*x + c)//(g*d) == (x + c//g)//d
        return _proper_fraction(numerator.shrunk(common), divisor // common)
    if numerator.terms[-1][1] < 0:
        return -_proper_fraction(_mirrored(numerator, constant(divisor)), divisor)
    merged = merge_nested_quotient(numerator, constant(divisor))
    return merged or from_atom(Quotient(numerator, constant(divisor)))


def _mirrored(numerator: Poly, divisor: Poly) -> Poly:
    """x//d == -((d - 1 - x)//d), for d > 0."""
    return divisor - 1 - numerator


def merge_nested_quotient(numerator: Poly, divisor: Poly) -> Poly | None:
    """(x//a + y)//b == (x + a*y)//(a*b), for b > 0, if the numerator has that form."""
    for monomial, c in reversed(numerator.terms):
        inner = monomial[0]
        if len(monomial) > 1 or not isinstance(inner, Quotient):
            continue
        rest = numerator - from_atom(inner) * c
        if inner.divisor.terms:
            # Built directly, so that it stays 0 where `a` is: that may be under a short circuit.
            if c == 1 and rest == ZERO:
                return from_atom(Quotient(inner.numerator, inner.divisor * divisor))
        elif abs(c) == 1 and inner.symbols.isdisjoint(rest.symbols):  # not what a `%` left
            top = inner.numerator if c == 1 else _mirrored(inner.numerator, inner.divisor)
            return floor_divide(top + inner.divisor * rest, inner.divisor * divisor)
    return None


def _by_polynomial(numerator: Poly, divisor: Poly) -> Poly:
    whole, rest = divide(numerator, divisor)
    if len(rest.all_terms()) < len(numerator.all_terms()):  # (y*w + x)//y == w + x//y
        return whole + floor_divide(rest, divisor)
    for factor in (content(numerator, divisor), primitive(divisor), primitive(numerator)):
        if factor != ONE:  # (k*x)//(k*y) == x//y
            top, bottom = exact_quotient(numerator, factor), exact_quotient(divisor, factor)
            if top is not None and bottom is not None:
                return floor_divide(top, bottom)
    return from_atom(Quotient(numerator, divisor))


def maximum(options: Iterable[Poly]) -> Poly:
    return _maximum(tuple(options))


@lru_cache(maxsize=2048)
def _maximum(options: tuple[Poly, ...]) -> Poly:
    highest: dict[Terms, int] = {}  # max(x + 1, x + 3) == x + 3
    for option in options:
        for terms, offset in _flattened(option):
            highest[terms] = max(offset, highest.get(terms, offset))
    kept = sorted(Poly(*item) for item in highest.items())
    if len(kept) == 1:
        return kept[0]
    common = gcd(*[c for option in kept for _, c in option.all_terms()])
    # max(g*x, g*y) == g*max(x, y), for g > 0
    return from_atom(Maximum(tuple([option.shrunk(common) for option in kept]))) * common


def _flattened(option: Poly) -> Iterable[Poly]:
    """c*max(x, y) + z == max(c*x + z, c*y + z), for c > 0, where z is cheap to repeat."""
    nested = [term for term in option.terms if term[0][-1].depth]
    if len(nested) == 1:
        (inner, *cofactors), c = nested[0]
        if isinstance(inner, Maximum) and not cofactors and c > 0:
            rest = option - from_atom(inner) * c
            return [operand * c + rest for operand in inner.operands]
    return (option,)


def minimum(options: Iterable[Poly]) -> Poly:
    return -maximum(-option for option in options)


def absolute(value: Poly) -> Poly:
    return maximum((value, -value))


def choose(condition: Condition, then: Poly, otherwise: Poly) -> Poly:
    if condition is TRUE or then == otherwise:
        return then
    if condition is FALSE:
        return otherwise
    return from_atom(Choice(condition, then, otherwise))


def indicator(condition: Condition) -> Poly:
    """1 where the condition holds and 0 elsewhere, as Python counts a bool."""
    return choose(condition, ONE, ZERO)
