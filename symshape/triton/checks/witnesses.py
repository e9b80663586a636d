"""Tells a fault in the terms of the kernel's source."""

from symshape_solver import Poly, all_of, within

from ...syntax.printer import show
from ..findings import Counterexample
from ..lowering.sites import Placed
from ..semantics.dtypes import INT32, FloatType, IntType
from ..semantics.records import PointerAccess, Use, Violation
from ..semantics.values import Integer, Nothing, Real, Text, Type, Value, described, leaves
from ..semantics.variables import Read
from .claims import Fault

_VERBS = {"load": "loads", "store": "stores to", "atomic": "atomically updates"}


def with_int32_arguments(fault: Fault) -> Fault:
    """Prefer a fault whose arguments fit in int32, since larger ones compile another kernel."""
    claim, question, point = fault
    values = leaves(*claim.model.launch.arguments.values())
    numbers = (value.number for value in values if isinstance(value, Integer))
    fit = all_of(end for number in numbers for end in within(number, INT32.span))
    if not fit.evaluate(point):
        other = claim.analyser.ask(question := all_of((question, fit)), claim.shared).point
        if other is not None and claim.is_fault(question, other := claim.completed(other)):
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
            actions = [f"{verbs[0]} {pointer}[{offset}]{end}"]
            actions += (f"{verb} it" for verb in verbs[1:])
        case Use(hazard=hazard) if hazard.kind == "divisor":
            actions = ["divides by zero"]
        case Use(hazard=hazard):
            value = first.index.evaluate(point)
            actions = [f"computes {value}, which does not fit in {hazard.kind}"]
        case Violation(complaint=complaint, shown=shown):
            actions = [complaint.format(*(first[number].evaluate(point) for number in shown))]
            actors = actors if event.in_programs else []
    dead_lanes = claim.analyser.undefined(fault.question, claim.shared)
    return Counterexample(
        at={name: point[name] for name in claim.analyser.symbols},
        programs=tuple(actor.program for actor in actors),
        lanes=tuple(actor.lane for actor in actors),
        iterations=tuple(actor.iteration for actor in actors),
        positions=claim.positions,
        pointer=pointer,
        offset=offset,
        value=value,
        config={name: _literal(chosen) for name, chosen in model.launch.config.items()},
        contents=contents(fault),
        triton=None if versions == model.kernel.versions else "{}.{}".format(*versions[-1]),
        _actions=tuple(actions),
        undefined={line: point[names[0]] for line, names in dead_lanes.items()},
    )


class _Actor:
    """It tells in which program, lane and iteration one of a fault's events happens."""

    def __init__(self, fault: Fault, placed: Placed, is_second: bool) -> None:
        claim, event = fault.claim, placed.event

        def at(value: Poly) -> int:
            own = claim.analyser.second(value, claim.shared) if is_second else value
            return own.evaluate(fault.point)

        numbers = [at(loop.value) for loop in placed.site.loops]
        self.program = tuple(numbers[: len(claim.model.launch.grid)])
        if isinstance(event, PointerAccess):
            self.lane = tuple(at(placed[lane]) for lane in claim.model.variables.lanes(event.shape))
        else:
            spans = zip(placed.loops, numbers, strict=True)
            by_axis = {span.axis: number for span, number in spans if span.axis is not None}
            rank = max(by_axis, default=-1) + 1
            self.lane = tuple(by_axis.get(axis, 0) for axis in reversed(range(rank)))
        counted = {placed[variable] for variable in event.loops}
        loops = zip(placed.site.loops, numbers, strict=True)
        self.iteration = {loop.key: number for loop, number in loops if loop.value in counted}


def contents(fault: Fault) -> dict[str, dict[int, int]]:
    """Return the integers that the fault loads, by pointer and offset."""
    claim, question, point = fault
    analyser, views = claim.analyser, claim.model.views
    held: dict[str, dict[int, int]] = {}
    for name in analyser.unknowns_in(claim.shared, question):
        meaning, load = analyser.meaning(name), analyser.loaded(name, claim.shared)
        if isinstance(meaning, Read) and load:
            pointer = list(views)[meaning.target]
            offset = (load.indices[0] - views[pointer].offset).evaluate(point)
            held.setdefault(pointer, {})[offset] = point[name]
    return held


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
