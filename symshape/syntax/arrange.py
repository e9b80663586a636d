"""Turns the solver's normal form into a tree that is easy to read and cheap to evaluate.

The normal form is expanded and has no `%`, `min`, `abs`, `|` or `^`. Here they come back, and a
costly atom that stands in several terms is factored out: `q*r + q + r + 1` is `(q + 1)*(r + 1)`.
"""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, reduce
from itertools import groupby
from math import gcd
from typing import Self

import symshape_solver as solver
from symshape_solver import ONE, ZERO, Atom, Compound, Condition, Maximum, Poly, Quotient, Relation

from .tree import Tree, boolean, chain, name, negated, number

_MAX_TERMS_REARRANGED = 200  # the search is quadratic
_MAX_REMAINDER_POWER = 3
_MAX_TERMS_A_SUM = 400  # Python's compiler runs out of stack on a long one

_Term = tuple[int, list[Tree]]  # a coefficient and its factors


class _Spelled(Compound):
    """An operator that the normal form lacks, as an atom that exists only to be printed."""

    __slots__ = ("op",)
    op: str

    def __new__(cls, op: str, *operands: Poly) -> Self:
        self = cls._of(operands, op)
        self.op = op
        return self


def arrange(value: Poly | Condition) -> Tree:
    if isinstance(value, Poly):
        return _sum(_terms(_respelled(value, alone=True)))
    if isinstance(value, Relation):
        return _relation(value)
    if not value.parts:
        return boolean(value.op == "and")
    return chain(value.op, [arrange(part) for part in value.parts])


@lru_cache(maxsize=4096)
def _relation(relation: Relation) -> Tree:
    """Put the positive terms on the left, and the others and the constant on the right."""
    poly = _respelled(relation.poly)
    terms = _terms(poly if relation.op == ">=" else _plain_congruence(poly))
    bound = -sum(c for c, factors in terms if not factors)
    left = [(c, factors) for c, factors in terms if factors and c > 0]
    right = [(-c, factors) for c, factors in terms if factors and c < 0]
    op: str = relation.op
    if not left:
        left, right, bound, op = right, left, -bound, "<=" if op == ">=" else op
    elif op == ">=" and right and bound == 1:
        bound, op = 0, ">"
    elif op != ">=" and right:  # earlier symbols first
        left, right, bound = right, left, -bound
    return Tree(op, _sum(left), _sum([*right, (bound, [])] if bound else right))


def _plain_congruence(poly: Poly) -> Poly:
    """(x + k) % m == r is x % m == (r - k) % m, for 0 <= r < m."""
    atom = poly.lone_atom
    if not isinstance(atom, _Spelled) or atom.op != "%" or abs(sign := poly.terms[0][1]) != 1:
        return poly
    (terms, k), modulus = atom.operands
    r = -sign * poly.constant
    if modulus.terms or not 0 <= r < modulus.constant:
        return poly
    return solver.from_atom(_Spelled("%", Poly(terms, 0), modulus)) - (r - k) % modulus.constant


def _respelled(poly: Poly, alone: bool = False) -> Poly:
    """`alone` is false in a comparison, where a negative term can change sides."""
    quotients = sorted(
        (a for a in poly.atoms() if isinstance(a, Quotient)), key=_size, reverse=True
    )
    if len(poly.terms) <= _MAX_TERMS_REARRANGED:
        plain = _with_remainders(poly, quotients)
        if any(isinstance(atom, solver.BitAnd) for atom in poly.atoms()):
            # A remainder may be an operand of `^`, or the other way round.
            forms = _with_bitwise(plain), _with_remainders(_with_bitwise(poly), quotients)
            plain = min(forms, key=_length)
        poly = plain
    positive = [monomial for monomial, c in poly.all_terms() if c > 0]

    def respelled_atom(atom: Atom) -> Poly | None:
        if isinstance(atom, Quotient):
            return _mirrored_quotient(atom, alone and poly == -solver.from_atom(atom))
        if not isinstance(atom, Maximum):
            return None
        # A sum with no positive term starts with a minus, which the right spelling saves.
        leads = alone and all(atom in monomial for monomial in positive)
        return _extremum(atom, (1 if positive else -1) if leads else 0)

    return poly.replace(respelled_atom)


