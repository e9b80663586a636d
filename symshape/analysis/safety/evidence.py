"""Gives each dependence its counterexample and its repair, when they are first asked for."""

from collections.abc import Iterable
from contextlib import suppress

from symshape_solver import OutOfTime, all_of, compare

from ...guards.guard_set import GuardSet
from ..dependence.dependences import Dependence, carrier, dependences
from ..questions.analyser import Conflict, KernelAnalyser
from .findings import Counterexample
from .repair import repair_of
from .replay import meeting_of
from .witnesses import Scenario, Witnesses, smallest_fault


def explained_dependences(
    analyser: KernelAnalyser,
    possible: Iterable[Conflict],
    *,
    renewing: bool = True,
    known: GuardSet | None = None,
) -> list[Dependence]:
    """If `renewing`, each piece of evidence has a budget of its own. `known` has the hints."""
    return dependences(analyser, possible, _Evidence(analyser, renewing, known))


class _Evidence:
    """One conflict can be a dependence of several kinds, which share what is found for it."""

    def __init__(self, analyser: KernelAnalyser, renewing: bool, known: GuardSet | None) -> None:
        self.analyser, self.renewing, self.known = analyser, renewing, known
        self.witnesses = Witnesses(analyser)
        self.examples: dict[Conflict, Counterexample | None] = {}
        self.repairs: dict[Conflict, GuardSet | None] = {}

    def counterexample(self, conflict: Conflict) -> Counterexample | None:
        if conflict not in self.examples:
            found = None
            with suppress(OutOfTime):
                found = self._counterexample(conflict)
            self.examples[conflict] = found
        return self.examples[conflict]

    def repair(self, conflict: Conflict) -> GuardSet | None:
        if conflict not in self.repairs:
            found = None
            with suppress(OutOfTime):
                found = self._repair(conflict)
            self.repairs[conflict] = found
        return self.repairs[conflict]

    def _begin(self, conflict: Conflict) -> Scenario:
        if self.renewing:
            self.analyser.renew_budget()
        self.analyser.budget.step("explaining")
        # A run may stop at a scalar that has no value yet, so only a replay can show the meeting.
        exact = not self.analyser.program.scalar_sites
        return Scenario(
            (conflict.first, conflict.second), conflict.shared, conflict.question, exact
        )

    def _counterexample(self, conflict: Conflict) -> Counterexample | None:
        analyser, scenario = self.analyser, self._begin(conflict)
        point = analyser.ask(conflict.question, conflict.shared).point
        if point is None:
            return None
        watch = meeting_of(conflict)
        _, smallest = smallest_fault(analyser, (), (scenario, point))
        example = self.witnesses.confirm(scenario, smallest, watch)
        if example is None and smallest is not point:
            return self.witnesses.confirm(scenario, point, watch)
        return example

    def _repair(self, conflict: Conflict) -> GuardSet | None:
        """Both accesses must still run, and in different iterations if a loop carries it."""
        analyser, scenario = self.analyser, self._begin(conflict)
        first, second, shared, _, _, order = conflict
        alive = [
            *analyser.path(first),
            *(analyser.second(c, shared) for c in analyser.path(second)),
        ]
        if order and (loop := carrier(conflict)):
            alive.append(compare(analyser.second(loop.counter, shared), order, loop.counter))
        assert second.node is not None
        return repair_of(
            analyser, [scenario], all_of(alive), second.node.position, known=self.known
        )
