"""Sparse integer polynomials over atoms: the normal form of every integer expression.

An atom is a symbol, or a quotient, maximum or choice of other polynomials (`atoms.py`), or a power
of two or an `&` (`bit_atoms.py`). A monomial is a sorted tuple of atoms, repeated for powers. A
polynomial is its terms, sorted by monomial and with no zero coefficient, and a constant:

    3*n*n*k - k + 7   is   Poly(terms=(((k,), -1), ((k, n, n), 3)), constant=7)

Atoms are strings and the rest is tuples, so hashing, comparing and sorting run at C speed, need no
table of interned objects, and come out the same in every process.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache, reduce
from math import gcd
from operator import attrgetter, itemgetter
from typing import NamedTuple, Self

from ..errors import LimitError

MAX_BITS = 1000
MAX_DEGREE = 512
MAX_TERMS = 20_000
MAX_PRODUCT_WORK = 400_000  # pairs of terms, times the degree
MAX_MEMO = 300  # atoms that long-lived points and bounds remember between questions

# No user's symbol may start with either of these.
INTERNAL = "#internal "  # starts the name of a symbol that symshape makes for itself
COMPOUND = "~atom "  # starts the other atoms, which then sort after the symbols


class Atom(str):
    """A value that the polynomials treat as one variable."""

    __slots__ = ()
    depth: int
    degree: int

    @property
    def symbols(self) -> frozenset[str]:
        raise NotImplementedError

    def evaluate(self, point: Point) -> int:
        raise NotImplementedError


class Symbol(Atom):
    """An integer unknown. It equals its name, so a dict of names can be looked up with it."""

    __slots__ = ()
    depth = 0
    degree = 1

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset((self,))

    def evaluate(self, point: Point) -> int:
        raise KeyError(self)


class Point(dict[str, int]):
    """Values of symbols. It also remembers each other atom's value once that is asked for."""

    __slots__ = ()

    def __missing__(self, atom: Atom) -> int:
        value = self[atom] = atom.evaluate(self)
        return value

    def of_symbols(self) -> dict[str, int]:
        return {name: value for name, value in self.items() if not name.startswith(COMPOUND)}

    def trim(self, symbols: int) -> None:
        """Forget the other atoms if they have piled up. Any thread can compute one again."""
        if len(self) > symbols + MAX_MEMO:
            for atom in list(self):
                if atom.startswith(COMPOUND):
                    self.pop(atom, None)


Monomial = tuple[Atom, ...]
Terms = tuple[tuple[Monomial, int], ...]


_coefficient, _degree = itemgetter(1), attrgetter("degree")
new = tuple.__new__  # a NamedTuple's own constructor takes twice as long, so hot code calls this


