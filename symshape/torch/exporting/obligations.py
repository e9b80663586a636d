"""Sorts the decisions of a trace: those to trace both ways, to ask of inputs, and to prove."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import EVERYTHING, Budget, Condition, Facts, Point, all_of, compare

from ..expressions import value_at
from ..knowledge import interval
from ..origins import GuardKind
from .trace import Decision, Trace

MAX_ENUMERATED = 200_000
_MAX_ENUMERATED_BY_PYTORCH = 5_000


class Failure(NamedTuple):
    decision: Decision
    condition: Condition
    at: dict[str, int] | None  # None if it was neither proved nor refuted
    true_at: dict[str, int] | None = None  # if not at the example

    @property
    def is_users(self) -> bool:
        return self.decision.origin.is_users


@dataclass
class Obligations:
    """`facts` are the ranges, and what the program may ask of its inputs' sizes besides."""

    trace: Trace
    facts: Facts
    required: list[Condition] = field(default_factory=list)
    tentative: list[tuple[Decision, Condition]] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    checks: list[Decision] = field(default_factory=list)  # what is asked
    bound: set[str] = field(default_factory=set)  # the declared sizes, and those that they fix
    learnt: list[Condition] = field(default_factory=list)  # in `tentative`, but the program asks
    presumed: list[Condition] = field(default_factory=list)  # in `checks`, but after a branch
    shapes_vary: bool = False  # its program is right outside the region, but its shapes are not

    @cached_property
    def region(self) -> Condition:
        """The region is where the tentative answers were right."""
        return all_of(condition for _, condition in self.tentative)

    @property
    def goal(self) -> Condition:
        """A fix must make this true."""
        return all_of((*self.required, self.region))


def obligations(
    trace: Trace, *, strictly: bool = False, is_first: bool = True, presumes_ties: bool = True
) -> Obligations:
    """Each decision is judged by what came before it, since a branch may lead past a later check.

    `strictly` is for a trace that PyTorch refused: no equation may then be taken for a fact.
    Only the first trace may take 0 out of a range. If it `presumes_ties`, an operator that ties two
    unnamed sizes after a branch is taken to do so on the other side too.
    """
    sizes = trace.sizes
    conditions = [sizes.translator.passes(decision.expr) for decision in trace.decisions]
    found = Obligations(trace, facts_of(trace, conditions))
    path, bound = found.facts, set(sizes.declared)
    found.bound, bindings = _bindings(trace, conditions)
    branches: list[Condition] = []  # the user's, so far
    for decision, condition in zip(trace.decisions, conditions, strict=True):
        names, kind = sizes.names_in(decision.expr), decision.origin.kind
        is_branch = kind is GuardKind.BRANCH
        if decision.tentative and not (
            is_first and _only_refuses_empty(found, branches, decision, condition)
        ):
            if sizes.is_plain(condition):
                found.tentative.append((decision, condition))
                if is_branch:
                    branches.append(condition)
            elif _failure(trace, path, decision, condition):
                found.tentative.append((decision, _sufficient(trace, path, decision, condition)))
            continue
        is_tie = names <= sizes.declared and sizes.ties_unnamed(condition) and not strictly
        # What is asked of a size before it is tied to a declared one is asked of that one.
        is_early = names <= found.bound and not names <= bound and condition not in bindings
        is_early = is_early and _may_narrow(trace, decision, condition)
        if is_tie and (is_branch or (branches and (kind is GuardKind.CHECK or not presumes_ties))):
            found.tentative.append((decision, condition))
            found.learnt.append(condition)
            branches.append(condition)
        elif is_early or not _may_be_asked(trace, decision, condition, bound, strictly):
            known = path.assuming(bindings) if is_early else path
            if not (failure := _failure(trace, known, decision, condition)):
                continue
            found.failures.append(failure)
            found.required.append(_sufficient(trace, path, decision, condition))
        else:
            if is_tie and branches:
                found.presumed.append(condition)
            if names <= sizes.ranges.keys():  # the graph itself asserts what is about data
                found.checks.append(decision)
                found.facts = found.facts.assuming((condition,))
            if condition.op == "==" and len(names - bound) == 1 < len(names):
                bound |= names & sizes.ranges.keys()
        path = path.assuming((condition,))
    return found


def _bindings(trace: Trace, conditions: list[Condition]) -> tuple[set[str], list[Condition]]:
    """Find the sizes that equations tie to the declared ones, and those equations."""
    bound, equations = set(trace.sizes.declared), []
    for decision, condition in zip(trace.decisions, conditions, strict=True):
        names = trace.sizes.names_in(decision.expr)
        is_equation = condition.op == "==" and trace.sizes.is_plain(condition)
        if is_equation and not decision.tentative and len(names - bound) == 1 < len(names):
            bound |= names
            equations.append(condition)
    return bound, equations


def _may_narrow(trace: Trace, decision: Decision, condition: Condition) -> bool:
    """It is a guard, and neither the user's own check nor one more tie."""
    is_check = decision.origin.kind is GuardKind.CHECK
    return not (decision.tentative or is_check or trace.sizes.ties_unnamed(condition))


