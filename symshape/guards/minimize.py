"""Fewer and simpler guards that accept the same points.

The guards are split, thinned and simplified. Then the ranges and congruences that they imply
together join them as candidates, and each candidate that the others imply is dropped, the most
complex first.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from math import inf, lcm

import symshape_solver as solver
from symshape_solver import (
    Budget,
    Condition,
    End,
    Facts,
    Point,
    Poly,
    Quotient,
    Relation,
    Terms,
    compare,
    truth_at,
)

from .guard import Guard, SourceLine
from .thinning import cost, thinned

_NEARBY = 8  # how many values of a symbol are tried, from its guess and from its least
_FAR = 2**70 * lcm(*range(1, 17))  # a step that keeps the usual congruences


def minimize(facts: Facts, guards: Sequence[Guard], budget: Budget) -> tuple[list[Guard], bool]:
    """Return the guards to keep, and whether each of them was shown to be needed."""
    pieces = thinned(facts, guards, budget)
    everything = facts.assuming(guard._passes for guard in pieces)
    start = solver.admissible_point(everything, budget)
    if start.status == "unsat":
        return [_Minimizer(facts, budget).derived(solver.FALSE, pieces)], True
    if start.point is not None:  # it satisfies every subset too, which spares many searches
        facts = facts.guessing(facts.values_at(start.point))

    components = everything.components()
    component_of = {name: at for at, names in enumerate(components) for name in names}
    groups: dict[int, list[Guard]] = defaultdict(list)
    for guard in pieces:
        groups[component_of[min(guard._condition.symbols)]].append(guard)
    kept, irredundant = [], True
    for at, group in groups.items():
        minimizer = _Minimizer(facts.restricted(components[at]), budget)
        fewest = minimizer.fewest(group)
        kept += fewest
        irredundant &= minimizer.undecided.isdisjoint(fewest)
    position = {guard._condition: at for at, guard in enumerate(pieces)}
    return sorted(kept, key=lambda guard: position.get(guard._condition, -1)), irredundant


class _Minimizer:
    """It minimises one group of guards that share symbols."""

    def __init__(self, facts: Facts, budget: Budget) -> None:
        self.facts, self.budget = facts, budget
        self.undecided: set[Guard] = set()

    def fewest(self, guards: list[Guard]) -> list[Guard]:
        plain = self.irredundant(sorted(guards, key=_cost))
        if len(plain) == 1 and _is_linear_relation(plain[0]._condition):
            return plain  # No range or congruence is simpler.
        known = {guard._condition for guard in plain}
        facts = self.facts.assuming(guard._passes for guard in plain)
        merges, ranges = (
            [Guard(c) for c in dict.fromkeys(found) if c not in known]
            for found in (self.equations(facts, plain), self.ranges(facts, plain))
        )
        if not merges and not ranges:
            return plain
        # An equation goes first, since it can replace several guards that are each simpler.
        merges += [guard for guard in ranges if _is_equation(guard) and guard not in merges]
        others = sorted([guard for guard in plain + ranges if guard not in merges], key=_cost)
        merged = self.irredundant(sorted(merges, key=_cost) + others)
        if _total_cost(merged) >= _total_cost(plain) or not self.undecided.isdisjoint(merged):
            return plain
        return [g if g._condition in known else self.derived(g._condition, guards) for g in merged]

    def irredundant(self, guards: list[Guard]) -> list[Guard]:
        """Drop each guard that the others imply, the last first."""
        needed = self.plainly_needed(guards)
        facts = self.facts.assuming(guard._passes for guard in guards if guard in needed)
        kept = needed.union(self.by_halves(facts, [g for g in guards if g not in needed]))
        return [guard for guard in guards if guard in kept]

    def plainly_needed(self, guards: list[Guard]) -> set[Guard]:
        """A guard is needed if it alone fails at some point. Try those one move from the guess."""
        needed: set[Guard] = set()
        if not self.facts.guess_fits:
            return needed
        start = self.facts.values_at(self.facts.guess)
        tests = {guard: guard._passes for guard in guards}
        if not all(truth_at(test, self.facts.guess) for test in tests.values()):
            return needed
        for name, (low, high) in self.facts.ranges.items():
            if self.budget.spent:
                break
            moved = {guard: test for guard, test in tests.items() if name in test.symbols}
            for value in _values_near(start[name], low):
                if needed.issuperset(moved) or self.budget.spent:
                    break
                point = Point({**start, name: value})
                failed = list(islice((g for g in moved if not truth_at(moved[g], point)), 2))
                fails_alone = len(failed) == 1 and low <= value <= high
                if fails_alone and all(truth_at(fact, point) for fact in self.facts.conditions):
                    needed.update(g for g in failed if truth_at(moved[g], point) is False)
        return needed

    def by_halves(self, facts: Facts, guards: list[Guard]) -> list[Guard]:
        """Test each against all before it and those kept after it. Halving shares the learning."""
        if self.budget.spent:
            self.undecided.update(guards)
            return guards
        if len(guards) == 1:
            status = solver.satisfy(facts, ~guards[0]._passes, self.budget, small=False).status
            if status == "unknown":
                self.undecided.update(guards)
            return [] if status == "unsat" else guards
        if not guards:
            return []
        first, second = guards[: len(guards) // 2], guards[len(guards) // 2 :]
        late = self.by_halves(
            facts.assuming(g._passes for g in first).prepared(self.budget), second
        )
        return (
            self.by_halves(facts.assuming(g._passes for g in late).prepared(self.budget), first)
            + late
        )

    def ranges(self, facts: Facts, guards: list[Guard]) -> Iterator[Condition]:
        """Yield the symbols' bounds under the facts, which include the guards."""
        for name in sorted({name for guard in guards for name in guard._condition.symbols}):
            if self.budget.spent:
                return
            value = solver.symbol(name)
            low, high = self.range_of(facts, name)
            ends = [("==", low)] if low == high else [(">=", low), ("<=", high)]
            for op, end in ends:
                if end is not None and end not in self.facts.ranges[name]:
                    yield compare(value, op, end)

    def range_of(self, facts: Facts, name: str) -> tuple[int | None, int | None]:
        """The bounds' interval will do, unless a nonlinear guard may narrow it further."""
        value = solver.symbol(name)
        low, high = facts.reasoner(self.budget).interval(value)
        nonlinear = [
            c for c in facts.conditions if name in c.symbols and not _is_linear_relation(c)
        ]
        if nonlinear and not (low > -inf and _is_free_from(facts, name, int(low))):
            return solver.value_range(facts, value, self.budget)
        return None if low == -inf else int(low), None if high == inf else int(high)

    def equations(self, facts: Facts, guards: list[Guard]) -> Iterator[Condition]:
        stated = [g._condition for g in guards if isinstance(g._condition, Relation)]
        at_least_zero = {relation.poly for relation in stated if relation.op == ">="}
        yield from (
            solver.zero(r.poly) for r in stated if r.op == ">=" and -r.poly in at_least_zero
        )
        if facts.guess_fits:
            yield from self.congruences(facts, stated)

    def congruences(self, facts: Facts, stated: list[Relation]) -> Iterator[Condition]:
        """x % a == r and x % b == s are one condition modulo lcm(a, b)."""
        moduli: dict[Terms, dict[int, None]] = defaultdict(dict)
        for relation in stated:
            for atom in relation.poly.atoms():
                if isinstance(atom, Quotient) and not atom.divisor.terms:
                    moduli[atom.numerator.terms][atom.divisor.constant] = None

        def as_guessed(value: Poly, modulus: int) -> Condition:
            residue = value.evaluate(facts.guess) % modulus
            return compare(solver.remainder(value, solver.constant(modulus)), "==", residue)

        for terms, divisors in moduli.items():
            value = Poly(terms, 0)
            if truth_at(solver.nonzero(value), facts.guess) is None:  # too large to compute
                continue
            fixed = [
                m for m in divisors if solver.entails(facts, as_guessed(value, m), self.budget)
            ]
            if fixed:
                yield as_guessed(value, lcm(*fixed))

    def derived(self, condition: Condition, guards: list[Guard]) -> Guard:
        """Make a guard with the lines of those that it follows from."""
        sources: list[SourceLine] = []
        if any(guard.sources for guard in guards):
            for at in solver.needed(
                self.facts, [g._passes for g in guards], condition, self.budget
            ):
                sources += guards[at].sources
        return Guard(condition, tuple(dict.fromkeys(sources)))


def _values_near(guess: int, least: End) -> Iterator[int]:
    for distance in range(_NEARBY):
        if least > -inf:
            yield int(least) + distance
        yield guess + distance + 1


def _is_free_from(facts: Facts, name: str, low: int) -> bool:
    """The symbol's own facts admit `low`, and all facts admit some very large value of it."""
    own = [fact for fact in facts.conditions if fact.symbols == {name}]
    if not all(truth_at(fact, Point({name: low})) for fact in own):
        return False
    start = facts.values_at(facts.guess)
    alone = Point({**start, name: start[name] + _FAR})
    together = Point({other: value + _FAR for other, value in start.items()})
    return any(all(truth_at(fact, far) for fact in facts.conditions) for far in (alone, together))


def _is_linear_relation(condition: Condition) -> bool:
    if not isinstance(condition, Relation):
        return False
    return all(len(atoms) == 1 and not atoms[0].depth for atoms, _ in condition.poly.terms)


def _is_equation(guard: Guard) -> bool:
    return guard._condition.op == "=="


def _cost(guard: Guard) -> tuple[int, ...]:
    return cost(guard._condition)


def _total_cost(guards: list[Guard]) -> list[int]:
    return [sum(column) for column in zip(*map(_cost, guards), strict=True)]
