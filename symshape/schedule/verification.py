"""The dependency checker's verdict on a whole kernel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import NoReturn

from symshape_solver.budget import Budget
from symshape_solver.conditions import FALSE, all_of
from symshape_solver.poly import Point

from ..analysis.conflicts import Oracle
from ..analysis.findings import Counterexample, Finding, Outcome, worst
from ..analysis.replay import MAX_STEPS, leaves_buffer, races_in, reads_unwritten, replay
from ..analysis.safety import SafetyCheck
from ..analysis.witnesses import Suspicion, Witnesses
from ..errors import LimitError
from ..ir.buffer import Buf
from ..ir.kernel import Kernel
from ..ir.stmt import THREAD_AXES, For
from ..syntax.declarations import check_timeout
from .races import RaceOracle

VERIFY_TIMEOUT_MS = 20_000
_SIZES_REPLAYED = 2
_IS_ZERO = "is 0"


@dataclass(frozen=True, repr=False)
class Verification:
    """One finding for each access, for each loop over blocks or threads, and for each read of a
    temporary or an output. Each is a proof for all admissible sizes, a counterexample, or unknown.

    The last of `in_bounds` is for the whole body: that no index, limit or predicate divides by 0.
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
    check_timeout(timeout_ms)
    oracle = RaceOracle(kernel, Budget(timeout_ms))
    divisors = _divisors(oracle)
    check = SafetyCheck(oracle, renewing=True)
    check.witnesses = _SmallWitnesses(oracle)
    report = check.report(outputs=outputs, smallest=True)
    launched = [f for f in report.parallel.values() if isinstance(f.node, For) and f.node.axis]
    return Verification([*report.accesses, divisors], launched, report.initialised)


def _divisors(oracle: Oracle) -> Finding:
    """The checker speaks of the runs that divide by no zero, so prove that indices never do."""
    body, reason = oracle.kernel.body, None
    # FALSE stands for a division of floats, and an unknown for data.
    divisions = (
        (path, safe)
        for path, safe in oracle.program.divisions
        if safe is not FALSE and safe not in path and not oracle.unknowns_in(safe, 0)
    )
    for path, safe in dict.fromkeys(divisions):
        if oracle.implies(path, safe):
            continue
        status, _, point = oracle.ask(question := all_of((*path, ~safe)))
        if point is not None and not oracle.unknowns_in(question, 0):
            at = {name: point[name] for name in oracle.symbols}
            example = Counterexample(at, ({},), "a divisor", (), (body,), _fault=_IS_ZERO)
            return Finding(body, "refuted", example)
        if status != "unsat":
            reason = "a divisor may be 0"
    return Finding(body, "unknown" if reason else "proved", reason=reason)


class _SmallWitnesses(Witnesses):
    """Every thread runs in a replay, so one at large sizes would use up the other checks' time."""

    def suggestions(self, suspicion: Suspicion, point: Point) -> Iterator[Point]:
        return islice(super().suggestions(suspicion, point), _SIZES_REPLAYED)


def replay_fault(kernel: Kernel, example: Counterexample) -> Counterexample | None:
    if example._fault == _IS_ZERO:
        return example if _divides_by_zero(kernel, example.at) else None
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


def _divides_by_zero(kernel: Kernel, at: dict[str, int]) -> bool:
    from ..ir.interpreter import Machine  # NumPy is slow to import

    machine = Machine(at, lambda event: None, steps=MAX_STEPS)
    machine.bind(kernel, dict.fromkeys(kernel.scalars, 1), {})
    try:
        with suppress(LimitError):
            machine.run(kernel.body)
    except ZeroDivisionError:
        return True
    return False
