"""Reads a buffer's type, such as `float32[N, M]` or `float32[N, M](strides=[ld, 1])`."""

import ast
from collections.abc import Iterator
from typing import Any

from symshape_solver import conjuncts, defined

from ..errors import InvalidError, SymshapeError
from ..ir.buffer import Buf, Home
from ..ir.dtypes import FLOAT32
from ..ir.expr import Const, Size
from ..symbolic.env import ShapeEnv
from ..symbolic.values import SymBool, SymInt, sym_int, tree_of
from ..syntax import normalise
from .expressions import ExprTranslator, dtype_named

_OPTIONS = "strides, offset, storage, memory, initializer, qscale and qzero"


def unquoted(annotation: ast.expr) -> ast.expr:
    """An annotation in quotes is read as if it had none, but keeps its place for errors."""
    if not (isinstance(annotation, ast.Constant) and isinstance(annotation.value, str)):
        return annotation
    try:
        inner = ast.parse(annotation.value.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InvalidError("cannot read this shape; write it like float32[N, M]") from None
    for node in ast.walk(inner):
        ast.copy_location(node, annotation)
    return inner


class BufferType:
    """Without a dtype, as in `"N, M"` or `[N, M]`, the elements are float32."""

    def __init__(self, annotation: ast.expr) -> None:
        node = unquoted(annotation)
        self.options: dict[str | None, ast.expr] = {}
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Subscript) and not node.args:
            self.options, node = {key.arg: key.value for key in node.keywords}, node.func
        self.dtype = FLOAT32
        if isinstance(node, ast.Subscript):
            dtype = dtype_named(node.value.id) if isinstance(node.value, ast.Name) else None
            if dtype is None:
                raise InvalidError(f"`{ast.unparse(node.value)}` is not a dtype, such as float32")
            self.dtype, node = dtype, node.slice
        self.dims = _items(node)
        self.strides = _items(self.options.pop("strides")) if "strides" in self.options else None
        self.offset = [unquoted(self.options.pop("offset"))] if "offset" in self.options else []
        # The storage is `"a" if test else "b"`, to any depth. There is one name more than tests.
        self.storages: list[str] = []
        self.tests: list[ast.expr] = []
        if (storage := self.options.pop("storage", None)) is not None:
            while isinstance(storage, ast.IfExp):
                self.storages.append(_storage_name(storage.body))
                self.tests.append(storage.test)
                storage = storage.orelse
            self.storages.append(_storage_name(storage))

    def names(self) -> Iterator[str]:
        """Yield the symbols of its sizes, strides, offset and storage."""
        for size in self.dims + (self.strides or []) + self.offset + self.tests:
            nodes = list(ast.walk(size))
            called = {node.func for node in nodes if isinstance(node, ast.Call)}
            named = (node for node in nodes if isinstance(node, ast.Name) and node not in called)
            yield from (node.id for node in named)

    def build(
        self, name: str, env: ShapeEnv, expressions: ExprTranslator, *, allocated: bool = False
    ) -> Buf:
        """A parameter's divisors are assumed not to be 0. An allocation's are checked later."""
        options: dict[str, Any] = {}
        for key, node in self.options.items():
            if key == "memory" and isinstance(node, ast.Constant):
                options[key] = node.value
            elif key in ("initializer", "qscale", "qzero"):
                options[key] = expressions.value(node)
                if not isinstance(options[key], Const | Size):
                    raise InvalidError(f"`{key}` must be a constant or a symbol")
            else:
                raise InvalidError(f"the options are {_OPTIONS}")
        if self.strides is not None:
            options["strides"] = [_size(stride, env, allocated) for stride in self.strides]
        for offset in self.offset:
            options["offset"] = _size(offset, env, allocated)
        if self.tests:
            if allocated:
                raise InvalidError("an allocated buffer's storage cannot depend on the sizes")
            tests = [*(_test(test, env) for test in self.tests), SymBool(True)]
            options["_homes"] = tuple(map(Home, self.storages, tests))
        elif self.storages:
            options["storage"] = self.storages[0]
        return Buf(name, [_size(dim, env, allocated) for dim in self.dims], self.dtype, **options)


def _storage_name(node: ast.expr) -> str:
    match node:
        case ast.Name(name) | ast.Constant(str(name)) if name:
            return name
    raise InvalidError("`storage` is a name, as in storage=arena")


def _test(node: ast.expr, env: ShapeEnv) -> SymBool:
    text = ast.unparse(node)
    try:
        return SymBool(text, env)
    except (SymshapeError, ZeroDivisionError) as error:
        raise _explained(error, f"in the condition `{text[:60]}`") from None


def _items(node: ast.expr) -> list[ast.expr]:
    return [
        unquoted(item) for item in (node.elts if isinstance(node, ast.Tuple | ast.List) else [node])
    ]


def _size(node: ast.expr, env: ShapeEnv, allocated: bool) -> SymInt:
    text = ast.unparse(node)
    try:
        if not allocated:
            return SymInt(text, env)
        size, needs = normalise.integer(tree_of(text, env))
        # The normal form can cancel a division, and the checks would then never see it.
        kept = conjuncts(defined(size))
        if not all(need in kept or env._holds(need) for need in conjuncts(needs)):
            raise InvalidError("a divisor that may be 0 cancels out; simplify the size")
        return sym_int(size, env)
    except (SymshapeError, ZeroDivisionError) as error:
        raise _explained(error, f"in the size `{text[:60]}`") from None


def _explained(error: Exception, place: str) -> SymshapeError:
    cause = str(error).splitlines()[0].split(": ", 1)[-1]
    kind = type(error) if isinstance(error, SymshapeError) else InvalidError
    return kind(f"{place}: {cause}")
