"""What a PyTorch `ShapeEnv` knows, as our facts, kept up to date while it traces."""

from __future__ import annotations

from collections.abc import Mapping
from math import inf
from typing import Any, NamedTuple

import sympy

import symshape_solver as solver
from symshape_solver import EVERYTHING, Budget, Condition, Facts, Interval, Point, all_of, compare

from ..syntax import normalise
from ..syntax.tree import Tree, name
from .expressions import Translator, is_condition

ASSUMED_MINIMUM = 2  # PyTorch traces a size as if it were at least this


class StaticAnswer(NamedTuple):
    """`value` is proved. If there is none, `varies` says that PyTorch can't find one either."""

    value: Any = None
    varies: bool = False


def interval(value_range: Any) -> Interval:
    low, high = value_range.lower, value_range.upper
    return int(low) if low.is_Integer else -inf, int(high) if high.is_Integer else inf


def stated_facts(env: Any) -> list[Any]:
    """List the guards and run-time assertions. (`get_axioms` is cached, and goes stale.)"""
    asserted = [each.expr for group in env.deferred_runtime_asserts.values() for each in group]
    return [guard.expr for guard in env.guards] + asserted


class EnvKnowledge:
    """It holds no reference to its environment, so that it can live in a weak dictionary."""

    def __init__(self, timeout_ms: float) -> None:
        self._timeout_ms = timeout_ms
        # The true lower ends of sizes, where nothing at run time enforces PyTorch's assumed one.
        self.floors: dict[Any, int] = {}
        self.lemmas: list[Any] = []  # true of the data, and unknown to PyTorch
        self._replacements: dict[Any, Any] = {}
        self._symbols: dict[str, Any] = {}
        self._translator = Translator(self._symbol)
        self._state: tuple[Any, ...] = ()
        self._stated: list[Any] = []
        self._box = self._facts = Facts({})
        self._answers: dict[Any, StaticAnswer] = {}

    def ask(self, env: Any, expr: Any, axioms: Any = None, ranges: Any = None) -> StaticAnswer:
        """`axioms` and `ranges` take the place of the environment's own, unless they are None."""
        self._refresh(env)
        key = (expr, axioms, ranges)
        if (answer := self._answers.get(key)) is None:
            answer = self._answers[key] = self._answer(env, expr, axioms, ranges)
        return answer

    def value_within(self, env: Any, expr: Any, ranges: Mapping[Any, Any]) -> Any:
        """Prove a value for sizes that keep to these ranges, whatever their floors."""
        self._refresh(env)
        floors, self.floors = self.floors, {}
        try:
            return self._answer(env, expr, None, ranges).value
        finally:
            self.floors = floors

    def _symbol(self, symbol: Any) -> Tree | None:
        if symbol in self._replacements:
            return self._translator.tree(self._replacements[symbol])
        # Symbols that differ only in SymPy's assumptions must not share a name.
        return (
            name(symbol.name) if self._symbols.setdefault(symbol.name, symbol) == symbol else None
        )

    def _refresh(self, env: Any) -> None:
        state = (env.replacements, env.var_to_range, env.guards, env.num_deferred_runtime_asserts)
        if state == self._state:
            return
        if env.replacements != self._replacements:
            self._replacements = dict(env.replacements)
            self._symbols.clear()
            self._translator = Translator(self._symbol)
        known = self._stated if state[:2] == self._state[:2] else None
        stated = stated_facts(env) + self.lemmas
        if known is None or not set(known) <= set(stated):
            known, self._box = [], Facts({})
            self._facts = self._box
        seen = set(known)
        added = [self._translator.passes(fact) for fact in stated if fact not in seen]
        self._declare(env, frozenset().union(*[fact.symbols for fact in added]))
        self._facts = self._facts.assuming(added)
        self._stated = stated
        self._answers.clear()
        self._state = (dict(state[0]), dict(state[1]), list(state[2]), state[3])

    def _declare(self, env: Any, names: frozenset[str]) -> None:
        if new := sorted(names - self._box.ranges.keys()):
            ranges, hints = self._ranges(env, new, env.var_to_range)
            self._box = self._box.declaring(ranges, hints)
            self._facts = self._facts.declaring(ranges, hints)

    def _ranges(
        self, env: Any, names: list[str], given: Mapping[Any, Any]
    ) -> tuple[dict[str, Interval], dict[str, int]]:
        ranges, hints = {}, {}
        for each in names:
            symbol = self._symbols.get(each)
            # The example's own data, where it was run, spares a search for a point of the facts.
            hint = env.backed_var_to_val.get(symbol, env.real_tensor_prop_unbacked_vals.get(symbol))
            low, high = interval(given[symbol]) if symbol in given else EVERYTHING
            if low <= ASSUMED_MINIMUM:
                low = min(low, self.floors.get(symbol, low))
            ranges[each] = (low, high)
            if hint is not None and hint.is_Integer:
                hints[each] = int(hint)
        return ranges, hints

    def _answer(self, env: Any, expr: Any, axioms: Any, ranges: Any) -> StaticAnswer:
        asks_truth = is_condition(expr)
        tree = self._translator.tree(expr)
        value, defined = (normalise.condition if asks_truth else normalise.integer)(tree)
        facts = self._facts_for(env, value.symbols | defined.symbols, axioms, ranges)
        budget = Budget(self._timeout_ms)
        start = solver.admissible_point(facts, budget).point
        if start is None:  # a dead path proves anything, which would only confuse PyTorch
            return StaticAnswer()
        example = value.evaluate(start)
        if isinstance(value, Condition):
            claim, result = (value, sympy.true) if example else (~value, sympy.false)
        else:
            claim, result = compare(value, "==", example), sympy.Integer(example)
        claim = all_of((defined, claim))
        outcome = solver.satisfy(facts, ~claim, budget, small=False)
        if outcome.status == "unsat":
            return StaticAnswer(result)
        if outcome.point is None or not defined.evaluate(outcome.point):
            return StaticAnswer()
        return StaticAnswer(varies=self._is_real(env, claim, outcome.point))

    def _facts_for(self, env: Any, names: frozenset[str], axioms: Any, ranges: Any) -> Facts:
        given = [self._translator.passes(axiom) for axiom in axioms or ()]
        names = names.union(*[fact.symbols for fact in given])
        if ranges is None:
            self._declare(env, names)
            return self._facts if axioms is None else self._box.assuming(given)
        if axioms is None:
            connected, given = self._facts.connected(names & self._facts.ranges.keys())
            names = names.union(connected)
        return Facts(*self._ranges(env, sorted(names), dict(ranges))).assuming(given)

    def _is_real(self, env: Any, claim: Condition, point: Point) -> bool:
        """A counterexample is real if PyTorch too would accept the point."""
        for each in claim.symbols:
            symbol = self._symbols.get(each)
            if symbol not in env.var_to_range:
                return False
            if symbol in self.floors and point[each] < interval(env.var_to_range[symbol])[0]:
                return False
            hint = env.backed_var_to_val.get(symbol)
            if hint is not None and not hint.is_Integer:
                return False
        return True
