"""A claim is about one event or two. Its questions have an answer only if there is a fault."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from symshape_solver import (
    FALSE,
    Condition,
    Point,
    all_of,
    compare,
    map_relations,
    symbol,
    truth_at,
)

from ...analysis.questions.instances import PRIME
from ...analysis.questions.obligations import Obligation
from ...analysis.safety.witnesses import Scenario
from ..lowering.sites import LaunchAnalyser, Placed

if TYPE_CHECKING:
    from .models import Model

_PRUNED = "it fails under a configuration that the autotuner may prune"


class Fault(NamedTuple):
    claim: Claim
    question: Condition
    point: Point


def not_modelled(cause: str) -> str:
    return f"it depends on {cause.removesuffix(',')}, which is not modelled"


class Claim(Obligation[Fault]):
    """An answer is a fault if it rests on nothing opaque, and if `is_fault` agrees.

    With an `uncertainty`, no answer is sure to be one.
    """

    analyser: LaunchAnalyser

    def __init__(
        self,
        model: Model,
        events: Sequence[Placed],
        proofs: Sequence[Sequence[Condition]],
        *,
        analyser: LaunchAnalyser | None = None,
        shared: int = 0,
        leads: Sequence[Condition] = (),
        is_fault: Callable[[Point], bool] = lambda _: True,
        guess: Callable[[Condition], Point | None] = lambda _: None,
        other_proof: Callable[[], bool] | None = None,
        uncertainty: str | None = None,
    ) -> None:
        self.model, self.events, self.analyser = model, events, analyser or model.analyser
        self.proofs, self.shared, self.leads, self.other_proof = proofs, shared, leads, other_proof
        self._is_fault, self._guess = is_fault, guess
        self.sites = tuple(placed.site for placed in events)
        self.positions = tuple(placed.event.position for placed in events)
        tuning = model.launch.tuning
        is_unsure = tuning is not None and (tuning.may_be_pruned or tuning.may_change)
        self.uncertainty = uncertainty or (_PRUNED if is_unsure else None)

    def is_fault(self, question: Condition, point: Point) -> bool:
        """The point answers the question."""
        is_typed = all(truth_at(fits, point) for fits in self.model.record.typed)
        tables = self.model.whole_tables(self.analyser)
        return is_typed and self._is_fault(point) and tables.extend(question, self.shared, point)

    def scenario(self, question: Condition) -> Scenario:
        return Scenario(self.sites, self.shared, question)

    def guesses(self, question: Condition) -> Iterator[Point]:
        if (guessed := self._guess(question)) is not None:
            yield guessed
        if (sampled := self.analyser.samples.answer(self.sites, self.shared, question)) is not None:
            yield sampled

    def confirm(self, question: Condition, point: Point, *, cheaply: bool) -> Fault | None:
        if self.uncertainty:
            return None
        definite = self.without_opaque(question)
        if definite is not question:
            found = self.analyser.ask(definite, self.shared, cheaply=cheaply).point
            if found is None:
                return None
            point = found
        if self.analyser.promises.tables:
            # Whole tables are sought last, since that takes z3.
            tables = self.model.whole_tables(self.analyser)
            if cheaply or (found := tables.answer(definite, self.shared)) is None:
                return None
            point = found
        point = self.completed(point)
        is_fault = definite.evaluate(point) and self.is_fault(definite, point)
        return Fault(self, definite, point) if is_fault else None

    def why_unconfirmed(self, question: Condition) -> str:
        if causes := self.analyser.causes(question, self.shared):
            return not_modelled(causes[0])
        if self.analyser.promises.tables and not self.uncertainty:
            return "it may fail, but no whole tensors that keep the promises were found to show it"
        address = f"the address at line {self.positions[0].line}"
        return self.uncertainty or f"{address} does not follow the tensor's strides"

    def without_opaque(self, question: Condition) -> Condition:
        """Narrow it to where it holds whatever the opaque values are.

        The dead lanes of one load must agree too, so that one number tells what they hold.
        """
        analyser, shared = self.analyser, self.shared
        for first, *others in analyser.undefined(question, shared).values():
            for other in others:
                question = all_of((question, compare(symbol(first), "==", symbol(other))))
        names = analyser.unknowns_in(shared, question)
        opaque = {name for name in names if analyser.causes(symbol(name), shared)}
        if not opaque:
            return question
        return map_relations(question, lambda part: FALSE if part.symbols & opaque else part)

    def completed(self, point: Point) -> Point:
        """Add a value for each unknown that the question did not mention."""
        names = self.analyser.program.unknowns
        return Point({name + mark: 0 for name in names for mark in ("", PRIME)} | point)
