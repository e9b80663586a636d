"""A repair is a precondition on the sizes under which a refuted finding is proved.

`first_repair` tries guesses, for loop nests and Triton launches alike. A guess counts only if the
prover shows that it rules out every fault, and that the code still runs under it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, permutations

from symshape_solver import (
    Condition,
    Point,
    Poly,
    Quotient,
    Symbol,
    all_of,
    any_of,
    compare,
    compounds,
    compounds_in,
    defined,
    remainder,
    simplify_condition,
    symbol,
)

from ...guards.guard import Guard, SourceLine
from ...guards.guard_set import GuardSet
from ...ir.buffer import Buf
from ...ir.expr import Position
from ..questions.analyser import Analyser
from ..questions.extents import extreme
from ..trace.sites import Site, counter_name, on_sizes_alone
from .witnesses import Scenario

_MAX_CANDIDATES = 300


def first_repair(
    analyser: Analyser,
    guesses: Iterable[Condition],
    faults: list[Point],
    alive: Condition | None,
    mends: Callable[[Condition], bool],
) -> Condition | None:
    """Return the first guard that `mends` proves to be enough, and that lets `alive` hold.

    A guard that allows one of the `faults` is not tried. `mends` adds those that it comes across.
    """
    tried: set[Condition] = set()
    for guess in guesses:
        if analyser.budget.spent:
            break
        if not guess.symbols or not on_sizes_alone(guess) or guess in tried:
            continue
        tried.add(guess)
        guard = all_of((defined(guess), guess))
        if any(guard.evaluate(fault) for fault in faults):
            continue
        runs = alive is None or analyser.ask(all_of((guard, alive)), cheaply=True).status == "sat"
        if runs and mends(guard):
            return guard
    return None


def as_guards(known: GuardSet, repairs: Iterable[tuple[Condition, Position | None]]) -> GuardSet:
    """The result is exported with the `known` ranges, and assumes the `known` guards."""
    guards = (Guard(holds, (SourceLine(at.file, at.line),) if at else ()) for holds, at in repairs)
    return replace(known, assumptions=(*known.assumptions, *known), _guards=tuple(guards))


def find_repair(
    analyser: Analyser, scenarios: Sequence[Scenario], alive: Condition, likely: Sequence[Condition]
) -> Condition | None:
    """Rule out all the scenarios of a loop nest's finding. The `likely` guesses come first."""
    faults: list[Point] = []

    def is_ruled_out(scenario: Scenario, *guards: Condition) -> bool:
        analyser.budget.step("repairing")
        status, _, point = analyser.ask(all_of((*guards, scenario.question)), scenario.shared)
        faults.extend(() if point is None else (point,))
        return status == "unsat"

    def mends(guard: Condition) -> bool:
        return all(is_ruled_out(scenario, guard) for scenario in possible)

    possible = [scenario for scenario in scenarios if not is_ruled_out(scenario)]
    guesses = islice(chain(likely, candidates(analyser, possible)), _MAX_CANDIDATES)
    guard = first_repair(analyser, guesses, faults, alive, mends)
    return None if guard is None else simplify_condition(analyser.given, guard, analyser.budget)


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
