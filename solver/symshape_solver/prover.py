"""The prover: it runs the stages in order, cheapest first, until one settles the question."""

from collections.abc import Iterator, Sequence
from enum import Enum, StrEnum, auto
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from . import linear
from .atoms import compounds_in
from .bounds import Bounds
from .budget import Attempt, Budget
from .cases import refuted_by_cases
from .conditions import FALSE, TRUE, Condition, Relation, all_of, conjuncts
from .digits import Problem
from .errors import TOO_LARGE, ContradictionError
from .facts import Facts
from .intervals import nearest_zero
from .learning import learn
from .lemmas import lemmas
from .poly import MAX_MEMO, Point, Symbol
from .rewriting import proves, proves_by_interval, rewrite_relation
from .witness import find_point, polished

MAYBE_VACUOUS = "no admissible point was found or ruled out, so this may hold vacuously"

_FIRST_TRIALS = 16
_TRIALS = 200
_LEARNING_STEPS = 4
_CASE_STEPS = 600
_LINEAR_SHARE = 0.25
_NONLINEAR_SHARE = 0.5
_MAX_WITNESS_BITS = 10_000  # Python prints no integer of more than 4,300 digits


class Stage(StrEnum):
    NORMAL_FORM = "normal_form"
    BOUNDS = "bounds"
    WITNESS = "witness"
    Z3_LINEAR = "z3_linear"
    Z3_NONLINEAR = "z3_nonlinear"


_ORDER = list(Stage)


def latest(*stages: Stage) -> Stage:
    return max(stages, key=_ORDER.index)


class Effort(Enum):
    CHEAP = auto()  # without z3
    Z3_ONLY = auto()  # for what was already tried cheaply
    FULL = auto()


def _effort(cheaply: bool) -> Effort:
    return Effort.CHEAP if cheaply else Effort.FULL


class Outcome(NamedTuple):
    """Whether some point satisfies the facts and a condition. `sat` comes with that point."""

    status: Literal["sat", "unsat", "unknown"]
    by: Stage
    point: Point | None = None


class Proof(NamedTuple):
    verdict: Literal["always", "never", "sometimes", "unknown"]
    by: Stage
    true_at: Point | None = None
    false_at: Point | None = None
    reason: str | None = None


_REFUTED_BY_BOUNDS = Outcome("unsat", Stage.BOUNDS)
_smallest_points: WeakKeyDictionary[Facts, Outcome] = WeakKeyDictionary()


def prove(facts: Facts, claim: Condition, budget: Budget) -> Proof:
    """Raises `ContradictionError` where the facts are proved to admit no point."""
    start, by = facts.guess if facts.guess_fits else None, Stage.WITNESS
    if start is None:
        status, by, start = smallest_point(facts, budget)
        if status == "unsat":
            raise ContradictionError("no point satisfies the ranges and assumptions")
    holds = start is None or claim.evaluate(start)
    likely = claim if holds else ~claim

    stage = _proved_quickly(facts, likely, budget)
    if stage is None:
        other = search(facts, ~likely, budget)
        stage = other.by if other.status == "unsat" else None
    if stage is not None:
        reason = MAYBE_VACUOUS if start is None else None
        return Proof("always" if holds else "never", stage, None, None, reason)

    same = search(facts, likely, budget, _effort(start is not None))  # for a smaller witness
    if same.status == "unsat":
        return Proof("never", same.by, reason=MAYBE_VACUOUS if other.point is None else None)
    points = (start if same.point is None else same.point, other.point)
    true_at, false_at = points if holds else points[::-1]
    if None in points:
        return Proof("unknown", other.by, true_at, false_at, budget.reason)
    return Proof("sometimes", latest(other.by, by), true_at, false_at)


def entails(facts: Facts, claim: Condition, budget: Budget, *, cheaply: bool = False) -> bool:
    """True is a proof that the claim holds wherever the facts do, if anywhere."""
    if facts.guess_fits and not claim.evaluate(facts.guess):
        return False
    if _proved_quickly(facts, claim, budget):
        return True
    return search(facts, ~claim, budget, _effort(cheaply), small=False).status == "unsat"


def admissible_point(facts: Facts, budget: Budget) -> Outcome:
    """Stage 2: any point that satisfies the facts."""
    if facts.guess_fits:
        return Outcome("sat", Stage.WITNESS, facts.guess)
    return smallest_point(facts, budget)


def smallest_point(facts: Facts, budget: Budget) -> Outcome:
    """A small point that satisfies the facts. Each group of connected symbols is solved alone."""
    if facts.corner_fits:
        return Outcome("sat", Stage.WITNESS, facts.corner)
    if outcome := _smallest_points.get(facts):
        return outcome
    if FALSE in facts.conditions:
        return _REFUTED_BY_BOUNDS
    point, by, complete = Point(), Stage.WITNESS, True
    for names, conditions in facts.components():
        part = _solve(facts, TRUE, names, conditions, budget, effort=_effort(facts.guess_fits))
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
    if stage := _proved_quickly(facts, ~goal, budget):
        return Outcome("unsat", stage)
    return search(facts, goal, budget, _effort(cheaply), small=small)


def _proved_quickly(facts: Facts, claim: Condition, budget: Budget) -> Stage | None:
    """Stages 1 and 3, first with the ranges alone: most claims need no assumption."""
    if claim is TRUE:
        return Stage.NORMAL_FORM
    if len(facts.guess) > MAX_MEMO:
        facts.guess.trim(len(facts.ranges))
    facts.box.trim()
    if proves_by_interval(facts.box, claim) or claim in facts.conditions:
        return Stage.BOUNDS
    with Attempt(budget):
        if proves(facts.box, claim):
            return Stage.BOUNDS
        if facts.conditions and not (facts.corner_fits and not claim.evaluate(facts.corner)):
            facts.bounds.trim()
            if proves(facts.bounds, claim):
                return Stage.BOUNDS
    return None


