"""Checks what a user declares: symbols, their values and budgets."""

from collections.abc import Collection, Mapping
from math import inf
from operator import index

from symshape_solver import COMPOUND, INTERNAL, MAX_BITS, MAX_TIMEOUT_MS, Interval, Point

from ..errors import ContradictionError, InvalidError, LimitError

MAX_SYMBOLS = 10_000
MAX_NAME_LENGTH = 1000


class NameClashError(InvalidError):
    """Two different SymPy symbols have the name of one declared symbol."""


def check_name(name: str) -> None:
    if len(name) > MAX_NAME_LENGTH:
        raise LimitError(f"a symbol's name has more than {MAX_NAME_LENGTH:,} characters")
    if not name or not name.isprintable():
        raise InvalidError(f"a symbol's name must be printable text, not {name!r}")
    if name.startswith((INTERNAL, COMPOUND)):
        raise InvalidError(f"the name `{name}` is reserved for symshape's own symbols")


def check_symbol(
    name: str, low: int | None, high: int | None, hint: int | None, declared: Collection[str]
) -> Interval:
    """Return the range of a symbol that is to join the declared ones."""
    check_name(name)
    if name in declared:
        raise InvalidError(f"`{name}` is declared twice")
    if len(declared) >= MAX_SYMBOLS:
        raise LimitError(f"there are more than {MAX_SYMBOLS:,} symbols")
    for value in (low, high, hint):
        if value is not None and value.bit_length() > MAX_BITS:
            raise LimitError(f"`{name}`: a constant has more than {MAX_BITS} bits")
    if low is not None and high is not None and low > high:
        raise ContradictionError(f"`{name}` has an empty range: min {low} is above max {high}")
    return -inf if low is None else low, inf if high is None else high


def point_of(values: Mapping[str, int], names: Collection[str]) -> Point:
    """Take the values of these symbols from a user's mapping, and ignore any others."""
    if missing := sorted(name for name in names if name not in values):
        raise InvalidError(f"no value is given for {', '.join(missing)}")
    return Point({name: index(values[name]) for name in names})


def check_timeout(timeout_ms: float) -> None:
    if not 0 < timeout_ms <= MAX_TIMEOUT_MS:
        raise InvalidError(f"timeout_ms must be above 0 and at most {MAX_TIMEOUT_MS:,}")
