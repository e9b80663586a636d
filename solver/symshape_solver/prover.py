"""The prover. `_run` tries the stages of `stages.py` in order, and the rest poses its questions."""

from collections.abc import Collection, Sequence
from functools import cache
from operator import itemgetter
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from .budget import Attempt, Budget
from .errors import TOO_LARGE, ContradictionError
from .facts import Facts
from .question import Question
from .search.minimising import minimise
from .stages import PROVED, STAGES, Effort, Stage, StageName
from .terms.conditions import FALSE, Condition, Relation, all_of, compare, truth_at
from .terms.poly import Point, symbol

MAYBE_VACUOUS = "no admissible point was found or ruled out, so this may hold vacuously"

_LOWERING_MS = 200  # for each try at a lower value
_BY_COST = list(StageName)
_VERDICTS: dict[bool, Literal["always", "never"]] = {True: "always", False: "never"}


class Outcome(NamedTuple):
    """Whether some point satisfies the facts and a goal. `sat` comes with that point."""

    status: Literal["sat", "unsat", "unknown"]
    by: StageName
    point: Point | None = None


class Proof(NamedTuple):
    verdict: Literal["always", "never", "sometimes", "unknown"]
    by: StageName
    true_at: Point | None = None
    false_at: Point | None = None
    reason: str | None = None


_EVIDENT = {
    (truth, has_parts): Proof(verdict, StageName.BOUNDS if has_parts else StageName.NORMAL_FORM)
    for truth, verdict in _VERDICTS.items()
    for has_parts in (True, False)
}
_smallest_points: WeakKeyDictionary[Facts, Outcome] = WeakKeyDictionary()


def _run(question: Question, stages: Sequence[Stage]) -> Outcome:
    by = StageName.WITNESS
    with Attempt(question.budget):
        for by, _, stage in stages:
            try:
                result = stage(question)
            except TOO_LARGE:
                continue
            if result is PROVED:
                return Outcome("unsat", by)
            if result is not None and question.is_counterexample(result):
                return Outcome("sat", by, result)
    return Outcome("unknown", by)


@cache
def _stages(effort: Effort) -> tuple[list[Stage], list[Stage]]:
    """List the quick stages, and the others."""
    chosen = [stage for stage in STAGES if stage.effort in effort]
    proofs = [stage for stage in chosen if stage.effort is Effort.QUICK]
    return proofs, chosen[len(proofs) :]


def prove(facts: Facts, claim: Condition, budget: Budget) -> Proof:
    """Tell whether the claim holds at all, none or some of the points that satisfy the facts.

    Any one such point rules out either `always` or `never`, so only the other is left to prove.
    If there is none, this raises `ContradictionError`.
    """
    # Most claims of real models end here, where the first three stages would end them more slowly.
    if facts.guess_fits and (truth := facts.plain_truth(claim, budget)) is not None:
        return _EVIDENT[truth, isinstance(claim, Relation) or bool(claim.parts)]
    status, start_by, start = admissible_point(facts, budget)
    if status == "unsat":
        raise ContradictionError("no point satisfies the ranges and assumptions")
    holds = start is None or truth_at(claim, start)
    if holds is None:  # a hint makes a power of two too large to compute
        start = smallest_point(facts, budget).point
        if start is None or (holds := truth_at(claim, start)) is None:
            start, holds = None, True
    likely = claim if holds else ~claim

    other = _counterexample(Question(facts, likely, budget, small=True), Effort.FULL)
    if other.status == "unsat":
        reason = MAYBE_VACUOUS if start is None else None
        return Proof(_VERDICTS[holds], other.by, None, None, reason)

    # The start is a witness already, but this one is smaller.
    effort = Effort.SEARCH | Effort.Z3 if start is None else Effort.SEARCH
    same = satisfy(facts, likely, budget, effort)
    if same.status == "unsat":
        return Proof("never", same.by, reason=MAYBE_VACUOUS if other.point is None else None)
    points = (start if same.point is None else same.point, other.point)
    true_at, false_at = points if holds else points[::-1]
    if None in points:
        return Proof("unknown", other.by, true_at, false_at, budget.reason)
    return Proof("sometimes", _dearest(other.by, start_by), true_at, false_at)


def entails(facts: Facts, claim: Condition, budget: Budget, *, cheaply: bool = False) -> bool:
    """True proves that the claim holds wherever the facts do. `cheaply` leaves out z3."""
    if facts.guess_fits and truth_at(claim, facts.guess) is False:
        return False
    effort = Effort.CHEAP if cheaply else Effort.FULL
    return _counterexample(Question(facts, claim, budget, small=False), effort).status == "unsat"


