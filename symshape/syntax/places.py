"""Where in a query an error lies, as data, so that an editor can mark it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import SymshapeError, placed

_COLUMN = re.compile(r"column (\d+): ")


def details_of(error: SymshapeError) -> dict[str, Any]:
    """These are the keys that the error's JSON has beside `kind` and `message`."""
    details: dict[str, Any] = vars(error).setdefault("details", {})
    return details


def blamed(error: SymshapeError, *fields: str, **position: int) -> SymshapeError:
    """A field is a path in the query, such as `a.sizes[0]`, and a position is in its text."""
    details_of(error)["places"] = [{"field": field, **position} for field in dict.fromkeys(fields)]
    return error


def in_field(error: SymshapeError, field: str) -> SymshapeError:
    """Return the same error, with the field at the start of its message and as its place."""
    found = _COLUMN.match(str(error))
    return blamed(placed(error, field), field, **({"column": int(found[1])} if found else {}))


@contextmanager
def blaming(*fields: str) -> Iterator[None]:
    """Blame the fields for an error that has no closer place."""
    try:
        yield
    except SymshapeError as error:
        if "places" not in details_of(error):
            blamed(error, *fields)
        raise


@contextmanager
def blaming_source(file: str) -> Iterator[None]:
    """An error in Python source starts with its position, as a compiler's does."""
    try:
        yield
    except SymshapeError as error:
        if found := re.match(rf"{re.escape(file)}:(\d+):(\d+): ", str(error)):
            blamed(error, "source", line=int(found[1]), column=int(found[2]))
        elif "places" not in details_of(error):
            blamed(error, "source")
        raise
