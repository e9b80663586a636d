"""A path is one run of the wrapper. The paths together are a partition of the declared sizes.

A branch that the facts do not settle takes one side, and leaves the other for a later run, which
repeats the turns before it. So every size is on some path, and no hint or sample is trusted. A path
that meets something which is not modelled ends in a `gap`, and nothing is proved of its sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, NamedTuple, NoReturn

import symshape_solver as solver
from symshape_solver import FALSE, TRUE, Budget, Condition, Effort, Facts, Poly, compare

from ...guards.guard import SourceLine, caller
from ...symbolic.env import ShapeEnv
from ...symbolic.hints import Hints
from ...symbolic.values import SymInt
from ...syntax.printer import show
from .patching import Patch

MAX_VALUES = 32
STATEFUL = "the wrapper keeps something from one call to the next"
FOREIGN = "it uses a symbol that is not of the arguments' ShapeEnv; pass it as an argument"


class Abandoned(BaseException):
    """It passes through the wrapper, whose handlers must not take it for an error of PyTorch's."""


class Turn(NamedTuple):
    """`about` is a condition on the sizes, or the line of a branch on data."""

    about: Condition | SourceLine
    taken: bool


Route = tuple[Turn, ...]


def conditions_of(route: Route) -> list[Condition]:
    return [
        about if taken else ~about for about, taken in route if not isinstance(about, SourceLine)
    ]


class Path:
    """`others` has the routes that it passed by, and `unknowns` its symbols for data."""

    def __init__(
        self, env: ShapeEnv, plan: Route, budget: Budget, values: dict[object, list[int]]
    ) -> None:
        self.env, self.plan, self.budget, self._values = env, plan, budget, values
        self.declared, self._hints = env._current(), env._hints
        self.route: Route = ()
        self.others: list[Route] = []
        self.gap: str | None = None
        self.is_launching = self.is_over = False
        self.is_handling: Callable[[], bool] = lambda: False

    @contextmanager
    def followed(self) -> Iterator[None]:
        """In here the environment knows the turns so far. Afterwards it is as it was."""
        env, saved = self.env, dict(vars(self.env))
        vars(env).update(vars(copy(env)), _hints=Hints({}), _specialise=self._specialise)
        try:
            with env._choosing(self.choose):
                yield
            if len(env._guards) != len(saved["_guards"]):
                self.note_gap(f"it holds only if {env._guards[-1].condition}")
        finally:
            self.is_over = True
            vars(env).clear()
            vars(env).update(saved)

    def patches(self) -> Iterator[Patch]:
        """Another environment would follow its hints, and so take only one side."""

        def own_only(name: str) -> Callable[..., Any]:
            own = getattr(ShapeEnv, name)

            def decided(env: ShapeEnv, about: Condition | Poly) -> Any:
                if env is not self.env and about.symbols:
                    self.abandon(FOREIGN)
                return own(env, about)

            return decided

        for name in ("_decide", "_require", "_specialise"):
            yield ShapeEnv, name, own_only(name)

    def may_raise(self, what: str) -> None:
        """The real step can fail where ours does not, and then a handler would run."""
        if self.is_handling():
            self.note_gap(f"{caller()}: the handler of an error in {what} is not followed")

    def check_current(self) -> None:
        """The wrapper may have kept a tensor or a float of an earlier path."""
        if self.is_over:
            raise RuntimeError(STATEFUL)

    def note_gap(self, reason: str) -> None:
        self.gap = self.gap or reason

    def abandon(self, reason: str) -> NoReturn:
        self.note_gap(f"{caller()}: {reason}")
        raise Abandoned

    def choose(self, condition: Condition) -> bool:
        if condition is TRUE or condition is FALSE:
            return condition is TRUE
        if self.budget.spent:
            self.abandon(self.budget.reason)
        facts, position = self.env._current(), len(self.route)
        if position >= len(self.plan) or self.plan[position].about != condition:
            if self._rules_out(facts, ~condition):
                return True
            if self._rules_out(facts, condition):
                return False
        taken = self._turn(condition)
        self.env._shared = assuming(self.env._shared, condition if taken else ~condition)
        return taken

    def either(self) -> bool:
        """A branch on data can go both ways."""
        self.check_current()
        return self._turn(caller())

    def _turn(self, about: Condition | SourceLine) -> bool:
        if len(self.route) < len(self.plan):
            turn = self.plan[len(self.route)]
            if turn.about != about:
                self.abandon(STATEFUL)
        else:
            turn = Turn(about, True)
            self.others.append((*self.route, Turn(about, False)))
        self.route += (turn,)
        return turn.taken

    def _rules_out(self, facts: Facts, condition: Condition) -> bool:
        return solver.satisfy(facts, condition, Budget(500), small=False)[0] == "unsat"

    def unknown(self, stem: str, low: int, high: int) -> SymInt:
        """Declare a symbol for an integer that the sizes do not determine."""
        self.check_current()
        if self.is_launching:
            self.abandon("a heuristic or a grid depends on data")
        ranges = self.env._shared.ranges
        name = next(f"{stem}{n}" for n in range(len(ranges) + 1) if f"{stem}{n}" not in ranges)
        return self.env.size(name, min=low, max=high)

    def _specialise(self, poly: Poly) -> int:
        """Python wants a real int, so each value is a path. Of too many, only one is followed."""
        if not poly.terms:
            return poly.constant
        key = self.route, poly
        if key not in self._values:
            self._values[key] = self._some_values(poly)
        values = self._values[key]
        if len(values) > MAX_VALUES:
            hint = self._hints.value(poly)
            values = [values[0] if hint is None else hint]
        value = next((v for v in values if self.env._branch(compare(poly, "==", v))), None)
        if value is None:
            self.abandon(f"it makes an int of `{show(poly)}`, which has too many values to try")
        return value

    def _some_values(self, poly: Poly) -> list[int]:
        facts, values = self.env._current(), list[int]()
        while len(values) <= MAX_VALUES:
            new = solver.all_of(compare(poly, "!=", value) for value in values)
            if (point := solver.satisfy(facts, new, self.budget, small=False).point) is None:
                break
            values.append(poly.evaluate(point))
        return sorted(values)


def assuming(facts: Facts, condition: Condition) -> Facts:
    """Keep a point of the facts at hand, or every later question would search for one."""
    narrowed = facts.assuming(solver.conjuncts(condition))
    if not narrowed.guess_fits:
        point = solver.satisfy(facts, condition, Budget(500), Effort.CHEAP, small=False).point
        if point is not None:
            return narrowed.guessing(narrowed.values_at(point))
    return narrowed


def union(routes: list[Route], facts: Facts) -> Condition:
    """Return where one of the routes is taken. A turn whose two sides are both here drops out."""
    sets = list(dict.fromkeys(frozenset(conditions_of(route)) for route in routes))
    order = list(dict.fromkeys(each for route in routes for each in conditions_of(route)))
    for condition in reversed(order):
        for own in [each for each in sets if condition in each]:
            rest = own - {condition}
            if any(other <= rest | {~condition} for other in sets):
                sets[sets.index(own)] = rest
    sets = [own for own in dict.fromkeys(sets) if not any(other < own for other in sets)]
    common = frozenset.intersection(*sets)
    sides = (solver.all_of(c for c in order if c in own - common) for own in sets)
    whole = solver.all_of((*(c for c in order if c in common), solver.any_of(sides)))
    return solver.simplify_condition(facts, whole, Budget(500), cheaply=True)
