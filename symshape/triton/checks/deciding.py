"""Takes each check through every configuration and case, and gives one verdict for it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial

from symshape_solver import Budget, Condition, Facts, OutOfTime, all_of, any_of, compare

from ...analysis.questions.obligations import Gap, conjunction, decide, decide_each
from ...errors import ContradictionError
from ...symbolic.results import Judgement
from ..launch.launches import JitKernel, Launch
from ..semantics.records import PROPERTIES, PointerAccess, Property
from ..semantics.variables import Read
from .bounds import in_bounds, in_promised_tensors
from .claims import Claim, Fault, not_modelled
from .form import no_overflow, well_formed
from .models import Model, Models
from .races import lane_race_free, race_free
from .remembered import Remembered

Filter = Callable[[Claim], bool] | None

_IN_STEP = "a program's threads all load from `{}` before any of them writes to it"
_CLAIMS: dict[Property, Callable[[Model], Iterator[Claim]]] = {
    "in_bounds": in_bounds,
    "race_free": race_free,
    "lane_race_free": lane_race_free,
    "no_overflow": no_overflow,
    "well_formed": well_formed,
}


class Decider:
    """`consulted` has the models that the verdicts rest on."""

    def __init__(
        self, kernel: JitKernel, launches: Sequence[Launch], facts: Facts, budget: Budget
    ) -> None:
        self.kernel, self.launches, self.facts, self.budget = kernel, launches, facts, budget
        configs = (Models(kernel, launch, facts, budget) for launch in launches)
        self.configs = [models for models in configs if models.is_possible]
        self.consulted: dict[Model, None] = {}
        self.claims = cache(_claims)
        if not self.configs:
            raise ContradictionError(
                "no sizes satisfy the assumptions and allow this launch: sizes and strides are not"
                " negative, and promised values exist"
            )
        for models in self.configs:
            _raise_if_none_compiles(models)

    def decide_all(self) -> dict[Property, Judgement[Fault]]:
        return decide_each({name: partial(self.decide, name) for name in PROPERTIES})

    def decide(
        self, name: Property, cheaply: bool = False, only: Filter = None
    ) -> Judgement[Fault]:
        try:
            return conjunction(self._decisions(name, cheaply, only))
        except OutOfTime as late:
            return decide([Gap(str(late))])

    def _decisions(self, name: Property, cheaply: bool, only: Filter) -> Iterator[Judgement[Fault]]:
        def of(model: Model) -> Judgement[Fault]:
            self.consulted[model] = None
            judgement = decide(self._obligations(model, name, cheaply, only), cheaply=cheaply)
            if judgement.verdict == "unknown" and (undisturbed := model.undisturbed):
                return self._if_undisturbed(undisturbed, name, cheaply, only)
            return judgement

        for models in self.configs:
            self.budget.step("deciding")
            if name == "well_formed":
                yield of(models.grid)
            self.consulted.update(dict.fromkeys(models.general))
            wide = (o for m in models.general for o in self._obligations(m, name, cheaply, only))
            undischarged = _first_undischarged(wide, cheaply)
            if models.general and undischarged is None:
                continue
            fault = None if undischarged is None else undischarged.counterexample
            if fault and name == "no_overflow":
                # The cases come smallest first, and an overflow is in one of the last.
                nearby = map(of, models.around(fault.point))
                yield from (judgement for judgement in nearby if judgement.counterexample)
            yield from self._of_cases(models, name, of, cheaply)

    def _if_undisturbed(
        self, model: Model, name: Property, cheaply: bool, only: Filter
    ) -> Judgement[Fault]:
        """Its faults are real where the early loads come first. A proof needs them not to race.

        The first load to find another value would have its address from values that are right, as
        would the write that came before it. So the model has that race.
        """
        judgement = decide(self._obligations(model, name, cheaply, only), cheaply=cheaply)
        if judgement.verdict != "proved":
            return judgement
        for load in model.record.early_loads:
            own = partial(_is_about, load)
            for races in ("race_free", "lane_race_free"):
                if (
                    _first_undischarged(self._obligations(model, races, cheaply, own), cheaply)
                    is not None
                ):
                    place = f"`{load.pointer}` at line {load.position.line}"
                    return decide([Gap(f"it depends on a load from {place}, which may race")])
            storage = model.views[load.pointer].storage
            for write in (access for access in model.record.accesses if access.effect != "load"):
                is_fenced = model.variables.evident(compare(write.phase, ">", load.phase))
                if model.views[write.pointer].storage is storage and not is_fenced:
                    model.record.given[_IN_STEP.format(load.pointer)] = None
        self.consulted[model] = None
        return judgement

    def _of_cases(
        self, models: Models, name: Property, of: Callable[[Model], Judgement[Fault]], cheaply: bool
    ) -> Iterator[Judgement[Fault]]:
        number = -1
        for number, model in enumerate(models.cases):
            if number and self.budget.spent:
                yield decide([Gap(self.budget.reason)])
                return
            yield (judgement := of(model))
            if judgement.verdict == "unknown" and self._has_no_fault(models.general, name, cheaply):
                return
        if number < 0 and name != "well_formed":
            yield decide([Gap("the grid is too large to be launched at any size")])

    def _has_no_fault(self, general: Sequence[Model], name: Property, cheaply: bool) -> bool:
        """If the general models have none, no further case can turn `unknown` into `refuted`."""
        if not general or not all(model.record.accesses for model in general):
            return False
        claims = (c for model in general for c in self.claims(model, name) if not c.uncertainty)
        return _first_undischarged(claims, cheaply) is None

    def _obligations(
        self, model: Model, name: Property, cheaply: bool, only: Filter
    ) -> Iterator[Claim | Gap]:
        record = model.record
        is_written = bool(record.written)
        for omission in record.omissions:
            is_harmless = omission.reads and name.endswith("race_free") and not is_written
            if name in omission.checks and not is_harmless:
                yield Gap(not_modelled(omission.cause) if omission.cause else self.budget.reason)
        yield from _gaps_of_hooks(model)
        tuning = model.launch.tuning
        if tuning and tuning.may_change:
            yield Gap("the autotuner's pruning may change a configuration")
        if record.refused and tuning:
            if name == "well_formed":
                yield from self._with_no_other_choice(model)
                if not all(map(tuning.fixes, (model.launch.case, *model.case.choices))):
                    yield Gap("the autotuner may reuse a configuration at sizes where it asserts")
            return
        yield from filter(only, self.claims(model, name))
        loads = any(isinstance(meaning, Read) for meaning in model.variables.meanings.values())
        if loads and not any(models.tables_exist for models in self.configs):
            yield Gap("no tensors that keep the promises were found")
        if not record.trusted:
            return
        own = () if name == "in_bounds" else self.claims(model, "in_bounds")
        for claim in (*own, *in_promised_tensors(model)):
            access = claim.events[0].event
            pointer = access.pointer if isinstance(access, PointerAccess) else None
            if pointer in record.trusted and decide([claim], cheaply=cheaply).verdict != "proved":
                yield Gap(
                    f"it relies on the values in `{pointer}`, which may be read out of bounds"
                )

    def _with_no_other_choice(self, model: Model) -> Iterator[Claim]:
        """An autotuner passes over a configuration that asserts, unless all of them do."""
        for claim in self.claims(model, "well_formed"):
            questions = [all_of((question, ~self._some_compiles)) for question in claim.proofs[0]]
            yield Claim(model, claim.events, [questions])

    @cached_property
    def _some_compiles(self) -> Condition:
        return any_of(
            all_of((model.launch.case, model.case.condition))
            for models in self.configs
            for model in models.cases
            if not model.record.refused
        )

    def to_smtlib(self) -> Iterator[str]:
        """Yield, for each case, the questions that were not evident."""
        for model in (model for models in self.configs for model in (*models.cases, models.grid)):
            by_analyser = {model.analyser: list[tuple[str, Condition, int]]()}
            for name in PROPERTIES:
                for claim in self.claims(model, name):
                    meaning = f"{name} may fail at {' and '.join(map(str, claim.positions))}"
                    questions = by_analyser.setdefault(claim.analyser, [])
                    questions += ((meaning, question, claim.shared) for question in claim.proofs[0])
            yield from (analyser.to_smtlib(own) for analyser, own in by_analyser.items())
            if self.budget.spent:  # then a reading may have been cut short
                raise OutOfTime(self.budget.reason)


def _is_about(access: PointerAccess, claim: Claim) -> bool:
    """Accesses with one question share a claim, so this goes by their storage."""
    views, events = claim.model.views, (placed.event for placed in claim.events)
    pointers = (event.pointer for event in events if isinstance(event, PointerAccess))
    return any(views[pointer].storage is views[access.pointer].storage for pointer in pointers)


def _claims(model: Model, name: Property) -> Remembered[Claim]:
    return Remembered(_CLAIMS[name](model))


def _first_undischarged(
    obligations: Iterable[Claim | Gap], cheaply: bool
) -> Judgement[Fault] | None:
    """This suits a caller that needs only a proof, since the rest is not searched for a fault."""
    judgements = (decide([obligation], cheaply=cheaply) for obligation in obligations)
    return next((judgement for judgement in judgements if judgement.verdict != "proved"), None)


def _raise_if_none_compiles(models: Models) -> None:
    """A kernel that never compiles is bad input. To compile at some sizes only is a finding."""
    if any(model.record.error is None for model in models.general):
        return
    first = None
    for model in models.cases:
        if model.record.error is None:
            return
        first = first or model.record.error
    if first is not None:
        raise first


def _gaps_of_hooks(model: Model) -> Iterator[Gap]:
    launch = model.launch
    if not launch.hooks.are_understood:
        yield Gap("a hook is not understood, so it may change a tensor or launch a kernel")
    elif launch.hooks.set_blocks and launch.has_descriptors:  # the grid may read the block too
        yield Gap("a hook may change the block of a descriptor")
    for name in launch.promised_in(launch.hooks.zeroed):
        yield Gap(f"`{name}` is zeroed before the launch, which may break what is promised")
    if launch.hooks.undone:
        kept = {name for name in model.record.written if not launch.hooks.undo(name)}
        for name in launch.promised_in(kept):
            yield Gap(f"the autotuner's trial runs write `{name}`, which may break its promises")
