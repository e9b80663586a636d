"""From a satisfiable question to a counterexample that really happens."""

from collections.abc import Callable, Iterator, Sequence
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
    nearest_zero,
    symbol,
    total,
)

from ..questions.oracle import Oracle
from ..trace.sites import Site, on_sizes_alone
from .findings import Counterexample
from .replay import Elements, Watch, replay, replay_failure

_LARGER_TRIES = 4
_CHEAP_MISSES = 3  # a question that stays open costs the most, and the next is likely to as well


class Suspicion(NamedTuple):
    """A question whose answer is a fault of one site or of two. Unless `exact`, it only may be."""

    sites: tuple[Site, ...]
    shared: int
    question: Condition
    exact: bool = True


class Witnesses:
    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle
        self.unassigned: list[Condition] = []  # where a scalar may be read too early
        ranges = oracle.facts.ranges

        def distance(name: str) -> Poly:
            offset = symbol(name) - nearest_zero(ranges[name])
            return offset if ranges[name][0] >= 0 else absolute(offset)

        self.size = total(map(distance, oracle.symbols))

    @cached_property
    def risks(self) -> list[Condition]:
        """Where one of these fails, a run may stop before it reaches the fault."""
        needs = dict.fromkeys((r.site.path, r.holds) for r in self.oracle.program.requirements)
        return [holds for path, holds in needs if not self.oracle.implies(path, holds)]

    @cached_property
    def may_read_unassigned(self) -> bool:
        """If so, only a run can show that it gets as far as a fault."""
        return any(self.oracle.ask(q, cheaply=True).status != "unsat" for q in self.unassigned)

    def smallest(
        self,
        suspicions: Sequence[Suspicion],
        found: Suspicion,
        point: Point,
        *,
        is_fault: Callable[[Suspicion, Point], bool] = lambda *_: True,
        cheaply: bool = False,
    ) -> tuple[Suspicion, Point]:
        """The fault whose sizes are, in sum, the least above their lower ends."""
        low = misses = 0
        for candidate in (found, *(s for s in suspicions if s is not found)):
            step = 1
            while low < (high := self.size.evaluate(point)) and not self.oracle.budget.spent:
                limit = max(high - step, (low + high - 1) // 2)
                question = all_of((candidate.question, compare(self.size, "<=", limit)))
                status, _, smaller = self.oracle.ask(question, candidate.shared, cheaply=cheaply)
                if cheaply and status == "unknown" and (misses := misses + 1) == _CHEAP_MISSES:
                    return found, point
                if smaller is None or not is_fault(candidate, smaller):
                    low = limit + 1
                else:
                    found, point, step = candidate, smaller, step * 4
            low = 0
        return found, point

    def confirm(
        self, suspicion: Suspicion, point: Point, watch: Callable[[], Watch]
    ) -> Counterexample | None:
        """A fault of an access or of a loop, in a run that has a meaning to its end."""
        exact, divides_floats = self.is_exact(suspicion), self.oracle.program.divides_floats
        finishes = all(on_sizes_alone(holds) and holds.evaluate(point) for holds in self.risks)
        if exact and finishes and not divides_floats:
            return self.described(suspicion, point)
        vary = not exact or divides_floats or bool(self.risks)
        run = partial(replay, self.oracle.kernel, watch=watch, vary=vary)
        return self.replayed(suspicion, point, run)

    def confirm_failure(self, suspicion: Suspicion, point: Point) -> Counterexample | None:
        """A run that stops at the site, as it does where a requirement fails."""
        (site,) = suspicion.sites
        if self.is_exact(suspicion):
            return self.described(suspicion, point)
        run = partial(replay_failure, self.oracle.kernel, node=site.node, role=site.target.name)
        return self.replayed(suspicion, point, run)

    def is_exact(self, suspicion: Suspicion) -> bool:
        sites, shared, question, exact = suspicion
        shown = [*(sites[0].indices or ()), *(loop.value for s in sites for loop in s.loops)]
        if not exact or self.may_read_unassigned:
            return False
        return not any(self.oracle.unknowns_in(part, shared) for part in (question, *shown))

    def replayed(
        self,
        suspicion: Suspicion,
        point: Point,
        run: Callable[[dict[str, int], Elements], Counterexample | None],
    ) -> Counterexample | None:
        oracle = self.oracle
        for suggested in self.suggestions(suspicion, point):
            at = {name: suggested[name] for name in oracle.symbols}
            at.update(
                (var.name, suggested.get(name, 0)) for var, name in oracle.program.free.items()
            )
            with Attempt(oracle.budget):
                if found := run(at, self.elements(suspicion, suggested)):
                    return found
        return None

    def described(self, suspicion: Suspicion, point: Point) -> Counterexample:
        sites, shared, *_ = suspicion
        first, *second = ({loop.stmt.var.name: loop.value for loop in site.loops} for site in sites)
        primed = ({n: self.oracle.second(v, shared) for n, v in loops.items()} for loops in second)
        iterations = tuple(
            {name: value.evaluate(point) for name, value in loops.items()}
            for loops in (first, *primed)
        )
        index = tuple(poly.evaluate(point) for poly in sites[0].indices or ())
        at = {name: point[name] for name in self.oracle.symbols}
        nodes = tuple(site.node for site in sites if site.node is not None)
        return Counterexample(at, iterations, sites[0].target.name, index, nodes)

    def suggestions(self, suspicion: Suspicion, point: Point) -> Iterator[Point]:
        """First where the loads are in bounds and the sizes divide safely; then ever larger."""
        oracle, (_, shared, question, _) = self.oracle, suspicion
        wishes = [holds for holds in self.risks if holds is not FALSE and on_sizes_alone(holds)]
        for name in oracle.unknowns_in(question, shared):
            if loaded := oracle.loaded(name, shared):
                for index, dim in zip(loaded.indices, loaded.buf.dims, strict=True):
                    wishes += compare(index, ">=", 0), compare(index, "<", dim._poly)
        wished = oracle.ask(all_of((question, *wishes)), shared).point
        if wished is None:
            wishes = []
        yield wished or point
        for attempt in range(_LARGER_TRIES):
            ranges = oracle.facts.ranges
            larger = [
                compare(symbol(name), ">=", int(min(point[name] + 1 + attempt**2, ranges[name][1])))
                for name in oracle.symbols
            ]
            for extra in (larger, [compare(self.size, ">", self.size.evaluate(point) + attempt)]):
                found = oracle.ask(all_of((question, *wishes, *extra)), shared, cheaply=True).point
                if found is not None and not oracle.budget.spent:
                    yield found
                    break

    def elements(self, suspicion: Suspicion, point: Point) -> Elements:
        """What the buffers start with. Of several loads of one element, the earliest says that."""
        oracle, shared = self.oracle, suspicion.shared
        names = oracle.unknowns_in(suspicion.question, shared)
        loads = [(load, point[name]) for name in names if (load := oracle.loaded(name, shared))]
        return {
            (load.buf, tuple(index.evaluate(point) for index in load.indices)): value
            for load, value in sorted(loads, key=lambda pair: -pair[0].version)
        }
