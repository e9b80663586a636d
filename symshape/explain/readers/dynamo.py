"""Read the guards that Dynamo reports: why it compiled again, or which check failed.

A reason is a guard as Python with a comment, or a sentence about a tensor. Each has its compile id,
and a verbose log joins several with `; `:

    - 0/1: (x.size()[0] % 6) == 0  # if n % 6 == 0:  # mix.py:3 in blend; 2 <= y.size()[0]  # ...
    - 0/0: tensor 'x' size mismatch at index 0. expected 6, actual 7
"""

import re
from collections.abc import Iterator
from functools import partial

from ..names import as_code, in_program
from ..scanning import PATH
from .passage import BREAKS_OFF, Message, MessageKind, Passage, Reader, loose

_RECOMPILE, _CHECK = MessageKind.RECOMPILE, MessageKind.GUARD_CHECK
_NOT_ABOUT_SIZES = "this guard is not about sizes or integers, or has a form that is not known"
_MAX_LIST = 200_000  # characters
_MAX_HEADING = 4000
_MAX_WRAPS = 8  # lines that a terminal may make of one reason

_ID = r"(?:!\d+/)?\d[\d\n]{0,8}/\n?\d[\d\n]{0,8}(?:_\d+)?:(?=\s)"
COMPILE_ID = rf"(?:(?<!\S)-\s|^){_ID}"
_LISTED = re.compile(COMPILE_ID, re.MULTILINE)
_LEAD = re.compile(rf"(?:\n?\(\n?s\n?\)\n?:|s?\n?:)?[ \t]*(?:(?:{_ID}|None:|!\d+:)\s*)?")
_TRIGGERED, _LAST = "triggered by the following guard failure", "last reason:"
_REASONS = re.compile(f"{loose(_TRIGGERED)}|{loose(_LAST)}")
_STACK = re.compile(loose("User stack trace:"))
_BULLET = re.compile(r"(?:\n| ; ) *- ")
_BLANK = re.compile(r"(?:\s|;|guard \d+ failures:)*")
_GUARD_END = re.compile(r"""\s*(?:#|;|\(HINT)|["',.)\]} ]*$|["'][,\]]""", re.MULTILINE)
_COMMENT_END = re.compile(r"(?::\d+ in \S+|<unknown>|\s\(.*\))$")
_COMPARES = re.compile(r"[<>]|[=!]=")
_NO_INTEGER = re.compile(r"\b(?:True|False|None|nan)\b|[=!]= *-?(?:\d+\.\d+|\d+e[-+]\d+|inf)")
_MISMATCH = re.compile("|".join(loose(f"{p} mismatch") for p in ("' size", "' stride", "' rank")))

# Dynamo's comment names the cause, where that is no branch in the user's code.
_REMEDIES = {
    "ducksizing": "the two were equal by chance when they were traced: set "
    "torch.fx.experimental._config.use_duck_shape = False",
    "0/1specialization": "PyTorch compiles sizes 0 and 1 apart: accept that, or call "
    "torch._dynamo.decorators.mark_unbacked(tensor, dim)",
    "allow_unspec_int_on_nn_module": "a module's integers are constants: make it a tensor, or set "
    "torch._dynamo.config.allow_unspec_int_on_nn_module = True",
}


def _failures(kind: MessageKind, passage: Passage) -> Iterator[Message]:
    """Read the reason after the marker, and the list below it, whose items once had no id."""
    text = passage.log.text
    lead = _LEAD.match(text, passage.at, passage.end)
    passage = passage.after(lead.end() if lead else passage.at)
    if stack := passage.find(_STACK, _MAX_LIST):
        passage = passage._replace(end=stack.start())
    blank = _BLANK.match(text, passage.at, passage.end)
    first = blank.end() if blank else passage.at
    if first == passage.end:
        if not _LISTED.match(text, first):
            yield passage.unreadable(kind, BREAKS_OFF)
        return
    has_ids = not text.startswith("- ", first)
    item: Passage | None = passage._replace(start=first, at=first if has_ids else first + 2)
    while item:
        passage.log.budget.step("reading")
        # Without ids, a `-` that starts a line is the next item and not a wrapped subtraction.
        bullet = (item.after(item.expression().end) if has_ids else item).find(_BULLET, _MAX_LIST)
        own = item._replace(end=bullet.start()) if bullet else item
        yield from _joined_reasons(kind, own)
        is_near = bullet and text.count("\n", own.at, own.end) < _MAX_WRAPS
        is_item = bullet and is_near and bullet.end() < passage.end
        item = passage._replace(start=bullet.end(), at=bullet.end()) if bullet and is_item else None


def _joined_reasons(kind: MessageKind, item: Passage) -> Iterator[Message]:
    """A comment may have a `;` of its own, and so may whatever the log prints next."""
    log, at, previous = item.log, item.at, None
    lines = log.text[at : min(item.end, at + _MAX_LIST)].split("\n", _MAX_WRAPS)[:_MAX_WRAPS]
    for piece in re.split(r";(?=\s)", "\n".join(lines)):
        log.budget.step("reading")
        start = at + len(piece) - len(piece.lstrip())
        part = item._replace(start=start, at=start)
        if previous is None:
            yield from _reason(kind, part, piece)
        elif piece.strip():
            is_finished = "#" not in previous or _COMMENT_END.search(previous[-400:])
            is_joined = at <= item.at + len(lines[0]) and not previous.endswith(" ")
            if (is_finished and is_joined) or _is_guard(part):
                yield from _reason(kind, part, piece)
            else:
                piece, at = f"{previous[-400:]};{piece}", at - len(previous[-400:]) - 1
        previous, at = piece, at + len(piece) + 1


