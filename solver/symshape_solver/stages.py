"""The prover's stages, and their order: see `STAGES`, at the end.

A stage is given a `Question`. It returns `PROVED` if the claim cannot fail, a point at which the
claim may fail, or None if it cannot tell. The examples are for sizes that are at least 1.
"""

from collections.abc import Callable
from enum import Enum, Flag, StrEnum, auto
from functools import partial
from importlib import import_module
from typing import Literal, NamedTuple

from .bounds.cases import refuted_by_cases
from .bounds.few_values import open_case
from .bounds.intervals import intersection, nearest_zero
from .bounds.rewriting import proves, rewrite_relation, symbol_interval
from .bounds.table import Bounds
from .budget import Attempt
from .facts import Facts
from .question import Question
from .search import elimination
from .search.minimising import reset_to_corner
from .search.problem import Problem
from .search.witness import find_point
from .smt.bit_lemmas import bit_lemmas
from .smt.bitvectors import BitVectorScript, safe_width
from .smt.lemmas import lemmas
from .smt.smtlib import Script
from .terms.atoms import compounds_in
from .terms.bit_atoms import has_bits
from .terms.conditions import FALSE, TRUE, Condition, Relation, conjuncts, relations
from .terms.poly import Point, Symbol

_FIRST_TRIALS = 16
_MORE_TRIALS = 48
_CASE_STEPS = 900
_VALUE_STEPS = 3000
_LINEAR_SHARE = 0.25  # of the budget
_BITVECTOR_SHARE = 0.4
_SMALL_BOX_SHARE = 0.05
_NEAR = 15
_MAX_Z3_DEGREE = 128  # beyond this, one step on huge numbers can take z3 far past its deadline


class _Proved(Enum):
    PROVED = auto()


PROVED: Literal[_Proved.PROVED] = _Proved.PROVED
Result = Literal[_Proved.PROVED] | Point | None


def by_normal_form(question: Question) -> Result:
    """Both sides are the same polynomial, as in `n + (-n) % 8 == (n + 7)//8*8`."""
    return PROVED if question.claim is TRUE else None


def by_inspection(question: Question) -> Result:
    """Interval arithmetic proves it, as it does `2*n + k >= 3`, or it is one of the assumptions."""
    facts, claim = question.facts, question.claim
    facts.trim()
    return PROVED if facts.is_evident(claim) or facts.states(claim) else None


def by_ranges(question: Question) -> Result:
    """The bounds prove it from the ranges alone, as they do most claims.

    `n//8*8 <= n` holds because a quotient `q = n//8` has `n - 8*q >= 0`.
    """
    return PROVED if proves(question.facts.box, question.claim) else None


def by_first_assumptions(question: Question) -> Result:
    """The bounds prove it from the assumptions, or from those of them that are quick to learn.

    Given `n//4 != 0` and `n//4 != 1`, they know `n >= 8`, and `max(1, n//8)` is then `n//8`. The
    other assumptions wait if the question `searches_first`.
    """
    facts, claim = question.facts, question.claim
    if not facts.conditions or (facts.corner_fits and not claim.evaluate(facts.corner)):
        return None
    bounds = facts.simple_bounds if question.searches_first else facts.bounds
    return PROVED if bounds is not facts.box and proves(bounds, claim) else None


def by_nearest_points(question: Question) -> Result:
    """Most claims that fail do so near the least sizes, as `n % 2 == 1` does at `n = 2`."""
    problem, facts = question.problem, question.facts
    if not question.small and problem.is_linear and not compounds_in(problem.conditions):
        return None  # elimination is then as cheap, and it always answers
    bounds = facts.simple_bounds if question.searches_first else facts.box
    return find_point(bounds, list(problem.ranges), problem.conditions, _FIRST_TRIALS)


def by_elimination(question: Question) -> Result:
    """Fourier-Motzkin elimination decides a linear claim, from the assumptions that are linear.

    Given `i < j` and `j < n`, `i + 1 < n` fails only if `i + 1 <= j <= n - 1 <= i`, so never.
    """
    problem = question.problem
    if problem.is_linear:
        return _eliminated(problem)
    if not elimination.is_linear(problem.conditions[:1]):
        return None
    linear = [condition for condition in problem.conditions if elimination.is_linear((condition,))]
    return _eliminated(Problem(problem.ranges, linear))


def by_few_values(question: Question) -> Result:
    """The bounds prove it for each value of a quotient that has only a few.

    Given `n > 1`, `n//(n//2)` is 2, or else 3 at `n = 3`. So `n % (n//2) == 0 or n % 2 == 1`.
    A case that stays open is where a witness is looked for.
    """
    problem, bounds = question.problem, question.facts.simple_bounds
    with Attempt(steps=_VALUE_STEPS):
        if (case := open_case(bounds, problem.conditions)) is None:
            return PROVED
        if case is not bounds:
            return find_point(case, list(problem.ranges), problem.conditions, _MORE_TRIALS)
    return None


