"""Judge each claim of a pasted text. The findings are plain data, as the manual lists them."""

from contextlib import suppress
from itertools import islice
from math import inf
from typing import Any

from symshape_solver import (
    TRUE,
    Budget,
    Facts,
    OutOfTime,
    admissible_point,
    all_of,
    entails,
    lowered_point,
    prove,
    satisfy,
)

from ..errors import ContradictionError, SymshapeError
from ..guards.repair import show_range
from ..syntax import normalise
from ..syntax.printer import show, to_python
from ..syntax.tree import Tree, chain, number
from .advice import PosedClaim, advice, dims_for
from .claims import Pasted, PastedClaim, PastedSymbol
from .readers.passage import MessageKind
from .stated import Stated, known_names

MAX_CLAIMS = 1000


def judge(text: str, stated: Stated, budget: Budget) -> dict[str, Any]:
    """`claims` has a finding for each distinct claim.

    `fix` has the `Dim`s on which all the guards of a failed export are proved to hold.
    """
    found: dict[object, PastedClaim] = {}
    pasted, known, is_read = Pasted(text, budget), {}, False
    with suppress(OutOfTime):
        for claim in pasted.claims():
            key = claim.kind, claim.message.text, claim.message.problem
            assumed = map(to_python, claim.assumptions)
            found.setdefault((*key, *claim.symbols.items(), *assumed), claim)
            if len(found) > MAX_CLAIMS:
                break
        if stated.names.codes:
            known = known_names((*found.values(), pasted.ranges()))
        is_read = True
    complete = is_read and len(found) <= MAX_CLAIMS
    if complete and any(claim.tree for claim in found.values()):
        stated.check_names(found.values(), known)
    findings, failing = [], []
    for at, claim in enumerate(islice(found.values(), MAX_CLAIMS)):
        finding: dict[str, Any] = {
            "kind": claim.kind.value,
            "line": claim.line,
            "pasted": claim.message.text,
        }
        # One hard claim must leave time for the rest.
        share = budget if at == len(found) - 1 else Budget(max(0, round(budget.left_ms / 2)))
        finding["given"] = []
        try:
            budget.step("judging")
            posed = _posed(stated.applied_to(claim, known), share)
            finding |= _finding(posed, share)
            can_fail = finding["verdict"] != "always" or "except_at" in finding
            if claim.kind is MessageKind.EXPORT and can_fail:
                failing.append(posed)
        except (SymshapeError, OutOfTime) as error:
            finding |= {"verdict": "unknown", "reason": str(error)}
        findings.append(finding)
    unread = not is_read or any("claim" not in finding for finding in findings)
    fix = dims_for(failing, budget) if failing and not unread else []
    return {"claims": findings, "complete": complete, "fix": fix}


def _posed(claim: PastedClaim, budget: Budget) -> PosedClaim:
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
    if claim.message.is_value:
        value = normalise.integer(tree)[0]
        example = value.evaluate(admissible_point(facts, budget).point or facts.guess)
        tree = Tree("==", tree, number(example))
    condition, defined = normalise.claim(tree)
    return PosedClaim(claim, tree, facts.assuming((defined,)), condition)


def _finding(posed: PosedClaim, budget: Budget) -> dict[str, Any]:
    claim, tree, facts, condition = posed
    proof = prove(facts, condition, budget)
    finding: dict[str, Any] = {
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
            values = finding[key] = facts.values_at(lowered_point(facts, goal, point, budget))
            assert bool(tree.evaluate(values)) == (key == "true_at")
    if proof.reason:
        finding["reason"] = proof.reason
    is_proof = proof.verdict in ("always", "never")
    if is_proof and (small := _exception(posed, proof.verdict, budget)):
        finding["except_at"] = small
    finding["advice"] = list(advice(posed, finding, budget))
    return finding


def _tidied(tree: Tree, facts: Facts, budget: Budget) -> Tree:
    """`int(0.5*n)` is read as `(1*n)//2 if 1*n >= 0 else ...`, and the ranges tell which."""
    if tree.op == "if" and entails(facts, all_of(normalise.claim(tree.args[0])), budget):
        return _tidied(tree.args[1], facts, budget)
    args = [_tidied(arg, facts, budget) for arg in tree.args]
    if tree.op == "*" and args[0].op == "int" and args[0].value == 1:
        return chain("*", args[1:])
    return Tree(tree.op, *args) if args else tree


def _symbol(known: PastedSymbol) -> dict[str, Any]:
    low, high = known.span
    parts = {"min": low, "max": high, "reason": known.reason, "source": known.code}
    return {key: part for key, part in parts.items() if part not in (None, -inf, inf)}


def _exception(posed: PosedClaim, verdict: str, budget: Budget) -> dict[str, int] | None:
    """Find a size of 1 or 0 at which the verdict changes, if the user may have declared one."""
    claim, tree, facts, condition = posed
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
