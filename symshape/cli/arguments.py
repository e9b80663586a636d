"""The brief forms in which the command takes symbols and views."""

import re
from collections.abc import Iterable
from typing import Any

from ..errors import InvalidError

_INTEGER = r"[-+]?[0-9]{1,400}"
_DECLARATION = re.compile(
    rf"""(?P<names> [^\W\d]\w* (?: ,[^\W\d]\w* )* )
    (?: >= (?P<least>{_INTEGER})
      | = (?P<only>{_INTEGER})
      | = (?P<min>{_INTEGER})? (?P<dots>\.\.) (?P<max>{_INTEGER})? )?
    (?: @ (?P<hint>{_INTEGER}) )?""",
    re.VERBOSE,
)


def symbols(declarations: Iterable[str]) -> dict[str, dict[str, int]]:
    declared: dict[str, dict[str, int]] = {}
    for text in declarations:
        match = _DECLARATION.fullmatch(re.sub(r"\s*([,=@]|>=|\.\.)\s*", r"\1", text.strip()))
        if match is None:
            raise InvalidError(
                f"cannot read the symbol `{text}`; write n (at least 0), n=1.., n=1..64, "
                "n=.. (any integer) or m,n=1.., and add @8 for a hint"
            )
        low = match["min"] if match["dots"] else match["least"] or match["only"] or "0"
        parts = {"min": low, "max": match["max"] or match["only"], "hint": match["hint"]}
        for name in match["names"].split(","):
            if name in declared:
                raise InvalidError(f"`{name}` is declared twice")
            declared[name] = {key: int(value) for key, value in parts.items() if value}
    return declared


def view(text: str) -> dict[str, Any]:
    """`sizes : strides`, or `sizes : strides : offset`."""
    parts = text.split(":")
    if len(parts) not in (2, 3):
        raise InvalidError(
            f"cannot read the view `{text}`; write `sizes : strides` or "
            "`sizes : strides : offset`, as in `n, d : 3*d, 1 : d`"
        )
    sizes, strides, offset = [*parts, "0"][:3]
    return {"sizes": _items(sizes), "strides": _items(strides), "offset": offset.strip()}


def _items(text: str) -> list[str]:
    """Split a list, in brackets or not, at its own commas."""
    text = text.strip()
    items, start, depth, closings = [], 0, 0, 0
    for at, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        closings += depth == 0
        if character == "," and depth == 0:
            items.append(text[start:at].strip())
            start = at + 1
    if closings == 1 and text[:1] + text[-1:] in ("()", "[]"):
        return _items(text[1:-1])
    return [*items, text[start:].strip()] if text[start:].strip() else items
