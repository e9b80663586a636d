"""JSON Lines in and out. This is what a worker of `batch.py` runs."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from time import monotonic
from typing import Any, NamedTuple, NoReturn, TextIO

from symshape_solver.budget import DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS

from ..errors import InvalidError, LimitError, ParseError, SymshapeError
from .envelope import Answer, error_answer, unknown_verdict, with_id

MAX_LINE_LENGTH = 8_000_000
SLICE_SECONDS = 0.1


class Line(NamedTuple):
    number: int
    text: str


class Reply(NamedTuple):
    text: str
    is_error: bool


def read_lines(file: TextIO) -> Iterator[Line]:
    """Those that are not blank. Of one past the limit, just enough is kept to refuse it."""
    number = 0
    while text := file.readline(MAX_LINE_LENGTH + 1):
        number += 1
        piece = text
        while len(piece) > MAX_LINE_LENGTH and not piece.endswith("\n"):
            piece = file.readline(MAX_LINE_LENGTH + 1)
        if len(text) > MAX_LINE_LENGTH or text.strip():
            yield Line(number, text.removesuffix("\n"))


def reply_to_some(lines: Sequence[Line], hurried: bool = False) -> list[Reply]:
    """Replies to the first line, and to those after it that start within a slice of time."""
    from .answer import answer, answer_hurriedly  # only workers need Pydantic

    respond = answer_hurriedly if hurried else answer
    replies: list[Reply] = []
    end = monotonic() + SLICE_SECONDS
    for line in lines:
        if replies and monotonic() > end:
            break
        try:
            result = respond(_decoded(line.text))
        except SymshapeError as error:
            result = error_answer(error.kind, str(error))
        replies.append(_encoded(line, result))
    return replies


def give_up(line: Line) -> Reply:
    """For a line on which even a hurried worker overran or died."""
    reason = "the query overran its deadline or ended its worker"
    return _encoded(line, with_id(_peek(line), unknown_verdict(reason)))


def timeout_ms(line: Line) -> float:
    """The line's own, where it has a valid one."""
    given = _peek(line).get("timeout_ms") if "timeout_ms" in line.text else None
    valid = isinstance(given, int | float) and 0 < given <= MAX_TIMEOUT_MS
    return given if given and valid else DEFAULT_TIMEOUT_MS


def _peek(line: Line) -> dict[str, Any]:
    try:
        query = _decoded(line.text)
    except SymshapeError:
        return {}
    return query if isinstance(query, dict) else {}


def _decoded(text: str) -> Any:
    if len(text) > MAX_LINE_LENGTH:
        raise LimitError(f"the line has more than {MAX_LINE_LENGTH:,} characters")
    try:
        text.encode()
        return _DECODER.decode(text.replace("\ufeff", " ", text[:1] == "\ufeff").rstrip())
    except UnicodeEncodeError as error:  # a byte that the reader escaped
        raise ParseError(f"column {error.start + 1}: this is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise ParseError(f"column {error.colno}: not one JSON value: {error.msg}") from None
    except SymshapeError:
        raise
    except (RecursionError, ValueError):
        raise LimitError("the JSON nests too deep or has too long a number") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A second `assume` must not silently replace the first."""
    members = dict(pairs)
    if len(members) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InvalidError(f"the key `{repeated[:60]}` is given twice")
    return members


def _no_constant(name: str) -> NoReturn:
    raise ParseError(f"`{name}` is not JSON; leave out an end that is unbounded")


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_no_constant)


def _encoded(line: Line, result: Answer) -> Reply:
    if error := result.get("error"):
        error["message"] = f"line {line.number}: {error['message']}"
    return Reply(json.dumps(result), error is not None)