def by_other_assumptions(question: Question) -> Result:
    """The bounds prove it once they have learned the assumptions that had to wait.

    Given `n % 8 == 0`, they replace `n` by `8*(n//8)`, and `n*k % 4 == 0` is then `0 == 0`.
    """
    if not question.searches_first:
        return None
    return PROVED if proves(question.facts.bounds, question.claim) else None


def by_contradiction(question: Question) -> Result:
    """The bounds learn that the claim fails, and meet a contradiction.

    Given `j < ld` and `l < ld`, `i*ld + j != k*ld + l or i == k` fails only if the two indices are
    equal. The bounds then learn that their digits are equal too, against `i != k`.
    """
    for _, goal, bounds in question.forms():
        relations = (part for part in conjuncts(goal) if isinstance(part, Relation))
        if bounds.contradictory or any(rewrite_relation(bounds, r) is FALSE for r in relations):
            return PROVED
    return None


def by_search(question: Question, trials: int) -> Result:
    """A longer search, in the narrower ranges that hold wherever the claim fails.

    `n % 64 != 0 or k != n*n + 1` fails only where `n >= 64` and `k > 4096`, so it starts there.
    """
    for problem, _, bounds in question.forms():
        point = find_point(bounds, list(problem.ranges), problem.conditions, trials)
        if point is not None:
            return problem.original(point)
    return None


def by_cases(question: Question) -> Result:
    """The bounds meet a contradiction in each of a few cases.

    `min(a, b)*max(a, b) == a*b` is plain both where `a >= b` and where `b >= a`.
    """
    for _, goal, bounds in question.forms():
        with Attempt(steps=_CASE_STEPS):
            if refuted_by_cases(bounds.copy(), goal):
                return PROVED
    return None


def by_relaxation(question: Question) -> Result:
    """Elimination takes each product for a new unknown. A point is then only a guess.

    Given `3*a*b == 2*c*d`, `a*b` is even, so `a*b != 2*e*f + 1` whatever the products mean.
    """
    return None if question.problem.is_linear else _eliminated(question.in_digits)


def by_linear_z3(question: Question) -> Result:
    """z3 takes each product for a new unknown too, but it has lemmas that relate the products.

    It also gets linear questions with many cases: `n % 2 + n % 3 + n % 5 < 7 or n % 30 == 29`.
    """
    problem, extra = question.in_digits, _laws_of_bits(question)
    with Attempt():
        extra += lemmas(Facts(problem.ranges).box, [*problem.conditions, *extra])
    share = _LINEAR_SHARE * (3 if problem.is_linear else 1)  # no other stage could use the rest
    script = Script(problem.ranges, linear=True, opaque_bits=True)
    return _asked_of_z3(question, problem, script, extra, share)


def by_nonlinear_z3(question: Question, share: float) -> Result:
    """z3 gets the question as it is, such as `a*a + b*b + c*c >= a*b + b*c + a*c`.

    It mostly answers at once or not at all, so it has a short turn before the lemmas are built.
    """
    if question.problem.is_linear:
        return None
    problem = question.in_digits
    if any(r.poly.degree > _MAX_Z3_DEGREE for c in problem.conditions for r in relations(c)):
        return None
    script = Script(problem.ranges, opaque_bits=True)
    return _asked_of_z3(question, problem, script, _laws_of_bits(question), share)


def by_bitvectors(question: Question) -> Result:
    """z3 gets a question about bits as bit-vectors, if each of its symbols is bounded.

    Given `x < 2**32` and `y < 2**32`, `x ^ x >> 1 == y ^ y >> 1` only if `x == y`.
    """
    if not has_bits(question.problem.conditions):
        return None
    problem, _, bounds = list(question.forms())[-1]
    ranges = {name: symbol_interval(bounds, name) for name in problem.ranges}
    if (width := safe_width(ranges, problem.conditions)) is None:
        return None
    return _asked_of_z3(question, problem, BitVectorScript(ranges, width), [], _BITVECTOR_SHARE)


def by_small_bitvectors(question: Question) -> Result:
    """z3 looks for a point among small bit-vectors, since its other models may be no real ones.

    It finds where `x*y ^ z*w == 97` and `x*z ^ y*w == 101`. Finding nothing proves nothing.
    """
    if not has_bits(question.problem.conditions):
        return None
    problem, _, bounds = list(question.forms())[-1]
    spans = {name: symbol_interval(bounds, name) for name in problem.ranges}
    ranges = {
        name: intersection(span, (nearest_zero(span) - _NEAR, nearest_zero(span) + _NEAR))
        for name, span in spans.items()
    }
    if ranges == spans or (width := safe_width(ranges, problem.conditions)) is None:
        return None
    found = _asked_of_z3(question, problem, BitVectorScript(ranges, width), [], _SMALL_BOX_SHARE)
    return None if found is PROVED else found


