"""What a SymPy symbol's assumptions say of it, as a range and conditions."""

from math import inf
from typing import Any

import symshape_solver as solver
from symshape_solver import Condition, all_of, compare

from ..errors import InvalidError, UnsupportedError


def check_adoptable(symbol: Any) -> None:
    if not symbol.is_integer:
        raise InvalidError(
            f"cannot adopt `{symbol.name}`: SymPy does not know it to be an integer. Make it with"
            f" `integer=True`, or say that it is one with `env.size({symbol.name!r})`."
        )
    if symbol.is_prime or symbol.is_composite:
        raise UnsupportedError(f"cannot adopt `{symbol.name}`: primality is not modelled")


def range_of(symbol: Any) -> tuple[int | None, int | None]:
    """None is an open end."""
    low = 1 if symbol.is_positive else 0 if symbol.is_nonnegative else None
    high = -1 if symbol.is_negative else 0 if symbol.is_nonpositive else None
    return low, high


def assumed_of(symbol: Any) -> Condition:
    """Return all that is modelled of its assumptions: its sign and its parity."""
    value, (low, high) = solver.symbol(symbol.name), range_of(symbol)
    span = -inf if low is None else low, inf if high is None else high
    parts = list(solver.within(value, span))
    if symbol.is_zero is False and low is high is None:
        parts.append(solver.nonzero(value))
    if symbol.is_even or symbol.is_odd:
        parity = solver.remainder(value, solver.constant(2))
        parts.append(compare(parity, "==", 1 if symbol.is_odd else 0))
    return all_of(parts)
