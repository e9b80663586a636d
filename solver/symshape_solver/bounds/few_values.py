"""Splits on a quotient of two sizes that grow in step, since it has only a few values.

`n//(n//4)` is 4, except at a few sizes below 16. Conditions that are full of such a quotient are
much smaller once it is a number, so it is split before they are learned.
"""

from collections.abc import Sequence
from functools import partial

from ..terms.atoms import Quotient, compounds_in
from ..terms.conditions import Condition, all_of, compare, conjuncts, map_relations
from ..terms.envelopes import proportion
from ..terms.poly import from_atom, symbol
from .cases import refuted_by_cases
from .learning import learn, learn_shared, simplest_first
from .rewriting import proves, rewrite, rewrite_relation, symbol_interval
from .table import Bounds

_BRANCHES = 200
_MAX_VALUES = 16
_MAX_SIZES = 32


def open_case(bounds: Bounds, conditions: Sequence[Condition]) -> Bounds | None:
    """Return a case in which the conditions may all hold. None proves that they never do.

    The first condition is the goal. With nothing to split, the one case is `bounds` itself.
    """
    pending, branches = [(bounds, conditions, _quotients(conditions))], 0
    while pending:
        branch, (goal, *facts), quotients = pending.pop()
        if branch is not bounds and _rules_out(branch, goal):
            continue
        if not (cases := _cases(branch, quotients)):
            if branch is bounds:
                return bounds
            rewritten = partial(map_relations, change=partial(rewrite_relation, branch))
            goal, facts = rewritten(goal), list(conjuncts(all_of(map(rewritten, facts))))
            if _is_refuted(branch := learn_shared(branch, simplest_first(facts)), goal):
                continue
            quotients = _quotients((goal, *facts))  # a product may have become a multiple
            cases = _cases(branch, quotients)
        if not cases or (branches := branches + len(cases)) > _BRANCHES:
            return branch
        learned = (learn_shared(branch, (case,)) for case in reversed(cases))
        pending += [(deeper, (goal, *facts), quotients) for deeper in learned]
    return None


def _rules_out(bounds: Bounds, goal: Condition) -> bool:
    return bounds.contradictory or proves(bounds, ~goal)


def _is_refuted(bounds: Bounds, goal: Condition) -> bool:
    if _rules_out(bounds, goal):
        return True
    bounds = learn(bounds, (goal,))
    return bounds.contradictory or refuted_by_cases(bounds, goal)


def _quotients(conditions: Sequence[Condition]) -> list[Quotient]:
    """List those of two sizes that grow in step, the innermost first."""
    found = (atom for atom in compounds_in(conditions) if isinstance(atom, Quotient))
    return [atom for atom in found if atom.divisor.terms and proportion(atom)]


def _cases(bounds: Bounds, quotients: list[Quotient]) -> Sequence[Condition]:
    """List conditions of which one must hold, if a quotient is left to split."""
    for atom in quotients:
        value = rewrite(bounds, from_atom(atom))
        low, high = bounds.interval(value)
        if isinstance(low, int) and high <= low + _MAX_VALUES:
            if sizes := _each_size(bounds, atom):
                return sizes
            if low < high:
                return compare(value, "==", low), compare(value, ">", low)
    return ()


def _each_size(bounds: Bounds, atom: Quotient) -> list[Condition]:
    """Where the quotient is above its limit its size is small, and all is simpler with a number."""
    name, *others = atom.symbols
    low, high = symbol_interval(bounds, name)
    if others or not 0 < high - low <= _MAX_SIZES:
        return []
    return [compare(symbol(name), "==", size) for size in range(int(low), int(high) + 1)]
