"""The answer to each operation. Witnesses are checked on the query's own text before they leave."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

from symshape_solver import (
    TRUE,
    Condition,
    Poly,
    all_of,
    compare,
    prove,
    questions_script,
    simplify,
    simplify_condition,
    value_range,
)

from ..errors import ContradictionError, SymshapeError, placed
from ..guards.guard import Guard
from ..guards.guard_set import GuardSet
from ..guards.minimize import minimize
from ..layout.meta import SymbolicShapeMeta
from ..layout.overlap import CollisionProblem, address
from ..symbolic.env import ShapeEnv
from ..symbolic.values import SymInt, sym_int
from ..syntax import normalise
from ..syntax.arrange import arrange
from ..syntax.printer import show, to_python
from ..syntax.tree import Node
from . import schema
from .context import Context
from .envelope import Answer, unknown_verdict, with_given
from .pictures import memory_picture

LAYOUT_PROPERTIES = (
    "is_contiguous",
    "is_channels_last_contiguous",
    "is_channels_last_3d_contiguous",
    "is_channels_last",
    "is_channels_last_3d",
    "is_non_overlapping_and_dense",
)
_COSTLY = frozenset(("//", "%", "min", "max", "abs", "if"))
_BAD_WITNESS = "a witness failed its check by plain evaluation, which is a bug in symshape"


def _prove(query: schema.Prove, context: Context) -> Answer:
    tree, claim = context.claim("claim", query["claim"])
    answer = with_given(_verdict(context, claim, tree.evaluate), context.given())
    if query.get("explain") and answer["verdict"] in ("always", "never"):
        proved = claim if answer["verdict"] == "always" else ~claim
        answer["needs"] = context.needed_assumptions(proved)
    if query.get("smtlib"):
        answer["smtlib"] = _script(context, [("unsat: the claim always holds", ~claim)])
    return answer


def _simplify(query: schema.Simplify, context: Context) -> Answer:
    tree, poly = context.integer("expr", query["expr"])
    context.check_consistent()
    facts, budget = context.facts, context.budget
    simpler: Poly | Condition
    if tree.is_condition:
        simpler = simplify_condition(facts, normalise.condition(tree)[0], budget)
    else:
        simpler = simplify(facts, poly, budget)
    # Expanding can undo a factoring that the user had found.
    best = min((arrange(simpler), tree), key=lambda form: (form.count(_COSTLY), form.size))
    result = normalise.integer(best)[0]
    low, high = value_range(facts, result, budget)
    answer = with_given({"expr": to_python(best), "min": low, "max": high}, context.given())
    if query.get("smtlib"):
        answer["smtlib"] = _script(
            context, [("unsat: both are equal", compare(poly, "!=", result))]
        )
    return answer


def _layout(query: schema.Layout, context: Context) -> Answer:
    view = _View.read(context, "", query)
    context.check_consistent()
    meta = view.meta(ShapeEnv._for_query(context.facts, context.budget))
    try:
        answer: Answer = {"numel": show(meta.numel._poly)}
    except SymshapeError as error:
        raise placed(error, "the product of the sizes") from None
    given = context.given()
    problem = CollisionProblem(meta, meta, distinct=True)
    non_overlapping = _check(context, problem, view, view)  # before density can spend the budget
    questions = []
    for name in LAYOUT_PROPERTIES:

        def concretely(point: Mapping[str, int], name: str = name) -> bool:
            return bool(getattr(SymbolicShapeMeta(*view.at(point)), name))

        condition = getattr(meta, name)._condition
        answer[name] = _verdict(context, condition, concretely) | {"condition": show(condition)}
        with_given(answer[name], given)
        questions.append((f"unsat: always {name}", ~condition))
    answer["non_overlapping"] = with_given(non_overlapping, given)
    with_given(answer, given)
    if query.get("picture"):
        answer["picture"] = memory_picture(problem, non_overlapping)
    if query.get("smtlib"):
        questions.append(("unsat: no two elements share an address", problem.goal))
        answer["smtlib"] = questions_script(
            problem.facts.ranges, context.facts.conditions, questions
        )
    return answer


def _overlap(query: schema.Overlap, context: Context) -> Answer:
    a, b = _View.read(context, "a.", query["a"]), _View.read(context, "b.", query["b"])
    context.check_consistent()
    env = ShapeEnv._for_query(context.facts, context.budget)
    problem = CollisionProblem(a.meta(env), b.meta(env), distinct=False)
    answer: Answer = {"disjoint": with_given(_check(context, problem, a, b), context.given())}
    if query.get("picture"):
        answer["picture"] = memory_picture(problem, answer["disjoint"])
    if query.get("smtlib"):
        question = ("unsat: the views are disjoint", problem.goal)
        answer["smtlib"] = questions_script(
            problem.facts.ranges, context.facts.conditions, [question]
        )
    return answer


def _guards(query: schema.Guards, context: Context) -> Answer:
    facts = context.facts
    guards = []
    for at, text in enumerate(query["guards"]):
        _, holds, defined = context.read(f"guards[{at}]", text, facts.ranges, normalise.claim)
        guards.append(Guard(all_of((defined, holds))))
    context.check_consistent()
    kept, irredundant = minimize(facts, guards, context.budget)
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
    return answer


def _lazily(module: str, name: str) -> Callable[[Any, Context], Answer]:
    """The IR takes a while to import."""
    return lambda *arguments: getattr(import_module(module, __package__), name)(*arguments)


def _with_findings_given(operation: Callable[[Any, Context], Answer]) -> Callable[..., Answer]:
    """Each finding also rests on what reading the query's arguments and sizes took to hold."""

    def answering(query: Any, context: Context) -> Answer:
        answer = operation(query, context)
        given = context.given()
        for part in (*answer.values(), *answer.get("parallel", {}).values()):
            if isinstance(part, dict) and isinstance(part.get("verdict"), str):
                with_given(part, given)
        return answer

    return answering


