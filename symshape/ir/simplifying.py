"""`env.simplify` and `env.bounds` for an expression, under the loops and branches around it.

Arithmetic in int64 is read as on mathematical integers, as the analyses read it. Anything else,
such as a load or a sum that wraps, is a symbol of its own that may have any value of its dtype.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import symshape_solver as solver
from symshape_solver import (
    EVERYTHING,
    INTERNAL,
    TRUE,
    Condition,
    Facts,
    Interval,
    all_of,
    any_of,
    compare,
)

from ..errors import InvalidError
from ..symbolic.env import ShapeEnv
from ..symbolic.values import common_env
from ..syntax import normalise
from ..syntax.shortening import shortest_tree
from ..syntax.tree import Tree
from .buffer import Load
from .dtypes import BOOL, INT64
from .expr import (
    LOGICAL,
    Binary,
    Cast,
    CompareSelect,
    Const,
    Expr,
    IfThenElse,
    Node,
    Size,
    Unary,
    Var,
    from_tree,
)
from .intrinsics import Intrinsic
from .kernel import Kernel
from .stmt import For, If, Let, Stmt
from .traversal import rewrite, walk

_MAX_COUNT = 64


def simplified(env: ShapeEnv, expr: Expr, at: object) -> Expr:
    reader = _Reader(env)
    return reader.simplified(expr, reader.surroundings(expr, at))


def value_range(env: ShapeEnv, expr: Expr, at: object) -> tuple[int | None, int | None]:
    if not expr.dtype.is_index:
        raise InvalidError(f"only an integer has bounds, but `{expr}` is {expr.dtype}")
    reader = _Reader(env)
    known, value = reader.surroundings(expr, at), reader.value(expr)
    return solver.value_range(reader.facts(known), value, reader.budget)


class _Reader:
    """It reads expressions as trees, and remembers the node that each new symbol stands for."""

    def __init__(self, env: ShapeEnv) -> None:
        self.env, self.budget = env, env._budget()
        self.nodes: dict[str, Expr] = {}
        self.ranges: dict[str, Interval] = {}
        self.variables: dict[Expr, Tree] = {}
        self.changing: set[Var] = set()  # these get a new symbol at each use

    def facts(self, known: Condition) -> Facts:
        return self.env._current().declaring(self.ranges).assuming(solver.conjuncts(known))

    # The loops and branches around an expression

    def surroundings(self, expr: Expr, at: object) -> Condition:
        """Return what holds wherever it is evaluated."""
        common_env(*(node.value for node in walk(expr) if isinstance(node, Size)), env=self.env)
        if at is None:
            return TRUE
        if isinstance(at, Kernel):
            statements = (node for node in walk(at.body) if isinstance(node, Stmt))
            places = [stmt for stmt in statements if _evaluates(stmt, expr)]
            if not places:
                raise InvalidError(
                    f"`{expr}` is no node of this kernel; pass the statement that it is meant for"
                )
        elif isinstance(at, Stmt):
            places = [at]
        else:
            raise TypeError(f"`at` is a statement or a Kernel, not {type(at).__name__}")
        root = at.body if isinstance(at, Kernel) else [at, *_ancestors(at)][-1]
        assigned = {node.var for node in walk(root) if isinstance(node, Let)}
        known = any_of([all_of(self._around(stmt, root, expr, assigned)) for stmt in places])
        self.changing = set()  # no variable changes within one expression
        return known

    def _around(self, stmt: Stmt, root: Stmt, expr: Expr, assigned: set[Var]) -> list[Condition]:
        # A loop's own limits are evaluated before it starts, and even if it never does.
        if isinstance(stmt, For) and not _evaluates(stmt, expr):
            stmt = stmt.body
        chain = [stmt, *_ancestors(stmt)]
        del chain[chain.index(root) + 1 :]  # a kernel's body may also stand in a larger nest
        loops = Counter(outer.var for outer in chain[1:] if isinstance(outer, For))
        self.changing = assigned | {var for var, count in loops.items() if count > 1}
        known = []
        for inner, outer in pairwise(chain):
            if isinstance(outer, For):
                known.append(self._running(outer))
            elif isinstance(outer, If):
                test = self.truth(outer.condition)
                known.append(test if inner is outer.then else ~test)
        return known

    def _running(self, loop: For) -> Condition:
        value, start, stop, step = map(self.value, (loop.var, loop.start, loop.stop, loop.step))
        up = all_of((compare(step, ">", 0), compare(start, "<=", value), compare(value, "<", stop)))
        down = all_of(
            (compare(step, "<", 0), compare(start, ">=", value), compare(value, ">", stop))
        )
        running = all_of((any_of((up, down)), solver.zero(solver.remainder(value - start, step))))
        if loop.var.dtype == INT64:
            return running
        low, high = loop.var.dtype.range  # elsewhere the variable wraps
        ends = (
            (start, ">=", low),
            (start, "<=", high),
            (stop, ">=", low - 1),
            (stop, "<=", high + 1),
        )
        return solver.implies(all_of(compare(*end) for end in ends), running)

    # Reading

    def value(self, expr: Expr) -> solver.Poly:
        return normalise.integer(self.tree(expr))[0]

    def truth(self, expr: Expr) -> Condition:
        return normalise.condition(self._test(expr))[0]

    def tree(self, expr: Expr) -> Tree:
        """The expression must have an integer or bool dtype."""
        if not _is_arithmetic(expr):
            return self._symbol(expr)
        match expr:
            case Const():
                return Tree("bool" if expr.dtype == BOOL else "int", value=expr.value)
            case Size():
                common_env(expr.value, env=self.env)
                return Tree("name", value=expr.name)
            case Cast(operand):
                return self._number(operand)
            case Unary("not", operand):
                return Tree("not", self._test(operand))
            case Unary(op, operand):
                return Tree("neg" if op == "-" else op, self._number(operand))
            case Binary(op, left, right) if expr.dtype == BOOL:
                return Tree(
                    "and" if op in ("and", "&") else "or", self._test(left), self._test(right)
                )
            case Binary("-", left, right):
                return Tree("+", self._number(left), Tree("neg", self._number(right)))
            case Binary(op, left, right) | CompareSelect(op, left, right, ()):
                return Tree(op, self._number(left), self._number(right))
            case CompareSelect(op, left, right, arms):
                test = Tree(op, self._number(left), self._number(right))
                return Tree("if", test, *map(self._number, arms))
            case IfThenElse(condition, then, otherwise):
                return Tree("if", self._test(condition), *map(self._number, (then, otherwise)))
        assert isinstance(expr, Intrinsic)
        return Tree(expr.name, self._number(expr.args[0]))

    def _number(self, expr: Expr) -> Tree:
        tree = self.tree(expr)
        return (
            Tree("if", tree, Tree("int", value=1), Tree("int", value=0))
            if tree.is_condition
            else tree
        )

    def _test(self, expr: Expr) -> Tree:
        tree = self.tree(expr) if expr.dtype.is_index else self._symbol(expr.ne(0))
        return tree if tree.is_condition else Tree("!=", tree, Tree("int", value=0))

    def _symbol(self, expr: Expr) -> Tree:
        is_steady = isinstance(expr, Var) and expr not in self.changing
        if is_steady and expr in self.variables:
            return self.variables[expr]
        name = f"{INTERNAL}node {len(self.nodes):06}"
        self.nodes[name] = expr
        self.ranges[name] = EVERYTHING if expr.dtype == INT64 else expr.dtype.range
        tree = Tree("name", value=name)
        if is_steady:
            self.variables[expr] = tree
        return tree

    # Simplifying

    def simplified(self, expr: Expr, known: Condition) -> Expr:
        """Simplify it whole if it is all arithmetic, or else part by part."""
        if not expr._children:
            return self._whole(expr, known) if isinstance(expr, Var | Size) else expr
        if _is_arithmetic(expr) and not any(map(_protects, _arithmetic_nodes(expr))):
            whole = self._whole(expr, known)
            if whole is not expr or all(
                not leaf._children
                for node in _arithmetic_nodes(expr)
                for leaf in node.children()
                if not _is_arithmetic(leaf)
            ):
                return whole
        return self._by_parts(expr, known)

    def _whole(self, expr: Expr, known: Condition) -> Expr:
        if expr.dtype not in (INT64, BOOL):
            return expr
        tree = self._test(expr) if expr.dtype == BOOL else self._number(expr)

        def leaf(name: str) -> Expr:
            if (node := self.nodes.get(name)) is None:
                return Size(name, self.env)
            node = node if isinstance(node, Var) else self._by_parts(node, known)
            return node if node.dtype == INT64 else Cast(node, INT64)

        shortest = shortest_tree(self.facts(known), tree, self.budget)[0]
        # A value that a condition around it read may have changed since, so no new one comes in.
        foreign = (_leaves(shortest, "name") - _leaves(tree, "name")) & self.nodes.keys()
        is_too_wide = any(abs(number) > INT64.range[1] for number in _leaves(shortest, "int"))
        if shortest is tree or foreign or is_too_wide:
            return expr
        result = rewrite(from_tree(shortest, leaf), _without_round_trip)
        result = result if result.dtype == expr.dtype else Cast(result, expr.dtype)
        return result if _cost(result) < _cost(expr) else expr

    def _by_parts(self, expr: Expr, known: Condition) -> Expr:
        """A part that is not always evaluated is simplified under its condition."""
        match expr:
            case IfThenElse(condition, then, otherwise):
                test = self.truth(condition)
                if (side := self._decided(test, known)) is not None:
                    taken = self.simplified(then if side else otherwise, known)
                    if taken.dtype == expr.dtype:
                        return taken
                parts = {"then": all_of((known, test)), "otherwise": all_of((known, ~test))}
            case Binary(op, left, right) if op in LOGICAL and expr.dtype == BOOL:
                goes_on = self.truth(left) if op == "and" else ~self.truth(left)
                side = self._decided(goes_on, known)
                if side is False:
                    return Const(op == "or")
                if side and right.dtype == BOOL:
                    return self.simplified(right, known)
                parts = {"right": all_of((known, goes_on))}
            case _:
                parts = {}
        changes: dict[str, Any] = {}
        for name in expr._children:
            child, there = getattr(expr, name), parts.get(name, known)
            is_tuple = isinstance(child, tuple)
            old = child if is_tuple else (child,)
            new = tuple([self.simplified(part, there) for part in old])
            if any(a is not b for a, b in zip(old, new, strict=True)):
                changes[name] = new if is_tuple else new[0]
        return replace(expr, **changes) if changes else expr

    def _decided(self, test: Condition, known: Condition) -> bool | None:
        facts = self.facts(known)
        if solver.entails(facts, test, self.budget):
            return True
        return False if solver.entails(facts, ~test, self.budget) else None


def _is_arithmetic(expr: Expr) -> bool:
    """Tell whether the node itself computes exactly what a tree's does."""
    if isinstance(expr, Const):
        return expr.dtype.is_index
    if expr.dtype not in (INT64, BOOL):
        return False
    match expr:
        case Binary(op) if expr.dtype == BOOL:
            return op in (*LOGICAL, "&", "|")
        case Binary("<<" | ">>" | "**", _, count):
            return isinstance(count, Const) and 0 <= count.value <= _MAX_COUNT
        case Binary("&" | "|" | "^", left, right):
            return isinstance(left, Const) or isinstance(right, Const)
        case CompareSelect():
            return expr.dtype == (INT64 if expr.arms else BOOL) and _has_integer_operands(expr)
        case IfThenElse() | Cast() | Intrinsic("abs" | "next_power_of_2"):
            return expr.dtype == INT64 and (
                isinstance(expr, IfThenElse) or _has_integer_operands(expr)
            )
    return isinstance(expr, Size | Unary | Binary)


