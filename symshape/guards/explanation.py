"""Says why `minimize` dropped a guard, and which guards leave no point."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import FALSE, Budget, Facts, Interval

from .guard import Guard


class DroppedGuard(NamedTuple):
    """The guard holds wherever the ranges do, with the guards and assumptions in `implied_by`."""

    guard: Guard
    implied_by: tuple[Guard, ...]

    def __str__(self) -> str:
        reasons = " and ".join(f"`{reason.condition}`" for reason in self.implied_by)
        return f"`{self.guard.condition}` follows from {reasons or 'the ranges'}"


def reasons(
    ranges: Mapping[str, Interval], known: Sequence[Guard], dropped: Sequence[Guard], budget: Budget
) -> list[list[int]]:
    """For each dropped guard, list the positions of those in `known` that imply it.

    Together they are known to. Once the budget is spent, a list may have some to spare.
    """
    base = Facts(ranges)
    components = base.assuming(map(_linking, known)).components()
    component_of = {name: at for at, names in enumerate(components) for name in names}
    members: dict[int | None, list[int]] = defaultdict(list)
    for at, guard in enumerate(known):
        members[component_of.get(min(guard._passes.symbols, default=""))].append(at)
    found = []
    for guard in dropped:
        budget.step("explaining")
        own = {None, *(component_of[name] for name in guard._passes.symbols)}
        related = sorted(at for component in own for at in members[component])
        if not budget.spent:
            conditions = [known[at]._passes for at in related]
            related = [related[at] for at in solver.needed(base, conditions, guard._passes, budget)]
        found.append(related)
    return found


def _linking(guard: Guard) -> solver.Condition:
    """This one relation connects all the guard's symbols, where its conjuncts might not."""
    return solver.nonzero(solver.total(map(solver.symbol, guard._passes.symbols)))


def conflicting(
    ranges: Mapping[str, Interval], known: Sequence[Guard], budget: Budget
) -> list[int]:
    """List the positions of a few guards that leave no point, given that all of them leave none."""
    if budget.spent:
        return list(range(len(known)))
    return solver.needed(Facts(ranges), [guard._passes for guard in known], FALSE, budget)


def rejects_everything(kept: Sequence[Guard]) -> bool:
    """`minimize` keeps the one guard `False` when it proves that no point passes."""
    return any(guard._condition is FALSE for guard in kept)
