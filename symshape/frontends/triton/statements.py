"""Runs the statements of a kernel. Both sides of a branch run, and their values are merged."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import reduce
from typing import Any

from symshape_solver.conditions import FALSE, TRUE, Condition, all_of, any_of

from ...errors import LimitError, SymshapeError
from ..expressions import OPERATORS
from .expressions import Expressions, Frame, Unmodelled
from .loops import run_for, run_while
from .modules import Function
from .values import BOOL, Imported, Ints

MAX_CALL_DEPTH = 20


class Statements(Expressions):
    depth = 0

    def run(self, function: Function, arguments: dict[str, Any]) -> Any:
        if self.depth == MAX_CALL_DEPTH:
            raise LimitError(f"calls nest more than {MAX_CALL_DEPTH} deep")
        node, path = function.node, self.emitter.path
        names = {**(function.closure or {}), **arguments}
        frame = Frame(function.module, names, self.is_jitted(function), len(path))
        self.depth += 1
        with self.inside(frame):
            if isinstance(node, ast.Lambda):
                frame.returns.append((TRUE, self.value(node.body)))
            else:
                self.block(node.body)
            results = [*frame.returns] or [(TRUE, None)]
            _, result = results.pop()
            result = reduce(self.earlier_result, reversed(results), result)
        self.depth -= 1
        self.emitter.path = path
        return result

    def earlier_result(self, later: Any, earlier: tuple[Condition, Any]) -> Any:
        return self.ops.merged(Ints(earlier[0], BOOL), earlier[1], later)

    def is_jitted(self, function: Function) -> bool:
        decorators = (self.decorator(function, node) for node in function.decorators)
        return function.is_live_jit or "jit" in decorators

    def decorator(self, function: Function, node: ast.expr) -> str | None:
        """Its name, if it is one of Triton's."""
        head = node.func if isinstance(node, ast.Call) else node
        try:
            found = self.evaluate(head, function.module)
        except (SymshapeError, Unmodelled):
            return None
        is_triton = isinstance(found, Imported) and found.path.startswith("triton.")
        return found.path.rpartition(".")[2] if is_triton else None

    def block(self, body: Sequence[ast.stmt]) -> None:
        source = self.frame.module.source
        for node in body:
            if FALSE in self.emitter.path[-1:]:  # it has returned
                return
            if self.frame.jitted and self.variables.budget.spent:
                raise Unmodelled
            try:
                self.step()
                self.statement(node)
            except SymshapeError as error:
                raise source.error(error, node) from None

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets, assigned):
                value = self.value(assigned)
                for target in targets:
                    self.assign(target, value)
            case ast.AnnAssign(target, annotation, ast.expr() as assigned):
                value = self.value(assigned)
                (self.bind if is_constexpr(annotation) else self.assign)(target, value)
            case ast.AugAssign(target, op, operand) if type(op) in OPERATORS:
                operands = self.value(target), self.value(operand)
                self.at(node)
                self.assign(target, self.ops.apply(OPERATORS[type(op)], *operands))
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))) if isinstance(
                self.frame.names.get(name), tuple | dict
            ):
                raise self.unmodelled(node)  # it may change a list
            case ast.Expr(expression):
                self.value(expression)
            case ast.If():
                self.branch(node)
            case ast.For(orelse=[]):
                run_for(self, node)
            case ast.While(orelse=[]):
                run_while(self, node)
            case ast.Return(value) if not self.frame.loops:
                result = None if value is None else self.value(value)
                self.frame.returns.append((all_of(self.emitter.path[self.frame.entered :]), result))
                self.emitter.assume(FALSE)
            case ast.Return():
                raise self.unmodelled(node, "a `return` in a loop")
            case ast.Pass() | ast.Assert() | ast.AnnAssign():
                pass  # an `assert` runs only in a debug build
            case _:
                raise self.unmodelled(node)

    def assign(self, target: ast.expr, value: Any) -> None:
        self.bind(target, self.ops.held(value) if self.frame.jitted else value)

    def branch(self, node: ast.If) -> None:
        test, emitter, frame = self.decision(node.test), self.emitter, self.frame
        if test.truth is TRUE or test.truth is FALSE:
            self.block(node.body if test.truth is TRUE else node.orelse)
            return
        before, path = frame.names, emitter.path
        names, going_on = [], []
        for holds, body in ((test.truth, node.body), (~test.truth, node.orelse)):
            frame.names, emitter.path = dict(before), (*path, holds)
            self.block(body)
            names.append(frame.names)
            going_on.append(all_of(emitter.path[len(path) :]))
        emitter.path = path
        if going_on != [test.truth, ~test.truth]:
            emitter.assume(any_of(going_on))
        then, otherwise = names
        self.at(node)
        if FALSE in going_on:
            frame.names = then if going_on[1] is FALSE else otherwise
        else:
            both = [name for name in then if name in otherwise]
            merged = {name: self.ops.merged(test, then[name], otherwise[name]) for name in both}
            frame.names = then | otherwise | merged


def is_constexpr(annotation: ast.expr | None) -> bool:
    """Triton too goes by the annotation's text."""
    return annotation is not None and "constexpr" in ast.unparse(annotation)
