"""This is the one driver that decides obligations, for loop nests, schedules and Triton launches.

A check is a list of obligations, and it is proved only if each of them is discharged. Whatever a
reader could not model goes into the same list as a `Gap`, which is never discharged. An empty
list is proved, so a client may leave an obligation out only if it has proved that one itself.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Never, TypeVar

from symshape_solver import Condition, OutOfTime, Point

from ...symbolic.results import Evidence, Judgement
from .analyser import Analyser

Key = TypeVar("Key")

_PROVED: Judgement[Never] = Judgement("proved")


@dataclass(frozen=True)
class Gap:
    """This part of a check could not be stated as a question."""

    reason: str


class Obligation(ABC, Generic[Evidence]):
    """It is a claim about one instance, or about two that share their first `shared` loops.

    Each of the `proofs` is a list of questions that together cover every way in which the claim can
    fail. It is discharged when all the questions of one proof are unsatisfiable. An answer to one
    of those questions, or to one of the `leads`, refutes it only once `confirm` has checked it.
    """

    analyser: Analyser
    proofs: Sequence[Sequence[Condition]]
    shared: int
    leads: Sequence[Condition] = ()
    other_proof: Callable[[], bool] | None = None  # it is tried before z3 is

    @abstractmethod
    def confirm(self, question: Condition, point: Point, *, cheaply: bool) -> Evidence | None:
        """Return the evidence of a real fault at or near a point that answers the question."""

    @abstractmethod
    def why_unconfirmed(self, question: Condition) -> str:
        """Say why an answer to the question did not show a real fault."""

    def guesses(self, question: Condition) -> Iterator[Point]:
        """Yield answers that are found more quickly than the prover would find them."""
        yield from ()


def decide(
    obligations: Iterable[Obligation[Evidence] | Gap], cheaply: bool = False
) -> Judgement[Evidence]:
    """Deciding `cheaply` leaves out z3, so its `unknown` is not final."""
    return conjunction(_settled_in_time(obligations, cheaply))


def conjunction(judgements: Iterable[Judgement[Evidence]]) -> Judgement[Evidence]:
    """Return the first refutation, or else the first `unknown`, or else a proof."""
    undecided = None
    for judgement in judgements:
        if judgement.verdict == "refuted":
            return judgement
        if judgement.verdict != "proved" and undecided is None:
            undecided = judgement
    return _PROVED if undecided is None else undecided


def decide_each(
    checks: Mapping[Key, Callable[[bool], Judgement[Evidence]]],
) -> dict[Key, Judgement[Evidence]]:
    """Run every check cheaply before any at full cost, so that a hard one starves no easy one."""
    first = {key: check(True) for key, check in checks.items()}
    return {
        key: checks[key](False) if judgement.verdict == "unknown" else judgement
        for key, judgement in first.items()
    }


def _settled_in_time(
    obligations: Iterable[Obligation[Evidence] | Gap], cheaply: bool
) -> Iterator[Judgement[Evidence]]:
    """Time may run out in listing the obligations too, and those not reached are not discharged."""
    try:
        for obligation in obligations:
            yield _settle(obligation, cheaply)
    except OutOfTime as late:
        yield Judgement("unknown", reason=str(late))


def _settle(obligation: Obligation[Evidence] | Gap, cheaply: bool) -> Judgement[Evidence]:
    if isinstance(obligation, Gap):
        return Judgement("unknown", reason=obligation.reason)
    analyser, (likeliest, *others) = obligation.analyser, obligation.proofs
    analyser.budget.step("deciding")
    if not all(obligation.proofs):
        return _PROVED
    impossible: set[Condition] = set()
    reason = None
    for question in (*likeliest, *obligation.leads, *(q for proof in others for q in proof)):
        for guess in obligation.guesses(question):
            if (evidence := obligation.confirm(question, guess, cheaply=True)) is not None:
                return Judgement("refuted", counterexample=evidence)
        status, _, point = analyser.ask(question, obligation.shared, cheaply=True)
        if status == "unknown" and not cheaply:
            if obligation.other_proof and obligation.other_proof():
                return _PROVED
            status, _, point = analyser.ask(question, obligation.shared)
        if status == "unsat":
            impossible.add(question)
            if any(impossible.issuperset(proof) for proof in obligation.proofs):
                return _PROVED
        elif point is None:
            reason = reason or analyser.budget.reason
        elif (evidence := obligation.confirm(question, point, cheaply=cheaply)) is not None:
            return Judgement("refuted", counterexample=evidence)
        else:
            reason = obligation.why_unconfirmed(question)
    return Judgement("unknown", reason=reason)