OPERATIONS: dict[str, Callable[[Any, Context], Answer]] = {
    "prove": _prove,
    "simplify": _simplify,
    "layout": _layout,
    "overlap": _overlap,
    "guards": _guards,
    "deps": _with_findings_given(_lazily(".deps", "deps")),
    "check": _lazily(".check", "check"),
    "triton": _with_findings_given(_lazily(".triton", "triton")),
    "explain": _lazily(".explain", "explain"),
}


class _View(NamedTuple):
    place: str
    sizes: list[tuple[Node, Poly]]
    strides: list[tuple[Node, Poly]]
    offset: tuple[Node, Poly]

    @classmethod
    def read(cls, context: Context, place: str, view: schema.View) -> "_View":
        return cls(
            place,
            [context.size(f"{place}sizes[{at}]", text) for at, text in enumerate(view["sizes"])],
            [
                context.integer(f"{place}strides[{at}]", text)
                for at, text in enumerate(view["strides"])
            ],
            context.integer(f"{place}offset", view.get("offset", 0)),
        )

    def meta(self, env: ShapeEnv) -> SymbolicShapeMeta:
        """Simplified first: recorded strides are full of a `max(1, n)` that the facts settle."""

        def simplified(value: tuple[Node, Poly]) -> SymInt:
            return sym_int(simplify(env._facts, value[1], env._budget(), cheaply=True), env)

        try:
            sizes, strides = map(simplified, self.sizes), map(simplified, self.strides)
            return SymbolicShapeMeta(sizes, strides, simplified(self.offset))
        except SymshapeError as error:
            place = self.place.replace(".", ": ")
            raise type(error)(f"{place}{error}") from None

    def at(self, point: Mapping[str, int]) -> tuple[list[int], list[int], int]:
        sizes, strides = (
            [tree.evaluate(point) for tree, _ in d] for d in (self.sizes, self.strides)
        )
        return sizes, strides, self.offset[0].evaluate(point)


def _verdict(
    context: Context, claim: Condition, concretely: Callable[[Mapping[str, int]], int]
) -> Answer:
    try:
        proof = prove(context.facts, claim, context.budget)
    except ContradictionError:
        raise context.contradiction() from None
    answer: Answer = {
        "verdict": proof.verdict,
        "true_at": None,
        "false_at": None,
        "by": str(proof.by),
    }
    for key, point in (("true_at", proof.true_at), ("false_at", proof.false_at)):
        if point is not None:
            values = answer[key] = context.facts.values_at(point)
            if not context.admits(values) or bool(concretely(values)) != (key == "true_at"):
                return unknown_verdict(_BAD_WITNESS)
    if proof.reason:
        answer["reason"] = proof.reason
    return answer


def _check(context: Context, problem: CollisionProblem, a: _View, b: _View) -> Answer:
    check = problem.check()
    answer: Answer = {"verdict": check.verdict, "by": check.by}
    if check.reason:
        answer["reason"] = check.reason
    if check.counterexample:
        point, (first, second) = check.counterexample.at, check.counterexample.indices
        shared = address(*a.at(point), first) if context.admits(point) else None
        if shared is None or shared != address(*b.at(point), second):
            return {"verdict": "unknown", "reason": _BAD_WITNESS}
        answer["counterexample"] = {"at": point, "indices": [list(first), list(second)]}
    return answer


def _script(context: Context, questions: Sequence[tuple[str, Condition]]) -> str:
    return questions_script(context.facts.ranges, context.facts.conditions, questions)
