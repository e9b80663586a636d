"""Simplifies a polynomial or a condition, and checks that the result divides nothing new by zero.

A result equals its input wherever the facts hold, and is defined there if the input is. `cheaply`
uses the bounds alone. Otherwise the whole prover looks for the form that is least by `measure`.
"""

from ..budget import Attempt, Budget
from ..facts import Facts
from ..prover import entails
from ..terms.absorption import absorb
from ..terms.conditions import TRUE, Condition, map_relations
from ..terms.definedness import defined
from ..terms.poly import Poly
from .cost import Measure, complexity
from .quick import QuickSimplifier
from .thorough import ThoroughSimplifier


def simplify(
    facts: Facts,
    poly: Poly,
    budget: Budget,
    *,
    cheaply: bool = False,
    measure: Measure = complexity,
) -> Poly:
    if not poly.terms:
        return poly
    with Attempt(budget):
        if not cheaply and (thorough := ThoroughSimplifier.of(facts, poly, budget, measure)):
            simpler = thorough.poly(poly)
            if _stays_defined(facts, poly, simpler, budget):
                return simpler
        simpler = QuickSimplifier(facts, budget).poly(poly)
        if _stays_defined(facts, poly, simpler, budget):
            return simpler
    return poly


def simplify_condition(
    facts: Facts,
    condition: Condition,
    budget: Budget,
    *,
    cheaply: bool = False,
    measure: Measure = complexity,
) -> Condition:
    with Attempt(budget):
        if not cheaply and (thorough := ThoroughSimplifier.of(facts, condition, budget, measure)):
            simpler = thorough.condition(condition)
            if _stays_defined(facts, condition, simpler, budget):
                return simpler
        simpler = map_relations(condition, QuickSimplifier(facts, budget).relation)
        for form in dict.fromkeys((absorb(simpler), simpler)):
            if _stays_defined(facts, condition, form, budget):
                return form
    return condition


def _stays_defined(
    facts: Facts, before: Poly | Condition, after: Poly | Condition, budget: Budget
) -> bool:
    if after == before or (need := defined(after)) is TRUE:
        return True
    return entails(facts.assuming((defined(before),)), need, budget)
