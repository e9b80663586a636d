"""Find where an expression ends, when prose follows it and its line may be wrapped anywhere."""

import re
from bisect import bisect_left
from typing import NamedTuple

from ..syntax.parser import MAX_LENGTH
from .cleaning import Log

_NAME = r"[^\W\d]\w*"
# An input or one of its sizes: L['args'][0].size()[2], x.shape[-1], x.stride(0), n
PATH = (
    rf"""{_NAME}(?:\[(?:-?\d+|'[^'\n]*'|"[^"\n]*")\]|\.{_NAME}\b(?!\())*"""
    r"(?:\.(?:size|stride)\((?:\)\[-?\d+\]|-?\d+\))|\.storage_offset\(\))?"
)
FUNCTION = rf"(?:(?:math|torch|sympy|triton|T)\.)?{_NAME}(?=\()"
KEYWORD = r"(?:and|or|not|if|else)\b"
NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<prefix>not\b|~)|(?P<infix>{KEYWORD}|\*\*|//|[<>=!]=|[*/%<>&|^])|(?P<sign>[-+])
    |(?P<function>{FUNCTION})|(?P<operand>{NUMBER}|{PATH})|(?P<open>\()|(?P<close>\))|(?P<comma>,))""",
    re.VERBOSE,
)
_WORD_END = re.compile(r"\w+$")
_CONTINUES = re.compile(rf"{KEYWORD}|[*/%<>=!&|^)+,.\[(]|-(?! *[A-Z][a-z]+ [a-z]|-| *solving)")
_KEYWORD = re.compile(KEYWORD)
_ATTACHED = re.compile(r"\.\w+\(|\[")
_MAX_LINES = 2000


class Scanned(NamedTuple):
    text: str
    cut_short: bool  # The log breaks off inside the expression, or goes on in a way not known.
    end: int  # in the log


def expression_at(log: Log, start: int, limit: int) -> Scanned:
    """Return the longest expression that starts here, and ends by the limit."""
    text, joins, shifts = "", [], []  # where each line begins in `text`, and how far on in the log
    line, offset = log.line_at(start), start
    limit = min(limit, start + MAX_LENGTH)
    for number in range(line, line + _MAX_LINES):
        if offset >= limit:
            break
        newline = log.text.find("\n", offset, limit)
        piece = log.text[offset : limit if newline < 0 else newline]
        begins, offset = offset + len(piece) - len(piece.lstrip()), offset + len(piece) + 1
        if not piece.strip():
            continue
        if text:
            end, scanned, complete = _scan(text)
            if len(text) - scanned > 80:  # prose has begun
                break
            finished = complete and end == len(text)
            cut = log.is_full(number - 1)
            if finished and not _CONTINUES.match(piece) and not (cut and _ends_a_word(text, piece)):
                break
            text += " " if _needs_space(text, piece, cut) else ""
        joins.append(len(text))
        shifts.append(begins - len(text))
        text += piece.strip()
    end, scanned, _ = _scan(text)
    # The `x` of `x.numel()` or `x[i]` is not the operand.
    attached = _ATTACHED.match(text, end)
    goes_on = attached is not None and not any(end <= join < attached.end() for join in joins)
    in_log = end + shifts[bisect_left(joins, end) - 1] if end else start
    return Scanned(text[:end].strip(), goes_on or _is_cut_short(text[end:scanned]), in_log)


def split_at_top(text: str, separators: str, *, keep: bool = False) -> list[str]:
    """Split outside brackets. With `keep`, each separator begins the piece after it."""
    pieces, depth, start = [], 0, 0
    for at, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if depth == 0 and character in separators:
            pieces.append(text[start:at])
            start = at if keep else at + 1
    return [*pieces, text[start:]]


def _scan(text: str) -> tuple[int, int, bool]:
    """Return where the longest whole expression ends, where the tokens do, and if both agree."""
    at = end = depth = 0
    wants_operand, previous = True, ""
    while match := _TOKEN.match(text, at):
        kind = str(match.lastgroup)
        if kind in ("prefix", "function", "operand", "open"):
            allowed = wants_operand
        elif kind == "close":
            allowed = depth > 0 and (not wants_operand or previous == "open")
        else:
            allowed = kind == "sign" or (not wants_operand and (kind == "infix" or depth > 0))
        if not allowed:
            break
        depth += (kind == "open") - (kind == "close")
        wants_operand, previous, at = kind not in ("operand", "close"), kind, match.end()
        if not wants_operand and not depth:
            end = at
    return end, at, end == at > 0


def _is_cut_short(rest: str) -> bool:
    """An operator or a bracket is left over, so the part that is whole is not the claim."""
    return bool(rest.strip(" -"))


def _ends_a_word(text: str, piece: str) -> bool:
    """Tell whether the next line starts with the rest of a number or of a name."""
    return bool(
        re.match(r"\d+(?![\d:/-])|\w+(?:[.\[(]\S| *(?:[<>=!]=|[*%<>]|//))|(?:n?d|r) ", piece)
    )


def _needs_space(text: str, piece: str, cut: bool) -> bool:
    """In an expression, one word follows another only beside a keyword."""
    last = _WORD_END.search(text[-40:])
    if last is None or not re.match(r"\w", piece):
        return text.endswith((")", "]")) and bool(_KEYWORD.match(piece))
    if _KEYWORD.fullmatch(last.group()) or _KEYWORD.match(piece):
        return True
    return not cut and bool(re.match(r"[A-Za-z]+ [a-z]", piece)) and _scan(text)[2]