class Poly(NamedTuple):
    terms: Terms
    constant: int

    @classmethod
    def collect(cls, coefficients: dict[Monomial, int], constant: int = 0) -> Self:
        """Sort `coefficients`, which is used up. The empty monomial adds to the constant."""
        constant += coefficients.pop((), 0)
        if len(coefficients) > MAX_TERMS:
            raise LimitError(f"the expression expands to more than {MAX_TERMS:,} terms")
        return new(cls, (tuple(sorted(filter(_coefficient, coefficients.items()))), constant))

    def __add__(self, other: Poly | int) -> Poly:  # type: ignore[override]
        if isinstance(other, int):
            return new(Poly, (self.terms, self.constant + other))
        return self._plus_multiple(other, 1) if self.terms else other + self.constant

    def __sub__(self, other: Poly | int) -> Poly:
        if isinstance(other, int):
            return new(Poly, (self.terms, self.constant - other))
        if not other.terms:
            return new(Poly, (self.terms, self.constant - other.constant))
        return self._plus_multiple(other, -1)

    def __neg__(self) -> Poly:
        return new(Poly, (tuple([(m, -c) for m, c in self.terms]), -self.constant))

    def __mul__(self, other: Poly | int) -> Poly:  # type: ignore[override]
        if isinstance(other, int):
            return self._scaled(other)
        if not other.terms:
            return self._scaled(other.constant)
        if not self.terms:
            return other._scaled(self.constant)
        left, right = self.all_terms(), other.all_terms()
        degree = self.degree + other.degree
        if degree > MAX_DEGREE:
            raise LimitError(f"the expression's degree is over {MAX_DEGREE}")
        if len(left) * len(right) * degree > MAX_PRODUCT_WORK:
            raise LimitError(
                f"a product of {len(left):,} by {len(right):,} terms is too large to expand"
            )
        product: dict[Monomial, int] = {}
        for m, c in left:
            for n, d in right:
                monomial = tuple(sorted(m + n)) if m and n else m or n
                product[monomial] = product.get(monomial, 0) + c * d
        return Poly.collect(product)

    def __pow__(self, exponent: int) -> Poly:
        if exponent < 2:
            return self if exponent else ONE
        if self in (ZERO, ONE, -ONE):
            return self if exponent % 2 else self * self
        if exponent > MAX_BITS:
            raise LimitError(f"the exponent is over {MAX_BITS}")
        root = self ** (exponent // 2)
        return (root * root * self if exponent % 2 else root * root).checked()

    def _plus_multiple(self, other: Poly, factor: int) -> Poly:
        constant = self.constant + factor * other.constant
        if not other.terms:
            return new(Poly, (self.terms, constant))
        total = dict(self.terms)
        for m, c in other.terms:
            total[m] = total.get(m, 0) + factor * c
        return Poly.collect(total, constant)

    def _scaled(self, factor: int) -> Poly:
        if factor == 1:
            return self
        if factor == 0:
            return ZERO
        return new(Poly, (tuple([(m, c * factor) for m, c in self.terms]), self.constant * factor))

    def checked(self) -> Poly:
        """Return the polynomial, or raise `LimitError` if a coefficient is too wide."""
        widest = self.constant.bit_length()
        for _, c in self.terms:
            if c.bit_length() > widest:
                widest = c.bit_length()
        if widest > MAX_BITS:
            raise LimitError(f"a constant has more than {MAX_BITS} bits")
        return self

    def shrunk(self, factor: int) -> Poly:
        """`self // factor`, for a factor of every term. Only the constant is rounded."""
        if factor == 1:
            return self
        terms = tuple([(m, c // factor) for m, c in self.terms])
        return new(Poly, (terms, self.constant // factor))

    def all_terms(self) -> Terms:
        """The terms, and the constant as one more."""
        return (((), self.constant), *self.terms) if self.constant else self.terms

    def split(self, atom: Atom) -> tuple[Poly, Poly]:
        """(A, B) with `self == A*atom + B` and no `atom` among the factors of B."""
        slope: dict[Monomial, int] = {}
        rest = []
        for term in self.terms:
            monomial = term[0]
            if atom in monomial:
                at = monomial.index(atom)
                slope[monomial[:at] + monomial[at + 1 :]] = term[1]
            else:
                rest.append(term)
        return Poly.collect(slope), new(Poly, (tuple(rest), self.constant))

    def replace(self, replacement: Callable[[Atom], Poly | None]) -> Poly:
        """Put `replacement(atom)` in each atom's place, where that is not None."""
        changes = {}
        for monomial, _ in self.terms:
            for atom in monomial:
                if atom not in changes and (value := replacement(atom)) is not None:
                    changes[atom] = value
        if not changes:
            return self
        parts = [constant(self.constant)]
        for monomial, c in self.terms:
            kept = tuple([atom for atom in monomial if atom not in changes])
            part = new(Poly, (((kept, c),), 0) if kept else ((), c))
            for atom in monomial:
                if atom in changes:
                    part *= changes[atom]
            parts.append(part)
        return total(parts)

    def evaluate(self, point: Point) -> int:
        value = self.constant
        for monomial, term in self.terms:
            for atom in monomial:
                term *= point[atom]
            value += term
        return value

    def atoms(self) -> dict[Atom, None]:
        """The distinct atoms, as an ordered set. Those inside other atoms don't count."""
        return {atom: None for monomial, _ in self.terms for atom in monomial}

    @property
    def symbols(self) -> frozenset[str]:
        return _symbols(self.terms)

    @property
    def degree(self) -> int:
        """The degree counts through the atoms, so that it limits the size of every value."""
        highest = 0
        for monomial, _ in self.terms:
            degree = 0
            for atom in monomial:
                degree += atom.degree
            if degree > highest:
                highest = degree
        return highest

    @property
    def step(self) -> int:
        """The gcd of the terms' coefficients: the value is `constant` modulo this."""
        step = 0
        for _, c in self.terms:
            step = gcd(step, c)
        return step

    @property
    def lone_atom(self) -> Atom | None:
        """The atom `a`, if the polynomial is `c*a + d`."""
        if len(self.terms) == 1 and len(self.terms[0][0]) == 1:
            return self.terms[0][0][0]
        return None


@lru_cache(maxsize=4096)
def _symbols(terms: Terms) -> frozenset[str]:
    return frozenset().union(*[atom.symbols for monomial, _ in terms for atom in monomial])


ZERO = Poly((), 0)
ONE = Poly((), 1)


def constant(value: int) -> Poly:
    return new(Poly, ((), value))


def from_atom(atom: Atom) -> Poly:
    return new(Poly, ((((atom,), 1),), 0))


@lru_cache(maxsize=4096)
def symbol(name: str) -> Poly:
    return from_atom(Symbol(name))


def total(parts: Iterable[Poly]) -> Poly:
    """The sum, in time linear in the number of terms."""
    coefficients: dict[Monomial, int] = {}
    offset = 0
    for terms, value in parts:
        offset += value
        for m, c in terms:
            coefficients[m] = coefficients.get(m, 0) + c
    return Poly.collect(coefficients, offset)


def product_of(factors: Iterable[Poly]) -> Poly:
    """Multiply within the limits. Most factors are single terms, which need no expanding."""
    atoms: list[Atom] = []
    coefficient, sums = 1, []
    for factor in factors:
        terms, value = factor
        if not terms:
            coefficient *= value
        elif value or len(terms) > 1:
            sums.append(factor)
        else:
            atoms += terms[0][0]
            coefficient *= terms[0][1]
        if coefficient.bit_length() > MAX_BITS:
            raise LimitError(f"a constant has more than {MAX_BITS} bits")
    if not (atoms and coefficient):
        return reduce(product, sums, constant(coefficient))
    if sum(map(_degree, atoms)) > MAX_DEGREE:
        raise LimitError(f"the expression's degree is over {MAX_DEGREE}")
    atoms.sort()
    return reduce(product, sums, new(Poly, (((tuple(atoms), coefficient),), 0)))


@lru_cache(maxsize=2048)
def product(left: Poly, right: Poly) -> Poly:
    """Multiply within the limits. Results are cached, since a model has the same few sizes."""
    return (left * right).checked()