def _laws_of_bits(question: Question) -> list[Condition]:
    """List lemmas on the powers of two and the bits of the question in digits."""
    if has_bits(question.in_digits.conditions):
        with Attempt():
            problem, _, bounds = next(question.forms())
            return bit_lemmas(bounds, problem.conditions)
    return []


def _eliminated(problem: Problem) -> Result:
    try:
        values = elimination.solve(Bounds(problem.ranges), problem.conditions)
    except elimination.GaveUp:
        return None
    if values is None:
        return PROVED
    spans = problem.ranges.items()
    point = Point({name: values.get((Symbol(name),), nearest_zero(span)) for name, span in spans})
    return problem.original(point)


def import_z3() -> None:
    """A server calls this as it starts, so that no question has to wait for the import."""
    import_module(".smt.z3_backend", __package__)


def _asked_of_z3(
    question: Question, problem: Problem, script: Script, extra: list[Condition], share: float
) -> Result:
    if question.budget.spent:
        return None
    from .smt.z3_backend import Session, in_session  # z3 takes longer to import than most questions

    def is_witness(model: Point) -> bool:
        return question.is_counterexample(problem.original(model))

    def ask(session: Session) -> Result:
        status = session.check(share)
        if status != "sat":
            return PROVED if status == "unsat" else None
        if not is_witness(model := session.point()):
            return None
        return session.shrink(model, is_witness) if question.small else model

    model = in_session(script, [*problem.conditions, *extra], question.budget, ask)
    if not isinstance(model, Point):
        return model
    corner = question.facts.corner
    return reset_to_corner(problem.original(model), corner, question.problem.conditions)


class StageName(StrEnum):
    """What an answer's `by` can be, from the cheapest to the dearest."""

    NORMAL_FORM = "normal_form"
    BOUNDS = "bounds"
    WITNESS = "witness"
    ELIMINATION = "elimination"
    CASES = "cases"
    Z3_LINEAR = "z3_linear"
    Z3_NONLINEAR = "z3_nonlinear"

    @property
    def uses_z3(self) -> bool:
        return self in (StageName.Z3_LINEAR, StageName.Z3_NONLINEAR)


class Effort(Flag):
    """Which stages may run."""

    QUICK = auto()  # the proofs that are tried before any counterexample is looked for
    SEARCH = auto()  # the searches and the dearer proofs, without z3
    Z3 = auto()
    CHEAP = QUICK | SEARCH
    FULL = QUICK | SEARCH | Z3


class Stage(NamedTuple):
    name: StageName
    effort: Effort
    run: Callable[[Question], Result]


STAGES = (
    Stage(StageName.NORMAL_FORM, Effort.QUICK, by_normal_form),
    Stage(StageName.BOUNDS, Effort.QUICK, by_inspection),
    Stage(StageName.BOUNDS, Effort.QUICK, by_ranges),
    Stage(StageName.BOUNDS, Effort.QUICK, by_first_assumptions),
    Stage(StageName.WITNESS, Effort.SEARCH, by_nearest_points),
    Stage(StageName.ELIMINATION, Effort.SEARCH, by_elimination),
    Stage(StageName.CASES, Effort.SEARCH, by_few_values),
    Stage(StageName.BOUNDS, Effort.SEARCH, by_other_assumptions),
    Stage(StageName.BOUNDS, Effort.SEARCH, by_contradiction),
    Stage(StageName.WITNESS, Effort.SEARCH, partial(by_search, trials=_MORE_TRIALS)),
    Stage(StageName.CASES, Effort.SEARCH, by_cases),
    Stage(StageName.WITNESS, Effort.SEARCH, partial(by_search, trials=200)),
    Stage(StageName.ELIMINATION, Effort.SEARCH, by_relaxation),
    Stage(StageName.Z3_NONLINEAR, Effort.Z3, partial(by_nonlinear_z3, share=0.02)),
    Stage(StageName.Z3_NONLINEAR, Effort.Z3, by_bitvectors),
    Stage(StageName.Z3_LINEAR, Effort.Z3, by_linear_z3),
    Stage(StageName.Z3_NONLINEAR, Effort.Z3, by_small_bitvectors),
    Stage(StageName.Z3_NONLINEAR, Effort.Z3, partial(by_nonlinear_z3, share=0.5)),
)
