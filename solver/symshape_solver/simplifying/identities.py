"""Other spellings of a polynomial, which hold at every point. The caller keeps a cheaper one.

They are not part of the normal form, since each of them can also make an expression longer.
"""

from collections import Counter
from collections.abc import Iterator

from ..terms.arithmetic import choose, floor_divide, maximum, minimum
from ..terms.atoms import Choice, Maximum, Quotient
from ..terms.conditions import Condition, all_of
from ..terms.envelopes import is_by_constant
from ..terms.poly import Atom, Poly, constant, from_atom


def respellings(poly: Poly) -> Iterator[Poly]:
    atoms = poly.atoms()
    for atom in atoms:
        forms: tuple[Poly | None, ...] = ()
        if isinstance(atom, Maximum):
            forms = *_one_division(atom), _shared_minimum(atom)
        elif isinstance(atom, Choice):
            forms = (_one_test(atom),)
        elif is_by_constant(atom):
            forms = _other_half(atom, atoms), _unnested(atom)
        for form in forms:
            if form is not None:
                yield poly.replace({atom: form}.get)


def linear_atoms(poly: Poly) -> Iterator[tuple[Atom, int, Poly]]:
    """Yield each compound atom `a` with `poly == c*a + rest`, for a number c, as (a, c, rest)."""
    for atom in poly.atoms():
        if atom.depth:
            slope, rest = poly.split(atom)
            if not slope.terms:
                yield atom, slope.constant, rest


def _fractions(poly: Poly) -> dict[int, Poly]:
    """Map each d > 0 to an x with `poly == x//d`, where x has one quotient fewer.

    y//d + z == (y + d*z)//d, and z - y//d == (d*z + d - 1 - y)//d.
    """
    found = {}
    for atom, c, rest in linear_atoms(poly):
        if is_by_constant(atom) and abs(c) == 1:
            d = atom.divisor.constant
            found[d] = rest * d + (atom.numerator if c == 1 else -atom.numerator + (d - 1))
    return found


def _other_half(quotient: Quotient, neighbours: dict[Atom, None]) -> Poly | None:
    """x//(2*d) == x//d - (x + d)//(2*d), for d > 0. It pays only if a neighbour cancels."""
    half, odd = divmod(quotient.divisor.constant, 2)
    x = quotient.numerator
    if odd or not any(a != quotient and a.symbols == x.symbols for a in neighbours):
        return None
    form = floor_divide(x, constant(half)) - floor_divide(x + half, quotient.divisor)
    return form if any(atom in neighbours for atom in form.atoms()) else None


def _unnested(quotient: Quotient) -> Poly | None:
    """(x//a)//b == x//(a*b), for a and b above 0, even where the inner one came from a `%`."""
    for a, x in _fractions(quotient.numerator).items():
        return floor_divide(x, quotient.divisor * a)
    return None


def _one_division(atom: Maximum) -> Iterator[Poly]:
    """max(x//d, y//d) == (max(x - k, y - k) + k)//d, for d > 0. A minimum wants k == d - 1."""
    fractions = [_fractions(option) for option in atom.operands]
    for d, uses in Counter(d for each in fractions for d in each).most_common(1):
        if uses > 1:
            tops = [each[d] for each in fractions if d in each]
            others = [o for o, each in zip(atom.operands, fractions, strict=True) if d not in each]
            for k in (0, d - 1):
                top = maximum(x - k for x in tops) + k
                yield maximum([floor_divide(top, constant(d)), *others])


def _shared_minimum(atom: Maximum) -> Poly | None:
    """max(min(s, x), min(s, y)) == min(s, max(x, y))."""
    minima = [_as_minimum(option) for option in atom.operands]
    for shared, uses in Counter(part for parts in minima for part in parts).most_common(1):
        sharing = [
            [part for part in parts if part != shared] for parts in minima if shared in parts
        ]
        if uses > 1 and all(sharing):
            others = [minimum(parts) for parts in minima if shared not in parts]
            return maximum([minimum((shared, maximum(map(minimum, sharing)))), *others])
    return None


def _as_minimum(poly: Poly) -> list[Poly]:
    """List what it is the least of: z - c*max(x, y) == min(z - c*x, z - c*y), for c > 0."""
    for atom, c, rest in linear_atoms(poly):
        if isinstance(atom, Maximum) and c < 0:
            return [rest + option * c for option in atom.operands]
    return [poly]


def _one_test(outer: Choice) -> Poly | None:
    """(x if b else y) if a else y == x if a and b else y, whichever way either test is turned."""
    for a, nested, y in _both_ways(outer):
        inner = nested.lone_atom
        if isinstance(inner, Choice) and nested == from_atom(inner):
            for b, x, other in _both_ways(inner):
                if other == y:
                    both = all_of((a, b))
                    return choose(both, x, y) if a is outer.condition else choose(~both, y, x)
    return None


def _both_ways(choice: Choice) -> Iterator[tuple[Condition, Poly, Poly]]:
    yield choice.condition, choice.then, choice.otherwise
    yield ~choice.condition, choice.otherwise, choice.then
