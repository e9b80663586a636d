"""`KnownFacts`: quick questions to the prover, whose answers a tensor may keep."""

from __future__ import annotations

from bisect import bisect_left
from functools import cached_property
from math import isfinite
from typing import TypeVar
from weakref import WeakKeyDictionary

import symshape_solver as solver
from symshape_solver import FALSE, TRUE, Budget, Condition, Facts, Point, Poly, Relation, compare

from ...symbolic.env import ShapeEnv

_MAX_ANSWERS = 4096
_MAX_SIZE, _MAX_COMPOUNDS = 16, 3
_FAR = 1 << 24  # no threshold is looked for beyond this

_T = TypeVar("_T")


class KnownFacts:
    """It remembers what was asked of some facts. It never calls z3, and never records a guard.

    "Not proved" is always safe here: it leaves an expression longer, and no less exact.
    """

    def __init__(self, facts: Facts, timeout_ms: float) -> None:
        self.facts, self._timeout_ms = facts, timeout_ms
        self._proved: dict[Condition, bool] = {}
        self._narrowed: dict[Condition, KnownFacts | None] = {}
        self._simplified: dict[Condition, Condition] = {}

    def proves(self, claim: Condition) -> bool:
        if claim is TRUE or claim is FALSE:
            return claim is TRUE
        proved = self._proved.get(claim)
        if proved is None:
            proved = solver.entails(self.facts, claim, Budget(self._timeout_ms), cheaply=True)
            _remember(self._proved, claim, proved)
        return proved

    def equal(self, a: Poly, b: Poly) -> bool:
        return a == b or (a.terms != b.terms and self.proves(compare(a, "==", b)))

    def given(self, condition: Condition) -> KnownFacts | None:
        """Add one more fact. Return None if that is proved impossible."""
        if condition is TRUE or condition is FALSE:
            return self if condition is TRUE else None
        try:
            return self._narrowed[condition]
        except KeyError:
            return _remember(self._narrowed, condition, self._narrow(condition))

    def _narrow(self, condition: Condition) -> KnownFacts | None:
        facts = self.facts.assuming((condition,))
        if not facts.guess_fits:
            budget = Budget(self._timeout_ms)
            status, _, point = solver.satisfy(
                self.facts, condition, budget, solver.Effort.CHEAP, small=False
            )
            if status == "unsat":
                return None
            if point is None:  # every later question would repeat the search, so forgo the fact
                return self
            facts = facts.guessing(facts.values_at(point))
        return KnownFacts(facts, self._timeout_ms)

    def settle(self, condition: Condition) -> Condition:
        """Drop the parts of the condition that are proved true or false."""
        if not isinstance(condition, Relation):
            condition = solver.join(condition.op, map(self.settle, condition.parts))
        return TRUE if self.proves(condition) else FALSE if self.proves(~condition) else condition

    def truth(self, condition: Condition) -> bool | None:
        settled = self.settle(condition)
        return settled is TRUE if settled in (TRUE, FALSE) else None

    def simplified(self, condition: Condition) -> Condition:
        """Shorten it for users, at more cost than `settle`: `n*d == d` becomes `n == 1`."""
        condition = self.settle(condition)
        if condition is TRUE or condition is FALSE:
            return condition
        if condition not in self._simplified:
            budget = Budget(self._timeout_ms)
            simpler = solver.simplify_condition(self.facts, condition, budget, cheaply=True)
            _remember(self._simplified, condition, _shortened(self, simpler))
        return self._simplified.get(condition, condition)

    def max(self, a: Poly, b: Poly) -> Poly:
        if self.proves(compare(a, ">=", b)):
            return a
        return b if self.proves(compare(b, ">=", a)) else solver.maximum((a, b))

    def min(self, a: Poly, b: Poly) -> Poly:
        return -self.max(-a, -b)

    def choose(
        self, test: Condition, then: Poly, otherwise: Poly, unless: Condition = FALSE
    ) -> Poly:
        """Return `then if test else otherwise`, or one of the two if that serves for both.

        The value does not matter where `unless` holds.
        """
        if then == otherwise or test is TRUE or test is FALSE:
            return otherwise if test is FALSE else then
        agree = solver.join("or", (unless, compare(then, "==", otherwise)))
        options = [(then, ~test), (otherwise, test)]
        if not test.evaluate(self.typical):
            options.reverse()
        for value, elsewhere in options:
            there = self.given(elsewhere)
            if there is None or there.proves(agree):
                return value
        return solver.choose(test, then, otherwise)

    @cached_property
    def typical(self) -> Point:
        """Pick large, distinct values. They only order what is tried, so need not be admissible."""
        guess = self.facts.guess
        return Point(
            {name: 16 * abs(guess[name]) + 67 + at for at, name in enumerate(self.facts.ranges)}
        )


def _shortened(known: KnownFacts, condition: Condition) -> Condition:
    """Shorten each part where the others leave the answer open, which keeps the meaning.

    `a or (b and (a or c))` is `a or (b and c)`, and for sizes `n == 1 or n*m == 1` is `n == 1`.
    """
    if isinstance(condition, Relation):
        return _as_threshold(known, condition)
    compounds, size = solver.complexity(condition)
    if compounds > _MAX_COMPOUNDS or size > _MAX_SIZE:  # slow to shorten, and unreadable anyway
        return condition
    parts = [_as_threshold(known, p) if isinstance(p, Relation) else p for p in condition.parts]
    for at in reversed(range(len(parts))):
        others = solver.join(condition.op, parts[:at] + parts[at + 1 :])
        there = known.given(~others if condition.op == "or" else others)
        if there is None:
            return TRUE if condition.op == "or" else FALSE
        part = there.settle(parts[at])
        parts[at] = part if isinstance(part, Relation) else _shortened(there, part)
    return solver.join(condition.op, parts)


def _as_threshold(known: KnownFacts, relation: Relation) -> Condition:
    """`min(3, n) == 3` is `n >= 3`. Bisection guesses where it turns, and the prover confirms."""
    if len(relation.symbols) != 1 or solver.complexity(relation) <= (0, 1):
        return relation
    (name,) = relation.symbols
    start = known.facts.reasoner(Budget()).lower_bound(solver.symbol(name))
    end = known.facts.ranges[name][1]
    if not isfinite(start):
        return relation
    low, high = int(start), int(min(end, start + _FAR))
    at_first = relation.evaluate(Point({name: low}))

    def has_turned(value: int) -> bool:
        return relation.evaluate(Point({name: value})) != at_first

    if not has_turned(high):
        return relation
    low += bisect_left(range(low + 1, high), True, key=has_turned)
    guess = compare(solver.symbol(name), ("==" if low == start else "<=") if at_first else ">", low)
    same = known.proves(solver.implies(guess, relation)) and known.proves(
        solver.implies(relation, guess)
    )
    return guess if same else relation


def _remember(answers: dict[Condition, _T], question: Condition, answer: _T) -> _T:
    if len(answers) > _MAX_ANSWERS:
        answers.clear()
    answers[question] = answer
    return answer


_NO_FACTS = KnownFacts(Facts({}), 1000)
_latest: WeakKeyDictionary[ShapeEnv, KnownFacts] = WeakKeyDictionary()


def known_facts(env: ShapeEnv | None) -> KnownFacts:
    """Use the permanent facts alone, since a tensor outlives an `assuming` block."""
    if env is None:
        return _NO_FACTS
    facts, earlier = env._facts, _latest.get(env)
    if earlier is not None and earlier.facts is facts:
        return earlier
    known = _latest[env] = KnownFacts(facts, env._timeout_ms)
    return known
