"""Turns facts into bounds: it tightens intervals, substitutes equalities and indexes inequalities.

A fact may have consequences, which are learned in turn. `n//4 >= 2` gives `n >= 8`, and a later
`k > n` then gives `k >= 9`.

Learning is a left fold, so extending the bounds of some facts by one more gives exactly the bounds
of the longer list. Whatever is recorded follows from the facts; a fact may be recorded in part.
"""

from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from math import inf

from ..budget import Attempt, checkpoint
from ..terms.atoms import Compound
from ..terms.conditions import (
    FALSE,
    Condition,
    Junction,
    Relation,
    conjuncts,
    nonnegative,
    relations,
    truth_at,
    zero,
)
from ..terms.poly import Atom, Point, Poly, Terms, from_atom
from . import intervals
from .consequences import (
    atom_bounds,
    cancelled_xor,
    confined,
    digit_equations,
    each_option,
    exact_divisions,
    leading_digits,
    nonzero_factors,
    operand_bounds,
    solve,
)
from .intervals import EVERYTHING, nearest_zero, within
from .rewriting import (
    proves_as_written,
    proves_by_interval,
    reduce,
    rewrite_relation,
    symbol_interval,
)
from .signs import difficulty, is_nonnegative
from .table import Bounds, span_key

_CONSEQUENCES_A_FACT = 40
_CONSEQUENCES_A_SYMBOL = 4
_STEPS_A_FACT = 120
_STEPS_A_SYMBOL = 30
_FACTS_REVISITED = 12
_MAX_FACTS_SAMPLED = 48  # each new sample is tested against every fact
_MAX_SHARED = 16  # facts


def learn(bounds: Bounds, facts: Iterable[Condition]) -> Bounds:
    learner = _Learner(bounds.copy())
    for fact in facts:
        for part in conjuncts(fact):
            with Attempt(steps=_STEPS_A_FACT + _STEPS_A_SYMBOL * len(part.symbols)):
                learner.absorb(part)
            checkpoint()  # so that bounds cut short by the clock are not kept
    return learner.bounds


def learn_shared(bounds: Bounds, facts: Iterable[Condition]) -> Bounds:
    """Learn through a cache. The questions about one model mostly start with the same facts."""
    pending = deque(facts)
    while pending and len(bounds.facts) < _MAX_SHARED:
        if not proves_by_interval(bounds, fact := pending.popleft()):
            bounds = _learn_one(bounds, fact)
    return learn(bounds, pending) if pending else bounds


def is_simple(fact: Condition) -> bool:
    """A fact is simple if it bounds one atom with no product inside, as `n//4 != 1` does."""
    atom = fact.poly.lone_atom if isinstance(fact, Relation) else None
    return atom is not None and atom.degree == 1


def simplest_first(facts: Iterable[Condition]) -> list[Condition]:
    """Short facts settle many atoms of the long ones, which are then learned only once."""

    def length(fact: Condition) -> tuple[int, int]:
        if is_simple(fact):
            return 0, 0
        polys = [relation.poly for relation in relations(fact)]
        depth = max((atom.depth for poly in polys for atom in poly.atoms()), default=0)
        return depth, sum(map(difficulty, polys))

    return sorted(facts, key=length)


@lru_cache(maxsize=1024)
def _learn_one(bounds: Bounds, fact: Condition) -> Bounds:
    return learn(bounds, (fact,))


