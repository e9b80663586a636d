"""The rules by which one fact gives others. `learning.py` applies them."""

from functools import partial
from itertools import islice, permutations
from math import inf

from ..terms.atoms import Compound, Maximum, Quotient
from ..terms.bit_atoms import BitAnd, Power
from ..terms.bits import bit_xor
from ..terms.conditions import Condition, compare, nonnegative, nonzero, zero
from ..terms.digits import split_digits
from ..terms.envelopes import envelope, is_by_constant
from ..terms.factors import content, primitive, strides
from ..terms.poly import ZERO, Atom, Poly, from_atom
from .intervals import MAX_POWER, Interval
from .rewriting import proves_by_interval
from .signs import is_nonnegative
from .table import Bounds

_MAX_RADICES = 8
_MAX_ROUNDED = 12


def exact_divisions(bounds: Bounds, poly: Poly) -> list[Condition]:
    """`h*w == 4*(h//2)*(w//2)` gives `h == 2*(h//2)` and `w == 2*(w//2)`, for h and w above 0.

    Rounding h down takes `(h % 2)*w` from the left side, and then rounding w takes the like. If all
    such losses have one sign, and so has what is left, each of them is 0.
    """
    atoms = poly.atoms()
    if poly.constant or len(atoms) > _MAX_ROUNDED or all(len(m) == 1 for m, _ in poly.terms):
        return []
    left, signs, parts, found, all_exact = poly, set(), set(), [], True
    for whole, part in permutations(atoms, 2):
        slope, rest = left.split(whole)
        multiple = _rounded(whole, part)
        if multiple is None or slope == ZERO or whole in parts or whole in slope.atoms():
            continue
        loss = from_atom(whole) - multiple
        if sign := _weak_sign(bounds, loss) * _weak_sign(bounds, slope):
            signs.add(sign)
            parts.add(part)
            left = slope * multiple + rest
            # While no earlier atom has lost anything, the slope has the value that it first had.
            all_exact = all_exact and proves_by_interval(bounds, nonzero(poly.split(whole)[0]))
            if all_exact:
                found.append(zero(loss))
    return found if len(signs) == 1 and bounds.lower(left * signs.pop()) >= 0 else []


def _weak_sign(bounds: Bounds, poly: Poly) -> int:
    """Return 1 if it is never negative, -1 if it is never positive, and 0 if neither is known."""
    return 1 if bounds.lower(poly) >= 0 else -1 if bounds.lower(-poly) >= 0 else 0


def _rounded(whole: Atom, part: Atom) -> Poly | None:
    """Return `d*part` if `part` is about a d-th of `whole`, as `n//8` is of `n//2`."""
    if not is_by_constant(part) or whole.symbols != part.symbols:
        return None
    times = part.divisor.constant // (whole.divisor.constant if is_by_constant(whole) else 1)
    return from_atom(part) * times if times > 1 else None


def confined(bounds: Bounds, poly: Poly) -> list[Condition]:
    """`n == 3*(n//2)` gives `n <= 3`: its sides grow at different rates, and rounding is small."""
    scale, core, low, high = envelope(poly.terms)
    if scale == 1 or core.lone_atom is None:
        return []
    shifted = core + scale * poly.constant
    ends = nonnegative(shifted + high), nonnegative(-shifted - low)
    return [end for end in ends if not proves_by_interval(bounds, end)]


def digit_equations(bounds: Bounds, poly: Poly) -> list[Condition]:
    """S*Q + R == 0 with -S < R < S is Q == 0 and R == 0. This undoes `i*ld + j`."""
    if len(poly.terms) < 2:
        return []
    positive = (stride for stride in strides(poly) if bounds.interval(stride)[0] >= 1)
    for radix in islice(positive, _MAX_RADICES):
        if digits := split_digits(poly, radix, partial(is_nonnegative, bounds), signed=True):
            return [zero(digit) for digit in digits]
    return []


