"""Shorter forms of the conditions that users read: guards, layout properties and aliasing."""

from __future__ import annotations

from math import isfinite
from typing import TYPE_CHECKING

from symshape_solver import (
    FALSE,
    TRUE,
    Budget,
    Condition,
    Point,
    Relation,
    compare,
    complexity,
    implies,
    join,
    symbol,
)

if TYPE_CHECKING:
    from .knowledge import Knowledge

_MAX_SIZE, _MAX_COMPOUNDS = 16, 3
_FAR = 1 << 24  # no threshold is looked for beyond this


def shortened(known: Knowledge, condition: Condition) -> Condition:
    """Equivalent under the facts. Each part is read where the others leave the answer open.

    `a or (b and (a or c))` is `a or (b and c)`, and for sizes `n == 1 or n*m == 1` is `n == 1`.
    """
    if isinstance(condition, Relation):
        return _as_threshold(known, condition)
    compounds, size = complexity(condition)
    if compounds > _MAX_COMPOUNDS or size > _MAX_SIZE:  # slow to shorten, and unreadable anyway
        return condition
    parts = [_as_threshold(known, p) if isinstance(p, Relation) else p for p in condition.parts]
    for at in reversed(range(len(parts))):
        others = join(condition.op, parts[:at] + parts[at + 1 :])
        there = known.given(~others if condition.op == "or" else others)
        if there is None:
            return TRUE if condition.op == "or" else FALSE
        part = there.settle(parts[at])
        parts[at] = part if isinstance(part, Relation) else shortened(there, part)
    return join(condition.op, parts)


def _as_threshold(known: Knowledge, relation: Relation) -> Condition:
    """`min(3, n) == 3` is `n >= 3`. Bisection guesses where it turns, and the prover confirms."""
    if len(relation.symbols) != 1 or complexity(relation) <= (0, 1):
        return relation
    (name,) = relation.symbols
    start = known.facts.reasoner(Budget()).lower_bound(symbol(name))
    end = known.facts.ranges[name][1]
    if not isfinite(start):
        return relation
    low, high = int(start), int(min(end, start + _FAR))
    at_first = relation.evaluate(Point({name: low}))
    if relation.evaluate(Point({name: high})) == at_first:
        return relation
    while high - low > 1:
        middle = (low + high) // 2
        if relation.evaluate(Point({name: middle})) == at_first:
            low = middle
        else:
            high = middle
    guess = compare(symbol(name), ("==" if low == start else "<=") if at_first else ">", low)
    same = known.proves(implies(guess, relation)) and known.proves(implies(relation, guess))
    return guess if same else relation
