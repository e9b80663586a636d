"""Answer `layout` and `overlap`. A witness is checked on the query's own text before it leaves."""

from collections.abc import Mapping
from functools import partial

from symshape_solver import Poly, simplify

from ..errors import SymshapeError, placed
from ..layout.meta import SymbolicShapeMeta
from ..layout.overlap import CollisionProblem, address
from ..symbolic.env import ShapeEnv
from ..symbolic.results import Check
from ..symbolic.values import SymInt, sym_int
from ..syntax.printer import show
from ..syntax.tree import Tree
from . import schema
from .context import Context
from .envelope import Answer, with_given
from .expressions import BAD_WITNESS, verdict_on

LAYOUT_PROPERTIES = (
    "is_contiguous",
    "is_channels_last_contiguous",
    "is_channels_last_3d_contiguous",
    "is_channels_last",
    "is_channels_last_3d",
    "is_non_overlapping_and_dense",
)


def layout(query: schema.LayoutQuery, context: Context) -> Answer:
    view = _WrittenView(context, "", query)
    context.check_consistent()
    meta = view.meta(context.env())
    try:
        answer: Answer = {"numel": show(meta.numel._poly)}
    except SymshapeError as error:
        raise placed(error, "the product of the sizes") from None
    given = context.given()
    problem = CollisionProblem(meta, meta, distinct=True)
    check = _confirmed(context, problem, view, view)  # Density could spend the budget first.
    questions = {}
    for name in LAYOUT_PROPERTIES:
        condition = getattr(meta, name)._condition
        verdict = verdict_on(context, condition, partial(view.has, name))
        answer[name] = with_given(verdict | {"condition": show(condition)}, given)
        questions[f"unsat: always {name}"] = ~condition
    answer["non_overlapping"] = with_given(_check_answer(check), given)
    with_given(answer, given)
    if query.get("picture"):
        answer["picture"] = _picture(problem, check)
    if query.get("smtlib"):
        questions["unsat: no two elements share an address"] = problem.goal
        answer["smtlib"] = context.script(questions, problem.facts)
    return answer


def overlap(query: schema.OverlapQuery, context: Context) -> Answer:
    a, b = _WrittenView(context, "a.", query["a"]), _WrittenView(context, "b.", query["b"])
    context.check_consistent()
    env = context.env()
    problem = CollisionProblem(a.meta(env), b.meta(env), distinct=False)
    check = _confirmed(context, problem, a, b)
    answer: Answer = {"disjoint": with_given(_check_answer(check), context.given())}
    if query.get("picture"):
        answer["picture"] = _picture(problem, check)
    if query.get("smtlib"):
        questions = {"unsat: the views are disjoint": problem.goal}
        answer["smtlib"] = context.script(questions, problem.facts)
    return answer


class _WrittenView:
    """It keeps each size and stride both as the query wrote it and in normal form."""

    def __init__(self, context: Context, place: str, view: schema.StridedView) -> None:
        self.place = place
        sizes, strides = enumerate(view["sizes"]), enumerate(view["strides"])
        self.sizes = [context.size(f"{place}sizes[{at}]", text) for at, text in sizes]
        self.strides = [context.integer(f"{place}strides[{at}]", text) for at, text in strides]
        self.offset = context.integer(f"{place}offset", view.get("offset", 0))

    def meta(self, env: ShapeEnv) -> SymbolicShapeMeta:
        """Simplify first: recorded strides are full of a `max(1, n)` that the facts settle."""

        def simplified(value: tuple[Tree, Poly]) -> SymInt:
            return sym_int(simplify(env._facts, value[1], env._budget(), cheaply=True), env)

        try:
            sizes, strides = map(simplified, self.sizes), map(simplified, self.strides)
            return SymbolicShapeMeta(sizes, strides, simplified(self.offset))
        except SymshapeError as error:
            place = self.place.replace(".", ": ")
            raise type(error)(f"{place}{error}") from None

    def at(self, point: Mapping[str, int]) -> tuple[list[int], list[int], int]:
        sizes = [tree.evaluate(point) for tree, _ in self.sizes]
        strides = [tree.evaluate(point) for tree, _ in self.strides]
        return sizes, strides, self.offset[0].evaluate(point)

    def has(self, layout_property: str, point: Mapping[str, int]) -> bool:
        return bool(getattr(SymbolicShapeMeta(*self.at(point)), layout_property))


def _confirmed(
    context: Context, problem: CollisionProblem, a: _WrittenView, b: _WrittenView
) -> Check:
    check = problem.check()
    if check.counterexample:
        point, (first, second) = check.counterexample.at, check.counterexample.indices
        shared = address(*a.at(point), first) if context.admits(point) else None
        if shared is None or shared != address(*b.at(point), second):
            return Check("unknown", check.by, reason=BAD_WITNESS)
    return check


def _check_answer(check: Check) -> Answer:
    answer: Answer = {"verdict": check.verdict, "by": check.by}
    if check.reason:
        answer["reason"] = check.reason
    if example := check.counterexample:
        answer["counterexample"] = {"at": example.at, "indices": list(map(list, example.indices))}
    return answer


def _picture(problem: CollisionProblem, check: Check) -> str | None:
    from ..render.views import draw_check  # Few queries need the renderer.

    picture = draw_check(problem, check)
    return picture.svg if picture else None
