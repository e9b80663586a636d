"""Answer `layout` and `overlap`. A witness is checked on the query's own text before it leaves."""

from collections.abc import Callable, Mapping
from functools import partial

from symshape_solver import TRUE, Condition, Poly, Quotient, product_of, simplify

from ..errors import SymshapeError, placed
from ..layout.meta import SymbolicShapeMeta, is_huge, meta_of
from ..layout.overlap import CollisionProblem, address
from ..symbolic.env import ShapeEnv
from ..symbolic.results import Check
from ..syntax.places import blamed
from ..syntax.printer import show
from . import schema
from .context import Context
from .envelope import Answer, unknown_verdict, with_given
from .expressions import BAD_WITNESS, verdict_on
from .repairs import declared, repair_text

LAYOUT_PROPERTIES = (
    "is_contiguous",
    "is_channels_last_contiguous",
    "is_channels_last_3d_contiguous",
    "is_channels_last",
    "is_channels_last_3d",
    "is_non_overlapping_and_dense",
)


def layout(query: schema.LayoutQuery, context: Context) -> Answer:
    # The conditions are built and written whatever the time, and they grow fast with the rank.
    context.budget = context.budget.leaving(len(query["sizes"]) ** 3 / 400)
    view = _WrittenView(context, "", query)
    context.check_consistent()
    meta = view.meta(context.env())
    try:
        answer: Answer = {"numel": show(_numel(context, meta))}
    except SymshapeError as error:
        raise blamed(placed(error, "the product of the sizes"), "sizes") from None
    given = context.given()
    problem = CollisionProblem(meta, meta, distinct=True)
    # This goes before density, which could spend the whole budget.
    check = problem.check(dense=meta.is_contiguous._condition is TRUE)
    check = _confirmed(context, check, view, view)
    conditions = {name: getattr(meta, name)._condition for name in LAYOUT_PROPERTIES}
    verdicts: dict[Condition, Answer] = {}
    for name, condition in conditions.items():
        has = partial(view.has, name)
        # Most properties have the same condition as another, and so the same witnesses.
        if condition not in verdicts or not _witnesses_fit(verdicts[condition], has):
            if context.budget.spent and is_huge(condition):
                verdict = unknown_verdict(context.budget.reason)
            else:
                verdict = verdict_on(context, condition, has)
            verdicts[condition] = verdict | {"condition": show(condition)}
        answer[name] = with_given(_unshared(verdicts[condition]), given)
    answer["non_overlapping"] = with_given(_check_answer(check), given)
    with_given(answer, given)
    if query.get("repair") and check.verdict != "proved":
        answer["non_overlapping"]["repair"] = repair_text(problem.repair(declared(query, context)))
    if query.get("picture"):
        answer["picture"] = _picture(problem, check, query.get("picture_width"))
    if query.get("smtlib"):
        questions = {f"unsat: always {name}": ~holds for name, holds in conditions.items()}
        questions["unsat: no two elements share an address"] = problem.goal
        answer["smtlib"] = context.script(questions, problem.facts)
    return answer


def overlap(query: schema.OverlapQuery, context: Context) -> Answer:
    a, b = _WrittenView(context, "a.", query["a"]), _WrittenView(context, "b.", query["b"])
    context.check_consistent()
    env = context.env()
    problem = CollisionProblem(a.meta(env), b.meta(env), distinct=False)
    check = _confirmed(context, problem.check(), a, b)
    answer: Answer = {"disjoint": with_given(_check_answer(check), context.given())}
    if query.get("repair") and check.verdict != "proved":
        answer["disjoint"]["repair"] = repair_text(problem.repair(declared(query, context)))
    if query.get("picture"):
        answer["picture"] = _picture(problem, check, query.get("picture_width"))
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
        try:
            sizes, strides = ([poly for _, poly in read] for read in (self.sizes, self.strides))
            return meta_of(env, sizes, strides, self.offset[1])
        except SymshapeError as error:
            error = type(error)(f"{self.place.replace('.', ': ')}{error}")
            raise blamed(error, f"{self.place}sizes", f"{self.place}strides") from None

    def at(self, point: Mapping[str, int]) -> tuple[list[int], list[int], int]:
        sizes = [tree.evaluate(point) for tree, _ in self.sizes]
        strides = [tree.evaluate(point) for tree, _ in self.strides]
        return sizes, strides, self.offset[0].evaluate(point)

    def has(self, layout_property: str, point: Mapping[str, int]) -> bool:
        return bool(getattr(SymbolicShapeMeta(*self.at(point)), layout_property))


def _witnesses_fit(verdict: Answer, has: Callable[[Mapping[str, int]], bool]) -> bool:
    true_at, false_at = verdict.get("true_at"), verdict.get("false_at")
    return (true_at is None or has(true_at)) and (false_at is None or not has(false_at))


def _unshared(verdict: Answer) -> Answer:
    """The caller may change one property's answer, and must not change another's by that."""
    return {key: dict(at) if isinstance(at, dict) else at for key, at in verdict.items()}


def _numel(context: Context, meta: SymbolicShapeMeta) -> Poly:
    """Simplify each size first, since their product can be far larger than they are."""
    return product_of([_simplified(context, size) for size in meta._sizes])


def _simplified(context: Context, size: Poly) -> Poly:
    """Most sizes are plain already, or become so by the simple facts alone."""
    if _is_plain(size):
        return size
    rewritten = next(context.facts.reasoners(context.budget)).rewritten(size)
    if _is_plain(rewritten):
        return rewritten
    return simplify(context.facts, size, context.budget, cheaply=True)


def _is_plain(size: Poly) -> bool:
    """It has only symbols, or it is one quotient by a constant, such as `(n - 1)//2 + 1`."""
    atom = size.lone_atom
    if isinstance(atom, Quotient):
        return atom.depth == 1 and not atom.divisor.terms
    return not any(atom.depth for atom in size.atoms())


def _confirmed(context: Context, check: Check, a: _WrittenView, b: _WrittenView) -> Check:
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


def _picture(problem: CollisionProblem, check: Check, width: int | None) -> str | None:
    from ..render.views import draw_check  # Few queries need the renderer.

    picture = draw_check(problem, check, width=width)
    return picture.svg if picture else None