def _with_remainders(poly: Poly, quotients: list[Quotient]) -> Poly:
    for atom in quotients:
        forms = [_with_remainder(poly, atom, *operands) for operands in _readings(atom, quotients)]
        poly = min((poly, *forms), key=_length)
    return poly


def _with_bitwise(poly: Poly) -> Poly:
    """Put `x | y` or `x ^ y` for the sum that it equals, wherever that takes an `&` away."""
    ands = [atom for atom in poly.atoms() if isinstance(atom, solver.BitAnd)]
    # The outermost goes first, while its operands are still written out.
    for atom in sorted(ands, key=lambda atom: (atom.depth, len(atom.operands)), reverse=True):
        forms, slope = [poly], poly.split(atom)[0]
        for op in ("^", "|") if slope != ZERO else ():
            expanded = reduce(solver.BITWISE[op], atom.operands)
            weight = expanded.split(atom)[0]
            if weight != ZERO and (k := solver.exact_quotient(slope, weight)):
                forms.append(poly + k * (solver.from_atom(_Spelled(op, *atom.operands)) - expanded))
        poly = min(forms, key=_length)
    return poly


def _size(atom: Quotient) -> tuple[int, int, str]:
    return atom.depth, atom.divisor.constant, atom


def _readings(atom: Quotient, others: list[Quotient]) -> Iterator[tuple[Poly, Poly]]:
    """Yield each numerator and divisor that give it: `x//768` is also `x//64` divided by 12."""
    yield atom.numerator, atom.divisor
    for other in others:
        if other is not atom and other.numerator == atom.numerator:
            ratio = solver.exact_quotient(atom.divisor, other.divisor)
            if ratio is not None and not ratio.terms and ratio.constant > 0:
                yield solver.from_atom(other), ratio


def _with_remainder(poly: Poly, quotient: Atom, x: Poly, y: Poly) -> Poly:
    """k*y*(x//y) == k*x - k*(x % y), for each power of the quotient in turn."""
    product = x - solver.from_atom(_Spelled("%", x, y))
    for _ in range(_MAX_REMAINDER_POWER):
        slope, rest = poly.split(quotient)
        if slope == ZERO or (k := solver.exact_quotient(slope, y)) is None:
            break
        poly = rest + k * product
    return poly


def _length(poly: Poly) -> int:
    return sum(len(monomial) for monomial, _ in poly.terms)


def _extremum(atom: Maximum, outer_sign: int) -> Poly | None:
    """max(x, y) == -min(-x, -y). Take the spelling that needs fewer minus signs."""
    options = atom.operands
    if len(options) == 2 and options[0] == -options[1]:
        return solver.from_atom(_Spelled("abs", max(options, key=_sign)))
    minus_signs_saved = outer_sign + sum(map(_shared_sign, options))
    if (minus_signs_saved, sum(map(_sign, options)), outer_sign) < (0, 0, 0):
        return -solver.from_atom(_Spelled("min", *[-option for option in options]))
    return None


def _mirrored_quotient(atom: Quotient, is_negated: bool) -> Poly | None:
    """(x + d - 1)//d == -((-x)//d), for d > 0. That pays if -x is a minimum or a minus goes."""
    x, d = atom.operands
    if d.terms or not 0 < x.constant == d.constant - 1 or (inner := x.lone_atom) is None:
        return None
    is_minimum = isinstance(inner, Maximum) and sum(map(_shared_sign, inner.operands)) < 0
    return -solver.from_atom(_Spelled("//", d - 1 - x, d)) if is_minimum or is_negated else None


