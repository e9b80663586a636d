"""Read queries as JSON Lines, and reply to them. `reply_to_some` is what a worker runs."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from math import isinf
from time import monotonic
from typing import Any, NamedTuple, NoReturn, TextIO

from symshape_solver import DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS

from ..errors import InvalidError, LimitError, ParseError, SymshapeError
from ..notation.form import query_of_form
from ..queries.envelope import Answer, answer_to_error, error_answer, unknown_verdict, with_id
from ..syntax.text import fault_in

MAX_LINE_LENGTH = 8_000_000
SLICE_SECONDS = 0.1


class Line(NamedTuple):
    """A query that is sent alone has no number, and may span lines."""

    number: int | None
    text: str
    max_timeout_ms: float = MAX_TIMEOUT_MS  # A longer budget is cut to this.
    is_form: bool = False  # It has the playground's fields, as they were typed.


class Reply(NamedTuple):
    """`op` is None unless it is one of the operations, and `error` is the kind of an error."""

    text: str
    op: str | None
    error: str | None


def read_lines(file: TextIO) -> Iterator[Line]:
    """Yield the lines that are not blank. Of one past the limit, keep just enough to refuse it."""
    number = 0
    while text := file.readline(MAX_LINE_LENGTH + 1):
        number += 1
        piece = text
        while len(piece) > MAX_LINE_LENGTH and not piece.endswith("\n"):
            piece = file.readline(MAX_LINE_LENGTH + 1)
        if len(text) > MAX_LINE_LENGTH or text.strip():
            yield Line(number, text.removesuffix("\n"))


def reply_to_some(lines: Sequence[Line], hurried: bool = False) -> list[Reply]:
    """Reply to the first line, and to those after it that start within a slice of time."""
    replies: list[Reply] = []
    end = monotonic() + SLICE_SECONDS
    for line in lines:
        if replies and monotonic() > end:
            break
        replies.append(_reply(line, hurried))
    return replies


def _reply(line: Line, hurried: bool) -> Reply:
    """The reply to a form also has the `query` that it made, as text that keeps 1.0 a float."""
    from ..queries.answer import answer_or_raise  # Only a worker needs Pydantic.
    from ..queries.schema import OPERATIONS

    query, op, echo = None, None, {}
    try:
        query = _decoded(line)
        if isinstance(query, dict):
            op = next((name for name in OPERATIONS if name == query.get("op")), None)
            if line.is_form:
                query = query_of_form(query)
                echo["query"] = json.dumps(query, indent=2, ensure_ascii=False)
            if line.max_timeout_ms < (_budget_ms(query) or 0):
                query["timeout_ms"] = line.max_timeout_ms
        result = answer_or_raise(query, hurried=hurried)
    except Exception as error:
        result = answer_to_error(error)
    return _encoded(line, op, with_id(query, result) | echo)


def give_up(line: Line) -> Reply:
    """Reply to a line on which even a hurried worker overran or died."""
    query, reason = _peek(line), "the query overran its deadline or ended its worker"
    if query.get("op") == "prove":
        return _encoded(line, "prove", with_id(query, unknown_verdict(reason)))
    return _encoded(line, None, with_id(query, error_answer(LimitError.kind, reason)))


def timeout_ms(line: Line) -> float:
    """Return the budget that a worker will give the line."""
    own = _budget_ms(_peek(line)) if "timeout_ms" in line.text else None
    return min(own or DEFAULT_TIMEOUT_MS, line.max_timeout_ms)


def _budget_ms(query: dict[str, Any]) -> float | None:
    """Return the query's own budget, or None if that is not valid."""
    given = query.get("timeout_ms", DEFAULT_TIMEOUT_MS)
    return given if type(given) in (int, float) and 0 < given <= MAX_TIMEOUT_MS else None


def _peek(line: Line) -> dict[str, Any]:
    try:
        query = _decoded(line)
    except SymshapeError:
        return {}
    return query if isinstance(query, dict) else {}


def _decoded(line: Line) -> Any:
    text = line.text.removeprefix("\ufeff")  # files that were joined have one on later lines too
    if len(line.text) > MAX_LINE_LENGTH:
        raise LimitError(f"the line has more than {MAX_LINE_LENGTH:,} characters")
    if fault := fault_in(text):
        raise ParseError(f"{_place(text, fault[0])}: {fault[1]}")
    try:
        return _DECODER.decode(text.rstrip())
    except json.JSONDecodeError as error:
        problem = f"{_place(text, error.pos)}: not one JSON value: {error.msg}"
        advice = "" if line.number is None else "; a batch has one query on each line"
        raise ParseError(problem + advice) from None
    except SymshapeError:
        raise
    except (RecursionError, ValueError):
        raise LimitError("the JSON nests too deep or has too long a number") from None


def _place(text: str, at: int) -> str:
    before = text[:at].split("\n")
    column = f"column {len(before[-1]) + 1}"
    return f"line {len(before)}, {column}" if len(before) > 1 else column


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A second `assume` must not silently replace the first."""
    members = dict(pairs)
    if len(members) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InvalidError(f"the key `{repeated[:60]}` is given twice")
    return members


def _no_constant(name: str) -> NoReturn:
    raise ParseError(f"`{name}` is not JSON; leave out an end that is unbounded")


def _finite(text: str) -> float:
    """Refuse a number that would be echoed as `Infinity`."""
    if isinf(value := float(text)):
        raise LimitError(f"the number {text[:60]} is too large")
    return value


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_constant=_no_constant, parse_float=_finite
)


def _encoded(line: Line, op: str | None, result: Answer) -> Reply:
    error = result.get("error")
    if error and line.number is not None:
        error["message"] = f"line {line.number}: {error['message']}"
    try:
        return Reply(json.dumps(result), op, error and error["kind"])
    except (RecursionError, ValueError):
        problem = "the answer nests too deep or has too long a number"
        return _encoded(line, op, error_answer(LimitError.kind, problem))
