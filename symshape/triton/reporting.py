"""From a kernel's launches to a report, with each fault told in the terms of its source."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from symshape_solver.budget import Budget
from symshape_solver.poly import Poly

from ..frontends.triton.emission import INT32_ORIGIN
from ..frontends.triton.values import Dtype
from ..guards.guard import Guard, Source
from ..guards.guard_set import GuardSet
from ..syntax.printer import show
from .deciding import Decider, Fault, smallest, with_int32_arguments
from .findings import Counterexample, Finding, Property, Report
from .repairs import find_repair

_VERBS = {"load": "loads", "store": "stores to", "atomic": "atomically updates"}


def report(decider: Decider, known: GuardSet, repair_budget: Callable[[], Budget]) -> Report:
    """`known` has the ranges and assumptions that a repair is to be exported with."""

    def repair(name: Property, fault: Fault) -> GuardSet | None:
        guards = [
            Guard(condition, (Source(place.file, place.line),))
            for condition, place in find_repair(decider, name, fault, repair_budget())
        ]
        if not guards:
            return None
        return replace(known, assumptions=(*known.assumptions, *known), _guards=tuple(guards))

    findings: dict[str, Finding] = {}
    for name, (verdict, fault, reason) in decider.decide_all().items():
        if fault is None:
            findings[name] = Finding(verdict, None, reason)
            continue
        if name != "no_overflow":  # there the least sizes are still huge, and costly to find
            fault = smallest(fault, fault.model.claims(name))
        fault = with_int32_arguments(fault)
        findings[name] = Finding(verdict, _described(fault), None, partial(repair, name, fault))
    return Report(decider.kernel.name, **findings)


def _described(fault: Fault) -> Counterexample:
    model, claim, question, point = fault
    oracle, made, first = model.oracle, model.translation, claim.sites[0]
    programs, lanes, iterations = [], [], []
    for is_second, site in enumerate(claim.sites):
        values = {
            loop.stmt.var: (
                oracle.second(loop.value, claim.shared) if is_second else loop.value
            ).evaluate(point)
            for loop in site.loops
        }
        by_axis = {made.lanes[var]: value for var, value in values.items() if var in made.lanes}
        access = model.accesses.get(site)
        rank = access.rank if access else max(by_axis, default=-1) + 1
        programs.append(tuple(values.values())[: len(model.launch.grid)])
        lanes.append(tuple(by_axis.get(axis, 0) for axis in reversed(range(rank))))
        iterations.append({var.name: value for var, value in values.items() if var in made.loops})

    contents: dict[str, dict[int, int]] = {}
    for name in oracle.unknowns_in(question, claim.shared):
        load = oracle.loaded(name, claim.shared)
        owners = (p for p in sorted(made.indexed) if load and made.buffers[p] is load.buf)
        if load and (pointer := next(owners, None)):
            offset = (load.indices[0] - made.views[pointer].offset).evaluate(point)
            contents.setdefault(pointer, {})[offset] = point[name]

    accesses = [model.accesses[site] for site in claim.sites if site in model.accesses]
    assert first.indices
    return Counterexample(
        at={name: point[name] for name in oracle.symbols},
        programs=tuple(programs),
        lanes=tuple(lanes),
        iterations=tuple(iterations),
        positions=claim.positions,
        pointer=accesses[0].pointer if accesses else None,
        offset=model.offset(first).evaluate(point) if accesses else None,
        value=None if accesses else first.indices[0].evaluate(point) - INT32_ORIGIN,
        config={name: _literal(value) for name, value in model.launch.config.items()},
        contents=contents,
        _verbs=tuple(_VERBS[access.effect] for access in accesses),
    )


def _literal(value: object) -> object:
    if isinstance(value, Poly):
        return show(value)
    if isinstance(value, Dtype):
        return value.name
    return value if isinstance(value, int | float | str | None) else type(value).__name__
