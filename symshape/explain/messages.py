"""Find the messages of PyTorch and JAX that hold a claim or a range."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from math import inf

from symshape_solver import End, Interval

from .cleaning import Log
from .scanning import PATH, expression_at

_NO_BOUND = 2**62  # older logs write a number near 2**63 for an open end
_HEADER = 2000  # characters between a marker and its claim
_TRAILER = 8000  # and between a claim and the end of its message


class MessageKind(StrEnum):
    EXPORT = "export_guard"  # it must hold on the range of a `Dim`
    DATA = "data_dependent"  # a branch that PyTorch could not decide
    CONSTANT = "data_dependent_integer"  # a value that it needed as an int
    RUN_TIME = "run_time"  # a check that failed when the program ran
    LOGGED = "logged_guard"
    JAX = "jax"
    BARE = "expression"


@dataclass
class Message:
    kind: MessageKind
    offset: int
    text: str
    cut_short: bool = False
    dims: dict[str, str] = field(default_factory=dict)  # a source, and the `Dim` that it is
    ranges: dict[str, Interval] = field(default_factory=dict)  # of those `Dim`s
    size_like: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)  # a symbol, and the user's code for it


@dataclass
class LogState:
    """This is what the log has said of its symbols so far."""

    ranges: dict[str, Interval] = field(default_factory=dict)
    hints: dict[str, int] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    asserted: list[str] = field(default_factory=list)

    def copy(self) -> "LogState":
        return LogState(dict(self.ranges), dict(self.hints), dict(self.sources), [*self.asserted])


def _loose(phrase: str) -> str:
    """Return a pattern that matches the phrase, wherever its line was wrapped."""
    return r"\s*".join(r"\n?".join(map(re.escape, word)) for word in phrase.split())


_PHRASES = {
    "export": "Not all values of",
    "marked": "You marked",
    "related": "The values of",
    "data": "Could not guard on data-dependent expression",
    "constant": "Could not extract specialized integer from data-dependent expression",
    "failed": "Guard failed:",
    "assertion": "Runtime assertion failed for expression",
    "jax": "Symbolic dimension comparison",
    "symbol": "create_symbol",
    "fresh": "create_env",
}
_END = r"[-+]?\s*(?:\d[\d\n]*|(?:i\n?n\n?t\n?_\n?)?o\n?o|inf)"
_RANGE = (
    rf"(?:\b(?P<name>[a-z]+\d+)\s*[:=]?|\b(?P<other>[^\W\d]\w*)\s*[:=](?=\s*V))\s*"
    rf"(?:(?:V\n?R\s*)?\[|ValueRanges\(\s*lower=)\s*(?P<low>{_END})\s*,\s*(?:upper=)?(?P<high>{_END})\s*[\],)]"
)
_LOGGED = r"^(?P<logged>eval|runtime_assert)(?: \(forcing_spec\))? (?!(?:True|False) )"
MARKERS = re.compile("|".join(f"(?P<{key}>{_loose(text)})" for key, text in _PHRASES.items()))
_EVENTS = re.compile(f"{MARKERS.pattern}|{_LOGGED}|(?P<range>{_RANGE})", re.MULTILINE)
_SATISFY = re.compile(_loose("satisfy the generated guard"))
_UNHINTED = re.compile(_loose("(unhinted:"))
_DIM = r"(?:\d+\*)?\w+(?:[-+]\d+)?"


def messages(log: Log) -> Iterator[tuple[Message, LogState]]:
    """Yield each with the ranges before it, since a guard narrows them and could prove itself."""
    events = list(_EVENTS.finditer(log.text))
    state, found = LogState(), False
    # A dump such as `Range constraints: {...}` may come after the claims that it is about.
    for event in reversed(events):
        log.budget.step("scanning")
        if event["range"] and ":" in event["range"]:
            _note_range(state, event)
    for event in events:
        log.budget.step("reading")
        if event["range"]:
            _note_range(state, event)
        elif event["fresh"]:
            state = LogState()
        elif event["symbol"]:
            _note_symbol(state, _squeezed(log, event.end()))
        elif message := _message(log, event):
            if event["logged"] != "runtime_assert":
                found = True
                yield message, state.copy()
            elif not message.cut_short:
                state.asserted.append(message.text)
    if not found:
        yield from ((message, state) for message in _bare_conditions(log))


def _message(log: Log, event: re.Match[str]) -> Message | None:
    start, at = event.start(), event.end()
    after = _squeezed(log, at)
    if event["export"]:
        return _export_guard(log, start, at)
    if event["marked"]:
        match = re.match(r"(.+?)asdynamicbutyourcodespecializedittobeaconstant\((\d+)\)", after)
        return match and Message(MessageKind.EXPORT, start, f"{match[1]} == {match[2]}")
    if event["related"]:
        return _relation(start, after)
    if event["data"] or event["constant"]:
        kind = MessageKind.DATA if event["data"] else MessageKind.CONSTANT
        return _data_dependent(log, kind, start, at)
    if event["jax"]:
        match = re.match(r"'([^']+)'([<>=!]=?)'([^']+)'isinconclusive", after)
        return match and Message(MessageKind.JAX, start, f"({match[1]}) {match[2]} ({match[3]})")
    text, cut_short = expression_at(log, at)
    if not event["logged"]:
        return Message(MessageKind.RUN_TIME, start, text, cut_short)
    squeezed = "".join(text.split())
    rest = _squeezed(log, at, 2 * len(text) + 100).removeprefix(squeezed)
    return Message(MessageKind.LOGGED, start, text) if rest.startswith("[guardadded]") else None


def _export_guard(log: Log, start: int, at: int) -> Message | None:
    satisfy = _SATISFY.search(log.text, at, at + _HEADER)
    header = _squeezed(log, at, satisfy.start() - at if satisfy else _HEADER)
    if old := re.match(r"(.+?)arevalidbecause(.+?)wasinferredtobeaconstant\((\d+)\)", header):
        return Message(MessageKind.EXPORT, start, f"{old[2]} == {old[3]}")
    match = re.fullmatch(r"(?:(.+?)=)?(.+?)inthespecifiedrange(?:(\d+)<=)?.*?(?:<=(\d+))?", header)
    if satisfy is None or match is None:
        return None
    dim, source, low, high = match.groups()
    message = Message(MessageKind.EXPORT, start, *expression_at(log, satisfy.end()))
    if dim and re.fullmatch(_DIM, dim):
        message.dims[source] = dim
    message.ranges[message.dims.get(source, source)] = (_end(low or "-oo"), _end(high or "oo"))
    return message


def _relation(start: int, after: str) -> Message | None:
    dim = rf"({_DIM})=L\[.+?\]"
    sizes, _, relation = after.partition("mustalwaysbe")
    if relation.startswith("equal"):
        match = re.fullmatch(rf"{dim}and{dim}", sizes)
        return match and Message(MessageKind.EXPORT, start, f"{match[1]} == {match[2]}")
    match = re.match(rf"{dim}relatedtothevaluesof{dim}by.+?=([^.]+)\.", sizes + relation)
    return match and Message(MessageKind.EXPORT, start, f"{match[1]} == {match[3]}")


def _data_dependent(log: Log, kind: MessageKind, start: int, at: int) -> Message:
    """The first spelling has the example's sizes put in, so it may be just `False`."""
    text, cut_short = expression_at(log, at)
    unhinted = _UNHINTED.search(log.text, at, at + 2 * len(text) + 200)
    if unhinted:
        at = unhinted.end()
        text, cut_short = expression_at(log, at)
    after = _squeezed(log, at, 2 * len(text) + 200)
    listed = re.search(r"\(Size-likesymbols:([\w,]+)\)", after.partition("Couldnot")[0])
    size_like = tuple(listed[1].split(",")) if listed else ()
    return Message(kind, start, text, cut_short, size_like=size_like, variables=_variables(log, at))


