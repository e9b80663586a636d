"""Pasted errors and logs: whether each claim holds, where it fails, and what to write."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from math import inf, prod
from typing import Any, NamedTuple

from symshape_solver import (
    TRUE,
    Budget,
    Condition,
    Effort,
    Facts,
    Point,
    admissible_point,
    all_of,
    compare,
    entails,
    lowest,
    prove,
    satisfy,
    symbol,
)

from ..errors import ContradictionError, SymshapeError
from ..explain.claims import Claim, Symbol, claims
from ..explain.messages import Kind
from ..guards.repair import Progression, narrowed, plainer, show_range
from ..symbolic.results import show_point
from ..syntax import normalise
from ..syntax.arrange import arrange
from ..syntax.checks import as_checks
from ..syntax.printer import show, to_python
from ..syntax.tree import Node, chain, number
from . import schema
from .context import Context
from .envelope import Answer

MAX_CLAIMS = 1000

Finding = dict[str, Any]

_RESCUE = "call symshape.torch.export in place of torch.export.export"


class _Question(NamedTuple):
    claim: Claim
    tree: Node
    facts: Facts
    condition: Condition


def explain(query: schema.Explain, context: Context) -> Answer:
    """`claims` has a finding for each distinct claim.

    `fix` has the `Dim`s on which all the guards of a failed export are proved to hold.
    """
    context.check_consistent()
    found: dict[object, Claim] = {}
    for claim in claims(query["text"]):
        found.setdefault((claim.kind, claim.text, tuple(claim.symbols.items())), claim)
        if len(found) > MAX_CLAIMS:
            break
    findings, failing, budget = [], [], context.budget
    for at, claim in enumerate(islice(found.values(), MAX_CLAIMS)):
        finding: Finding = {"kind": claim.kind.value, "line": claim.line, "pasted": claim.text}
        # One hard claim must leave time for the rest.
        share = budget if at == len(found) - 1 else Budget(max(0, round(budget.left_ms / 2)))
        finding["given"] = []
        try:
            question = _question(_with_given(claim, context), share)
            finding |= _finding(question, share)
            if claim.kind is Kind.EXPORT:
                failing += [question] * (finding["verdict"] != "always" or "except_at" in finding)
        except SymshapeError as error:
            finding |= {"verdict": "unknown", "reason": str(error)}
        findings.append(finding)
    answer: Answer = {"claims": findings, "complete": len(found) <= MAX_CLAIMS}
    unread = any("claim" not in finding for finding in findings)
    answer["fix"] = _dims_for(failing, budget) if failing and not unread else []
    return answer


def _with_given(claim: Claim, context: Context) -> Claim:
    """The query's own ranges take the place of the text's, and its assumptions are added."""
    given = context.facts.ranges
    names, conditions = context.facts.connected(claim.symbols.keys() & given.keys())
    symbols = dict(claim.symbols)
    for name in names:
        code = symbols[name].code if name in symbols else None
        symbols[name] = Symbol(given[name], "as declared", code)
    return replace(
        claim, symbols=symbols, assumptions=[*claim.assumptions, *map(arrange, conditions)]
    )


def _question(claim: Claim, budget: Budget) -> _Question:
    if claim.tree is None:
        assert claim.error is not None
        raise claim.error
    for name, known in claim.symbols.items():
        if known.span[0] > known.span[1]:
            raise ContradictionError(f"no value has {show_range(name, *known.span)}")
    ranges = {name: known.span for name, known in claim.symbols.items()}
    hints = {name: known.hint for name, known in claim.symbols.items() if known.hint is not None}
    facts = Facts(ranges, hints).assuming(
        all_of(normalise.claim(assumption)[::-1]) for assumption in claim.assumptions
    )
    tree = claim.tree
    if claim.kind is Kind.CONSTANT:
        value = normalise.integer(tree)[0]
        example = value.evaluate(admissible_point(facts, budget).point or facts.guess)
        tree = Node("==", tree, number(example))
    condition, defined = normalise.claim(tree)
    return _Question(claim, tree, facts.assuming((defined,)), condition)


def _finding(question: _Question, budget: Budget) -> Finding:
    claim, tree, facts, condition = question
    proof = prove(facts, condition, budget)
    finding: Finding = {
        "claim": to_python(_tidied(tree, facts, budget)),
        "symbols": {name: _symbol(known) for name, known in claim.symbols.items()},
        "assume": [to_python(assumption) for assumption in claim.assumptions],
        "verdict": proof.verdict,
        "given": sorted(claim.given),
    }
    if (defined := normalise.claim(tree)[1]) is not TRUE and proof.verdict != "unknown":
        divides = satisfy(facts.without_conditions(), ~defined, budget, small=False)
        if divides.status != "unsat":
            finding["assume"].append(show(defined))
            finding["given"].insert(0, show(defined))
    for key, point, goal in (
        ("true_at", proof.true_at, condition),
        ("false_at", proof.false_at, ~condition),
    ):
        if point is not None:
            values = finding[key] = facts.values_at(lowest(facts, goal, point, budget))
            assert bool(tree.evaluate(values)) == (key == "true_at")
    if proof.reason:
        finding["reason"] = proof.reason
    if proof.verdict in ("always", "never") and (
        small := _exception(question, proof.verdict, budget)
    ):
        finding["except_at"] = small
    finding["advice"] = list(_advice(question, finding, budget))
    return finding


def _tidied(tree: Node, facts: Facts, budget: Budget) -> Node:
    """`int(0.5*n)` is read as `(1*n)//2 if 1*n >= 0 else ...`, and the ranges tell which."""
    if tree.op == "if" and entails(facts, all_of(normalise.claim(tree.args[0])), budget):
        return _tidied(tree.args[1], facts, budget)
    args = [_tidied(arg, facts, budget) for arg in tree.args]
    if tree.op == "*" and args[0].op == "int" and args[0].value == 1:
        return chain("*", args[1:])
    return Node(tree.op, *args) if args else tree


def _symbol(known: Symbol) -> dict[str, Any]:
    ends = {
        key: end for key, end in zip(("min", "max"), known.span, strict=True) if abs(end) != inf
    }
    return ends | {"reason": known.reason} | ({"source": known.code} if known.code else {})


def _exception(question: _Question, verdict: str, budget: Budget) -> dict[str, int] | None:
    """A size of 1 or 0 at which the verdict changes, if the user may have declared one."""
    claim, tree, facts, condition = question
    for low in (1, 0) if any(known.maybe_smaller for known in claim.symbols.values()) else ():
        ranges = {
            name: (min(low, known.span[0]), known.span[1]) if known.maybe_smaller else known.span
            for name, known in claim.symbols.items()
        }
        wider = Facts(ranges).assuming(facts.conditions)
        point = satisfy(wider, ~condition if verdict == "always" else condition, budget).point
        if point is not None and bool(tree.evaluate(point)) != (verdict == "always"):
            return wider.values_at(point)
    return None


def _advice(question: _Question, finding: Finding, budget: Budget) -> Iterator[str]:
    claim, _, facts, condition = question
    kind, verdict = claim.kind, finding["verdict"]
    code = {name: known.code for name, known in claim.symbols.items() if known.code}
    plain = plainer(facts, condition, budget) if verdict == "sometimes" else condition
    check, opposite = ("; ".join(as_checks(c, code)) for c in (plain, ~plain))
    if "except_at" in finding:
        yield f"it differs at {show_point(finding['except_at'])}, so declare a min above that"
    if kind is Kind.JAX:
        if verdict == "never":
            yield f"JAX cannot prove it false; state it: constraints=[{show(~plain)!r}]"
        else:
            when = "JAX cannot prove it" if verdict == "always" else "if your sizes satisfy it"
            yield f"{when}, so state it in symbolic_shape: constraints=[{show(plain)!r}]"
    elif verdict == "always" or (verdict == "never" and kind is Kind.DATA):
        if kind is Kind.RUN_TIME:
            yield "it can fail only outside these ranges, so look at the input's sizes"
        else:
            yield f"this needs only a proof: {_RESCUE}"
        if kind in (Kind.DATA, Kind.CONSTANT) and plain.symbols:
            yield f"or state it: {check if verdict == 'always' else opposite}"
    elif verdict == "never":
        yield "no size in these ranges satisfies it, so the ranges or the code must change"
    elif kind is Kind.CONSTANT:
        yield "it has no one value: keep it symbolic, with no int(), range() or len() of it"
    elif kind is Kind.DATA:
        yield f"if it always holds for your data: {check}"
        yield f"if it never does: {opposite}"
        yield "if both happen: torch.cond, or code without the branch"
    elif kind is Kind.RUN_TIME:
        yield f"pass inputs with {show(plain)}, or export again with an example like yours"
    elif verdict == "sometimes":
        box = _widest(facts, condition, [finding["true_at"]], budget)
        if box and kind is Kind.EXPORT and len(claim.symbols) == 1:
            yield from (f"it holds for {values.as_condition(n)}" for n, values in box.items())
        elif kind is Kind.EXPORT:
            yield f"declare the sizes so that {show(plain)}"
        else:
            if box:
                yield "it holds for " + " and ".join(v.as_condition(n) for n, v in box.items())
            yield f"if your sizes satisfy it: {check}"


def _widest(
    facts: Facts, goal: Condition, anchors: list[dict[str, int]], budget: Budget
) -> dict[str, Progression] | None:
    """Without the example's sizes, try both ends of the ranges."""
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


def _dims_for(failing: list[_Question], budget: Budget) -> list[str]:
    ranges: dict[str, tuple[float, float]] = {}
    code = {}
    for question in failing:
        for name, known in question.claim.symbols.items():
            if known.reason.startswith("from") or name not in ranges:
                ranges[name] = known.span
            code[name] = known.code
    facts = Facts(ranges)
    goal = all_of(part for q in failing for part in (*q.facts.conditions, q.condition))
    point: Point | None = satisfy(facts, goal, budget).point
    if point is None or any(len(q.claim.symbols) > 1 for q in failing):
        return []
    box = _widest(facts, goal, [facts.values_at(point)], budget) or {}
    return [f"{name} = {values.as_dim(name)}" for name, values in box.items()]
