"""Settle the tentative answers: trace the sizes that they leave out, until none is left.

Each trace is right in its own region. One whose graph also matches every other trace, in that
trace's region, is right everywhere. This is a proof by cases, and no tensor is computed.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import sympy

import symshape_solver as solver
from symshape_solver import Budget, Condition, Facts, Point, all_of, any_of, compare

from ...errors import SymshapeError
from ...symbolic.results import show_point
from ...syntax import normalise
from ..error import first_line
from ..knowledge import ASSUMED_MINIMUM
from .graphs import same_computation
from .obligations import Failure, Obligations, breaks, names_in, obligations, sizes_at
from .tracing import Job

MAX_TRACES = 32  # three sizes, each of them 0, 1 or more, have 27 cases


class Coverage(NamedTuple):
    best: Obligations
    proved: Condition  # where its program is right
    checks: list[Any]  # with which it must refuse the rest, for sizes that have no declared range
    caveats: Sequence[str] = ()  # those of the checks that refuse a 0 or 1 that may be declared
    failures: Sequence[Failure] = ()
    cause: Exception | None = None  # what tracing raised at the failing size


def cover(job: Job, first: Obligations) -> Coverage:
    cases, candidates = [first], [first]
    facts, sizes = first.facts, first.trace.sizes
    checks = [decision.expr for decision in first.checks]
    caveats = list(_empty_inputs_refused(first))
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
                if all(_serves(case, each) for each in cases):
                    serving.append(case)
                if serving:
                    cases, candidates = [*cases, case], serving
                    checks += [decision.expr for decision in case.checks]
                    continue
        failures = _failures(first, facts, point)
        names = names_in(first.trace, failures[0].decision)
        if point is not None and cause is not None and _are_default(first, names, point):
            check = _excluding(first, point)
            refused = show_point(point, _smallest(first, point))
            caveats.append(f"{refused}, where tracing fails: {first_line(cause)}")
        elif not names <= sizes.declared:
            check = failures[0].decision.expr
        else:
            return Coverage(candidates[0], proved, checks, caveats, failures, cause)
        checks.append(check)
        facts = facts.assuming((sizes.translator.passes(check),))
    return Coverage(candidates[0], proved, checks, caveats)


def _empty_inputs_refused(first: Obligations) -> Iterator[str]:
    for name in sorted(first.trace.sizes.open_below & first.trace.sizes.declared):
        empty = Point({**first.trace.sizes.hints, name: 0})
        for decision in first.checks:
            if breaks(first.trace, decision, empty):
                asker = f"`{decision.origin.operator}`" if decision.origin.operator else "a check"
                yield f"{name}=0, as {asker} does; declare min=1 to say so"
                break


def _smallest(first: Obligations, point: Point) -> set[str]:
    return {name for name in first.trace.sizes.ranges if point[name] < ASSUMED_MINIMUM}


def _are_default(first: Obligations, names: set[str], point: Point) -> bool:
    """The point is a 0 or 1 of a size for which the user may have set no lower end."""
    return bool(names & _smallest(first, point) & first.trace.sizes.open_below)


def _excluding(first: Obligations, point: Point) -> Any:
    small, differences = _smallest(first, point), {}
    for size, form in first.trace.sizes.forms.items():
        if form.root in small:
            differences[form.root] = sympy.Ne(size, form.at(point[form.root]), evaluate=False)
    return sympy.Or(*differences.values())


def _left_out(first: Obligations, facts: Facts, proved: Condition) -> tuple[str, Point | None]:
    """Find a point outside every region. One change to the example tells best what is to blame."""
    for point in _near_the_example(first):
        if all_of((*facts.conditions, ~proved)).evaluate(point):
            return "sat", point
    status, _, found = solver.satisfy(facts, ~proved, Budget())
    return status, found and solver.lowered_point(facts, ~proved, found, Budget())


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
    return solver.entails(first.facts.assuming((case.region,)), all_of(asked), Budget())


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
        return claim.symbols <= facts.ranges.keys() and solver.entails(facts, claim, Budget())

    ours, theirs = candidate.trace.program, reference.trace.program
    assert ours is not None and theirs is not None
    return same_computation(ours, theirs, equal)


def _expression(value: Any) -> Any:
    if isinstance(value, bool):
        return sympy.true if value else sympy.false
    return sympy.Number(value) if isinstance(value, int | float) else value.node.expr


def _failures(first: Obligations, facts: Facts, point: Point | None) -> list[Failure]:
    """List the user's branches that go the other way at the point, or else one such choice."""
    still_open = [each for each in first.tentative if each[1] not in facts.conditions]
    broken: dict[object, Failure] = {}
    for decision, condition in still_open:
        if point is not None and breaks(first.trace, decision, point):
            failure = Failure(decision, condition, sizes_at(first.trace, point))
            broken.setdefault(decision.origin.source, failure)
            if decision.origin.is_users and not broken[decision.origin.source].is_users:
                broken[decision.origin.source] = failure
    users = [failure for failure in broken.values() if failure.is_users]
    others = sorted(broken.values(), key=lambda failure: not failure.decision.origin.in_model)
    return users or others[:1] or [Failure(*still_open[0], None)]
