"""Guesses the repairs of a loop nest or a Triton launch, for `guards/sufficient.py` to prove.

Apart from accepting safe hints, a guess counts only if the code still runs under it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice, permutations

from symshape_solver import (
    TRUE,
    Attempt,
    Budget,
    Condition,
    OutOfTime,
    Point,
    Poly,
    Quotient,
    Symbol,
    all_of,
    any_of,
    compare,
    compounds,
    compounds_in,
    is_linear,
    remainder,
    symbol,
    truth_at,
)

from ...guards.guard import Guard, SourceLine
from ...guards.guard_set import GuardSet
from ...guards.sufficient import RepairSearch, one_proof
from ...ir.buffer import Buf
from ...ir.expr import Position
from ...layout.nesting import typical_point
from ..questions.analyser import Analyser, KernelAnalyser
from ..questions.extents import extreme
from ..trace.sites import Site, counter_name, on_sizes_alone
from .projection import Projection
from .witnesses import Scenario

_MAX_CANDIDATES = 300


def guard_at(condition: Condition, position: Position | None) -> Guard:
    return Guard(condition, (SourceLine(position.file, position.line),) if position else ())


def is_promising(
    analyser: Analyser, faults: Iterable[Point], alive: Condition | None, guard: Condition
) -> bool:
    """The guard rejects the faults that have been seen, and lets `alive` hold."""
    if any(truth_at(guard, fault) for fault in faults):
        return False
    return alive is None or analyser.ask(all_of((guard, alive)), cheaply=True).status == "sat"


def repair_of(
    analyser: KernelAnalyser,
    scenarios: Sequence[Scenario],
    alive: Condition,
    position: Position | None,
    likely: Sequence[Condition] = (),
    known: GuardSet | None = None,
) -> GuardSet | None:
    """Rule out all the scenarios. `known` has the hints, if the kernel's environment does not."""
    known = analyser.kernel.env.guards if known is None else known
    hints = {name: hint for name, hint in known._hints.items() if name in analyser.given.ranges}
    with suppress(OutOfTime):
        guard = _NestRepair(analyser, scenarios, alive, hints).weakest(likely)
        if guard is not None:
            return known._repaired(analyser.given, [guard_at(guard, position)])
    return None


class _NestRepair:
    """It joins two repairs: one guess that mends every scenario, and one with a part for each."""

    def __init__(
        self,
        analyser: Analyser,
        scenarios: Sequence[Scenario],
        alive: Condition,
        hints: Mapping[str, int],
    ) -> None:
        self.analyser, self.alive, self.budget = analyser, alive, analyser.budget
        self.faults: dict[Scenario, list[Point]] = {}
        distinct = {(each.question, each.shared): each for each in scenarios}.values()
        self.possible = [each for each in distinct if not self.excludes([each], TRUE)]
        self.sample = Point(analyser.given.values_at(typical_point(analyser.given)) | dict(hints))
        self.whole = self.search(self.possible, self.budget)
        self.whole.keep(hints, {name for each in self.possible for name in each.question.symbols})

    def weakest(self, likely: Sequence[Condition]) -> Condition | None:
        found: list[Condition] = []
        with Attempt(), self.spending(self.budget.part(1 / 2)) as budget:
            parts = self.in_parts(budget)
            found += [] if parts is None else [parts]
        with Attempt():
            guesses = chain(likely, candidates(self.analyser, self.possible))
            promising = partial(self.is_promising, self.possible, self.alive)
            proved = self.whole.proved(islice(guesses, _MAX_CANDIDATES), promising)
            found[:0] = islice(proved, 1)
        guard = self.whole.completed(map(self.whole.plainer, found))
        return None if guard is None else self.whole.plainer(guard)

    def in_parts(self, budget: Budget) -> Condition | None:
        parts = []
        for scenario in self.possible:
            search = self.search([scenario], budget)
            search.pins = self.whole.pins
            projection = Projection(scenario.question, self.sample, budget)
            promising = partial(self.is_promising, [scenario], self.alive)
            parities = (guess for guess in projection.residues if is_linear((guess,)))
            found = list(search.proved(chain(projection.bounds, parities), promising))
            found = found or list(search.proved(projection.residues, promising))
            others = islice(candidates(self.analyser, [scenario]), _MAX_CANDIDATES)
            spare = chain(projection.bounds, projection.residues, others)
            unrefuted = filter(
                partial(self.is_promising, [scenario], None), filter(on_sizes_alone, spare)
            )
            if (part := search.completed(map(search.plainer, found), unrefuted)) is None:
                return None
            parts.append(part)
        guard = all_of(parts)
        is_useful = self.whole.pins or is_promising(self.analyser, (), self.alive, guard)
        return guard if parts and is_useful else None

    def search(self, scenarios: Sequence[Scenario], budget: Budget) -> RepairSearch:
        def suffices(guard: Condition) -> bool:
            with self.spending(one_proof(budget) if budget is not self.budget else budget):
                return self.excludes(scenarios, guard)

        return RepairSearch(self.analyser.given, budget, suffices)

    def excludes(self, scenarios: Sequence[Scenario], guard: Condition) -> bool:
        for scenario in scenarios:
            self.budget.step("repairing")
            question = all_of((guard, scenario.question))
            status, _, point = self.analyser.ask(question, scenario.shared)
            if point is not None:
                self.faults.setdefault(scenario, []).append(point)
            if status != "unsat":
                return False
        return True

    def is_promising(
        self, scenarios: Sequence[Scenario], alive: Condition | None, guard: Condition
    ) -> bool:
        faults = (point for scenario in scenarios for point in self.faults.get(scenario, ()))
        return is_promising(self.analyser, faults, alive, guard)

    @contextmanager
    def spending(self, budget: Budget) -> Iterator[Budget]:
        outer, self.analyser.budget = self.analyser.budget, budget
        try:
            yield budget
        finally:
            self.analyser.budget = outer


