"""Makes a fault's sizes small, with linear questions alone.

To prove that no smaller fault exists takes longer than all the checks together. So where a question
is not linear, its strides are fixed while the other sizes fall, and are then lowered one by one.
"""

from collections.abc import Iterable

from symshape_solver import Condition, Point, all_of, compare, is_linear, minimise

from ...analysis.questions.fixed_strides import FixedStrides
from ...analysis.safety.witnesses import total_size
from .claims import Claim, Fault

_MAX_ROUNDS = 3


def shrunk(fault: Fault, rivals: Iterable[Claim]) -> Fault:
    """Find a small fault, of this claim or of one of its rivals."""
    analyser = fault.claim.analyser
    fault = _Descent(fault.claim, fault.question).lowest(fault)
    for claim in (c for c in rivals if c.analyser is analyser and not c.uncertainty):
        for question in map(claim.without_opaque, (*claim.proofs[0], *claim.leads)):
            if analyser.budget.spent:
                return fault
            if not analyser.is_ruled_out(question, claim.shared):
                fault = _Descent(claim, question).below(fault)
    return fault


class _Descent:
    """It looks for small faults among the answers to one question."""

    def __init__(self, claim: Claim, question: Condition) -> None:
        self.claim, self.question, self.analyser = claim, question, claim.analyser
        self.size = total_size(self.analyser)
        facts, posed = self.analyser.posed(question, claim.shared)
        self.is_linear = is_linear((posed,))
        self.strides = FixedStrides(facts, posed, self.analyser.budget, self.size.symbols)

    def below(self, rival: Fault) -> Fault:
        """Return a fault that is smaller than the rival, or else the rival."""
        smaller = compare(self.size, "<", self._cost(rival))
        if self.is_linear:
            found = self._asked(smaller)
        elif self.analyser.is_ruled_out(all_of((self.question, smaller)), self.claim.shared):
            return rival
        else:
            found = self._fault(self.strides.anywhere(smaller))
        return rival if found is None else self._descended(found)

    def lowest(self, fault: Fault) -> Fault:
        """The fault answers this question. Its strides may be far from the small ones."""
        smaller = fault if self.is_linear else self.below(fault)
        return self._descended(fault) if smaller is fault else smaller

    def _descended(self, fault: Fault) -> Fault:
        fault = self._with_least_sizes(fault)
        for _ in range(0 if self.is_linear else _MAX_ROUNDS):
            before = fault
            for name in self.strides.names:
                fault = self._with_least(name, fault)
            if fault is before:
                break
            fault = self._with_least_sizes(fault)
        return fault

    def _with_least_sizes(self, fault: Fault) -> Fault:
        def at_most(limit: int) -> Fault | None:
            small = compare(self.size, "<=", limit)
            if self.is_linear:
                return self._asked(small)
            return self._fault(self.strides.at(fault.point, small))

        return minimise(fault, self._cost, at_most)

    def _with_least(self, name: str, fault: Fault) -> Fault:
        """Lower one stride. The other sizes may change, but their sum does not grow."""
        no_larger = compare(self.size, "<=", self._cost(fault))

        def at(value: int) -> Fault | None:
            return self._fault(self.strides.at(fault.point.of_symbols() | {name: value}, no_larger))

        least = self.strides.least(name)
        if fault.point[name] <= least:
            return fault
        return at(least) or minimise(fault, lambda found: found.point[name], at, least=least + 1)

    def _cost(self, fault: Fault) -> int:
        return self.size.evaluate(fault.point)

    def _asked(self, small: Condition) -> Fault | None:
        question = all_of((self.question, small))
        return self._fault(self.analyser.ask(question, self.claim.shared, cheaply=True).point)

    def _fault(self, point: Point | None) -> Fault | None:
        if point is None:
            return None
        fault = Fault(self.claim, self.question, self.claim.completed(point))
        return fault if self.claim.is_fault(self.question, fault.point) else None
