"""Lemmas: true statements that let a linear solver relate products.

With each monomial an opaque integer, `i*ld + j == k*ld + l` says nothing. Read in the radix `ld` it
is `ld*(i - k) + (j - l) == 0`, and `ld*(i - k)` is at least `ld`, 0, or at most `-ld`, by the sign
of `i - k`. That is linear in the monomials, and with `0 <= j, l < ld` it gives `i == k`.

Every lemma holds at every point within the bounds, so a wrong choice of radix costs only time.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from math import gcd

from ..bounds.table import Bounds
from ..budget import checkpoint
from ..terms.atoms import Quotient, compounds_in, own_definition
from ..terms.conditions import Condition, any_of, compare, relations
from ..terms.factors import divide, primitive
from ..terms.poly import Poly, from_atom

_MAX_PRODUCTS = 160
_MAX_DIFFERENCES = 40
_DIGITS = (0, 1, -1, 2, -2)


def lemmas(bounds: Bounds, conditions: Sequence[Condition]) -> list[Condition]:
    """The conditions must come in order of importance, since the number of lemmas is limited."""
    definitions = [
        own_definition(atom)
        for atom in compounds_in(conditions)
        if isinstance(atom, Quotient) and atom.divisor.terms
    ]
    stated = [r for c in (*conditions[:1], *definitions, *conditions[1:]) for r in relations(c)]
    polys = list(
        dict.fromkeys(
            relation.poly
            for relation in sorted(stated, key=lambda relation: relation.op != "==")
            if _is_nonlinear(relation.poly)
        )
    )
    products = islice(
        _products([*polys, *islice(_differences(polys), _MAX_DIFFERENCES)]), _MAX_PRODUCTS
    )
    return [*definitions, *(lemma for pair in products for lemma in radix_lemmas(bounds, *pair))]


def radix_lemmas(bounds: Bounds, radix: Poly, digit: Poly) -> Iterator[Condition]:
    """`S*(Q - k)` has the sign that its factors give it, for small k, and so has `Q*(S - 1)`."""
    for k in _DIGITS:
        yield from _sign_rules(bounds, radix, digit - k)
    yield from _sign_rules(bounds, digit, radix - 1)
    yield from _sign_rules(bounds, digit - 1, radix - 1)


def _sign_rules(bounds: Bounds, x: Poly, y: Poly) -> Iterator[Condition]:
    checkpoint()
    product = x * y
    for x_sign, x_fails in _possible_signs(bounds, x):
        for y_sign, y_fails in _possible_signs(bounds, y):
            yield any_of((x_fails, y_fails, compare(product * (x_sign * y_sign), ">=", 0)))


def _possible_signs(bounds: Bounds, poly: Poly) -> Iterator[tuple[int, Condition]]:
    """Each sign that the polynomial may weakly have, and the condition that it has not."""
    low, high = bounds.interval(poly)
    if high >= 0:
        yield 1, compare(poly, "<", 0)
    if low <= 0:
        yield -1, compare(poly, ">", 0)


def _products(polys: list[Poly]) -> Iterator[tuple[Poly, Poly]]:
    """Pairs (S, Q) from writing each polynomial as `S*Q + R`, and then each Q and R likewise."""
    seen = set(polys)
    pairs: set[tuple[Poly, Poly]] = set()
    for poly in polys:  # grows as it is read
        for radix in _radices(poly):
            checkpoint()
            digit, rest = divide(poly, radix)
            if not digit.terms:
                continue
            digit = digit.shrunk(_unit(digit))
            if (radix, digit) not in pairs:
                pairs.add((radix, digit))
                yield radix, digit
            for part in (digit, rest):
                if _is_nonlinear(part) and part not in seen:
                    seen.add(part)
                    polys.append(part)


def _radices(poly: Poly) -> dict[Poly, None]:
    """The factors of its products, and the sums such as `P + Q` that multiply one of those."""
    factors = {atom: None for monomial, _ in poly.terms if len(monomial) > 1 for atom in monomial}
    strides = [poly.split(atom)[0] for atom in factors]
    sums = [primitive(stride) for stride in strides if len(stride.all_terms()) > 1]
    return dict.fromkeys([*sums, *map(from_atom, factors)])


def _differences(polys: list[Poly]) -> Iterator[Poly]:
    """`i*ld >= size` and `size >= n*ld` meet only in their sum, `ld*(i - n) >= 0`."""
    for a, b in combinations(polys[:_MAX_DIFFERENCES], 2):
        if a.terms != b.terms and not a.atoms().keys().isdisjoint(b.atoms()):
            for both in (a + b, a - b):
                if _is_nonlinear(both) and len(both.terms) < len(a.terms) + len(b.terms):
                    yield both


def _unit(poly: Poly) -> int:
    return gcd(poly.step, poly.constant) * (1 if poly.terms[-1][1] > 0 else -1)


def _is_nonlinear(poly: Poly) -> bool:
    return any(len(monomial) > 1 for monomial, _ in poly.terms)
