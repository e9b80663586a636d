"""The quick first steps of minimising, which leave few guards for the prover to look at.

Most of a model's guards say only that some size is not 0 or 1. `n//4 != 0` and `n//4 != 1` become
`n >= 8`, and that in turn implies `3*(n//4)*(n//2) > 1`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf

import symshape_solver as solver
from symshape_solver import Budget, Condition, Facts, Point, Reasoner, compare

from .guard import Guard, SourceLine

_MAX_VALUES_TRIED = 130

_Lines = dict[Condition, dict[SourceLine, None]]  # each conjunct, with the lines that asked for it


def thinned(facts: Facts, guards: Sequence[Guard], budget: Budget) -> list[Guard]:
    """Return conjuncts that accept the same points, each simplified by the facts alone."""
    parts: _Lines = defaultdict(dict)
    for guard in guards:
        for part in solver.conjuncts(guard._passes):
            parts[part].update(dict.fromkeys(guard.sources))
    parts = _with_lower_bounds(facts, parts, budget)
    unproved = _unproved(facts, list(parts), budget)
    pieces: _Lines = defaultdict(dict)
    for part in filter(unproved.__contains__, parts):
        simpler = solver.simplify_condition(facts, part, budget, cheaply=True)
        for piece in solver.conjuncts(simpler):
            pieces[piece].update(parts[part])
    return [Guard(piece, tuple(lines)) for piece, lines in pieces.items()]


def cost(condition: Condition) -> tuple[int, ...]:
    """The number of comparisons counts most. At a tie, `==` is the plainest and `!=` the least."""
    ops = [relation.op for relation in solver.relations(condition)]
    return len(ops), *solver.complexity(condition), ops.count("!="), ops.count(">=")


def _unproved(facts: Facts, parts: list[Condition], budget: Budget) -> set[Condition]:
    """Keep the parts that the bounds do not prove from the simpler ones that were kept."""
    known, kept = facts.reasoner(budget), set(parts)
    unlearned: list[Condition] = []  # They wait until a part shares a symbol with one of them.
    their_symbols: set[str] = set()
    for part in sorted(parts, key=cost):
        if budget.spent:
            break
        if not their_symbols.isdisjoint(part.symbols):
            known, unlearned, their_symbols = known.assuming(unlearned), [], set()
        if known.proves(part):
            kept.remove(part)
        else:
            unlearned.append(part)
            their_symbols |= part.symbols
    return kept


def _with_lower_bounds(facts: Facts, parts: _Lines, budget: Budget) -> _Lines:
    """Find each symbol's least value, and put one bound in place of the parts that it implies."""
    own: dict[str, list[Condition]] = defaultdict(list)
    for part in parts:
        if len(part.symbols) == 1:
            own[min(part.symbols)].append(part)
    ranges = dict(facts.ranges)
    for name, conditions in own.items():
        if (least := _least_value(name, ranges[name], conditions, budget)) is not None:
            ranges[name] = least, ranges[name][1]
    narrowed = Reasoner.over(ranges, budget)
    implied = {part for part in parts if narrowed.is_evident(part)}
    bounds: _Lines = {}
    for name, conditions in own.items():
        if ranges[name] != facts.ranges[name]:
            rejected = range(int(ranges[name][0]) - 1, int(facts.ranges[name][0]) - 1, -1)
            bounds.update(_lower_bound(name, rejected, conditions, implied, parts))
    new = {bound: lines for bound, lines in bounds.items() if bound not in parts}
    return new | {part: parts[part] for part in parts if part in bounds or part not in implied}


def _least_value(
    name: str, span: solver.Interval, conditions: list[Condition], budget: Budget
) -> int | None:
    """Try each value in turn. That proves that the conditions reject all the lower ones."""
    if span[0] == -inf:
        return None
    for value in range(int(span[0]), int(min(span[1] + 1, span[0] + _MAX_VALUES_TRIED))):
        if budget.spent:
            break
        if _first_failure(conditions, name, value) is None:
            return value
    return None


def _lower_bound(
    name: str, rejected: range, conditions: list[Condition], implied: set[Condition], parts: _Lines
) -> Iterator[tuple[Condition, dict[SourceLine, None]]]:
    """Yield a bound that rejects all that the implied parts did. `rejected` runs downward."""
    dropped = [condition for condition in conditions if condition in implied]
    failing = (value for value in rejected if _first_failure(dropped, name, value) is not None)
    if (highest := next(failing, None)) is None:
        return
    if (stated := compare(solver.symbol(name), ">", highest)) in parts:
        yield stated, parts[stated]
        return
    blamed: list[Condition] = []
    for value in rejected if any(parts[condition] for condition in conditions) else ():
        failure = _first_failure([*blamed, *conditions], name, value)
        if failure is not None and failure not in blamed:
            blamed.append(failure)
    lines = [line for part in conditions if part in blamed for line in parts[part]]
    yield compare(solver.symbol(name), ">", rejected[0]), dict.fromkeys(lines)


def _first_failure(conditions: list[Condition], name: str, value: int) -> Condition | None:
    point = Point({name: value})
    return next((each for each in conditions if solver.truth_at(each, point) is False), None)