def facts_of(trace: Trace, conditions: list[Condition]) -> Facts:
    """Declare the sizes, and the other symbols of these conditions."""
    known = {
        size.name: interval(span) for size, span in trace.env.var_to_range.items() if span.is_int
    }
    names = frozenset().union(*[condition.symbols for condition in conditions])
    others = {n: known.get(n, EVERYTHING) for n in sorted(names - trace.sizes.ranges.keys())}
    return Facts(trace.sizes.ranges | others, trace.sizes.hints)


def _only_refuses_empty(
    found: Obligations, branches: list[Condition], decision: Decision, condition: Condition
) -> bool:
    """Recognise a check that only 0 breaks, where the user may have set no lower end.

    If the user's `branches` lead a 0 past the check, the model may well serve it.
    """
    if decision.origin.kind not in (GuardKind.CHECK, GuardKind.REQUIREMENT):
        return False
    open_below = found.trace.sizes.open_below & condition.symbols
    positive = found.facts.assuming(
        compare(solver.symbol(each), ">", 0) for each in sorted(open_below)
    )
    if not open_below or not solver.entails(positive, condition, Budget()):
        return False
    return not branches or not solver.entails(found.facts.assuming(branches), condition, Budget())


def _may_be_asked(
    trace: Trace, decision: Decision, condition: Condition, bound: set[str], strictly: bool
) -> bool:
    """The program may check a condition at run time if that breaks no declared range."""
    names = trace.sizes.names_in(decision.expr)
    if decision.tentative or not names <= trace.sizes.ranges.keys():  # it is about 0, or the data
        return True
    if strictly and (names <= bound or (condition.op == "==" and len(names) == 1)):
        return False
    # No `Dim` can say how two sizes are related, so the user's own check does.
    relates = decision.origin.kind is GuardKind.CHECK and len(names) > 1
    return relates or not names <= bound or trace.sizes.ties_unnamed(condition)


def _failure(trace: Trace, path: Facts, decision: Decision, condition: Condition) -> Failure | None:
    status, _, point = solver.satisfy(path, ~condition, Budget())
    if status == "unsat":
        return None
    point = point and solver.lowered_point(path, ~condition, point, Budget())
    if point is not None and breaks(trace, decision, point):
        return Failure(decision, condition, sizes_at(trace, point))
    opaque = not trace.sizes.translator.is_modelled(condition)
    limit = _MAX_ENUMERATED_BY_PYTORCH if opaque else MAX_ENUMERATED
    names = sorted(trace.sizes.names_in(decision.expr))
    for point in points_of(path, names, limit):
        if (opaque or not condition.evaluate(point)) and breaks(trace, decision, point):
            return Failure(decision, condition, sizes_at(trace, point))
    return None if count_points(path, names) <= limit else Failure(decision, condition, None)


def _sufficient(trace: Trace, path: Facts, decision: Decision, condition: Condition) -> Condition:
    """Replace an opaque condition by the run of sizes around the example's where it holds."""
    if trace.sizes.translator.is_modelled(condition):
        return condition
    example = trace.sizes.hints
    first, *others = sorted(trace.sizes.names_in(decision.expr))
    parts = [compare(solver.symbol(name), "==", example[name]) for name in others]
    for step, op, end in zip((-1, 1), (">=", "<="), path.ranges[first], strict=True):
        reached = example[first]
        while reached != end and abs(reached - example[first]) < _MAX_ENUMERATED_BY_PYTORCH:
            if breaks(trace, decision, Point({**example, first: reached + step})):
                break
            reached += step
        parts.append(compare(solver.symbol(first), op, reached))
    return all_of(parts)


def _count(facts: Facts, name: str) -> solver.End:
    return facts.ranges[name][1] - facts.ranges[name][0] + 1


def count_points(facts: Facts, names: Iterable[str]) -> solver.End:
    return prod(_count(facts, name) for name in names)


def points_of(facts: Facts, names: list[str], limit: int) -> Iterator[Point]:
    """Yield all the values of these symbols if they are few enough, or else the lowest."""
    few = count_points(facts, names) <= limit
    side = limit if few else round(limit ** (1 / len(names)))
    lows = [int(max(facts.ranges[name][0], -side)) for name in names]
    counts = [int(min(_count(facts, name), side)) for name in names]
    example = facts.values_at(facts.guess)
    for values in product(*[range(low, low + n) for low, n in zip(lows, counts, strict=True)]):
        yield Point({**example, **dict(zip(names, values, strict=True))})


def sizes_at(trace: Trace, point: Point) -> dict[str, int]:
    return {name: point[name] for name in trace.sizes.ranges}


def breaks(trace: Trace, decision: Decision, point: Point) -> bool:
    """PyTorch evaluates the decision, and one that it cannot evaluate counts as broken."""
    values = {size: form.at(point[form.root]) for size, form in trace.sizes.forms.items()}
    return not value_at(decision.expr, values)
