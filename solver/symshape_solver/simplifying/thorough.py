"""Simplifies with the whole prover, from the inside out.

Once its parts are simple, an expression takes the first other form that is cheaper, and starts
again. The cost falls at each step, so that ends. A branch, or a part of an `and` or an `or`, is
simplified by a simplifier of its own, which also knows what holds wherever that part counts.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from ..bounds.rewriting import cancel_factors, rebuild, rewrite
from ..budget import Budget, checkpoint
from ..facts import Facts
from ..prover import admissible_point, satisfy
from ..terms.absorption import absorb
from ..terms.arithmetic import choose
from ..terms.atoms import Choice, Compound, compounds
from ..terms.conditions import (
    FALSE,
    TRUE,
    Condition,
    Junction,
    Relation,
    all_of,
    any_of,
    compare,
    join,
)
from ..terms.definedness import defined
from ..terms.poly import Atom, Point, Poly, from_atom
from .comparisons import merged, opened
from .cost import Measure, is_within
from .guesses import plainer_atoms, plainer_sums, pruned
from .identities import respellings
from .probes import Probes

_MAX_CASES = 100  # in all, since cases nest
_MAX_PARTS = 16  # of a condition in which every part meets every other
_MAX_OPENED = 4  # atoms in a comparison: each one that is opened may double it
_SHARE_OF_ALL_QUESTIONS = 0.6  # of the budget, which must also pay for the rest of the work
_SHARE_OF_A_QUESTION = 0.1

_Form = TypeVar("_Form", Poly, Condition)


@dataclass
class _Job:
    """This is what the simplifiers of all the cases of one expression share."""

    measure: Measure
    symbols: frozenset[str]
    for_questions: Budget
    question_ms: float
    cases_left: int = _MAX_CASES

    def take_case(self) -> bool:
        self.cases_left -= 1
        return self.cases_left >= 0


class ThoroughSimplifier:
    def __init__(self, facts: Facts, points: list[Point], job: _Job) -> None:
        """The points satisfy the facts, and there is at least one."""
        self._facts, self._job, self._sample = facts, job, points[0]
        self._probes = Probes(facts, job.symbols, points)
        self._polys: dict[Poly, Poly] = {}
        self._atoms: dict[Atom, Poly | None] = {}
        self._cases: dict[Condition, ThoroughSimplifier] = {}

    @classmethod
    def of(
        cls, facts: Facts, value: Poly | Condition, budget: Budget, measure: Measure
    ) -> ThoroughSimplifier | None:
        """Return None if no point of the facts is known, since every guess starts from one."""
        start = admissible_point(facts, budget).point
        for_questions = Budget(budget.left_ms * _SHARE_OF_ALL_QUESTIONS)
        question_ms = budget.timeout_ms * _SHARE_OF_A_QUESTION
        job = _Job(cache(measure), value.symbols, for_questions, question_ms)
        return None if start is None else cls(facts, [start], job)

    # Integers

    def poly(self, poly: Poly) -> Poly:
        if not poly.terms:
            return poly
        if poly not in self._polys:
            checkpoint()
            piecewise = poly.replace(self._atom)
            best = self._cheapest(poly, piecewise, rewrite(self._facts.bounds, piecewise))
            if (better := next(self._better_polys(best), None)) is not None:
                best = self.poly(better)
            self._polys[poly] = self._polys[best] = best
        return self._polys[poly]

    def _better_polys(self, poly: Poly) -> Iterator[Poly]:
        if not poly.terms:
            return
        yield from (form for form in respellings(poly) if self._is_better(form, poly))
        for guesses in (plainer_sums(poly, self._sample), pruned(poly)):
            for guess in guesses:
                differs = compare(poly, "!=", guess)
                if guess != poly and self._is_proved_better(guess, poly, differs):
                    yield guess
        if (test := _shared_test(poly)) is not None and self._job.cases_left >= 2:
            cases = self._given(test), self._given(~test)
            if self not in cases:
                form = choose(test, *[case.poly(poly) for case in cases])
                if self._is_better(form, poly):
                    yield form

    def _atom(self, atom: Atom) -> Poly | None:
        if not isinstance(atom, Compound):
            return None
        if atom not in self._atoms:
            if isinstance(atom, Choice):
                test = self.condition(atom.condition)
                form = choose(
                    test, self._branch(test, atom.then), self._branch(~test, atom.otherwise)
                )
            else:
                form = rebuild(self._facts.bounds, atom, self.poly)
            form = form.replace(self._settled)
            self._atoms[atom] = None if form == from_atom(atom) else form
        return self._atoms[atom]

    def _branch(self, test: Condition, value: Poly) -> Poly:
        return self._given(test).poly(value) if value.terms and test is not FALSE else value

    def _settled(self, atom: Atom) -> Poly | None:
        """Return a plainer form that the atom is proved to equal."""
        if isinstance(atom, Compound):
            for guess in plainer_atoms(atom, self._sample, self._facts.bounds):
                if self._never(compare(from_atom(atom), "!=", guess)):
                    return guess
        return None

    # Conditions

    def condition(self, condition: Condition) -> Condition:
        checkpoint()
        if isinstance(condition, Relation):
            return self._relation(condition)
        simpler = self._after_earlier_parts(condition)
        # A part that keeps a later one from dividing by zero must stay, though that one implies it.
        if isinstance(simpler, Junction) and defined(simpler) is TRUE:
            if len(simpler.parts) <= _MAX_PARTS:
                simpler = merged(self._among_other_parts(simpler))
            simpler = absorb(simpler)
        return simpler

    def _after_earlier_parts(self, junction: Junction) -> Condition:
        """In `a and b`, b counts only where a holds, and in `a or b` only where a fails."""
        there, parts = self, list[Condition]()
        for part in junction.parts:
            if parts and len(junction.parts) <= _MAX_PARTS:
                there = there._given(parts[-1] if junction.op == "and" else ~parts[-1])
            parts.append(there.condition(part))
            if parts[-1] is (FALSE if junction.op == "and" else TRUE):
                break
        return join(junction.op, parts)

    def _among_other_parts(self, junction: Junction) -> Condition:
        """Where no part can fail to be defined, the later parts tell as much as the earlier."""
        op, parts = junction.op, list(junction.parts)
        for at in range(len(parts)):
            if at == len(parts) - 1 and tuple(parts) == junction.parts:
                break  # the last part has met all of these already
            others = join(op, parts[:at] + parts[at + 1 :])
            context = others if op == "and" else ~others
            if context is TRUE:
                break
            if (there := self._given(context)) is not self:
                parts[at] = there.condition(parts[at])
        return join(op, parts)

    def _relation(self, relation: Relation) -> Condition:
        if self._never(~relation):
            return TRUE
        if self._never(relation):
            return FALSE
        simpler = compare(self.poly(relation.poly), relation.op, 0)
        if isinstance(simpler, Relation):
            simpler = cancel_factors(self._facts.bounds, simpler)
        best = self._cheapest(simpler, relation)
        return next(self._better_conditions(best), best) if isinstance(best, Relation) else best

    def _better_conditions(self, relation: Relation) -> Iterator[Condition]:
        for poly in pruned(relation.poly):
            guess = compare(poly, relation.op, 0)
            differs = any_of((all_of((relation, ~guess)), all_of((~relation, guess))))
            if self._is_proved_better(guess, relation, differs):
                yield self.condition(guess)
        if len(compounds((relation.poly,))) <= _MAX_OPENED:
            for form in opened(relation, self._facts.bounds):
                if self._job.take_case() and self._is_better(
                    form := self.condition(form), relation
                ):
                    yield form

    # Costs, proofs and cases

    def _cheapest(self, *forms: _Form) -> _Form:
        return min(forms, key=self._job.measure) if len(set(forms)) > 1 else forms[0]

    def _is_better(self, new: Poly | Condition, old: Poly | Condition) -> bool:
        cost, limit = self._job.measure(new), self._job.measure(old)
        return cost != limit and is_within(cost, limit)

    def _is_proved_better(self, new: _Form, old: _Form, differs: Condition) -> bool:
        """The probes cost the least, and the prover the most."""
        return not self._probes.find(differs) and self._is_better(new, old) and self._never(differs)

    def _never(self, condition: Condition) -> bool:
        """True is a proof."""
        return self._search(condition)[0]

    def _search(self, condition: Condition) -> tuple[bool, Point | None]:
        """Return whether the condition is proved impossible, and a point of it if one is found."""
        if condition is FALSE:
            return True, None
        if (point := self._probes.find(condition)) is not None:
            return False, point
        budget = Budget(min(self._job.question_ms, self._job.for_questions.left_ms))
        status, _, point = satisfy(self._facts, condition, budget, small=False)
        if point is not None:
            self._probes.known.append(point)
        return status == "unsat", point

    def _given(self, condition: Condition) -> ThoroughSimplifier:
        """Return a simplifier for where the condition holds. This one will always do."""
        if condition not in self._cases:
            self._cases[condition] = self
            if condition is not TRUE and self._job.take_case() and self._search(condition)[1]:
                points = self._probes.where(condition)
                facts = self._facts.assuming((condition,), fit=False)
                facts = facts.guessing(facts.values_at(points[0]))
                self._cases[condition] = ThoroughSimplifier(facts, points, self._job)
        return self._cases[condition]


def _shared_test(poly: Poly) -> Condition | None:
    """Find a test that may settle another conditional too, and that is safe to make first."""
    tests = [atom.condition for atom in compounds((poly,)) if isinstance(atom, Choice)]
    for at, test in enumerate(tests):
        bears_on_another = any(test.symbols & other.symbols for other in tests[at + 1 :])
        if bears_on_another and defined(test) is TRUE:
            return test
    return None
