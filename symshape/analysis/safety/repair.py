"""A precondition on the sizes under which a refuted finding is proved.

Candidates are guessed from the shape of the indices. A guess counts only if the prover shows that
it rules out every fault, and that the loop still has two iterations, or the access still runs.
"""

from collections.abc import Iterator, Sequence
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

from ...ir.buffer import Buf
from ..questions.extents import extreme
from ..questions.oracle import Oracle
from ..trace.sites import Site, counter_name, on_sizes_alone
from .witnesses import Suspicion

_MAX_CANDIDATES = 300


def find_repair(
    oracle: Oracle,
    suspicions: Sequence[Suspicion],
    alive: Condition,
    likely: Sequence[Condition] = (),
) -> Condition | None:
    """`alive` is the question that must stay satisfiable. The `likely` guesses are tried first."""
    outcomes = [(s, oracle.ask(s.question, s.shared)) for s in suspicions]
    open_ones = [s for s, outcome in outcomes if outcome.status != "unsat"]
    faults: list[Point] = [outcome.point for _, outcome in outcomes if outcome.point is not None]
    tried: set[Condition] = set()
    for guess in islice(chain(likely, candidates(oracle, open_ones)), _MAX_CANDIDATES):
        if oracle.budget.spent:
            break
        if not guess.symbols or not on_sizes_alone(guess) or guess in tried:
            continue
        tried.add(guess)
        guard = all_of((defined(guess), guess))
        if any(guard.evaluate(fault) for fault in faults):
            continue
        if oracle.ask(all_of((guard, alive)), cheaply=True).point is None:
            continue
        for suspicion in open_ones:
            outcome = oracle.ask(all_of((guard, suspicion.question)), suspicion.shared)
            if outcome.status != "unsat":
                faults += [] if outcome.point is None else [outcome.point]
                break
        else:
            return simplify_condition(oracle.given, guard, oracle.budget)
    return None


def candidates(oracle: Oracle, suspicions: Sequence[Suspicion]) -> Iterator[Condition]:
    """Roughly the weakest first."""
    yield from divisibilities(suspicions)
    direct = [list(_direct(oracle, suspicion)) for suspicion in suspicions]
    for guesses in direct:
        yield from guesses
    yield all_of(guesses[0] for guesses in direct if guesses)
    for suspicion in suspicions:
        yield from _no_wrapping(oracle, suspicion.sites[0])
    names = [n for n in oracle.symbols if any(n in s.question.symbols for s in suspicions)]
    for op in (">=", "=="):
        yield from (compare(symbol(a), op, symbol(b)) for a, b in permutations(names, 2))
    for op, bound in ((">=", 0), ("!=", 0), (">=", 1), (">=", 2)):
        yield from (compare(symbol(name), op, bound) for name in names)


def divisibilities(suspicions: Sequence[Suspicion]) -> Iterator[Condition]:
    """A ragged last tile, a parity, or a shuffle that needs a size coprime to its multiplier."""
    for suspicion in suspicions:
        trips = [loop.trips for site in suspicion.sites for loop in site.loops]
        for atom in (*compounds(trips), *compounds_in((suspicion.question,))):
            if not isinstance(atom, Quotient):
                continue
            yield compare(remainder(Poly(atom.numerator.terms, 0), atom.divisor), "==", 0)
            for name in sorted(atom.numerator.symbols):
                for residue in (0, 1):
                    yield compare(remainder(symbol(name), atom.divisor), "==", residue)
            if atom.numerator.step > 1:
                yield compare(remainder(atom.divisor, Poly((), atom.numerator.step)), "!=", 0)


def _direct(oracle: Oracle, suspicion: Suspicion) -> Iterator[Condition]:
    first, second = suspicion.sites[0], suspicion.sites[-1]
    if len(suspicion.sites) == 1:
        if not isinstance(first.target, Buf):
            return
        ends = []
        for index, dim in zip(first.indices or (), first.target.dims, strict=True):
            low, high = (extreme(oracle, index, first.loops, way) for way in (-1, 1))
            ends += [compare(low, ">=", 0)] if low else []
            ends += [compare(high, "<", dim._poly)] if high else []
        yield all_of(end for end in ends if on_sizes_alone(end))
        return
    shared = suspicion.shared
    counter = Symbol(counter_name(shared + 1))
    for a, b in zip(first.element or (), second.element or (), strict=True):
        # The loop's stride clears all that one iteration spans.
        for way in (1, -1):
            stride = a.split(counter)[0] * way
            high = extreme(oracle, a, first.loops, 1, shared + 1)
            low = extreme(oracle, b, second.loops, -1, shared + 1)
            if high and low:
                yield compare(stride, ">", high - low)
        # The two accesses keep to separate parts.
        ranges = [
            [extreme(oracle, index, site.loops, way, shared) for way in (-1, 1)]
            for index, site in ((a, first), (b, second))
        ]
        (low_a, high_a), (low_b, high_b) = ranges
        if low_a and high_a and low_b and high_b:
            yield any_of((compare(high_a, "<", low_b), compare(high_b, "<", low_a)))


def _no_wrapping(oracle: Oracle, site: Site) -> Iterator[Condition]:
    for atom in compounds(site.element or ()):
        if isinstance(atom, Quotient) and (high := extreme(oracle, atom.numerator, site.loops, 1)):
            yield compare(high, "<", atom.divisor)
