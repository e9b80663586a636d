"""Settle the tentative answers: trace the sizes that they leave out, until none is left.

Each trace is right in its own region. One whose graph also matches every other trace, in that
trace's region, is right everywhere. This is a proof by cases, and no tensor is computed.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import sympy

from symshape_solver.budget import Budget
from symshape_solver.conditions import Condition, all_of, any_of, compare
from symshape_solver.facts import Facts
from symshape_solver.poly import Point
from symshape_solver.prover import entails, satisfy

from ..errors import SymshapeError
from ..guards.repair import lowest
from ..syntax import normalise
from .graphs import same_computation
from .obligations import Failure, Obligations, breaks, names_in, obligations, sizes_at
from .tracing import Job

MAX_TRACES = 8


class Coverage(NamedTuple):
    best: Obligations
    proved: Condition  # where its program is right
    checks: list[Any]  # with which it must refuse the rest, for sizes that have no declared range
    failure: Failure | None = None
    cause: Exception | None = None  # what tracing raised at the failing size


def cover(job: Job, first: Obligations) -> Coverage:
    cases, candidates = [first], [first]
    facts, sizes, checks = first.facts, first.trace.sizes, list(first.checks)
    branches = {decision.expr for decision, _ in first.tentative if decision.origin.is_users}
    for traces in count(1):
        proved = any_of(case.region for case in cases)
        status, point = _left_out(first, facts, proved)
        if status == "unsat":
            break
        cause = None
        if point is not None and traces < MAX_TRACES:
            trace = job.trace(sizes_at(first.trace, point), branches)
            cause = trace.error
            if cause is None and _is_understood(first, case := obligations(trace), point):
                serving = [each for each in candidates if _serves(each, case)]
                serving += [case] * all(_serves(case, each) for each in cases)
                if serving:
                    cases, candidates = [*cases, case], serving
                    checks += case.checks
                    continue
        failure = _failure(first, facts, point)
        names = names_in(first.trace, failure.decision)
        empty = [name for name in sorted(names & sizes.open_below) if point and not point[name]]
        if empty and cause is not None:  # the model has no result at a 0 that nobody asked for
            size, form = next(item for item in sizes.forms.items() if item[1].root == empty[0])
            check = sympy.Gt(size, form.shift, evaluate=False)
        elif not names <= sizes.declared:
            check = failure.decision.expr
        else:
            return Coverage(candidates[0], proved, checks, failure, cause)
        checks.append(check)
        facts = facts.assuming((sizes.translator.passes(check),))
    return Coverage(candidates[0], proved, checks)


def _left_out(first: Obligations, facts: Facts, proved: Condition) -> tuple[str, Point | None]:
    """A point outside every region. One change to the example tells best what is to blame."""
    for point in _near_the_example(first):
        if all_of((*facts.conditions, ~proved)).evaluate(point):
            return "sat", point
    status, _, found = satisfy(facts, ~proved, Budget())
    return status, found and lowest(facts, ~proved, found, Budget())


def _near_the_example(first: Obligations) -> Iterator[Point]:
    example = first.facts.values_at(first.facts.guess)
    for value in (1, 2, 0):
        for name, (low, high) in first.trace.sizes.ranges.items():
            if low <= value <= high:
                yield Point({**example, name: value})


def _is_understood(first: Obligations, case: Obligations, point: Point) -> bool:
    """The new trace covers its own point, and asks no more of the inputs than the first."""
    asked = [c for c in case.facts.conditions if c not in first.facts.conditions]
    if case.failures or not all_of((case.region, *asked)).symbols <= first.facts.ranges.keys():
        return False
    if not case.region.symbols <= case.trace.sizes.ranges.keys() or not case.region.evaluate(point):
        return False
    return entails(first.facts.assuming((case.region,)), all_of(asked), Budget())


def _serves(candidate: Obligations, reference: Obligations) -> bool:
    facts = reference.facts.assuming((reference.region,))

    def equal(a: Any, b: Any) -> bool:
        exprs = [_expression(a), _expression(b)]
        if exprs[0] == exprs[1]:
            return True
        try:
            translator = reference.trace.sizes.translator
            (left, needs), (right, _) = (normalise.integer(translator.tree(e)) for e in exprs)
        except SymshapeError:
            return False
        claim = all_of((needs, compare(left, "==", right)))
        return claim.symbols <= facts.ranges.keys() and entails(facts, claim, Budget())

    ours, theirs = candidate.trace.program, reference.trace.program
    assert ours is not None and theirs is not None
    return same_computation(ours, theirs, equal)


def _expression(value: Any) -> Any:
    if isinstance(value, bool):
        return sympy.true if value else sympy.false
    return sympy.Number(value) if isinstance(value, int | float) else value.node.expr


def _failure(first: Obligations, facts: Facts, point: Point | None) -> Failure:
    """The first tentative answer that is wrong at the point, or else that is still open."""
    still_open = [each for each in first.tentative if each[1] not in facts.conditions]
    for decision, condition in still_open:
        if point is not None and breaks(first.trace, decision, point):
            return Failure(decision, condition, sizes_at(first.trace, point))
    return Failure(*still_open[0], None)
