"""Lemmas on powers of two and bits, which z3 takes for unknown integers.

Each atom brings its own laws (`terms/bit_atoms.py`). These relate it to constants and to the other
atoms. For `p = next_power_of_2(n)`, the rung of its ladder at 16 says that `p >= 16` and
`p % 16 == 0` where `n > 8`, and that `p <= 8` elsewhere.

Every lemma holds at every point within the bounds. They pin down a power with a bounded operand,
and an `&` with a narrow one. Elsewhere a model may be no real point.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations, islice, permutations
from math import inf

from ..bounds.table import Bounds
from ..budget import checkpoint
from ..terms.arithmetic import choose, floor_divide, indicator, remainder
from ..terms.atoms import Compound, Quotient, compounds_in, own_definition
from ..terms.bit_atoms import BitAnd, Exponential, Power, conjunction, rounded_up_to_power
from ..terms.bits import bit_and, is_power, power_of_two
from ..terms.conditions import Condition, all_of, any_of, compare, implies, relations, zero
from ..terms.poly import ONE, ZERO, Monomial, Poly, constant, from_atom, total

_MAX_RUNGS = 66  # enough for each shift of an int64
_LOW_RUNGS = 8
_MAX_PAIRS = 60
_MAX_PRODUCTS = 24
_MAX_RADICES = 4
_MAX_SPELLED_BITS = 12


def bit_lemmas(bounds: Bounds, conditions: Sequence[Condition]) -> list[Condition]:
    stated = compounds_in(conditions)
    quotients = [atom for atom in stated if isinstance(atom, Quotient)]
    moduli = list(dict.fromkeys(q.divisor for q in quotients if is_power(q.divisor, or_zero=True)))
    found: list[Condition] = []
    for atom in stated:
        if isinstance(atom, BitAnd):
            found += [own_definition(atom), *(_split(atom, m) for m in moduli[:_MAX_RADICES])]

    atoms = compounds_in((*conditions, *found))
    ands = [atom for atom in atoms if isinstance(atom, BitAnd)]
    powers = [atom for atom in atoms if isinstance(atom, Power)]
    polys = _polys((*conditions, *map(own_definition, quotients)), atoms)
    widths = {1} | {abs(c).bit_length() for poly in polys for _, c in poly.all_terms()}
    rungs = {atom: _rungs(bounds, atom, widths) for atom in powers}
    steps = {c & -c for q in quotients for c in (q.divisor.step, q.divisor.constant)}
    steps |= {c & -c for poly in polys for _, c in poly.terms}
    ceilings = [*map(from_atom, powers), *(m for m in moduli if m.terms)]
    for power in powers:
        found += _ladder(power, rungs[power], steps)
    radices = {atom for poly in polys for m, _ in poly.terms if m[1:] for atom in m}
    for larger, smaller in islice(permutations(powers, 2), _MAX_PAIRS):
        found += _two_powers(larger, smaller, smaller in radices)
    for quotient in quotients:
        found += _exact_division(quotient, powers)
    found += _products(polys, rungs)
    for atom in ands:
        found += _below_a_power(bounds, atom, list(dict.fromkeys(ceilings)), widths)
        found += _bit_by_bit(bounds, atom)
    for first, second in islice(combinations(ands, 2), _MAX_PAIRS):
        found += _two_ands(first, second)
    return found


def _polys(conditions: Sequence[Condition], atoms: Sequence[Compound]) -> list[Poly]:
    compared = [relation.poly for condition in conditions for relation in relations(condition)]
    return list(dict.fromkeys((*compared, *(x for atom in atoms for x in atom.operands))))


def _rungs(bounds: Bounds, atom: Power, widths: set[int]) -> range:
    """Choose the exponents at which to cut: all of them, or those up to the widest constant."""
    low, high = bounds.interval(from_atom(atom))
    first = max(int(low).bit_length() - 1, 0)
    last = max(first + _LOW_RUNGS, *widths) if high == inf else int(high).bit_length()
    return range(first, min(last, first + _MAX_RUNGS) + 1)


def _ladder(atom: Power, rungs: range, steps: set[int]) -> Iterator[Condition]:
    """A power of two is a multiple of `2**bits`, or else at most half of it."""
    value = from_atom(atom)
    for bits in rungs:
        checkpoint()
        yield implies(atom.reaches(bits), compare(value, ">=", 2**bits))
        yield implies(~atom.reaches(bits), compare(value, "<=", 2**bits // 2))
    for step in sorted(steps - {0, 1} | {2})[:_LOW_RUNGS]:
        yield implies(atom.reaches(step.bit_length() - 1), zero(remainder(value, constant(step))))


def _two_powers(first: Power, second: Power, is_radix: bool) -> Iterator[Condition]:
    """Bound the first by the second, and say that it is a multiple if the second `is_radix`."""
    checkpoint()
    p, q = from_atom(first), from_atom(second)
    for scale in (1, 2, 4):  # no power of two lies between q and 2*q
        yield any_of((compare(p, "<=", q * scale), compare(p, ">=", q * (2 * scale))))
    if isinstance(first, Exponential) and isinstance(second, Exponential):
        x, y = first.operand, second.operand
        yield implies(compare(x, "<=", y), compare(p, "<=", q))
        yield implies(compare(x, "<=", y + 1), compare(p, "<=", q * 2))
        yield implies(all_of((compare(x, ">", y), compare(x, ">", 0))), compare(p, ">=", q * 2))
        if (x - y).terms or x.constant - y.constant <= _MAX_RUNGS:
            is_above = all_of((compare(x, ">=", y), compare(y, ">=", 0)))
            yield implies(is_above, zero(p - q * power_of_two(x - y)))
    if is_radix:
        yield implies(all_of((compare(q, ">", 0), compare(p, ">", q))), zero(remainder(p, q * 2)))


def _exact_division(quotient: Quotient, powers: list[Power]) -> Iterator[Condition]:
    """A power of two divides each multiple of one that is at least as large."""
    numerator, divisor = quotient.operands
    if divisor.terms and is_power(divisor, or_zero=True):
        for power in powers:
            if numerator.split(power)[1] == ZERO:
                fits = all_of((compare(divisor, ">", 0), compare(divisor, "<=", from_atom(power))))
                yield implies(fits, zero(numerator - divisor * from_atom(quotient)))


def _products(polys: list[Poly], rungs: dict[Power, range]) -> Iterator[Condition]:
    """Where a power has a known value, a product with it has one factor fewer."""
    products: list[Monomial] = list(dict.fromkeys(m for poly in polys for m, _ in poly.terms))
    products = [m for m in products if m[1:] and not rungs.keys().isdisjoint(m)]
    for monomial in islice(products, _MAX_PRODUCTS):  # grows as it is read
        checkpoint()
        whole = Poly(((monomial, 1),), 0)
        power = next(atom for atom in monomial if isinstance(atom, Power))
        rest = whole.split(power)[0]
        for value in (0, *(2**bits for bits in rungs[power])):
            yield implies(compare(from_atom(power), "==", value), zero(whole - rest * value))
        shorter = rest.terms[0][0]
        if shorter[1:] and not rungs.keys().isdisjoint(shorter) and shorter not in products:
            products.append(shorter)


def _split(atom: BitAnd, radix: Poly) -> Condition:
    """x & y == p*(x//p & y//p) + (x % p & y % p), for a power of two p."""
    high, low = (
        reduce(bit_and, [digit(operand, radix) for operand in atom.operands])
        for digit in (floor_divide, remainder)
    )
    is_digit = all_of((compare(low, ">=", 0), compare(low, "<", radix)))
    holds = all_of((zero(from_atom(atom) - radix * high - low), is_digit))
    return implies(compare(radix, ">", 0), holds)


def _below_a_power(
    bounds: Bounds, atom: BitAnd, powers: list[Poly], widths: set[int]
) -> Iterator[Condition]:
    """If each operand is within `-p..p - 1`, for a power of two p, then so is each minterm."""
    spans = [bounds.tight_interval(operand) for operand in atom.operands]
    reach = max(max(-low, high + 1) for low, high in spans)
    sizes = [2**width for width in sorted(widths, reverse=True)[:_MAX_RADICES]]
    if reach < inf:
        sizes = [rounded_up_to_power(int(reach))]
    sizes += [size // 2 for size in sizes if reach == inf]
    for power in (*powers[:_MAX_RADICES], *map(constant, dict.fromkeys(sizes))):
        checkpoint()
        inside = (compare(x, *end) for x in atom.operands for end in ((">=", -power), ("<", power)))
        no_lower = (compare(minterm.value, ">=", -power) for minterm in atom.minterms())
        yield implies(all_of(inside), all_of(no_lower))


def _bit_by_bit(bounds: Bounds, atom: BitAnd) -> Iterator[Condition]:
    """Spell out the low bits, if one operand has no others but its sign."""
    spans = {operand: bounds.tight_interval(operand) for operand in atom.operands}
    reach, narrow = min((max(-low, high + 1), operand) for operand, (low, high) in spans.items())
    if reach > 2**_MAX_SPELLED_BITS:
        return
    width = (int(reach) - 1).bit_length()
    parts = []
    for at in range(width):
        bits = (remainder(floor_divide(x, constant(2**at)), constant(2)) for x in atom.operands)
        parts.append(indicator(all_of(compare(bit, ">=", ONE) for bit in bits)) * 2**at)
    if spans[narrow][0] < 0:
        others = conjunction(x for x in atom.operands if x != narrow)
        high = others - remainder(others, constant(2**width))
        parts.append(choose(compare(narrow, "<", 0), high, ZERO))
    yield zero(from_atom(atom) - total(parts))


def _two_ands(first: BitAnd, second: BitAnd) -> Iterator[Condition]:
    """Where `a == c`, `a ^ b == c ^ d` holds exactly if `b == d`."""
    if len(first.operands) == len(second.operands) == 2:
        same_xor = zero(
            total(first.operands)
            - total(second.operands)
            - (from_atom(first) - from_atom(second)) * 2
        )
        for a, b in permutations(first.operands):
            for c, d in permutations(second.operands):
                agree = all_of((implies(same_xor, zero(b - d)), implies(zero(b - d), same_xor)))
                yield implies(zero(a - c), agree)
