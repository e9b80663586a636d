"""Where Python could evaluate a normal form with no zero divisor and no negative exponent.

The prover's atoms are total, so whoever asks it about Python's operators adds these conditions.
"""

from collections.abc import Iterable
from functools import lru_cache

from .atoms import Choice, Compound, Quotient
from .bit_atoms import Exponential
from .conditions import (
    TRUE,
    Condition,
    Connective,
    Relation,
    all_of,
    implies,
    join,
    nonnegative,
    nonzero,
)
from .poly import Poly


def defined(value: Poly | Condition) -> Condition:
    if isinstance(value, Poly):
        return all_of(_atom_defined(a) for a in value.atoms() if isinstance(a, Compound))
    if isinstance(value, Relation):
        return defined(value.poly)
    return short_circuit(value.op, [(part, defined(part)) for part in value.parts])


def short_circuit(op: Connective, parts: Iterable[tuple[Condition, Condition]]) -> Condition:
    """Where `a op b op ...` is defined, given each part and where that part is defined."""
    needs: list[Condition] = []
    earlier: list[Condition] = []
    for part, need in parts:
        if need is not TRUE:
            so_far = join(op, earlier)
            needs.append(implies(so_far if op == "and" else ~so_far, need))
        earlier.append(part)
    return all_of(needs)


def branches(test: Condition, then_needs: Condition, otherwise_needs: Condition) -> Condition:
    """Where the branch that `test` selects is defined."""
    return all_of((implies(test, then_needs), implies(~test, otherwise_needs)))


@lru_cache(maxsize=4096)
def _atom_defined(atom: Compound) -> Condition:
    if isinstance(atom, Choice):
        taken = branches(atom.condition, defined(atom.then), defined(atom.otherwise))
        return all_of((defined(atom.condition), taken))
    own: Condition = TRUE
    if isinstance(atom, Quotient):
        own = nonzero(atom.divisor)
    elif isinstance(atom, Exponential):
        own = nonnegative(atom.operand)
    return all_of((*map(defined, atom.operands), own))
