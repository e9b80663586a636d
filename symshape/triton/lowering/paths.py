"""Puts an event's condition in the form that the prover does best with."""

from collections.abc import Iterable, Sequence

import symshape_solver as solver
from symshape_solver import FALSE, TRUE, Choice, Condition, Poly, all_of

from ..semantics.variables import Range, Read, Variables


def resolved(
    variables: Variables, index: Poly, when: Condition, names: Sequence[str]
) -> tuple[Poly, Condition]:
    """Add what is promised of the `names`, and remove the choices that `when` settles.

    Choices come from masked loads, and from division, whose result depends on signs.
    """
    parts = list(solver.conjuncts(when))
    promises = []  # each with where it holds, if that is not everywhere on the path
    for name in names:
        if isinstance(meaning := variables.meanings[name], Read) and variables.promises(name):
            premise = all_of(need for need in solver.conjuncts(meaning.when) if need not in parts)
            promises.append((premise, all_of(variables.promises(name))))
    plain = [part for part in parts if not _has_choice(solver.compounds_in((part,)))]
    if len(plain) < len(parts) or _has_choice(solver.compounds((index,))):
        ranges = ((solver.symbol(name), variables.meanings[name]) for name in names)
        running = (end for at, span in ranges if isinstance(span, Range) for end in span.holds(at))
        always = (promise for premise, promise in promises if premise is TRUE)
        known, settled = variables.known.assuming((*running, *plain, *always)), list(plain)
        for part in (part for part in parts if part not in plain):
            settled.append(known.reduced(part))
            known = known.assuming(settled[-1:])
        # The bounds know each promise's range, so they would take the promise itself for redundant.
        promises = [(known.reduced(premise), promise) for premise, promise in promises]
        if _has_choice(solver.compounds((index,))):
            index = known.rewritten(index)
        parts = [FALSE] if known.is_contradictory else settled
    return index, all_of(
        (*variables.equations(names), *parts, *(solver.implies(*p) for p in promises))
    )


def _has_choice(atoms: Iterable[object]) -> bool:
    return any(isinstance(atom, Choice) for atom in atoms)
