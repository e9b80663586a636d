"""For each loop, whether it is parallel; for each access, whether it is safe."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from symshape_solver.budget import DEFAULT_TIMEOUT_MS, Budget
from symshape_solver.conditions import TRUE, Condition, all_of, compare
from symshape_solver.poly import Point
from symshape_solver.smtlib import questions_script

from ..errors import InvalidError
from ..guards.guard import Guard, Source
from ..guards.guard_set import GuardSet
from ..ir.buffer import Buf
from ..ir.expr import Node
from ..ir.kernel import Kernel
from ..ir.stmt import Stmt
from ..syntax.declarations import check_timeout
from .conflicts import Oracle
from .dependences import Dependence, by_target, carrier, conflicts, dependences, scalar_conflicts
from .findings import Finding, Report
from .flow import unwritten
from .repair import find_repair
from .replay import Watch, leaves_buffer, races_in, reads_unwritten
from .sites import AccessType, Loop, Site
from .witnesses import Suspicion, Witnesses

_UNCONFIRMED = "it depends on values that are not modelled, and no failing run was found"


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


class _Subject:
    """A loop or an access, and the questions that stand between it and a proof."""

    def __init__(
        self, node: Node, fault: str, watch: Callable[[], Watch], alive: Condition
    ) -> None:
        self.node, self.fault, self.watch, self.alive = node, fault, watch, alive
        self.suspicions: list[Suspicion] = []
        self.unconfirmed: set[Condition] = set()
        self.evidence: tuple[Suspicion, Point] | None = None
        self.finding = Finding(node, "unknown")


class SafetyCheck:
    """A `renewing` one gives what is found on demand a budget of its own."""

    def __init__(self, oracle: Oracle, *, renewing: bool = False) -> None:
        self.oracle, self.renewing = oracle, renewing
        self.witnesses = Witnesses(oracle)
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
        accesses = [self.access_subject(s) for s in program.sites if s.indices is not None]
        reads = list(self.read_subjects(outputs))
        subjects = self.subjects = [*accesses, *reads, *loops.values()]
        for cheaply in (True, False):  # so that one hard question can't starve the easy ones
            for subject in subjects:
                if subject.finding.verdict == "unknown":
                    subject.finding = self.decide(subject, cheaply)
        for subject in subjects if smallest else ():
            if subject.evidence:
                self.shrink(subject, *subject.evidence)
        return Report(
            {loop.key: subject.finding for loop, subject in loops.items()},
            [subject.finding for subject in accesses],
            [subject.finding for subject in reads],
            tuple(required),
            self.dependences,
        )

    def loop_subjects(self) -> dict[Loop, _Subject]:
        oracle = self.oracle
        carried: dict[Loop | None, list[Suspicion]] = defaultdict(list)
        for conflict in (*self.conflicts, *scalar_conflicts(oracle)):
            first, second, shared, question, *_ = conflict
            if conflict.order != "!=" and not first.type is second.type is AccessType.ATOMIC_ADD:
                exact = isinstance(first.target, Buf)
                suspicion = Suspicion((first, second), shared, question, exact)
                carried[carrier(conflict)].append(suspicion)
        subjects = {}
        for loop in oracle.program.loops:
            suspicions = carried[loop]
            runs = oracle.path(suspicions[0].sites[0]) if suspicions else ()
            alive = all_of((*runs, compare(loop.counter, ">", loop.first))) if runs else TRUE
            subjects[loop] = _Subject(
                loop.stmt, "collide", races_in(loop.stmt, in_step=loop.in_step), alive
            )
            subjects[loop].suspicions = suspicions
        return subjects

    def access_subject(self, site: Site) -> _Subject:
        assert isinstance(site.target, Buf) and site.node is not None
        path = self.oracle.path(site)
        subject = _Subject(site.node, "is out of bounds", leaves_buffer(site.node), all_of(path))
        for index, dim in zip(site.indices or (), site.target.dims, strict=True):
            digit, size = self.oracle.digits.leading_digit(index, path, dim._poly)
            for inside in (compare(digit, ">=", 0), compare(digit, "<", size)):
                if not self.oracle.implies(path, inside):
                    subject.suspicions.append(Suspicion((site,), 0, all_of((*path, ~inside))))
        return subject

    def read_subjects(self, outputs: Iterable[Buf]) -> Iterator[_Subject]:
        oracle = self.oracle
        blank = set(oracle.kernel._all_buffers) - set(oracle.kernel.buffers) | set(outputs)
        for buf, sites in by_target(s for s in oracle.program.sites if s.target in blank).items():
            assert isinstance(buf, Buf)
            stores = [site for site in sites if site.type is AccessType.STORE]
            for site in sites if buf.initializer is None else ():
                if site.type.is_read and site.node is not None:
                    fault, runs = "is read before it is written", all_of(oracle.path(site))
                    subject = _Subject(site.node, fault, reads_unwritten(site.node), runs)
                    question = unwritten(oracle, site, stores)
                    subject.suspicions = [Suspicion((site,), 0, question, exact=False)]
                    yield subject

    def decide(self, subject: _Subject, cheaply: bool) -> Finding:
        reason = None
        for suspicion in subject.suspicions:
            status, _, point = self.oracle.ask(
                suspicion.question, suspicion.shared, cheaply=cheaply
            )
            if point is not None and suspicion.question not in subject.unconfirmed:
                if (finding := self.refutation(subject, suspicion, point)) is not None:
                    return finding
                subject.unconfirmed.add(suspicion.question)
            if status != "unsat":
                reason = reason or (self.oracle.budget.reason if point is None else _UNCONFIRMED)
        return Finding(subject.node, "unknown" if reason else "proved", reason=reason)

    def refutation(self, subject: _Subject, suspicion: Suspicion, point: Point) -> Finding | None:
        example = self.witnesses.confirm(suspicion, point, subject.watch)
        if example is None:
            return None
        subject.evidence, example = (suspicion, point), replace(example, _fault=subject.fault)
        return Finding(subject.node, "refuted", example, None, partial(self.repair, subject))

    def shrink(self, subject: _Subject, suspicion: Suspicion, point: Point) -> None:
        smaller = self.witnesses.smallest(subject.suspicions, suspicion, point)
        if smaller[1] is not point and (finding := self.refutation(subject, *smaller)) is not None:
            subject.finding = finding

    def to_smtlib(self) -> str:
        """After `report`: each question that was not evident."""
        ranges, questions = dict(self.oracle.facts.ranges), []
        for subject in self.subjects:
            for suspicion in subject.suspicions:
                facts, question = self.oracle.posed(suspicion.question, suspicion.shared)
                ranges.update(facts.ranges)
                places = (str(site.stmt and site.stmt.position) for site in suspicion.sites)
                questions.append((f"sat: {' and '.join(places)} {subject.fault}", question))
        return questions_script(ranges, self.oracle.facts.conditions, questions)

    def renew(self) -> None:
        if self.renewing:
            self.oracle.budget = Budget(self.oracle.budget.timeout_ms)

    def dependences(self) -> list[Dependence]:
        self.renew()
        return dependences(self.oracle, self.conflicts)

    def repair(self, subject: _Subject) -> GuardSet | None:
        self.renew()
        condition = find_repair(self.oracle, subject.suspicions, subject.alive)
        if condition is None:
            return None
        place = subject.node.position
        guard = Guard(condition, (Source(place.file, place.line),) if place else ())
        known = self.oracle.kernel.env.guards
        return replace(known, assumptions=(*known.assumptions, *known), _guards=(guard,))
