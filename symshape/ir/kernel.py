"""A whole program, and the checks that make it meaningful."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

from ..errors import InvalidError, LimitError, SymshapeError, UnsupportedError, placed
from ..symbolic.env import ShapeEnv
from ..symbolic.values import common_env
from .buffer import Buf, Memory
from .expr import Load, Node, Size, Var
from .log import Event
from .stmt import (
    BLOCK_AXES,
    THREAD_AXES,
    Allocate,
    Axis,
    Barrier,
    Block,
    For,
    Free,
    If,
    Let,
    Stmt,
    Write,
    as_block,
)
from .traversal import walk

MAX_LOOP_DEPTH = 64


class Kernel:
    """A body with its parameters: the buffers that it does not allocate, and its free variables.

    `buffers` and `scalars` list them, beginning with those that were given.
    """

    def __init__(
        self,
        body: Stmt | Iterable[Stmt],
        *,
        name: str = "kernel",
        env: ShapeEnv | None = None,
        buffers: Iterable[Buf] = (),
        scalars: Iterable[Var] = (),
    ) -> None:
        self.name = name
        self.body: Stmt = body if isinstance(body, Stmt) else as_block(body)
        nodes = list(walk(self.body))
        allocated = {node.buf for node in nodes if isinstance(node, Allocate)}
        used = [n.buf for n in nodes if isinstance(n, Load | Write | Allocate | Free)]
        every = dict.fromkeys((*buffers, *used))
        bound = {node.var for node in nodes if isinstance(node, Let | For)}
        free = [node for node in nodes if isinstance(node, Var) and node not in bound]
        self.buffers = tuple(buf for buf in every if buf not in allocated)
        self.scalars = tuple(dict.fromkeys((*scalars, *free)))
        sizes = [node.value for node in {n.env: n for n in nodes if isinstance(n, Size)}.values()]
        sizes += [size for buf in every for size in (*buf.dims, *(buf.strides or ()))]
        self.env = common_env(*sizes, env=env) or ShapeEnv()
        self._all_buffers = tuple(every)
        self._nodes = nodes
        barriers = [node for node in nodes if isinstance(node, Barrier)]
        self._loops_with_barrier = {loop for node in barriers for loop in node.enclosing_loops}
        loop_variables = {node.var for node in nodes if isinstance(node, For)}
        _Scopes(allocated, loop_variables).check(self.body)

    def __repr__(self) -> str:
        from .printer import kernel_text

        return kernel_text(self._as_edited())

    def _as_edited(self) -> Kernel:
        """Itself, unless the body was edited in place after its nodes were listed."""
        if all(now is then for now, then in zip_longest(walk(self.body), self._nodes)):
            return self
        return self._remade()

    def _remade(self) -> Kernel:
        return Kernel(
            self.body, name=self.name, env=self.env, buffers=self.buffers, scalars=self.scalars
        )

    def run(
        self,
        arguments: Mapping[str, Any] | None = None,
        /,
        *,
        log: list[Event] | None = None,
        shuffle: int | None = None,
        **more: Any,
    ) -> dict[str, Any]:
        """Interpret it, and give every parameter buffer's final contents as a NumPy array.

        The arguments are the symbols', scalars' and buffers' values, by name. A buffer that is left
        out starts as its initializer, or zeros. `log` receives each access. With a seed for
        `shuffle`, the loops that have an axis run in a random order.
        """
        from .interpreter import run  # NumPy is slow to import

        return run(self._as_edited(), {**(arguments or {}), **more}, log, shuffle)


class _Scopes:
    """A loop variable is used only in its loop, and an allocated buffer only while it is live.

    Shared and local memory is allocated in the loops over what it belongs to. So each allocation is
    one piece of storage, and nothing else needs to know of memory spaces.
    """

    def __init__(self, allocated: set[Buf], loop_variables: set[Var]) -> None:
        self.scoped = allocated | loop_variables
        self.live: set[Buf | Var] = set()
        self.axes: list[Axis | None] = []  # of the enclosing loops
        self.allocated_at: dict[Buf, int] = {}

    def check(self, stmt: Stmt) -> None:
        if isinstance(stmt, Block):
            for inner in stmt.stmts:
                self.check(inner)
            return
        self.own_parts(stmt)
        match stmt:
            case For():
                if stmt.var in self.live:
                    raise _at(stmt, UnsupportedError(f"two nested loops use `{stmt.var.name}`"))
                self.axes.append(stmt.axis)
                if len(self.axes) > MAX_LOOP_DEPTH:
                    raise _at(stmt, LimitError(f"loops nest more than {MAX_LOOP_DEPTH} deep"))
                self.nested(stmt.body, stmt.var)
                self.axes.pop()
            case If():
                self.nested(stmt.then)
                self.nested(stmt.otherwise)
            case Let() if stmt.var in self.scoped:
                raise _at(stmt, UnsupportedError(f"`{stmt.var.name}` is a loop's variable"))
            case Allocate():
                if stmt.buf in self.live:
                    raise _at(stmt, InvalidError(f"`{stmt.buf.name}` is already allocated"))
                if stmt.buf.memory is Memory.SHARED and set(THREAD_AXES) & set(self.axes):
                    cause = "is shared by a block's threads, so allocate it outside their loops"
                    raise _at(stmt, InvalidError(f"`{stmt.buf.name}` {cause}"))
                self.live.add(stmt.buf)
                self.allocated_at[stmt.buf] = len(self.axes)
            case Free():
                if stmt.buf not in self.live:
                    raise _at(stmt, InvalidError(f"`{stmt.buf.name}` is not allocated here"))
                self.live.remove(stmt.buf)

    def nested(self, block: Block, *variables: Var) -> None:
        outside = self.live
        self.live = outside | set(variables)
        self.check(block)
        if freed := outside - self.live:
            name = min(buf.name for buf in freed)
            raise _at(block.parent or block, InvalidError(f"`{name}` is freed in an inner block"))
        self.live = outside

    def own_parts(self, stmt: Stmt) -> None:
        bound = stmt.var if isinstance(stmt, For | Let) else None
        parts = [c for c in stmt.children() if not isinstance(c, Stmt) and c is not bound]
        for node in (stmt, *(node for part in parts for node in walk(part))):
            used = node.buf if isinstance(node, Load | Write) else node
            if isinstance(used, Buf | Var) and (cause := self.misuse(used)):
                raise _at(stmt, InvalidError(f"`{used.name}` {cause}"))

    def misuse(self, used: Buf | Var) -> str | None:
        if used in self.scoped and used not in self.live:
            return "is not allocated here" if isinstance(used, Buf) else "is outside its loop"
        if isinstance(used, Buf) and used.memory is not Memory.GLOBAL:
            owners = BLOCK_AXES + THREAD_AXES * (used.memory is Memory.LOCAL)
            for axis in reversed(self.axes[self.allocated_at.get(used, 0) :]):
                if axis in owners:
                    return f"is in {used.memory} memory, so allocate it inside the loop over {axis}"
        return None


def _at(node: Node, error: SymshapeError) -> SymshapeError:
    return placed(error, str(node.position)) if node.position else error
