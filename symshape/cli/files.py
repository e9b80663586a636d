"""Read and write the user's files."""

import sys
from pathlib import Path
from typing import TextIO

from ..errors import InvalidError


def open_text(path: str) -> TextIO:
    """`-` is standard input. Bytes that are not UTF-8 are escaped, to spoil only their own line."""
    source = sys.stdin.fileno() if path == "-" else path
    try:
        return open(source, encoding="utf-8-sig", errors="surrogateescape", closefd=path != "-")
    except OSError as error:
        raise InvalidError(f"cannot read {path}: {error.strerror}") from None


def save_picture(path: Path, svg: str | None) -> None:
    if svg is None:
        print(f"symshape: there is nothing to draw, so {path} is not written", file=sys.stderr)
    else:
        path.write_text(svg, encoding="utf-8")
