"""Read what every operation starts from: the query's symbols, facts and budget."""

import marshal
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

import symshape_solver as solver
from symshape_solver import EVERYTHING, TRUE, Budget, Condition, Facts, Interval, Poly, all_of

from ..errors import ContradictionError, InvalidError, SymshapeError
from ..symbolic.env import ShapeEnv
from ..symbolic.given import unstated
from ..syntax import normalise
from ..syntax.declarations import check_symbol
from ..syntax.parser import Parsed, parsed
from ..syntax.places import blamed, in_field
from ..syntax.printer import excerpt, show
from ..syntax.tree import Evaluation, Tree, number
from .schema import Expression, Query

_MAX_CACHED_ENTRIES = 200  # symbols and assumptions: larger queries would make the cache large
_IS_DEFINED = "does not divide by zero, or shift or raise by a negative count"

_NOTHING: frozenset[str] = frozenset()

_Form = TypeVar("_Form", Poly, Condition)


class Assumption(NamedTuple):
    tree: Tree
    passes: Condition  # it is defined and true
    fits_guess: bool
    given: frozenset[str]


class _Requirement(NamedTuple):
    """It is a fact that reading the expression at `place` has added."""

    place: str
    wording: str
    condition: Condition


class Context:
    """Reading an expression adds the fact that it divides nothing by zero."""

    def __init__(self, query: Query, budget: Budget) -> None:
        self.budget = budget
        symbols = query.get("symbols", {})
        assumed = self._assumed = tuple(query.get("assume", ()))
        key = marshal.dumps(symbols, 2)  # the quickest way to a key for nested dicts
        is_small = len(symbols) + len(assumed) <= _MAX_CACHED_ENTRIES
        prepared = _prepare_cached(key, assumed) if is_small else _prepare(_Declared, key, assumed)
        self.facts, self.assumptions, self._idealised = prepared
        self._stated = self.facts
        self._required: list[_Requirement] = []
        self._trees: list[Tree] = []
        self._sizes: list[Tree] = []

    def claim(self, place: str, text: Expression) -> tuple[Tree, Condition]:
        return self._read(place, text, normalise.claim)

    def integer(self, place: str, text: Expression) -> tuple[Tree, Poly]:
        return self._read(place, text, normalise.integer)

    def integer_with(self, place: str, text: Expression, known: Mapping[str, Poly]) -> Poly:
        """Read an integer that may also use the names of the `known` values."""
        declared = {**self.facts.ranges, **dict.fromkeys(known, EVERYTHING)}
        _, poly, defined = self.read(place, text, declared, normalise.integer)
        self._require(place, _IS_DEFINED, solver.substitute_in(defined, known))
        return solver.substitute(poly, known)

    def size(self, place: str, text: Expression) -> tuple[Tree, Poly]:
        tree, poly = self.integer(place, text)
        self._sizes.append(tree)
        self._require(place, "is not negative", solver.compare(poly, ">=", 0))
        return tree, poly

    def _read(
        self, place: str, text: Expression, form: Callable[[Tree], tuple[_Form, Condition]]
    ) -> tuple[Tree, _Form]:
        tree, value, defined = self.read(place, text, self.facts.ranges, form)
        self._trees.append(tree)
        if defined is not TRUE:
            self._require(place, _IS_DEFINED, defined)
        return tree, value

    def _require(self, place: str, wording: str, condition: Condition) -> None:
        if condition is not TRUE and not self.facts.is_evident(condition):
            self._required.append(_Requirement(place, wording, condition))
            self.facts = self.facts.assuming((condition,))

    def read(
        self,
        place: str,
        text: Expression,
        declared: Mapping[str, Interval],
        form: Callable[[Tree], tuple[_Form, Condition]],
    ) -> tuple[Tree, _Form, Condition]:
        """Return the tree, its normal form, and where it is defined. An error names the place."""
        try:
            tree, _, given = _parsed(text, declared)
            value, defined = form(tree)
        except SymshapeError as error:
            raise in_field(error, place) from None
        if given:
            self._idealised |= given
        return tree, value, defined

    def given(self) -> list[str]:
        """List the facts that reading has added so far, and that the query does not state."""
        if not (self._required or self._idealised):
            return []
        added = unstated(self._stated, (r.condition for r in self._required), self.budget)
        return [*map(show, added), *sorted(self._idealised)]

    def env(self) -> ShapeEnv:
        return ShapeEnv._for_query(self.facts, self.budget)

    def script(self, questions: Mapping[str, Condition], wider: Facts | None = None) -> str:
        """Write the questions as SMT-LIB. `wider` declares any further symbols that they use."""
        ranges = (wider or self.facts).ranges
        return solver.questions_script(ranges, self.facts.conditions, list(questions.items()))

    def check_consistent(self) -> None:
        if solver.admissible_point(self.facts, self.budget).status == "unsat":
            raise self.contradiction()

    def contradiction(self) -> SymshapeError:
        facts = [
            _Requirement(f"assume[{at}]", f"`{excerpt(assumption.tree)}`", assumption.passes)
            for at, assumption in enumerate(self.assumptions)
        ] + self._required
        ranged, conditions = self.facts.without_conditions(), [fact.condition for fact in facts]
        culprits = [
            facts[at] for at in solver.needed(ranged, conditions, solver.FALSE, self.budget)
        ]
        places = [fact.place for fact in culprits]
        together = all_of(fact.condition for fact in culprits)
        unranged = Facts(dict.fromkeys(ranged.ranges, EVERYTHING))
        if not solver.entails(unranged, ~together, self.budget, cheaply=True):
            places.append("symbols")
        named = [f"{fact.place} {fact.wording}" for fact in culprits]
        listed = "; ".join([*named[:12], "..."] if len(named) > 12 else named)
        these = "all of these" if len(culprits) > 1 else "this"
        problem = f"no point in the symbols' ranges satisfies {these}: {listed}"
        return blamed(ContradictionError(problem), *places)

    def needed_assumptions(self, claim: Condition) -> list[Expression]:
        """List the assumptions that the claim needs, as the query spelled them."""
        base = self.facts.without_conditions().assuming(r.condition for r in self._required)
        conditions = [assumption.passes for assumption in self.assumptions]
        return [self._assumed[at] for at in solver.needed(base, conditions, claim, self.budget)]

    def admits(self, point: Mapping[str, int]) -> bool:
        """Tell whether the point is admissible, by plain evaluation of what the query says."""
        values = Evaluation(point)
        try:
            for tree in self._trees:
                values[tree]  # it raises where it is undefined
            return (
                all(low <= point[name] <= high for name, (low, high) in self.facts.ranges.items())
                and all(values[assumption.tree] for assumption in self.assumptions)
                and all(values[size] >= 0 for size in self._sizes)
            )
        except (ZeroDivisionError, InvalidError):
            return False


