"""Drops the clauses of a layout's condition that another clause implies.

Each dimension adds a clause, and an outer one often covers those inside it. With sizes from 1,
`(w == 1 or c == 1) and (h == 1 or c == 1) and (c == 1 or h*w == 1)` is its last clause alone.
"""

from symshape_solver import (
    TRUE,
    Budget,
    Condition,
    Facts,
    Relation,
    all_of,
    any_of,
    conjuncts,
    defined,
    entails,
    simplify_condition,
)

_MAX_CLAUSES = 8  # The pairs are tried.


def without_implied_clauses(facts: Facts, condition: Condition, budget: Budget) -> Condition:
    """The result is equivalent wherever the facts hold, since each step is proved."""
    if isinstance(condition, Relation) or not condition.parts or budget.spent:
        return condition
    *earlier, last = condition.parts
    if condition.op == "and":
        return _thinned(facts, condition, budget) if _is_candidate(condition) else condition
    if not (_is_candidate(last) and defined(condition) is TRUE):
        return condition
    # In "empty, or packed", the clauses count only where no size is 0.
    facts = facts.assuming(~part for part in earlier)
    last = simplify_condition(facts, last, budget, cheaply=True)
    return any_of((*earlier, _thinned(facts, last, budget)))


def _is_candidate(condition: Condition) -> bool:
    """A part that keeps a later one from dividing by zero would have to stay."""
    clauses = conjuncts(condition)
    choices = sum(not isinstance(clause, Relation) for clause in clauses)
    return choices > 1 and len(clauses) <= _MAX_CLAUSES and defined(condition) is TRUE


def _thinned(facts: Facts, condition: Condition, budget: Budget) -> Condition:
    kept = list(conjuncts(condition))
    for clause in tuple(kept):
        if any(other is not clause and _implies(facts, other, clause, budget) for other in kept):
            kept.remove(clause)
    return all_of(kept)


def _implies(facts: Facts, stronger: Condition, weaker: Condition, budget: Budget) -> bool:
    """Only likely pairs go to the prover: those in which `weaker` has no symbol of its own."""
    if isinstance(stronger, Relation) or isinstance(weaker, Relation):
        return False
    if not weaker.symbols <= stronger.symbols:
        return False
    own = [part for part in stronger.parts if part not in weaker.parts]
    return all(entails(facts.assuming((part,)), weaker, budget, cheaply=True) for part in own)
