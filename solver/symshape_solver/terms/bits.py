"""Builds powers of two, shifts, `&`, `|` and `^` in normal form, by rules that need no facts.

    x << k   is  x * 2**k           x | y   is  x + y - (x & y)
    x >> k   is  x // 2**k          x ^ y   is  x + y - 2*(x & y)

A mask is a sum of remainders, so `x & 12` is `x % 16 - x % 4`. Other uses of `&` are multiplied
out: `(a ^ b) & b` is `(a & b) + b - 2*(a & b)`, and `(a ^ b) ^ b` then cancels to `a`.

`2**(k + 1)` does not become `2*2**k` here, since only the first is defined at k = -1. That rule
needs a bound on k, so it is in `bounds/bit_rules.py`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from math import gcd

from ..errors import LimitError
from .arithmetic import floor_divide, remainder
from .bit_atoms import (
    BitAnd,
    BitAtom,
    Exponential,
    NextPower,
    Power,
    conjunction,
    rounded_up_to_power,
    subsets,
)
from .factors import exact_quotient
from .poly import MAX_BITS, ZERO, Poly, constant, from_atom, product, total

_MAX_INPUTS = 4  # the `^` of n operands has 2**n - 1 terms
_MAX_REMAINDERS = 32  # a mask with more stays an operand of `&`

# A function that works bit by bit, as a sum of `&`s: the coefficient of each set of its inputs.
_Function = dict[frozenset[Poly], int]


def power_of_two(exponent: Poly) -> Poly:
    if exponent.terms:
        return from_atom(Exponential(exponent))
    if exponent.constant >= MAX_BITS:
        raise LimitError(f"a constant has more than {MAX_BITS} bits")
    return constant(1 << max(exponent.constant, 0))


def binary_logarithm(base: Poly) -> int | None:
    """Return c if the base is the constant `2**c`, since `base**k` is then `2**(c*k)`."""
    is_power = not base.terms and base.constant > 0 and base.constant.bit_count() == 1
    return base.constant.bit_length() - 1 if is_power else None


def shift_left(value: Poly, count: Poly) -> Poly:
    return product(value, power_of_two(count))


def shift_right(value: Poly, count: Poly) -> Poly:
    return floor_divide(value, power_of_two(count))


def next_power_of_2(size: Poly) -> Poly:
    """next_power_of_2(p*x) == p*next_power_of_2(x), and a power of two is its own."""
    if not size.terms:
        return constant(rounded_up_to_power(size.constant))
    if is_power(size, or_zero=True):
        return size
    common = gcd(size.step, size.constant)
    scale = common & -common
    return from_atom(NextPower(size.shrunk(scale))) * scale


def is_power(value: Poly, *, or_zero: bool = False) -> bool:
    """Tell whether it is a power of two by its form, as `4 * 2**k` is."""
    if len(terms := value.all_terms()) != 1:
        return False
    monomial, c = terms[0]
    kind = Power if or_zero else Exponential
    return c > 0 and c.bit_count() == 1 and all(isinstance(atom, kind) for atom in monomial)


def bit_or(x: Poly, y: Poly) -> Poly:
    return x + y - bit_and(x, y)


def bit_xor(x: Poly, y: Poly) -> Poly:
    return x + y - bit_and(x, y) * 2


@lru_cache(maxsize=1024)
def bit_and(x: Poly, y: Poly) -> Poly:
    if x == y:
        return x
    if x == inverted(y):
        return ZERO
    # The mask with more terms goes first, so that `p & (p - 1)` is `p % p`.
    for mask, value in sorted(((x, y), (y, x)), key=_mask_order):
        if (kept := _masked(value, mask)) is not None:
            return kept
        if (dropped := _masked(value, inverted(mask))) is not None:  # x & m == x - (x & ~m)
            return value - dropped
    both: _Function = defaultdict(int)
    for left, c in _as_function(x).items():
        for right, d in _as_function(y).items():
            both[left | right] += c * d
    if len(frozenset().union(*both)) > _MAX_INPUTS:
        return conjunction((x, y))
    return _value(both)


BITWISE: dict[str, Callable[[Poly, Poly], Poly]] = {"&": bit_and, "|": bit_or, "^": bit_xor}


def inverted(value: Poly) -> Poly:
    return -value - 1


def rebuilt(atom: BitAtom, operands: Sequence[Poly]) -> Poly:
    """Apply the atom's operation to other operands."""
    if isinstance(atom, BitAnd):
        return reduce(bit_and, operands)
    return (power_of_two if isinstance(atom, Exponential) else next_power_of_2)(*operands)


def _mask_order(pair: tuple[Poly, Poly]) -> tuple[bool, int, Poly]:
    mask = pair[0]
    return bool(mask.terms), -len(mask.all_terms()), mask


def _masked(value: Poly, mask: Poly) -> Poly | None:
    """x & (p - q) == x % p - x % q, for powers of two with p >= q. That is one run of ones."""
    if not mask.terms:
        return _masked_by_constant(value, mask.constant) if mask.constant >= 0 else None
    high = Poly.collect({m: c for m, c in mask.all_terms() if c > 0})
    low = high - mask
    if low == ZERO:  # p == 2*p - p
        high, low = high * 2, high
    if is_power(high) and is_power(low) and exact_quotient(high, low) is not None:
        return remainder(value, high) - remainder(value, low)
    return None


def _masked_by_constant(value: Poly, mask: int) -> Poly | None:
    if not value.terms:
        return constant(value.constant & mask)
    if (mask ^ mask >> 1).bit_count() > _MAX_REMAINDERS:
        return None
    parts = []
    for at in range(1, mask.bit_length() + 1):
        if change := (mask >> (at - 1) & 1) - (mask >> at & 1):  # 1 where a run of ones ends
            parts.append(remainder(value, constant(2**at)) * change)
    return total(parts)


def _as_function(value: Poly) -> _Function:
    """Recognise what `&`, `|`, `^` and `~` have made. Any other value is an input of its own."""
    joint: _Function = {
        frozenset(atom.operands): c
        for (atom, *others), c in value.terms
        if isinstance(atom, BitAnd) and not others
    }
    inputs = tuple(sorted(frozenset().union(*joint)))
    for alone in subsets(inputs) if 0 < len(inputs) <= _MAX_INPUTS else ():
        plain = {frozenset((x,)): 1 for x in alone}
        flipped = {frozenset[Poly](): 1, **dict.fromkeys(plain, -1)}
        for function in (joint | plain, joint | flipped):
            if _gives_bits(function, inputs) and _value(function) == value:
                return function
    if all(c < 0 for _, c in value.all_terms()):
        return {frozenset(): 1, frozenset((inverted(value),)): -1}
    return {frozenset((value,)): 1}


def _gives_bits(function: _Function, inputs: tuple[Poly, ...]) -> bool:
    """Tell whether each row of its truth table is 0 or 1, so that no bit carries into the next."""
    rows = map(frozenset, subsets(inputs))
    return all(sum(c for needed, c in function.items() if needed <= row) in (0, 1) for row in rows)


def _value(function: _Function) -> Poly:
    return total(conjunction(inputs) * c for inputs, c in function.items())