def search(
    facts: Facts,
    goal: Condition,
    budget: Budget,
    effort: Effort = Effort.FULL,
    *,
    small: bool = True,
) -> Outcome:
    """`satisfy`, for a goal that is as likely to have a point as not."""
    base = smallest_point(facts, budget) if small else admissible_point(facts, budget)
    if base.point is not None and goal.evaluate(base.point):
        return base
    if base.status == "unsat" or goal is TRUE:
        return base
    names, conditions = facts.connected(goal.symbols)
    found = _solve(facts, goal, names, conditions, budget, effort=effort, small=small)
    if found.point is None:
        return found
    if base.point is None and len(names) < len(facts.ranges):
        return Outcome("unknown", base.by)
    point = Point(facts.values_at({**(base.point or {}), **found.point}))
    return Outcome("sat", latest(found.by, base.by), point)


def _solve(
    facts: Facts,
    goal: Condition,
    names: Sequence[str],
    conditions: Sequence[Condition],
    budget: Budget,
    *,
    effort: Effort,
    small: bool = True,
) -> Outcome:
    """Stages 4 to 6, on a goal and the conditions that are connected to it."""
    conditions = [goal, *conditions]
    ranges = {name: facts.ranges[name] for name in names}

    def is_witness(point: Point) -> bool:
        return all(
            low <= point[name] <= high and point[name].bit_length() < _MAX_WITNESS_BITS
            for name, (low, high) in ranges.items()
        ) and all(condition.evaluate(point) for condition in conditions)

    plain = problem = Problem(ranges, conditions)

    def cheap_outcomes() -> Iterator[Outcome | None]:
        nonlocal problem
        is_linear = linear.is_linear(conditions)
        # Most witnesses are so near that only elimination without divisions is as cheap.
        if small or not is_linear or compounds_in(conditions):
            yield _found(find_point(facts.box, names, conditions, _FIRST_TRIALS))
        if is_linear:
            yield _by_elimination(plain)
        attempts = [_by_learning(facts, goal, plain)]
        if (problem := plain.in_digits()) is not plain:
            attempts.insert(
                0, _by_learning(Facts(problem.ranges), all_of(problem.conditions), problem)
            )
        for _ in range(_LEARNING_STEPS):
            yield from map(next, attempts)
        if not is_linear:
            yield _by_elimination(problem)

    with Attempt(budget):
        if effort is Effort.Z3_ONLY:
            problem = plain.in_digits()
        for outcome in filter(None, () if effort is Effort.Z3_ONLY else cheap_outcomes()):
            if outcome.point is None or is_witness(outcome.point):
                return outcome
    if effort is Effort.CHEAP or budget.spent:
        return Outcome("unknown", Stage.WITNESS)

    from .z3_backend import Session

    extra: list[Condition] = []
    with Attempt(budget):
        extra = lemmas(Facts(problem.ranges).box, problem.conditions)
    for stage, share, given in (
        (Stage.Z3_LINEAR, _LINEAR_SHARE, [*problem.conditions, *extra]),
        (Stage.Z3_NONLINEAR, _NONLINEAR_SHARE, problem.conditions),
    ):
        if budget.spent:
            break
        session = Session(problem.ranges, given, budget, linear=stage is Stage.Z3_LINEAR)
        status = session.check(share)
        if status == "unsat":
            return Outcome("unsat", stage)
        if status == "sat" and is_witness(problem.original(model := session.point())):
            if small:
                model = session.shrink(model, lambda point: is_witness(problem.original(point)))
            return Outcome(
                "sat", stage, polished(problem.original(model), facts.corner, conditions)
            )
    return Outcome("unknown", Stage.Z3_NONLINEAR)


def _found(point: Point | None) -> Outcome | None:
    return None if point is None else Outcome("sat", Stage.WITNESS, point)


def _by_elimination(problem: Problem) -> Outcome | None:
    """Its point is only a guess, if the problem has products."""
    try:
        values = linear.solve(Bounds(problem.ranges), problem.conditions)
    except (linear.GaveUp, *TOO_LARGE):
        return None
    if values is None:
        return _REFUTED_BY_BOUNDS
    corner = {name: nearest_zero(span) for name, span in problem.ranges.items()}
    return _found(problem.original(Point({n: values.get((Symbol(n),), corner[n]) for n in corner})))


def _by_learning(facts: Facts, goal: Condition, problem: Problem) -> Iterator[Outcome | None]:
    """In steps, each dearer than the last, so that two forms of a problem can take turns."""
    bounds = learn(facts.bounds, (goal,))

    def nearby(trials: int) -> Outcome | None:
        point = find_point(bounds, list(problem.ranges), problem.conditions, trials)
        return None if point is None else _found(problem.original(point))

    rewritten = (rewrite_relation(bounds, p) for p in conjuncts(goal) if isinstance(p, Relation))
    yield _REFUTED_BY_BOUNDS if bounds.contradictory or FALSE in rewritten else None
    yield nearby(3 * _FIRST_TRIALS)
    refuted = False
    with Attempt(steps=_CASE_STEPS):
        refuted = refuted_by_cases(bounds.copy(), goal)
    yield _REFUTED_BY_BOUNDS if refuted else None
    yield nearby(_TRIALS)
