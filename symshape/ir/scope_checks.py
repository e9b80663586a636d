"""The checks that give a kernel's body a meaning."""

from collections.abc import Mapping

from ..errors import InvalidError, LimitError, SymshapeError, UnsupportedError, placed
from .buffer import Buf, Load, Memory
from .expr import Node, Var
from .stmt import BLOCK_AXES, THREAD_AXES, Allocate, Axis, Block, For, Free, If, Let, Stmt, Write
from .storages import Place
from .traversal import walk

MAX_LOOP_DEPTH = 64


class ScopeChecker:
    """A loop variable is used only in its loop, and an allocated buffer only while it is live.

    Shared and local memory is allocated in the loops over what it belongs to. So each allocation is
    one piece of storage, and nothing else needs to know of memory spaces.

    Allocating a view makes no new storage while another view of that storage is a parameter or is
    live. `joins` has such a view for each such allocation.
    """

    def __init__(
        self, allocated: set[Buf], loop_variables: set[Var], places: Mapping[Buf, Place]
    ) -> None:
        self.places = places
        self.joins: dict[Allocate, Buf] = {}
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
                self.allocate(stmt)
            case Free():
                if stmt.buf not in self.live:
                    raise _at(stmt, InvalidError(f"`{stmt.buf.name}` is not allocated here"))
                self.live.remove(stmt.buf)

    def allocate(self, stmt: Allocate) -> None:
        buf = stmt.buf
        views = self.places[buf].storage.views if buf in self.places else ()
        if views and len(buf._homes) > 1:
            cause = "is allocated, so its storage cannot depend on the sizes"
            raise _at(stmt, UnsupportedError(f"`{buf.name}` {cause}"))
        self.allocated_at[buf] = len(self.axes)
        for view in views:
            if view in self.live or view not in self.scoped:
                self.joins[stmt], self.allocated_at[buf] = view, self.allocated_at.get(view, 0)
                break
        self.live.add(buf)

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
            owners = BLOCK_AXES + THREAD_AXES if used.memory is Memory.LOCAL else BLOCK_AXES
            for axis in reversed(self.axes[self.allocated_at.get(used, 0) :]):
                if axis in owners:
                    return f"is in {used.memory} memory, so allocate it inside the loop over {axis}"
        return None


def _at(node: Node, error: SymshapeError) -> SymshapeError:
    return placed(error, str(node.position)) if node.position else error
