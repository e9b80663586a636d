"""Refute facts by cases: split an `or`, a maximum or a conditional, and learn each branch."""

from .atoms import Choice, Maximum, compounds_in
from .bounds import Bounds
from .conditions import Condition, Junction, all_of, compare, conjuncts
from .learning import learn
from .rewriting import rebuild, reduce, rewrite

_BRANCHES = 24


def refuted_by_cases(bounds: Bounds, goal: Condition) -> bool:
    """True proves that no point satisfies the goal, given bounds that have learned it."""
    pending = [bounds]
    branches = 0
    while pending:
        branch = pending.pop()
        cases = _cases(branch, goal)
        if cases is None or (branches := branches + len(cases)) > _BRANCHES:
            return False
        learned = (learn(branch, (case, goal)) for case in cases)
        pending.extend(deeper for deeper in learned if not deeper.contradictory)
    return True


def _cases(bounds: Bounds, goal: Condition) -> tuple[Condition, ...] | None:
    """Conditions of which one must hold, if the goal has anything left to split."""
    for part in conjuncts(reduce(bounds, goal)):
        if isinstance(part, Junction):
            return part.parts
    for atom in compounds_in((goal,)):
        if isinstance(atom, Maximum | Choice):
            for left in rebuild(bounds, atom, lambda operand: rewrite(bounds, operand)).atoms():
                if isinstance(left, Choice):
                    return left.condition, ~left.condition
                if isinstance(left, Maximum):
                    options = left.operands
                    return tuple(all_of(compare(a, ">=", b) for b in options) for a in options)
    return None
