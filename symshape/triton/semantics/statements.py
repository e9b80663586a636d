"""Runs a function's statements. Both sides of a run-time branch run, and their values merge."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple, TypeVar

from symshape_solver.conditions import FALSE, TRUE, Condition, all_of, any_of

from ...errors import InvalidError, LimitError, SymshapeError
from ...frontends.expressions import OPERATORS
from . import operators
from .constexprs import truth_of
from .data import lost
from .dtypes import BOOL
from .expressions import Expressions, Frame
from .loops import run_for, run_while
from .merging import is_same_constexpr, merged, merged_or_lost
from .operations import canonical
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
    is_bound,
    is_static,
    leaves,
)

MAX_CALL_DEPTH = 20

Result = TypeVar("Result")


class Fork(NamedTuple):
    """A branch's test. Triton takes it while compiling where `is_static` holds."""

    holds: Condition
    is_static: Condition

    @property
    def at_run_time(self) -> bool:
        return self.is_static is FALSE

    @property
    def test(self) -> Ints:
        return Ints(self.holds, BOOL)


class Interpreter(Expressions):
    def __init__(self, reading: Reading, module: Module) -> None:
        super().__init__(reading, module)
        self._depth = 0
        reading.run = lambda function, given: self.run(function, self.bound(function, given, {}))

    # Calls

    def run(self, function: Function, arguments: dict[str, Value]) -> Value:
        if self._depth == MAX_CALL_DEPTH:
            raise LimitError(f"calls nest more than {MAX_CALL_DEPTH} deep")
        r, node, path = self.r, function.node, self.r.path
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

    @property
    def has_returned(self) -> bool:
        return FALSE in self.r.path[self.frame.entered :]

    def result(self, falls_off: bool) -> Value:
        frame, r = self.frame, self.r
        values = [value for _, value in frame.returns]
        if all(isinstance(value, Nothing) for value in values):
            return NONE
        if not frame.is_jitted:
            return values[0]
        if falls_off:
            return Unknown(lost(r, r.cause("a function that may return nothing"), *values).cause)
        values = self.of_one_type(values)
        live = [
            (when, v)
            for (when, _), v in zip(frame.returns, values, strict=True)
            if when is not FALSE
        ]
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
            return [Unknown(lost(self.r, cause, *values).cause)] * len(values)
        return [held(self.r, value) for value in values]

    # Statements

    def block(self, body: Sequence[ast.stmt]) -> None:
        r, frame = self.r, self.frame
        reads_dead_code = frame.is_jitted and _has_several_results(frame.function)
        for node in body:
            if self.has_returned and not reads_dead_code:
                return
            if r.variables.budget.spent:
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
            case ast.Expr(expression):
                self.value(expression)
            case ast.Assert(test):
                self.value(test)  # in a kernel, it is tested only in a debug build
            case ast.If():
                self.branch(node)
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
            self.bind(target, Unknown(lost(self.r, "", stated, value).cause))
        elif isinstance(stated, Named) and canonical(stated.path) == "tl.constexpr":
            value = resolved(self.r, value)
            cause = self.r.cause("a constexpr of a tensor")
            self.bind(target, value if is_static(value) else lost(self.r, cause, value))
        else:
            self.assign(target, value)

    # Branches

    def fork(self, node: ast.expr, *, needs_a_case: bool = False) -> Fork | bool:
        """A bool if Triton compiles only one side, and we know which."""
        r, value = self.r, self.value(node)
        self.at(node)
        if isinstance(value, Specialisable):
            is_known = value.when in r.case.choices or ~value.when in r.case.choices
            if not (needs_a_case or is_known):
                return Fork(self.run_time_truth(value.tensor), value.when)
            value = resolved(r, value)
        if isinstance(value, Tensor):
            return Fork(self.run_time_truth(value), FALSE)
        if isinstance(value, Unknown) and self.frame.is_jitted:
            return Fork(
                operators.test(r, value).truth, TRUE if value.is_static else r.flag(value.cause)
            )
        holds = truth_of(r, value)
        if r.can_decide(holds) or not self.frame.is_jitted:
            return r.decide(holds)
        holds = r.variables.settled(holds)
        return holds is TRUE if holds in (TRUE, FALSE) else Fork(holds, TRUE)

    def run_time_truth(self, value: Value) -> Condition:
        test = operators.test(self.r, value)
        if any(size.terms or size.constant > 1 for size in test.shape):
            raise InvalidError("a branch needs a scalar, not a block; use a mask or `tl.where`")
        self.r.use(test.hazards)
        return self.r.variables.settled(test.truth)

    @contextmanager
    def side(self, fork: Fork, holds: Condition) -> Iterator[None]:
        r, path, compiled = self.r, self.r.path, self.r.compiled
        r.assume(holds)
        r.compiled = all_of((compiled, any_of((~fork.is_static, holds))))
        try:
            yield
        except InvalidError as error:
            if r.can_decide(r.compiled):
                raise
            raise Unmodelled(
                f"code that may not be compiled ({str(error).splitlines()[0]})"
            ) from None
        r.path, r.compiled = path, compiled

    def both_sides(self, fork: Fork, work: Callable[[bool], Result]) -> list[Result]:
        results = []
        for taken, holds in ((True, fork.holds), (False, ~fork.holds)):
            with self.side(fork, holds):
                results.append(work(taken))
        return results

    def join(self, fork: Fork, a: Value, b: Value) -> Value:
        r = self.r
        if r.can_decide(fork.is_static) and fork.is_static is not TRUE and not fork.at_run_time:
            value = merged(r, fork.test, a, b, at_run_time=False)
            if value is not None:
                return value
            if not any(isinstance(leaf, Unknown) for leaf in leaves(a, b)):
                fork = fork._replace(is_static=TRUE if r.decide(fork.is_static) else FALSE)
        if fork.is_static is TRUE and fork.holds in (TRUE, FALSE):
            return a if fork.holds is TRUE else b
        return merged_or_lost(r, fork.test, a, b, at_run_time=fork.at_run_time)

    def conditional(self, node: ast.IfExp) -> Value:
        fork = self.fork(node.test)
        if isinstance(fork, bool):
            return self.value(node.body if fork else node.orelse)
        a, b = self.both_sides(fork, lambda taken: self.value(node.body if taken else node.orelse))
        self.at(node)
        r = self.r
        if not (isinstance(a, Tensor) and isinstance(b, Tensor)):
            if not r.can_decide(fork.is_static):
                return Unknown(
                    lost(r, r.cause("a choice that may be static"), fork.test, a, b).cause
                )
            fork = fork._replace(is_static=TRUE if r.decide(fork.is_static) else FALSE)
        if fork.at_run_time:
            a, b = held(r, a), held(r, b)
        return self.join(fork, a, b)

    def branch(self, node: ast.If) -> None:
        r, frame = self.r, self.frame
        fork = self.fork(node.test, needs_a_case=bool(_results_in(node)))
        if isinstance(fork, bool):
            self.block(node.body if fork else node.orelse)
            return
        frame.may_skip_code |= not fork.at_run_time and bool(_results_in(node))
        before, depth = frame.names, len(r.path)

        def run_side(taken: bool) -> tuple[dict[str, Value], Condition]:
            frame.names = dict(before)
            self.block(node.body if taken else node.orelse)
            return frame.names, all_of(r.path[depth:])

        (then, after_then), (otherwise, after_otherwise) = self.both_sides(fork, run_side)
        if (after_then, after_otherwise) != (fork.holds, ~fork.holds):
            r.assume(any_of((after_then, after_otherwise)))
        self.at(node)
        if FALSE in (after_then, after_otherwise):
            frame.names = then if after_otherwise is FALSE else otherwise
            return
        frame.names = then | otherwise
        for name in frame.names:
            sides = [side[name] for side in (then, otherwise) if is_bound(side, name)]
            if len(sides) == 2:
                frame.names[name] = self.join(fork, *sides)
            elif sides and fork.is_static is TRUE and frame.module.lookup(name) is None:
                frame.names[name] = sides[0]  # wherever it is used, that side was compiled
            elif sides:
                cause = r.cause(f"`{name}`, which only one side assigns,")
                frame.names[name] = Unknown(cause, has_expired=True)


@lru_cache(maxsize=1024)
def _results_in(node: ast.AST) -> int:
    return sum(
        isinstance(inner, ast.Return) and inner.value is not None for inner in ast.walk(node)
    )


def _has_several_results(function: Function | None) -> bool:
    return function is not None and _results_in(function.node) > 1
