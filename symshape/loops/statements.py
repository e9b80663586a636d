"""Translates Python statements to IR statements."""

import ast
from collections.abc import Mapping, Sequence

from symshape_solver import Budget

from ..errors import InvalidError, LimitError
from ..ir.buffer import Buf, Load
from ..ir.dtypes import INT64, Dtype, promote
from ..ir.expr import Binary, Const, Expr, Position, Var
from ..ir.source import OPERATORS, Source
from ..ir.stmt import (
    Allocate,
    AtomicAdd,
    Axis,
    Barrier,
    Block,
    For,
    Free,
    If,
    Let,
    Reduce,
    Stmt,
    Store,
)
from ..ir.storages import places_of
from ..symbolic.env import ShapeEnv
from .buffer_types import BufferType
from .expressions import ExprTranslator, function_name


def translate(
    source: Source,
    body: Sequence[ast.stmt],
    env: ShapeEnv,
    parameters: Mapping[str, Expr | Buf],
    budget: Budget,
) -> Block:
    """A scalar has the widest dtype that it is given, so `s = 0; s += x` may need a second pass."""
    dtypes: dict[str, Dtype] = {}
    while True:
        translator = _StmtTranslator(source, env, parameters, dtypes, budget)
        try:
            block = translator.block(body)
        except RecursionError:
            raise LimitError(f"{source.file}: the source nests too deep") from None
        if not translator.widened:
            return block


