"""Simplifies by the bounds alone, for clients that have many small expressions."""

from ..bounds.rewriting import cancel_factors, proves, rebuild, rewrite
from ..budget import Budget, checkpoint
from ..facts import Facts
from ..prover import admissible_point
from ..terms.atoms import Compound
from ..terms.conditions import FALSE, TRUE, Condition, Relation, compare
from ..terms.poly import Atom, Poly, from_atom
from .cost import complexity
from .guesses import plainer_sums


class QuickSimplifier:
    """It works from the inside out. Unlike `rewrite`, it substitutes only where that is a gain."""

    def __init__(self, facts: Facts, budget: Budget) -> None:
        self.facts = facts
        self.sample = admissible_point(facts, budget).point
        self._atoms: dict[Atom, Poly | None] = {}

    def relation(self, relation: Relation) -> Condition:
        if self._holds(relation):
            return TRUE
        if self._holds(~relation):
            return FALSE
        simpler = compare(self.poly(relation.poly), relation.op, 0)
        if isinstance(simpler, Relation):
            return cancel_factors(self.facts.bounds, simpler)
        return simpler

    def poly(self, poly: Poly) -> Poly:
        if not poly.terms:
            return poly
        checkpoint()
        piecewise = poly.replace(self._atom)
        forms = dict.fromkeys((poly, piecewise, rewrite(self.facts.bounds, piecewise)))
        best = min(forms, key=complexity) if len(forms) > 1 else poly
        for guess in plainer_sums(best, self.sample) if self.sample and best.terms else ():
            if complexity(guess) < complexity(best) and self._holds(compare(best, "==", guess)):
                return guess
        return best

    def _atom(self, atom: Atom) -> Poly | None:
        if not isinstance(atom, Compound):
            return None
        if atom not in self._atoms:
            form = rebuild(self.facts.bounds, atom, self.poly)
            self._atoms[atom] = None if form == from_atom(atom) else form
        return self._atoms[atom]

    def _holds(self, claim: Condition) -> bool:
        if self.sample is not None and not claim.evaluate(self.sample):
            return False
        return proves(self.facts.bounds, claim)