def _variables(log: Log, at: int) -> dict[str, str]:
    """Read the message's last lines: "derived by replacing `u0` with n or x.shape[0], ..."."""
    following = MARKERS.search(log.text, at, at + _TRAILER)
    trailer = log.text[at : following.start() if following else at + _TRAILER]
    return dict(re.findall(rf"`(\w+)`\swith\s({PATH})(?=,\s|\s(?:or|in)\s)", trailer))


def _bare_conditions(log: Log) -> Iterator[Message]:
    """Yield the lines that are a condition and nothing else, outside a traceback's quoted code."""
    offset, previous, skip_to = 0, "", 0
    for line in log.text.split("\n"):
        log.budget.step("reading")
        if offset >= skip_to and line and not previous.startswith("File "):
            text, cut_short = expression_at(log, offset)
            written = "".join(text.split())
            is_condition = re.search(r"[<>]|[=!]=|\b(?:Eq|Ne|[LG][te]|And|Or|Not)\(", text)
            fills_line = written.startswith("".join(line.split()).rstrip("."))
            if is_condition and fills_line and not cut_short:
                yield Message(MessageKind.BARE, offset, text)
                rest = re.compile(rf"(?:\s*\S){{{len(written)}}}").match(log.text, offset)
                skip_to = rest.end() if rest else offset
        offset, previous = offset + len(line) + 1, line


def _note_range(state: LogState, event: re.Match[str]) -> None:
    if event["other"] or "V" in event["range"] or re.fullmatch(r"[su]\d+", event["name"]):
        state.ranges[event["name"] or event["other"]] = (_end(event["low"]), _end(event["high"]))


def _note_symbol(state: LogState, after: str) -> None:
    if match := re.match(rf"(\w+)=(-?\d+)for({PATH})\[([-\w]+),([-\w]+)\]", after):
        name, hint, source, low, high = match.groups()
        state.ranges[name] = (_end(low), _end(high))
        state.hints[name], state.sources[name] = int(hint[:100]), source


def _squeezed(log: Log, at: int, length: int = _HEADER) -> str:
    return "".join(log.text[at : at + length].split())


def _end(text: str) -> End:
    text = "".join(text.split())
    digits = text.lstrip("-+")
    if digits.isdecimal() and len(digits) < 20 and int(digits) < _NO_BOUND:
        return int(text)
    return -inf if text.startswith("-") else inf
