"""Puts the claims of every launch to the prover, and gives one verdict for each check."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from symshape_solver.budget import Budget
from symshape_solver.conditions import Condition, all_of, within
from symshape_solver.facts import Facts
from symshape_solver.poly import Point, Poly
from symshape_solver.smtlib import questions_script

from ..analysis.conflicts import PRIME
from ..analysis.findings import Outcome
from ..analysis.witnesses import Suspicion, Witnesses
from ..errors import ContradictionError, LimitError
from ..frontends.triton.arguments import Launch
from ..frontends.triton.modules import Function
from ..frontends.triton.values import INT32
from .claims import Claim, LaunchModel
from .findings import PROPERTIES, Property
from .models import Models


class Fault(NamedTuple):
    model: LaunchModel
    claim: Claim
    question: Condition
    point: Point


class Decision(NamedTuple):
    verdict: Outcome
    fault: Fault | None = None
    reason: str | None = None


PROVED = Decision("proved")
Filter = Callable[[Claim], bool] | None


class Decider:
    def __init__(
        self, kernel: Function, launches: Sequence[Launch], facts: Facts, budget: Budget
    ) -> None:
        self.kernel, self.launches, self.facts, self.budget = kernel, launches, facts, budget
        self.configs = [Models(kernel, launch, facts, budget) for launch in launches]
        if not any(models.general or any(models.cases) for models in self.configs):
            raise ContradictionError(
                "no sizes satisfy the assumptions and allow this launch: sizes and strides are not"
                " negative, a grid's sizes are below 2**31, and promised values exist"
            )

    def decide_all(self) -> dict[Property, Decision]:
        decisions = {name: self.decide(name, cheaply=True) for name in PROPERTIES}
        for name, decision in decisions.items():  # so that a hard check can't starve an easy one
            if decision.verdict == "unknown":
                decisions[name] = self.decide(name)
        return decisions

    def decide(self, name: Property, *, cheaply: bool = False, only: Filter = None) -> Decision:
        reason = None
        for models in self.configs:
            if models.general and _decide(models.general, name, cheaply, only) is PROVED:
                continue
            for number, model in enumerate(models.cases):
                if number and self.budget.spent:
                    return Decision("unknown", None, reason or self.budget.reason)
                decision = _decide(model, name, cheaply, only)
                if decision.fault:
                    return decision
                reason = reason or decision.reason
        return Decision("unknown", None, reason) if reason else PROVED

    def to_smtlib(self) -> Iterator[str]:
        """For each case, the questions that were not evident."""
        for model in (model for models in self.configs for model in models.cases):
            oracle = model.oracle
            ranges, questions = dict(oracle.facts.ranges), []
            for name, claim in ((n, claim) for n in PROPERTIES for claim in model.claims(n)):
                places = " and ".join(map(str, claim.positions))
                for question in claim.proofs[0]:
                    facts, posed = oracle.posed(question, claim.shared)
                    ranges.update(facts.ranges)
                    questions.append((f"sat: {name} may fail at {places}", posed))
            yield questions_script(ranges, oracle.facts.conditions, questions)
            if self.budget.spent:
                raise LimitError("the kernel has too many cases to write within the budget")


def _decide(model: LaunchModel, name: Property, cheaply: bool, only: Filter) -> Decision:
    reason = None
    for claim in filter(only, model.claims(name)):
        decision = _settle(model, claim, cheaply)
        if decision.fault:
            return decision
        reason = reason or decision.reason
    reason = next(_omissions(model, name, cheaply), reason)
    return Decision("unknown", None, reason) if reason else PROVED


def _omissions(model: LaunchModel, name: Property, cheaply: bool) -> Iterator[str]:
    """Why the claims, even if they hold, may not be the whole of the check."""
    made = model.translation
    written = {made.buffers[a.pointer] for a in made.accesses.values() if a.effect != "load"}
    for gap in made.gaps:
        read = {made.buffers[pointer] for pointer in gap.pointers} or written
        if name != "race_free" or gap.writes or read & written:
            yield _not_modelled(gap.cause) if gap.cause else model.oracle.budget.reason
    promised = {pointer for pointer in made.indexed if made.views[pointer].has_promises}
    for claim in model.in_bounds if promised and name != "in_bounds" else ():
        pointer = model.accesses[claim.sites[0]].pointer
        if pointer in promised and _settle(model, claim, cheaply) is not PROVED:
            yield f"it relies on the values in `{pointer}`, which may be read out of bounds"


def _not_modelled(cause: str) -> str:
    return f"it depends on {cause.removesuffix(',')}, which is not modelled"


def _settle(model: LaunchModel, claim: Claim, cheaply: bool) -> Decision:
    oracle, shared = model.oracle, claim.shared
    impossible: set[Condition] = set()
    reason = None
    for question in claim.questions:
        if guessed := claim.guess(question):
            return Decision("refuted", Fault(model, claim, question, _completed(model, guessed)))
        sampled = oracle.sampled(claim.sites, shared, question)
        if sampled is not None and claim.is_fault(sampled := _completed(model, sampled)):
            return Decision("refuted", Fault(model, claim, question, sampled))
        status, _, point = oracle.ask(question, shared, cheaply=True)
        if status == "unknown" and not cheaply:
            if len(claim.sites) == 2 and oracle.apart(claim.sites[0], claim.sites[1], shared):
                return PROVED  # z3 is far better at one program's digits than at two programs
            status, _, point = oracle.ask(question, shared)
        if status == "unsat":
            impossible.add(question)
            if any(impossible.issuperset(proof) for proof in claim.proofs):
                return PROVED
        elif point is None:
            reason = reason or oracle.budget.reason
        else:
            sure = model.surely(question, shared)
            point = point if sure is question else oracle.ask(sure, shared, cheaply=cheaply).point
            if point is not None and claim.is_fault(point := _completed(model, point)):
                return Decision("refuted", Fault(model, claim, sure, point))
            if cause := next(model.causes(question, shared), None):
                reason = _not_modelled(cause)
    overlaps = f"the address at line {claim.positions[0].line} does not follow the tensor's strides"
    return Decision("unknown", None, reason or overlaps)


def _completed(model: LaunchModel, point: Point) -> Point:
    """With a value for the unknowns that the question did not mention."""
    names = model.oracle.program.unknowns
    return Point({name + mark: 0 for name in names for mark in ("", PRIME)} | point)


def smallest(fault: Fault, rivals: Iterable[Claim]) -> Fault:
    """Of this one and the rivals' faults, as far as the stages before z3 can tell."""
    model = fault.model
    claims = {
        Suspicion(claim.sites, claim.shared, model.surely(question, claim.shared)): claim
        for claim in rivals
        for question in (*claim.proofs[0], *claim.leads)
        if model.oracle.ask(question, claim.shared, cheaply=True).status != "unsat"
    }
    found = Suspicion(fault.claim.sites, fault.claim.shared, fault.question)
    claims.pop(found, None)
    others = list(claims)
    claims[found] = fault.claim
    found, point = Witnesses(model.oracle).smallest(
        others,
        found,
        fault.point,
        is_fault=lambda suspicion, at: claims[suspicion].is_fault(_completed(model, at)),
        cheaply=True,
    )
    return Fault(model, claims[found], found.question, _completed(model, point))


def with_int32_arguments(fault: Fault) -> Fault:
    """If there is such a one. Larger arguments make it a fault of another compiled kernel."""
    model, claim, question, point = fault
    numbers = (value for value in model.launch.arguments.values() if isinstance(value, Poly))
    fit = all_of(end for number in numbers for end in within(number, INT32.span))
    if not fit.evaluate(point):
        other = model.oracle.ask(question := all_of((question, fit)), claim.shared).point
        if other is not None and claim.is_fault(other := _completed(model, other)):
            return Fault(model, claim, question, other)
    return fault
