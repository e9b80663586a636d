"""Say what to write, given the verdict on a claim and the kind of message that it came from."""

from collections.abc import Iterator
from math import inf, prod
from typing import Any, NamedTuple

from symshape_solver import Budget, Condition, Effort, Facts, all_of, compare, satisfy, symbol

from ..guards.repair import Progression, narrowed, plainer
from ..symbolic.results import show_point
from ..syntax.checks import as_checks
from ..syntax.printer import show
from ..syntax.tree import Tree
from .claims import PastedClaim
from .readers.passage import Message, MessageKind

_RESCUE = "call symshape.torch.export in place of torch.export.export"
_IMPOSSIBLE = "no size in these ranges satisfies it, so the ranges or the code must change"
_NO_ONE_VALUE = "it has no one value: keep it symbolic, with no int(), range() or len() of it"


class PosedClaim(NamedTuple):
    claim: PastedClaim
    tree: Tree
    facts: Facts
    condition: Condition


def advice(posed: PosedClaim, finding: dict[str, Any], budget: Budget) -> Iterator[str]:
    claim, _, facts, condition = posed
    kind, verdict = claim.kind, finding["verdict"]
    if kind is MessageKind.JAX:
        yield from _for_jax(claim.message, verdict)
        return
    code = {name: known.code for name, known in claim.symbols.items() if known.code}
    plain = plainer(facts, condition, budget) if verdict == "sometimes" else condition
    check, opposite = ("; ".join(as_checks(c, code)) for c in (plain, ~plain))
    if "except_at" in finding:
        yield f"it differs at {show_point(finding['except_at'])}, so declare a min above that"
    if verdict == "always" or (verdict == "never" and kind is MessageKind.DATA):
        if kind in (MessageKind.RUN_TIME, MessageKind.RECOMPILE, MessageKind.GUARD_CHECK):
            yield "it can fail only outside these ranges, so look at the input's sizes"
        else:
            yield f"this needs only a proof: {_RESCUE}"
        if kind in (MessageKind.DATA, MessageKind.CONSTANT) and plain.symbols:
            yield f"or state it: {check if verdict == 'always' else opposite}"
    elif claim.message.remedy:
        yield claim.message.remedy
    elif verdict == "never":
        yield _IMPOSSIBLE
    elif kind is MessageKind.RECOMPILE:
        yield from _for_a_recompile(posed, plain)
    elif kind is MessageKind.GUARD_CHECK:
        yield f"the compiled code needs inputs with {show(plain)}"
        yield "if it failed on the inputs that it was traced with, that is a bug in PyTorch"
    elif kind is MessageKind.CONSTANT:
        yield _NO_ONE_VALUE
    elif kind is MessageKind.DATA:
        yield f"if it always holds for your data: {check}"
        yield f"if it never does: {opposite}"
        yield "if both happen: torch.cond, or code without the branch"
    elif kind is MessageKind.RUN_TIME:
        yield f"pass inputs with {show(plain)}, or export again with an example like yours"
    elif verdict == "sometimes":
        box = _widest(facts, condition, [finding["true_at"]], budget)
        if box and kind is MessageKind.EXPORT and len(claim.symbols) == 1:
            yield from (f"it holds for {values.as_condition(n)}" for n, values in box.items())
        elif kind is MessageKind.EXPORT:
            yield f"declare the sizes so that {show(plain)}"
        else:
            if box:
                yield "it holds for " + " and ".join(v.as_condition(n) for n, v in box.items())
            yield f"if your sizes satisfy it: {check}"


def _for_a_recompile(posed: PosedClaim, plain: Condition) -> Iterator[str]:
    tree = posed.tree
    if tree.op == "==" and sorted(side.op for side in tree.args) == ["int", "name"]:
        yield "each value is compiled apart: keep it fixed, or compile with dynamic=True"
    else:
        yield f"each outcome is compiled apart: keep to inputs with {show(plain)}, or do not branch"


def _for_jax(message: Message, verdict: str) -> Iterator[str]:
    if message.is_value:
        yield "it has one value, so write that number" if verdict == "always" else _NO_ONE_VALUE
    elif verdict == "never" and message.opposite_constraints:
        yield f"JAX cannot prove it false; state it: constraints={[*message.opposite_constraints]}"
    elif verdict == "never":
        yield _IMPOSSIBLE
    elif message.constraints:
        when = "JAX cannot prove it, so" if verdict == "always" else "if your sizes satisfy it,"
        yield f"{when} state it in symbolic_shape: constraints={[*message.constraints]}"


def _widest(
    facts: Facts, goal: Condition, anchors: list[dict[str, int]], budget: Budget
) -> dict[str, Progression] | None:
    """Find wide ranges on which the goal holds, around the anchors and near the upper ends."""
    tops = {name: span[1] for name, span in facts.ranges.items() if span[1] != inf}
    for share in (1, 2):
        high = [compare(symbol(n), ">=", int(top - top // 4 * share)) for n, top in tops.items()]
        if point := satisfy(facts, all_of((goal, *high)), budget, Effort.CHEAP).point:
            anchors = [*anchors, facts.values_at(point)]
    if goal.evaluate(facts.guess) and facts.guess != facts.corner:
        anchors = [facts.values_at(facts.guess), *anchors]
    boxes = [narrowed(facts, goal, list(facts.ranges), anchor, budget) for anchor in anchors]

    def size(box: dict[str, Progression]) -> float:
        return prod(box.get(n, Progression(*span)).size for n, span in facts.ranges.items())

    return max((box for box in boxes if box), key=size, default=None)


def dims_for(failing: list[PosedClaim], budget: Budget) -> list[str]:
    """Declare the `Dim`s on which all these guards of an export are proved to hold."""
    ranges = {}
    for posed in failing:
        for name, known in posed.claim.symbols.items():
            if known.reason.startswith("from") or name not in ranges:
                ranges[name] = known.span
    facts = Facts(ranges)
    goal = all_of(part for q in failing for part in (*q.facts.conditions, q.condition))
    point = satisfy(facts, goal, budget).point
    if point is None or any(len(q.claim.symbols) > 1 for q in failing):
        return []
    box = _widest(facts, goal, [facts.values_at(point)], budget) or {}
    return [f"{name} = {values.as_dim(name)}" for name, values in box.items()]
