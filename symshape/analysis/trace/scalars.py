"""The tracer follows the integer scalars that matter, and where each has been assigned."""

from collections import defaultdict
from typing import NamedTuple

from symshape_solver import FALSE, Condition, Poly, all_of, any_of, choose

from ...ir.buffer import Load
from ...ir.expr import Binary, Expr, IfThenElse, Node, Var
from ...ir.intrinsics import Intrinsic
from ...ir.stmt import For, If, Let, Stmt, Write
from ...ir.traversal import walk
from .values import PARTIAL


class Binding(NamedTuple):
    value: Poly | None  # None if it is not known, or is no integer, or nothing depends on it
    lets: tuple[Let, ...]  # the assignments that may have made it
    assigned: tuple[Condition, ...]  # where each loop's current iteration has assigned it

    def assigned_to(self, depth: int) -> tuple[Condition, ...]:
        return (*self.assigned, *[FALSE] * depth)[:depth]


UNASSIGNED = Binding(None, (), ())


def merged(test: Condition, a: Binding, b: Binding, depth: int) -> Binding:
    assigned = tuple(
        x if x == y else any_of((all_of((test, x)), all_of((~test, y))))
        for x, y in zip(a.assigned_to(depth), b.assigned_to(depth), strict=True)
    )
    value = choose(test, a.value, b.value) if a.value and b.value else None
    return Binding(value, tuple(dict.fromkeys((*a.lets, *b.lets))), assigned)


def reads_itself(stmt: Stmt, candidates: list[Var]) -> bool:
    if not isinstance(stmt, Let) or stmt.var not in candidates:
        return False
    return any(node is stmt.var for node in walk(stmt.value))


def followed_scalars(nodes: list[Node]) -> set[Var]:
    """Find the integer scalars on which an index, a test, a limit or a requirement depends."""
    sources: dict[Var, list[Expr]] = defaultdict(list)
    for node in nodes:
        if isinstance(node, Let):
            sources[node.var].append(node.value)
    pending: list[Expr] = []
    for node in nodes if sources else ():
        match node:
            case Load() | Write():
                pending += node.indices
            case For():
                pending += node.start, node.stop, node.step
            case If() | IfThenElse():
                pending.append(node.condition)
            case Binary("and" | "or"):
                pending.append(node)
            case Binary(op, _, right) | Intrinsic(op, (_, right)) if op in PARTIAL:
                pending += [] if node.dtype.is_float else [right]
    followed: set[Var] = set()
    while pending:
        for var in walk(pending.pop()):
            if isinstance(var, Var) and var not in followed and var.dtype.is_index:
                followed.add(var)
                pending += sources.get(var, ())
    return followed
