"""From a kernel's launches to a report: each fault with its repair, each proof with its grounds."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from symshape_solver import Budget

from ...analysis.questions.obligations import Decision
from ...guards.guard import Guard, Source
from ...guards.guard_set import GuardSet
from ...symbolic.given import unstated
from ...syntax.printer import show
from ..findings import RESTS_ON, Finding, Report
from ..semantics.records import Property
from ..semantics.variables import Read
from .claims import Fault
from .deciding import Decider
from .models import Model, tensors_exist
from .repairs import find_repair
from .witnesses import counterexample, smallest, with_int32_arguments

_UNPROVED = {"no_overflow": "no integer overflows", "well_formed": "the launch is well formed"}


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

    decisions, findings = decider.decide_all(), dict[str, Finding]()
    launches = (models.launch for models in decider.configs)
    exist = dict.fromkeys(fact for launch in launches for fact in tensors_exist(launch))
    of_sizes = [show(fact) for fact in unstated(decider.facts, exist, repair_budget())]
    for name, decision in decisions.items():
        if (fault := decision.evidence) is None:
            given = (*of_sizes, *_given(decider, name, decisions))
            given = tuple(dict.fromkeys(given)) if decision.verdict == "proved" else ()
            findings[name] = Finding(decision.verdict, None, decision.reason, given)
            continue
        if name != "no_overflow":  # there the least sizes are still huge, and costly to find
            is_tuned_out = fault.claim.model.record.refused
            fault = smallest(fault, () if is_tuned_out else decider.claims(fault.claim.model, name))
        fault = with_int32_arguments(fault)
        findings[name] = Finding(
            "refuted", counterexample(fault), _repair=partial(repair, name, fault)
        )
    return Report(decider.kernel.name, **findings)


def _given(
    decider: Decider, name: Property, decisions: Mapping[Property, Decision[Fault]]
) -> Iterator[str]:
    for model in decider.consulted:
        yield from (*model.launch.given, *model.record.given)
        yield from _apart(model, is_about_races=name.endswith("race_free"))
    for other in RESTS_ON[name]:
        if decisions[other].verdict != "proved":
            yield _UNPROVED[other]
    if name.endswith("race_free") and decisions["in_bounds"].verdict != "proved":
        yield "no access leaves its storage"


def _apart(model: Model, *, is_about_races: bool) -> Iterator[str]:
    """It matters if one is written, and another could race with it or change under it."""
    accesses, owners = model.record.accesses, dict[object, str]()
    if any(access.effect != "load" for access in accesses):
        for access in accesses:
            owners.setdefault(model.views[access.pointer].storage, f"`{access.pointer}`")
    if len(owners) > 1:
        meanings = model.oracle.meanings.values()
        if is_about_races or any(isinstance(meaning, Read) for meaning in meanings):
            *others, last = owners.values()
            yield f"{', '.join(others)} and {last} share no memory"
