"""The analyser poses questions about a program's instances, and puts them to the prover.

A question is a condition on sizes and locals, and an answer is a point at which it holds.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from math import inf
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import FALSE, Condition, Effort, Facts, Outcome, Poly, all_of, compare

from ...errors import ContradictionError
from ...ir.buffer import Buf
from ...ir.kernel import Kernel
from ..trace.sites import Program, Site, counter_name
from ..trace.tracer import trace
from .delinearise import Delineariser, Path
from .fixed_strides import FixedStrides
from .instances import PRIME, Instances
from .samples import Samples

_POINTS_KEPT = 6
_FACTS_PRUNED = 16
_IMPOSSIBLE = Outcome("unsat", solver.StageName.NORMAL_FORM)
_UNASKED = Outcome("unknown", solver.StageName.NORMAL_FORM)


class Conflict(NamedTuple):
    """`first`, and later `second`, touch one element within one iteration of `shared` loops."""

    first: Site
    second: Site
    shared: int
    question: Condition
    gap: Poly | None  # the iterations between them in the next loop, if that carries it
    order: str | None  # how that compares with 0: `!=` if a barrier puts the first ahead


class Analyser(Instances):
    """It remembers what it was asked, and the points that it found.

    `given` has the facts about the sizes. `facts` says the same, and declares the counters too.
    """

    def __init__(self, program: Program, given: Facts, budget: solver.Budget) -> None:
        super().__init__(program)
        self.given, self.budget, self.symbols = given, budget, list(given.ranges)
        if solver.admissible_point(given, budget).status == "unsat":
            raise ContradictionError(
                "no sizes satisfy the assumptions and give each buffer a shape"
            )
        # Counters come first, so that the search fits the sizes to them.
        ranges = {name + mark: (0, inf) for name in sorted(self.counters) for mark in ("", PRIME)}
        sizes_box, conditions = _as_ranges(given)
        self.facts = Facts({**ranges, **sizes_box})
        for condition in sorted(
            conditions, key=solver.complexity
        ):  # most buffers' sizes say nothing new
            budget.step("tracing")
            if not self.facts.is_evident(condition) and not self._follows(condition):
                self.facts = self.facts.assuming((condition,))
        self._answers: dict[Condition, Outcome] = {}
        self._contradictory: dict[Condition, bool] = {}
        self._points: list[solver.Point] = []
        self._meetings: dict[object, tuple[Condition, Poly | None]] = {}
        self._shapes: dict[object, int] = {}
        self.path, self._shape = cache(self._settled_path), cache(self._shape_number)
        self._facts_on = cache(self.facts.assuming)
        self.samples = Samples(self)
        self.digits = Delineariser(self.implies)
        self._thorough_digits = Delineariser(self._implies_at_any_cost)

    def _follows(self, condition: Condition) -> bool:
        is_few = len(self.facts.conditions) < _FACTS_PRUNED
        return is_few and self.facts.reasoner(self.budget).proves(condition)

    def renew_budget(self) -> None:
        self.budget = solver.Budget(self.budget.timeout_ms, patient=True)

    def _settled_path(self, site: Site) -> Path:
        """Return the path, with the `or` of a loop's two directions settled if the ranges can."""
        path: list[Condition] = []
        for condition in site.path:
            if condition.op == "or":
                ranges = self.posed(condition, 0)[0].ranges
                condition = solver.Reasoner.over(ranges, self.budget).reduced(condition)
            path += solver.conjuncts(condition)
        return tuple([c for c in path if c.op != "!=" or not self.facts.is_evident(c)])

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

    def _shape_number(self, site: Site) -> int:
        """Return a number that the sites with the same path and element share."""
        return self._shapes.setdefault((self.path(site), site.element), len(self._shapes))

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
        for mine, theirs in self._digit_pairs(self.digits, first, second):
            same = compare(mine, "==", self.second(theirs, shared))
            if (
                gap is not None
                and isinstance(same, solver.Relation)
                and same.poly.terms == gap.terms
            ):
                gap = Poly((), -same.poly.constant)  # as in A[i] and A[i - 1]
            parts.append(same)
        if phases:
            relation = "<" if order == "!=" else "=="
            parts.append(compare(phases[0], relation, self.second(phases[1], shared)))
        if gap is not None and order:
            parts.insert(0, compare(gap, order, 0))
        if FALSE in parts:
            return FALSE, None
        later = [self.second(condition, shared) for condition in paths[1]]
        # An equation that only renames a counter goes first, so that the rest is learned once.
        renaming = [part for part in parts if part.op == "==" and len(part.poly.terms) <= 2]
        question = all_of((*renaming, *paths[0], *later, *parts))
        worth_trying = order and not self.budget.spent and not solver.is_linear((question,))
        carrier = counter_name(shared + 1)
        if worth_trying and self.agree_on(carrier, first, second, shared, cheaply=True):
            return FALSE, None
        return question, gap

    def _digit_pairs(
        self, digits: Delineariser, first: Site, second: Site
    ) -> Iterator[tuple[Poly, Poly]]:
        pairs = zip(first.element or (), second.element or (), strict=False)
        path, other_path = self.path(first), self.path(second)
        if first.place and second.place and (addresses := next(pairs, None)):
            # An offset hides the digits, so both addresses count from the start of one view.
            (a, b), origins = addresses, (first.place.offset._poly, second.place.offset._poly)
            splits = (digits.equal_digits(a - at, path, b - at, other_path) for at in origins)
            yield from max(splits, key=len)
        for a, b in pairs:
            yield from digits.equal_digits(a, path, b, other_path)

    def agree_on(
        self, counter: str, first: Site, second: Site, shared: int, *, cheaply: bool = False
    ) -> bool:
        """True proves that two instances which touch one element have this counter in common."""
        digits = self.digits if cheaply else self._thorough_digits
        equal = (a for a, b in self._digit_pairs(digits, first, second) if a == b)
        common = {name for name in self.facts.ranges if self.depths.get(name, 0) <= shared}
        return digits.determines(equal, (self.path(first), self.path(second)), common, counter)

    def ask(
        self, question: Condition, shared: int = 0, *, cheaply: bool = False, unlikely: bool = False
    ) -> Outcome:
        """Tell whether it can hold. An `unknown` from asking `cheaply` is not final.

        For one that is `unlikely` to, fewer points are tried before the proofs are.
        """
        if question is FALSE:
            return _IMPOSSIBLE
        facts, question = self.posed(question, shared)
        outcome = self._answers.get(question)
        if outcome is None and facts is self.facts:
            point = next((point for point in self._points if question.evaluate(point)), None)
            outcome = None if point is None else Outcome("sat", solver.StageName.WITNESS, point)
        if self.budget.spent:
            return outcome or _UNASKED
        tried = outcome is not None and outcome.status == "unknown" and not outcome.by.uses_z3
        if outcome is None or (tried and not cheaply):
            effort = Effort.SEARCH if cheaply else Effort.Z3 if tried else Effort.SEARCH | Effort.Z3
            outcome = None if tried else self._by_linear_questions(facts, question, unlikely)
            outcome = outcome or solver.satisfy(facts, question, self.budget, effort, small=False)
            self._answers[question] = outcome
            if outcome.point is not None and facts is self.facts:
                self._points = [outcome.point, *self._points[: _POINTS_KEPT - 1]]
        return outcome

    def is_ruled_out(self, question: Condition, shared: int) -> bool:
        """True is a quick proof: an earlier answer, or that its linear parts cannot all hold."""
        facts, question = self.posed(question, shared)
        known = self._answers.get(question)
        return known.status == "unsat" if known else self._fails_linearly(facts, question)

    def _fails_linearly(self, facts: Facts, question: Condition) -> bool:
        parts = all_of(part for part in solver.conjuncts(question) if solver.is_linear((part,)))
        if self.budget.spent or parts is solver.TRUE:
            return False
        if parts not in self._contradictory:
            ranges = Facts({name: facts.ranges[name] for name in sorted(parts.symbols)})
            outcome = solver.satisfy(ranges, parts, self.budget, Effort.SEARCH, small=False)
            self._contradictory[parts] = outcome.status == "unsat"
        return self._contradictory[parts]

    def _by_linear_questions(
        self, facts: Facts, question: Condition, unlikely: bool
    ) -> Outcome | None:
        """Leave out the products to rule it out, or else fix them to find an answer."""
        if solver.is_linear((question,)):
            return None
        if self._fails_linearly(facts, question):
            return Outcome("unsat", solver.StageName.ELIMINATION)
        point = FixedStrides(facts, question, self.budget).anywhere(tries=2 if unlikely else None)
        return None if point is None else Outcome("sat", solver.StageName.WITNESS, point)

    def evidently(self, premises: Sequence[Condition], claim: Condition) -> bool:
        """Prove it by intervals, or by a premise that says as much, as `i < n` does of `i <= n`."""
        if claim is solver.TRUE or claim in premises or self.facts.is_evident(claim):
            return True
        return claim.op == ">=" and any(
            premise.op == ">=" and self.facts.interval(claim.poly - premise.poly)[0] >= 0
            for premise in reversed(premises)
        )

    def implies(self, premises: Sequence[Condition], claim: Condition) -> bool:
        """True is a proof, from the cheap stages."""
        self.budget.step("proving")
        if self.evidently(premises, claim):
            return True
        question = all_of((*premises, ~claim))
        if question is FALSE or self.unknowns_in(0, question) or solver.is_linear((question,)):
            return self.ask(question, cheaply=True, unlikely=True).status == "unsat"
        if any(question.evaluate(point) for point in self._points):
            return False
        path = tuple(premises)
        if not all(claim.evaluate(point) for points in self.samples.on(path) for point in points):
            return False
        if self._facts_on(path).reasoner(self.budget).proves(claim):
            return True
        return self.ask(question, cheaply=True, unlikely=True).status == "unsat"

    def _implies_at_any_cost(self, premises: Sequence[Condition], claim: Condition) -> bool:
        question = all_of((*premises, ~claim))
        return self.implies(premises, claim) or self.ask(question).status == "unsat"

    def posed(
        self, question: Condition, shared: int, about: Poly = solver.ZERO
    ) -> tuple[Facts, Condition]:
        """Declare its unknowns, and tie together those that are loads of one element."""
        names = self.unknowns_in(shared, question, about)
        if not names:
            return self.facts, question
        unknowns = self.program.unknowns
        facts = self.facts.declaring({n: unknowns[n.removesuffix(PRIME)].span for n in names})
        return facts, all_of((question, *self.congruences(names, shared)))

    def to_smtlib(self, questions: Iterable[tuple[str, Condition, int]]) -> str:
        """Each question comes with what an answer would mean, and with its `shared` loops."""
        ranges, posed = dict(self.facts.ranges), []
        for meaning, question, shared in questions:
            self.budget.step("writing")
            facts, question = self.posed(question, shared)
            ranges.update(facts.ranges)
            posed.append((f"sat: {meaning}", question))
        return solver.questions_script(ranges, self.facts.conditions, posed)


class KernelAnalyser(Analyser):
    def __init__(self, kernel: Kernel, budget: solver.Budget) -> None:
        self.kernel = kernel = kernel._as_edited()
        # The parameters exist before the kernel runs. An allocation's size is a requirement.
        sizes = (dim._poly for buf in kernel.buffers for dim in buf.dims)
        nonnegative = dict.fromkeys(compare(size, ">=", 0) for size in dict.fromkeys(sizes))
        super().__init__(trace(kernel, budget), kernel.env._current().assuming(nonnegative), budget)


def _as_ranges(facts: Facts) -> tuple[dict[str, solver.Interval], list[Condition]]:
    """Move what the conditions say of single symbols into the ranges, where it is cheapest."""
    ranges = dict(facts.ranges)
    others = []
    for part in (part for condition in facts.conditions for part in solver.conjuncts(condition)):
        if part.op != ">=" or (atom := part.poly.lone_atom) is None or atom.depth:
            others.append(part)
            continue
        (low, high), end = ranges[atom], part.poly.constant
        is_lower = part.poly.terms[0][1] > 0
        ranges[atom] = (max(low, -end), high) if is_lower else (low, min(high, end))
    return ranges, others
