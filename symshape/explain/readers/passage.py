"""Define what a reader takes, a passage of the log, and what it gives, messages."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from math import inf
from typing import Any, NamedTuple

from symshape_solver import End, Interval

from ..cleaning import Log
from ..scanning import Scanned, expression_at

BREAKS_OFF = "the expression breaks off; paste the whole message"
_UNREADABLE = "this message is cut short, or has a form that is not known"
_NO_BOUND = 2**62  # older logs write a number near 2**63 for an open end
_HEADER = 2000  # characters between a marker and its claim
_QUOTED = 200  # characters shown of a line that cannot be read


class MessageKind(StrEnum):
    EXPORT = "export_guard"  # it must hold on the range of a `Dim`
    DATA = "data_dependent"  # a branch that PyTorch could not decide
    CONSTANT = "data_dependent_integer"  # a value that it needed as an int
    RUN_TIME = "run_time"  # a check that failed when the program ran
    RECOMPILE = "recompile_guard"  # a guard that failed, so that Dynamo compiled again
    GUARD_CHECK = "guard_check"  # a guard that failed where Dynamo could not compile again
    LOGGED = "logged_guard"
    JAX = "jax"
    BARE = "expression"


@dataclass
class Message:
    kind: MessageKind
    offset: int
    text: str
    problem: str | None = None  # why the text is not the whole claim
    is_value: bool = False  # The text is an integer, and the claim is that it is constant.
    dims: dict[str, str] = field(default_factory=dict)  # a source, and the `Dim` that it is
    ranges: dict[str, Interval] = field(default_factory=dict)  # of those `Dim`s
    size_like: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)  # a symbol, and the user's code for it
    facts: tuple[str, ...] = ()  # what the message says that it took to hold
    remedy: str | None = None  # what to do if the claim can fail, where the message shows that
    constraints: tuple[str, ...] = ()  # the claim, as JAX would take it
    opposite_constraints: tuple[str, ...] = ()


class Passage(NamedTuple):
    """Its marker lies from `start` to `at`, and the next message begins at `end`."""

    log: Log
    start: int
    at: int
    end: int

    def squeezed(self, length: int = _HEADER) -> str:
        """Return what follows the marker with no spaces, since a line may be wrapped anywhere."""
        return "".join(self.log.text[self.at : min(self.at + length, self.end)].split())

    def before(self, length: int) -> str:
        """Return what precedes the marker, likewise."""
        return "".join(self.log.text[max(0, self.start - length) : self.start].split())

    def after(self, at: int) -> "Passage":
        return self._replace(at=at)

    def find(self, pattern: re.Pattern[str], length: int = _HEADER) -> re.Match[str] | None:
        return pattern.search(self.log.text, self.at, min(self.at + length, self.end))

    def expression(self) -> Scanned:
        return expression_at(self.log, self.at, self.end)

    def message(self, kind: MessageKind, text: str, **parts: Any) -> Message:
        return Message(kind, self.start, text, **parts)

    def claim(self, kind: MessageKind, **parts: Any) -> Message:
        """Take the expression that follows for the claim."""
        text, cut_short, _ = self.expression()
        if not text:
            return self.unreadable(kind, BREAKS_OFF)
        return self.message(kind, text, problem=BREAKS_OFF if cut_short else None, **parts)

    def unreadable(self, kind: MessageKind, problem: str = _UNREADABLE) -> Message:
        text = self.log.text
        line = text[max(0, self.start - _QUOTED) : self.start].rpartition("\n")[2]
        line += text[self.start : self.start + _QUOTED].partition("\n")[0]
        return self.message(kind, line, problem=problem)


Reader = Callable[[Passage], Iterator[Message]]


def loose(phrase: str) -> str:
    """Return a pattern that matches the phrase, wherever its line was wrapped."""
    return r"\s*".join(r"\n?".join(map(re.escape, word)) for word in phrase.split())


def range_end(text: str) -> End:
    text = "".join(text.split())
    digits = text.lstrip("-+")
    if digits.isdecimal() and len(digits) < 20 and int(digits) < _NO_BOUND:
        return int(text)
    return -inf if text.startswith("-") else inf
