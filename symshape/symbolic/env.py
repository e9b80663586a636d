"""`ShapeEnv`: the symbols, what is known of them, and the guards that branches have added."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from operator import index
from threading import RLock
from typing import Any, TypeVar, overload

import symshape_solver as solver
from symshape_solver import FALSE, TRUE, Budget, Condition, Facts, Point, all_of, compare

from ..errors import ContradictionError, InvalidError, UndecidedError, UnsupportedError
from ..guards.guard import Guard, SourceLine, caller
from ..guards.guard_set import GuardSet
from ..pickling import Picklable
from ..syntax import normalise, sympy_assumptions
from ..syntax.declarations import NameClashError, check_symbol, check_timeout
from ..syntax.parser import parsed
from ..syntax.printer import show
from ..syntax.shortening import shortest_form
from . import attempts
from .copying import Memo, announce_copy
from .given import Grounds
from .hints import Hints
from .partial import PartialBool, domain_of, restricted
from .placeable import Placeable, is_placeable
from .results import Satisfiability, Verdict, show_point
from .values import (
    SymBool,
    SymInt,
    common_env,
    is_sympy,
    lifted,
    poly_of,
    sym_bool,
    sym_int,
    tree_of,
)


@dataclass
class _Scope:
    """The conditions of the enclosing `assuming` blocks, and the facts last built with them."""

    conditions: tuple[Condition, ...]
    built: tuple[Facts, Facts] | None = None


_scopes: ContextVar[dict[ShapeEnv, _Scope]] = ContextVar("symshape_scopes")
_choosers: ContextVar[dict[ShapeEnv, Callable[[Condition], bool]]] = ContextVar("symshape_choosers")

_Result = TypeVar("_Result")

UNCONFIRMED = "a witness rests on a function that is not modelled, and could not be confirmed"


class ShapeEnv(Picklable):
    """Wherever a method takes a condition, that may be a `SymBool`, a bool, text or SymPy.

    `timeout_ms` is the budget of each question. An environment may be shared between threads.
    """

    def __init__(self, *, timeout_ms: float = solver.DEFAULT_TIMEOUT_MS) -> None:
        check_timeout(timeout_ms)
        self._timeout_ms = timeout_ms
        self._shared_budget: Budget | None = None
        self._lock = RLock()
        self._hints = Hints({})
        self._assumptions: list[Guard] = []
        self._guards: list[Guard] = []
        # Permanent facts: ranges, assumptions and guards. Their guess agrees with the hints.
        self._shared = Facts({})
        self._premises: tuple[str, ...] = ()  # what is taken for granted, in words
        self._sympy_symbols: dict[str, Any] = {}
        # Where symbols stand for functions, this finds a real point like one that meets a goal.
        self._realise: Callable[[Facts, Condition, Point], Point | None] | None = None

    @classmethod
    def _for_query(cls, facts: Facts, budget: Budget) -> ShapeEnv:
        env = cls()
        env._shared, env._shared_budget = facts, budget
        return env

    def __copy__(self) -> ShapeEnv:
        """Return an independent environment with the same permanent facts."""
        twin = object.__new__(type(self))
        with self._lock:
            vars(twin).update(vars(self))
            twin._lock, twin._hints = RLock(), Hints(self._hints.values)
            twin._assumptions, twin._guards = list(self._assumptions), list(self._guards)
            twin._sympy_symbols = dict(self._sympy_symbols)
        return twin

    def __deepcopy__(self, memo: Memo) -> ShapeEnv:
        self._check_at_rest("deep-copy")
        twin = self.__copy__()
        announce_copy(self, twin, memo)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """The facts go as they were stated, without what has been learned from them."""
        self._check_at_rest("pickle")
        state = vars(self.__copy__())
        del state["_lock"]
        facts = state["_shared"]
        stated = facts.ranges, facts.values_at(facts.guess), facts.conditions
        return state | {"_shared": stated, "_hints": state["_hints"].values, "_shared_budget": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        ranges, guess, conditions = state["_shared"]
        facts = Facts(ranges, guess)
        for condition in conditions:
            facts = facts.assuming((condition,))
        vars(self).update(state, _shared=facts, _hints=Hints(state["_hints"]), _lock=RLock())

    def _check_at_rest(self, action: str) -> None:
        """A value that was built here may rest on a fact that would stay behind."""
        if self._scoped():
            raise UnsupportedError(
                f"cannot {action} a ShapeEnv inside `with env.assuming({show(self._premise())})`;"
                " leave the block first, or make the fact permanent with `env.assume`"
            )
        if self in _choosers.get({}) or any(e.env is self for e in attempts.state.pending or ()):
            raise UnsupportedError(
                f"cannot {action} a ShapeEnv inside a call whose guards are not yet recorded"
            )

    # Declaring

    def size(
        self, name: str, *, hint: int | None = None, min: int | None = 0, max: int | None = None
    ) -> SymInt:
        """Declare a symbol in `min..max`, ends included. `min=None` admits any negative value."""
        low, high, hint = (None if value is None else index(value) for value in (min, max, hint))
        if not isinstance(name, str):
            raise TypeError(f"a symbol's name is a str, not {type(name).__name__}")
        with self._lock:
            span = check_symbol(name, low, high, hint, self._shared.ranges)
            if hint is not None:
                if not span[0] <= hint <= span[1]:
                    raise InvalidError(f"`{name}`: the hint {hint} is outside {span[0]}..{span[1]}")
                self._hints.add(name, hint)
            hints = {} if hint is None else {name: hint}
            self._shared = self._shared.declaring({name: span}, hints)
        return sym_int(solver.symbol(name), self)

    def adopt(self, *expressions: Any, hints: Mapping[Any, int] | None = None) -> Any:
        """Declare the symbols of SymPy expressions, with their assumptions, and return each one
        as a `SymInt` or a `SymBool`: a tuple of them, unless there is just one.

        A symbol that is declared already keeps its range and hint, and gains its assumptions.
        """
        for expression in expressions:
            if not (is_sympy(expression) or isinstance(expression, int)):
                raise TypeError(f"`adopt` takes SymPy expressions, not {type(expression).__name__}")
        named = {getattr(key, "name", key): hint for key, hint in (hints or {}).items()}
        with self._lock:
            self.__copy__()._adopt(expressions, named)  # so that an error changes nothing here
            values = self._adopt(expressions, named)
        return values[0] if len(values) == 1 else values

    def _adopt(self, expressions: tuple[Any, ...], hints: dict[str, int]) -> tuple[Any, ...]:
        formulas = filter(is_sympy, expressions)
        symbols = [s for each in formulas for s in sorted(each.free_symbols, key=str)]
        if unused := sorted(hints.keys() - {symbol.name for symbol in symbols}):
            raise InvalidError(f"there is a hint for `{unused[0]}`, which is in no expression")
        for symbol in dict.fromkeys(symbols):
            name, hint = symbol.name, hints.get(symbol.name)
            if name not in self._shared.ranges or symbol.is_integer is False:
                sympy_assumptions.check_adoptable(symbol)
                low, high = sympy_assumptions.range_of(symbol)
                self.size(name, hint=hint, min=low, max=high)
            elif hint not in (None, self._hints.values.get(name)):
                raise InvalidError(f"`{name}` is declared already, so its hint cannot change")
            tree_of(symbol, self)  # which refuses a second symbol of one name
            if self._sympy_symbols.setdefault(name, symbol) != symbol:
                raise NameClashError(f"two different SymPy symbols are called `{name}`")
            fact = sympy_assumptions.assumed_of(symbol)
            stated = Guard(fact, (caller(),))
            if not self._always_holds(fact) and not self._record(self._assumptions, stated):
                cause = self._refusal(fact)
                raise ContradictionError(f"cannot adopt `{name}`, with `{show(fact)}`: {cause}")
        return tuple([lifted(expression, self) for expression in expressions])

    def assume(self, condition: Any) -> None:
        """Add a fact. One that contradicts the others, or that the hints break, is refused."""
        self._assume(condition, caller())

    def _assume(self, condition: Any, source: SourceLine) -> None:
        holds, needs = self._read(condition)
        fact = all_of((needs, holds))
        if not self._add(self._assumptions, fact, source):
            cause = self._refusal(solver.implies(self._premise(), fact))
            raise ContradictionError(f"cannot assume `{show(fact)}`: {cause}")

    @contextmanager
    def assuming(self, condition: Any) -> Iterator[None]:
        """Add a fact for the `with` block, in this thread or task alone."""
        holds, needs = self._read(condition)
        scope = _Scope((*self._scoped(), all_of((needs, holds))))
        token = _scopes.set({**_scopes.get({}), self: scope})
        try:
            yield
        finally:
            _scopes.reset(token)

    def require(self, guards: GuardSet) -> None:
        """Record all that the set tests as guards, or nothing if it fails at the hints.

        Its symbols are matched by name. What the facts already imply is not recorded.
        """
        if not isinstance(guards, GuardSet):
            found = "None, which is no repair" if guards is None else type(guards).__name__
            raise TypeError(f"`require` takes a GuardSet, not {found}")
        if missing := [name for name in guards.symbols if name not in self._shared.ranges]:
            raise InvalidError(
                f"cannot require guards of another environment: `{missing[0]}` is not declared here"
            )
        attempts.attempt(self._require_each, guards._tests(), caller())

    def _require_each(self, tests: list[Guard], source: SourceLine) -> None:
        for test in tests:
            if self._holds(test._passes):
                continue
            condition = solver.implies(self._premise(), test._condition)
            guard = Guard(condition, test.sources or (source,))
            if self._hints.truth(guard._passes) is False or not self._record(self._guards, guard):
                cause = self._refusal(condition)
                raise ContradictionError(f"cannot require `{test.condition}`: {cause}")

    @property
    def guards(self) -> GuardSet:
        """The set is a snapshot of the guards that have been recorded so far."""
        with self._lock:
            hints = dict(self._hints.values)
            assumptions, guards = self._all(self._assumptions), self._all(self._guards)
            return GuardSet(self._shared.ranges, hints, assumptions, guards)

    # Asking. None of these records a guard.

    def prove(self, claim: Any, *, explain: bool = False) -> Verdict:
        """`explain` also finds the assumptions and guards that a proof needs."""
        try:
            holds, needs = self._read(claim)
        except NameClashError as clash:
            return Verdict("unknown", "normal_form", reason=str(clash))
        grounds, domain, budget = self._grounds(claim), _domain(claim), self._budget()
        facts = grounds.facts.assuming((needs, domain))
        try:
            verdict, by, *points, reason = solver.prove(facts, holds, budget)
        except ContradictionError:
            if (
                domain is not TRUE
                and solver.admissible_point(grounds.facts, budget).status != "unsat"
            ):
                reason = "at no admissible point do its layouts and strides have a meaning"
                return Verdict("unknown", "bounds", reason=reason)
            raise ContradictionError(self._conflict(facts, FALSE)) from None
        true_at = false_at = used = None
        proved = holds if verdict == "always" else ~holds if verdict == "never" else None
        if proved is None:
            true_at = self._witness(facts, holds, points[0])
            false_at = self._witness(facts, ~holds, points[1])
            if verdict == "sometimes" and (true_at is None or false_at is None):
                verdict, reason = "unknown", UNCONFIRMED
        elif explain:
            used = self._needed(facts, proved)

        def given() -> tuple[str, ...]:
            taken = (needs, solver.defined(holds), domain)
            return grounds.given(taken, TRUE if proved is None else proved)

        return Verdict(verdict, by.value, true_at, false_at, reason, used, holds.symbols, given)

    def satisfiable(self, condition: Any = True) -> Satisfiability:
        """Look for an admissible point where the condition holds. Having none is no error."""
        try:
            holds, needs = self._read(condition)
        except NameClashError as clash:
            return Satisfiability("unknown", "normal_form", reason=str(clash))
        grounds, domain = self._grounds(condition), _domain(condition)
        goal = all_of((needs, domain, holds))
        status, by, point = solver.satisfy(grounds.facts, goal, self._budget())
        at = self._witness(grounds.facts, goal, point)
        if status == "sat" and at is None:
            return Satisfiability("unknown", by.value, reason=UNCONFIRMED)
        taken, proved = ((needs, domain), ~goal) if status == "unsat" else ((), TRUE)
        return Satisfiability(status, by.value, at, given=lambda: grounds.given(taken, proved))

    @overload
    def simplify(self, value: SymBool) -> SymBool: ...
    @overload
    def simplify(self, value: SymInt | int) -> SymInt: ...
    @overload
    def simplify(self, value: Placeable[_Result], *, at: object = None) -> _Result: ...
    def simplify(self, value: Any, *, at: object = None) -> Any:
        """The result is no larger than `value`, and equals it wherever the present facts hold.

        An IR expression is simplified under the loops and branches around `at`, a statement or
        the `Kernel` that has the expression.
        """
        if is_placeable(value, at):
            return value._simplified_in(self, at)
        common_env(value, env=self)
        facts, budget = self._current(), self._budget()
        if isinstance(value, SymBool):
            truth = sym_bool(shortest_form(facts, value._condition, budget), self)
            return restricted(truth, domain_of(value))
        number = sym_int(shortest_form(facts, poly_of(value), budget), self)
        return restricted(number, domain_of(value))

    def bounds(
        self, value: SymInt | int | Placeable[Any], *, at: object = None
    ) -> tuple[int | None, int | None]:
        """Return sound lower and upper bounds, with None for an end that is open or unknown."""
        if is_placeable(value, at):
            return value._bounds_in(self, at)
        common_env(value, env=self)
        return solver.value_range(self._current(), poly_of(value), self._budget())

    def to_smtlib(self, claim: Any) -> str:
        """Write a script that is unsatisfiable exactly if the claim always holds."""
        holds, needs = self._read(claim)
        facts = self._current().assuming((needs, _domain(claim)))
        question = (f"unsat: always {show(holds)}", ~holds)
        return solver.questions_script(facts.ranges, facts.conditions, [question])

    # What `SymInt` and `SymBool` ask

    def _holds(self, condition: Condition) -> bool:
        return solver.entails(self._current(), condition, self._budget())

    def _always_holds(self, condition: Condition) -> bool:
        """Try a cheap proof from the permanent facts alone, so that the answer may be kept."""
        return solver.entails(self._shared, condition, self._budget(), cheaply=True)

    @contextmanager
    def _choosing(self, choose: Callable[[Condition], bool]) -> Iterator[None]:
        """In here the caller says which way each branch goes, and no guard is recorded."""
        token = _choosers.set({**_choosers.get({}), self: choose})
        try:
            yield
        finally:
            _choosers.reset(token)

    def _decide(self, condition: Condition) -> bool | None:
        """Follow a proof, or else the hint with a guard, or else return None."""
        if choose := _choosers.get({}).get(self):
            return choose(condition)
        hint = self._hints.truth(condition)
        likely = hint is not False
        taken = condition if likely else ~condition
        if self._holds(taken):
            return likely
        if self._holds(~taken):
            return not likely
        return hint if hint is not None and self._add(self._guards, taken) else None

    def _branch(self, condition: Condition) -> bool:
        decided = self._decide(condition)
        if decided is None:
            raise self._undecided(f"branch on `{show(condition)}`", condition)
        return decided

    def _specialise(self, poly: solver.Poly) -> int:
        hint = self._hints.value(poly)
        point = solver.admissible_point(self._current(), self._budget()).point
        example = poly.evaluate(self._facts.guess if point is None else point)
        if self._holds(compare(poly, "==", example)):
            return example
        if hint is None or not self._decide(compare(poly, "==", hint)):
            raise self._undecided(f"make an int of `{show(poly)}`", compare(poly, "==", example))
        return hint

    def _require(self, condition: Condition) -> bool:
        """Prove it or guard it. Return False if it fails at the hints or everywhere."""
        if choose := _choosers.get({}).get(self):
            return choose(condition)
        if self._holds(condition):
            return True
        if self._hints.truth(condition) is False or self._holds(~condition):
            return False
        return self._add(self._guards, condition)

    def _require_divisors(self, nonzero: Condition) -> None:
        if self._require(nonzero):
            return
        everywhere = self._hints.truth(nonzero) is not False and self._holds(~nonzero)
        where = "everywhere" if everywhere else "at the hints"
        raise ZeroDivisionError(f"{caller()}: division by zero: `{show(~nonzero)}` {where}")

    # The facts

    @property
    def _facts(self) -> Facts:
        """These are the permanent facts, and the guards of this thread's attempt."""
        pending = attempts.state.pending
        return attempts.facts_with(pending, self, self._shared) if pending else self._shared

    def _all(self, kind: list[Guard]) -> tuple[Guard, ...]:
        pending = attempts.state.pending
        return (*kind, *(e.guard for e in pending if e.kind is kind)) if pending else tuple(kind)

    def _grounds(self, claim: object = None) -> Grounds:
        premises = self._premises
        if isinstance(claim, str):
            premises = (*sorted(parsed(claim, self._shared.ranges).given), *premises)
        elif self._sympy_symbols and is_sympy(claim):
            premises = (*self._assumed_by_sympy(), *premises)
        with self._lock:
            return Grounds(self._current(), self._all(self._guards), premises, self._timeout_ms)

    def _assumed_by_sympy(self) -> Iterator[str]:
        """SymPy applies a symbol's assumptions unasked, and may leave no trace of the symbol."""
        for symbol in list(self._sympy_symbols.values()):
            if not self._holds(fact := sympy_assumptions.assumed_of(symbol)):
                yield f"SymPy's assumption {show(fact)}"
            if symbol.is_prime or symbol.is_composite:
                yield f"SymPy's assumption on the factors of {symbol.name}"

    def _take_for_granted(self, premise: str) -> None:
        """List it with every later answer, since it can be neither proved nor guarded."""
        with self._lock:
            self._premises = tuple(dict.fromkeys((*self._premises, premise)))

    def _witness(self, facts: Facts, goal: Condition, point: Point | None) -> dict[str, int] | None:
        if point is not None and self._realise is not None:
            point = self._realise(facts, goal, point)
        return None if point is None else facts.values_at(point)

    def _budget(self) -> Budget:
        return self._shared_budget or Budget(self._timeout_ms)

    def _read(self, condition: Any) -> tuple[Condition, Condition]:
        """Return where the condition holds, and where it is defined."""
        if isinstance(condition, SymInt):
            raise TypeError(f"`{condition}` is a number, not a condition; compare it")
        if isinstance(condition, SymBool):
            common_env(condition, env=self)
            return condition._condition, TRUE
        return normalise.claim(tree_of(condition, self))

    def _scoped(self) -> tuple[Condition, ...]:
        scope = _scopes.get({}).get(self)
        return scope.conditions if scope else ()

    def _premise(self) -> Condition:
        return all_of(self._scoped())

    def _current(self) -> Facts:
        """Return the permanent facts and the scoped ones."""
        facts, scope = self._facts, _scopes.get({}).get(self)
        if scope is None:
            return facts
        built = scope.built
        if built is None or built[0] is not facts:
            built = scope.built = (facts, facts.assuming(scope.conditions))
        return built[1]

    def _add(
        self, kind: list[Guard], condition: Condition, source: SourceLine | None = None
    ) -> bool:
        """Record a guard or an assumption, unless it leaves no point that agrees with the hints."""
        return self._record(
            kind, Guard(solver.implies(self._premise(), condition), (source or caller(),))
        )

    def _record(self, kind: list[Guard], guard: Guard) -> bool:
        with self._lock:
            facts = self._facts.assuming((guard._passes,))
            if not facts.guess_fits:
                hinted = [
                    compare(solver.symbol(n), "==", hint) for n, hint in self._hints.values.items()
                ]
                found = solver.admissible_point(facts.assuming(hinted), self._budget())
                if found.status == "unsat":
                    return False
                if found.point is not None:
                    facts = facts.guessing(facts.values_at(found.point))
            if (pending := attempts.state.pending) is not None:
                pending.append(attempts.PendingGuard(self, kind, guard, self._shared, facts))
            else:
                self._shared = facts
                kind.append(guard)
        return True

    def _commit(self, pending: list[attempts.PendingGuard]) -> None:
        """Share the guards of a call that has succeeded with every thread."""
        with self._lock:
            if pending[-1].base is self._shared:
                self._shared = pending[-1].facts
                for entry in pending:
                    entry.kind.append(entry.guard)
                return
            for entry in pending:
                if not self._record(entry.kind, entry.guard):
                    raise ContradictionError(
                        f"`{entry.guard.condition}` contradicts what another thread has added"
                    )

    # Explaining

    def _needed(self, facts: Facts, claim: Condition) -> tuple[str, ...]:
        positions = solver.needed(
            facts.without_conditions(), facts.conditions, claim, self._budget()
        )
        with self._lock:
            recorded = self._all(self._assumptions) + self._all(self._guards)
        stated = {guard._passes: guard.condition for guard in recorded}
        conditions = [facts.conditions[at] for at in positions]
        return tuple(stated.get(condition) or show(condition) for condition in conditions)

    def _conflict(self, facts: Facts, claim: Condition) -> str:
        culprits = " and ".join(f"`{text}`" for text in self._needed(facts, claim))
        return f"no point in the ranges satisfies {culprits}"

    def _refusal(self, fact: Condition) -> str:
        facts = self._facts.assuming((all_of((solver.defined(fact), fact)),))
        if solver.admissible_point(facts, self._budget()).status == "unsat":
            return self._conflict(facts, FALSE)
        involved = facts.connected(fact.symbols)[0]
        return f"the hints {show_point(self._hints.values, involved)} break it"

    def _undecided(self, action: str, condition: Condition) -> UndecidedError:
        verdict = self.prove(sym_bool(condition, self))
        unhinted = sorted(condition.symbols - self._hints.values.keys())
        cause = f"{', '.join(unhinted)} {'has' if len(unhinted) == 1 else 'have'} no hint"
        lines = [
            f"{caller()}: cannot {action}: {cause if unhinted else 'the hints do not apply here'}.",
            "  " + str(verdict).partition(": ")[2],
            f"  If it always holds, say so: env.assume({show(condition)})",
            f"  If it never does: env.assume({show(~condition)})",
        ]
        if not action.startswith("branch"):
            lines[1] = f"  `{show(condition)}` is {lines[1].lstrip()}"
            del lines[3]
        return UndecidedError("\n".join(lines), verdict.true_at, verdict.false_at)


def _domain(claim: object) -> Condition:
    return all_of(part() for part in claim._domain) if isinstance(claim, PartialBool) else TRUE
