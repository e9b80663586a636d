"""Tells whether each loop is parallel, and whether each access and operation is safe."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from symshape_solver import (
    DEFAULT_TIMEOUT_MS,
    TRUE,
    Budget,
    Condition,
    OutOfTime,
    Point,
    all_of,
    compare,
)

from ...guards.guard_set import GuardSet
from ...ir.buffer import Buf
from ...ir.expr import Node, Var
from ...ir.kernel import Kernel
from ...ir.stmt import Stmt
from ...symbolic.results import Judgement
from ...syntax.declarations import check_timeout
from ..dependence.dependences import (
    Dependence,
    by_target,
    carrier,
    conflicts,
    scalar_conflicts,
)
from ..dependence.flow import unwritten
from ..questions.analyser import Conflict, KernelAnalyser
from ..questions.obligations import Gap, Obligation, decide, decide_each
from ..questions.premises import Premises
from ..trace.sites import IS_OUTSIDE, IS_UNASSIGNED, AccessType, Loop, Requirement, Site, by_storage
from .evidence import explained_dependences
from .findings import Counterexample, Finding, Report, required_loops
from .repair import repair_of
from .replay import Watch, leaves_buffer, races_in, reads_unwritten
from .unfinished import unfinished_report
from .witnesses import Scenario, Witnesses, smallest_fault

_UNCONFIRMED = "it depends on values that are not modelled, and no failing run was found"


def check_kernel(
    kernel: Kernel | Stmt, *, parallel: Iterable[str] = (), timeout_ms: float = DEFAULT_TIMEOUT_MS
) -> Report:
    """`parallel` names serial loops that the report's `verdict` is to require, like `prange` ones.

    The checks share one budget. The dependences and each repair, found on demand, have their own.
    """
    check_timeout(timeout_ms)
    kernel = kernel if isinstance(kernel, Kernel) else Kernel(kernel)
    required = list(parallel)
    try:
        check = SafetyCheck(KernelAnalyser(kernel, Budget(timeout_ms)), renewing=True)
        return check.report(required, smallest=True)
    except OutOfTime as late:
        return unfinished_report(kernel, required, timeout_ms, str(late))


class _Refutation(NamedTuple):
    example: Counterexample
    scenario: Scenario
    point: Point


class _Claim(Obligation[_Refutation]):
    """It says that the scenario never happens. With no `watch`, its fault stops the run."""

    def __init__(
        self, witnesses: Witnesses, scenario: Scenario, fault: str, watch: Watch | None = None
    ) -> None:
        self.analyser, self.shared = witnesses.analyser, scenario.shared
        self.proofs, self.scenario, self.fault = [[scenario.question]], scenario, fault
        self.witness = partial(witnesses.confirm, scenario, watch=watch)
        self.missed: Point | None = None  # replays are slow, so a point gets one chance

    def confirm(self, question: Condition, point: Point, *, cheaply: bool) -> _Refutation | None:
        example = None if point is self.missed else self.witness(point)
        if example is None:
            self.missed = point
            return None
        return _Refutation(replace(example, _fault=self.fault), self.scenario, point)

    def why_unconfirmed(self, question: Condition) -> str:
        return _UNCONFIRMED


@dataclass(eq=False)
class _Subject:
    """It is a loop, an access or an operation, and is proved if all its claims are."""

    node: Node
    alive: Condition  # a repair must leave this satisfiable
    premises: Callable[[], tuple[str, ...]]
    claims: list[_Claim]
    likely_repairs: Sequence[Condition] = ()
    gaps: Sequence[Gap] = ()  # for the claims that there was no time to state

    def decide(self, cheaply: bool) -> Judgement[_Refutation]:
        return decide(chain(self.claims, self.gaps), cheaply)


class SafetyCheck:
    """A `renewing` one gives what is found on demand a budget of its own.

    `stated` has the user's assumptions and `known` the hints, if the kernel's environment does not.
    Each method raises `OutOfTime` if the budget does not allow it a result with `unknown` in it.
    """

    def __init__(
        self,
        analyser: KernelAnalyser,
        *,
        renewing: bool = False,
        stated: Sequence[Condition] = (),
        known: GuardSet | None = None,
    ) -> None:
        self.analyser, self.renewing, self.known = analyser, renewing, known
        self.witnesses = Witnesses(analyser)
        self.premises = Premises(analyser, stated)
        self.conflicts: list[Conflict] | None = None  # until they have all been found
        self.subjects: list[_Subject] = []

    def report(
        self, parallel: Iterable[str] = (), outputs: Iterable[Buf] = (), *, smallest: bool = False
    ) -> Report:
        """`outputs` are parameters that start unwritten, as allocated buffers do."""
        program = self.analyser.program
        loops = self.loop_subjects()
        required = required_loops({loop.key: loop.axis for loop in loops}, parallel)
        accesses = {s: self.access_subject(s) for s in program.sites if s.indices is not None}
        reads = [*self.read_subjects(outputs), *self.scalar_subjects()]
        operations = self.operation_subjects()
        self.subjects = [*operations.values(), *accesses.values(), *reads, *loops.values()]
        judgements = decide_each({s: s.decide for s in self.subjects})

        unproved = {subject for subject, found in judgements.items() if found.verdict != "proved"}
        premises = self.premises
        premises.out_of_bounds = [site for site in accesses if accesses[site] in unproved]
        premises.racy = [loop for loop in loops if loop.axis and loops[loop] in unproved]
        premises.unmet = [r for r in program.requirements if operations[r.site.node] in unproved]
        findings = {s: self.finding(s, found, smallest) for s, found in judgements.items()}
        return Report(
            {loop.key: findings[subject] for loop, subject in loops.items()},
            [findings[subject] for subject in accesses.values()],
            [findings[subject] for subject in reads],
            [findings[subject] for subject in operations.values()],
            required,
            self.dependences,
            partial(premises.of_pairs, program.sites),
        )

    def all_conflicts(self) -> list[Conflict]:
        if self.conflicts is None:
            self.conflicts = list(conflicts(self.analyser))
        return self.conflicts

    def loop_subjects(self) -> dict[Loop, _Subject]:
        try:
            return self.paired_loops()
        except OutOfTime as late:
            loops, gaps = self.analyser.program.statements.items(), [Gap(str(late))]
            return {loop: _Subject(stmt, TRUE, tuple, [], gaps=gaps) for loop, stmt in loops}

    def paired_loops(self) -> dict[Loop, _Subject]:
        analyser = self.analyser
        carried: dict[Loop | None, list[Scenario]] = defaultdict(list)
        for conflict in chain(self.all_conflicts(), scalar_conflicts(analyser)):
            analyser.budget.step("stating")
            first, second, shared, question, *_ = conflict
            if conflict.order != "!=" and not first.type is second.type is AccessType.ATOMIC_ADD:
                exact = isinstance(first.target, Buf)
                scenario = Scenario((first, second), shared, question, exact)
                carried[carrier(conflict)].append(scenario)
        inside: dict[Loop, list[Site]] = defaultdict(list)
        for site in (*analyser.program.sites, *analyser.program.scalar_sites):
            for loop in site.loops:
                inside[loop].append(site)
        subjects = {}
        for loop, stmt in analyser.program.statements.items():
            scenarios, watch = carried[loop], races_in(stmt, in_step=loop.in_step)
            runs = analyser.path(scenarios[0].sites[0]) if scenarios else ()
            alive = all_of((*runs, compare(loop.counter, ">", loop.first))) if runs else TRUE
            premises = partial(self.premises.of_pairs, inside[loop], loop)
            subject = subjects[loop] = _Subject(stmt, alive, premises, [])
            for scenario in scenarios:
                analyser.budget.step("claiming")
                subject.claims.append(_Claim(self.witnesses, scenario, "collide", watch))
        return subjects

    def site_subject(self, site: Site, *others: Site) -> _Subject:
        """`others` are the further sites that its proof may use."""
        premises = partial(self.premises.of_instances, (site, *others))
        # A scalar in a parameter's initializer stands in no statement.
        node = self.analyser.kernel.body if site.node is None else site.node
        return _Subject(node, all_of(self.analyser.path(site)), premises, [])

    def access_subject(self, site: Site) -> _Subject:
        assert isinstance(site.target, Buf)
        subject, path = self.site_subject(site), self.analyser.path(site)
        watch = leaves_buffer(subject.node)
        for index, dim in zip(site.indices or (), site.target.dims, strict=True):
            digit, size = self.analyser.digits.leading_digit(index, path, dim._poly)
            for inside in (compare(digit, ">=", 0), compare(digit, "<", size)):
                if not self.analyser.implies(path, inside):
                    scenario = Scenario((site,), 0, all_of((*path, ~inside)))
                    subject.claims.append(_Claim(self.witnesses, scenario, IS_OUTSIDE, watch))
        return subject

    def read_subjects(self, outputs: Iterable[Buf]) -> Iterator[_Subject]:
        analyser = self.analyser
        blank = set(analyser.kernel._all_buffers) - set(analyser.kernel.buffers) | set(outputs)
        blank = {buf for buf in blank if buf.initializer is None}
        for sites in by_storage(analyser.program.sites).values() if blank else ():
            stores = [site for site in sites if site.type is AccessType.STORE]
            for site in sites:
                if site.type.is_read and site.target in blank:
                    own = [store for store in stores if store.allocation == site.allocation]
                    subject = self.site_subject(site, *own)
                    scenario = Scenario((site,), 0, unwritten(analyser, site, own), exact=False)
                    fault, watch = "is read before it is written", reads_unwritten(subject.node)
                    subject.claims.append(_Claim(self.witnesses, scenario, fault, watch))
                    yield subject

    def scalar_subjects(self) -> Iterator[_Subject]:
        """Yield the reads that no assignment plainly comes before."""
        analyser = self.analyser
        for var, sites in by_target(analyser.program.scalar_sites).items():
            assert isinstance(var, Var)
            lets = [site for site in sites if site.type is AccessType.STORE]
            for use in sites if var not in set(analyser.kernel.scalars) else ():
                analyser.budget.step("proving")
                if use.type is AccessType.LOAD and not any(let.precedes(use) for let in lets):
                    subject = self.site_subject(use, *lets)
                    subject.node = replace(var, position=subject.node.position)
                    scenario = Scenario((use,), 0, unwritten(analyser, use, lets), exact=False)
                    self.witnesses.unassigned.append(scenario.question)
                    subject.claims.append(_Claim(self.witnesses, scenario, IS_UNASSIGNED))
                    yield subject

    def operation_subjects(self) -> dict[Node | None, _Subject]:
        """Make one for each node that has requirements."""
        by_node: dict[Node | None, list[Requirement]] = defaultdict(list)
        for requirement in self.analyser.program.requirements:
            by_node[requirement.site.node].append(requirement)
        subjects = {}
        for node, requirements in by_node.items():
            subject = subjects[node] = self.site_subject(*(r.site for r in requirements))
            subject.likely_repairs = [all_of(r.holds for r in requirements)]
            for requirement in requirements:
                site, holds = requirement.site, requirement.holds
                if not self.analyser.implies(path := self.analyser.path(site), holds):
                    scenario = Scenario((site,), 0, all_of((*path, ~holds)))
                    subject.claims.append(_Claim(self.witnesses, scenario, requirement.fault))
        return subjects

    def finding(self, subject: _Subject, found: Judgement[_Refutation], shrink: bool) -> Finding:
        self.analyser.budget.step("reporting")
        if found.verdict == "proved":
            return Finding("proved", subject.node, reason=found.reason, given=subject.premises())
        # No guard can cover a claim that was never stated.
        repair = None if subject.gaps else partial(self.repair, subject)
        if found.counterexample is None:
            return Finding("unknown", subject.node, reason=found.reason, _repair=repair)
        fault = self.shrunk(subject, found.counterexample) if shrink else found.counterexample
        return Finding("refuted", subject.node, counterexample=fault.example, _repair=repair)

    def shrunk(self, subject: _Subject, fault: _Refutation) -> _Refutation:
        claims = {claim.scenario: claim for claim in subject.claims}
        scenario, point = smallest_fault(self.analyser, claims, (fault.scenario, fault.point))
        if point is fault.point:
            return fault
        return claims[scenario].confirm(scenario.question, point, cheaply=False) or fault

    def to_smtlib(self) -> str:
        """Write each question that `report` did not find evident."""
        if gaps := [gap for subject in self.subjects for gap in subject.gaps]:
            raise OutOfTime(gaps[0].reason)
        questions = []
        for claim in (claim for subject in self.subjects for claim in subject.claims):
            sites, shared, question, _ = claim.scenario
            places = " and ".join(str(site.stmt and site.stmt.position) for site in sites)
            questions.append((f"{places} {claim.fault}", question, shared))
        return self.analyser.to_smtlib(questions)

    def renew(self) -> None:
        if self.renewing:
            self.analyser.renew_budget()

    def dependences(self) -> list[Dependence]:
        self.renew()
        return explained_dependences(
            self.analyser, self.all_conflicts(), renewing=self.renewing, known=self.known
        )

    def repair(self, subject: _Subject) -> GuardSet | None:
        self.renew()
        scenarios, at = [claim.scenario for claim in subject.claims], subject.node.position
        return repair_of(
            self.analyser, scenarios, subject.alive, at, subject.likely_repairs, self.known
        )
