"""Rewrites polynomials and decides conditions with what the bounds know.

Given `0 <= j < ld`, `(i*ld + j)//ld` is `i`, and `max(j, ld)` is `ld`.

Every result has its input's value at each point that satisfies the facts.
"""

from collections.abc import Callable, Iterator
from functools import partial
from math import gcd

from ..budget import checkpoint
from ..terms.arithmetic import choose, floor_divide, maximum, merge_nested_quotient
from ..terms.atoms import Choice, Compound, Maximum, Quotient
from ..terms.bit_atoms import BitAtom, Exponential
from ..terms.conditions import FALSE, TRUE, Condition, Relation, compare, join, truth_at
from ..terms.digits import split_digits
from ..terms.factors import content, divide, primitive
from ..terms.poly import ONE, ZERO, Atom, Poly, constant, from_atom, symbol
from .bit_rules import factored_power, reduced_bits
from .intervals import Interval, intersection
from .signs import USUAL_STEPS, difficulty, is_nonnegative
from .table import Bounds

_MAX_OPTIONS_COMPARED = 12
_RULE_STEPS = 3
_LOW_DIFFICULTY = 12


def proves(bounds: Bounds, condition: Condition) -> bool:
    """True is a proof."""
    if proves_by_interval(bounds, condition):
        return True
    for sample in bounds.samples:
        if truth_at(condition, sample) is False:
            return False
    if not isinstance(condition, Relation):
        quantifier = all if condition.op == "and" else any
        return quantifier(proves(bounds, part) for part in condition.parts)
    op, poly = condition
    if op == ">=" and _has_remainder(poly) and is_nonnegative(bounds, poly, 1):
        return True  # as for `x % y < y`, whatever x and y may be rewritten to
    rewritten = rewrite_relation(bounds, condition)
    if isinstance(rewritten, Relation):
        steps = USUAL_STEPS + len(bounds.inequalities)  # enough to walk a chain of all the facts
        return proves_as_written(bounds, rewritten, steps)
    return rewritten is TRUE


def _has_remainder(poly: Poly) -> bool:
    return any(isinstance(m[-1], Quotient) and m[-1].divisor.terms for m, _ in poly.terms)


def proves_as_written(bounds: Bounds, relation: Relation, steps: int = USUAL_STEPS) -> bool:
    checkpoint()
    op, poly = relation
    if op == ">=":
        return is_nonnegative(bounds, poly, steps)
    if relation in bounds.known:
        return True
    if op == "==":
        return all(is_nonnegative(bounds, side, steps) for side in (poly, -poly))
    return any(is_nonnegative(bounds, side - 1, steps) for side in (poly, -poly))


def proves_by_interval(bounds: Bounds, condition: Condition) -> bool:
    return truth_by_interval(bounds, condition) is True


def truth_by_interval(bounds: Bounds, condition: Condition) -> bool | None:
    """Return None unless interval arithmetic settles it."""
    if not isinstance(condition, Relation):
        decisive = condition.op == "or"
        result: bool | None = not decisive
        for part in condition.parts:
            if (truth := truth_by_interval(bounds, part)) is decisive:
                return decisive
            result = None if truth is None else result
        return result
    op, poly = condition
    try:
        low, high = bounds.interval(poly)
    except OverflowError:
        return None
    if op == ">=":
        return True if low >= 0 else False if high < 0 else None
    return op == "!=" if low > 0 or high < 0 else op == "==" if low == high else None


def reduce(bounds: Bounds, condition: Condition) -> Condition:
    """The condition rewritten, and without the relations that the bounds decide."""

    def decided(relation: Relation) -> Condition:
        rewritten = rewrite_relation(bounds, relation)
        if not isinstance(rewritten, Relation):
            return rewritten
        if proves_as_written(bounds, rewritten):
            return TRUE
        return FALSE if proves_as_written(bounds, ~rewritten) else rewritten

    if isinstance(condition, Relation):
        return decided(condition)
    if proves_by_interval(bounds, condition):
        return TRUE
    return join(condition.op, (reduce(bounds, part) for part in condition.parts))


def rewrite_relation(bounds: Bounds, relation: Relation) -> Condition:
    poly = rewrite(bounds, relation.poly)
    normal = relation if poly is relation.poly else compare(poly, relation.op, 0)
    return cancel_factors(bounds, normal) if isinstance(normal, Relation) else normal


def cancel_factors(bounds: Bounds, relation: Relation) -> Condition:
    """k*x compares with 0 as x does, for k > 0."""
    op, (terms, offset) = relation
    if offset and (op, offset) != (">=", -1):  # k*x - 1 >= 0 is k*x > 0
        return relation
    shared = terms[0][0]
    poly = Poly(terms, 0)
    for atom in shared:
        if bounds.monomial_interval((atom,))[0] > 0:
            cofactor, rest = poly.split(atom)
            if rest == ZERO:
                poly = cofactor
    return relation if poly.terms is terms else compare(poly + offset, op, 0)