def _has_integer_operands(expr: Expr) -> bool:
    types = [child.dtype for child in expr.children()]
    return all(dtype.is_index and dtype.range[1] <= INT64.range[1] for dtype in types)


def _arithmetic_nodes(expr: Expr) -> Iterator[Expr]:
    pending = [expr]
    while pending:
        if _is_arithmetic(node := pending.pop()):
            yield node
            pending += node.children()


def _protects(expr: Expr) -> bool:
    """Tell whether it may skip a load or a division. The normal form would forget that."""
    if not (isinstance(expr, IfThenElse) or (isinstance(expr, Binary) and expr.op in LOGICAL)):
        return False
    return any(_may_fail(node) for child in expr.children()[1:] for node in walk(child))


def _may_fail(node: Node) -> bool:
    if isinstance(node, Binary) and node.op in ("//", "%"):
        return not (isinstance(node.right, Const) and node.right.value)
    return bool(node._children) and isinstance(node, Expr) and not _is_arithmetic(node)


def _without_round_trip(node: Node) -> Node | None:
    """A bool that is not modelled was read as an integer, and then compared with 0."""
    match node:
        case CompareSelect("!=", Cast(operand), Const(0), ()) if operand.dtype == BOOL:
            return operand
    return None


def _cost(expr: Expr) -> tuple[int, int]:
    """Count the divisions, extrema and choices, and then all but the constants and casts."""
    nodes = [node for node in walk(expr) if not isinstance(node, Const | Cast)]
    costly = sum(
        isinstance(node, IfThenElse | Intrinsic | Load)
        or (isinstance(node, Binary) and node.op in ("//", "%", "min", "max", ">>", "&", "|", "^"))
        for node in nodes
    )
    return costly, len(nodes)


def _leaves(tree: Tree, op: str) -> set[Any]:
    return {tree.value} if tree.op == op else set().union(*(_leaves(arg, op) for arg in tree.args))


def _evaluates(stmt: Stmt, expr: Expr) -> bool:
    """Tell whether the node is among the statement's own expressions. A loop's variable is not."""
    own = (stmt.start, stmt.stop, stmt.step) if isinstance(stmt, For) else stmt.children()
    return any(node is expr for part in own if isinstance(part, Expr) for node in walk(part))


def _ancestors(stmt: Stmt) -> Iterator[Stmt]:
    while stmt.parent is not None:
        stmt = stmt.parent
        yield stmt
