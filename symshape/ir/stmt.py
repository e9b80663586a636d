"""Statements. Each stands in one place, and knows its `parent`."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from typing import Any

from ..errors import InvalidError
from .buffer import Buf, Load
from .expr import Binary, Expr, Node, Var, as_expr, as_index, as_test

REDUCTIONS = ("+", "*", "min", "max")


class Axis(StrEnum):
    """An axis is what a loop's iterations are spread over. A loop on one has no order."""

    PARALLEL = "parallel"
    BLOCK_X = "blockIdx.x"
    BLOCK_Y = "blockIdx.y"
    BLOCK_Z = "blockIdx.z"
    THREAD_X = "threadIdx.x"
    THREAD_Y = "threadIdx.y"
    THREAD_Z = "threadIdx.z"


BLOCK_AXES = (Axis.BLOCK_X, Axis.BLOCK_Y, Axis.BLOCK_Z)
THREAD_AXES = (Axis.THREAD_X, Axis.THREAD_Y, Axis.THREAD_Z)


class Stmt(Node):
    parent: Stmt | None = None

    @property
    def enclosing_loops(self) -> list[For]:
        """The outermost comes first."""
        loops, outer = [], self.parent
        while outer is not None:
            if isinstance(outer, For):
                loops.append(outer)
            outer = outer.parent
        return loops[::-1]

    def _adopt(self, *children: Stmt) -> None:
        if len(set(children)) < len(children) or any(child.parent for child in children):
            raise InvalidError("a statement can stand in only one place; clone it")
        for child in children:
            child._set(parent=self)


@dataclass(frozen=True, eq=False, repr=False)
class Block(Stmt):
    _children = ("stmts",)
    stmts: tuple[Stmt, ...] = ()

    def __post_init__(self) -> None:
        self._set(stmts=tuple(self.stmts))
        if not all(isinstance(stmt, Stmt) for stmt in self.stmts):
            raise TypeError("a block holds statements")
        self._adopt(*self.stmts)


def as_block(body: Any) -> Block:
    return body if isinstance(body, Block) else Block((body,) if isinstance(body, Stmt) else body)


@dataclass(frozen=True, eq=False, repr=False)
class Write(Stmt):
    _children = ("value", "indices")
    buf: Buf
    indices: tuple[Expr, ...]
    value: Expr

    def __post_init__(self) -> None:
        self._set(indices=self.buf._indices(self.indices), value=as_expr(self.value))
        if self.value.dtype.lanes != self.buf.dtype.lanes:
            raise InvalidError(f"`{self.buf.name}` holds {self.buf.dtype}, not {self.value.dtype}")


class Store(Write):
    """It does `buf[indices] = value`, with a cast to the buffer's dtype."""


class AtomicAdd(Write):
    """Two of these never race with each other."""


@dataclass(frozen=True, eq=False, repr=False)
class Reduce(Write):
    """It does `buf[indices] = buf[indices] op value`, and `expanded` is that right side."""

    op: str = "+"
    expanded: Binary = field(init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.op not in REDUCTIONS:
            raise InvalidError(f"a reduction is one of {', '.join(REDUCTIONS)}, not `{self.op}`")
        load = Load(self.buf, self.indices, position=self.position)
        self._set(expanded=Binary(self.op, load, self.value, position=self.position))


@dataclass(frozen=True, eq=False, repr=False)
class Let(Stmt):
    """It does `var = value`. As in Python, a scalar may be reassigned, and outlives its block."""

    _children = ("value", "var")
    var: Var
    value: Expr

    def __post_init__(self) -> None:
        self._set(value=as_expr(self.value))
        if self.value.dtype.lanes != self.var.dtype.lanes:
            raise InvalidError(f"`{self.var.name}` is {self.var.dtype}, not {self.value.dtype}")


@dataclass(frozen=True, eq=False, repr=False)
class For(Stmt):
    """It does `for var in range(start, stop, step)`, in order unless it is bound to an `axis`.

    `unroll` is advice to a code generator, and does not change the loop's meaning.
    """

    _children = ("start", "stop", "step", "var", "body")
    var: Var
    start: Expr
    stop: Expr
    body: Block
    _: KW_ONLY
    step: Expr = 1  # type: ignore[assignment]
    axis: Axis | None = None
    unroll: bool = False

    def __post_init__(self) -> None:
        limits = {n: as_index(getattr(self, n), f"a loop's {n}") for n in ("start", "stop", "step")}
        as_index(self.var, "a loop's variable")
        if self.axis is not None and self.axis not in list(Axis):
            raise InvalidError(f"a loop's axis is one of {', '.join(Axis)}")
        self._set(**limits, body=as_block(self.body), axis=self.axis and Axis(self.axis))
        self._adopt(self.body)


@dataclass(frozen=True, eq=False, repr=False)
class If(Stmt):
    _children = ("condition", "then", "otherwise")
    condition: Expr
    then: Block
    otherwise: Block = ()  # type: ignore[assignment]

    def __post_init__(self) -> None:
        then, otherwise = as_block(self.then), as_block(self.otherwise)
        self._set(condition=as_test(self.condition), then=then, otherwise=otherwise)
        self._adopt(then, otherwise)


@dataclass(frozen=True, eq=False, repr=False)
class Allocate(Stmt):
    """It makes new storage each time, so a buffer made in a loop is private to an iteration."""

    buf: Buf


@dataclass(frozen=True, eq=False, repr=False)
class Free(Stmt):
    buf: Buf


class Barrier(Stmt):
    """All iterations of the enclosing thread loops wait here for each other."""
