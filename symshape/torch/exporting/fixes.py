"""Changes to an export that are proved to make all of its guards hold."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import Any, NamedTuple

from torch.export import Dim

import symshape_solver as solver
from symshape_solver import Budget, Condition, Facts, Relation, all_of, compare, entails, symbol

from ...guards.guard import Guard
from ...guards.minimize import minimize
from ...guards.repair import Progression, narrowed, plainer
from ...syntax.checks import as_checks
from ...syntax.printer import show
from .shares import Share, share_of
from .sizes import Sizes

_SEARCH_MS = 10_000


class Fix(NamedTuple):
    heading: str
    lines: list[str]
    dims: Mapping[str, Any] = {}
    share: Share | None = None  # of the declared sizes


def fixes(sizes: Sizes, facts: Facts, goal: Condition) -> list[Fix]:
    """Each fix is enough alone. The one that keeps most sizes comes first, and `Dim`s at a tie."""
    budget = Budget(_SEARCH_MS)
    kept = minimize(facts, [Guard(_in_named_sizes(sizes, facts, goal))], Budget())[0]
    fewest = [plainer(facts, guard._condition, budget) for guard in kept]
    goal = all_of(fewest)
    if not goal.symbols:
        return []
    if tied := list(_one_dim_for_two(sizes, facts, fewest)):
        return tied
    found = list(_with_new_ranges(sizes, facts, goal, budget))
    if sizes.is_plain(goal) and not any(_keeps_all(facts, goal, box) for _, box in found):
        lines = [line for check in fewest for line in as_checks(check, sizes.sources)]
        heading = f"start `forward` with the check{'s' if lines[1:] else ''}"
        found.insert(0, (Fix(heading, lines, share=share_of(facts, goal, goal.symbols)), goal))
    return [fix for fix, _ in found]


def _in_named_sizes(sizes: Sizes, facts: Facts, goal: Condition) -> Condition:
    """A size that is tied to a named `Dim` can be narrowed only through that `Dim`."""
    for tie in facts.conditions:
        if isinstance(tie, Relation) and sizes.ties_unnamed(tie):
            unnamed = [(str(a), c) for (a,), c in tie.poly.terms if a not in sizes.named]
            (name, scale), *others = unnamed
            if not others and abs(scale) == 1:
                goal = solver.substitute_in(goal, {name: symbol(name) - tie.poly * scale})
    return goal


def _keeps_all(facts: Facts, goal: Condition, box: Condition) -> bool:
    return entails(facts.assuming((goal,)), box, Budget())


def _one_dim_for_two(sizes: Sizes, facts: Facts, goals: list[Condition]) -> Iterator[Fix]:
    """Where the goal is `a == scale*b + shift`, derive one `Dim` from the other."""
    for goal in goals:
        if not isinstance(goal, Relation) or goal.op != "==" or len(goal.poly.terms) != 2:
            continue
        for ((a, *more), c), ((b, *others), d) in (goal.poly.terms, goal.poly.terms[::-1]):
            if more or others or abs(c) != 1 or c * d > 0 or not {a, b} <= sizes.named:
                continue
            scale, shift = -c * d, -c * goal.poly.constant
            low, high = (facts.ranges[a][0] - shift) / scale, (facts.ranges[a][1] - shift) / scale
            first = int(-(-max(low, facts.ranges[b][0]) // 1))
            last = min(high, facts.ranges[b][1])
            root = Progression(first, last if last == inf else int(last))
            if root.size > 1 and entails(facts.assuming((goal,)), all_of(goals), Budget()):
                dim = _dim(b, root)
                yield Fix(
                    "declare",
                    [f"{b} = {root.as_dim(b)}", f"{a} = {show(symbol(b) * scale + shift)}"],
                    {str(b): dim, str(a): _scaled(dim, scale, shift)},
                    share_of(facts, goal, goal.symbols),
                )
                return


def _with_new_ranges(
    sizes: Sizes, facts: Facts, goal: Condition, budget: Budget
) -> Iterator[tuple[Fix, Condition]]:
    """Give the fix, and what it accepts. The size that is widened first takes the most room."""
    names = [name for name in sizes.ranges if name in goal.symbols]
    orders = dict.fromkeys((tuple(names), tuple(names[::-1])))
    boxes = (narrowed(facts, goal, order, facts.values_at(facts.guess), budget) for order in orders)
    found = []
    for box in filter(None, boxes):
        lines = [
            f"{name} = {box[name].as_dim(name)}"
            if name in sizes.named
            else f"{box[name].as_dim('size')}  # for {name}"
            for name in names
            if name in box
        ]
        dims = {n: _dim(n if n in sizes.named else "size", values) for n, values in box.items()}
        accepted = all_of(_among(symbol(name), values) for name, values in box.items())
        share = share_of(facts, accepted, goal.symbols)
        found.append((share.fraction, Fix("declare", lines, dims, share), accepted))
    if found:
        yield max(found, key=lambda each: each[0])[1:]


def _among(size: solver.Poly, values: Progression) -> Condition:
    rest = solver.remainder(size, solver.constant(values.step))
    return all_of(
        (*solver.within(size, (values.low, values.high)), compare(rest, "==", values.offset))
    )


def _dim(name: str, values: Progression) -> Any:
    if values.first == values.last:
        return Dim.STATIC
    last = None if values.last == inf else int(values.last)
    root = Dim(name if values.step == 1 else f"{name}_k", min=int(values.first), max=last)
    return _scaled(root, values.step, values.offset)


def _scaled(dim: Any, scale: int, shift: int) -> Any:
    dim = dim if scale == 1 else scale * dim
    return dim + shift if shift else dim
