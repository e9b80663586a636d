"""Find where an expression ends, when prose follows it and its line may be wrapped anywhere."""

import re

from ..syntax.parser import MAX_LENGTH
from .cleaning import Log

_NAME = r"[^\W\d]\w*"
# An input or one of its sizes: L['args'][0].size()[2], x.shape[-1], x.stride(0), n
PATH = (
    rf"""{_NAME}(?:\[(?:-?\d+|'[^'\n]*'|"[^"\n]*")\]|\.{_NAME}\b(?!\())*"""
    r"(?:\.(?:size|stride)\((?:\)\[-?\d+\]|-?\d+\))|\.storage_offset\(\))?"
)
FUNCTION = rf"(?:(?:math|torch|sympy)\.)?{_NAME}(?=\()"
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
_MAX_LINES = 2000


def expression_at(log: Log, start: int) -> tuple[str, bool]:
    """Return the longest expression that starts here, and whether the text broke off inside it."""
    text = ""
    line = log.line_at(start)
    lines = log.text[start : start + MAX_LENGTH].split("\n", _MAX_LINES)[:_MAX_LINES]
    for number, piece in enumerate(lines, line):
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
        text += piece.strip()
    end, scanned, _ = _scan(text)
    return text[:end].strip(), _is_cut_short(text[end:scanned])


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
