"""Division of polynomials by polynomials, and their common factors."""

from collections import defaultdict
from math import gcd

from .poly import ONE, ZERO, Atom, Monomial, Poly

_MAX_DIVISION_STEPS = 400


def divide(dividend: Poly, divisor: Poly) -> tuple[Poly, Poly]:
    """(q, r) with `dividend == q*divisor + r`, taking out every whole multiple that it finds."""
    if not divisor.terms:
        return _divide_by_constant(dividend, divisor.constant)
    (lead, lead_coefficient), *others = sorted(divisor.all_terms(), key=_order, reverse=True)
    left = dict(dividend.all_terms())
    quotient: dict[Monomial, int] = {}
    for _ in range(_MAX_DIVISION_STEPS):
        multiples = [
            (monomial, cofactor)
            for monomial, c in left.items()
            if abs(c) >= abs(lead_coefficient) and (cofactor := without(monomial, lead)) is not None
        ]
        if not multiples:
            break
        # Subtracting a multiple disturbs only smaller monomials, so take the largest first.
        for monomial, cofactor in sorted(multiples, key=_order, reverse=True):
            times = _toward_zero(left[monomial], lead_coefficient)
            left[monomial] -= times * lead_coefficient
            quotient[cofactor] = quotient.get(cofactor, 0) + times
            for other, c in others:
                product = tuple(sorted(other + cofactor))
                left[product] = left.get(product, 0) - times * c
    return Poly.collect(quotient), Poly.collect(left)


def _divide_by_constant(dividend: Poly, divisor: int) -> tuple[Poly, Poly]:
    whole, rest = [], []
    for monomial, c in dividend.terms:
        if times := _toward_zero(c, divisor):
            whole.append((monomial, times))
        if c != times * divisor:
            rest.append((monomial, c - times * divisor))
    times = _toward_zero(dividend.constant, divisor)
    return Poly(tuple(whole), times), Poly(tuple(rest), dividend.constant - times * divisor)


def exact_quotient(dividend: Poly, divisor: Poly) -> Poly | None:
    quotient, remainder = divide(dividend, divisor)
    return quotient if remainder == ZERO else None


def content(*polys: Poly) -> Poly:
    """The largest single term, with a positive coefficient, that divides all of them."""
    terms = [term for poly in polys for term in poly.all_terms()]
    shared = terms[0][0]
    for monomial, _ in terms:
        if not shared:
            break
        shared = tuple(
            atom for at, atom in enumerate(shared) if shared[:at].count(atom) < monomial.count(atom)
        )
    return Poly.collect({shared: gcd(*[c for _, c in terms])})


def primitive(poly: Poly) -> Poly:
    """What is left of a polynomial other than 0 without its content and its last term's sign."""
    rest = divide(poly, content(poly))[0]
    return -rest if rest.all_terms()[-1][1] < 0 else rest


def strides(poly: Poly) -> list[Poly]:
    """What each atom is multiplied by, other than 1, made positive, the simplest first."""
    slopes: dict[Atom, dict[Monomial, int]] = defaultdict(dict)
    for monomial, c in poly.terms:
        for at, atom in enumerate(monomial):
            slopes[atom][monomial[:at] + monomial[at + 1 :]] = c
    found = {-s if s.all_terms()[-1][1] < 0 else s for s in map(Poly.collect, slopes.values())}
    return sorted(found - {ONE}, key=lambda s: (s.degree, len(s.terms), s.constant, s.step, s))


def without(monomial: Monomial, factor: Monomial) -> Monomial | None:
    """`monomial / factor`, if it divides."""
    for atom in factor:
        if atom not in monomial:
            return None
        at = monomial.index(atom)
        monomial = monomial[:at] + monomial[at + 1 :]
    return monomial


def _order(term: tuple[Monomial, object]) -> tuple[int, Monomial]:
    """An order that multiplication preserves, so that division ends."""
    return len(term[0]), term[0]


def _toward_zero(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)