def satisfy(
    facts: Facts, goal: Condition, budget: Budget, effort: Effort = Effort.FULL, small: bool = True
) -> Outcome:
    """Look for a point of the facts at which the goal holds, or prove that there is none."""
    return _counterexample(Question(facts, ~goal, budget, small), effort)


def _counterexample(question: Question, effort: Effort) -> Outcome:
    """Run the quick stages, try one admissible point, and then run the other stages.

    Those solve for the symbols that are connected to the claim. That point supplies the rest.
    """
    proofs, searches = _stages(effort)
    if proofs and (proof := _run(question, proofs)).status == "unsat":
        return proof
    facts, claim, budget = question.facts, question.claim, question.budget
    if claim is FALSE:
        return (smallest_point if question.small else admissible_point)(facts, budget)
    if facts.corner_fits and truth_at(claim, facts.corner) is False:
        return Outcome("sat", StageName.WITNESS, facts.corner)
    base = admissible_point(facts, budget)
    refutes = base.point is not None and truth_at(claim, base.point) is False
    if base.status == "unsat" or (refutes and not (question.small and facts.guess_fits)):
        return base
    found = _run(question, _stages(Effort.SEARCH)[1] if refutes else searches)
    if found.point is None:
        return base if refutes else found
    if len(question.problem.ranges) < len(facts.ranges):
        if question.small:
            base = _smallest_of(facts, budget, but=question.problem.ranges)
        if base.point is None:
            return Outcome("unknown", base.by)
    point = Point(facts.values_at({**(base.point or {}), **found.point}))
    return Outcome("sat", _dearest(found.by, base.by), point)


def admissible_point(facts: Facts, budget: Budget) -> Outcome:
    """Find any point that satisfies the facts. Usually the hints do."""
    if facts.guess_fits:
        return Outcome("sat", StageName.WITNESS, facts.guess)
    return smallest_point(facts, budget)


def smallest_point(facts: Facts, budget: Budget) -> Outcome:
    """Find a small point that satisfies the facts."""
    if facts.corner_fits:
        return Outcome("sat", StageName.WITNESS, facts.corner)
    if outcome := _smallest_points.get(facts):
        return outcome
    if FALSE in facts.conditions:
        return Outcome("unsat", StageName.NORMAL_FORM)
    outcome = _smallest_of(facts, budget)
    if outcome.point is not None and not outcome.by.uses_z3 and not budget.spent:
        _smallest_points[facts] = outcome  # it does not depend on the budget
    return outcome


def _smallest_of(facts: Facts, budget: Budget, but: Collection[str] = ()) -> Outcome:
    """Solve each group of connected symbols alone. The result lacks those in `but`."""
    if facts.corner_fits:
        return Outcome("sat", StageName.WITNESS, facts.corner)
    if budget.spent and not facts.guess_fits:
        return Outcome("unknown", StageName.WITNESS)
    point, by, complete = Point(), StageName.WITNESS, True
    _, searches = _stages(Effort.CHEAP if facts.guess_fits else Effort.FULL)
    for names in facts.components():
        if names[0] not in but:
            part = _run(Question(facts, FALSE, budget, small=True, about=names), searches)
            if part.status == "unsat":
                return part
            if part.point is not None or not facts.guess_fits:
                by, complete = _dearest(by, part.by), complete and part.point is not None
            point.update((name, (part.point or facts.guess)[name]) for name in names)
    return Outcome("sat", by, point) if complete else Outcome("unknown", by)


def lowered_point(facts: Facts, goal: Condition, point: Point, budget: Budget) -> Point:
    """Return another point of the goal, with each symbol in turn as low as a quick search finds."""
    for name in [name for name in facts.ranges if name in goal.symbols]:
        least = int(max(facts.ranges[name][0], 0))
        above = facts.assuming((compare(symbol(name), ">=", least),))

        def at_most(limit: int, facts: Facts = above, name: str = name) -> Point | None:
            lower = all_of((goal, compare(symbol(name), "<=", limit)))
            share = Budget(min(_LOWERING_MS, budget.left_ms))
            return None if budget.spent else satisfy(facts, lower, share).point

        point = minimise(point, itemgetter(name), at_most, least=least)
        facts = facts.assuming((compare(symbol(name), "==", point[name]),))
    return point


def _dearest(*names: StageName) -> StageName:
    return max(names, key=_BY_COST.index)
