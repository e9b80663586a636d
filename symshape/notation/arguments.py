"""Read the brief forms of symbols, such as `m,n=1..`, and of views, such as `n, d : d, 1`."""

import re
from collections.abc import Iterable
from typing import Any

from ..errors import InvalidError
from ..syntax.lists import items

_INTEGER = r"[-+]?[0-9]{1,4000}"
# `explain` takes a message's own names, such as `L['x'].size()[0]` and `len(xs)`.
_PATH = r"""\*?[^\W\d]\w*(?:\.[^\W\d]\w*(?:\(-?\d*\))?|\[(?:-?\d+|'[^',]*'|"[^",]*")\])*"""
_NAME = rf"(?:len\({_PATH}\)|{_PATH})"
_DECLARATION = re.compile(
    rf"""(?P<names> {_NAME} (?: ,{_NAME} )* )
    (?: >= (?P<least>{_INTEGER})
      | = (?P<only>{_INTEGER})
      | = (?P<min>{_INTEGER})? (?P<dots>\.\.) (?P<max>{_INTEGER})? )?
    (?: @ (?P<hint>{_INTEGER}) )?""",
    re.VERBOSE,
)
_SPACED = re.compile(r" ?([,@]|>=|(?<!<)=) ?| ?(\.\.)(?: (?=[-+\d]))?")
_ONE_OF_SEVERAL = re.compile(rf"({_DECLARATION.pattern}) (?: [\s,;]+ | $ ) | .+", re.VERBOSE)


def symbols(declarations: Iterable[str]) -> dict[str, dict[str, int]]:
    declared: dict[str, dict[str, int]] = {}
    for text in declarations:
        match = _DECLARATION.fullmatch(_tightened(text))
        if match is None:
            raise InvalidError(
                f"cannot read the symbol `{text[:80]}`; write n (at least 0), n=1.., n=1..64, "
                "n=.. (any integer) or m,n=1.., and add @8 for a hint"
            )
        low = match["min"] if match["dots"] else match["least"] or match["only"] or "0"
        parts = {"min": low, "max": match["max"] or match["only"], "hint": match["hint"]}
        for name in match["names"].split(","):
            if name in declared:
                raise InvalidError(f"`{name}` is declared twice")
            declared[name] = {key: int(value) for key, value in parts.items() if value}
    return declared


def split_declarations(text: str) -> list[str]:
    """Split `a=1.. b, c=..; d` into three. From the first that is wrong, the rest stays whole."""
    return [match[1] or match[0] for match in _ONE_OF_SEVERAL.finditer(_tightened(text))]


def _tightened(text: str) -> str:
    """Drop the spaces inside a declaration, and keep those between two."""
    return _SPACED.sub(r"\1\2", " ".join(text.split()))


def view(text: str) -> dict[str, Any]:
    """Read `sizes : strides`, or `sizes : strides : offset`."""
    parts = text.split(":")
    if len(parts) not in (2, 3):
        raise InvalidError(
            f"cannot read the view `{text[:80]}`; write `sizes : strides` or "
            "`sizes : strides : offset`, as in `n, d : 3*d, 1 : d`"
        )
    sizes, strides, offset = [*parts, "0"][:3]
    return {"sizes": items(sizes), "strides": items(strides), "offset": offset.strip() or "0"}
