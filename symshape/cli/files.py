"""Read and write the user's files. The path `-` is standard input."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import decode_source
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ..errors import InvalidError, LimitError, ParseError, placed
from ..syntax.text import check_text, decoded

if TYPE_CHECKING:
    from ..workers.lines import Line

_BYTES_A_CHARACTER = 4  # at most


def name_of(path: str) -> str:
    return "<stdin>" if path == "-" else path


def read_text(path: str, limit: int) -> str:
    with _opened(path) as stream:
        text = decoded(stream).read(limit + 1)
    return _checked(text, path, limit)


def read_queries(path: str) -> Iterator["Line"]:
    """Yield each line as it arrives. One that is not text gets an error as its answer."""
    from ..workers.lines import read_lines

    with _opened(path) as stream:
        yield from read_lines(decoded(stream))


def read_python(path: str, limit: int) -> str:
    """Decode it as an import does: in UTF-8, or as its `coding` line says."""
    with _opened(path, buffering=-1) as stream:
        source = stream.read(most := (limit + 1) * _BYTES_A_CHARACTER)
        if len(source) == most:
            raise _too_long(path, limit)
        try:  # Newer versions of Python refuse a NUL here, and do not say where or why.
            text = (
                source.decode() if b"\0" in source and source.isascii() else decode_source(source)
            )
        except (SyntaxError, LookupError, ValueError) as error:
            raise ParseError(
                f"{_where(error)}Python cannot decode this file; save it as UTF-8, or name its "
                "8-bit encoding in a `# coding:` line"
            ) from None
    return _checked(text, path, limit)


def save_picture(path: Path, svg: str | None) -> None:
    if svg is None:
        print(f"symshape: there is nothing to draw, so {path} is not written", file=sys.stderr)
    else:
        path.write_text(svg, encoding="utf-8")


@contextmanager
def _opened(path: str, buffering: int = 0) -> Iterator[BinaryIO]:
    """With no buffer, a read returns what a pipe has so far."""
    try:
        source = sys.stdin.fileno() if path == "-" else path
        with open(source, "rb", buffering, closefd=path != "-") as stream:
            yield stream
    except OSError as error:
        raise InvalidError(f"cannot read {name_of(path)}: {error.strerror}") from None
    except ParseError as error:
        raise placed(error, name_of(path)) from None


def _checked(text: str, path: str, limit: int) -> str:
    check_text(text, name_of(path))
    if len(text) > limit:
        raise _too_long(path, limit)
    return text


def _too_long(path: str, limit: int) -> LimitError:
    return LimitError(f"{name_of(path)} has more than {limit:,} characters")


def _where(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        line = error.object.count(b"\n", 0, error.start) + 1
        return f"line {line}: this is not {error.encoding}: "
    return f"{error}: "
