"""A claim about one event, or two, whose questions have an answer only if there is a fault."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from symshape_solver import FALSE, Condition, Point, map_relations, symbol

from ...analysis.questions.obligations import Obligation
from ...analysis.questions.oracle import PRIME
from ...analysis.trace.sites import Site
from ...ir.expr import Position
from ..lowering.sites import LaunchOracle, Placed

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

    oracle: LaunchOracle

    def __init__(
        self,
        model: Model,
        events: Sequence[Placed],
        proofs: Sequence[Sequence[Condition]],
        *,
        oracle: LaunchOracle | None = None,
        shared: int = 0,
        leads: Sequence[Condition] = (),
        is_fault: Callable[[Point], bool] = lambda _: True,
        guess: Callable[[Condition], Point | None] = lambda _: None,
        other_proof: Callable[[], bool] = lambda: False,
        uncertainty: str | None = None,
    ) -> None:
        super().__init__(oracle or model.oracle, proofs, shared=shared, leads=leads)
        self.model, self.events, self.is_fault = model, events, is_fault
        self._guess, self._other_proof = guess, other_proof
        tuning = model.launch.tuning
        is_unsure = tuning is not None and (tuning.may_be_pruned or tuning.may_change)
        self.uncertainty = uncertainty or (_PRUNED if is_unsure else None)

    @property
    def sites(self) -> tuple[Site, ...]:
        return tuple(placed.site for placed in self.events)

    @property
    def positions(self) -> tuple[Position, ...]:
        return tuple(placed.event.position for placed in self.events)

    def guesses(self, question: Condition) -> Iterator[Point]:
        if (guessed := self._guess(question)) is not None:
            yield guessed
        if (sampled := self.oracle.sampled(self.sites, self.shared, question)) is not None:
            yield sampled

    def has_other_proof(self) -> bool:
        return self._other_proof()

    def confirm(self, question: Condition, point: Point, *, cheaply: bool) -> Fault | None:
        if self.uncertainty:
            return None
        sure = self.without_opaque(question)
        found = (
            point if sure is question else self.oracle.ask(sure, self.shared, cheaply=cheaply).point
        )
        if found is None:
            return None
        found = self.completed(found)
        return Fault(self, sure, found) if sure.evaluate(found) and self.is_fault(found) else None

    def why_unconfirmed(self, question: Condition) -> str:
        if causes := self.oracle.causes(question, self.shared):
            return not_modelled(causes[0])
        line = self.positions[0].line
        return (
            self.uncertainty or f"the address at line {line} does not follow the tensor's strides"
        )

    def without_opaque(self, question: Condition) -> Condition:
        """Where it holds whatever the opaque values are."""
        oracle, shared = self.oracle, self.shared
        names = oracle.unknowns_in(question, shared)
        opaque = {name for name in names if oracle.causes(symbol(name), shared)}
        if not opaque:
            return question
        return map_relations(question, lambda part: FALSE if part.symbols & opaque else part)

    def completed(self, point: Point) -> Point:
        """With a value for the unknowns that the question did not mention."""
        names = self.oracle.program.unknowns
        return Point({name + mark: 0 for name in names for mark in ("", PRIME)} | point)
