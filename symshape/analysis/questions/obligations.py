"""The one driver that decides obligations, for loop nests, schedules and Triton launches.

A check is a list of obligations, and it is proved only if each of them is discharged. Whatever a
reader could not model goes into the same list as a `Gap`, which is never discharged. So no client
builds the verdict `proved` itself, and none can reach it by forgetting to complain.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from symshape_solver import Condition, Point

from .oracle import Oracle

Outcome = Literal["proved", "refuted", "unknown"]
Evidence = TypeVar("Evidence", covariant=True)
Key = TypeVar("Key")


@dataclass(frozen=True)
class Decision(Generic[Evidence]):
    """`refuted` comes with its evidence, and `unknown` with a reason."""

    verdict: Outcome
    evidence: Evidence | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Gap:
    """A part of a check that could not be stated as a question."""

    reason: str


class Obligation(ABC, Generic[Evidence]):
    """A claim about one instance, or about two that share their first `shared` loops.

    Each of the `proofs` is a list of questions that together cover every way in which the claim can
    fail. It is discharged when all the questions of one proof are unsatisfiable. An answer to one
    of those questions, or to one of the `leads`, refutes it only once `confirm` has checked it.
    """

    def __init__(
        self,
        oracle: Oracle,
        proofs: Sequence[Sequence[Condition]],
        *,
        shared: int = 0,
        leads: Sequence[Condition] = (),
    ) -> None:
        self.oracle, self.proofs, self.shared, self.leads = oracle, proofs, shared, leads

    @abstractmethod
    def confirm(self, question: Condition, point: Point, *, cheaply: bool) -> Evidence | None:
        """Return the evidence of a real fault at or near a point that answers the question."""

    @abstractmethod
    def why_unconfirmed(self, question: Condition) -> str:
        """Say why an answer to the question did not show a real fault."""

    def guesses(self, question: Condition) -> Iterator[Point]:
        """Yield answers that are found more quickly than the prover would find them."""
        yield from ()

    def has_other_proof(self) -> bool:
        """Try to prove the claim in another way, before z3 is asked."""
        return False


def decide(
    obligations: Iterable[Obligation[Evidence] | Gap], *, cheaply: bool = False
) -> Decision[Evidence]:
    """Deciding `cheaply` leaves out z3, so its `unknown` is not final."""
    return conjunction(_settle(obligation, cheaply) for obligation in obligations)


def conjunction(decisions: Iterable[Decision[Evidence]]) -> Decision[Evidence]:
    """The first refutation, or else the first `unknown`, or else a proof."""
    undecided = None
    for decision in decisions:
        if decision.verdict == "refuted":
            return decision
        if decision.verdict != "proved":
            undecided = undecided or decision
    return undecided or Decision("proved")


def decide_each(
    checks: Mapping[Key, Callable[[bool], Decision[Evidence]]],
) -> dict[Key, Decision[Evidence]]:
    """Run every check cheaply before any at full cost, so that a hard one starves no easy one."""
    first = {key: check(True) for key, check in checks.items()}
    return {
        key: checks[key](False) if decision.verdict == "unknown" else decision
        for key, decision in first.items()
    }


def _settle(obligation: Obligation[Evidence] | Gap, cheaply: bool) -> Decision[Evidence]:
    if isinstance(obligation, Gap):
        return Decision("unknown", reason=obligation.reason)
    oracle, (likeliest, *others) = obligation.oracle, obligation.proofs
    if not all(obligation.proofs):
        return Decision("proved")
    impossible: set[Condition] = set()
    reason = None
    for question in (*likeliest, *obligation.leads, *(q for proof in others for q in proof)):
        for guess in obligation.guesses(question):
            if (evidence := obligation.confirm(question, guess, cheaply=True)) is not None:
                return Decision("refuted", evidence)
        status, _, point = oracle.ask(question, obligation.shared, cheaply=True)
        if status == "unknown" and not cheaply:
            if obligation.has_other_proof():
                return Decision("proved")
            status, _, point = oracle.ask(question, obligation.shared)
        if status == "unsat":
            impossible.add(question)
            if any(impossible.issuperset(proof) for proof in obligation.proofs):
                return Decision("proved")
        elif point is None:
            reason = reason or oracle.budget.reason
        elif (evidence := obligation.confirm(question, point, cheaply=cheaply)) is not None:
            return Decision("refuted", evidence)
        else:
            reason = obligation.why_unconfirmed(question)
    return Decision("unknown", reason=reason)
