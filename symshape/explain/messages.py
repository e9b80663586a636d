"""Find the messages that hold a claim or a range, and hand each to its reader."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from symshape_solver import Interval

from .cleaning import Log
from .readers import INNER_READERS, READERS
from .readers.dynamo import COMPILE_ID, numbered
from .readers.passage import Message, MessageKind, Passage, loose, range_end
from .scanning import PATH, expression_at

LOST_GUARD = "Cannot create Dim with inconsistent"  # PyTorch crashed while it worded a refusal.


@dataclass
class LogState:
    """This is what the log has said of its symbols so far."""

    ranges: dict[str, Interval] = field(default_factory=dict)
    hints: dict[str, int] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    asserted: list[str] = field(default_factory=list)

    def copy(self) -> "LogState":
        return LogState(dict(self.ranges), dict(self.hints), dict(self.sources), [*self.asserted])


_READERS = {f"reader{at}": reader for at, reader in enumerate((READERS | INNER_READERS).values())}
_INNER = {"range", *list(_READERS)[len(READERS) :]}
_PHRASES = {
    **dict(zip(_READERS, READERS | INNER_READERS, strict=True)),
    "symbol": "create_symbol",
    "fresh": "create_env",
    "added": "[guard added]",
    "lost": LOST_GUARD,
}
_READERS["numbered"] = numbered


def _any_phrase() -> str:
    """Grouped by their first letter, the phrases cost the search little more than one would."""
    by_letter: dict[str, list[str]] = {}
    for key, phrase in _PHRASES.items():
        rest = loose(phrase).removeprefix(first := re.escape(phrase[0]))
        by_letter.setdefault(first, []).append(f"{rest}(?P<{key}>)")
    return "|".join(f"{first}(?:{'|'.join(rests)})" for first, rests in by_letter.items())


_END = r"[-+]?\s*(?:\d[\d\n]*|(?:i\n?n\n?t\n?_\n?)?o\n?o|inf)"
_RANGE = (
    rf"(?:\b(?P<name>[a-z]+\d+)\s*[:=]?|\b(?P<other>[^\W\d]\w*)\s*[:=](?=\s*V))\s*"
    rf"(?:(?:V\n?R\s*)?\[|ValueRanges\(\s*lower=)\s*(?P<low>{_END})\s*,\s*(?:upper=)?(?P<high>{_END})\s*[\],)]"
)
_LOGGED = r"^(?P<logged>eval|runtime_assert)(?: \(forcing_spec\))? "
MARKERS = re.compile(f"{_any_phrase()}|{COMPILE_ID}(?P<numbered>)", re.MULTILINE)
_EVENTS = re.compile(f"{MARKERS.pattern}|{_LOGGED}|(?P<range>{_RANGE})", re.MULTILINE)
_OPEN_FORMAT = re.compile(r"""(?<![\w'"])f["'][^"';\n]*\Z""")
_PLACEHOLDER = re.compile(r" *\[?(?:%s|\{\})")
_CONDITION = re.compile(r"[<>≤≥≠]|[=!]=|\b(?:Eq|Ne|[LG][te]|And|Or|Not)\(")


def messages(log: Log) -> Iterator[tuple[Message, LogState]]:
    """Yield each with the ranges before it, since a guard narrows them and could prove itself."""
    events = _passages(log)
    state, found, logged_until, lost = LogState(), False, -1, None
    # A dump such as `Range constraints: {...}` may come after the claims that it is about.
    for event, _ in reversed(events):
        if event["range"] and ":" in event["range"]:
            log.budget.step("scanning")
            _note_range(state, event)
    for event, passage in events:
        log.budget.step("reading")
        read: list[Message] = []
        match event.lastgroup:
            case "range":
                _note_range(state, event)
            case "fresh":
                state = LogState()
            case "symbol":
                _note_symbol(state, passage.squeezed())
            case "lost":
                lost = passage
            case "logged":
                text, cut_short, end = passage.expression()
                is_whole = bool(text) and not cut_short
                if event["logged"] == "runtime_assert":
                    state.asserted += [text] if is_whole else []
                    logged_until = passage.end
                elif is_whole and _is_added(passage.after(end)):
                    logged_until = passage.end
                    if text not in ("True", "False"):
                        read.append(passage.message(MessageKind.LOGGED, text))
            case "added":
                if passage.start != logged_until:
                    read.append(passage.unreadable(MessageKind.LOGGED))
            case key:
                read += _READERS[str(key)](passage)
        for message in read:
            found = True
            yield message, state.copy()
    if not found:
        yield from ((message, state) for message in _bare_conditions(log))
    elif lost:
        problem = "PyTorch crashed while it worded a refusal, and that guard is lost"
        yield lost.unreadable(MessageKind.EXPORT, problem), state


def _passages(log: Log) -> list[tuple[re.Match[str], Passage]]:
    """A passage ends where the next begins, so that one that is cut short borrows nothing."""
    events = []
    for event in _EVENTS.finditer(log.text):
        log.budget.step("scanning")
        if not _is_source_code(log.text, event):
            events.append(event)
    passages, end = [], len(log.text)
    for event in reversed(events):
        passages.append((event, Passage(log, event.start(), event.end(), end)))
        end = end if event.lastgroup in _INNER else event.start()
    return passages[::-1]


def _is_source_code(text: str, event: re.Match[str]) -> bool:
    """A traceback quotes the line that words the message, with its fields not yet filled in."""
    before = text[max(0, event.start() - 100) : event.start()]
    return bool(_OPEN_FORMAT.search(before) or _PLACEHOLDER.match(text, event.end()))


def _is_added(rest: Passage) -> bool:
    tag = MARKERS.match(rest.log.text, rest.end)
    return not rest.squeezed() and tag is not None and tag.lastgroup == "added"


def _bare_conditions(log: Log) -> Iterator[Message]:
    """Yield the lines that begin as a condition, outside a traceback's quoted code."""
    offset, previous, skip_to = 0, "", 0
    for line in log.text.split("\n"):
        log.budget.step("reading")
        written = line.partition("#")[0].strip()
        if offset >= skip_to and written and not previous.startswith("File "):
            text, cut_short, end = expression_at(log, offset, len(log.text))
            rest = log.text[end : offset + len(written)].strip(" .")
            if _CONDITION.search(text) and not (rest or cut_short):
                yield Message(MessageKind.BARE, offset, text)
                skip_to = end
            elif _is_botched(written, text, rest):
                problem = "this line is not a whole condition"
                yield Message(MessageKind.BARE, offset, written[:200], problem)
        offset, previous = offset + len(line) + 1, line


def _is_botched(line: str, start: str, rest: str) -> bool:
    """Tell whether the line was meant for a condition, though only its `start` is an expression."""
    if re.match(r"=(?!=)", rest):  # `n % 2 = 0` is one, and `n = 8` is not.
        return not re.fullmatch(PATH, start)
    is_prose = _CONDITION.search(start) is None and re.match(r"\w|:|$", rest)
    return bool(_CONDITION.search(line) and re.match(r"[-~(]*\w", line) and not is_prose)


def _note_range(state: LogState, event: re.Match[str]) -> None:
    if event["other"] or "V" in event["range"] or re.fullmatch(r"[su]\d+", event["name"]):
        span = range_end(event["low"]), range_end(event["high"])
        state.ranges[event["name"] or event["other"]] = span


def _note_symbol(state: LogState, after: str) -> None:
    if match := re.match(rf"(\w+)=(-?\d+)for({PATH})\[([-\w]+),([-\w]+)\]", after):
        name, hint, source, low, high = match.groups()
        state.ranges[name] = (range_end(low), range_end(high))
        state.hints[name], state.sources[name] = int(hint[:100]), source
