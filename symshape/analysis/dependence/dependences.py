"""Finds flow, anti and output dependences, each with its carrying loop and its distance."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol

from symshape_solver import FALSE, all_of, compare

from ...errors import LimitError
from ...ir.buffer import Buf, Load
from ...ir.expr import Node, Var
from ...ir.stmt import Write
from ..questions.analyser import Analyser, Conflict
from ..trace.sites import AccessType, Loop, Site, by_storage

if TYPE_CHECKING:
    from ...guards.guard_set import GuardSet
    from ..safety.findings import Counterexample

MAX_PAIRS = 250_000

DependenceKind = Literal["flow", "anti", "output"]


class Evidence(Protocol):
    def counterexample(self, conflict: Conflict) -> Counterexample | None: ...
    def repair(self, conflict: Conflict) -> GuardSet | None: ...


@dataclass(frozen=True)
class Dependence:
    """At some sizes `source` touches an element, and `sink` touches it later.

    `loop` is the outermost loop in which their iterations differ, or None. `distance` is how many
    iterations apart they are there, if that is always the same. One that the prover could not rule
    out is listed, but is not `certain`.
    """

    kind: DependenceKind
    buffer: Buf
    source: Node
    sink: Node
    loop: str | None
    distance: int | None
    certain: bool
    _origin: tuple[Evidence, Conflict] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def counterexample(self) -> Counterexample | None:
        """It has small sizes at which the two meet, and is found on demand."""
        return None if self._origin is None else self._origin[0].counterexample(self._origin[1])

    @cached_property
    def repair(self) -> GuardSet | None:
        """Under this guard on the sizes the dependence is proved absent. It is found on demand."""
        return None if self._origin is None else self._origin[0].repair(self._origin[1])

    def __getstate__(self) -> dict[str, Any]:
        found = {"counterexample": self.counterexample, "repair": self.repair}
        return vars(self) | found | {"_origin": None}

    @property
    def sink_buffer(self) -> Buf:
        """`buffer` is the source's. The sink's differs if it is another view of that storage."""
        assert isinstance(self.sink, Load | Write)
        return self.sink.buf


def by_target(sites: Iterable[Site]) -> dict[Buf | Var, list[Site]]:
    groups: dict[Buf | Var, list[Site]] = defaultdict(list)
    for site in sites:
        groups[site.target].append(site)
    return groups


def conflicts(analyser: Analyser) -> Iterator[Conflict]:
    """Yield each pair of a storage's accesses that has a write, once for each possible order."""
    groups = [
        (sites, [site for site in sites if site.type is not AccessType.LOAD])
        for sites in by_storage(s for s in analyser.program.sites if s.indices is not None).values()
    ]
    if (pairs := sum(len(sites) * len(writes) for sites, writes in groups)) > MAX_PAIRS:
        raise LimitError(
            f"the kernel has {pairs:,} pairs of a write and an access to the same buffer;"
            f" the limit is {MAX_PAIRS:,}"
        )
    for sites, writes in groups:
        for first in sites:
            for second in writes if first.type is AccessType.LOAD else sites:
                if first.allocation == second.allocation:
                    yield from orderings(analyser, first, second)


def orderings(
    analyser: Analyser, first: Site, second: Site, *, in_order: bool = True
) -> Iterator[Conflict]:
    """Unless `in_order`, a loop's iterations may run either way round."""
    analyser.budget.step("pairing")
    common = first.common_depth(second)
    for shared in range(max(first.private_depth, second.private_depth), common):
        analyser.budget.step("pairing")
        orders = [">"] if in_order else [">", "<"]
        for order in [*orders, "!="] if first.loops[shared].in_step else orders:
            if conflict := analyser.conflict(first, second, shared, order):
                yield conflict
    if first.order < second.order and (conflict := analyser.conflict(first, second, common, None)):
        yield conflict


def scalar_conflicts(analyser: Analyser) -> Iterator[Conflict]:
    """Pair an assignment with a read in a later iteration that has not yet assigned the scalar."""
    for sites in by_target(analyser.program.scalar_sites).values():
        lets = [site for site in sites if site.type is AccessType.STORE]
        for use in (site for site in sites if site.type is AccessType.LOAD):
            for let in lets:
                analyser.budget.step("pairing")
                for shared in range(let.common_depth(use)):
                    stale = analyser.second(~use.assigned[shared], shared)
                    if stale is not FALSE and (found := analyser.conflict(let, use, shared, ">")):
                        yield found._replace(question=all_of((found.question, stale)))


def carrier(conflict: Conflict) -> Loop | None:
    return None if conflict.gap is None else conflict.first.loops[conflict.shared]


def _examine(analyser: Analyser, conflict: Conflict) -> tuple[str, int | None]:
    """Tell whether it can happen, and its distance if that is always the same."""
    question, shared, gap = conflict.question, conflict.shared, conflict.gap
    status, point = "sat", analyser.samples.guess(conflict, 1)
    if point is None:
        status, _, point = analyser.ask(question, shared)
    if gap is not None and not gap.terms:
        return status, gap.constant
    if gap is None or point is None:
        return status, None
    seen = gap.evaluate(point)
    if (further := analyser.samples.guess(conflict, seen + 1)) and gap.evaluate(further) != seen:
        return status, None
    other = analyser.ask(all_of((question, compare(gap, "!=", seen))), shared, cheaply=True)
    return status, seen if other.status == "unsat" else None


def dependences(
    analyser: Analyser, possible: Iterable[Conflict], evidence: Evidence
) -> list[Dependence]:
    found = []
    examined: dict[object, tuple[str, int | None]] = {}
    for conflict in possible:
        analyser.budget.step("listing")
        first, second, shared, question, gap, _ = conflict
        if (key := (question, shared, gap)) not in examined:
            examined[key] = _examine(analyser, conflict)
        status, distance = examined[key]
        if status == "unsat":
            continue
        kinds: dict[DependenceKind, bool] = {
            "flow": first.type.is_write and second.type.is_read,
            "anti": first.type.is_read and second.type.is_write,
            "output": first.type.is_write and second.type.is_write,
        }
        loop, buf = carrier(conflict), first.target
        name = loop.key if loop else None
        assert isinstance(buf, Buf) and first.node is not None and second.node is not None
        certain = status == "sat" and not analyser.unknowns_in(shared, question)
        origin = evidence, conflict
        found += [
            Dependence(kind, buf, first.node, second.node, name, distance, certain, origin)
            for kind, applies in kinds.items()
            if applies
        ]
    return found