def candidates(analyser: Analyser, scenarios: Sequence[Scenario]) -> Iterator[Condition]:
    """Guess guards from the shape of the indices, roughly the weakest first."""
    yield from divisibilities(scenarios)
    direct = [list(_direct(analyser, scenario)) for scenario in scenarios]
    for guesses in direct:
        yield from guesses
    yield all_of(guesses[0] for guesses in direct if guesses)
    for scenario in scenarios:
        yield from _no_wrapping(analyser, scenario.sites[0])
    names = [n for n in analyser.symbols if any(n in s.question.symbols for s in scenarios)]
    for op in (">=", "=="):
        yield from (compare(symbol(a), op, symbol(b)) for a, b in permutations(names, 2))
    for op, bound in ((">=", 0), ("!=", 0), (">=", 1), (">=", 2)):
        yield from (compare(symbol(name), op, bound) for name in names)


def divisibilities(scenarios: Sequence[Scenario]) -> Iterator[Condition]:
    """Guess at a ragged last tile, a parity, or a size that must be coprime to a multiplier."""
    for scenario in scenarios:
        trips = [loop.trips for site in scenario.sites for loop in site.loops]
        for atom in (*compounds(trips), *compounds_in((scenario.question,))):
            if not isinstance(atom, Quotient):
                continue
            yield compare(remainder(Poly(atom.numerator.terms, 0), atom.divisor), "==", 0)
            for name in sorted(atom.numerator.symbols):
                for residue in (0, 1):
                    yield compare(remainder(symbol(name), atom.divisor), "==", residue)
            if atom.numerator.step > 1:
                yield compare(remainder(atom.divisor, Poly((), atom.numerator.step)), "!=", 0)


def _direct(analyser: Analyser, scenario: Scenario) -> Iterator[Condition]:
    first, second = scenario.sites[0], scenario.sites[-1]
    if len(scenario.sites) == 1:
        if not isinstance(first.target, Buf):
            return
        ends = []
        for index, dim in zip(first.indices or (), first.target.dims, strict=True):
            low, high = (extreme(analyser, index, first.loops, way) for way in (-1, 1))
            ends += [compare(low, ">=", 0)] if low else []
            ends += [compare(high, "<", dim._poly)] if high else []
        yield all_of(end for end in ends if on_sizes_alone(end))
        return
    shared = scenario.shared
    counter = Symbol(counter_name(shared + 1))
    for a, b in zip(first.element or (), second.element or (), strict=True):
        # The loop's stride clears all that one iteration spans.
        for way in (1, -1):
            stride = a.split(counter)[0] * way
            high = extreme(analyser, a, first.loops, 1, shared + 1)
            low = extreme(analyser, b, second.loops, -1, shared + 1)
            if high and low:
                yield compare(stride, ">", high - low)
        # The two accesses keep to separate parts.
        ranges = [
            [extreme(analyser, index, site.loops, way, shared) for way in (-1, 1)]
            for index, site in ((a, first), (b, second))
        ]
        (low_a, high_a), (low_b, high_b) = ranges
        if low_a and high_a and low_b and high_b:
            yield any_of((compare(high_a, "<", low_b), compare(high_b, "<", low_a)))


def _no_wrapping(analyser: Analyser, site: Site) -> Iterator[Condition]:
    for atom in compounds(site.element or ()):
        if isinstance(atom, Quotient) and (top := extreme(analyser, atom.numerator, site.loops, 1)):
            yield compare(top, "<", atom.divisor)
