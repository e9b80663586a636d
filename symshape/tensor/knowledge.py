"""Quick questions to the prover, whose answers a tensor may keep."""

from __future__ import annotations

from functools import cached_property
from typing import TypeVar
from weakref import WeakKeyDictionary

from symshape_solver import (
    FALSE,
    TRUE,
    Atom,
    Budget,
    Choice,
    Condition,
    Effort,
    Facts,
    Point,
    Poly,
    Relation,
    choose,
    compare,
    entails,
    join,
    maximum,
    satisfy,
    simplify_condition,
)

from ..symbolic.env import ShapeEnv
from .shortening import shortened

_MAX_ANSWERS = 4096

_T = TypeVar("_T")


class Knowledge:
    """Facts, and what has been asked of them. It never calls z3, and never records a guard.

    "Not proved" is always safe here: it leaves an expression longer, and no less exact.
    """

    def __init__(self, facts: Facts, timeout_ms: float) -> None:
        self.facts, self._timeout_ms = facts, timeout_ms
        self._proved: dict[Condition, bool] = {}
        self._narrowed: dict[Condition, Knowledge | None] = {}
        self._simplified: dict[Condition, Condition] = {}

    def proves(self, claim: Condition) -> bool:
        if claim is TRUE or claim is FALSE:
            return claim is TRUE
        proved = self._proved.get(claim)
        if proved is None:
            proved = entails(self.facts, claim, Budget(self._timeout_ms), cheaply=True)
            _remember(self._proved, claim, proved)
        return proved

    def equal(self, a: Poly, b: Poly) -> bool:
        return a == b or (a.terms != b.terms and self.proves(compare(a, "==", b)))

    def given(self, condition: Condition) -> Knowledge | None:
        """With one more fact, or None if that is proved impossible."""
        if condition is TRUE or condition is FALSE:
            return self if condition is TRUE else None
        try:
            return self._narrowed[condition]
        except KeyError:
            return _remember(self._narrowed, condition, self._narrow(condition))

    def _narrow(self, condition: Condition) -> Knowledge | None:
        facts = self.facts.assuming((condition,))
        if not facts.guess_fits:
            budget = Budget(self._timeout_ms)
            status, _, point = satisfy(self.facts, condition, budget, Effort.CHEAP, small=False)
            if status == "unsat":
                return None
            if point is None:  # every later question would repeat the search, so forgo the fact
                return self
            facts = facts.guessing(facts.values_at(point))
        return Knowledge(facts, self._timeout_ms)

    def settle(self, condition: Condition) -> Condition:
        """The condition without the parts that are proved true or false."""
        if not isinstance(condition, Relation):
            condition = join(condition.op, map(self.settle, condition.parts))
        return TRUE if self.proves(condition) else FALSE if self.proves(~condition) else condition

    def simplified(self, condition: Condition) -> Condition:
        """For what users read: slower than `settle`, and shorter. `n*d == d` becomes `n == 1`."""
        condition = self.settle(condition)
        if condition is TRUE or condition is FALSE:
            return condition
        if condition not in self._simplified:
            budget = Budget(self._timeout_ms)
            simpler = simplify_condition(self.facts, condition, budget, cheaply=True)
            _remember(self._simplified, condition, shortened(self, simpler))
        return self._simplified.get(condition, condition)

    def resolved(self, poly: Poly) -> Poly:
        """Without the conditionals that the facts decide."""

        def branch(atom: Atom) -> Poly | None:
            if isinstance(atom, Choice) and (test := self.settle(atom.condition)) in (TRUE, FALSE):
                return self.resolved(atom.then if test is TRUE else atom.otherwise)
            return None

        return poly.replace(branch)

    def max(self, a: Poly, b: Poly) -> Poly:
        if self.proves(compare(a, ">=", b)):
            return a
        return b if self.proves(compare(b, ">=", a)) else maximum((a, b))

    def min(self, a: Poly, b: Poly) -> Poly:
        return -self.max(-a, -b)

    def choose(
        self, test: Condition, then: Poly, otherwise: Poly, unless: Condition = FALSE
    ) -> Poly:
        """`then if test else otherwise`, or one of the two if that serves for both.

        The value does not matter where `unless` holds.
        """
        if then == otherwise or test is TRUE or test is FALSE:
            return otherwise if test is FALSE else then
        agree = join("or", (unless, compare(then, "==", otherwise)))
        options = [(then, ~test), (otherwise, test)]
        if not test.evaluate(self.typical):
            options.reverse()
        for value, elsewhere in options:
            there = self.given(elsewhere)
            if there is None or there.proves(agree):
                return value
        return choose(test, then, otherwise)

    @cached_property
    def typical(self) -> Point:
        """Large, distinct values. They need not be admissible: they only order what is tried."""
        guess = self.facts.guess
        return Point(
            {name: 16 * abs(guess[name]) + 67 + at for at, name in enumerate(self.facts.ranges)}
        )


def _remember(answers: dict[Condition, _T], question: Condition, answer: _T) -> _T:
    if len(answers) > _MAX_ANSWERS:
        answers.clear()
    answers[question] = answer
    return answer


_NO_FACTS = Knowledge(Facts({}), 1000)
_latest: WeakKeyDictionary[ShapeEnv, Knowledge] = WeakKeyDictionary()


def knowledge_of(env: ShapeEnv | None) -> Knowledge:
    """The permanent facts alone, since a tensor outlives an `assuming` block."""
    if env is None:
        return _NO_FACTS
    facts, earlier = env._facts, _latest.get(env)
    if earlier is not None and earlier.facts is facts:
        return earlier
    known = _latest[env] = Knowledge(facts, env._timeout_ms)
    return known
