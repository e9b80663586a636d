"""Traces the other side of each tentative answer, until the traces cover the declared ranges.

Each trace is right in its own region, where its answers were. What a region leaves of the part
that it was traced for splits into new parts, one for each answer, so the parts and the regions
always make up the whole. This is a proof by cases, and no tensor is computed.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from traceback import walk_tb
from typing import Any, NamedTuple

import sympy

import symshape_solver as solver
from symshape_solver import TRUE, Budget, Condition, Facts, Point, all_of

from ...symbolic.results import show_point
from ...syntax import normalise
from .. import origins
from ..error import first_line
from ..knowledge import ASSUMED_MINIMUM
from ..origins import GuardKind
from .grouping import Group, Grouping
from .obligations import (
    MAX_ENUMERATED,
    Obligations,
    breaks,
    count_points,
    obligations,
    points_of,
    sizes_at,
)
from .trace import Decision
from .tracing import Job

MAX_PROGRAMS = 16  # of `export_all`, by default
_TRACES_A_PROGRAM = 64
_TRACES_PAST_THE_LIMIT = 24  # a later trace may yet serve the cases of several earlier ones
_NEARBY = 16  # how far from a traced size the next is looked for, before the prover is asked


class _Part(NamedTuple):
    """Sizes that are still to be covered. The last condition is the other side of `decision`."""

    conditions: tuple[Condition, ...]
    parent: Obligations
    decision: Decision


class Gap(NamedTuple):
    """Sizes that no program serves, beyond `decision` of the case `parent`."""

    where: Condition
    parent: Obligations
    decision: Decision
    point: Point | None  # None if they were not traced, and may not need a program of their own
    cause: Exception | None = None  # what tracing raised


@dataclass
class Coverage:
    first: Obligations
    domain: Facts  # the ranges, less what `checks` refuse
    checks: list[Any]
    caveats: list[str]  # those of the checks that refuse a 0 or 1 that may be declared
    groups: list[Group] = field(default_factory=list)  # the example's comes first
    gaps: list[Gap] = field(default_factory=list)
    traces: int = 1
    misled: bool = False


def cover(job: Job, first: Obligations, max_programs: int) -> Coverage:
    found = _Explorer(job, first, max_programs, presumes_ties=True).explore()
    # The cases of the example's program run its operators, and so need the same ties.
    for case in (case for group in found.groups[1:] for case in group.cases):
        asked = case.facts.assuming((case.region,))
        if not solver.entails(asked, all_of(first.presumed), Budget()):
            first = obligations(first.trace, presumes_ties=False)
            return _Explorer(job, first, max_programs, presumes_ties=False).explore()
    return found


class _Explorer:
    def __init__(
        self, job: Job, first: Obligations, max_programs: int, *, presumes_ties: bool
    ) -> None:
        self._obligations = partial(obligations, is_first=False, presumes_ties=presumes_ties)
        self._job, self._sizes, self._max_programs = job, first.trace.sizes, max_programs
        checks = [decision.expr for decision in first.checks]
        self._found = Coverage(first, first.facts, checks, list(_empty_inputs_refused(first)))
        self._found.misled = first.trace.misled
        self._grouping = Grouping(first)
        self._visited = [first]
        self._last_within_limit = 1

    def explore(self) -> Coverage:
        pending = deque(_parts_beside(self._found.first, ()))
        while pending:
            part = pending.popleft()
            status, point = self._point_in(part)
            if status == "unsat":
                continue
            if point is None:
                self._leave(part, None)
            elif case := self._case_at(point):
                pending += _parts_beside(case, part.conditions)
            elif self._has_too_many_values(part):
                self._leave(part, point)
            elif self._is_spent():
                self._leave(part, None)
            else:
                pending += self._trace(part, point)
        self._found.groups = self._grouping.fewest(self._found.domain)
        return self._found

    def _point_in(self, part: _Part) -> tuple[str, Point | None]:
        domain, wanted = self._found.domain, all_of(part.conditions)
        inside = all_of((*domain.conditions, wanted))
        *path, other_side = part.conditions
        hints = domain.values_at(domain.guess) | part.parent.trace.sizes.hints
        for point in _points_near(hints, domain, other_side):
            if solver.truth_at(inside, point):
                return "sat", point
        status, _, found = solver.satisfy(domain.assuming(path), other_side, Budget())
        names = sorted(inside.symbols)
        if status == "unknown" and count_points(domain, names) <= MAX_ENUMERATED:
            every = points_of(domain, names, MAX_ENUMERATED)
            found = next((each for each in every if solver.truth_at(inside, each)), None)
            status = "unsat" if found is None else "sat"
        if found is None:
            return status, None
        values = domain.values_at(found)
        for name, hint in hints.items():  # a 0 or 1 that need not be would only narrow the region
            if solver.truth_at(inside, Point({**values, name: hint})):
                values[name] = hint
        return status, Point(values)

    def _case_at(self, point: Point) -> Obligations | None:
        return next((c for c in self._visited if solver.truth_at(c.region, point)), None)

    def _trace(self, part: _Part, point: Point) -> Iterable[_Part]:
        """Trace the model at the point, and return what is left of the part."""
        found, decisions = self._found, chain(*(case.tentative for case in self._visited))
        branches = {decision.expr for decision, _ in decisions if decision.origin.is_users}
        trace = self._job.trace(sizes_at(found.first.trace, point), branches)
        found.traces += 1
        found.misled |= trace.misled
        if trace.error is not None and (small := self._small_by_default(part.decision, point)):
            where = show_point(point, small)
            found.caveats.append(f"{where}, where tracing fails: {first_line(trace.error)}")
            self._require(self._excluding(point, small))
            return [part]
        case = None if trace.env is None else self._obligations(trace)
        if case is None or not self._is_understood(case, point):
            self._leave(part, point, trace.error)
            return []
        if trace.error is None:
            must_join = not self._is_promised(part)
            if not self._grouping.add(case, found.domain, must_join=must_join):
                self._leave(part, point)
                return []
            if len(self._grouping) <= self._max_programs and not found.gaps:
                self._last_within_limit = found.traces
        elif self._is_refused_by_model(case, trace.error):
            answers = (*case.checks, *(decision for decision, _ in case.tentative))
            self._require(sympy.Or(*(sympy.Not(each.expr) for each in answers)))
        else:
            self._leave(part, point, trace.error, case.region)
        self._visited.append(case)
        return _parts_beside(case, part.conditions)

    def _is_promised(self, part: _Part) -> bool:
        """Its sizes are declared, or are tied to some that are."""
        return self._sizes.names_in(part.decision.expr) <= self._found.first.bound

    def _is_refused_by_model(self, case: Obligations, error: Exception) -> bool:
        """It failed at the user's own check, or as soon as two unnamed sizes differed."""
        if origins.of_error(error).kind is GuardKind.CHECK:
            return True
        # Beyond the user's own branch, an error from PyTorch may be one that only a trace has.
        is_users = origins.is_users([*walk_tb(error.__traceback__)][-1][0])
        return any(
            self._sizes.ties_unnamed(~last) and (is_users or not decision.origin.is_users)
            for decision, last in case.tentative[-1:]
        )

    def _is_spent(self) -> bool:
        traces = self._found.traces
        is_hopeless = traces >= self._last_within_limit + _TRACES_PAST_THE_LIMIT
        return is_hopeless or traces >= _TRACES_A_PROGRAM * self._max_programs

    def _has_too_many_values(self, part: _Part) -> bool:
        """Each value that `int(n)` can have would need a trace of its own."""
        if part.decision.converted is None:
            return False
        value = normalise.integer(self._sizes.translator.tree(part.decision.converted))[0]
        if not value.symbols <= self._sizes.ranges.keys():
            return True
        facts = self._found.domain.assuming(part.conditions[:-1])
        low, high = solver.value_range(facts, value, Budget())
        most = max(self._max_programs, _TRACES_PAST_THE_LIMIT)
        return low is None or high is None or (high - low) // max(value.step, 1) >= most

    def _is_understood(self, case: Obligations, point: Point) -> bool:
        """The trace has the sizes of the first, and its region holds its own point."""
        if case.failures or case.trace.sizes.ranges != self._sizes.ranges:
            return False
        return bool(solver.truth_at(case.region, point))

    def _leave(
        self,
        part: _Part,
        point: Point | None,
        cause: Exception | None = None,
        region: Condition = TRUE,
    ) -> None:
        """A size that has no declared range may be guarded, so it leaves no gap."""
        if self._is_promised(part):
            where = all_of((*part.conditions, region))
            self._found.gaps.append(Gap(where, part.parent, part.decision, point, cause))
        else:
            self._require(part.decision.expr)

    def _require(self, check: Any) -> None:
        """Have every program refuse the sizes at which the check fails."""
        self._found.checks.append(check)
        condition = self._sizes.translator.passes(check)
        if self._sizes.is_plain(condition):
            self._found.domain = self._found.domain.assuming((condition,))

    def _small_by_default(self, decision: Decision, point: Point) -> set[str]:
        """Name the 0s and 1s of the point, if the user may have set no lower end for one."""
        small = {name for name in self._sizes.ranges if point[name] < ASSUMED_MINIMUM}
        blamed = small & self._sizes.names_in(decision.expr) & self._sizes.open_below
        return small if blamed else set()

    def _excluding(self, point: Point, names: set[str]) -> Any:
        differences = {
            form.root: sympy.Ne(size, form.at(point[form.root]), evaluate=False)
            for size, form in self._sizes.forms.items()
            if form.root in names
        }
        return sympy.Or(*differences.values())


def _parts_beside(case: Obligations, within: tuple[Condition, ...]) -> Iterator[_Part]:
    path = dict.fromkeys(within)
    for decision, condition in case.tentative:
        if condition not in path:
            yield _Part((*path, ~condition), case, decision)
            path[condition] = None


def _points_near(hints: dict[str, int], facts: Facts, condition: Condition) -> Iterator[Point]:
    """Change one of the condition's sizes. That tells best what is to blame."""
    for distance in range(1, _NEARBY + 1):
        for name in sorted(condition.symbols):
            low, high = facts.ranges[name]
            for value in (hints[name] + distance, hints[name] - distance):
                if low <= value <= high:
                    yield Point({**hints, name: value})


def _empty_inputs_refused(first: Obligations) -> Iterator[str]:
    for name in sorted(first.trace.sizes.open_below & first.trace.sizes.declared):
        empty = Point({**first.trace.sizes.hints, name: 0})
        for decision in first.checks:
            if decision.tentative and breaks(first.trace, decision, empty):
                asker = f"`{decision.origin.operator}`" if decision.origin.operator else "a check"
                yield f"{name}=0, as {asker} does; declare min=1 to say so"
                break