def cancelled_xor(poly: Poly) -> list[Condition]:
    """a ^ b == a ^ c gives b == c."""
    ands = [monomial[0] for monomial, _ in poly.terms if isinstance(monomial[0], BitAnd)]
    if len(ands) != 2 or not all(len(atom.operands) == 2 for atom in ands):
        return []
    first, second = (set(atom.operands) for atom in ands)
    if len(first & second) != 1:
        return []
    (a,), (b,), (c,) = first & second, first - second, second - first
    return [zero(b - c)] if zero(bit_xor(a, b) - bit_xor(a, c)) == zero(poly) else []


def leading_digits(bounds: Bounds, poly: Poly) -> list[Condition]:
    """S*Q + R >= 0 with S >= 0 > R gives Q > 0. This takes `q*n <= x < m*n` to `q < m`."""
    if poly.constant >= 0:
        return []
    factors = [atom for monomial, _ in poly.terms if len(monomial) > 1 for atom in monomial]
    found = []
    for atom in dict.fromkeys(factors):
        if factors.count(atom) > 1 and bounds.monomial_interval((atom,))[0] >= 0:
            digit, rest = poly.split(atom)
            if bounds.interval(rest)[1] < 0:
                found.append(nonnegative(digit - 1))
    return found


def solve(poly: Poly) -> tuple[Atom, Poly] | None:
    """The last atom for which `poly == 0` can be solved without dividing, and its value."""
    in_products = {atom for monomial, _ in poly.terms if len(monomial) > 1 for atom in monomial}
    for monomial, c in reversed(poly.terms):
        # A power of two stays, since its rules would not apply to its value.
        if abs(c) == 1 and monomial[0] not in in_products and not isinstance(monomial[0], Power):
            return monomial[0], from_atom(monomial[0]) - poly * c
    return None


def operand_bounds(bounds: Bounds, atom: Compound, span: Interval) -> list[Condition]:
    """What a half-open span of an atom says about its operands."""
    low, high = span
    if isinstance(atom, Quotient) and bounds.interval(atom.divisor)[0] > 0:
        if low > -inf:  # x//d >= k is x >= k*d
            return [compare(atom.numerator, ">=", atom.divisor * int(low))]
        return [compare(atom.numerator, "<", atom.divisor * (int(high) + 1))]
    if isinstance(atom, Maximum):
        if high < inf:
            return [compare(option, "<=", int(high)) for option in atom.operands]
        able = [option for option in atom.operands if bounds.interval(option)[1] >= low]
        if len(able) == 1:
            return [compare(able[0], ">=", int(low))]
    if isinstance(atom, Power) and 0 < low <= 2**MAX_POWER:
        return [atom.reaches((int(low) - 1).bit_length())]
    if isinstance(atom, Power) and 0 <= high <= 2**MAX_POWER:
        return [~atom.reaches(int(high).bit_length())]
    return []


def atom_bounds(bounds: Bounds, poly: Poly) -> list[Condition]:
    """What `poly >= 0` says about single atoms, given the intervals of the others."""
    highs = [bounds.interval(Poly((term,), 0))[1] for term in poly.terms]
    unbounded = highs.count(inf)
    reach = poly.constant + sum(int(high) for high in highs if high < inf)
    found = []
    for term, high in zip(poly.terms, highs, strict=True):
        if len(term[0]) == 1 and unbounded == (high == inf):
            found.append(nonnegative(Poly((term,), reach - (0 if high == inf else int(high)))))
    scale, core, _, high = envelope(poly.terms)
    if len(core.terms) < 2:  # `n - 3*(n//2) >= 0` gives `n <= 3`
        found.append(nonnegative(core + high + scale * poly.constant))
    if poly.constant < 0:
        found += nonzero_factors(Poly(poly.terms, 0))
    return found


def each_option(poly: Poly) -> list[Condition]:
    """z - c*max(x, y) >= 0 gives z - c*x >= 0 and z - c*y >= 0, for c > 0."""
    for (atom, *others), c in poly.terms:
        if c < 0 and not others and isinstance(atom, Maximum):
            return [nonnegative(poly + (option - from_atom(atom)) * c) for option in atom.operands]
    return []


def nonzero_factors(poly: Poly) -> list[Condition]:
    """x*y != 0 gives x != 0 and y != 0."""
    shared = content(poly).atoms()
    if not shared or poly.lone_atom:
        return []
    return [nonzero(factor) for factor in (*map(from_atom, shared), primitive(poly))]
