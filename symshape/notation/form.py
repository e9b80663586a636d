"""Read the playground's form: a query in which some keys still hold the text that was typed."""

import re
from collections.abc import Callable
from contextlib import suppress
from math import isfinite
from typing import Any

from ..errors import InvalidError, ParseError, SymshapeError
from ..syntax.lists import items
from ..syntax.places import blamed, in_field
from .arguments import split_declarations, symbols, view

_LITERALS = {"True": True, "False": False, "None": None}
_INTEGER = re.compile(r"-?[0-9]{1,4000}")
_FLOAT = re.compile(r"-?[0-9]+(?=[.e])(\.[0-9]+)?(e[-+]?[0-9]+)?", re.IGNORECASE)
_CLAUSES = (
    "`values 0..n - 1`, `unique`, `sorted`, `unique rows`, `where x[i] < x[i + 1]`, `dtype int32`"
    " or `storage NAME`"
)
# What to write in each field that must not be empty. An empty list of sizes would be a scalar's.
_REQUIRED = {
    "claim": "write a condition, such as `n % 8 == 0`",
    "expr": "write an expression, such as `(n + 7)//8`",
    "sizes": "write a size and a stride for each dimension, or `()` for a scalar",
    "strides": "write a stride for each size, or `()` for a scalar",
    "guards": "write a condition on each line",
    "source": "paste a kernel",
    "text": "paste an error or a log",
}


def query_of_form(form: dict[str, Any]) -> dict[str, Any]:
    """A field such as `a.sizes` fills a key of the view `a`. An error starts with its field."""
    _refuse_empty_fields(form)
    query: dict[str, Any] = {}
    views: dict[str, dict[str, Any]] = {}
    for field, value in form.items():
        owner, _, key = field.rpartition(".")
        try:
            if key in _READERS and isinstance(value, str):
                value = _READERS[key](value)
        except InvalidError as error:
            raise in_field(ParseError(str(error)), field) from None
        (views.setdefault(owner, {}) if owner else query)[key] = value
    if query.get("kernel") == "" and isinstance(source := query.get("source"), str):
        with suppress(SymshapeError):  # The query reports it, with its place.
            query |= _last_kernel(source)
    return query | views


def _refuse_empty_fields(form: dict[str, Any]) -> None:
    blank = (field for field, value in form.items() if isinstance(value, str) and not value.strip())
    empty = {field: advice for field in blank if (advice := _REQUIRED.get(field.split(".")[-1]))}
    if empty:
        state = "these are empty" if len(empty) > 1 else "this is empty"
        problem = f"{', '.join(empty)}: {state}; {next(iter(empty.values()))}"
        raise blamed(InvalidError(problem), *empty)


def _last_kernel(source: str) -> dict[str, str]:
    """The `note` names the other kernels, so that a proof is not taken to cover them."""
    from .launch import kernels_in  # The Triton reader takes a while to import.

    *others, last = kernels_in(source, "source") or [""]
    note = f"Only `{last}` is launched, and not {', '.join(f'`{name}`' for name in others)}."
    return {"kernel": last, "note": note} if others else {"kernel": last}


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _launch_arguments(text: str) -> dict[str, Any]:
    given = {}
    for at, line in enumerate(_lines(text)):
        name, _, value = (part.strip() for part in line.removesuffix(",").partition("="))
        try:
            if len(name.split()) != 1 or not value:
                raise InvalidError(f"write `name = value`, not `{line[:60]}`")
            if name in given:
                raise InvalidError(f"`{name[:60]}` is given twice")
            given[name] = _argument(value)
        except InvalidError as error:
            raise in_field(ParseError(str(error)), f"args[{at}]") from None
    return given


def _argument(text: str) -> Any:
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text) and isfinite(float(text)):
        return float(text)
    is_pointer = ":" in text and text[0] not in "'\""
    return _pointer(*text.split(";")) if is_pointer else _LITERALS.get(text, text)


def _pointer(layout: str, *clauses: str) -> dict[str, Any]:
    pointer = view(layout.strip())
    for clause in filter(None, map(str.strip, clauses)):
        if named := re.fullmatch(r"(dtype|storage)\s+(\S+)", clause):
            pointer[named[1]] = named[2]
        elif clause in ("unique", "sorted", "unique rows"):
            pointer.setdefault("values", {})[clause.replace(" ", "_")] = True
        elif relation := re.fullmatch(r"where\s+(.+)", clause):
            pointer.setdefault("values", {}).setdefault("where", []).append(relation[1])
        elif clause.startswith("values") and clause.count("..") > 1:
            spans = [span.partition("..") for span in items(clause.removeprefix("values"))]
            low, high = ([span[side].strip() or None for span in spans] for side in (0, 2))
            pointer.setdefault("values", {}).update(min=low, max=high)
        elif span := re.fullmatch(r"values(?P<min>.*?)\.\.(?P<max>.*)", clause):
            ends = {key: end.strip() for key, end in span.groupdict().items() if end.strip()}
            pointer.setdefault("values", {}).update(ends)
        else:
            raise InvalidError(f"after a pointer's `;` comes {_CLAUSES}, not `{clause[:60]}`")
    return pointer


_READERS: dict[str, Callable[[str], Any]] = {
    "symbols": lambda text: symbols(split_declarations(text)),
    "offset": lambda text: text.strip() or 0,
    "kernel": str.strip,
    "args": _launch_arguments,
    **dict.fromkeys(("assume", "guards"), _lines),
    **dict.fromkeys(("sizes", "strides"), items),
}
