"""Turn a user's bytes into text, and refuse what is not text in one encoding."""

import io
import re
from collections.abc import Iterator
from typing import IO, Any, TextIO

from ..errors import ParseError

_CHUNK = 1 << 16
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
# Read as UTF-16, the bytes of 8-bit text pair up into valid characters. They show at their end: a
# one-byte line break before the end of the text or more UTF-16, or words that run to the very end.
_NARROW_BREAK = re.compile(rb"\n(?<=[ -~]{3}[ -~\r]\n)(?:\xff\xfe|(?:[ -~]\0){2})")
_NARROW_END = re.compile(
    rb"(?:[ -~]{3}[ -~\r]\n|(?:[a-z]{3} [a-z\d]| = |[\w )\]](?:[<>]|[=!]=)[ -~])[ -~]*)[\r\n]*\Z"
)
_TAIL = 200  # bytes
_MIXED = "8-bit text was added to a UTF-16 file; save it in one encoding"


def decoded(source: IO[bytes]) -> TextIO:
    """Read UTF-8, or the UTF-16 that a byte order mark announces, as the bytes arrive.

    Bytes that are not UTF-8 are escaped, so that `fault_in` can name their line.
    """
    return io.TextIOWrapper(io.BufferedReader(_AsUtf8(source)), "utf-8", "surrogateescape")


def fault_in(text: str) -> tuple[int, str] | None:
    """Return where the text stops being text in one encoding, and the cause."""
    if "\0" not in text and text.isascii():
        return None
    if found := _NOT_TEXT.search(text):
        if found.group() == "\0":
            cause = "this is binary, or UTF-16 with no byte order mark at the start of the file"
        else:
            cause = "this is not UTF-8 text"
        return found.start(), f"{cause}; save all of it as UTF-8"
    if narrow := _NARROW_BREAK.search(pairs := text.encode("utf-16-le")):
        return len(pairs[: narrow.start()].decode("utf-16-le", "ignore")), _MIXED
    return None


def check_text(text: str, place: str) -> None:
    if fault := fault_in(text):
        at, cause = fault
        line = text.count("\n", 0, at) + 1
        raise ParseError(f"{place}: line {line}: {cause}")


class _AsUtf8(io.RawIOBase):
    """`TextIOWrapper` splits lines and bounds their length, but it has to be told the encoding."""

    def __init__(self, source: IO[bytes]) -> None:
        self._source, self._pending, self._tail = source, b"", b""
        self._pieces = self._decode()

    def _decode(self) -> Iterator[str]:
        from webencodings import iter_decode

        try:
            pieces, encoding = iter_decode(self._chunks(), "utf-8", "surrogateescape")
            yield from pieces
        except UnicodeDecodeError:
            raise ParseError(
                "it begins as UTF-16, but is cut short or goes on in another encoding; "
                "save it in one encoding"
            ) from None
        if encoding.name != "utf-8" and _NARROW_END.search(self._tail):
            raise ParseError(_MIXED)

    def _chunks(self) -> Iterator[bytes]:
        while chunk := self._source.read(_CHUNK):
            self._tail = (self._tail + chunk)[-_TAIL:]
            yield chunk

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        pending = self._pending or next(self._pieces, "").encode("utf-8", "surrogateescape")
        size = min(len(buffer), len(pending))
        buffer[:size], self._pending = pending[:size], pending[size:]
        return size
