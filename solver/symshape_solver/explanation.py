"""Which facts a proof needs."""

from collections.abc import Sequence

from .budget import Budget
from .facts import Facts
from .prover import entails
from .terms.conditions import Condition


def needed(
    base: Facts, conditions: Sequence[Condition], claim: Condition, budget: Budget
) -> list[int]:
    """The positions of conditions that still entail the claim, given that all of them do.

    None of them can be spared, as far as the budget can tell. Halving keeps the number of proofs
    near `log n` for each condition that is needed.
    """

    def among(facts: Facts, candidates: list[int], *, may_suffice: bool) -> list[int]:
        if may_suffice and entails(facts, claim, budget):
            return []
        if len(candidates) <= 1:
            return candidates
        first, second = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        late = among(facts.assuming(conditions[at] for at in first), second, may_suffice=True)
        early = among(facts.assuming(conditions[at] for at in late), first, may_suffice=bool(late))
        return early + late

    return among(base, list(range(len(conditions))), may_suffice=True)