class _Learner:
    def __init__(self, bounds: Bounds) -> None:
        self.bounds = bounds
        self.pending: deque[Condition] = deque()
        self.put_off: set[Condition] = set()  # the equations whose consequences went first
        self.derived: set[Terms] = set()  # the ends of single atoms that intervals gave

    def absorb(self, fact: Condition) -> None:
        bounds = self.bounds
        bounds.facts = (fact, *bounds.facts)
        bounds.seed = bounds.samples[-1] if bounds.samples else bounds.seed
        bounds.samples = tuple([sample for sample in bounds.samples if truth_at(fact, sample)])
        bounds.forget()  # or the steps that it takes would depend on earlier questions
        self.pending = deque((fact,))
        for _ in range(_CONSEQUENCES_A_FACT + _CONSEQUENCES_A_SYMBOL * len(fact.symbols)):
            if not self.pending or bounds.contradictory:
                break
            self._learn(self.pending.popleft())
        lacks_samples = len(bounds.samples) < 2 and len(bounds.facts) <= _MAX_FACTS_SAMPLED
        if bounds.seed is not None and lacks_samples and not bounds.contradictory:
            self._add_sample(bounds.seed, fact)

    def _add_sample(self, seed: Point, fact: Condition) -> None:
        """Small points rule out the most, and the fact's symbols may have a new least value."""
        bounds = self.bounds
        point = Point(seed.of_symbols())
        point.update((name, nearest_zero(symbol_interval(bounds, name))) for name in fact.symbols)
        if bounds.admits(point):
            bounds.samples = (point, *bounds.samples)

    def _learn(self, fact: Condition) -> None:
        checkpoint()
        bounds = self.bounds
        if isinstance(fact, Relation):
            fact = rewrite_relation(bounds, fact)
        elif fact.op == "or":
            fact = reduce(bounds, fact)
        if fact is FALSE:
            bounds.contradictory = True
        elif isinstance(fact, Junction):
            if fact.op == "and":
                self.pending.extend(fact.parts)
            else:
                self._record(fact)
        elif fact.op == ">=":
            self._inequality(fact)
        elif fact.op == "==":
            self._equation(fact)
        else:
            self._disequation(fact)

    def _inequality(self, fact: Relation) -> None:
        bounds, poly = self.bounds, fact.poly
        if bounds.interval(poly)[0] >= 0:
            return
        if self._may_be_tight(poly) and is_nonnegative(bounds, -poly):
            self._equation_from(poly)
        else:
            self._narrow(fact)

    def _may_be_tight(self, poly: Poly) -> bool:
        """Proving a new inequality an equation, or false, is the costly part of learning."""
        return poly.terms not in self.derived or self.bounds.interval(poly)[1] <= 0

    def _equation_from(self, poly: Poly) -> None:
        equation = zero(poly)
        if isinstance(equation, Relation):
            self._equation(equation)
        else:
            self.pending.append(equation)

    def _narrow(self, fact: Relation) -> None:
        bounds, poly = self.bounds, fact.poly
        terms, sign = span_key(poly)
        span = intervals.scaled((-poly.constant, inf), sign)
        bounds.spans[terms] = intervals.intersection(span, bounds.spans.get(terms, EVERYTHING))
        bounds.forget()
        atom = poly.lone_atom
        if isinstance(atom, Compound):
            self.pending.extend(operand_bounds(bounds, atom, span))
        elif atom is None:
            for factor in poly.atoms():
                bounds.inequalities[factor] = (*bounds.inequalities.get(factor, ()), poly)
            ends = atom_bounds(bounds, poly)
            self.derived.update(end.poly.terms for end in ends if isinstance(end, Relation))
            self.pending.extend(ends)
            self.pending.extend(each_option(poly))
            self.pending.extend(leading_digits(bounds, poly))
        self._revisit(fact.symbols)
        if atom is None or atom.depth:
            self._record(fact)

    def _disequation(self, fact: Relation) -> None:
        bounds, poly = self.bounds, fact.poly
        low, high = bounds.interval(poly)
        if low > 0 or high < 0:
            return
        if is_nonnegative(bounds, poly):
            self.pending.appendleft(nonnegative(poly - 1))
        elif is_nonnegative(bounds, -poly):
            self.pending.appendleft(nonnegative(-poly - 1))
        elif fact not in bounds.known:
            self._record(fact)
            self.pending.extend(nonzero_factors(poly))

    def _equation(self, fact: Relation) -> None:
        bounds, poly = self.bounds, fact.poly
        if proves_as_written(bounds, ~fact):
            bounds.contradictory = True
        elif fact not in self.put_off and (
            simpler := confined(bounds, poly) or exact_divisions(bounds, poly)
        ):
            self.put_off.add(fact)
            self.pending.extend((*simpler, fact))
        elif digits := cancelled_xor(poly) or digit_equations(bounds, poly):
            self.pending.extendleft(digits)  # the low digit first
        elif solved := solve(poly):
            self._substitute(*solved)
        elif fact not in bounds.known:
            self._record(fact)
            for side in (poly, -poly):
                self._narrow(Relation(">=", side))

    def _substitute(self, atom: Atom, value: Poly) -> None:
        bounds = self.bounds
        low, high = bounds.monomial_interval((atom,))
        if atom in bounds.values:  # reached through an operand: keep the first value
            return
        if any(symbol in bounds.mentions for symbol in atom.symbols):
            for other, old in bounds.values.items():
                if any(atom in monomial for monomial, _ in old.terms):
                    bounds.values[other] = old.replace({atom: value}.get)
        bounds.values[atom] = value
        bounds.forget()
        self.pending.extend(within(value, (low, high)))
        if isinstance(atom, Compound):
            self.pending.append(atom.definition(value))
        self._revisit(atom.symbols)
        self._record(zero(from_atom(atom) - value))

    def _record(self, fact: Condition) -> None:
        bounds = self.bounds
        if fact not in bounds.known:
            bounds.known[fact] = None
            bounds.forget()
            for symbol in fact.symbols:
                earlier = bounds.mentions.get(symbol, ())
                bounds.mentions[symbol] = (*earlier[1 - _FACTS_REVISITED :], fact)

    def _revisit(self, symbols: frozenset[str]) -> None:
        """Earlier facts on these symbols may now say more."""
        for symbol in sorted(symbols)[:_FACTS_REVISITED]:
            for fact in self.bounds.mentions.get(symbol, ()):
                if fact not in self.pending:
                    self.pending.append(fact)
