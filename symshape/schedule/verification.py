"""The dependency checker's verdict on a whole kernel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NoReturn

from symshape_solver import Budget, OutOfTime, Point

from ..analysis.safety.checks import SafetyCheck
from ..analysis.safety.findings import Counterexample, Finding, Findings, summary, worst
from ..analysis.safety.replay import (
    leaves_buffer,
    races_in,
    reads_unwritten,
    replay,
    replay_failure,
)
from ..analysis.safety.unfinished import unfinished_report
from ..analysis.safety.witnesses import Scenario, Witnesses
from ..analysis.trace.sites import IS_NEGATIVE, IS_UNASSIGNED, IS_ZERO
from ..ir import Buf, For, Kernel
from ..ir.stmt import THREAD_AXES
from ..syntax.declarations import check_timeout
from .races import RaceAnalyser

VERIFY_TIMEOUT_MS = 20_000
_SIZES_REPLAYED = 2


@dataclass(frozen=True, repr=False)
class Verification(Findings):
    """It has a finding for each access, loop over blocks or threads, and read of a temporary or an
    output. Each is a proof for all admissible sizes, a counterexample, or unknown.

    The last of `in_bounds` is for the whole body: that it is well formed. No integer is divided by
    0, and no allocation has a negative size.
    """

    in_bounds: list[Finding]
    race_free: list[Finding]
    initialised: list[Finding]

    @property
    def findings(self) -> list[Finding]:
        return [*self.in_bounds, *self.race_free, *self.initialised]

    @property
    def _counted(self) -> list[Finding]:
        return self.findings

    @property
    def ok(self) -> bool:
        """Everything is proved. Unknown is not ok."""
        return self.verdict == "proved"

    @property
    def counterexamples(self) -> list[Counterexample]:
        return [finding.counterexample for finding in self.findings if finding.counterexample]

    def __bool__(self) -> NoReturn:
        raise TypeError("a Verification is not a bool; use its `.ok`")

    def __repr__(self) -> str:
        lines = []
        for title, findings in (
            ("in bounds", self.in_bounds),
            ("race-free", self.race_free),
            ("written before read", self.initialised),
        ):
            verdict = worst(finding.verdict for finding in findings)
            first = next((f for f in findings if f.verdict == verdict), verdict)
            lines.append(f"{title}: {verdict if verdict == 'proved' else first}")
        if self.given:
            lines.append(f"given: {'; '.join(self.given)}")
        return "\n".join(lines)


def verify(kernel: Kernel, outputs: Sequence[Buf], timeout_ms: float) -> Verification:
    check_timeout(timeout_ms)
    try:
        analyser = RaceAnalyser(kernel, Budget(timeout_ms))
        check = SafetyCheck(analyser, renewing=True)
        check.witnesses = _SmallWitnesses(analyser)
        report = check.report(outputs=outputs, smallest=True)
    except OutOfTime as late:
        report = unfinished_report(kernel, (), timeout_ms, str(late))
    launched = [f for f in report.parallel.values() if isinstance(f.node, For) and f.node.axis]
    well_formed = summary(report.well_formed, kernel.body)
    return Verification([*report.accesses, well_formed], launched, report.initialised)


class _SmallWitnesses(Witnesses):
    """Every thread runs in a replay, so one at large sizes would use up the other checks' time."""

    def suggestions(self, scenario: Scenario, point: Point) -> Iterator[Point]:
        return islice(super().suggestions(scenario, point), _SIZES_REPLAYED)


def replay_fault(kernel: Kernel, example: Counterexample) -> Counterexample | None:
    if example._fault in (IS_ZERO, IS_NEGATIVE, IS_UNASSIGNED):
        stop = replay_failure(kernel, example.at, {}, example.nodes[0], example.buffer)
        return stop and replace(stop, _fault=example._fault)
    if len(example.nodes) == 2:
        first, second = example.iterations
        loops = (node for node in kernel._nodes if isinstance(node, For) and node.axis)
        watches = [
            races_in(loop, in_step=loop.axis in THREAD_AXES and loop in kernel._loops_with_barrier)
            for loop in loops
            if first.get(loop.var.name) != second.get(loop.var.name)
        ]
    else:
        watch = leaves_buffer if example._fault == "is out of bounds" else reads_unwritten
        watches = [watch(example.nodes[0])]
    seen = (replay(kernel, example.at, {}, watch, vary=True) for watch in watches)
    return next((replace(fault, _fault=example._fault) for fault in seen if fault), None)
