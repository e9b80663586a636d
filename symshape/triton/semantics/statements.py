"""Runs a function's statements. Both sides of a run-time branch run, and their values merge."""

import ast
from collections.abc import Sequence

from symshape_solver import FALSE, all_of

from ...errors import LimitError, SymshapeError
from ...ir.source import OPERATORS
from . import operators
from .branches import results_in, run_conditional, run_if
from .data import lost_at_run_time
from .dtypes import BOOL
from .expressions import AstEvaluator, Frame
from .loops import run_for, run_while
from .merging import is_same_constexpr, merged_or_lost
from .operations import canonical
from .operations.types import constexpr
from .operators import held, resolved
from .reading import Reading, Unmodelled
from .values import (
    NONE,
    Function,
    Ints,
    Items,
    Module,
    Named,
    Nothing,
    Specialisable,
    Tensor,
    Unknown,
    Value,
)

MAX_CALL_DEPTH = 20


class Interpreter(AstEvaluator):
    def __init__(self, reading: Reading, module: Module) -> None:
        super().__init__(reading, module)
        self._depth = 0
        self._compiled: dict[str | None, object] = {}  # Triton reuses a function by its name
        reading.run = lambda function, given: self.run(function, self.bound(function, given, {}))

    # Calls

    def run(self, function: Function, arguments: dict[str, Value]) -> Value:
        if self._depth == MAX_CALL_DEPTH:
            raise LimitError(f"calls nest more than {MAX_CALL_DEPTH} deep")
        r, node, path = self.r, function.node, self.r.path
        name, origin = function.origin or (None, None)
        if function.is_jitted and self._compiled.setdefault(name, origin) is not origin:
            raise r.unmodelled(f"a second function that Triton knows as `{function.name}`")
        names = {**(function.closure or {}), **arguments}
        self._depth += 1
        try:
            with self.inside(Frame(function.module, names, function, len(path))):
                if isinstance(node, ast.Lambda):
                    return self.value(node.body)
                self.block(node.body)
                falls_off = not self.has_returned
                r.path = path
                self.at(node)
                return self.result(falls_off)
        finally:
            self._depth -= 1

    def result(self, falls_off: bool) -> Value:
        frame, r = self.frame, self.r
        values = [value for _, value in frame.returns]
        if all(isinstance(value, Nothing) for value in values):
            return NONE
        if not frame.is_jitted:
            return values[0]
        if falls_off:
            return lost_at_run_time(r, r.cause("a function that may return nothing"), *values)
        values = self.of_one_type(values)
        returns = zip(frame.returns, values, strict=True)
        live = [(when, value) for (when, _), value in returns if when is not FALSE]
        result = live.pop()[1] if live else values[0]
        for when, value in reversed(live):
            at_run_time = not frame.may_skip_code
            result = merged_or_lost(r, Ints(when, BOOL), value, result, at_run_time=at_run_time)
        return result

    def of_one_type(self, values: list[Value]) -> list[Value]:
        """Results that differ become tensors, even those of code that cannot be reached."""
        first = values[0]
        if all(value is first or is_same_constexpr(value, first) for value in values):
            return values
        tuples = [value for value in values if isinstance(value, Items)]
        if len(tuples) == len(values) and len({len(each.items) for each in tuples}) == 1:
            columns = zip(*(each.items for each in tuples), strict=True)
            rows = zip(*(self.of_one_type(list(column)) for column in columns), strict=True)
            return [Items(items, tuples[0].fields) for items in rows] or values
        has_tensor = any(isinstance(value, Tensor) for value in values)
        if not has_tensor and any(isinstance(value, Specialisable) for value in values):
            return self.of_one_type([resolved(self.r, value) for value in values])
        if self.frame.may_skip_code and not all(isinstance(value, Tensor) for value in values):
            cause = self.r.cause("a result that may be a constexpr")
            return [lost_at_run_time(self.r, cause, *values)] * len(values)
        return [held(self.r, value) for value in values]

    # Statements

    def block(self, body: Sequence[ast.stmt]) -> None:
        r, frame = self.r, self.frame
        results = 0 if frame.function is None else results_in(frame.function.node)
        reads_dead_code = frame.is_jitted and results > 1
        for node in body:
            if self.has_returned and not reads_dead_code:
                return
            if frame.is_jitted and r.variables.budget.spent:
                raise Unmodelled
            try:
                self.step()
                self.statement(node)
            except SymshapeError as error:
                raise frame.module.source.error(error, node) from None
            if isinstance(node, ast.Return):
                return

    def statement(self, node: ast.stmt) -> None:
        r, frame = self.r, self.frame
        match node:
            case ast.Assign(targets, assigned):
                value = self.value(assigned)
                self.at(node)
                for target in targets:
                    self.assign(target, value)
            case ast.AnnAssign(target, annotation, ast.expr() as assigned):
                self.annotated(target, annotation, self.value(assigned))
            case ast.AugAssign(target, op, operand) if type(op) in OPERATORS:
                operands = self.value(target), self.value(operand)
                if isinstance(operands[0], Items) and not frame.is_jitted:
                    raise self.unmodelled(node)  # it may change a list that has another name
                self.at(node)
                self.assign(target, operators.binary(r, OPERATORS[type(op)], *operands))
            case ast.AnnAssign(_, annotation, None) if "constexpr" not in ast.unparse(annotation):
                pass
            case ast.Expr(expression):
                self.value(expression)
            case ast.Assert(test):
                self.value(test)  # in a kernel, it is tested only in a debug build
            case ast.If():
                run_if(self, node)
            case ast.For(orelse=[]):
                run_for(self, node)
            case ast.While(orelse=[]):
                run_while(self, node)
            case ast.Return(value) if not (frame.loops and frame.is_jitted):
                result = NONE if value is None else self.value(value)
                frame.returns.append((all_of(r.path[frame.entered :]), result))
                r.assume(FALSE)
            case ast.Return():
                raise self.unmodelled(node, "a `return` in a loop")
            case ast.Pass():
                pass
            case _:
                raise self.unmodelled(node)

    def assign(self, target: ast.expr, value: Value) -> None:
        self.bind(target, held(self.r, value) if self.frame.is_jitted else value)

    def annotated(self, target: ast.expr, annotation: ast.expr, value: Value) -> None:
        stated = self.value(annotation) if self.frame.is_jitted else NONE
        self.at(target)
        if isinstance(stated, Unknown):
            self.bind(target, lost_at_run_time(self.r, "", stated, value))
        elif isinstance(stated, Named) and canonical(stated.path) == "tl.constexpr":
            self.bind(target, constexpr(self.r, value))
        else:
            self.assign(target, value)

    def conditional(self, node: ast.IfExp) -> Value:
        return run_conditional(self, node)
