"""Bounds a polynomial by what it would be if its quotients by constants were not rounded.

`4*(n//4)` is `n` less something from 0 to 3. So `n - 4*(n//4)` is within 0..3, and `n//2 - n//4` is
within `(n + (-2..3))/4`. Plain intervals see neither, since they let each atom vary on its own.
"""

from functools import lru_cache
from math import lcm
from typing import NamedTuple, TypeGuard

from .atoms import Quotient
from .poly import Atom, Poly, Terms, total


class Envelope(NamedTuple):
    """`scale*terms` is within `core + low .. core + high`. The core has no constant."""

    scale: int
    core: Poly
    low: int
    high: int


def is_by_constant(atom: Atom) -> TypeGuard[Quotient]:
    return isinstance(atom, Quotient) and not atom.divisor.terms and atom.divisor.constant > 0


@lru_cache(maxsize=4096)
def envelope(terms: Terms) -> Envelope:
    """A quotient that is a factor of a product stays as it is."""
    kept, parts = [], []
    for term in terms:
        (atom, *others), c = term
        if others or not is_by_constant(atom):
            kept.append(term)
            continue
        scale, core, low, high = envelope(atom.numerator.terms)
        divisor, offset = atom.divisor.constant, atom.numerator.constant
        # d*(x//d) is x less something from 0 to d - 1.
        ends = c * (low + scale * (offset - divisor + 1)), c * (high + scale * offset)
        parts.append(Envelope(scale * divisor, core * c, min(ends), max(ends)))
    parts.append(Envelope(1, Poly(tuple(kept), 0), 0, 0))
    common = lcm(*[part.scale for part in parts])
    return Envelope(
        common,
        total(part.core * (common // part.scale) for part in parts),
        sum(part.low * (common // part.scale) for part in parts),
        sum(part.high * (common // part.scale) for part in parts),
    )


@lru_cache(maxsize=1024)
def proportion(atom: Quotient) -> tuple[int, int, int, int] | None:
    """Return (p, q, low, high) with q > 0 and `q*numerator - p*divisor` within low..high.

    For `n//(n//4)` that is (4, 1, 0, 3), so the quotient is 4 as soon as `n//4` is above 3.
    """
    x, y = envelope(atom.numerator.terms), envelope(atom.divisor.terms)
    if not (x.core.terms and y.core.terms):
        return None
    a, b = x.core.terms[0][1], y.core.terms[0][1]
    if b < 0:
        a, b = -a, -b
    if x.core * b != y.core * a:
        return None
    p, q = a * y.scale, b * x.scale
    offset = q * atom.numerator.constant - p * atom.divisor.constant
    least, most = sorted((a * y.low, a * y.high))
    return p, q, offset + b * x.low - most, offset + b * x.high - least
