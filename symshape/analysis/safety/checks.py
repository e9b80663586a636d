"""For each loop, whether it is parallel; for each access and operation, whether it is safe."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from symshape_solver import (
    DEFAULT_TIMEOUT_MS,
    TRUE,
    Budget,
    Condition,
    Point,
    all_of,
    compare,
    questions_script,
)

from ...errors import InvalidError
from ...guards.guard import Guard, Source
from ...guards.guard_set import GuardSet
from ...ir.buffer import Buf
from ...ir.expr import Node, Var
from ...ir.kernel import Kernel
from ...ir.stmt import Stmt
from ...syntax.declarations import check_timeout
from ..dependence.dependences import (
    Dependence,
    by_target,
    carrier,
    conflicts,
    dependences,
    scalar_conflicts,
)
from ..dependence.flow import unwritten
from ..questions.obligations import Decision, Obligation, decide, decide_each
from ..questions.oracle import Oracle
from ..questions.premises import Premises
from ..trace.sites import IS_UNASSIGNED, AccessType, Loop, Requirement, Site
from .findings import Counterexample, Finding, Report
from .repair import find_repair
from .replay import Watch, leaves_buffer, races_in, reads_unwritten
from .witnesses import Suspicion, Witnesses

_UNCONFIRMED = "it depends on values that are not modelled, and no failing run was found"

_Witness = Callable[[Suspicion, Point], Counterexample | None]


def check_kernel(
    kernel: Kernel | Stmt, *, parallel: Iterable[str] = (), timeout_ms: float = DEFAULT_TIMEOUT_MS
) -> Report:
    """`parallel` names serial loops that the report's `verdict` is to require, like `prange` ones.

    The checks share one budget. The dependences and each repair, found on demand, have their own.
    """
    check_timeout(timeout_ms)
    kernel = kernel if isinstance(kernel, Kernel) else Kernel(kernel)
    check = SafetyCheck(Oracle(kernel, Budget(timeout_ms)), renewing=True)
    return check.report(parallel, smallest=True)


class _Fault(NamedTuple):
    example: Counterexample
    suspicion: Suspicion
    point: Point


class _Claim(Obligation[_Fault]):
    """That the suspicion's question has no answer."""

    def __init__(self, oracle: Oracle, suspicion: Suspicion, fault: str, witness: _Witness) -> None:
        super().__init__(oracle, [[suspicion.question]], shared=suspicion.shared)
        self.suspicion, self.fault, self.witness = suspicion, fault, witness
        self.missed: Point | None = None  # replays are slow, so a point gets one chance

    def confirm(self, question: Condition, point: Point, *, cheaply: bool) -> _Fault | None:
        example = None if point is self.missed else self.witness(self.suspicion, point)
        if example is None:
            self.missed = point
            return None
        return _Fault(replace(example, _fault=self.fault), self.suspicion, point)

    def why_unconfirmed(self, question: Condition) -> str:
        return _UNCONFIRMED


@dataclass(eq=False)
class _Subject:
    """A loop, an access or an operation, and the claims that stand between it and a proof."""

    node: Node
    alive: Condition  # a repair must leave this satisfiable
    premises: Callable[[], tuple[str, ...]]
    claims: list[_Claim] = field(default_factory=list)
    likely_repairs: Sequence[Condition] = ()

    @property
    def suspicions(self) -> list[Suspicion]:
        return [claim.suspicion for claim in self.claims]

    def decide(self, cheaply: bool) -> Decision[_Fault]:
        return decide(self.claims, cheaply=cheaply)


