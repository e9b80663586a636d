"""Numeric bounds of a value: they close in from what is proved and from what is reached."""

from itertools import product
from math import inf

from ..bounds.intervals import End
from ..bounds.rewriting import rewrite
from ..bounds.table import Bounds
from ..budget import Attempt, Budget
from ..facts import Facts
from ..prover import admissible_point, satisfy
from ..stages import Effort
from ..terms.conditions import compare
from ..terms.poly import Point, Poly, constant
from .probes import FAR, Probes

_MAX_TIGHTENINGS = 20
_MAX_UNDECIDED = 2  # such a question takes the longest, and its neighbours mostly fare no better
_SHARE_OF_A_QUESTION = 0.1  # of the budget
_MAX_VARYING = 6  # a box has 2**n corners


def value_range(facts: Facts, poly: Poly, budget: Budget) -> tuple[int | None, int | None]:
    """Return sound bounds, with None for an end that is unbounded or unknown."""
    if not poly.terms:
        return poly.constant, poly.constant
    start = admissible_point(facts, budget).point
    probes = None if start is None else Probes(facts, poly.symbols, [start])
    low, negated_high = (_lower_bound(facts, p, probes, budget) for p in (poly, -poly))
    return low, None if negated_high is None else -negated_high


def _lower_bound(facts: Facts, poly: Poly, probes: Probes | None, budget: Budget) -> int | None:
    with Attempt(budget):
        bounds = facts.bounds
        rewritten = rewrite(bounds, poly)
        low = max(bounds.lower(form) for form in {poly, rewritten})
        if probes is not None:
            reached = probes.least(poly, max(low, -FAR))
            if low < reached:
                box = Bounds({name: probes.span(name) for name in poly.symbols})
                low = max(low, box.lower(poly), _least_corner(bounds, rewritten))
            if low > -inf or reached > -FAR:
                low = _tightened(facts, poly, low, reached, budget)
        return None if low == -inf else constant(int(low)).checked().constant
    return None


def _least_corner(bounds: Bounds, poly: Poly) -> End:
    """A polynomial that is linear in each atom is least at a corner of their box."""
    spans = {atom: bounds.monomial_interval((atom,)) for atom in poly.atoms()}
    is_finite = all(-inf < low and high < inf for low, high in spans.values())
    has_powers = any(len(set(monomial)) < len(monomial) for monomial, _ in poly.terms)
    if has_powers or not is_finite or len(spans) > _MAX_VARYING:
        return -inf
    corners = (zip(spans, map(int, ends), strict=True) for ends in product(*spans.values()))
    return min(poly.evaluate(Point(corner)) for corner in corners)


def _tightened(facts: Facts, poly: Poly, low: End, high: int, budget: Budget) -> End:
    """Raise a proved `low` toward `high`, which no lower bound can exceed."""
    # z3 is worth asking for a bound, but not for a better one.
    effort = Effort.CHEAP if low > -inf else Effort.FULL
    undecided = 0
    for attempt in range(_MAX_TIGHTENINGS):
        if low >= high or undecided == _MAX_UNDECIDED or budget.spent:
            break
        # One end is usually right already, so try both before any value between them.
        if attempt == 0:
            trial = high
        elif low == -inf:
            trial = min(high, 0) - FAR
        elif attempt == 1:
            trial = int(low) + 1
        else:
            trial = max(high - 4 ** (attempt - 2) + 1, (int(low) + high + 1) // 2)
        share = Budget(min(budget.timeout_ms * _SHARE_OF_A_QUESTION, budget.left_ms))
        below = satisfy(facts, compare(poly, "<", trial), share, effort, small=False)
        if below.status == "unsat":
            low = trial
        elif attempt and low == -inf:
            break
        elif below.point is None:
            high, undecided = trial - 1, undecided + 1
        else:
            high = poly.evaluate(below.point)
    return low
