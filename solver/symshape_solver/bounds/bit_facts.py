"""What `signs.py` may use of powers of two and bits. Each fact is a polynomial that is at least 0.

For `0 <= i, j < 32`, one fact on `i & j` is `31 - (i + j - 2*(i & j))`, which says `i ^ j < 32`.
"""

from collections.abc import Iterator, Sequence

from ..terms.bit_atoms import BitAnd, BitAtom, Exponential, NextPower, Power, rounded_up_to_power
from ..terms.bits import is_power
from ..terms.poly import Poly, constant, from_atom
from .table import Bounds

_MAX_CEILINGS = 3


def facts_on_bits(bounds: Bounds, atom: BitAtom) -> Iterator[Poly]:
    value = from_atom(atom)
    if isinstance(atom, Exponential):
        yield value - atom.operand - 1
    elif isinstance(atom, NextPower):
        size = atom.operand
        yield value - size
        if (least := bounds.lower(size)) >= 0:
            yield size * 2 - value - int(least > 0)
        for power in _ceilings(bounds, [size - 1]):
            yield power - value
    elif isinstance(atom, BitAnd):
        yield from _facts_on_and(bounds, atom)


def _facts_on_and(bounds: Bounds, atom: BitAnd) -> Iterator[Poly]:
    """Only the minterm with the operands' own signs is negative."""
    natural = [x for x in atom.operands if bounds.lower(x) >= 0]
    negative = [x for x in atom.operands if bounds.lower(-x - 1) >= 0]
    for value, ones, zeros in atom.minterms():
        if any(x in natural for x in ones) or any(x in negative for x in zeros):
            yield value
    if len(natural) == len(atom.operands) == 2:
        either = natural[0] + natural[1] - from_atom(atom)
        differing = either - from_atom(atom)
        yield differing
        for power in _ceilings(bounds, natural):  # no bit at or above it is set
            yield power - 1 - differing
            yield power - 1 - either


def _ceilings(bounds: Bounds, values: Sequence[Poly]) -> list[Poly]:
    """List values above all of these that are 0 or a power of two: the least constant, and those
    that the inequalities on the values name."""
    found = []
    if isinstance(most := max(bounds.tight_interval(value)[1] for value in values), int):
        found.append(constant(rounded_up_to_power(most + 1)))
    named = (
        Poly((term,), 0)
        for value in values
        for atom in value.atoms()
        for inequality in bounds.inequalities.get(atom, ())
        for term in inequality.terms
    )
    for power in dict.fromkeys(named):
        if is_power(power, or_zero=True) and all(bounds.lower(power - 1 - x) >= 0 for x in values):
            found.append(power)
    return found[:_MAX_CEILINGS]


def is_multiple(bounds: Bounds, value: Poly, divisor: Poly) -> bool:
    """A power of two divides each term that has one at least as large among its factors."""
    for monomial, c in value.terms:
        powers = tuple([atom for atom in monomial if isinstance(atom, Power)])
        if not powers or bounds.lower(Poly(((powers, c & -c),), 0) - divisor) < 0:
            return False
    return not value.constant and is_power(divisor, or_zero=True)
