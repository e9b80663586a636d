"""The facts that an answer rests on and that the user did not state."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from symshape_solver import TRUE, Budget, Condition, Facts, conjuncts, entails, needed

from ..guards.guard import Guard
from ..syntax.printer import show


def unstated(stated: Facts, conditions: Iterable[Condition], budget: Budget) -> list[Condition]:
    """List the conjuncts that follow neither from the stated facts nor from earlier conjuncts.

    It leaves out z3, since listing a fact that does follow is harmless.
    """
    listed = []
    for condition in conditions:
        for part in conjuncts(condition):
            if not entails(stated, part, budget, cheaply=True):
                listed.append(part)
                stated = stated.assuming((part,))
    return listed


class Grounds(NamedTuple):
    """What an environment knew when it was asked. Some of the `facts` are the `guards`."""

    facts: Facts
    guards: Sequence[Guard]
    premises: Sequence[str]
    timeout_ms: float

    def given(self, conditions: Iterable[Condition], proved: Condition = TRUE) -> tuple[str, ...]:
        """List the conditions that were taken to hold, and the guards that `proved` needs."""
        stated, budget = self.facts, Budget(self.timeout_ms)
        guards = {guard._passes: guard.condition for guard in self.guards}
        if guards:
            others = (fact for fact in stated.conditions if fact not in guards)
            stated = stated.without_conditions().assuming(others)
        listed = unstated(stated, conditions, budget)
        texts = list(map(show, listed))
        if guards and proved is not TRUE:
            used, spelled = list(guards), list(guards.values())
            texts += [spelled[at] for at in needed(stated.assuming(listed), used, proved, budget)]
        return (*texts, *self.premises)

    def guards_on(self, symbols: Iterable[str]) -> list[Condition]:
        """Return the guards that can influence these symbols."""
        names = self.facts.connected(symbols)[0] if self.guards else ()
        return [guard._passes for guard in self.guards if guard._passes.symbols.intersection(names)]


Listing = tuple[str, ...] | Callable[[], tuple[str, ...]]


class Given:
    """The field `given` of a result. It takes further proofs, so it is worked out on first use."""

    def __get__(self, result: object, owner: object = None) -> tuple[str, ...]:
        if result is None:
            return ()  # `dataclass` asks the class for the default
        listing: Listing = vars(result)["given"]
        if callable(listing):
            listing = vars(result)["given"] = listing()
        return listing

    def __set__(self, result: object, listing: Listing) -> None:
        vars(result)["given"] = listing


def qualified(verdict: str, given: Sequence[str]) -> str:
    """Add the facts to the verdict, as in `always, given d != 0`."""
    if len(given) > 1:
        given = [f"({fact})" if " or " in fact or " if " in fact else fact for fact in given]
    return f"{verdict}, given {' and '.join(given)}" if given else verdict
