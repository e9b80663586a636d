"""Makes kernels of Python functions whose parameters are annotated with shapes."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from math import inf
from typing import Any, NamedTuple

from symshape_solver import Budget

from ..errors import InvalidError, SymshapeError
from ..guards.guard import SourceLine
from ..ir.buffer import Buf
from ..ir.dtypes import Dtype
from ..ir.expr import Expr, Position, Size, Var
from ..ir.kernel import Kernel
from ..ir.source import Source, source_of
from ..ir.storages import places_of
from ..symbolic.env import ShapeEnv
from .buffer_types import BufferType, unquoted
from .expressions import ExprTranslator, dtype_named
from .statements import translate

# A kernel is read with Python's own meaning for these.
_BUILTINS = frozenset(("abs", "bool", "float", "int", "len", "max", "min", "range"))
_TRANSLATING_SHARE = 0.5  # of the budget, since checking what was translated takes as long again


class SkippedFunction(NamedTuple):
    name: str
    line: int
    column: int
    reason: str


def parse_kernel(kernel: str | Callable[..., Any], *, file: str = "<kernel>") -> Kernel:
    """Parse a function, which is never called, or source that defines exactly one."""
    if isinstance(kernel, str):
        source = Source(kernel, file)
    else:
        source = source_of(getattr(kernel, "py_func", kernel))  # Numba keeps it there
    found = kernels_in(source, Budget(inf))
    if len(found) > 1:
        raise InvalidError(f"{file} defines {len(found)} kernels; use parse_kernels")
    return found[0]


def parse_kernels(text: str, *, file: str = "<kernel>") -> list[Kernel]:
    """Parse each top-level function that has a parameter annotated with a shape."""
    return kernels_in(Source(text, file), Budget(inf))


def kernel_of_statements(
    text: str, env: ShapeEnv, buffers: Mapping[str, Buf], budget: Budget
) -> Kernel:
    source = Source(text, "source")
    source.check_affordable(budget)
    statements, share = source.statements(), budget.part(_TRANSLATING_SHARE)
    parameters = {name: Size(name, env) for name in env._facts.ranges}
    body = translate(source, statements, env, {**parameters, **buffers}, share)
    return Kernel(body, env=env, buffers=buffers.values())


def kernels_in(source: Source, budget: Budget) -> list[Kernel]:
    source.check_affordable(budget)
    return kernels_among(source, source.statements(), budget)


def kernels_among(source: Source, statements: list[ast.stmt], budget: Budget) -> list[Kernel]:
    functions = _kernel_functions(statements)
    if not functions:
        raise InvalidError(
            f'{source.file} has no kernel: a function with parameters like `A: "float32[N, M]"`'
        )
    rebound = _BUILTINS.intersection(name for node in statements for name in _bound_by(node))
    searched = functions if rebound else ()
    for node in (node for function in searched for node in ast.walk(function)):
        match node:
            case ast.Call(ast.Name(name)) if name in rebound:
                raise source.unsupported(node, f"`{name}`, which this file redefines,")
    share = budget.part(_TRANSLATING_SHARE)
    return [_kernel(source, function, share) for function in functions]


def _kernel_functions(statements: list[ast.stmt]) -> list[ast.FunctionDef]:
    """A function that is alone must be meant as a kernel, so it is told what it lacks."""
    functions = [node for node in statements if isinstance(node, ast.FunctionDef)]
    return functions if len(functions) == 1 else list(filter(_has_shape, functions))


def skipped_functions(source: Source, statements: list[ast.stmt]) -> list[SkippedFunction]:
    """List the functions that are not read as kernels, and that no verdict speaks of."""
    kernels, top_level = set(_kernel_functions(statements)), set(statements)
    skipped = []
    pending: list[tuple[str, ast.AST]] = [("", node) for node in statements if node not in kernels]
    while pending:
        scope, node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            at, reason = source.position(node), _why_skipped(node, node in top_level)
            skipped.append(SkippedFunction(scope + node.name, at.line, at.column, reason))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            scope += f"{node.name}."
        pending += ((scope, n) for n in ast.iter_child_nodes(node) if not isinstance(n, ast.expr))
    return sorted(skipped, key=lambda function: function.line)


def _why_skipped(function: ast.FunctionDef | ast.AsyncFunctionDef, is_top_level: bool) -> str:
    if isinstance(function, ast.AsyncFunctionDef):
        return "it is `async`"
    if _is_tritons(function):
        return "it is a Triton kernel, which is checked with a launch"
    if not is_top_level:
        return "it is not at the top level of the file"
    return 'no parameter is annotated with a shape, like `A: "float32[N, M]"`'


def _is_tritons(function: ast.FunctionDef) -> bool:
    for decorator in function.decorator_list:
        match decorator.func if isinstance(decorator, ast.Call) else decorator:
            case ast.Attribute(ast.Name("triton"), "jit"):
                return True
    return False


def _has_shape(function: ast.FunctionDef) -> bool:
    return any(map(_is_shape, _parameters(function)))


def _bound_by(node: ast.AST) -> Iterator[str]:
    """Yield the names that a statement of the module binds."""
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name
        case ast.alias(name, alias):
            yield alias or name
        case ast.Name(name, ast.Store()):
            yield name
        case _ if not isinstance(node, ast.expr) or isinstance(node, ast.Tuple | ast.List):
            for child in ast.iter_child_nodes(node):
                yield from _bound_by(child)


def _parameters(function: ast.FunctionDef) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def _is_shape(parameter: ast.arg) -> bool:
    """Tell whether it is meant as a shape. A mistake in it is reported later."""
    match parameter.annotation:
        case ast.Subscript(ast.Name(name)) | ast.Call(ast.Subscript(ast.Name(name))):
            return dtype_named(name) is not None
        case ast.Constant(str(text)):
            return dtype_named(text.strip()) is None
    return isinstance(parameter.annotation, ast.List | ast.Tuple)


def _scalar_dtype(annotation: ast.expr) -> Dtype | None:
    node = unquoted(annotation)
    return dtype_named(node.id) if isinstance(node, ast.Name) else None


def _kernel(source: Source, function: ast.FunctionDef, budget: Budget) -> Kernel:
    if _is_tritons(function) and not _has_shape(function):
        problem = f"`{function.name}` is a Triton kernel, not a loop nest; check it with a launch"
        raise source.error(InvalidError(problem), function)
    if function.args.vararg or function.args.kwarg:
        raise source.unsupported(function, "`*args` or `**kwargs`")
    env = ShapeEnv()
    names: dict[str, Expr | Buf] = {}
    types: dict[ast.arg, BufferType] = {}

    def declare(name: str, least: int | None) -> None:
        env.size(name, min=least)
        names[name] = Size(name, env)

    for parameter in _parameters(function):
        budget.step("reading")
        with source.blaming(parameter):
            name, annotation = parameter.arg, parameter.annotation
            if name in names or any(name == other.arg for other in types):
                raise InvalidError(f"two parameters are called `{name}`")
            if annotation is None:
                raise InvalidError(
                    f'annotate `{name}`: int, float, or a shape like "float32[N, M]"'
                )
            if ast.unparse(unquoted(annotation)) == "int":
                declare(name, None)
            elif dtype := _scalar_dtype(annotation):
                names[name] = Var(name, dtype)
            elif isinstance(annotation, ast.Name | ast.Attribute):
                raise InvalidError(f'`{name}` needs a shape, like "float32[N, M]"')
            else:
                types[parameter] = BufferType(annotation)
    buffer_names = {parameter.arg for parameter in types}
    for parameter, kind in types.items():
        with source.blaming(parameter):
            for name in kind.names():
                if name not in names and name not in buffer_names:
                    declare(name, 0)

    body = function.body[0 if ast.get_docstring(function) is None else 1 :]
    while body and isinstance(fact := body[0], ast.Assert):
        budget.step("reading")
        with source.blaming(fact):
            _assume(env, ast.unparse(fact.test), source.position(body.pop(0)))
    expressions = ExprTranslator(source, names, budget)
    for parameter, kind in types.items():
        budget.step("reading")
        with source.blaming(parameter):
            names[parameter.arg] = kind.build(parameter.arg, env, expressions)
    buffers = [buf for buf in names.values() if isinstance(buf, Buf)]
    with source.blaming(function):
        places_of(buffers)  # The kernel checks its storages too, but knows no line for the error.
    returns = {"return", *(f"return {name}" for name in buffer_names)}
    if body and isinstance(body[-1], ast.Return) and ast.unparse(body[-1]) in returns:
        body.pop()
    return Kernel(
        translate(source, body, env, names, budget),
        name=function.name,
        env=env,
        buffers=buffers,
        scalars=[var for var in names.values() if isinstance(var, Var)],
    )


def _assume(env: ShapeEnv, text: str, position: Position) -> None:
    try:
        env._assume(text, SourceLine(position.file, position.line))
    except SymshapeError as error:  # its column is of the text as rewritten here
        raise type(error)(re.sub(r"^column \d+: ", "", str(error).splitlines()[0])) from None