def _shared_sign(poly: Poly) -> int:
    """Return the sign that all its terms have. It is 0 if either sign prints as well."""
    if not poly.terms or isinstance(poly.lone_atom, Maximum):
        return 0
    signs = {1 if c > 0 else -1 for _, c in poly.all_terms()}
    return sum(signs)


def _sign(poly: Poly) -> int:
    return 0 if poly == ZERO else 1 if poly.all_terms()[-1][1] > 0 else -1


def _terms(poly: Poly) -> list[_Term]:
    terms: list[_Term] = []
    while len(poly.terms) <= _MAX_TERMS_REARRANGED and (atom := _repeated_atom(poly)):
        cofactor, poly = poly.split(atom)
        scale = _common_coefficient(cofactor)
        cofactor = cofactor.shrunk(scale)
        factor = solver.from_atom(atom) * scale
        shift, rest = solver.divide(poly, cofactor)  # A*a + A*s + r == A*(a + s) + r
        if _length(rest) + _length(shift) < _length(poly):
            factor, poly = factor + shift, rest
        scale = _common_coefficient(factor)
        terms.append(_product(scale, factor.shrunk(scale), cofactor))
    terms += [(c, _factors(monomial)) for monomial, c in poly.terms]
    return [*terms, (poly.constant, [])] if poly.constant else terms


def _repeated_atom(poly: Poly) -> Atom | None:
    uses = Counter(atom for m, _ in poly.terms for atom in dict.fromkeys(m) if atom.depth)
    atom = max(uses, key=lambda atom: (uses[atom] - 1) * atom.depth, default=None)
    return atom if atom is not None and uses[atom] > 1 else None


def _common_coefficient(poly: Poly) -> int:
    coefficients = [c for _, c in poly.all_terms()]
    return gcd(*coefficients) * (-1 if max(coefficients) < 0 else 1)


def _product(coefficient: int, *polys: Poly) -> _Term:
    factors: list[Tree] = []
    for poly in polys:
        terms = _terms(poly)
        if len(terms) == 1:
            coefficient *= terms[0][0]
            factors += terms[0][1]
        elif poly != ONE:
            factors.append(_sum(terms))
    return coefficient, factors


def _factors(monomial: solver.Monomial) -> list[Tree]:
    powers = [(_atom(atom), len(list(repeats))) for atom, repeats in groupby(monomial)]
    return [base if n == 1 else Tree("**", base, number(n)) for base, n in powers]


@lru_cache(maxsize=4096)
def _atom(atom: Atom) -> Tree:
    match atom:
        case solver.Choice():
            return Tree("if", *map(arrange, (atom.condition, atom.then, atom.otherwise)))
        case Quotient():
            power = atom.divisor.lone_atom
            if isinstance(power, solver.Exponential) and atom.divisor == solver.from_atom(power):
                return Tree(">>", arrange(atom.numerator), arrange(power.operand))
            return Tree("//", *map(arrange, atom.operands))
        case solver.Exponential():  # Python's `2**k` would be a float where this is undefined
            return Tree("<<", number(1), arrange(atom.operand))
        case solver.NextPower():
            return Tree("next_power_of_2", arrange(atom.operand))
        case solver.BitAnd():
            return Tree("&", *map(arrange, atom.operands))
        case Maximum():
            return Tree("max", *map(arrange, atom.operands))
        case _Spelled():
            return Tree(atom.op, *map(arrange, atom.operands))
    return name(str(atom))


def _sum(terms: list[_Term]) -> Tree:
    nodes = []
    for c, factors in sorted(terms, key=lambda term: term[0] < 0):
        node = chain("*", factors if abs(c) == 1 and factors else [number(abs(c)), *factors])
        nodes.append(node if c > 0 else negated(node))
    if len(nodes) > _MAX_TERMS_A_SUM:
        starts = range(0, len(nodes), _MAX_TERMS_A_SUM)
        nodes = [chain("+", nodes[at : at + _MAX_TERMS_A_SUM]) for at in starts]
    return chain("+", nodes or [number(0)])
