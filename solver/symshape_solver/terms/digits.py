"""Splits an index into digits, which undoes the flattening of `[i, j]` to `i*ld + j`.

Polynomial division finds the digits up to a carry: `i*ld - j` is `(i, -j)` if `j <= 0`, but it is
`(i - 1, ld - j)` if `1 <= j <= ld`. Only a proof can tell which, so the caller supplies one.
"""

from collections.abc import Callable, Iterator

from .factors import divide
from .poly import Poly

Digits = tuple[Poly, Poly]


def possible_digits(index: Poly, radix: Poly) -> Iterator[Digits]:
    """Yield pairs (high, low) with `index == high*radix + low`, the likeliest first."""
    high, low = divide(index, radix)
    yield high, low
    yield high - 1, low + radix
    yield high + 1, low - radix


def split_digits(
    index: Poly, radix: Poly, is_nonnegative: Callable[[Poly], bool], *, signed: bool = False
) -> Digits | None:
    """Return a pair for which `0 <= low < radix` is proved, or `|low| < radix` if `signed`."""
    for high, low in possible_digits(index, radix):
        if is_nonnegative(radix - 1 + low if signed else low) and is_nonnegative(radix - 1 - low):
            return high, low
    return None