def _is_guard(passage: Passage) -> bool:
    text, cut_short, end = passage.expression()
    is_whole = not cut_short and _GUARD_END.match(passage.log.text, end, passage.end)
    return bool(is_whole and _COMPARES.search(text) and not _NO_INTEGER.search(text))


def _reason(kind: MessageKind, passage: Passage, written: str) -> Iterator[Message]:
    guard = written.partition("#")[0]
    if _is_guard(passage):
        comment = "".join(written.split())
        remedy = next((remedy for cause, remedy in _REMEDIES.items() if cause in comment), None)
        yield passage.claim(kind, remedy=remedy)
    elif not _MISMATCH.search(guard):  # That has a marker of its own.
        shown = guard.strip().partition("\n")[0].strip()[:200]
        is_cut = passage.expression().cut_short and re.search(r"\.(size|stride)\(", guard)
        yield passage.message(kind, shown, problem=BREAKS_OFF if is_cut else _NOT_ABOUT_SIZES)


def numbered(passage: Passage) -> Iterator[Message]:
    """With no `-` before it, `3/10:` may as well count a training loop's epochs."""
    text = passage.log.text
    for message in _failures(_RECOMPILE, passage):
        is_known = text[passage.start] == "-" or re.search(r"\.(size|stride)\(", message.text)
        if is_known or not message.problem:
            yield message


def _heading(passage: Passage) -> Iterator[Message]:
    """Its reasons have markers of their own, which other ranks' lines may push further down."""
    if not _REASONS.search(passage.log.text, passage.at, passage.at + _MAX_HEADING):
        yield passage.unreadable(_RECOMPILE, "the reason for this recompile is missing")


def _quoted_failures(passage: Passage) -> Iterator[Message]:
    """These are the strings of a list, `verbose_code_parts=[...]`."""
    text = passage.log.text[passage.at : min(passage.end, passage.at + _MAX_LIST)]
    listed = re.search(r"""=\[["'](.*)""", text)
    if listed is None:
        yield passage.unreadable(_CHECK)
        return
    start = passage.at + listed.start(1)
    for item in re.split(r"""["'], ["']""", listed[1]):
        passage.log.budget.step("reading")
        yield from _reason(_CHECK, Passage(passage.log, start, start, start + len(item)), item)
        start += len(item) + len("', '")


def _installed(passage: Passage) -> Iterator[Message]:
    """`TORCH_LOGS=guards` lists these among all the others, which are no claims."""
    if _is_guard(passage):
        yield passage.claim(MessageKind.LOGGED)
    elif re.match(r"[^#]*\.(size|stride)\(", passage.squeezed()):
        yield passage.unreadable(MessageKind.LOGGED)


def _mismatch(part: str, passage: Passage) -> Iterator[Message]:
    tensor = re.search(rf"tensor'({PATH})$", passage.before(1000))
    after = passage.squeezed()
    index = r"()" if part == "rank" else r"atindex(\d+)"
    found = re.match(rf"{index}\.expected(\d+),actual(\d+)(\.Guardfailedonaparameter)?", after)
    if tensor is None or found is None:
        yield passage.unreadable(_RECOMPILE)
        return
    path, (axis, expected, _, is_parameter) = as_code(tensor[1]), found.groups()
    name = in_program(path)
    if part == "rank":
        size, remedy = f"{path}.ndim", f"each rank is compiled apart: give {name} one rank"
    elif part == "stride":
        size = f"{path}.stride()[{axis}]"
        remedy = f"each layout is compiled apart: pass {name}.contiguous(), or let its sizes vary"
    else:
        size = f"{path}.size()[{axis}]"
        remedy = "this size was compiled as a constant: " + (
            "set torch._dynamo.config.force_parameter_static_shapes = False"
            if is_parameter
            else f"call torch._dynamo.mark_dynamic({name}, {axis}), or compile with dynamic=True"
        )
    yield passage.message(_RECOMPILE, f"{size} == {expected}", remedy=remedy)


READERS: dict[str, Reader] = {
    "Recompiling function": _heading,
    "torch._dynamo hit config.": _heading,
    _TRIGGERED: partial(_failures, _RECOMPILE),
    _LAST: partial(_failures, _RECOMPILE),
    "Guard check failed:": partial(_failures, _CHECK),
    "Guard fail reason:": partial(_failures, _CHECK),
    "GuardManager check failed": _quoted_failures,
    "LAMBDA_GUARD:": _installed,
    "SYMBOLIC_SHAPE_GUARD:": _installed,
}
INNER_READERS: dict[str, Reader] = {
    f"' {part} mismatch": partial(_mismatch, part) for part in ("size", "stride", "rank")
}
