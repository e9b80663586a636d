"""The dependency checker's verdict on a whole kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from symshape_solver.budget import MAX_TIMEOUT_MS, Budget

from ..analysis.findings import Counterexample, Finding, Outcome, worst
from ..analysis.replay import leaves_buffer, races_in, reads_unwritten, replay
from ..analysis.safety import SafetyCheck
from ..errors import InvalidError
from ..ir.buffer import Buf
from ..ir.kernel import Kernel
from ..ir.stmt import THREAD_AXES, For
from .races import RaceOracle

VERIFY_TIMEOUT_MS = 20_000


@dataclass(frozen=True, repr=False)
class Verification:
    """One finding for each access, for each loop over blocks or threads, and for each read of a
    temporary or an output. Each is a proof for all admissible sizes, a counterexample, or unknown.
    """

    in_bounds: list[Finding]
    race_free: list[Finding]
    initialised: list[Finding]

    @property
    def findings(self) -> list[Finding]:
        return [*self.in_bounds, *self.race_free, *self.initialised]

    @property
    def verdict(self) -> Outcome:
        return worst(finding.verdict for finding in self.findings)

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
            lines.append(f"{title}: {first}")
        return "\n".join(lines)


def verify(kernel: Kernel, outputs: Sequence[Buf], timeout_ms: float) -> Verification:
    if not 0 < timeout_ms <= MAX_TIMEOUT_MS:
        raise InvalidError(f"timeout_ms must be above 0 and at most {MAX_TIMEOUT_MS:,}")
    check = SafetyCheck(RaceOracle(kernel, Budget(timeout_ms)), renewing=True)
    report = check.report(outputs=outputs, smallest=True)
    launched = [f for f in report.parallel.values() if isinstance(f.node, For) and f.node.axis]
    return Verification(report.accesses, launched, report.initialised)


def replay_fault(kernel: Kernel, example: Counterexample) -> Counterexample | None:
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
