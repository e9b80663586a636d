"""The global names of a file that is read and never run."""

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from ...ir.source import Source
from .host_uses import HostUses
from .live import UNDERSTOOD
from .operations import canonical
from .values import Function, Named, Unknown, Value, defaults_of

_CUSTOMARY = {"tl": "triton.language", "triton": "triton"}  # a pasted kernel has no imports
_BLOCKS = ("body", "handlers", "orelse", "finalbody")
_REFLECTION = ("exec", "eval", "globals", "locals", "vars")
_OF_A_KERNEL = ("configs", "fn", "run", "src", "value", "values")
_ALSO_IN_TRITON = ("abs", "max", "min", "sum")

# An import's path, a definition, an expression, or None if it cannot be followed.
Binding = str | ast.FunctionDef | ast.expr | None


class FileModule:
    """A global has a value if the file binds it once, and nothing can bind it again."""

    def __init__(self, source: Source) -> None:
        self.source, self.body = source, source.statements()
        self._bindings: dict[str, list[Binding]] = defaultdict(list)
        self.lookup = cache(self._looked_up)
        self._has_star_import = False
        self._exposed: set[str] = set()  # to a star import, or to `globals()` and its like
        for name, binding in self._scan(self.body):
            self._bindings[name].append(binding)
        text = "\n".join(source.lines)
        if any(word in text for word in ("global", *_REFLECTION)):
            self._scan_for_indirect_bindings()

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
                    self._exposed.update(self._definitions())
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

    def _definitions(self) -> list[str]:
        """List the names so far of constants and of functions, but not those of imports."""
        bindings = self._bindings.items()
        return [name for name, each in bindings if any(isinstance(b, ast.AST) for b in each)]

    def _scan_for_indirect_bindings(self) -> None:
        for statement in self.body:
            is_nested = isinstance(statement, ast.FunctionDef | ast.ClassDef)
            for node in ast.walk(statement):
                match node:
                    case ast.Global(names):
                        for name in names:
                            self._bindings[name].append(None)
                    case ast.Call(ast.Name("exec" | "eval" | "globals")):
                        self._exposed.update(self._definitions())
                    case ast.Call(ast.Name("locals" | "vars"), []) if not is_nested:
                        self._exposed.update(self._definitions())

    @cached_property
    def postpones_annotations(self) -> bool:
        return "__future__.annotations" in self._bindings.get("annotations", ())

    @cached_property
    def kernels(self) -> dict[str, ast.FunctionDef]:
        bindings = (binding for each in self._bindings.values() for binding in each)
        functions = (binding for binding in bindings if isinstance(binding, ast.FunctionDef))
        return {node.name: node for node in functions if "triton.jit" in self.decorators(node)}

    def is_bound_once(self, name: str) -> bool:
        """A fallback of None, for where Triton is missing, does not count."""
        bindings = self._bindings[name]
        return sum(not (isinstance(b, ast.Constant) and b.value is None) for b in bindings) == 1

    def decorators(self, node: ast.FunctionDef) -> list[str | None]:
        """List the name of each decorator that is Triton's, or else None, outermost first."""
        heads = (each.func if isinstance(each, ast.Call) else each for each in node.decorator_list)
        return [path and canonical(path) for path in map(self._path, heads)]

    def _path(self, node: ast.expr, seen: tuple[str, ...] = ()) -> str | None:
        match node:
            case ast.Attribute(owner, name) if path := self._path(owner, seen):
                return f"{path}.{name}"
            case ast.Name(name) if name not in seen and name not in self._exposed:
                match self._bindings.get(name) or [_CUSTOMARY.get(name)]:
                    case [ast.expr() as alias]:
                        return self._path(alias, (*seen, name))
                    case bindings:
                        return _import_of(bindings)
        return None

    def function(self, node: ast.FunctionDef, *, is_jitted: bool) -> Function:
        return Function(node, self, is_jitted, defaults_of(node))

    def _looked_up(self, name: str) -> Value | ast.expr | None:
        bindings = [None] if name in self._exposed else self._bindings.get(name, [])
        match bindings:
            case [] if name in _CUSTOMARY:
                return Named(_CUSTOMARY[name])
            case [] if not self._has_star_import:
                return None
            case [] if hasattr(builtins, name) and name not in _ALSO_IN_TRITON:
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

    def may_change(self, name: str, *, is_nested: bool) -> bool:
        return name in self.uses.handed_on or (is_nested and name in self.uses.opened)

    @cached_property
    def uses(self) -> HostUses:
        return HostUses(self.body, self.decorators)


def _import_of(bindings: Iterable[Binding]) -> str | None:
    """Return the path of something that we understand, if each binding imports that one thing."""
    paths = [binding if isinstance(binding, str) else "" for binding in bindings]
    if not paths or any(path.partition(".")[0] not in UNDERSTOOD for path in paths):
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
            case ast.Attribute(ast.Name(name), part, ast.Store()) if (
                name in _CUSTOMARY or part in _OF_A_KERNEL
            ):
                yield name
            case ast.comprehension(_, iterable, tests):  # its target is its own
                pending += iterable, *tests
            case _:
                pending += ast.iter_child_nodes(node)
