"""Arithmetic on closed intervals of integers."""

from collections.abc import Sequence
from math import inf

from ..terms.bit_atoms import rounded_up_to_power
from ..terms.conditions import Condition, compare
from ..terms.poly import Poly

# A finite end is an exact int of any width. The only floats are `inf` and `-inf`, for open ends.
End = int | float
Interval = tuple[End, End]

EVERYTHING: Interval = (-inf, inf)
MAX_POWER = 128  # an end above 2**MAX_POWER is left open, so that products stay within a float


def intersection(a: Interval, b: Interval) -> Interval:
    return max(a[0], b[0]), min(a[1], b[1])


def hull(a: Interval, b: Interval) -> Interval:
    return min(a[0], b[0]), max(a[1], b[1])


def scaled(a: Interval, factor: int) -> Interval:
    """The factor must not be 0."""
    return (a[0] * factor, a[1] * factor) if factor > 0 else (a[1] * factor, a[0] * factor)


def product(a: Interval, b: Interval) -> Interval:
    if a[0] > 0 and b[0] > 0:
        return a[0] * b[0], a[1] * b[1]
    corners = [x * y if x and y else 0 for x in a for y in b]
    return min(corners), max(corners)


def power(a: Interval, exponent: int) -> Interval:
    ends = a[0] ** exponent, a[1] ** exponent
    if exponent % 2 == 0 and a[0] < 0 < a[1]:
        return 0, max(ends)
    return min(ends), max(ends)


def quotient(a: Interval, b: Interval) -> Interval:
    """The values of `x // y`, which is 0 where y is."""
    if b[0] > 0 and a[0] >= 0:
        return _floor(a[0], b[1]), _floor(a[1], b[0])
    # With the divisor's sign fixed, the quotient is monotone in each operand.
    values: list[End] = [0] if b[0] <= 0 <= b[1] else []
    if b[1] >= 1:
        values += [_floor(x, y) for x in a for y in (max(b[0], 1), b[1])]
    if b[0] <= -1:
        values += [_floor(-x, -y) for x in a for y in (b[0], min(b[1], -1))]
    return min(values, default=0), max(values, default=0)


def _floor(x: End, y: End) -> End:
    """`x // y` for y > 0, as a limit where either is infinite."""
    if abs(x) == inf:
        return x
    if y == inf:
        return 0 if x >= 0 else -1
    return x // y


def exponential(a: Interval) -> Interval:
    """Bound `2**x`, which is 1 where x is negative."""
    low, high = (2 ** int(min(max(end, 0), MAX_POWER)) for end in a)
    return low, high if a[1] <= MAX_POWER else inf


def next_power(a: Interval) -> Interval:
    low, high = (inf if end == inf else rounded_up_to_power(int(max(end, 0))) for end in a)
    return low, high


def bit_and(operands: Sequence[Interval]) -> Interval:
    """`x & y` has no bit that x lacks, and it has all the high bits that both have."""
    if natural := [high for low, high in operands if low >= 0]:
        return 0, min(natural)
    lows, highs = zip(*operands, strict=True)
    return -next_power((0, -min(lows)))[1], max(highs)


def nearest_zero(a: Interval) -> int:
    return int(a[0]) if a[0] > 0 else int(a[1]) if a[1] < 0 else 0


def within(poly: Poly, span: Interval) -> list[Condition]:
    ends = zip((">=", "<="), span, strict=True)
    return [compare(poly, op, end) for op, end in ends if isinstance(end, int)]
