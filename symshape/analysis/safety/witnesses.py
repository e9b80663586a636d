"""Turns an answer to a question into a small counterexample that really happens."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

from symshape_solver import (
    FALSE,
    Attempt,
    Condition,
    Point,
    Poly,
    absolute,
    all_of,
    compare,
    minimise,
    nearest_zero,
    symbol,
    total,
)

from ..questions.analyser import Analyser, KernelAnalyser
from ..trace.sites import Site, on_sizes_alone
from .findings import Counterexample
from .replay import Elements, Watch, replay, replay_failure

_LARGER_TRIES = 4


class Scenario(NamedTuple):
    """An answer to its question is a fault of one site or of two. Unless `exact`, it may not be."""

    sites: tuple[Site, ...]
    shared: int
    question: Condition
    exact: bool = True


def smallest_fault(
    analyser: Analyser, scenarios: Iterable[Scenario], found: tuple[Scenario, Point]
) -> tuple[Scenario, Point]:
    """Look in each scenario, and first in that of `found`, for the fault with the least sizes."""
    size = total_size(analyser)

    def at_most(scenario: Scenario, limit: int) -> tuple[Scenario, Point] | None:
        question = all_of((scenario.question, compare(size, "<=", limit)))
        point = None if analyser.budget.spent else analyser.ask(question, scenario.shared).point
        return None if point is None else (scenario, point)

    for scenario in dict.fromkeys((found[0], *scenarios)):
        if analyser.budget.spent:
            break
        found = minimise(found, lambda fault: size.evaluate(fault[1]), partial(at_most, scenario))
    return found


def total_size(analyser: Analyser) -> Poly:
    """Sum how far each size is from its value that is nearest to zero."""
    ranges = analyser.facts.ranges
    offsets = {name: symbol(name) - nearest_zero(ranges[name]) for name in analyser.symbols}
    return total(p if ranges[name][0] >= 0 else absolute(p) for name, p in offsets.items())


class Witnesses:
    def __init__(self, analyser: KernelAnalyser) -> None:
        self.analyser = analyser
        self.unassigned: list[Condition] = []  # where a scalar may be read too early

    @cached_property
    def risks(self) -> list[Condition]:
        """Where one of these fails, a run may stop before it reaches the fault."""
        needs = dict.fromkeys((r.site.path, r.holds) for r in self.analyser.program.requirements)
        return [holds for path, holds in needs if not self.analyser.implies(path, holds)]

    @cached_property
    def may_read_unassigned(self) -> bool:
        """Where one may be, only a run can show that the kernel gets as far as a fault."""
        return any(self.analyser.ask(q, cheaply=True).status != "unsat" for q in self.unassigned)

    def confirm(
        self, scenario: Scenario, point: Point, watch: Watch | None
    ) -> Counterexample | None:
        """Find the fault in a run to the end, or, with no `watch`, a run that stops at the site."""
        kernel, divides_floats = self.analyser.kernel, self.analyser.program.divides_floats
        site, exact = scenario.sites[0], self.is_exact(scenario)
        if watch is None:
            run = partial(replay_failure, kernel, node=site.node, role=site.target.name)
        else:
            vary = bool(self.risks) or not exact or divides_floats
            run = partial(replay, kernel, watch=watch, vary=vary)
            finishes = all(on_sizes_alone(holds) and holds.evaluate(point) for holds in self.risks)
            exact = exact and finishes and not divides_floats
        if exact:
            return self.described(scenario, point)
        for suggested in self.suggestions(scenario, point):
            at = {name: suggested[name] for name in self.analyser.symbols}
            for var, name in self.analyser.program.free.items():
                at[var.name] = suggested.get(name, 0)
            with Attempt(self.analyser.budget):
                if found := run(at, self.elements(scenario, suggested)):
                    return found
        return None

    def is_exact(self, scenario: Scenario) -> bool:
        sites, shared, question, exact = scenario
        shown = [*(sites[0].indices or ()), *(loop.value for s in sites for loop in s.loops)]
        if sites[-1].target is not sites[0].target:
            shown += sites[-1].indices or ()
        if not exact or self.may_read_unassigned:
            return False
        return not self.analyser.unknowns_in(shared, question, *shown)

    def described(self, scenario: Scenario, point: Point) -> Counterexample:
        sites, shared, *_ = scenario
        analyser, iterations = self.analyser, []
        for site, primed in zip(sites, (False, True), strict=False):
            names = (analyser.program.statements[loop].var.name for loop in site.loops)
            values = [loop.value for loop in site.loops]
            values = [analyser.second(value, shared) for value in values] if primed else values
            iterations.append({n: v.evaluate(point) for n, v in zip(names, values, strict=True)})
        index = tuple(poly.evaluate(point) for poly in sites[0].indices or ())
        at = {name: point[name] for name in analyser.symbols}
        nodes = tuple(site.node for site in sites if site.node is not None)
        first, last, alias = sites[0].target, sites[-1].target, None
        if last is not first:
            theirs = (analyser.second(poly, shared) for poly in sites[-1].indices or ())
            alias = last.name, tuple(poly.evaluate(point) for poly in theirs)
        return Counterexample(at, tuple(iterations), first.name, index, nodes, alias=alias)

    def suggestions(self, scenario: Scenario, point: Point) -> Iterator[Point]:
        """Yield a point where the loads are in bounds and the divisions safe, then larger ones."""
        analyser, (_, shared, question, _) = self.analyser, scenario
        wishes = [holds for holds in self.risks if holds is not FALSE and on_sizes_alone(holds)]
        for name in analyser.unknowns_in(shared, question):
            if loaded := analyser.loaded(name, shared):
                for index, dim in zip(loaded.indices, loaded.buf.dims, strict=True):
                    wishes += compare(index, ">=", 0), compare(index, "<", dim._poly)
        wished: Point | None = point  # it may have been made small, so it is kept if it will do
        if not all_of(wishes).evaluate(point):
            wished = analyser.ask(all_of((question, *wishes)), shared).point
        if wished is None:
            wishes = []
        yield wished or point
        ranges, size = analyser.facts.ranges, total_size(analyser)
        for attempt in range(_LARGER_TRIES):
            larger = [
                compare(symbol(name), ">=", int(min(point[name] + 1 + attempt**2, ranges[name][1])))
                for name in analyser.symbols
            ]
            for extra in (larger, [compare(size, ">", size.evaluate(point) + attempt)]):
                wanted = all_of((question, *wishes, *extra))
                found = analyser.ask(wanted, shared, cheaply=True).point
                if found is not None and not analyser.budget.spent:
                    yield found
                    break

    def elements(self, scenario: Scenario, point: Point) -> Elements:
        """Say what the buffers start with. Of several loads of an element, the earliest counts."""
        analyser, shared = self.analyser, scenario.shared
        names = analyser.unknowns_in(shared, scenario.question)
        loads = [(load, point[name]) for name in names if (load := analyser.loaded(name, shared))]
        return {
            (load.buf, tuple(index.evaluate(point) for index in load.indices)): value
            for load, value in sorted(loads, key=lambda pair: -pair[0].version)
        }
