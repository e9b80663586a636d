"""The user's live Python objects, as a kernel sees them. Nothing in them is called."""

import ast
import inspect
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any

from ...errors import InvalidError, SymshapeError, UnsupportedError
from ...ir.source import source_of
from .dtypes import element_named
from .values import (
    NONE,
    Function,
    Integer,
    Items,
    Named,
    Namespace,
    Real,
    Text,
    Type,
    Unknown,
    Value,
)

UNDERSTOOD = ("triton", "math", "builtins")
JITTED = ("JITFunction", "InterpretedFunction")


class LiveModule:
    def __init__(self, function: FunctionType) -> None:
        self.source, self._names = source_of(function), dict(function.__globals__)
        self._values: dict[str, Value] = {}
        cells = function.__closure__ or ()
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            with suppress(ValueError):  # it is not assigned yet
                self._names[name] = cell.cell_contents

    def lookup(self, name: str) -> Value | None:
        if name not in self._values and name in self._names:
            self._values[name] = from_python(self._names[name], name)
        return self._values.get(name)

    def may_change(self, name: str, *, is_nested: bool) -> bool:
        return False


def class_in_triton(value: object) -> str | None:
    """Return the name of its class, if that is Triton's own. A subclass may do anything."""
    kind = type(value)
    return kind.__name__ if kind.__module__.partition(".")[0] == "triton" else None


def live_function(wrapper: Any, *, is_jitted: bool) -> Function:
    """Read a Python function, or the one inside Triton's wrapper."""
    function = inspect.unwrap(getattr(wrapper, "fn", wrapper))
    if not isinstance(function, FunctionType):
        raise InvalidError(f"expected a `@triton.jit` function, not {type(wrapper).__name__}")
    module = LiveModule(function)
    node = module.source.statements()[0]
    if not isinstance(node, ast.FunctionDef):
        raise InvalidError(f"cannot find the `def` of {function.__name__}")
    if is_jitted and hasattr(wrapper, "src") and _differ(wrapper.parse().body[0], node):
        raise UnsupportedError(f"Triton compiles another text of `{node.name}` than its file has")
    origin = f"{function.__module__}.{function.__qualname__}", function
    return Function(node, module, is_jitted, _defaults(function), origin=origin)


def readings_of(function: Any) -> list[Value]:
    """List what a plain function may be. A lambda may be any of those on its line."""
    if type(function) is not FunctionType or vars(function):
        return [from_python(function, "a function")]
    try:
        if function.__name__ != "<lambda>":
            return [live_function(function, is_jitted=False)]
        module, line = LiveModule(function), function.__code__.co_firstlineno
        nodes = _lambdas("".join(inspect.findsource(function)[0])).get(line, [])
    except (SymshapeError, OSError, SyntaxError):
        nodes = []
    found: list[Value] = [Function(node, module, False, _defaults(function)) for node in nodes]
    return found or [Unknown("a function without source")]


@lru_cache(maxsize=8)
def _lambdas(source: str) -> dict[int, list[ast.Lambda]]:
    by_line = defaultdict(list)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Lambda):
            by_line[node.lineno].append(node)
    return by_line


def _defaults(function: FunctionType) -> dict[str, Value]:
    parameters = inspect.signature(function).parameters.values()
    return {p.name: from_python(p.default, p.name) for p in parameters if p.default is not p.empty}


def _differ(a: ast.FunctionDef, b: ast.FunctionDef) -> bool:
    """Indentation changes a string that spans lines, so strings are not compared."""

    def outline(node: ast.FunctionDef) -> list[object]:
        nodes = (inner for statement in node.body for inner in ast.walk(statement))
        return [
            (type(n), *(field for _, field in ast.iter_fields(n) if _is_plain(n, field)))
            for n in nodes
        ]

    return outline(a) != outline(b)


def _is_plain(node: ast.AST, field: object) -> bool:
    is_identifier = isinstance(field, str) and not isinstance(node, ast.Constant)
    return is_identifier or isinstance(field, int | float)


def _is_users_def(value: Any) -> bool:
    """A decorator leaves attributes, and its code may do anything."""
    if type(value) is not FunctionType or vars(value):
        return False
    return str(value.__module__).partition(".")[0] not in UNDERSTOOD


def _bare_function(value: FunctionType) -> Function:
    own = live_function(value, is_jitted=False)
    return Function(own.node, own.module, False, own.defaults, origin=own.origin, is_bare=True)


def from_python(value: Any, name: str) -> Value:
    kind = class_in_triton(value)
    match value:
        case None:
            return NONE
        case int():
            return Integer.of(value if isinstance(value, bool) else int(value))
        case float():
            return Real(float(value))
        case str():
            return Text(str.__str__(value))
        case tuple() | list():
            items = tuple(from_python(item, name) for item in value)
            return Items(items, tuple(getattr(value, "_fields", ())))
        case ModuleType():
            is_understood = value.__name__.partition(".")[0] in UNDERSTOOD
            return Named(value.__name__) if is_understood else Namespace(value)
        case _ if kind == "constexpr" and _is_users_def(value.value):
            with suppress(SymshapeError):
                return _bare_function(value.value)
        case _ if kind == "constexpr":
            return from_python(value.value, name)
        case _ if kind == "dtype" and (element := element_named(value.name)):
            return Type(element)
        case _ if kind == "pointer_type" and class_in_triton(value.element_ty) == "dtype":
            if element := element_named(value.element_ty.name):
                return Type(element, is_pointer=True)
    is_wrapped = kind in (*JITTED, "ConstexprFunction")
    inner = value.fn if is_wrapped else value
    origin = getattr(inner, "__module__", None)
    if inspect.isroutine(inner) or inspect.isclass(inner):
        if isinstance(origin, str) and origin.partition(".")[0] in UNDERSTOOD:
            if inner.__name__ == inner.__qualname__:
                return Named(f"{origin}.{inner.__name__}")
        elif is_wrapped:
            return live_function(value, is_jitted=kind in JITTED)
    return Unknown(f"`{name}`", is_static=True)
