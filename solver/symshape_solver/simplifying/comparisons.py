"""Other spellings of a condition, which hold wherever the bounds do."""

from collections.abc import Iterator
from itertools import combinations

from ..bounds.rewriting import proves
from ..bounds.table import Bounds, span_key
from ..terms.atoms import Choice, Maximum, Quotient
from ..terms.conditions import Condition, Relation, all_of, any_of, compare, join, nonnegative
from ..terms.poly import Atom, Point, Poly, symbol
from .identities import linear_atoms

_SUM = "sum"  # stands for the terms that two relations share


def opened(relation: Relation, bounds: Bounds) -> Iterator[Condition]:
    """Yield equivalents in which one atom has given way to its operands."""
    op, poly = relation
    for atom, c, rest in linear_atoms(poly):
        if isinstance(atom, Choice):
            then, otherwise = (compare(x * c + rest, op, 0) for x in (atom.then, atom.otherwise))
            yield any_of((all_of((atom.condition, then)), all_of((~atom.condition, otherwise))))
        elif (above := _at_least_zero(atom, c, rest, bounds)) is not None:
            if op == ">=":
                yield above
            elif (below := _at_least_zero(atom, -c, -rest, bounds)) is not None:
                equal = all_of((above, below))
                yield equal if op == "==" else ~equal


def _at_least_zero(atom: Atom, c: int, rest: Poly, bounds: Bounds) -> Condition | None:
    """Spell `c*atom + rest >= 0` without the atom."""
    if isinstance(atom, Maximum):  # max(x, y) >= k is x >= k or y >= k
        parts = (nonnegative(option * c + rest) for option in atom.operands)
        return any_of(parts) if c > 0 else all_of(parts)
    if isinstance(atom, Quotient) and abs(c) == 1:
        x, d = atom.operands
        if proves(bounds, compare(d, ">", 0)):  # x//d >= k is x >= k*d, for d > 0
            return compare(x, ">=", -rest * d) if c > 0 else compare(x, "<", (rest + 1) * d)
    return None


def merged(condition: Condition) -> Condition:
    """Join the relations on the same terms, where one can stand for two: `p < q or p == q`."""
    if isinstance(condition, Relation):
        return condition
    parts = condition.parts
    for (i, a), (j, b) in combinations(enumerate(parts), 2):
        if (both := _as_one(a, b, condition.op == "and")) is not None:
            fewer = (*parts[:i], both, *parts[i + 1 : j], *parts[j + 1 :])
            return merged(join(condition.op, fewer))
    return condition


def _as_one(a: Condition, b: Condition, conjoined: bool) -> Condition | None:
    """Both depend on one integer, and change their truth only beside a threshold of theirs.

    So does each candidate, and to agree at those few values is to agree at all of them.
    """
    if not (isinstance(a, Relation) and isinstance(b, Relation)):
        return None
    (terms, sign), (other_terms, other_sign) = span_key(a.poly), span_key(b.poly)
    if terms != other_terms:
        return None
    thresholds = (-a.poly.constant * sign, -b.poly.constant * other_sign)
    points = [Point({_SUM: k + step}) for k in thresholds for step in range(-2, 3)]
    pair = [
        compare(symbol(_SUM) * s + r.poly.constant, r.op, 0)
        for r, s in ((a, sign), (b, other_sign))
    ]
    whole = all_of(pair) if conjoined else any_of(pair)
    wanted = [whole.evaluate(point) for point in points]
    for k in [k + step for k in thresholds for step in (-1, 0, 1)]:
        for op in (">=", "<=", "==", "!="):
            if [compare(symbol(_SUM), op, k).evaluate(point) for point in points] == wanted:
                return compare(Poly(terms, 0), op, k)
    return None
