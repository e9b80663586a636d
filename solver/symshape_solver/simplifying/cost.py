"""What makes one form simpler than another."""

from collections.abc import Callable

from ..terms.atoms import compounds, compounds_in
from ..terms.conditions import Condition, Relation
from ..terms.poly import Poly

# How many divisions, extrema and conditionals a form has, and then how large it is in all.
Cost = tuple[int, int]
Measure = Callable[[Poly | Condition], Cost]


def complexity(value: Poly | Condition) -> Cost:
    """Count its compound atoms, and then its factors."""
    if isinstance(value, Poly):
        return len(compounds((value,))), sum(len(monomial) for monomial, _ in value.terms)
    if isinstance(value, Relation):
        return complexity(value.poly)
    return len(compounds_in((value,))), value.size


def is_within(cost: Cost, limit: Cost) -> bool:
    """Tell whether neither count is above the limit's."""
    return cost[0] <= limit[0] and cost[1] <= limit[1]
