"""The region of a group of cases as a short condition."""

from typing import Any

import symshape_solver as solver
from symshape_solver import Budget, Condition, Facts, Point, all_of, any_of

from ...guards.guard import Guard
from ...guards.minimize import minimize
from ...guards.repair import plainer
from ...guards.thinning import cost
from .coverage import Coverage
from .grouping import Group

_ONE_PROOF_MS = 1000


def guards_of(group: Group, coverage: Coverage) -> list[Guard]:
    """Return the fewest guards that accept just the group's region, of all the domain."""
    domain, region = coverage.domain, group.region
    others = (case for each in coverage.groups if each is not group for case in each.cases)
    outside = [Point(domain.values_at(domain.guess) | case.trace.sizes.hints) for case in others]
    outside += [gap.point for gap in coverage.gaps if gap.point is not None]
    outside = [point for point in outside if not solver.truth_at(region, point)]

    def is_inside(conditions: list[Condition], whole: Condition = region) -> bool:
        if any(solver.truth_at(all_of(conditions), point) for point in outside):
            return False
        return solver.entails(domain.assuming(conditions), whole, Budget(_ONE_PROOF_MS))

    # Each case grows as far as the region allows, so that most of the later ones add nothing.
    grown: list[list[Condition]] = []
    for case in group.cases:
        conditions = list(dict.fromkeys(condition for _, condition in case.tentative))
        if grown and is_inside(conditions, any_of(map(all_of, grown))):
            continue
        for condition in sorted(conditions, key=cost)[::-1]:
            if is_inside(fewer := [each for each in conditions if each is not condition]):
                conditions = fewer
        grown.append(conditions)
    for conditions in list(grown):
        rest = [each for each in grown if each is not conditions]
        if rest and is_inside(conditions, any_of(map(all_of, rest))):
            grown = rest

    shared = [condition for condition in grown[0] if all(condition in each for each in grown)]
    varied = any_of(all_of(c for c in conditions if c not in shared) for conditions in grown)
    guards = [Guard(each, _lines(group, each)) for each in (*shared, varied)]
    kept = minimize(domain, guards, Budget())[0]
    return [_plainer(domain, guard) for guard in kept]


def _lines(group: Group, guard: Condition) -> tuple[Any, ...]:
    relations = set(solver.relations(guard))
    decisions = (
        decision
        for case in group.cases
        for decision, condition in case.tentative
        if decision.origin.source and not relations.isdisjoint(solver.relations(condition))
    )
    return tuple(dict.fromkeys(decision.origin.source for decision in decisions))


def _plainer(domain: Facts, guard: Guard) -> Guard:
    return Guard(plainer(domain, guard._condition, Budget()), guard.sources)
