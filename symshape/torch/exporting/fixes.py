"""Changes to an export that are proved to make all of its guards hold."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import Any, NamedTuple

from torch.export import Dim

from symshape_solver import Budget, Condition, Facts, Relation, all_of, conjuncts, entails, symbol

from ...guards.guard import Guard
from ...guards.minimize import minimize
from ...guards.repair import Progression, narrowed, plainer
from ...syntax.checks import as_checks
from ...syntax.printer import show
from .sizes import Sizes

_SEARCH_MS = 10_000


class Fix(NamedTuple):
    heading: str
    lines: list[str]
    dims: Mapping[str, Any] = {}


def fixes(sizes: Sizes, facts: Facts, goal: Condition) -> list[Fix]:
    """Each fix is enough alone. One that keeps every size dynamic comes first."""
    budget = Budget(_SEARCH_MS)
    kept = minimize(facts, [Guard(goal)], Budget())[0]
    fewest = [plainer(facts, guard._condition, budget) for guard in kept]
    found = list(_one_dim_for_two(sizes, facts, fewest))
    if not found:
        found += _with_new_ranges(sizes, facts, fewest, [], budget)
        shared = [condition for condition in fewest if len(condition.symbols) > 1]
        is_plain = all(isinstance(part, Relation) for part in conjuncts(all_of(shared)))
        if shared and (is_plain or not found) and all_of(shared).symbols <= sizes.sources.keys():
            found += _with_new_ranges(sizes, facts, fewest, shared, budget)
    return sorted(found, key=lambda fix: any(dim is Dim.STATIC for dim in fix.dims.values()))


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
                )
                return


def _with_new_ranges(
    sizes: Sizes, facts: Facts, goals: list[Condition], checks: list[Condition], budget: Budget
) -> Iterator[Fix]:
    rest = all_of(part for goal in goals if goal not in checks for part in conjuncts(goal))
    box = narrowed(facts, rest, list(sizes.ranges), facts.values_at(facts.guess), budget)
    if box is None or not (box or checks):
        return
    lines = [
        f"{name} = {values.as_dim(name)}"
        if name in sizes.named
        else f"{values.as_dim('size')}  # for {name}"
        for name, values in box.items()
    ]
    lines += [line for check in checks for line in as_checks(check, sizes.sources)]
    headings = ["declare"] if box else []
    headings += ["start `forward` with the check"] if checks else []
    dims = {n: _dim(n if n in sizes.named else "size", values) for n, values in box.items()}
    yield Fix(", and ".join(headings), lines, {} if checks else dims)


def _dim(name: str, values: Progression) -> Any:
    if values.first == values.last:
        return Dim.STATIC
    last = None if values.last == inf else int(values.last)
    root = Dim(name if values.step == 1 else f"{name}_k", min=int(values.first), max=last)
    return _scaled(root, values.step, values.offset)


def _scaled(dim: Any, scale: int, shift: int) -> Any:
    dim = dim if scale == 1 else scale * dim
    return dim + shift if shift else dim
