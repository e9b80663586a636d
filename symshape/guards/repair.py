"""Narrower ranges, or multiples, on which a failing condition is proved to hold.

Start from one point where it holds. Then widen one symbol at a time, as far as a proof allows,
with each step that the condition's divisors suggest, and keep the step that admits most values.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from itertools import permutations
from math import inf, lcm
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import EVERYTHING, Budget, Condition, End, Facts, Interval, all_of, compare

_MAX_STEPS = 8
_FAR = 2**40  # where the search for the end of an open range gives up
_PROOF_MS = 200


class Progression(NamedTuple):
    """Its values are `step*k + offset`, for k in `first..last`. An open end is infinite."""

    first: End
    last: End
    step: int = 1
    offset: int = 0

    @property
    def low(self) -> End:
        return self.step * self.first + self.offset

    @property
    def high(self) -> End:
        return self.step * self.last + self.offset

    @property
    def size(self) -> End:
        return (min(self.high, _FAR) - max(self.low, -_FAR)) // self.step + 1

    def as_condition(self, name: str) -> str:
        if self.first == self.last:
            return f"{name} == {self.low}"
        span = self.low, self.high
        parts = [] if span == EVERYTHING else [show_range(name, *span)]
        if self.step > 1:
            parts.append(f"{name} % {self.step} == {self.offset}")
        return " and ".join(parts)

    def as_dim(self, name: str) -> str:
        """Write the `torch.export.Dim` that declares it."""
        if self.first == self.last:
            return "Dim.STATIC"
        ends = f"min={self.first}" if self.last == inf else f"min={self.first}, max={self.last}"
        if self.step == 1:
            return f"Dim({name!r}, {ends})"
        multiple = f"{self.step}*Dim({name + '_k'!r}, {ends})"
        return f"{multiple} + {self.offset}" if self.offset else multiple


def show_range(name: str, low: End, high: End) -> str:
    if high == inf:
        return f"{name} is any integer" if low == -inf else f"{name} >= {low}"
    return f"{name} <= {high}" if low == -inf else f"{low} <= {name} <= {high}"


def narrowed(
    facts: Facts, goal: Condition, names: Sequence[str], anchor: Mapping[str, int], budget: Budget
) -> dict[str, Progression] | None:
    """Find values for some of `names`, the anchor's among them, on which the goal must hold."""
    names = [name for name in names if name in goal.symbols]
    box = {name: Progression(anchor[name], anchor[name]) for name in names}
    point = solver.Point(anchor)
    if not all_of((*facts.conditions, goal)).evaluate(point):
        return None
    if not _holds(facts, goal, box, anchor, budget):
        return None
    for name in names:
        part = all_of(each for each in solver.conjuncts(goal) if name in each.symbols)

        def holds(values: Progression, name: str = name, part: Condition = part) -> bool:
            return _holds(facts, part, {**box, name: values}, anchor, budget)

        for step in _steps(part, name):
            whole = _all_values(facts.ranges[name], step, anchor[name] % step)
            if whole.size > box[name].size:
                widest = _widest(whole, anchor[name] // step, holds)
                box[name] = max(box[name], widest, key=lambda values: values.size)
    return {n: values for n, values in box.items() if values != Progression(*facts.ranges[n])}


def plainer(facts: Facts, condition: Condition, budget: Budget) -> Condition:
    """Find an equivalent condition that reads better: `min(a, b) == a` is `a <= b`."""
    condition = solver.simplify_condition(facts, condition, budget, cheaply=True)
    for atom in solver.compounds_in((condition,)):
        for a, b in permutations(atom.operands, 2) if isinstance(atom, solver.Maximum) else ():
            for order in (compare(a, ">=", b), compare(a, ">", b)):
                same = all_of((solver.implies(order, condition), solver.implies(condition, order)))
                if solver.entails(facts, same, budget, cheaply=True):
                    return order
    return condition


def _all_values(span: Interval, step: int, offset: int) -> Progression:
    low, high = span
    first = low if low == -inf else -((offset - low) // step)
    return Progression(first, high if high == inf else (high - offset) // step, step, offset)


def _steps(goal: Condition, name: str) -> list[int]:
    divisors = {
        atom.divisor.constant
        for atom in solver.compounds_in((goal,))
        if isinstance(atom, solver.Quotient) and name in atom.symbols and not atom.divisor.terms
    }
    return sorted({1, *sorted(divisors)[-_MAX_STEPS:], lcm(*divisors)})


def _widest(whole: Progression, at: int, holds: Callable[[Progression], bool]) -> Progression:
    last = _farthest(at, whole.last, lambda end: holds(whole._replace(first=at, last=end)))
    first = -_farthest(-at, -whole.first, lambda end: holds(whole._replace(first=-end, last=last)))
    return whole._replace(first=first, last=last)


def _farthest(start: int, limit: End, holds: Callable[[End], bool]) -> End:
    """Gallop and then bisect, since most failures are near."""
    if start == limit or holds(limit):
        return limit
    good, bad, stride = start, int(min(limit, start + _FAR)), 1
    while good + stride < bad and holds(good + stride):
        good, stride = good + stride, stride * 2
    untried = range(good + 1, min(bad, good + stride))
    return good + bisect_left(untried, True, key=lambda end: not holds(end))


def _holds(
    facts: Facts,
    goal: Condition,
    box: Mapping[str, Progression],
    anchor: Mapping[str, int],
    budget: Budget,
) -> bool:
    """Each symbol of the box stands for its own k, so that the normal form sees the multiples."""
    if budget.spent:
        return False
    values = {n: solver.symbol(n) * p.step + p.offset for n, p in box.items() if p.step > 1}
    ranges = {**facts.ranges, **{n: (p.first, p.last) for n, p in box.items()}}
    hints = {n: anchor[n] // box[n].step if n in box else anchor[n] for n in ranges}
    inside = Facts(ranges, hints).assuming(
        solver.substitute_in(c, values) for c in facts.conditions
    )
    return solver.entails(
        inside, solver.substitute_in(goal, values), Budget(min(_PROOF_MS, budget.left_ms))
    )
