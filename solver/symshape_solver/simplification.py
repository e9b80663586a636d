"""Simpler equivalents and numeric bounds of expressions, under facts."""

from collections.abc import Iterator
from math import inf, lcm

from .bounds.rewriting import cancel_factors, proves, rebuild, rewrite
from .budget import Attempt, Budget, checkpoint
from .facts import Facts
from .prover import admissible_point, entails, satisfy, smallest_point
from .stages import Effort
from .terms.absorption import absorb
from .terms.atoms import Choice, Compound, Maximum, Quotient, compounds, compounds_in
from .terms.conditions import FALSE, TRUE, Condition, Relation, compare, map_relations
from .terms.definedness import defined
from .terms.factors import exact_quotient
from .terms.poly import ZERO, Atom, Point, Poly, constant, from_atom

_FAR = 2**70  # no bound is looked for beyond this
_MAX_TIGHTENINGS = 20


def simplify(facts: Facts, poly: Poly, budget: Budget, *, cheaply: bool = False) -> Poly:
    """The result equals `poly` wherever the facts hold, and is defined there if `poly` is."""
    with Attempt(budget):
        simpler = _Simplifier(facts, budget, cheaply).poly(poly)
        if _stays_defined(facts, poly, simpler, budget):
            return simpler
    return poly


def simplify_condition(
    facts: Facts, condition: Condition, budget: Budget, *, cheaply: bool = False
) -> Condition:
    with Attempt(budget):
        simpler = map_relations(condition, _Simplifier(facts, budget, cheaply).relation)
        for form in dict.fromkeys((absorb(simpler), simpler)):
            if _stays_defined(facts, condition, form, budget):
                return form
    return condition


def _stays_defined(
    facts: Facts, before: Poly | Condition, after: Poly | Condition, budget: Budget
) -> bool:
    need = defined(after)
    return need is TRUE or entails(facts.assuming((defined(before),)), need, budget)


def complexity(value: Poly | Condition) -> tuple[int, int]:
    """Count its compound atoms, and then its factors."""
    if isinstance(value, Poly):
        return len(compounds((value,))), sum(len(monomial) for monomial, _ in value.terms)
    if isinstance(value, Relation):
        return complexity(value.poly)
    return len(compounds_in((value,))), value.size


class _Simplifier:
    """Works from the inside out. Unlike `rewrite`, it substitutes only where that is a gain."""

    def __init__(self, facts: Facts, budget: Budget, cheaply: bool) -> None:
        self.facts, self.budget, self.cheaply = facts, budget, cheaply
        self.sample = admissible_point(facts, budget).point
        self.done: dict[Atom, Poly | None] = {}

    def holds(self, claim: Condition) -> bool:
        if self.sample is not None and not claim.evaluate(self.sample):
            return False
        if self.cheaply:
            return proves(self.facts.bounds, claim)
        return entails(self.facts, claim, self.budget)

    def relation(self, relation: Relation) -> Condition:
        if self.holds(relation):
            return TRUE
        if self.holds(~relation):
            return FALSE
        simpler = compare(self.poly(relation.poly), relation.op, 0)
        if isinstance(simpler, Relation):
            return cancel_factors(self.facts.bounds, simpler)
        return simpler

    def poly(self, poly: Poly) -> Poly:
        checkpoint()
        piecewise = poly.replace(self.atom)
        forms = [poly, piecewise, rewrite(self.facts.bounds, piecewise)]
        best = min(forms, key=complexity)
        for guess in _guesses(best, self.sample) if self.sample and best.terms else ():
            if complexity(guess) < complexity(best) and self.holds(compare(best, "==", guess)):
                return guess
        return best

    def atom(self, atom: Atom) -> Poly | None:
        if atom not in self.done:
            form = from_atom(atom)
            if isinstance(atom, Compound):
                form = rebuild(self.facts.bounds, atom, self.poly).replace(self.settled)
            self.done[atom] = None if form == from_atom(atom) else form
        return self.done[atom]

    def settled(self, atom: Atom) -> Poly | None:
        """What the atom is at one point, if the whole prover finds it so at all of them."""
        if self.cheaply or self.sample is None or not isinstance(atom, Compound):
            return None
        candidates = [constant(self.sample[atom])]
        if isinstance(atom, Maximum):
            candidates += atom.operands
        elif isinstance(atom, Choice):
            candidates += [atom.then, atom.otherwise]
        elif isinstance(atom, Quotient):
            candidates.append(atom.numerator)
        equal = (c for c in candidates if self.holds(compare(from_atom(atom), "==", c)))
        return next(equal, None)


def _guesses(poly: Poly, sample: Point) -> Iterator[Poly]:
    """Simpler forms with the same value at the sample. Each needs a proof."""
    value = poly.evaluate(sample)
    yield constant(value)
    quotients = [atom for atom in poly.atoms() if isinstance(atom, Quotient)]
    if quotients:  # as if nothing were rounded: `d//2 + (d + 1)//2` is d
        scale = lcm(*[atom.divisor.constant for atom in quotients if not atom.divisor.terms])
        exact = poly * scale
        for atom in quotients:
            slope, rest = exact.split(atom)
            if atom.divisor != ZERO and (k := exact_quotient(slope, atom.divisor)) is not None:
                exact = rest + k * atom.numerator
        if exact.step % scale == 0:
            exact = exact.shrunk(scale)
            yield exact + (value - exact.evaluate(sample))

    untied = Point({name: 8 * sample[name] + at for at, name in enumerate(sorted(poly.symbols))})

    def largest(atom: Atom) -> Poly | None:
        options = atom.operands if isinstance(atom, Maximum) else ()
        return max(options, key=lambda option: option.evaluate(untied), default=None)

    yield poly.replace(largest)  # `min(n, m) + max(n, m)` is `n + m`


def value_range(facts: Facts, poly: Poly, budget: Budget) -> tuple[int | None, int | None]:
    """Sound bounds, with None for an end that is unbounded or unknown."""
    point = smallest_point(facts, budget).point
    low, negated_high = (_lower_bound(facts, p, point, budget) for p in (poly, -poly))
    return low, None if negated_high is None else -negated_high


def _lower_bound(facts: Facts, poly: Poly, point: Point | None, budget: Budget) -> int | None:
    """Close in from what intervals prove and from values that are reached."""
    with Attempt(budget):
        bounds = facts.bounds
        low = max(bounds.lower(poly), bounds.lower(rewrite(bounds, poly)))
        high = inf if point is None else poly.evaluate(point)
        # z3 is worth asking for a bound, but not for a better one.
        effort = Effort.CHEAP if low > -inf else Effort.FULL
        for attempt in range(_MAX_TIGHTENINGS):
            if not low < high < inf or budget.spent:
                break
            # One end is usually right already, so try both before any value between them.
            if attempt == 0:
                trial = int(high)
            elif low == -inf:
                trial = min(int(high), 0) - _FAR
            elif attempt == 1:
                trial = int(low) + 1
            else:
                trial = max(int(high) - 4 ** (attempt - 2) + 1, int(low + high + 1) // 2)
            below = satisfy(facts, compare(poly, "<", trial), budget, effort, small=False)
            if below.status == "unsat":
                low = trial
            elif attempt and low == -inf:
                return None
            else:
                high = trial - 1 if below.point is None else poly.evaluate(below.point)
        return None if low == -inf else constant(int(low)).checked().constant
    return None
