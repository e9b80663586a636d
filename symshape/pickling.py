"""What every class that can be pickled shares: a format version, which is read first."""

from typing import Any

from .errors import InvalidError

# Raise this when a pickled class changes its fields, or the solver its normal form.
FORMAT = 1


class Picklable:
    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return blank, (FORMAT, type(self)), self.__getstate__()


def blank(version: int, kind: type) -> object:
    """Old pickles name this function, so it must keep its name and its module."""
    if version != FORMAT:
        raise InvalidError(
            f"this {kind.__name__} was pickled in format {version}, and this symshape reads format"
            f" {FORMAT}; build it again"
        )
    return object.__new__(kind)
