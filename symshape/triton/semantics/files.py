"""The global names of a file that is read and never run."""

from __future__ import annotations

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from ...frontends.source import Source
from .operations import canonical
from .values import Function, Named, Unknown, Value, defaults_of

_CUSTOMARY = {"tl": "triton.language", "triton": "triton"}  # a pasted kernel has no imports
_UNDERSTOOD = ("triton", "math", "builtins")
_BLOCKS = ("body", "handlers", "orelse", "finalbody")
_REFLECTION = ("exec", "eval", "globals", "vars")
_IN_A_CONFIG = ("kwargs", "num_warps", "num_stages", "num_ctas", "maxnreg", "pre_hook", "configs")

# An import's path, a definition, an expression, or None if it cannot be followed.
Binding = str | ast.FunctionDef | ast.expr | None


class FileModule:
    """A global has a value if the file binds it once, and nothing can bind it again."""

    def __init__(self, source: Source) -> None:
        self.source, self.body = source, source.statements()
        self._bindings: dict[str, list[Binding]] = defaultdict(list)
        self._values: dict[str, Value | ast.expr | None] = {}
        self._has_star_import = False
        for name, binding in self._scan(self.body):
            self._bindings[name].append(binding)
        text = "\n".join(source.lines)
        if any(word in text for word in ("global", *_REFLECTION)):
            for name in self._rebound_elsewhere():
                self._bindings[name].append(None)

    def _scan(self, body: Iterable[ast.AST]) -> Iterator[tuple[str, Binding]]:
        for node in body:
            match node:
                case ast.FunctionDef(name):
                    yield name, node
                case ast.Import(aliases):
                    for alias in aliases:
                        path = alias.name if alias.asname else alias.name.partition(".")[0]
                        yield alias.asname or path, path
                case ast.ImportFrom(_, [ast.alias("*")]):
                    self._has_star_import = True
                    yield from [(name, None) for name in self._constants()]
                case ast.ImportFrom(origin, aliases, level):
                    for alias in aliases:
                        yield alias.asname or alias.name, f"{'.' * level}{origin}.{alias.name}"
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    yield name, value
                    yield from ((name, None) for name in _changed_by(value))
                case ast.If() | ast.Try() | ast.ExceptHandler():
                    if isinstance(node, ast.If):
                        yield from ((name, None) for name in _changed_by(node.test))
                    blocks = (getattr(node, part, ()) for part in _BLOCKS)
                    yield from self._scan(inner for block in blocks for inner in block)
                case ast.ClassDef(name) | ast.AsyncFunctionDef(name):
                    yield name, None
                case _:
                    yield from ((name, None) for name in _changed_by(node))

    def _constants(self) -> list[str]:
        bindings = self._bindings.items()
        return [name for name, each in bindings if any(isinstance(b, ast.expr) for b in each)]

    def _nodes(self) -> Iterator[ast.AST]:
        return (node for statement in self.body for node in ast.walk(statement))

    def _rebound_elsewhere(self) -> Iterator[str]:
        for node in self._nodes():
            match node:
                case ast.Global(names):
                    yield from names
                case ast.Call(ast.Name(name)) if name in _REFLECTION:
                    yield from self._constants()

    @cached_property
    def postpones_annotations(self) -> bool:
        return "__future__.annotations" in self._bindings.get("annotations", ())

    @cached_property
    def kernels(self) -> dict[str, ast.FunctionDef]:
        bindings = (binding for each in self._bindings.values() for binding in each)
        functions = (binding for binding in bindings if isinstance(binding, ast.FunctionDef))
        return {node.name: node for node in functions if "triton.jit" in self.decorators(node)}

    def is_bound_once(self, name: str) -> bool:
        return len(self._bindings[name]) == 1

    def decorators(self, node: ast.FunctionDef) -> list[str | None]:
        """The name of each, outermost first, if it is one of Triton's."""
        heads = (each.func if isinstance(each, ast.Call) else each for each in node.decorator_list)
        return [path and canonical(path) for path in map(self._path, heads)]

    def _path(self, node: ast.expr, seen: tuple[str, ...] = ()) -> str | None:
        match node:
            case ast.Attribute(owner, name) if path := self._path(owner, seen):
                return f"{path}.{name}"
            case ast.Name(name) if name not in seen:
                match self._bindings.get(name) or [_CUSTOMARY.get(name)]:
                    case [ast.expr() as alias]:
                        return self._path(alias, (*seen, name))
                    case bindings:
                        return _import_of(bindings)
        return None

    def function(self, node: ast.FunctionDef, *, is_jitted: bool) -> Function:
        return Function(node, self, is_jitted, defaults_of(node))

    def lookup(self, name: str) -> Value | ast.expr | None:
        if name not in self._values:
            self._values[name] = self._looked_up(name)
        return self._values[name]

    def _looked_up(self, name: str) -> Value | ast.expr | None:
        bindings = self._bindings.get(name, [])
        match bindings:
            case [] if name in _CUSTOMARY:
                return Named(_CUSTOMARY[name])
            case [] if not self._has_star_import or hasattr(builtins, name):
                return None
            case [ast.expr() as value]:
                return value
            case [ast.FunctionDef() as node]:
                decorators = self.decorators(node)
                if decorators in ([], ["triton.jit"], ["triton.constexpr_function"]):
                    return self.function(node, is_jitted=decorators == ["triton.jit"])
            case _ if path := _import_of(bindings):
                return Named(path)
        return Unknown(f"`{name}`, whose value the file does not settle,", is_static=True)

    def may_change(self, name: str) -> bool:
        is_tuple = all(isinstance(binding, ast.Tuple) for binding in self._bindings[name])
        return self.changes_configs or (name in self._handed_on and not is_tuple)

    @cached_property
    def changes_configs(self) -> bool:
        """Whether any statement may edit a `triton.Config`, under whatever name."""
        for node in self._nodes():
            match node:
                case (
                    ast.Attribute(_, name, ast.Store())
                    | ast.Subscript(ast.Attribute(_, name), _, ast.Store() | ast.Del())
                    | ast.Expr(ast.Call(ast.Attribute(ast.Attribute(_, name))))
                ) if name in _IN_A_CONFIG:
                    return True
        return False

    @cached_property
    def _handed_on(self) -> set[str]:
        """The names that host code uses in any way but those that plainly only read a list."""
        found: set[str] = set()
        pending: list[ast.AST] = list(self.body)
        while pending:
            match node := pending.pop():
                case ast.FunctionDef():
                    pending += () if "triton.jit" in self.decorators(node) else node.body
                case ast.Name(name, ast.Load()):
                    found.add(name)
                case (
                    ast.comprehension()
                    | ast.BinOp()
                    | ast.Compare()
                    | ast.Starred()
                    | ast.Subscript(ctx=ast.Load())
                ):
                    children = ast.iter_child_nodes(node)
                    pending += (child for child in children if not isinstance(child, ast.Name))
                case _:
                    pending += ast.iter_child_nodes(node)
        return found


def _import_of(bindings: Iterable[Binding]) -> str | None:
    """The path of something that we understand, if each of the bindings imports that one thing."""
    paths = [binding if isinstance(binding, str) else "" for binding in bindings]
    if not paths or any(path.partition(".")[0] not in _UNDERSTOOD for path in paths):
        return None
    # The others are fallbacks for other versions, where it has another home.
    return paths[0] if len({path.rpartition(".")[2] for path in paths}) == 1 else None


def _changed_by(statement: ast.AST) -> Iterator[str]:
    pending = [statement]
    while pending:
        match node := pending.pop():
            case ast.Name(name, ast.Store() | ast.Del()) | ast.FunctionDef(name):
                yield name
            case ast.alias(name, renamed):
                yield renamed or name
            case ast.Attribute(ast.Name(name), _, ast.Store() | ast.Del()):
                yield name
            case ast.comprehension(_, iterable, tests):  # its target is its own
                pending += iterable, *tests
            case _:
                pending += ast.iter_child_nodes(node)
