"""Finds a repair: a condition on the sizes under which a fault is proved not to happen.

Views, loop nests and Triton launches each supply guesses, and a way to prove one enough. A guess
may be anything, since only that proof makes it count. Any of several repairs is one too, so the
result is the `or` of those that no other covers.

If the fault does not happen at the hints, the repair accepts them. Where no guess does, the sizes
are pinned to their hints, and each pin is then loosened as far as a proof allows.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import symshape_solver as solver
from symshape_solver import TRUE, Budget, Condition, Facts, Poly, all_of, any_of, compare, symbol

from ..syntax.shortening import shortest_form

_PROOF_SHARE = 1 / 16  # of the budget, so that one hard guess leaves time for the next


def one_proof(budget: Budget) -> Budget:
    return Budget(min(budget.timeout_ms * _PROOF_SHARE, budget.left_ms))


def passing(condition: Condition) -> Condition:
    """A guard fails where it would divide by zero."""
    return all_of((solver.defined(condition), condition))


def between_multiples(low: Poly, high: Poly, period: Poly) -> Condition:
    """No multiple of a lies in `low..high` if high % a > high - low, for a > 0."""
    rest = solver.remainder(high, period)
    misses = solver.nonzero(rest) if low == high else compare(rest, ">", high - low)
    return all_of((compare(period, ">", 0), misses))


@dataclass
class RepairSearch:
    """`suffices` is true only if it proves that the facts and a guard exclude the fault.

    `pins` fix the sizes to their hints, once the fault is proved not to happen there.
    """

    facts: Facts
    budget: Budget
    suffices: Callable[[Condition], bool]
    pins: Sequence[Condition] = ()
    _proofs: dict[Condition, bool] = field(default_factory=dict)
    _has_asked_again: bool = False

    def keep(self, hints: Mapping[str, int], symbols: Collection[str]) -> None:
        """Pin the hints that bear on these symbols, if they are admissible and safe."""
        names = self.facts.connected(name for name in symbols if name in self.facts.ranges)[0]
        pins = [compare(symbol(name), "==", hints[name]) for name in names if name in hints]
        if pins and self.allows(all_of(pins)) and self._is_proved(all_of(pins)):
            self.pins = pins

    def allows(self, condition: Condition) -> bool:
        """True shows that some admissible sizes satisfy it."""
        satisfy = partial(solver.satisfy, self.facts, condition, small=False)
        return self._is_shown(lambda: satisfy(one_proof(self.budget)).status == "sat")

    def keeps_hints(self, guard: Condition) -> bool:
        """A size that has no hint may have any value."""
        if not self.pins:
            return True
        hints = solver.Point({min(pin.symbols): _pinned_value(pin) for pin in self.pins})
        if guard.symbols <= hints.keys():
            return bool(solver.truth_at(passing(guard), hints))
        pinned = self.facts.assuming(self.pins)
        return solver.entails(pinned, passing(guard), one_proof(self.budget))

    def proved(
        self, guesses: Iterable[Condition], *wanted: Callable[[Condition], bool]
    ) -> Iterator[Condition]:
        """Yield the guesses that are `wanted` and enough, while the budget lasts."""
        tried: set[Condition] = set()
        for guess in guesses:
            if self.budget.spent:
                return
            if guess in tried or not guess.symbols or not guess.symbols <= self.facts.ranges.keys():
                continue
            tried.add(guess)
            guard = passing(guess)
            if all(test(guard) for test in wanted) and self._is_proved(guard):
                yield guard

    def completed(
        self, repairs: Iterable[Condition], spare: Iterable[Condition] = ()
    ) -> Condition | None:
        """Join proved repairs. If they reject safe hints, add a `spare` guess or else the pins."""
        found = self._uncovered(list(dict.fromkeys(repairs)))
        if self.pins and not (found and self.keeps_hints(any_of(found))):
            guess = next(self.proved(spare, self.keeps_hints), None)
            more = self._loosened() if guess is None else guess
            found = [*self._uncovered(found, more), more]
        return any_of(found) if found else None

    def plainer(self, guard: Condition, needed: Sequence[Condition] = ()) -> Condition:
        """Simplify a repair. The fault cannot happen unless what is `needed` holds."""
        facts = self.facts.assuming(needed)
        simpler = shortest_form(facts, guard, one_proof(self.budget))
        simpler = solver.map_relations(simpler, partial(_as_equation, self.facts, self.budget))
        if not solver.entails(self.facts, solver.defined(simpler), self.budget, cheaply=True):
            simpler = passing(simpler)  # so that what follows it in an `or` is still reached
        if not simpler.symbols or (self.keeps_hints(guard) and not self.keeps_hints(simpler)):
            return guard
        return simpler

    def _is_proved(self, guard: Condition) -> bool:
        if guard not in self._proofs:
            self._proofs[guard] = self._is_shown(partial(self.suffices, guard))
        return self._proofs[guard]

    def _is_shown(self, question: Callable[[], bool]) -> bool:
        """A garbage collection can use up a whole share, so the first to run out is tried again."""
        share = one_proof(self.budget)
        if question():
            return True
        if not share.spent or self._has_asked_again or self.budget.spent:
            return False
        self._has_asked_again = True
        return question()

    def _uncovered(self, repairs: list[Condition], *kept: Condition) -> list[Condition]:
        """Drop each repair that accepts no more than the others do, the last first."""
        left = list(repairs)
        for repair in reversed(repairs):
            others = [*(other for other in left if other is not repair), *kept]
            if others and not self.budget.spent:
                facts = self.facts.assuming((repair,))
                if solver.entails(facts, any_of(others), one_proof(self.budget)):
                    left.remove(repair)
        return left

    def _loosened(self) -> Condition:
        """Drop each pin that the others make needless. Then make bounds of the rest."""
        pins = list(self.pins)
        for looser in (lambda _: [TRUE], _bounds):
            for at, pin in enumerate(pins):
                for bound in looser(pin) if pin is not TRUE else ():
                    guard = all_of((*pins[:at], bound, *pins[at + 1 :]))
                    if not self.budget.spent and guard.symbols and self._is_proved(guard):
                        pins[at] = bound
                        break
        return all_of(pins)


def _as_equation(facts: Facts, budget: Budget, relation: solver.Relation) -> Condition:
    """`n % 2 <= 0` reads better as `n % 2 == 0`, and `n % 2 >= 1` as `n % 2 != 0`."""
    op, poly = relation
    if op != ">=" or budget.spent:
        return relation
    if solver.entails(facts, compare(poly, "<=", 0), budget, cheaply=True):
        return solver.zero(poly)
    has_quotient = any(atom.depth for atom in poly.atoms())
    if has_quotient and solver.entails(facts, compare(poly, ">=", -1), budget, cheaply=True):
        return solver.nonzero(poly + 1)
    return relation


def _pinned_value(pin: Condition) -> int:
    assert isinstance(pin, solver.Relation)
    return -pin.poly.constant


def _bounds(pin: Condition) -> list[Condition]:
    return [compare(symbol(min(pin.symbols)), op, _pinned_value(pin)) for op in (">=", "<=")]
