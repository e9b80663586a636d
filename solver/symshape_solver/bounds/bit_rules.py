"""The rules for powers of two and bits that have a side condition. `rewriting.py` applies them."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce

from ..terms.arithmetic import remainder
from ..terms.bit_atoms import BitAnd, BitAtom, Exponential, Power
from ..terms.bits import bit_and, inverted, is_power, power_of_two, rebuilt
from ..terms.digits import split_digits
from ..terms.poly import ONE, Atom, Poly, product_of
from .intervals import MAX_POWER
from .table import Bounds

_MAX_RADICES = 4
_MAX_REPEATS = 4  # of one factor, as in 2**(4*k) == (2**k)**4

IsNonnegative = Callable[[Poly], bool]


def reduced_bits(atom: BitAtom, operands: Sequence[Poly], is_nonnegative: IsNonnegative) -> Poly:
    """Return the atom's operation on these operands, after the rules whose conditions hold."""
    if isinstance(atom, BitAnd):
        return reduce(lambda x, y: _reduced_and(x, y, is_nonnegative), operands)
    return rebuilt(atom, operands)


def _reduced_and(x: Poly, y: Poly, is_nonnegative: IsNonnegative) -> Poly:
    if x.terms and y.terms:
        for value, mask in ((x, y), (y, x)):
            # x & (p - 1) == x % p, for a power of two p
            if is_power(mask + 1, or_zero=True) and is_nonnegative(mask):
                return remainder(value, mask + 1)
            if is_power(-mask, or_zero=True) and is_nonnegative(inverted(mask)):
                return value - remainder(value, -mask)
        for radix in _radices(x, y):
            # (p*a + b) & (p*c + d) == p*(a & c) + (b & d), for a power of two p and 0 <= b, d < p
            left = split_digits(x, radix, is_nonnegative)
            if left and (right := split_digits(y, radix, is_nonnegative)):
                high, low = (bit_and(*digits) for digits in zip(left, right, strict=True))
                if left[0].terms or right[0].terms:
                    return radix * high + low
    return bit_and(x, y)


def _radices(x: Poly, y: Poly) -> Iterator[Poly]:
    """Yield the powers of two that are factors of some term, the largest first."""
    factors = {
        Poly.collect({tuple([atom for atom in monomial if isinstance(atom, Power)]): c & -c})
        for monomial, c in (*x.terms, *y.terms)
    }
    yield from sorted(factors - {ONE}, reverse=True)[:_MAX_RADICES]


def factored_power(bounds: Bounds, atom: Atom) -> Poly | None:
    """2**(x + y) == 2**x * 2**y, for x, y >= 0. Return None for any other atom.

    Each part of the exponent is counted from its least value, so that equal powers meet. For
    `k >= 4`, `2**k` is `16*2**(k - 4)` and `2**(k - 1)` is `8*2**(k - 4)`.
    """
    if not isinstance(atom, Exponential):
        return None
    exponent = atom.operand
    singles = [
        (Poly(((monomial, 1 if c > 0 else -1),), 0), abs(c)) for monomial, c in exponent.terms
    ]
    for parts in (singles, [(Poly(exponent.terms, 0), 1)]):
        factors, spare = [], exponent.constant
        for part, repeats in parts:
            least = bounds.interval(part)[0]
            if not isinstance(least, int) or repeats > _MAX_REPEATS:
                break
            factors += [power_of_two(part - least)] * repeats
            spare += least * repeats
        else:
            if 0 <= spare <= MAX_POWER:
                return product_of(factors) * (1 << spare)
    return None
