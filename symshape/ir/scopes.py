"""Reading and editing nests of statements in place. Every edit keeps the `parent` links.

A *scope* is a `For`, an `If` or a `Block`. The statements of an `If` are those of both its
branches, and what is appended to it goes to `then`. A `Kernel` lists the parameters that its body
had when the kernel was made, but running or checking it sees the body as it is now.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias, TypeGuard, TypeVar

from ..errors import InvalidError
from .expr import ExprLike, Var, as_expr
from .stmt import Axis, Block, For, If, Stmt
from .traversal import clone, walk

Scope: TypeAlias = For | If | Block
_S = TypeVar("_S", bound=Stmt)


def is_scope(node: object) -> TypeGuard[Scope]:
    return isinstance(node, For | If | Block)


def is_unrolled_loop(node: object) -> bool:
    return isinstance(node, For) and node.unroll


def statements(scope: Scope) -> tuple[Stmt, ...]:
    """Return the scope's own statements, and not those of the scopes inside it."""
    return tuple([stmt for block in _blocks(scope) for stmt in block.stmts])


def contains(scope: Scope, stmt: Stmt) -> bool:
    """Return whether it is one of the scope's own statements."""
    return stmt.parent in _blocks(scope)


def parent_scope(stmt: Stmt) -> Scope | None:
    """Return the loop or the branch that it stands in, or else the plain block, or None."""
    parent = stmt.parent
    if isinstance(parent, Block) and isinstance(parent.parent, For | If):
        return parent.parent
    return parent if is_scope(parent) else None


def enclosing_loops(stmt: Stmt | None) -> list[For]:
    """The outermost comes first. A loop counts among its own."""
    if stmt is None:
        return []
    return [*stmt.enclosing_loops, stmt] if isinstance(stmt, For) else stmt.enclosing_loops


def loop_depth(stmt: Stmt | None) -> int:
    return len(enclosing_loops(stmt))


def loop_indices(loops: Iterable[For]) -> list[Var]:
    return [loop.var for loop in loops]


def first_innermost_scope(scope: Scope) -> Scope:
    """Go into the first scope inside it, for as long as there is one."""
    while inner := next(filter(is_scope, statements(scope)), None):
        scope = inner
    return scope


def append(scope: Scope, stmt: _S) -> _S:
    block = _blocks(scope)[0]
    _check_placeable(block, (stmt,))
    _splice(block, len(block.stmts), len(block.stmts), (stmt,))
    return stmt


def insert_before(scope: Scope, reference: Stmt, stmt: _S) -> _S:
    block, at = _place(scope, reference)
    _check_placeable(block, (stmt,))
    _splice(block, at, at, (stmt,))
    return stmt


def remove(stmt: _S) -> _S:
    """Take it out of its block. It may then be placed elsewhere."""
    if not isinstance(stmt.parent, Block):
        raise InvalidError(f"`{_first_line(stmt)}` stands in no block")
    block, at = _place(stmt.parent, stmt)
    _splice(block, at, at + 1, ())
    return stmt


def open_loop(
    scope: Scope | None,
    extent: ExprLike,
    var: Var | None = None,
    *,
    axis: Axis | None = None,
    unroll: bool = False,
) -> For:
    """Make an empty loop from 0 to `extent`, at the end of the scope if there is one."""
    var = Var(f"i{loop_depth(scope)}") if var is None else var
    loop = For(var, as_expr(0), as_expr(extent), Block(), axis=axis, unroll=unroll)
    return loop if scope is None else append(scope, loop)


def clone_nest(nest: _S) -> _S:
    """Return a copy that stands nowhere yet. It has the same variables and buffers."""
    return clone(nest)


def replace(scope: Scope, replacements: Mapping[Stmt, Stmt | Sequence[Stmt]]) -> None:
    """Put a statement, or any number of them, in the place of each key, at any depth.

    A replacement may be taken from inside what it replaces: `{branch: statements(branch)}` drops a
    condition. Keys that are not in the scope are ignored. If it raises, nothing has changed.
    """
    found = {
        old: tuple(new) if isinstance(new := replacements[old], Iterable) else (new,)
        for old in walk(scope)
        if isinstance(old, Stmt) and old in replacements and old is not scope
    }
    everything = [stmt for new in found.values() for stmt in new]
    if len(set(everything)) < len(everything):
        raise InvalidError("a statement can stand in only one place; clone it")
    for old, new in found.items():
        if not isinstance(old.parent, Block):
            raise InvalidError("the body of a loop or a branch stays; replace its statements")
        _check_placeable(old.parent, [stmt for stmt in new if not _is_within(stmt, old)])
    # From the outside in, so that what is lifted out of a key can still be replaced itself.
    for old, new in found.items():
        assert isinstance(old.parent, Block)
        for stmt in new:
            if stmt.parent is not None and stmt is not old:
                _detach(stmt)
        block, at = _place(old.parent, old)
        _splice(block, at, at + 1, new)


def _detach(stmt: Stmt) -> None:
    owner = stmt.parent
    if isinstance(owner, For | If):  # it is a whole body, and leaves an empty one behind
        field = next(name for name in owner._children if getattr(owner, name) is stmt)
        empty = Block()
        owner._set(**{field: empty})
        empty._set(parent=owner)
    else:
        remove(stmt)


def _blocks(scope: Scope) -> tuple[Block, ...]:
    match scope:
        case Block():
            return (scope,)
        case For():
            return (scope.body,)
        case If():
            return scope.then, scope.otherwise
    raise TypeError(f"a scope is a For, an If or a Block, not {type(scope).__name__}")


def _place(scope: Scope, stmt: Stmt) -> tuple[Block, int]:
    for block in _blocks(scope):
        if stmt.parent is block:
            return block, block.stmts.index(stmt)
    raise InvalidError(f"`{_first_line(stmt)}` is not a statement of this scope")


def _is_within(stmt: Stmt | None, outer: Stmt) -> bool:
    while isinstance(stmt, Stmt) and stmt is not outer:
        stmt = stmt.parent
    return stmt is outer


def _check_placeable(block: Block, stmts: Iterable[Stmt]) -> None:
    for stmt in stmts:
        if not isinstance(stmt, Stmt):
            raise TypeError(f"a block holds statements, not {type(stmt).__name__}")
        if stmt.parent is not None:
            raise InvalidError("a statement can stand in only one place; clone it")
        if is_scope(stmt) and _is_within(block, stmt):
            raise InvalidError("a scope cannot stand inside itself")


def _splice(block: Block, start: int, stop: int, new: tuple[Stmt, ...]) -> None:
    for stmt in block.stmts[start:stop]:
        stmt._set(parent=None)
    for stmt in new:
        stmt._set(parent=block)
    block._set(stmts=block.stmts[:start] + new + block.stmts[stop:])


def _first_line(stmt: Stmt) -> str:
    return repr(stmt).partition("\n")[0]
