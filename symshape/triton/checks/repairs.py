"""Finds a precondition on the sizes under which a refuted check is proved.

Conditions are guessed, one for each faulty line in turn. They count only if the whole check is
proved again under them, and each of those lines still runs. They accept the hints if the
launch is safe at those.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import symshape_solver as solver
from symshape_solver import (
    ONE,
    ZERO,
    Attempt,
    Budget,
    Condition,
    OutOfTime,
    Point,
    Poly,
    all_of,
    compare,
)

from ...analysis.questions.extents import extreme
from ...analysis.safety.repair import candidates, divisibilities, is_promising
from ...errors import ContradictionError
from ...guards.sufficient import RepairSearch
from ...ir.expr import Position
from ...layout.overlap import last_address
from ..lowering.sites import INT32_ORIGIN
from ..semantics.records import PointerAccess, Property, Violation
from ..semantics.views import ArgumentView
from .claims import Fault
from .deciding import Decider

_MAX_CONDITIONS = 6
_MAX_CANDIDATES = 200


def find_repair(
    decider: Decider, name: Property, fault: Fault, hints: Mapping[str, int], budget: Budget
) -> list[tuple[Condition, Position]]:
    """Return each condition with the place that needs it, or none if no repair was found."""

    def suffices(guard: Condition) -> bool:
        with suppress(ContradictionError, OutOfTime):
            facts = decider.facts.assuming((guard,))
            guarded = Decider(decider.kernel, decider.launches, facts, budget.part(1 / 2))
            return guarded.decide(name).verdict == "proved"
        return False

    whole = RepairSearch(decider.facts, budget, suffices)
    whole.keep(hints, decider.facts.ranges)
    if not whole.pins:
        return _line_by_line(decider, name, fault, budget, whole.keeps_hints)
    ways: list[Condition] = []
    for wanted in (lambda _: True, whole.keeps_hints):
        with Attempt():
            if found := _line_by_line(decider, name, fault, budget.part(1 / 2), wanted):
                ways.append(all_of(condition for condition, _ in found))
                if len(ways) == 1 and whole.keeps_hints(ways[0]):
                    return found
    guard = whole.completed(ways)
    # An autotuner may choose a configuration at the sizes of one part, and reuse it at another's.
    if ways and not (guard is not None and suffices(guard)):
        guard = whole.completed(filter(whole.keeps_hints, ways))
    assert guard is not None
    return [(whole.plainer(guard), fault.claim.positions[0])]


def _line_by_line(
    decider: Decider,
    name: Property,
    fault: Fault,
    budget: Budget,
    wanted: Callable[[Condition], bool],
) -> list[tuple[Condition, Position]]:
    found: dict[Condition, Position] = {}

    def under(*more: Condition) -> Decider:
        facts = decider.facts.assuming((*found, *more))
        return Decider(decider.kernel, decider.launches, facts, budget)

    def mends(fault: Fault, seen: list[Point], guard: Condition) -> bool:
        places = fault.claim.positions
        with suppress(ContradictionError):
            judgement = under(guard).decide(name, only=lambda claim: claim.positions == places)
            seen += [judgement.counterexample.point] if judgement.counterexample else []
            return judgement.verdict == "proved"
        return False

    for _ in range(_MAX_CONDITIONS):
        analyser, seen = fault.claim.analyser, [fault.point]
        analyser.budget = budget
        guesses = islice(_guesses(name, fault), _MAX_CANDIDATES)
        search = RepairSearch(decider.facts, budget, partial(mends, fault, seen))
        promising = partial(is_promising, analyser, seen, _alive(fault))
        guard = next(search.proved(guesses, wanted, promising), None)
        if guard is None:
            return []
        found[guard] = fault.claim.positions[0]
        judgement = under().decide(name)
        if judgement.counterexample is None:
            return _tidied(decider, found, budget) if judgement.verdict == "proved" else []
        fault = judgement.counterexample
    return []


def _alive(fault: Fault) -> Condition | None:
    """The line must run in a later program, if there can be one, so that one tile is no repair."""
    analyser, site = fault.claim.analyser, fault.claim.sites[0]
    if isinstance(fault.claim.events[0].event, Violation):  # its path is the fault itself
        return None
    runs = all_of(analyser.path(site))
    programs = sum((loop.counter for loop in site.loops[: len(fault.claim.model.launch.grid)]), ONE)
    several = all_of((runs, compare(programs, ">", 1)))
    return runs if analyser.ask(several).status == "unsat" else several


def _guesses(name: Property, fault: Fault) -> Iterator[Condition]:
    scenarios = [fault.claim.scenario(fault.question)]
    general = candidates(fault.claim.analyser, scenarios)
    if name == "no_overflow":
        return chain(_size_limits(fault), general)
    if name == "well_formed":
        return chain(_negations(fault), general)
    likely = chain(_contiguity(fault), divisibilities(scenarios), _each_axis(fault))
    return chain(likely, general, _one_block(fault))


def _negations(fault: Fault) -> Iterator[Condition]:
    """One of the conditions on the sizes that lead to the fault does not hold."""
    parts = (*fault.claim.model.case.choices, *solver.conjuncts(fault.question))
    return (~part for part in reversed(parts))


def _size_limits(fault: Fault) -> Iterator[Condition]:
    """A tensor's span fits in int32; or a size does, with a block to spare."""
    for view in fault.claim.model.views.values():
        for size, stride in zip(view.sizes[:1], view.strides, strict=False):
            yield compare(solver.product(size, stride), "<=", INT32_ORIGIN)
        yield compare(last_address(view.sizes, view.strides), "<", INT32_ORIGIN)
    for name in _symbols(fault):
        for block in _blocks(fault):
            yield compare(solver.symbol(name) + block, "<=", INT32_ORIGIN)