def _parsed(text: Expression, declared: Mapping[str, Interval]) -> Parsed:
    if isinstance(text, str):
        return parsed(text, declared)
    return Parsed(number(text), _NOTHING, _NOTHING)


class _Declared(dict[Expression, Assumption]):
    """These are a query's symbols, with each assumption that has been read about them."""

    def __init__(self, symbols: bytes) -> None:
        ranges: dict[str, Interval] = {}
        hints = {}
        for name, declaration in marshal.loads(symbols).items():
            low, high, hint = map(declaration.get, ("min", "max", "hint"))
            try:
                ranges[name] = check_symbol(name, low, high, hint, ranges)
            except SymshapeError as error:
                raise blamed(error, f"symbols.{name[:60]}") from None
            if hint is not None:
                hints[name] = hint
        self.facts = Facts(ranges, hints)

    def __missing__(self, text: Expression) -> Assumption:
        tree, _, given = _parsed(text, self.facts.ranges)
        holds, defined = normalise.claim(tree)
        passes = holds if defined is TRUE else all_of((defined, holds))
        fits = bool(solver.truth_at(passes, self.facts.guess))
        if len(self) >= _MAX_CACHED_ENTRIES:
            self.clear()
        assumption = self[text] = Assumption(tree, passes, fits, given)
        return assumption


_declared = lru_cache(maxsize=128)(_Declared)


def _prepare(
    declared: Callable[[bytes], _Declared], symbols: bytes, assume: tuple[Expression, ...]
) -> tuple[Facts, list[Assumption], frozenset[str]]:
    known = declared(symbols)
    assumptions: list[Assumption] = []
    try:
        assumptions += map(known.__getitem__, assume)
    except SymshapeError as error:
        raise in_field(error, f"assume[{len(assumptions)}]") from None
    if not assumptions:
        return known.facts, assumptions, _NOTHING
    _, conditions, fit, given = zip(*assumptions, strict=True)
    return known.facts.assuming(conditions, fit=all(fit)), assumptions, _NOTHING.union(*given)


_prepare_cached = lru_cache(maxsize=1024)(partial(_prepare, _declared))
