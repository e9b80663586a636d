"""Proves that a polynomial is at least 0 by replacing its atoms with their symbolic bounds.

To show `n - 8*(n//8) >= 0`, take the quotient's own bound `n - 8*q >= 0` and cancel q: what is left
is `0 >= 0`. Each step leaves a goal that implies the one before, as in Fourier-Motzkin elimination,
but only the most promising goals are followed, for a fixed number of steps. A goal that is much
harder than the first is dropped, since nearly no proof passes through one.
"""

from collections.abc import Iterator
from heapq import heappop, heappush
from math import inf

from ..budget import checkpoint
from ..terms.atoms import Maximum, Quotient
from ..terms.bit_atoms import BitAtom
from ..terms.factors import exact_quotient
from ..terms.poly import Atom, Poly, from_atom
from .bit_facts import facts_on_bits, is_multiple
from .table import Bounds

USUAL_STEPS = 10
_MAX_FACTS_AN_ATOM = 12
_MAX_ATOMS_A_GOAL = 32


def is_nonnegative(bounds: Bounds, poly: Poly, steps: int = USUAL_STEPS) -> bool:
    """True is a proof."""
    low, high = bounds.interval(poly)
    if low >= 0:
        return True
    if high < 0 or bounds.fails_at_a_sample(poly):
        return False
    if bounds.unrounded_lower(poly) >= 0 or bounds.shifted_lower(poly) >= 0:
        return True
    if _is_unbounded_below(bounds, poly):
        return False
    queue, hardest = [(0, 0, poly)], difficulty(poly) * 5 // 4 + 2
    easiest = {poly.terms: poly.constant}
    for step in range(steps):
        if not queue or (step == 1 and bounds.fails_at_an_extreme(poly)):
            break
        for goal in _stronger_goals(bounds, heappop(queue)[2]):
            checkpoint()
            if goal.terms:
                goal = goal.shrunk(goal.step)
            if goal.constant <= easiest.get(goal.terms, goal.constant - 1):
                continue
            easiest[goal.terms] = goal.constant
            if bounds.fails_at_a_sample(goal):
                continue
            if (size := difficulty(goal)) > hardest:
                if bounds.interval(goal)[0] >= 0:
                    return True
            elif bounds.lower(goal) >= 0:
                return True
            else:
                heappush(queue, (size, -step, goal))
    return False


def _is_unbounded_below(bounds: Bounds, goal: Poly) -> bool:
    """It is if it has a linear term in an unbounded symbol that no fact or other term has."""
    for monomial, c in goal.terms:
        atom = monomial[0]
        if len(monomial) > 1 or atom.depth or atom in bounds.mentions:
            continue
        if abs(bounds.monomial_interval(monomial)[c < 0]) == inf:
            return not any(atom in a.symbols for m, _ in goal.terms if m != monomial for a in m)
    return False


def _stronger_goals(bounds: Bounds, goal: Poly) -> Iterator[Poly]:
    for atom in sorted(goal.atoms(), reverse=True)[:_MAX_ATOMS_A_GOAL]:
        if not atom.depth and atom not in bounds.inequalities:
            continue
        slope = goal.split(atom)[0]
        if bounds.lower(slope) >= 0:
            sign = 1
        elif bounds.lower(slope := -slope) >= 0:
            sign = -1
        else:
            continue
        for fact, weight in _bounds_on(bounds, atom, sign):
            yield _cancel(goal, slope, fact, weight)


def _bounds_on(bounds: Bounds, atom: Atom, sign: int) -> list[tuple[Poly, Poly]]:
    """List the facts in which `sign*atom` has a positive weight, each with that weight."""
    found = bounds.sign_memo.get((atom, sign))
    if found is None:
        weighted = ((fact, fact.split(atom)[0] * sign) for fact in _facts_on(bounds, atom))
        found = [(fact, weight) for fact, weight in weighted if bounds.interval(weight)[0] >= 1]
        bounds.sign_memo[atom, sign] = found
    return found


def _cancel(goal: Poly, slope: Poly, fact: Poly, weight: Poly) -> Poly:
    """If `w*goal - s*fact > -w`, with fact >= 0, s >= 0 and w >= 1, then goal > -1."""
    if weight.terms and (times := exact_quotient(slope, weight)) is not None:
        return goal - times * fact
    return weight * goal - slope * fact + weight - 1


def _facts_on(bounds: Bounds, atom: Atom) -> Iterator[Poly]:
    """Polynomials that are at least 0 and have the atom as a factor of some term."""
    if isinstance(atom, Quotient):
        low, high = bounds.interval(atom.divisor)
        if low > 0 or high < 0:
            sign = 1 if low > 0 else -1
            remainder = (atom.numerator - atom.divisor * from_atom(atom)) * sign
            yield remainder
            yield atom.divisor * sign - 1 - remainder
            if is_multiple(bounds, *atom.operands):
                yield -remainder
        if atom.divisor.terms and bounds.interval(atom.numerator)[0] >= 0:
            yield atom.numerator - from_atom(atom)
    elif isinstance(atom, Maximum):
        for option in atom.operands:
            yield from_atom(atom) - option
    elif isinstance(atom, BitAtom):
        yield from facts_on_bits(bounds, atom)
    yield from bounds.inequalities.get(atom, ())[-_MAX_FACTS_AN_ATOM:]
    if atom.depth:
        low, high = bounds.monomial_interval((atom,))
        if isinstance(low, int):
            yield from_atom(atom) - low
        if isinstance(high, int):
            yield -from_atom(atom) + high


def difficulty(goal: Poly) -> int:
    """Count the factors, with more weight for those that are nested."""
    return sum([1 + 2 * atom.depth for monomial, _ in goal.terms for atom in monomial])
