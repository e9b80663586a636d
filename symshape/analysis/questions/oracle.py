"""Questions about instances, and the oracle that puts them to the prover.

In a question about two instances, the locals of the second that it does not share are primed.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, combinations, product
from math import inf
from typing import NamedTuple

from symshape_solver import (
    FALSE,
    TRUE,
    ZERO,
    Budget,
    Condition,
    Effort,
    Facts,
    Outcome,
    Point,
    Poly,
    Reasoner,
    Relation,
    StageName,
    admissible_point,
    all_of,
    compare,
    complexity,
    conjuncts,
    implies,
    is_linear,
    satisfy,
    smallest_point,
    substitute,
    substitute_in,
    symbol,
    zero,
)

from ...errors import ContradictionError
from ...ir.buffer import Buf
from ...ir.kernel import Kernel
from ..trace.sites import LOCAL_PREFIX, Loaded, Program, Site, counter_name
from ..trace.tracer import trace
from .delinearise import Delineariser
from .samples import Samples

PRIME = "'"
_POINTS_KEPT = 6
_ROOM = 24
_FACTS_PRUNED = 16
_IMPOSSIBLE = Outcome("unsat", StageName.NORMAL_FORM)
_UNASKED = Outcome("unknown", StageName.NORMAL_FORM)


class Conflict(NamedTuple):
    """`first`, and later `second`, touch one element within one iteration of `shared` loops."""

    first: Site
    second: Site
    shared: int
    question: Condition
    gap: Poly | None  # the iterations between them in the next loop, if that carries it
    order: str | None = None  # how that compares with 0: `!=` if a barrier puts the first ahead


class Oracle:
    """A kernel's program and facts. It remembers what it was asked, and the points it found.

    No two elements of a `distinct` buffer are equal, and those of an `ascending` one never fall.
    """

    distinct: Collection[Buf] = ()
    ascending: Collection[Buf] = ()

    def __init__(self, kernel: Kernel, budget: Budget) -> None:
        self.kernel = kernel = kernel._as_edited()
        # The parameters exist before the kernel runs. An allocation's size is a requirement.
        sizes = (dim._poly for buf in kernel.buffers for dim in buf.dims)
        nonnegative = dict.fromkeys(compare(size, ">=", 0) for size in dict.fromkeys(sizes))
        self._prepare(trace(kernel), kernel.env._current().assuming(nonnegative), budget)

    def _prepare(self, program: Program, given: Facts, budget: Budget) -> None:
        self.program, self.given, self.budget = program, given, budget
        if admissible_point(self.given, budget).status == "unsat":
            raise ContradictionError(
                "no sizes satisfy the assumptions and give each buffer a shape"
            )
        self.depths = {counter_name(loop.depth): loop.depth for loop in self.program.loops}
        # Counters come first, so that the search fits the sizes to them.
        ranges = {name + mark: (0, inf) for name in sorted(self.depths) for mark in ("", PRIME)}
        self.depths.update((name, u.depth) for name, u in self.program.unknowns.items())
        self._counters = list(ranges)
        self.symbols = list(given.ranges)
        sizes_box, conditions = _as_ranges(self.given)
        self.facts = Facts({**ranges, **sizes_box})
        for condition in sorted(conditions, key=complexity):  # most buffers' sizes say nothing new
            if not self.facts.is_evident(condition) and not self._follows(condition):
                self.facts = self.facts.assuming((condition,))
        self._answers: dict[Condition, Outcome] = {}
        self._points: list[Point] = []
        self._renamed: dict[tuple[Poly | Condition, int], Poly | Condition] = {}
        self._paths: dict[Site, tuple[Condition, ...]] = {}
        self._shapes: dict[Site, int] = {}
        self._shape_numbers: dict[object, int] = {}
        self._meetings: dict[object, tuple[Condition, Poly | None]] = {}
        self._on_path: dict[tuple[Condition, ...], Facts] = {}
        self.digits = Delineariser(self.implies)
        self._sure_digits = Delineariser(self._implies_at_any_cost)

    def _follows(self, condition: Condition) -> bool:
        is_few = len(self.facts.conditions) < _FACTS_PRUNED
        return is_few and self.facts.reasoner(self.budget).proves(condition)

    def primes(self, symbols: Iterable[str], shared: int) -> dict[str, Poly]:
        return {name: symbol(name + PRIME) for name in symbols if self.depths.get(name, 0) > shared}

    def second(self, value: Poly, shared: int) -> Poly:
        """As the second instance has it."""
        found = self._renamed.get((value, shared))
        if found is None:
            found = self._renamed[value, shared] = substitute(
                value, self.primes(value.symbols, shared)
            )
        return found  # type: ignore[return-value]

    def second_if(self, condition: Condition, shared: int) -> Condition:
        found = self._renamed.get((condition, shared))
        if found is None:
            primes = self.primes(condition.symbols, shared)
            found = substitute_in(condition, primes) if primes else condition
            self._renamed[condition, shared] = found
        return found  # type: ignore[return-value]

    def path(self, site: Site) -> tuple[Condition, ...]:
        """Its path, with the `or` of a loop's two directions settled where the ranges can."""
        if site not in self._paths:
            path: list[Condition] = []
            for condition in site.path:
                if condition.op == "or":
                    ranges = self.posed(condition, 0)[0].ranges
                    condition = Reasoner.over(ranges, self.budget).reduced(condition)
                path += conjuncts(condition)
            self._paths[site] = tuple(
                [c for c in path if c.op != "!=" or not self.facts.is_evident(c)]
            )
        return self._paths[site]

    def conflict(
        self, first: Site, second: Site, shared: int, order: str | None
    ) -> Conflict | None:
        """`order` compares their counters in the next loop, or is None if that is not common.

        The result is None where the normal form alone rules it out.
        """
        phases = None
        if order and first.loops[shared].in_step and isinstance(first.target, Buf):
            phases = first.phase, second.phase
        key = (self._shape(first), self._shape(second), shared, order, phases)
        if key not in self._meetings:  # a `+=` alone is three such pairs
            self._meetings[key] = self._meeting(first, second, shared, order, phases)
        question, gap = self._meetings[key]
        return None if question is FALSE else Conflict(first, second, shared, question, gap, order)

    def _shape(self, site: Site) -> int:
        """A number that the sites with the same path and element share."""
        if site not in self._shapes:
            alike = self._shape_numbers
            self._shapes[site] = alike.setdefault((self.path(site), site.element), len(alike))
        return self._shapes[site]

    def _meeting(
        self,
        first: Site,
        second: Site,
        shared: int,
        order: str | None,
        phases: tuple[Poly, Poly] | None,
    ) -> tuple[Condition, Poly | None]:
        gap, parts = None, []
        if order:
            counter = first.loops[shared].counter
            gap = self.second(counter, shared) - counter
        paths = self.path(first), self.path(second)
        pairs = zip(first.element or (), second.element or (), strict=False)
        digits = [d for a, b in pairs for d in self.digits.equal_digits(a, paths[0], b, paths[1])]
        for mine, theirs in digits:
            same = compare(mine, "==", self.second(theirs, shared))
            if gap is not None and isinstance(same, Relation) and same.poly.terms == gap.terms:
                gap = Poly((), -same.poly.constant)  # as in A[i] and A[i - 1]
            parts.append(same)
        if phases:
            relation = "<" if order == "!=" else "=="
            parts.append(compare(phases[0], relation, self.second(phases[1], shared)))
        if gap is not None and order:
            parts.insert(0, compare(gap, order, 0))
        if FALSE in parts:
            return FALSE, None
        later = [self.second_if(condition, shared) for condition in paths[1]]
        # An equation that only renames a counter goes first, so that the rest is learned once.
        renaming = [part for part in parts if part.op == "==" and len(part.poly.terms) <= 2]
        question = all_of((*renaming, *paths[0], *later, *parts))
        worth_trying = order and not self.budget.spent and not is_linear((question,))
        if worth_trying and self.apart(first, second, shared, cheaply=True):
            return FALSE, None
        return question, gap

    def apart(self, first: Site, second: Site, shared: int, *, cheaply: bool = False) -> bool:
        """True proves that an element is touched in only one iteration of the next loop."""
        digits, paths = (
            self.digits if cheaply else self._sure_digits,
            (self.path(first), self.path(second)),
        )
        pairs = zip(first.element or (), second.element or (), strict=False)
        split = (d for a, b in pairs for d in digits.equal_digits(a, paths[0], b, paths[1]))
        equal = (mine for mine, theirs in split if mine == theirs)
        common = {name for name in self.facts.ranges if self.depths.get(name, 0) <= shared}
        return digits.determines(equal, paths, common, counter_name(shared + 1))

    def ask(self, question: Condition, shared: int = 0, *, cheaply: bool = False) -> Outcome:
        """Whether it can hold. An `unknown` from asking `cheaply` is not final."""
        if question is FALSE:
            return _IMPOSSIBLE
        facts, question = self.posed(question, shared)
        outcome = self._answers.get(question)
        if outcome is None and facts is self.facts:
            point = next((point for point in self._points if question.evaluate(point)), None)
            outcome = None if point is None else Outcome("sat", StageName.WITNESS, point)
        if self.budget.spent:
            return outcome or _UNASKED
        tried = outcome is not None and outcome.status == "unknown" and not outcome.by.uses_z3
        if outcome is None or (tried and not cheaply):
            effort = Effort.SEARCH if cheaply else Effort.Z3 if tried else Effort.SEARCH | Effort.Z3
            outcome = self._answers[question] = satisfy(
                facts, question, self.budget, effort, small=False
            )
            if outcome.point is not None and facts is self.facts:
                self._points = [outcome.point, *self._points[: _POINTS_KEPT - 1]]
        return outcome

    def evidently(self, premises: Sequence[Condition], claim: Condition) -> bool:
        """By intervals, or because one premise says as much, as `i < n` does of `i - 1 < n`."""
        if claim is TRUE or claim in premises or self.facts.is_evident(claim):
            return True
        return isinstance(claim, Relation) and any(
            isinstance(premise, Relation)
            and premise.op == claim.op == ">="
            and self.facts.interval(claim.poly - premise.poly)[0] >= 0
            for premise in reversed(premises)
        )

    def implies(self, premises: Sequence[Condition], claim: Condition) -> bool:
        """True is a proof, from the cheap stages."""
        if self.evidently(premises, claim):
            return True
        question = all_of((*premises, ~claim))
        if question is FALSE or self.unknowns_in(question, 0) or is_linear((question,)):
            return self.ask(question, cheaply=True).status == "unsat"
        if any(question.evaluate(point) for point in self._points):
            return False
        path = tuple(premises)
        if not all(claim.evaluate(point) for points in self.samples.on(path) for point in points):
            return False
        if path not in self._on_path:
            self._on_path[path] = self.facts.assuming(path)
        if self._on_path[path].reasoner(self.budget).proves(claim):
            return True
        return self.ask(question, cheaply=True).status == "unsat"

    def _implies_at_any_cost(self, premises: Sequence[Condition], claim: Condition) -> bool:
        return (
            self.implies(premises, claim) or self.ask(all_of((*premises, ~claim))).status == "unsat"
        )

    @cached_property
    def samples(self) -> Samples:
        least = smallest_point(self.facts, self.budget).point
        counters = sorted(
            (n for n in self._counters if n in self.depths), key=self.depths.__getitem__
        )
        return Samples(self.facts, least, self.symbols, counters)

    def sampled(self, sites: Sequence[Site], shared: int, question: Condition) -> Point | None:
        """An answer among the samples of one site, or among those of two that touch one element."""
        parts = (question, *(index for site in sites for index in site.element or ()))
        if self.budget.spent or any(self.unknowns_in(part, shared) for part in parts):
            return None
        first, *second = (self.samples.on(self.path(site)) for site in sites)
        candidates = chain.from_iterable(first)
        if second:
            candidates = chain.from_iterable(map(partial(self._met, sites), first, second[0]))
        return next(filter(question.evaluate, candidates), None)

    def _met(self, sites: Sequence[Site], *samples: list[Point]) -> Iterator[Point]:
        first, second = (
            [(tuple(index.evaluate(point) for index in site.element or ()), point) for point in own]
            for site, own in zip(sites, samples, strict=True)
        )
        for (mine, a), (theirs, b) in product(first, second):
            if mine == theirs:
                primed = {name + PRIME: b[name] for name in self.samples.counters}
                yield Point(self.facts.values_at(a) | primed)

    def example(self, conflict: Conflict, gap: int) -> Point | None:
        """A quick guess at a roomy point where the conflict happens, if it is right."""
        if self._roomy is None or self.unknowns_in(conflict.question, conflict.shared):
            return None
        values = dict(self._roomy)
        if conflict.gap is not None:
            values[counter_name(conflict.shared + 1) + PRIME] += gap
        for part in conjuncts(conflict.question):
            if part.op == "==" and (miss := part.poly.evaluate(Point(values))):
                for (atom, *others), c in reversed(part.poly.terms):
                    if atom.startswith(LOCAL_PREFIX) and not others and miss % c == 0:
                        values[atom] -= miss // c
                        break
        point = Point(values)
        counted = min(values[name] for name in self._counters) >= 0
        return point if counted and conflict.question.evaluate(point) else None

    @cached_property
    def _roomy(self) -> dict[str, int] | None:
        """Admissible sizes, large where they may be, and counters well inside their loops."""
        ranges = self.facts.ranges
        wishes = [compare(symbol(n), ">=", _ROOM) for n in self.symbols if ranges[n][1] >= _ROOM]
        point = satisfy(self.facts, all_of(wishes), self.budget, Effort.SEARCH).point
        if point is None or not self._counters:
            return None
        inside = {
            name: max(2, 8 - 2 * self.depths[name.removesuffix(PRIME)]) for name in self._counters
        }
        return self.facts.values_at(point) | inside

    def posed(
        self, question: Condition, shared: int, about: Poly = ZERO
    ) -> tuple[Facts, Condition]:
        """With its unknowns declared, and tied together where they are loads of one element."""
        names = self.unknowns_in(question, shared, about)
        if not names:
            return self.facts, question
        unknowns = self.program.unknowns
        facts = self.facts.declaring({n: unknowns[n.removesuffix(PRIME)].span for n in names})
        return facts, all_of((question, *self._congruences(names, shared)))

    def unknowns_in(self, question: Condition | Poly, shared: int, about: Poly = ZERO) -> list[str]:
        """Those inside their indices too."""
        if not self.program.unknowns:
            return []
        found: dict[str, None] = {}
        pending = list(question.symbols | about.symbols)
        while pending:
            name = pending.pop()
            if name not in found and name.removesuffix(PRIME) in self.program.unknowns:
                found[name] = None
                if loaded := self.loaded(name, shared):
                    pending += [inner for index in loaded.indices for inner in index.symbols]
        return sorted(found)

    def loaded(self, name: str, shared: int) -> Loaded | None:
        """The load that an unknown stands for, as its own instance has it."""
        loaded = self.program.unknowns[name.removesuffix(PRIME)].loaded
        if loaded is None or not name.endswith(PRIME):
            return loaded
        element, indices = (
            tuple(self.second(poly, shared) for poly in polys)
            for polys in (loaded.element, loaded.indices)
        )
        return Loaded(loaded.buf, loaded.version, element, indices, loaded.stable_depth)

    def _congruences(self, names: list[str], shared: int) -> Iterator[Condition]:
        loads = [(name, loaded) for name in names if (loaded := self.loaded(name, shared))]
        for (x, a), (y, b) in combinations(loads, 2):
            one_instance = x.endswith(PRIME) == y.endswith(PRIME)
            if (a.buf, a.version) == (b.buf, b.version) and (
                one_instance or a.stable_depth <= shared
            ):
                same = all_of(zero(i - j) for i, j in zip(a.element, b.element, strict=True))
                equal = zero(symbol(x) - symbol(y))
                yield implies(same, equal)
                if a.buf in self.distinct:
                    yield implies(equal, same)
                for op in ("<=", ">=") if a.buf in self.ascending else ():
                    in_order = compare(a.element[0], op, b.element[0])
                    yield implies(in_order, compare(symbol(x), op, symbol(y)))


def _as_ranges(facts: Facts) -> tuple[dict[str, tuple[float, float]], list[Condition]]:
    """Move what the conditions say of single symbols into the ranges, where it is cheapest."""
    ranges = dict(facts.ranges)
    others = []
    for part in (part for condition in facts.conditions for part in conjuncts(condition)):
        atom = part.poly.lone_atom if isinstance(part, Relation) and part.op == ">=" else None
        if atom is None or atom.depth:
            others.append(part)
            continue
        assert isinstance(part, Relation)
        (low, high), end = ranges[atom], part.poly.constant
        ranges[atom] = (
            (max(low, -end), high) if part.poly.terms[0][1] > 0 else (low, min(high, end))
        )
    return ranges, others