class _StmtTranslator:
    def __init__(
        self,
        source: Source,
        env: ShapeEnv,
        parameters: Mapping[str, Expr | Buf],
        dtypes: dict[str, Dtype],
        budget: Budget,
    ) -> None:
        self.source, self.env, self.dtypes, self.budget = source, env, dtypes, budget
        self.names = dict(parameters)
        self.expressions = ExprTranslator(source, self.names, budget)
        self.scalars: dict[str, Var] = {}
        self.declared: set[str] = set()  # the scalars whose dtype the source states
        self.allocated: set[str] = set()
        self.widened = False

    def block(self, nodes: Sequence[ast.stmt]) -> Block:
        stmts: list[Stmt] = []
        for node in nodes:
            self.budget.step("reading")
            with self.source.blaming(node), self.expressions.temporaries() as temporaries:
                own = self.statement(node, self.source.position(node))
            stmts += *temporaries, *own
        self.expressions.expired.update(s.buf for s in stmts if isinstance(s, Allocate))
        return Block(tuple(stmts))

    def statement(self, node: ast.stmt, position: Position) -> list[Stmt]:
        value = self.expressions.value
        match node:
            case ast.Pass() | ast.Expr(ast.Constant(str())):
                return []
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("allocate"), [kind], [])):
                return [Allocate(self.new_buffer(name, kind), position=position)]
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                return self.simultaneous(targets, [value(each) for each in values], position)
            case ast.Assign([target], assigned):
                return [self.assign(target, value(assigned))]
            case ast.AnnAssign(ast.Name(name) as target, kind, ast.expr() as assigned):
                self.widen(name, self.expressions.dtype(kind))
                self.declared.add(name)
                return [self.assign(target, value(assigned))]
            case ast.AugAssign(target, op, assigned) if type(op) in OPERATORS:
                return [self.update(target, OPERATORS[type(op)], value(assigned), position)]
            case ast.For(ast.Name(name), ast.Call() as call, body, []):
                return [self.loop(name, call, body, position)]
            case ast.For():
                raise self.source.unsupported(node, "a loop other than `for name in range(...)`")
            case ast.If(test, then, otherwise):
                condition = value(test, as_test=True)
                return [If(condition, self.block(then), self.block(otherwise), position=position)]
            case ast.Expr(ast.Call(keywords=[]) as call):
                return [self.command(call, position)]
            case ast.Assert():
                raise self.source.unsupported(
                    node, "an `assert` anywhere but at the top of a function"
                )
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
                raise self.source.unsupported(node, "this form of assignment")
            case ast.Expr():
                raise self.source.unsupported(node, "an expression on its own")
        raise self.source.unsupported(node)

    def command(self, call: ast.Call, position: Position) -> Stmt:
        expressions = self.expressions
        match function_name(call), call.args:
            case "barrier", []:
                return Barrier(position=position)
            case "free", [buf]:
                return Free(expressions.buffer(buf), position=position)
            case "atomic_add", [element, value]:
                parts = *expressions.element(element), expressions.value(value)
                return AtomicAdd(*parts, position=position)
            case ("reduce_min" | "reduce_max") as name, [element, value]:
                parts = *expressions.element(element), expressions.value(value)
                return Reduce(*parts, name.removeprefix("reduce_"), position=position)
        raise self.source.unsupported(call, f"this call of `{ast.unparse(call.func)[:60]}`")

    def assign(self, target: ast.expr, value: Expr) -> Stmt:
        position = self.source.position(target)
        if isinstance(target, ast.Subscript):
            return Store(*self.expressions.element(target), value, position=position)
        if not isinstance(target, ast.Name):
            raise self.source.unsupported(target, "assigning to this")
        name = target.id
        if name not in self.scalars:
            self.check_unused(name)
            self.names[name] = self.scalars[name] = Var(name, self.dtypes.get(name, value.dtype))
        dtype = self.scalars[name].dtype
        if name not in self.declared and dtype != value.dtype:
            self.widen(name, promote(self.dtypes.get(name, dtype), value.dtype))
        return Let(self.scalars[name], value, position=position)

    def widen(self, name: str, dtype: Dtype) -> None:
        if name in self.declared and self.dtypes[name] != dtype:
            raise InvalidError(f"`{name}` is already declared as {self.dtypes[name]}")
        self.widened |= name in self.scalars and self.scalars[name].dtype != dtype
        self.dtypes[name] = dtype

    def update(self, target: ast.expr, op: str, value: Expr, position: Position) -> Stmt:
        old = self.expressions.value(target)
        if isinstance(old, Load) and op in ("+", "*"):
            return Reduce(old.buf, old.indices, value, op, position=position)
        return self.assign(target, Binary(op, old, value, position=position))

    def simultaneous(
        self, targets: list[ast.expr], values: list[Expr], position: Position
    ) -> list[Stmt]:
        """`a, b = b, a` goes through temporaries."""
        temporaries = [Var("swap", value.dtype) for value in values]
        first = [Let(*pair, position=position) for pair in zip(temporaries, values, strict=True)]
        return [*first, *map(self.assign, targets, temporaries)]

    def loop(self, name: str, call: ast.Call, body: list[ast.stmt], position: Position) -> For:
        kind, options = function_name(call), {key.arg: key.value for key in call.keywords}
        if kind not in ("range", "prange") or not 1 <= len(call.args) <= 3:
            raise self.source.unsupported(call, "a loop over anything but `range` or `prange`")
        axis = Axis.PARALLEL if kind == "prange" else None
        if axis and isinstance(given := options.get("axis"), ast.Constant):
            axis = given.value  # type: ignore[assignment]
            del options["axis"]
        unroll = False
        if isinstance(given := options.get("unroll"), ast.Constant) and type(given.value) is bool:
            unroll = given.value
            del options["unroll"]
        dtype = self.expressions.dtype(options.pop("dtype")) if "dtype" in options else INT64
        if options:
            raise self.source.unsupported(call, "this keyword argument")
        limits = [self.expressions.value(arg) for arg in call.args]
        limits = [Const(0), *limits] if len(limits) == 1 else limits
        start, stop, step = [*limits, Const(1)][:3]
        self.check_unused(name)
        var = self.names[name] = Var(name, dtype)
        outside, earlier = set(self.names.values()), len(self.expressions.used)
        block = self.block(body)
        for buf in self.expressions.used[earlier:]:
            # Python's next iteration would use the new buffer, and the IR's would use the old one.
            if buf in outside and self.names[buf.name] is not buf:
                raise InvalidError(f"this loop uses `{buf.name}` and allocates it anew; rename one")
        del self.names[name]
        return For(var, start, stop, block, step=step, axis=axis, unroll=unroll, position=position)

    def new_buffer(self, name: str, kind: ast.expr) -> Buf:
        if not isinstance(self.names.get(name), Buf) or name not in self.allocated:
            self.check_unused(name)
        self.allocated.add(name)
        buf = BufferType(kind).build(name, self.env, self.expressions, allocated=True)
        self.names[name] = buf
        if buf.storage:  # The kernel checks its storages too, but knows no line for the error.
            places_of([known for known in self.names.values() if isinstance(known, Buf)])
        return buf

    def check_unused(self, name: str) -> None:
        if name in self.names:
            raise InvalidError(
                f"`{name}` already names a parameter, a variable or a loop; rename one"
            )
