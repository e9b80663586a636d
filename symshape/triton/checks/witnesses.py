"""Makes a fault small, and tells it in the terms of the kernel's source."""

from collections.abc import Iterable

from symshape_solver import Poly, all_of, within

from ...analysis.safety.witnesses import Suspicion, Witnesses
from ...syntax.printer import show
from ..findings import Counterexample
from ..lowering.sites import Placed
from ..semantics.dtypes import INT32, FloatType, IntType
from ..semantics.records import PointerAccess, Use, Violation
from ..semantics.values import Integer, Nothing, Real, Text, Type, Value, described, leaves
from ..semantics.variables import Read
from .claims import Claim, Fault

_VERBS = {"load": "loads", "store": "stores to", "atomic": "atomically updates"}


def smallest(fault: Fault, rivals: Iterable[Claim]) -> Fault:
    """Of this one and the rivals' faults, as far as the stages before z3 can tell."""
    oracle = fault.claim.oracle
    claims = {
        Suspicion(claim.sites, claim.shared, claim.without_opaque(question)): claim
        for claim in rivals
        if claim.oracle is oracle and not claim.uncertainty
        for question in (*claim.proofs[0], *claim.leads)
        if oracle.ask(question, claim.shared, cheaply=True).status != "unsat"
    }
    found = Suspicion(fault.claim.sites, fault.claim.shared, fault.question)
    claims.pop(found, None)
    others = list(claims)
    claims[found] = fault.claim
    found, point = Witnesses(oracle).smallest(
        others,
        found,
        fault.point,
        is_fault=lambda suspicion, at: claims[suspicion].is_fault(fault.claim.completed(at)),
        cheaply=True,
    )
    return Fault(claims[found], found.question, fault.claim.completed(point))


def with_int32_arguments(fault: Fault) -> Fault:
    """If there is such a one. Larger arguments make it a fault of another compiled kernel."""
    claim, question, point = fault
    values = leaves(*claim.model.launch.arguments.values())
    numbers = (value.number for value in values if isinstance(value, Integer))
    fit = all_of(end for number in numbers for end in within(number, INT32.span))
    if not fit.evaluate(point):
        other = claim.oracle.ask(question := all_of((question, fit)), claim.shared).point
        if other is not None and claim.is_fault(other := claim.completed(other)):
            return Fault(claim, question, other)
    return fault


def counterexample(fault: Fault) -> Counterexample:
    claim, _, point = fault
    model, first = claim.model, claim.events[0]
    event, versions = first.event, model.case.versions
    actors = [_Actor(fault, placed, bool(at)) for at, placed in enumerate(claim.events)]
    pointer = offset = value = None
    match event:
        case PointerAccess():
            pointer, offset = event.pointer, model.offset(first).evaluate(point)
            accesses = (placed.event for placed in claim.events)
            verbs = [
                _VERBS[access.effect] for access in accesses if isinstance(access, PointerAccess)
            ]
            end = ", which is not in the tensor" if len(verbs) == 1 else ""
            deeds = [f"{verbs[0]} {pointer}[{offset}]{end}", *(f"{verb} it" for verb in verbs[1:])]
        case Use(hazard=hazard) if hazard.kind == "divisor":
            deeds = ["divides by zero"]
        case Use(hazard=hazard):
            value = first.index.evaluate(point)
            deeds = [f"computes {value}, which does not fit in {hazard.kind}"]
        case Violation(complaint=complaint, shown=shown):
            deeds = [complaint.format(*(first[number].evaluate(point) for number in shown))]
            actors = actors if event.in_programs else []
    return Counterexample(
        at={name: point[name] for name in claim.oracle.symbols},
        programs=tuple(actor.program for actor in actors),
        lanes=tuple(actor.lane for actor in actors),
        iterations=tuple(actor.iteration for actor in actors),
        positions=claim.positions,
        pointer=pointer,
        offset=offset,
        value=value,
        config={name: _literal(chosen) for name, chosen in model.launch.config.items()},
        contents=_contents(fault),
        triton=None if versions == model.kernel.versions else "{}.{}".format(*versions[-1]),
        _deeds=tuple(deeds),
    )


class _Actor:
    """Where one of a fault's events happens."""

    def __init__(self, fault: Fault, placed: Placed, is_second: bool) -> None:
        claim, event = fault.claim, placed.event

        def at(value: Poly) -> int:
            own = claim.oracle.second(value, claim.shared) if is_second else value
            return own.evaluate(fault.point)

        numbers = [at(loop.value) for loop in placed.site.loops]
        self.program = tuple(numbers[: len(claim.model.launch.grid)])
        if isinstance(event, PointerAccess):
            self.lane = tuple(at(placed[lane]) for lane in claim.model.variables.lanes(event.shape))
        else:
            by_axis = {
                span.axis: n
                for span, n in zip(placed.loops, numbers, strict=True)
                if span.axis is not None
            }
            self.lane = tuple(
                by_axis.get(axis, 0) for axis in range(max(by_axis, default=-1), -1, -1)
            )
        counted = {placed[variable] for variable in event.loops}
        loops = zip(placed.site.loops, numbers, strict=True)
        self.iteration = {loop.key: number for loop, number in loops if loop.value in counted}


def _contents(fault: Fault) -> dict[str, dict[int, int]]:
    claim, question, point = fault
    oracle, views = claim.oracle, claim.model.views
    contents: dict[str, dict[int, int]] = {}
    for name in oracle.unknowns_in(question, claim.shared):
        meaning, load = oracle.meaning(name), oracle.loaded(name, claim.shared)
        if isinstance(meaning, Read) and load:
            pointer = list(views)[meaning.target]
            offset = (load.indices[0] - views[pointer].offset).evaluate(point)
            contents.setdefault(pointer, {})[offset] = point[name]
    return contents


def _literal(value: Value) -> object:
    match value:
        case Integer():
            return show(value.value) if value.literal is None else value.literal
        case Real(content) | Text(content):
            return content
        case Nothing():
            return None
        case Type(IntType() | FloatType() as element):
            return element.name
    return described(value)
