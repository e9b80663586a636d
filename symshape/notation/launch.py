"""Read a launch, written as a call: `add[(cdiv(n, B),)](tensor(n), tensor(n), n, B=1024)`."""

import ast
from contextlib import suppress
from typing import Any

from symshape_solver import Budget, OutOfTime

from ..errors import InvalidError
from ..ir.source import Source
from ..triton.launch.files import kernel_named
from ..triton.launch.guessing import GUESSED_RANGE, guess_launch
from ..triton.semantics.dtypes import IN_TRITON
from ..triton.semantics.files import FileModule

_TENSOR = (
    "tensor(M, N), with any of strides, offset, dtype, storage, min, max, unique, sorted,"
    " unique_rows and where"
)


def launch_query(text: str, source: str, file: str) -> dict[str, Any]:
    """Return the `kernel`, `grid` and `args` of a `triton` query."""
    match Source(text.strip(), "--launch").statements():
        case [ast.Expr(ast.Call(ast.Subscript(ast.Name(name), grid), given, keywords))]:
            kernel = kernel_named(FileModule(Source(source, file)), name, Budget())
            named = {str(keyword.arg): keyword.value for keyword in keywords}
            arguments = kernel.by_name(given, named)
            constexprs = {each.name for each in kernel.parameters if each.is_constexpr}
            args = {
                name: _constexpr(node) if name in constexprs else _argument(node)
                for name, node in arguments.items()
            }
            written = ast.unparse(grid) if isinstance(grid, ast.Lambda) else _texts(grid)
            return {"kernel": name, "grid": written, "args": args}
    raise InvalidError(f"cannot read the launch `{text[:80]}`; write kernel[(grid,)](arguments)")


def kernels_in(source: str, file: str) -> dict[str, ast.FunctionDef]:
    return FileModule(Source(source, file)).kernels


def ask_for_a_launch(source: str, file: str) -> None:
    """Raise an error that shows how to write one, if the file has Triton kernels."""
    module = FileModule(Source(source, file))
    for kernel in module.kernels.values():
        problem = f"{file} has Triton kernels, so describe a launch and its symbols"
        with suppress(OutOfTime):
            guess = guess_launch(kernel, module.body, Budget())
            problem += f". This is a guess, for you to correct:\n  {_options(kernel.name, guess)}"
        raise InvalidError(problem)


def _options(kernel: str, guess: dict[str, Any]) -> str:
    def spelled(value: Any) -> str:
        return f"tensor({', '.join(value['sizes'])})" if isinstance(value, dict) else str(value)

    names = ",".join(guess["symbols"])
    symbols = f"-s {names}={GUESSED_RANGE['min']}..{GUESSED_RANGE['max']} " if names else ""
    grid = f"({guess['grid'][0]},)" if len(guess["grid"]) == 1 else ", ".join(guess["grid"])
    arguments = ", ".join(f"{name}={spelled(value)}" for name, value in guess["args"].items())
    return f'{symbols}--launch "{kernel}[{grid}]({arguments})"'


def _texts(node: ast.expr) -> list[str]:
    items = node.elts if isinstance(node, ast.Tuple | ast.List) else [node]
    return [_text(item) for item in items]


def _text(node: ast.expr) -> str:
    return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)


def _constexpr(node: ast.expr) -> Any:
    """A query takes a bare word for text, so quotes stay, and any other name is an expression."""
    match node:
        case ast.Constant(str(text)):
            return f"'{text}'"
        case ast.Name(name) | ast.Attribute(attr=name):
            return f"tl.{name}" if name in IN_TRITON else f"({ast.unparse(node)})"
    return _argument(node)


def _argument(node: ast.expr) -> Any:
    match node:
        case ast.Call(ast.Name("tensor"), sizes, keywords):
            return _tensor([text for size in sizes for text in _texts(size)], keywords)
        case ast.Constant(bool() | int() | float() | str() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(float(value))):
            return -value
    return ast.unparse(node)


def _tensor(sizes: list[str], keywords: list[ast.keyword]) -> dict[str, Any]:
    strides = ["*".join(f"({s})" for s in sizes[at + 1 :]) or "1" for at in range(len(sizes))]
    view: dict[str, Any] = {"sizes": sizes, "strides": strides}
    for keyword in keywords:
        match keyword.arg:
            case "strides":
                view["strides"] = _texts(keyword.value)
            case "offset" | "storage":
                view[keyword.arg] = _text(keyword.value)
            case "dtype":
                view["dtype"] = _text(keyword.value).rpartition(".")[2]
            case "min" | "max" if isinstance(keyword.value, ast.Tuple | ast.List):
                ends = [_argument(end) for end in keyword.value.elts]
                view.setdefault("values", {})[keyword.arg] = ends
            case "where":
                view.setdefault("values", {})["where"] = _texts(keyword.value)
            case "min" | "max" | "unique" | "sorted" | "unique_rows":
                view.setdefault("values", {})[keyword.arg] = _argument(keyword.value)
            case _:
                raise InvalidError(f"a tensor has no option `{keyword.arg}`; write {_TENSOR}")
    return view