class SafetyCheck:
    """A `renewing` one gives what is found on demand a budget of its own.

    `stated` has the user's assumptions, if the kernel's environment does not list them.
    """

    def __init__(
        self, oracle: Oracle, *, renewing: bool = False, stated: Sequence[Condition] = ()
    ) -> None:
        self.oracle, self.renewing = oracle, renewing
        self.witnesses = Witnesses(oracle)
        self.premises = Premises(oracle, stated)
        self.conflicts = list(conflicts(oracle))
        self.subjects: list[_Subject] = []

    def report(
        self, parallel: Iterable[str] = (), outputs: Iterable[Buf] = (), *, smallest: bool = False
    ) -> Report:
        """`outputs` are parameters that start unwritten, as allocated buffers do."""
        program = self.oracle.program
        loops = self.loop_subjects()
        required = [loop.key for loop in program.loops if loop.stmt.axis] + list(parallel)
        keys = [loop.key for loop in loops]
        if missing := [key for key in required if key not in keys]:
            raise InvalidError(f"no loop is called `{missing[0]}`; they are {', '.join(keys)}")
        accesses = {s: self.access_subject(s) for s in program.sites if s.indices is not None}
        reads = [*self.read_subjects(outputs), *self.scalar_subjects()]
        operations = self.operation_subjects()
        self.subjects = [*operations.values(), *accesses.values(), *reads, *loops.values()]
        decisions = decide_each({subject: subject.decide for subject in self.subjects})

        unproved = {subject for subject, found in decisions.items() if found.verdict != "proved"}
        premises = self.premises
        premises.strays = [site for site, subject in accesses.items() if subject in unproved]
        premises.racy = [loop for loop in loops if loop.stmt.axis and loops[loop] in unproved]
        premises.unmet = [r for r in program.requirements if operations[r.site.node] in unproved]
        findings = {s: self.finding(s, found, smallest) for s, found in decisions.items()}
        return Report(
            {loop.key: findings[subject] for loop, subject in loops.items()},
            [findings[subject] for subject in accesses.values()],
            [findings[subject] for subject in reads],
            [findings[subject] for subject in operations.values()],
            tuple(required),
            self.dependences,
            partial(premises.of_pairs, program.sites),
        )

    def claim(self, suspicion: Suspicion, fault: str, watch: Callable[[], Watch]) -> _Claim:
        return _Claim(self.oracle, suspicion, fault, partial(self.witnesses.confirm, watch=watch))

    def loop_subjects(self) -> dict[Loop, _Subject]:
        oracle = self.oracle
        carried: dict[Loop | None, list[Suspicion]] = defaultdict(list)
        for conflict in (*self.conflicts, *scalar_conflicts(oracle)):
            first, second, shared, question, *_ = conflict
            if conflict.order != "!=" and not first.type is second.type is AccessType.ATOMIC_ADD:
                exact = isinstance(first.target, Buf)
                suspicion = Suspicion((first, second), shared, question, exact)
                carried[carrier(conflict)].append(suspicion)
        inside: dict[Loop, list[Site]] = defaultdict(list)
        for site in (*oracle.program.sites, *oracle.program.scalar_sites):
            for loop in site.loops:
                inside[loop].append(site)
        subjects = {}
        for loop in oracle.program.loops:
            suspicions, watch = carried[loop], races_in(loop.stmt, in_step=loop.in_step)
            runs = oracle.path(suspicions[0].sites[0]) if suspicions else ()
            alive = all_of((*runs, compare(loop.counter, ">", loop.first))) if runs else TRUE
            premises = partial(self.premises.of_pairs, inside[loop], loop)
            claims = [self.claim(suspicion, "collide", watch) for suspicion in suspicions]
            subjects[loop] = _Subject(loop.stmt, alive, premises, claims)
        return subjects

    def site_subject(self, site: Site, *others: Site) -> _Subject:
        """`others` are the further sites that its proof may use."""
        premises = partial(self.premises.of_instances, (site, *others))
        return _Subject(self.node_of(site), all_of(self.oracle.path(site)), premises)

    def node_of(self, site: Site) -> Node:
        """A scalar in a parameter's initializer stands in no statement."""
        return self.oracle.kernel.body if site.node is None else site.node

    def access_subject(self, site: Site) -> _Subject:
        assert isinstance(site.target, Buf)
        subject, path = self.site_subject(site), self.oracle.path(site)
        watch = leaves_buffer(subject.node)
        for index, dim in zip(site.indices or (), site.target.dims, strict=True):
            digit, size = self.oracle.digits.leading_digit(index, path, dim._poly)
            for inside in (compare(digit, ">=", 0), compare(digit, "<", size)):
                if not self.oracle.implies(path, inside):
                    suspicion = Suspicion((site,), 0, all_of((*path, ~inside)))
                    subject.claims.append(self.claim(suspicion, "is out of bounds", watch))
        return subject

    def read_subjects(self, outputs: Iterable[Buf]) -> Iterator[_Subject]:
        oracle = self.oracle
        blank = set(oracle.kernel._all_buffers) - set(oracle.kernel.buffers) | set(outputs)
        for buf, sites in by_target(s for s in oracle.program.sites if s.target in blank).items():
            assert isinstance(buf, Buf)
            stores = [site for site in sites if site.type is AccessType.STORE]
            for site in sites if buf.initializer is None else ():
                if site.type.is_read:
                    own = [store for store in stores if store.allocation == site.allocation]
                    subject = self.site_subject(site, *own)
                    suspicion = Suspicion((site,), 0, unwritten(oracle, site, own), exact=False)
                    fault, watch = "is read before it is written", reads_unwritten(subject.node)
                    subject.claims.append(self.claim(suspicion, fault, watch))
                    yield subject

    def scalar_subjects(self) -> Iterator[_Subject]:
        """The reads that no assignment plainly comes before."""
        oracle = self.oracle
        for var, sites in by_target(oracle.program.scalar_sites).items():
            assert isinstance(var, Var)
            lets = [site for site in sites if site.type is AccessType.STORE]
            for use in sites if var not in set(oracle.kernel.scalars) else ():
                if use.type is AccessType.LOAD and not any(let.precedes(use) for let in lets):
                    subject = self.site_subject(use, *lets)
                    subject.node = replace(var, position=subject.node.position)
                    suspicion = Suspicion((use,), 0, unwritten(oracle, use, lets), exact=False)
                    self.witnesses.unassigned.append(suspicion.question)
                    witness = self.witnesses.confirm_failure
                    subject.claims.append(_Claim(oracle, suspicion, IS_UNASSIGNED, witness))
                    yield subject

    def operation_subjects(self) -> dict[Node | None, _Subject]:
        """One for each node that has requirements."""
        by_node: dict[Node | None, list[Requirement]] = defaultdict(list)
        for requirement in self.oracle.program.requirements:
            by_node[requirement.site.node].append(requirement)
        subjects = {}
        for node, requirements in by_node.items():
            subject = subjects[node] = self.site_subject(*(r.site for r in requirements))
            subject.likely_repairs = [all_of(r.holds for r in requirements)]
            for requirement in requirements:
                site, holds = requirement.site, requirement.holds
                if not self.oracle.implies(path := self.oracle.path(site), holds):
                    suspicion = Suspicion((site,), 0, all_of((*path, ~holds)))
                    witness = self.witnesses.confirm_failure
                    subject.claims.append(
                        _Claim(self.oracle, suspicion, requirement.fault, witness)
                    )
        return subjects

    def finding(self, subject: _Subject, decision: Decision[_Fault], smallest: bool) -> Finding:
        if decision.evidence is None:
            given = subject.premises() if decision.verdict == "proved" else ()
            return Finding(subject.node, decision.verdict, reason=decision.reason, given=given)
        fault = self.shrunk(subject, decision.evidence) if smallest else decision.evidence
        return Finding(subject.node, "refuted", fault.example, None, partial(self.repair, subject))

    def shrunk(self, subject: _Subject, fault: _Fault) -> _Fault:
        suspicion, point = self.witnesses.smallest(subject.suspicions, fault.suspicion, fault.point)
        if point is fault.point:
            return fault
        claim = next(claim for claim in subject.claims if claim.suspicion is suspicion)
        return claim.confirm(suspicion.question, point, cheaply=False) or fault

    def to_smtlib(self) -> str:
        """After `report`: each question that was not evident."""
        ranges, questions = dict(self.oracle.facts.ranges), []
        for claim in (claim for subject in self.subjects for claim in subject.claims):
            suspicion = claim.suspicion
            facts, question = self.oracle.posed(suspicion.question, suspicion.shared)
            ranges.update(facts.ranges)
            places = (str(site.stmt and site.stmt.position) for site in suspicion.sites)
            questions.append((f"sat: {' and '.join(places)} {claim.fault}", question))
        return questions_script(ranges, self.oracle.facts.conditions, questions)

    def renew(self) -> None:
        if self.renewing:
            self.oracle.budget = Budget(self.oracle.budget.timeout_ms)

    def dependences(self) -> list[Dependence]:
        self.renew()
        return dependences(self.oracle, self.conflicts)

    def repair(self, subject: _Subject) -> GuardSet | None:
        self.renew()
        condition = find_repair(
            self.oracle, subject.suspicions, subject.alive, subject.likely_repairs
        )
        if condition is None:
            return None
        place = subject.node.position
        guard = Guard(condition, (Source(place.file, place.line),) if place else ())
        known = self.oracle.kernel.env.guards
        return replace(known, assumptions=(*known.assumptions, *known), _guards=(guard,))
