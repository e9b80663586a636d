"""Writes a condition as calls of `torch._check`, whose evaluation adds no guard."""

from collections.abc import Mapping

from symshape_solver import Condition, Relation, conjuncts

from .arrange import arrange
from .printer import to_python

_CALLS = {
    "min": "torch.sym_min",
    "max": "torch.sym_max",
    "next_power_of_2": "triton.next_power_of_2",
}


def as_checks(condition: Condition, symbols: Mapping[str, str]) -> list[str]:
    """`symbols` gives the code for each symbol that is not its own name."""
    return [f"torch._check({_without_branches(part, symbols)})" for part in conjuncts(condition)]


def _without_branches(condition: Condition, symbols: Mapping[str, str]) -> str:
    if isinstance(condition, Relation) or not condition.parts:
        return to_python(arrange(condition), symbols, _CALLS)
    operator = " & " if condition.op == "and" else " | "
    return operator.join(f"({_without_branches(part, symbols)})" for part in condition.parts)
