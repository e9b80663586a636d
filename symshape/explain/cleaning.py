"""Strip a log of its colour codes and line prefixes. Lines keep their numbers."""

import re
from bisect import bisect_right
from itertools import accumulate, takewhile

from symshape_solver import Budget

from ..errors import LimitError
from ..syntax.text import check_text

MAX_CHARACTERS = 8_000_000
_MIN_WIDTH = 30
# Cleaning and scanning cannot be stopped. They go at this rate, and a line costs this much more.
_CHARACTERS_A_MS, _CHARACTERS_A_LINE = 2500, 10

# Colours, as a terminal gets them and as a file viewer or JSON shows them; links; byte order marks.
_COLOUR = re.compile(
    r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|\u241b)\[[0-9;?]*[A-Za-z]|\x1b\][^\a\x1b\n]*(?:\a|\x1b\\)|\ufeff"
)
_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_LEVEL = r"(?:DEBUG|INFO|WARN|WARNING|ERROR|CRITICAL)"
_PREFIX = re.compile(
    rf"""(?:[ \t]*(?:
        [VDIWEFC]\d{{4}}\ {_TIME}\ +\d+\ \S+:\d+\]  # glog, as PyTorch writes it
      | (?:\d{{4}}-)?\d\d-\d\d[T\ ]{_TIME}(?:Z|[-+]\d\d:?\d\d)?(?:\ -\ [\w.]+\ -|\ [-|](?=\ ))?
      | {_LEVEL}(?::[\w.]+:|:|\ +[-|](?=\ )|(?=\ ))
      | \[(?:[a-z]+\d+|\d+/\d+(?:_\d+)?|{_LEVEL}|\d{{4}}-[^\]]*|{_TIME}|__\w+|\S+\.py:\d+)\]:?
      | \([\w.\ -]+\ pid=\d+[^)]*\)  # Ray and vLLM
      | \#\d+\ \d+\.\d+  # docker build
      | [a-z][\w.-]*\ +\|(?=\ )  # docker compose
      | E(?=\ {{3}})  # pytest
      | [│┃]
    ))*[ \t]*""",
    re.VERBOSE,
)
_BREAK = re.compile(r"\r\n?|\n")


class Log:
    def __init__(self, pasted: str, markers: re.Pattern[str], budget: Budget) -> None:
        """`markers` finds the messages, which are not to be taken for a prefix."""
        if len(pasted) > MAX_CHARACTERS:
            raise LimitError(f"the text has more than {MAX_CHARACTERS:,} characters")
        budget.afford((len(pasted) + _CHARACTERS_A_LINE * pasted.count("\n")) / _CHARACTERS_A_MS)
        check_text(pasted, "text")
        self.budget = budget
        raw = _BREAK.split(_COLOUR.sub("", pasted).replace("\xa0", " "))
        lines = [_PREFIX.sub("", line, count=1).rstrip(" \t│┃") for line in raw]
        shared = _shared_prefix(lines, markers)
        lines = [_unescaped(line[shared:].strip()) for line in lines]
        self.text = "\n".join(lines)
        self._starts = [0, *accumulate(len(line) + 1 for line in lines)]
        self._widths = [len(line.rstrip()) for line in raw]
        self._wrapped_at = _wrap_width(self._widths)

    def line_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def is_full(self, line: int) -> bool:
        """Tell whether a terminal may have cut this line in the middle of a word."""
        return self._widths[line - 1] == self._wrapped_at


def _shared_prefix(lines: list[str], markers: re.Pattern[str]) -> int:
    """Measure what an unknown logger or a quotation puts on every line, but for its digits."""
    shapes = [re.sub(r"\d", "0", line[:200]) + " " for line in lines if line]
    if len(shapes) < 2:
        return 0
    columns = zip(min(shapes), max(shapes), strict=False)  # no two others differ sooner
    common = "".join(first for first, _ in takewhile(lambda pair: pair[0] == pair[1], columns))
    marker = markers.search(shapes[0])
    match = re.match(r"(?:.*[\]:|]|[> ]*>) ", common[: marker.start() if marker else None])
    return match.end() if match and not re.search(r"\.size|\.shape|L\[|VR|\(", match.group()) else 0


def _unescaped(line: str) -> str:
    """Unescape a message inside a JSON log or a `repr`. Its own line breaks end an expression."""
    return line.replace("\\n", " ; ").replace("\\'", "'").replace('\\"', '"')


def _wrap_width(widths: list[int]) -> int | None:
    """Return the longest line's width, if others have it too or if terminals come in it."""
    widest = max(widths)
    is_likely = widths.count(widest) > 1 or widest % 10 == 0
    return widest if widest >= _MIN_WIDTH and is_likely else None
