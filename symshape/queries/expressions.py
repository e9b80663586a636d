"""Answer `prove`, `simplify` and `guards`. A witness is checked on the query's own text."""

from collections.abc import Callable, Mapping

import symshape_solver as solver
from symshape_solver import TRUE, Condition, OutOfTime, all_of, compare, value_range

from ..errors import ContradictionError
from ..guards.explanation import conflicting, reasons, rejects_everything
from ..guards.guard import Guard
from ..guards.guard_set import GuardSet
from ..guards.minimize import minimize
from ..syntax import normalise
from ..syntax.shortening import shortest_text, shortest_tree
from . import schema
from .context import Context
from .envelope import Answer, unknown_verdict, with_given

BAD_WITNESS = "a witness failed its check by plain evaluation, which is a bug in symshape"
_MS_TO_EXPORT_A_GUARD = 0.25


def prove(query: schema.ProveQuery, context: Context) -> Answer:
    tree, claim = context.claim("claim", query["claim"])
    answer = with_given(verdict_on(context, claim, tree.evaluate), context.given())
    if query.get("explain") and answer["verdict"] in ("always", "never"):
        proved = claim if answer["verdict"] == "always" else ~claim
        answer["needs"] = context.needed_assumptions(proved)
    if query.get("smtlib"):
        answer["smtlib"] = context.script({"unsat: the claim always holds": ~claim})
    return answer


def simplify(query: schema.SimplifyQuery, context: Context) -> Answer:
    tree, poly = context.integer("expr", query["expr"])
    context.check_consistent()
    best, value = shortest_tree(context.facts, tree, context.budget)
    low, high = value_range(context.facts, value, context.budget)
    text = shortest_text(str(query["expr"]), best)
    answer = with_given({"expr": text, "min": low, "max": high}, context.given())
    if query.get("smtlib"):
        result = normalise.integer(best)[0]
        answer["smtlib"] = context.script({"unsat: both are equal": compare(poly, "!=", result)})
    return answer


def guards(query: schema.GuardsQuery, context: Context) -> Answer:
    facts = context.facts
    guards = []
    for at, text in enumerate(query["guards"]):
        _, holds, defined = context.read(f"guards[{at}]", text, facts.ranges, normalise.claim)
        guards.append(Guard(all_of((defined, holds))))
    context.check_consistent()
    exporting_ms = len(guards) * _MS_TO_EXPORT_A_GUARD
    try:
        context.budget.afford(exporting_ms)
    except OutOfTime:
        exports = ["python", "c", *filter(query.get, ("smtlib", "json"))]
        exports += ["dropped"] if query.get("explain") else []
        as_given = {"guards": list(map(str, query["guards"])), "irredundant": False}
        return with_given(as_given | dict.fromkeys(exports), context.given())
    kept, irredundant = minimize(facts, guards, context.budget.leaving(exporting_ms))
    assumptions = tuple(Guard(a.passes) for a in context.assumptions if a.passes is not TRUE)
    result = GuardSet(facts.ranges, {}, assumptions, tuple(kept))
    answer = {
        "guards": [guard.condition for guard in kept],
        "irredundant": irredundant,
        "python": result.to_python(),
        "c": result.to_c(),
    }
    with_given(answer, context.given())
    if query.get("smtlib"):
        answer["smtlib"] = result.to_smtlib()
    if query.get("json"):
        answer["json"] = result.to_json()
    return answer | _explanation(query, context, guards, kept)


def _explanation(
    query: schema.GuardsQuery, context: Context, guards: list[Guard], kept: list[Guard]
) -> Answer:
    """Quote the guards and assumptions as the query spelled them."""
    answer: Answer = {}
    if not (rejects_everything(kept) or query.get("explain")):
        return answer
    ranges, budget = context.facts.ranges, context.budget
    assumed = [Guard(assumption.passes) for assumption in context.assumptions]
    if rejects_everything(kept):
        texts = [*query.get("assume", ()), *query["guards"]]
        answer["conflict"] = [
            str(texts[at]) for at in conflicting(ranges, assumed + guards, budget)
        ]
    if query.get("explain"):
        texts = [*query.get("assume", ()), *(guard.condition for guard in kept)]
        still = {guard._condition for guard in kept}
        gone = [at for at, guard in enumerate(guards) if guard._condition not in still]
        try:
            found = reasons(ranges, assumed + kept, [guards[at] for at in gone], budget)
        except OutOfTime:
            return answer | {"dropped": None}
        answer["dropped"] = [
            {"guard": str(query["guards"][at]), "implied_by": [str(texts[by]) for by in positions]}
            for at, positions in zip(gone, found, strict=True)
        ]
    return answer


def verdict_on(
    context: Context, claim: Condition, concretely: Callable[[Mapping[str, int]], int]
) -> Answer:
    try:
        proof = solver.prove(context.facts, claim, context.budget)
    except ContradictionError:
        raise context.contradiction() from None
    verdict, by, true_at, false_at, reason = proof
    answer: Answer = {"verdict": verdict, "true_at": None, "false_at": None, "by": str(by)}
    for key, point in (("true_at", true_at), ("false_at", false_at)):
        if point is not None:
            values = answer[key] = context.facts.values_at(point)
            if not context.admits(values) or bool(concretely(values)) != (key == "true_at"):
                return unknown_verdict(BAD_WITNESS)
    if reason:
        answer["reason"] = reason
    return answer
