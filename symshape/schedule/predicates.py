"""Put statements under their predicates, testing each as far out and as seldom as it can be.

A barrier has no predicate, so none is ever lifted over one, and every thread reaches it.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import groupby, takewhile

from symshape_solver import TRUE

from ..ir import Allocate, Block, Expr, For, If, Stmt, scopes
from .arithmetic import IndexArithmetic, Predicate

Predicates = dict[Stmt, tuple[Predicate, ...]]


def insert_predicates(
    scope: scopes.Scope, predicates: Predicates, arithmetic: IndexArithmetic
) -> None:
    inner = scopes.statements(scope)
    for stmt in inner:
        if isinstance(stmt, For):
            insert_predicates(stmt, predicates, arithmetic)
    if isinstance(scope, For):
        _lift(scope, predicates, arithmetic)
    if any(predicates.get(stmt) for stmt in inner):
        scopes.replace(scope, dict.fromkeys(inner, ()))
        for stmt in _guarded(inner, predicates, arithmetic, 0):
            scopes.append(scope, stmt)


def _lift(loop: For, predicates: Predicates, arithmetic: IndexArithmetic) -> None:
    """A predicate that divides by a size stays, since the loop may keep that from being 0."""
    inner = [stmt for stmt in scopes.statements(loop) if not isinstance(stmt, Allocate)]
    lifted = [
        predicate
        for predicate in predicates.get(inner[0], ())
        if all(predicate in predicates.get(stmt, ()) for stmt in inner)
        and loop.var not in arithmetic.vars_in(predicate)
        and (predicate.needs is TRUE or arithmetic.proves(predicate.needs))
    ]
    predicates[loop] = (*predicates.get(loop, ()), *lifted)
    for stmt in inner if lifted else ():
        predicates[stmt] = tuple([p for p in predicates[stmt] if p not in lifted])


def _guarded(
    stmts: Sequence[Stmt], predicates: Predicates, arithmetic: IndexArithmetic, tested: int
) -> list[Stmt]:
    """Neighbours whose next predicate is the same share one branch."""
    result: list[Stmt] = []
    for first, group in groupby(stmts, lambda stmt: predicates.get(stmt, ())[tested : tested + 1]):
        run = list(group)
        if not first:
            result += run
            continue
        columns = zip(*(predicates[stmt][tested:] for stmt in run), strict=False)
        common = [column[0] for column in takewhile(lambda c: len(set(c)) == 1, columns)]
        body = _guarded(run, predicates, arithmetic, tested + len(common))
        result.append(
            If(reduce(Expr.logical_and, map(arithmetic.test, common)), Block(tuple(body)))
        )
    return result