def rewrite(bounds: Bounds, poly: Poly) -> Poly:
    return poly.replace(partial(_rewritten_atom, bounds))


def symbol_interval(bounds: Bounds, name: str) -> Interval:
    """Bound a symbol, also by the value that an equation has given it."""
    own = bounds.interval(symbol(name))
    if name not in bounds.values:
        return own
    return intersection(own, bounds.interval(rewrite(bounds, symbol(name))))


def _rewritten_atom(bounds: Bounds, atom: Atom) -> Poly | None:
    memo = bounds.rewrite_memo
    if atom in memo:
        return memo[atom]
    value = bounds.values.get(atom)
    if value is None:
        low, high = bounds.monomial_interval((atom,))
        if low == high:
            value = constant(int(low))
        elif isinstance(atom, Compound):
            value = rebuild(bounds, atom, lambda operand: rewrite(bounds, operand))
            if isinstance(atom, Exponential):
                value = value.replace(partial(factored_power, bounds))
            value = None if value == from_atom(atom) else value.replace(bounds.values.get)
    memo[atom] = value
    return value


def rebuild(bounds: Bounds, atom: Compound, changed: Callable[[Poly], Poly]) -> Poly:
    """The atom on changed operands, reduced by the rules whose conditions the bounds prove."""
    match atom:
        case Quotient():
            numerator = changed(atom.numerator)
            if numerator is atom.numerator and not atom.divisor.terms and numerator.lone_atom:
                return from_atom(atom)  # no rule can say more than its interval does
            return _quotient(bounds, numerator, changed(atom.divisor))
        case Maximum():
            return _maximum(bounds, [changed(option) for option in atom.operands])
        case BitAtom():
            operands = [changed(operand) for operand in atom.operands]
            return reduced_bits(atom, operands, partial(_is_plainly_nonnegative, bounds))
    assert isinstance(atom, Choice)
    return choose(reduce(bounds, atom.condition), changed(atom.then), changed(atom.otherwise))


def _is_plainly_nonnegative(bounds: Bounds, poly: Poly) -> bool:
    """Most rules do not apply, so the search is short, and shorter if no sample can prune it."""
    is_cheap = bounds.samples or difficulty(poly) < _LOW_DIFFICULTY
    return is_nonnegative(bounds, poly, _RULE_STEPS if is_cheap else 1)


def _maximum(bounds: Bounds, options: list[Poly]) -> Poly:
    """max(x, y) == x, for x >= y."""
    if len(options) > _MAX_OPTIONS_COMPARED:
        return maximum(options)
    kept: list[Poly] = []
    for at, option in enumerate(options):
        if not any(
            _is_plainly_nonnegative(bounds, rival - option) for rival in options[at + 1 :] + kept
        ):
            kept.append(option)
    return maximum(kept)


def _quotient(bounds: Bounds, numerator: Poly, divisor: Poly) -> Poly:
    if not _is_plainly_nonnegative(bounds, divisor - 1):
        if _is_plainly_nonnegative(bounds, -divisor - 1):
            return _reduced_quotient(bounds, -numerator, -divisor)
        if divisor.terms and compare(divisor, "!=", 0) not in bounds.known:
            # The normal form's rules would change its value where the divisor is 0.
            return from_atom(Quotient(numerator, divisor))
        return floor_divide(numerator, divisor)
    return _reduced_quotient(bounds, numerator, divisor)


def _reduced_quotient(bounds: Bounds, numerator: Poly, divisor: Poly) -> Poly:
    """The divisor must be positive."""
    if numerator.terms or divisor.terms:
        for radix in _radices(numerator, divisor):
            # (g*x + r)//(g*d) == x//d, for 0 <= r < g
            if digits := split_digits(numerator, radix, partial(_is_plainly_nonnegative, bounds)):
                return _reduced_quotient(bounds, digits[0], divide(divisor, radix)[0])
    if divisor.terms:
        if merged := merge_nested_quotient(numerator, divisor):
            return merged
        if numerator.terms and numerator.terms[-1][1] < 0:  # x//d == -1 - (-1 - x)//d
            return -floor_divide(-numerator - 1, divisor) - 1
    return floor_divide(numerator, divisor)


def _radices(numerator: Poly, divisor: Poly) -> Iterator[Poly]:
    """Factors of the divisor, other than 1, that some of the numerator's terms may share."""
    if not divisor.terms:
        shared = {gcd(c, divisor.constant) for _, c in numerator.terms} | {divisor.constant}
        yield from map(constant, sorted(shared - {1}, reverse=True))
        return
    factors = [content(divisor, Poly((term,), 0)) for term in numerator.terms]
    parts = (part for part in (primitive(divisor), *factors) if part != ONE)
    yield from dict.fromkeys((divisor, *(p for p in parts if divide(numerator, p)[0].terms)))
