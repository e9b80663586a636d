"""Simplifies an expression by what it costs as printed, so that no result is larger than its input.

The solver simplifies the normal form, which is expanded. That can undo a factoring that the user
had found, so each result is compared with the input, and a tree may be simplified in parts instead.
"""

import re
from functools import lru_cache
from typing import overload

import symshape_solver as solver
from symshape_solver import Attempt, Budget, Condition, Cost, Facts, Poly, is_within

from . import normalise
from .arrange import arrange
from .printer import to_python
from .tree import Tree

_CALLS = frozenset(("min", "max", "abs", "if", "next_power_of_2"))
_COSTLY = frozenset(("//", "%", *_CALLS))
_COSTLY_AS_TYPED = re.compile(r"/+|%|\bif\b|\b(?!(?:and|or|not|else)\b)\w+\s*\(")


@lru_cache(maxsize=4096)
def cost(tree: Tree) -> Cost:
    """Count the divisions, extrema and conditionals, and then all the operators and symbols."""
    costly, size = int(tree.op in _COSTLY), 0
    for at, arg in enumerate(tree.args):
        inner = cost(arg)
        is_subtracted = at > 0 and tree.op == "+" and arg.op == "neg"
        costly, size = costly + inner[0], size + inner[1] - is_subtracted
    if not tree.args:
        return 0, int(tree.op == "name")
    return costly, size + (1 if tree.op in _CALLS else max(1, len(tree.args) - 1))


@overload
def shortest_form(facts: Facts, value: Poly, budget: Budget) -> Poly: ...
@overload
def shortest_form(facts: Facts, value: Condition, budget: Budget) -> Condition: ...
def shortest_form(facts: Facts, value: Poly | Condition, budget: Budget) -> Poly | Condition:
    """Return an equal normal form that prints no larger."""
    simpler = _simplified(facts, value, budget)
    with Attempt():
        if simpler != value and is_within(_printed_cost(simpler), _printed_cost(value)):
            return simpler
    return value


def shortest_tree(facts: Facts, tree: Tree, budget: Budget) -> tuple[Tree, Poly]:
    """Return an equal tree that is no larger, and the simplest normal form of its value."""
    read = normalise.condition if tree.is_condition else normalise.integer
    simpler = _simplified(facts, read(tree)[0], budget)
    value = simpler if isinstance(simpler, Poly) else solver.indicator(simpler)
    with Attempt():
        whole = arrange(simpler)
        if cost(whole) == cost(tree):
            return min((tree, whole), key=lambda form: len(to_python(form))), value
        if is_within(cost(whole), cost(tree)):
            return whole, value
        if cost(whole)[0] < cost(tree)[0]:  # something can go, but expanding hid the gain
            return Tree(tree.op, *[_part(facts, arg, budget) for arg in tree.args]), value
    return tree, value


def shortest_text(typed: str, tree: Tree) -> str:
    """Print a tree that equals the typed text, unless that text is both cheaper and shorter.

    Python has no short spelling of C's division, so `truncdiv(p, 2)` stays as it is.
    """
    printed = to_python(tree)
    is_cheaper = len(_COSTLY_AS_TYPED.findall(typed)) < cost(tree)[0]
    return typed.strip() if is_cheaper and len(typed.strip()) < len(printed) else printed


def _part(facts: Facts, tree: Tree, budget: Budget) -> Tree:
    return shortest_tree(facts, tree, budget)[0] if cost(tree)[0] and not budget.spent else tree


def _simplified(facts: Facts, value: Poly | Condition, budget: Budget) -> Poly | Condition:
    if isinstance(value, Poly):
        return solver.simplify(facts, value, budget, measure=_printed_cost)
    return solver.simplify_condition(facts, value, budget, measure=_printed_cost)


def _printed_cost(value: Poly | Condition) -> Cost:
    return cost(arrange(value))
