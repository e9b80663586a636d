"""Refutes a goal by cases: it splits an `or`, a maximum, a conditional or a quotient.

`max(a, b) + min(a, b) != a + b` splits into `a >= b` and `b >= a`. Once either is learned, the goal
is `0 != 0`.
"""

from ..terms.arithmetic import remainder
from ..terms.atoms import Choice, Maximum, Quotient, compounds, compounds_in
from ..terms.bit_atoms import BitAnd, Exponential, NextPower
from ..terms.conditions import Condition, Junction, all_of, compare, conjuncts, relations
from ..terms.poly import from_atom
from .learning import learn
from .rewriting import rebuild, reduce, rewrite
from .table import Bounds

_BRANCHES = 24
_MAX_RESIDUES = 6
_MAX_OPERAND_VALUES = 8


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
    return _residues(bounds, goal) or _small_operand(bounds, goal)


def _small_operand(bounds: Bounds, goal: Condition) -> tuple[Condition, ...] | None:
    """`x >> k` and `x & k` are linear once k is a number, and so is a product with a power."""
    for atom in compounds(rewrite(bounds, relation.poly) for relation in relations(goal)):
        if isinstance(atom, NextPower):
            low, high = bounds.monomial_interval((atom,))
            if high <= max(low, 1) * 2**_MAX_OPERAND_VALUES:
                is_larger = atom.reaches(int(low).bit_length())
                return ~is_larger, is_larger
        for operand in atom.operands if isinstance(atom, Exponential | BitAnd) else ():
            low, high = bounds.tight_interval(operand)
            if high - low < _MAX_OPERAND_VALUES:
                return tuple(compare(operand, "==", x) for x in range(int(low), int(high) + 1))
    return None


def _residues(bounds: Bounds, goal: Condition) -> tuple[Condition, ...] | None:
    """`n*(n + 1)//2` loses its rounding once n is even or odd."""
    for atom in compounds(rewrite(bounds, relation.poly) for relation in relations(goal)):
        if isinstance(atom, Quotient) and not atom.divisor.terms:
            factors = [f for monomial, _ in atom.numerator.terms if monomial[1:] for f in monomial]
            if factors and 1 < atom.divisor.constant <= _MAX_RESIDUES:
                rest = remainder(from_atom(factors[0]), atom.divisor)
                return tuple(compare(rest, "==", r) for r in range(atom.divisor.constant))
    return None