def _contiguity(fault: Fault) -> Iterator[Condition]:
    """The last stride is 1, then the one before is a row, and so on."""
    view = _view(fault)
    packed: list[Condition] = []
    span = ONE
    for size, stride in zip(reversed(view.sizes), reversed(view.strides), strict=True):
        yield all_of((*packed, compare(stride, ">=", span)))
        packed.append(compare(stride, "==", span))
        yield all_of(packed)
        span = solver.product(span, size)


def _each_axis(fault: Fault) -> Iterator[Condition]:
    """A program's or a loop's index stays within the size of its axis."""
    view, site = _view(fault), fault.claim.sites[0]
    rest = fault.claim.model.offset(fault.claim.events[0])
    for size, stride in zip(view.sizes[:-1], view.strides, strict=False):
        index, rest = (ZERO, rest) if stride == ZERO else solver.divide(rest, stride)
        if highest := extreme(fault.claim.analyser, index, site.loops, 1):
            yield compare(highest, "<", size)


def _one_block(fault: Fault) -> Iterator[Condition]:
    for block in (*_view(fault).sizes, *_blocks(fault)):
        for op in (">=", "<=", "=="):
            yield from (compare(solver.symbol(name), op, block) for name in _symbols(fault))


def _blocks(fault: Fault) -> list[Poly]:
    spans = (span for placed in fault.claim.events for span in placed.loops)
    return [*(span.stop for span in spans if span.axis is not None), ONE]


def _view(fault: Fault) -> ArgumentView:
    access = fault.claim.events[0].event
    assert isinstance(access, PointerAccess)
    return fault.claim.model.views[access.pointer]


def _symbols(fault: Fault) -> list[str]:
    return [name for name in fault.claim.analyser.symbols if name in fault.question.symbols]


def _tidied(
    decider: Decider, found: dict[Condition, Position], budget: Budget
) -> list[tuple[Condition, Position]]:
    facts, kept = decider.facts, dict(found)
    for guard in found:
        if solver.entails(
            facts.assuming(g for g in kept if g != guard), guard, budget, cheaply=True
        ):
            del kept[guard]
    return [
        (solver.simplify_condition(facts, guard, budget), place) for guard, place in kept.items()
    ]
