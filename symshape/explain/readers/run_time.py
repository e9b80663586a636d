"""Read the checks that fail when an exported or compiled program runs."""

import re
from collections.abc import Iterator

from .passage import BREAKS_OFF, Message, MessageKind, Passage, Reader

_RUN_TIME = MessageKind.RUN_TIME
_OPERATORS = {"equalto": "==", ">=": ">=", "<=": "<="}
# This is how SymPy's text begins, if it has a symbol of PyTorch's: `Eq(Mod(u0, 5), 0)`, `9 < 2*s3`.
_OPENING, _SYMBOL = r"(?:[-+*/~(),.\d]|(?:[A-Z]\w*|floor|ceiling)\()*", r"z?[su]f?\d+"
_SYMPY = re.compile(
    rf"{_OPENING}(?:{_SYMBOL}(?:[-+*/%,)<>=]|$)|[<>]=?{_OPENING}{_SYMBOL})|(?:Eq|Ne)\("
)
_ASSERTED = re.compile(r"[<>]|(?:Eq|Ne)\(")


def _check(passage: Passage) -> Iterator[Message]:
    yield passage.claim(_RUN_TIME)


def _inductor_assertion(passage: Passage) -> Iterator[Message]:
    """Inductor's error is the bare condition."""
    if _SYMPY.match(passage.squeezed(200)):
        message = passage.claim(_RUN_TIME)
        if message.problem or _ASSERTED.search(message.text):
            yield message


def _expected(passage: Passage) -> Iterator[Message]:
    """AOTInductor words it `Expected u0 >= 4 but received 3`, perhaps with `to be True`."""
    after = passage.squeezed()
    if after.startswith("input"):
        yield from _input(passage, after.removeprefix("input"))
    elif _SYMPY.match(after):
        whole = passage.squeezed(2 * len(passage.expression().text) + 200)
        # Only these words show where the condition ends, if a wrapped line has run into them.
        if match := re.match(r"([^;]*?)(?:tobeTrue)?butreceived", whole):
            text = re.sub(r"(?<=[\w)])([-+&|]|[<>]=?)", r" \1 ", match[1]).replace(",", ", ")
            yield passage.message(_RUN_TIME, text)
        else:
            yield passage.unreadable(_RUN_TIME, BREAKS_OFF)


def _input(passage: Passage, after: str) -> Iterator[Message]:
    """An exported module without `Guard failed` calls its positional inputs `*args`."""
    size, _, demand = after.partition("tobe")
    is_bounded = size.startswith("at") and demand.startswith(tuple(_OPERATORS))
    if not demand.startswith("oftheform"):  # That wording has no `at`, and a name may start so.
        size = size.removeprefix("at")
    size = size.removeprefix("*")
    if not (is_bounded or re.match(r"[^,:]*(?:\.shape\[|\.size\()|args\[\d+\]", size[:300])):
        return  # Many operators begin an error with these words.
    if match := re.match(r"(equalto|>=|<=)(-?[\w*+-]+),(?:butgot-?\d|where)", demand):
        yield passage.message(_RUN_TIME, f"{size} {_OPERATORS[match[1]]} {match[2]}")
    elif match := re.match(r"oftheform(\d+)\*\w+([-+]\d+)?,where", demand):
        scale, shift = match[1], match[2] or "0"
        claim = f"({size.partition('=')[0]} - ({shift})) % {scale} == 0"
        yield passage.message(_RUN_TIME, claim if match[2] else claim.replace(" - (0)", ""))
    else:
        yield passage.unreadable(_RUN_TIME)


def _input_handle(passage: Passage) -> Iterator[Message]:
    """AOTInductor makes these checks under `AOTI_RUNTIME_CHECK_INPUTS=1`."""
    handle = re.match(r"(\d+)\]:", after := passage.squeezed(300))
    if handle is None:
        return  # This is its generated source.
    pattern = (
        r"(?:unmatched(dim|stride)value|dimvalueistoo(?:small|large))at(\d+),"
        r"expected(?::|(?:it)?tobe([<>]=))(-?\d+),butgot"
    )
    if match := re.match(pattern, after[handle.end() :]):
        part, axis, operator, bound = match.groups()
        size = f"input_handles[{handle[1]}].{'stride' if part == 'stride' else 'size'}()[{axis}]"
        yield passage.message(_RUN_TIME, f"{size} {operator or '=='} {bound}")
    else:
        yield passage.unreadable(_RUN_TIME)


def _size_and_stride(passage: Passage) -> Iterator[Message]:
    """Inductor's `assert_size_stride` prints `expected size 3==4, stride 1==1 at dim=0`."""
    if not re.match(r"\d+==", after := passage.squeezed(200)):
        return
    match = re.match(r"(\d+)==(\d+),stride(\d+)==(\d+)atdim=(\d+)", after)
    if match is None:
        yield passage.unreadable(_RUN_TIME)
        return
    part, wanted = ("size", match[2]) if match[1] != match[2] else ("stride", match[4])
    remedy = (
        "Inductor compiled for another layout than it got: if a custom operator made this tensor, "
        "test its fake kernel with torch.library.opcheck"
    )
    yield passage.message(_RUN_TIME, f"tensor.{part}()[{match[5]}] == {wanted}", remedy=remedy)


READERS: dict[str, Reader] = {
    "Guard failed:": _check,
    "Runtime assertion failed for expression": _check,
    "input_handles[": _input_handle,
}
INNER_READERS: dict[str, Reader] = {
    "Expected": _expected,
    "RuntimeError:": _inductor_assertion,
    "expected size": _size_and_stride,
}
