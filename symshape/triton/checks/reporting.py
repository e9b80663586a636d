"""Makes the report on a kernel's launches: a fault gets its repair, and a proof its premises."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from symshape_solver import Budget, OutOfTime

from ...analysis.safety.repair import guard_at
from ...guards.guard_set import GuardSet
from ...symbolic.given import unstated
from ...symbolic.results import Judgement
from ...syntax.printer import show
from ..findings import RESTS_ON, Finding, Report
from ..semantics.records import PROPERTIES, Property
from ..semantics.variables import Read
from .claims import Fault
from .deciding import Decider
from .models import Model, tensors_exist
from .repairs import find_repair
from .shrinking import shrunk
from .suggestions import find_promise
from .witnesses import counterexample, with_int32_arguments

_UNPROVED = {"no_overflow": "no integer overflows", "well_formed": "the launch is well formed"}


def report(decider: Decider, known: GuardSet, repair_budget: Callable[[], Budget]) -> Report:
    """`known` has the hints that a repair is to accept, and the lines of the facts."""

    def repair(name: Property, fault: Fault) -> GuardSet | None:
        with suppress(OutOfTime):
            if repairs := find_repair(decider, name, fault, known._hints, repair_budget()):
                return known._repaired(decider.facts, [guard_at(*each) for each in repairs])
        return None

    def promise(name: Property, fault: Fault) -> str | None:
        return find_promise(decider, name, fault, repair_budget().part(1 / 2))

    judgements, findings = decider.decide_all(), dict[str, Finding]()
    launches = (models.launch for models in decider.configs)
    exist = dict.fromkeys(fact for launch in launches for fact in tensors_exist(launch))
    of_sizes = [show(fact) for fact in unstated(decider.facts, exist, repair_budget())]
    for name, judgement in judgements.items():
        if (fault := judgement.counterexample) is None:
            is_proved = judgement.verdict == "proved"
            facts = (*of_sizes, *_given(decider, name, judgements)) if is_proved else ()
            given = tuple(dict.fromkeys(facts))
            findings[name] = Finding(judgement.verdict, reason=judgement.reason, given=given)
            continue
        if name != "no_overflow":  # there the least sizes are still huge, and costly to find
            is_tuned_out = fault.claim.model.record.refused
            rivals = () if is_tuned_out else decider.claims(fault.claim.model, name)
            with suppress(OutOfTime):  # in listing the rivals
                fault = shrunk(fault, rivals)
        fault = with_int32_arguments(fault)
        example, mend = counterexample(fault), partial(repair, name, fault)
        suggest = partial(promise, name, fault) if example.contents else None
        findings[name] = Finding("refuted", counterexample=example, _repair=mend, _promise=suggest)
    return Report(decider.kernel.name, **findings)


def unfinished_report(kernel: str, reason: str) -> Report:
    """This is the report on a launch that there was no time to read."""
    return Report(kernel, **{str(name): Finding("unknown", reason=reason) for name in PROPERTIES})


def _given(
    decider: Decider, name: Property, judgements: Mapping[Property, Judgement[Fault]]
) -> Iterator[str]:
    for model in decider.consulted:
        yield from (*model.launch.given, *model.record.given)
        yield from _apart(model, is_about_races=name.endswith("race_free"))
    for other in RESTS_ON[name]:
        if judgements[other].verdict != "proved":
            yield _UNPROVED[other]
    if name.endswith("race_free") and judgements["in_bounds"].verdict != "proved":
        yield "no access leaves its storage"


def _apart(model: Model, *, is_about_races: bool) -> Iterator[str]:
    """Aliasing matters if one is written, and another could race with it or change under it."""
    accesses, owners = model.record.accesses, dict[object, str]()
    if any(access.effect != "load" for access in accesses):
        for access in accesses:
            owners.setdefault(model.views[access.pointer].storage, f"`{access.pointer}`")
    if len(owners) > 1:
        meanings = model.analyser.meanings.values()
        if is_about_races or any(isinstance(meaning, Read) for meaning in meanings):
            *others, last = owners.values()
            yield f"{', '.join(others)} and {last} share no memory"
