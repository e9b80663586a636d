"""The names that a kernel's source can see: those of a file, or of a live function's module."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any, Protocol

from ...errors import InvalidError
from ..source import Source, source_of
from .values import Imported, Opaque, dtype_named

MISSING = object()
_CUSTOMARY = {"tl": "triton.language", "triton": "triton"}  # a pasted kernel has no imports


class Module(Protocol):
    source: Source

    def lookup(self, name: str, evaluate: Callable[[ast.expr, Module], Any]) -> Any:
        """The value of a global, or `MISSING`."""


@dataclass(frozen=True, eq=False)
class Function:
    """`closure` has the names of the function that defined a lambda."""

    node: ast.FunctionDef | ast.Lambda
    module: Module
    closure: dict[str, Any] | None = None
    is_live_jit: bool = False

    @property
    def name(self) -> str:
        return self.node.name if isinstance(self.node, ast.FunctionDef) else "lambda"

    @property
    def parameters(self) -> list[ast.arg]:
        arguments = self.node.args
        return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]

    @property
    def defaults(self) -> dict[str, ast.expr]:
        arguments = self.node.args
        positional = reversed((*arguments.posonlyargs, *arguments.args))
        pairs = (
            *zip(positional, reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        )
        return {parameter.arg: value for parameter, value in pairs if value is not None}

    @property
    def decorators(self) -> list[ast.expr]:
        return self.node.decorator_list if isinstance(self.node, ast.FunctionDef) else []


class FileModule:
    """A global has a value if the file binds it once, and never changes it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._bindings: dict[str, list[Any]] = defaultdict(list)
        self._values: dict[str, Any] = {}
        self._has_star_import = False
        for name, binding in self._scan(source.statements()):
            self._bindings[name].append(binding)

    def _scan(self, body: Iterable[ast.AST]) -> Iterator[tuple[str, Any]]:
        """A binding is a value, an expression, or None if it cannot be followed."""
        for node in body:
            match node:
                case ast.FunctionDef(name):
                    yield name, Function(node, self)
                case ast.Import(aliases):
                    for alias in aliases:
                        path = alias.name if alias.asname else alias.name.partition(".")[0]
                        yield alias.asname or path, Imported(path)
                case ast.ImportFrom(origin, aliases, level):
                    for alias in aliases:
                        self._has_star_import |= alias.name == "*"
                        path = f"{'.' * level}{origin or ''}.{alias.name}"
                        yield alias.asname or alias.name, Imported(path)
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    yield name, value
                case ast.If() | ast.Try() | ast.ExceptHandler():
                    blocks = (getattr(node, part, ()) for part in _BLOCKS)
                    yield from self._scan(inner for block in blocks for inner in block)
                case ast.ClassDef(name):
                    yield name, None
                case _:
                    yield from ((name, None) for name in _changed_by(node))

    @cached_property
    def functions(self) -> dict[str, Function]:
        bindings = (b for each in self._bindings.values() for b in each)
        return {binding.name: binding for binding in bindings if isinstance(binding, Function)}

    def is_ambiguous(self, name: str) -> bool:
        return sum(isinstance(binding, Function) for binding in self._bindings[name]) > 1

    def lookup(self, name: str, evaluate: Callable[[ast.expr, Module], Any]) -> Any:
        if name not in self._values:
            bindings = self._bindings.get(name, [])
            imports = [binding for binding in bindings if isinstance(binding, Imported)]
            self._values[name] = Opaque(f"`{name}`, whose value the file does not settle,")
            if imports and all(binding is None or binding in imports for binding in bindings):
                self._values[name] = imports[0]  # the others are fallbacks for other versions
            elif len(bindings) == 1 and bindings[0] is not None:
                (only,) = bindings
                self._values[name] = evaluate(only, self) if isinstance(only, ast.expr) else only
            elif not bindings and name in _CUSTOMARY:
                self._values[name] = Imported(_CUSTOMARY[name])
            elif not bindings and (not self._has_star_import or hasattr(builtins, name)):
                self._values[name] = MISSING
        return self._values[name]


_BLOCKS = ("body", "handlers", "orelse", "finalbody")


def _changed_by(statement: ast.AST) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case (
                ast.Name(name, ast.Store() | ast.Del())
                | ast.Subscript(ast.Name(name), _, ast.Store() | ast.Del())
                | ast.Expr(ast.Call(ast.Attribute(ast.Name(name))))  # as in configs.append(...)
            ):
                yield name


class LiveModule:
    """The globals and the closure of a Python function. Nothing in them is called."""

    def __init__(self, function: FunctionType) -> None:
        self.source = source_of(function)
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        self._names = function.__globals__ | {name: cell.cell_contents for name, cell in cells}

    def lookup(self, name: str, evaluate: Callable[[ast.expr, Module], Any]) -> Any:
        return from_python(self._names[name], name) if name in self._names else MISSING


@dataclass(frozen=True)
class LiveNamespace:
    """A module of the user's, whose attributes may be jitted functions."""

    module: ModuleType


def live_function(kernel: Any) -> Function:
    """Triton's wrappers each keep what they wrap in `fn`."""
    function = kernel
    while not isinstance(function, FunctionType) and hasattr(function, "fn"):
        function = function.fn
    if not isinstance(function, FunctionType):
        raise InvalidError(f"expected a `@triton.jit` function, not {type(kernel).__name__}")
    module = LiveModule(inspect.unwrap(function))
    node = module.source.statements()[0]
    if not isinstance(node, ast.FunctionDef):
        raise InvalidError(f"cannot find the `def` of {function.__name__}")
    return Function(node, module, is_live_jit=function is not kernel)


def from_python(value: Any, name: str) -> Any:
    """One of the user's objects, as the front end holds it."""
    origin = getattr(value, "__module__", None) or ""
    kind = type(value).__name__
    if isinstance(value, int | float | str | None):
        return value
    if isinstance(value, tuple | list):
        return tuple(from_python(item, name) for item in value)
    if isinstance(value, ModuleType):
        is_triton = value.__name__.partition(".")[0] == "triton"
        return Imported(value.__name__) if is_triton else LiveNamespace(value)
    if origin.partition(".")[0] == "triton" and kind == "constexpr":
        return from_python(value.value, name)
    if kind == "dtype":  # Triton's, PyTorch's or NumPy's
        spelled = str(value).removeprefix("torch.").replace("fp", "float").replace("bf1", "bfloat1")
        return dtype_named(spelled) or Opaque(f"the dtype `{name}`")
    inner = getattr(value, "fn", value)
    origin = getattr(inner, "__module__", None) or origin
    if origin.partition(".")[0] == "triton" and hasattr(inner, "__name__"):
        return Imported(f"{origin}.{inner.__name__}")
    if inner is not value and callable(inner):
        return live_function(value)
    return Opaque(f"`{name}`")
