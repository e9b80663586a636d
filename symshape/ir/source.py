"""A text of Python, and errors that point into it."""

import ast
import inspect
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from symshape_solver import Budget

from ..errors import InvalidError, LimitError, ParseError, SymshapeError, UnsupportedError
from .expr import Position

MAX_SOURCE_LENGTH = 1_000_000
_CHARACTERS_A_MS = 250  # that Python parses, and we then scan for names, if the code is dense

OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.USub: "-",
    ast.Not: "not",
    ast.Invert: "~",
}


class Source:
    def __init__(self, text: str, file: str, first_line: int = 1) -> None:
        if len(text) > MAX_SOURCE_LENGTH:
            raise LimitError(f"{file} has more than {MAX_SOURCE_LENGTH:,} characters")
        self.file, self._length = file, len(text)
        self.lines = [""] * (first_line - 1) + re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))

    def check_affordable(self, budget: Budget) -> None:
        """Python's parser cannot be stopped, so a text that is too long for the budget is left."""
        budget.afford(self._length / _CHARACTERS_A_MS)

    def statements(self) -> list[ast.stmt]:
        """The text may be indented as a whole, as a method or a pasted fragment is."""
        code = (line for line in self.lines if line.strip() and not line.lstrip().startswith("#"))
        indented = next(code, "")[:1].isspace()
        try:
            with warnings.catch_warnings(action="ignore"):  # about escapes in unrelated strings
                tree = ast.parse("\n".join(["if 1:", *self.lines] if indented else self.lines))
        except SyntaxError as error:
            line = min(max((error.lineno or 1) - indented, 1), len(self.lines))
            kind = LimitError if error.msg.startswith("too many") else ParseError
            raise self.pointing(
                kind(error.msg), Position(self.file, line, error.offset or 1)
            ) from None
        except (RecursionError, MemoryError):
            raise LimitError(f"{self.file}: the source nests too deep") from None
        except ValueError:
            raise ParseError(f"{self.file}: this is not UTF-8 text") from None
        if not indented:
            return tree.body
        wrapper, *rest = ast.increment_lineno(tree, -1).body
        assert isinstance(wrapper, ast.If)
        return wrapper.body + rest

    def position(self, node: ast.expr | ast.stmt | ast.arg) -> Position:
        line, column = self.lines[node.lineno - 1], node.col_offset
        if not line.isascii():  # `ast` counts bytes
            column = len(line.encode()[:column].decode(errors="ignore"))
        return Position(self.file, node.lineno, column + 1)

    @contextmanager
    def blaming(self, node: ast.expr | ast.stmt | ast.arg) -> Iterator[None]:
        try:
            yield
        except SymshapeError as error:
            raise self.error(error, node) from None

    def error(self, error: SymshapeError, node: ast.expr | ast.stmt | ast.arg) -> SymshapeError:
        """Make the error point at the node, unless it already points somewhere."""
        return error if str(error).endswith("^") else self.pointing(error, self.position(node))

    def unsupported(self, node: ast.expr | ast.stmt, what: str | None = None) -> SymshapeError:
        if what is None:
            what = " ".join(re.findall("[A-Z][a-z]*", type(node).__name__)).lower()
            what = f"`{what}`" if isinstance(node, ast.stmt) else f"this {what} expression"
        return self.error(UnsupportedError(f"{what} is not supported in a kernel"), node)

    def pointing(self, error: SymshapeError, position: Position) -> SymshapeError:
        return type(error)(
            f"{position}: {error}\n{excerpt(self.lines[position.line - 1], position)}"
        )


def source_of(function: Callable[..., object]) -> Source:
    """Return the function's definition alone, with the lines numbered as in its file."""
    function = inspect.unwrap(function)
    try:
        lines, first = inspect.getsourcelines(function)
    except (OSError, TypeError):
        raise InvalidError(f"cannot find the source of {function!r}; pass it as text") from None
    return Source("".join(lines), inspect.getfile(function), first)


def excerpt(line: str, position: Position) -> str:
    """Show the line, or its part around the column, with a caret below."""
    start = max(0, position.column - 90)
    shown = "".join(c if c.isprintable() else " " for c in line[start : position.column + 60])
    return f"    {shown.rstrip()}\n    {' ' * (position.column - 1 - start)}^"
