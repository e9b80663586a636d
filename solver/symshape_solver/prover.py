"""The prover: it runs the stages in order, cheapest first, until one settles the question."""

from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from .bounds import Bounds
from .budget import Budget
from .cases import refuted_by_cases
from .conditions import FALSE, TRUE, Condition
from .errors import TOO_LARGE, ContradictionError
from .facts import Facts
from .learning import learn
from .lemmas import lemmas
from .poly import Point
from .rewriting import proves
from .witness import find_point

_LINEAR_SHARE = 0.25
_NONLINEAR_SHARE = 0.5
_MAX_WITNESS_BITS = 10_000  # Python prints no integer of more than 4,300 digits


class Stage(StrEnum):
    NORMAL_FORM = "normal_form"
    BOUNDS = "bounds"
    WITNESS = "witness"
    Z3_LINEAR = "z3_linear"
    Z3_NONLINEAR = "z3_nonlinear"


def latest(*stages: Stage) -> Stage:
    return max(stages, key=list(Stage).index)


class Outcome(NamedTuple):
    """Whether some point satisfies the facts and a condition. `sat` comes with that point."""

    status: Literal["sat", "unsat", "unknown"]
    by: Stage
    point: Point | None = None


class Proof(NamedTuple):
    """A verdict. Without any point, `always` and `never` may be vacuous."""

    verdict: Literal["always", "never", "sometimes", "unknown"]
    by: Stage
    true_at: Point | None = None
    false_at: Point | None = None


_REFUTED_BY_FORM = Outcome("unsat", Stage.NORMAL_FORM)
_REFUTED_BY_BOUNDS = Outcome("unsat", Stage.BOUNDS)
_smallest_points: WeakKeyDictionary[Facts, Outcome] = WeakKeyDictionary()


def prove(facts: Facts, claim: Condition, budget: Budget) -> Proof:
    """Raises `ContradictionError` where the facts are proved to admit no point."""
    start = admissible_point(facts, budget)
    if start.status == "unsat":
        raise ContradictionError("no point satisfies the ranges and assumptions")
    holds = start.point is None or claim.evaluate(start.point)
    other = satisfy(facts, ~claim if holds else claim, budget)
    if other.status == "unsat":
        if holds:
            return Proof("always", other.by, start.point, None)
        return Proof("never", other.by, None, start.point)

    same = satisfy(facts, claim if holds else ~claim, budget, cheaply=start.point is not None)
    if same.status == "unsat":
        return Proof("never", same.by, None, other.point)
    points = (same.point or start.point, other.point)
    true_at, false_at = points if holds else points[::-1]
    found_both = true_at is not None and false_at is not None
    return Proof(
        "sometimes" if found_both else "unknown", latest(other.by, start.by), true_at, false_at
    )


def entails(facts: Facts, claim: Condition, budget: Budget, *, cheaply: bool = False) -> bool:
    """True is a proof that the claim holds wherever the facts do, if anywhere."""
    if facts.guess_fits and not claim.evaluate(facts.guess):
        return False
    return satisfy(facts, ~claim, budget, cheaply=cheaply, small=False).status == "unsat"


def admissible_point(facts: Facts, budget: Budget) -> Outcome:
    """Stage 2: any point that satisfies the facts."""
    if facts.guess_fits:
        return Outcome("sat", Stage.WITNESS, facts.guess)
    return smallest_point(facts, budget)


def smallest_point(facts: Facts, budget: Budget) -> Outcome:
    """A small point that satisfies the facts. Each group of connected symbols is solved alone."""
    if outcome := _smallest_points.get(facts):
        return outcome
    empty = any(low > high for low, high in facts.ranges.values())
    if empty or FALSE in facts.conditions or facts.bounds.contradictory:
        return _REFUTED_BY_BOUNDS
    point, by, complete = Point(), Stage.WITNESS, True
    for names, conditions in facts.components():
        part = _solve(facts, facts.bounds, names, conditions, budget, cheaply=facts.guess_fits)
        if part.status == "unsat":
            return part
        complete &= part.point is not None or facts.guess_fits
        by = latest(by, part.by)
        point.update((name, (part.point or facts.guess)[name]) for name in names)
    if not complete:
        return Outcome("unknown", by)
    outcome = Outcome("sat", by, point)
    if by is Stage.WITNESS and not budget.spent:  # else it depends on the budget
        _smallest_points[facts] = outcome
    return outcome


def satisfy(
    facts: Facts, goal: Condition, budget: Budget, *, cheaply: bool = False, small: bool = True
) -> Outcome:
    """Plain satisfiability of the facts and the goal. `cheaply` leaves out z3."""
    if goal is FALSE:
        return _REFUTED_BY_FORM
    if goal is TRUE:
        return smallest_point(facts, budget)
    facts.trim()
    with suppress(*TOO_LARGE):
        sample = facts.guess if facts.guess_fits else None
        if sample is None or not goal.evaluate(sample):
            claim = ~goal
            if proves(facts.box, claim, sample):
                return _REFUTED_BY_BOUNDS
            if facts.conditions and proves(facts.bounds, claim, sample):
                return _REFUTED_BY_BOUNDS

    base = smallest_point(facts, budget) if small else admissible_point(facts, budget)
    if base.point is not None and goal.evaluate(base.point):
        return base
    bounds = learn(facts.bounds, (goal,))
    if bounds.contradictory:
        return _REFUTED_BY_BOUNDS
    if base.status == "unsat":
        return base
    names, conditions = facts.connected(goal.symbols)
    found = _solve(facts, bounds, names, [goal, *conditions], budget, cheaply=cheaply, small=small)
    if found.point is None:
        return found
    if base.point is None and len(names) < len(facts.ranges):
        return Outcome("unknown", base.by)
    point = Point(facts.values_at({**(base.point or {}), **found.point}))
    return Outcome("sat", latest(found.by, base.by), point)


def _solve(
    facts: Facts,
    bounds: Bounds,
    names: Sequence[str],
    conditions: Sequence[Condition],
    budget: Budget,
    *,
    cheaply: bool,
    small: bool = True,
) -> Outcome:
    """Stages 4 to 6 on connected conditions, the most important first, which `bounds` knows."""
    with suppress(*TOO_LARGE):
        if (point := find_point(bounds, names, conditions, budget)) is not None:
            return Outcome("sat", Stage.WITNESS, point)
        if conditions and refuted_by_cases(bounds, conditions[0], budget):
            return _REFUTED_BY_BOUNDS
    if cheaply or budget.spent:
        return Outcome("unknown", Stage.WITNESS)

    from .z3_backend import Session

    ranges = {name: facts.ranges[name] for name in names}

    def is_witness(point: Point) -> bool:
        return all(
            low <= point[name] <= high and point[name].bit_length() < _MAX_WITNESS_BITS
            for name, (low, high) in ranges.items()
        ) and all(condition.evaluate(point) for condition in conditions)

    extra: list[Condition] = []
    with suppress(*TOO_LARGE):
        extra = lemmas(facts.box, conditions)
    for stage, share, given in (
        (Stage.Z3_LINEAR, _LINEAR_SHARE, [*conditions, *extra]),
        (Stage.Z3_NONLINEAR, _NONLINEAR_SHARE, conditions),
    ):
        session = Session(ranges, given, budget, linear=stage is Stage.Z3_LINEAR)
        status = session.check(share)
        if status == "unsat":
            return Outcome("unsat", stage)
        if status == "sat" and is_witness(point := session.point()):
            smaller = session.small_point() if small else point
            return Outcome("sat", stage, smaller if is_witness(smaller) else point)
    return Outcome("unknown", Stage.Z3_NONLINEAR)
