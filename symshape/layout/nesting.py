"""Decide collisions with no search, where each stride clears all the dimensions inside it.

Two elements collide when `gap + sum(stride*step) == 0`, with each step in a range. For the two
halves of each row of a matrix with `2*d` columns, that is `-d + 2*d*i + j == 0` with `-d < j < d`.
The part `-d + j` lies strictly between `-2*d` and 0. No multiple of `2*d` can cancel it, so the
halves are disjoint.

Nearly all real views are settled so. The order of the strides is read off one sample point, which
proves nothing: each inequality is then proved. False and None say only that the prover is needed.
"""

from collections.abc import Callable, Iterable, Sequence
from math import gcd, inf
from typing import NamedTuple

from symshape_solver import (
    ONE,
    ZERO,
    Condition,
    Facts,
    LimitError,
    Point,
    Poly,
    checkpoint,
    divide,
    nonnegative,
    product,
)

_TYPICAL_SIZE = 64


class Axis(NamedTuple):
    """It adds `stride*step` to the gap, where `-back < step < forth`. Both are at least 1."""

    stride: Poly
    back: Poly
    forth: Poly


def typical_point(facts: Facts) -> Point:
    """Raise the guess's least values, at which strides vanish or tie that do so nowhere else."""
    point = Point(facts.values_at(facts.guess))
    for name, (low, high) in facts.ranges.items():
        if 0 <= point[name] <= max(low, 1):
            point[name] = int(min(point[name] + _TYPICAL_SIZE, high))
    return point


def estimate(stride: Poly, sample: Point) -> float:
    """Guess a stride's size, to sort by. A power of two may be too large to compute."""
    try:
        return stride.evaluate(sample)
    except LimitError:
        return inf


class Nesting:
    """`proves` may assume that both views have elements, and `sample` orders their strides."""

    def __init__(
        self, axes: Iterable[Axis], proves: Callable[[Condition], bool], sample: Point
    ) -> None:
        self.proves = proves
        forwards = (
            Axis(-stride, forth, back)
            if estimate(stride, sample) < 0
            else Axis(stride, back, forth)
            for stride, back, forth in axes
        )
        self.axes = sorted(forwards, key=lambda a: (estimate(a.stride, sample), a.stride.degree))

    def never_repeats(self) -> bool:
        """True proves that only zero steps add up to 0. Each axis has `back == forth`.

        The outermost step that is not 0 would move further than all the others can undo.
        """
        reach = ZERO
        extent = ONE  # it is more than `reach`, and it is a plain product
        for at, (stride, _, size) in enumerate(self.axes):
            inner = self.axes[:at]
            if not (self._holds(stride - extent, inner) or self._holds(stride - reach - 1, inner)):
                return False
            extent = product(stride, size)
            reach += extent - stride
        return True

    def never_cancels(self, gap: Poly) -> bool:
        """True proves that no steps add up to `-gap`.

        The gap and the innermost axes have a sum that is never 0. Each further stride clears all
        that those inside it can add up to, so its step would have to be 0.
        """
        low = high = gap
        apart = self._excludes_zero(low, high, ())
        for at, (stride, back, forth) in enumerate(self.axes):
            inner = self.axes[:at]
            if not self._holds(stride, inner):
                return False
            cleared = apart and all(self._holds(stride - end - 1, inner) for end in (high, -low))
            low, high = low - product(stride, back - 1), high + product(stride, forth - 1)
            apart = cleared or self._excludes_zero(low, high, self.axes[: at + 1])
        return apart

    def _excludes_zero(self, low: Poly, high: Poly, inner: Sequence[Axis]) -> bool:
        return self._holds(low - 1, inner) or self._holds(-high - 1, inner)

    def _holds(self, margin: Poly, inner: Sequence[Axis]) -> bool:
        """Prove `margin >= 0`, where it is `k*x + r` and `k >= 0` is from the last inner stride.

        It is enough that `r == 0` and `x >= 0`, or that `x >= 1` and `k + r >= 0`. The prover
        cannot find `k` again once a product of sums is expanded.
        """
        checkpoint()
        if not margin.terms:
            return margin.constant >= 0
        if not (inner and (stride := inner[-1].stride).terms):
            return self.proves(nonnegative(margin))
        factor = stride.shrunk(gcd(stride.step, stride.constant))
        times, rest = divide(margin, factor)
        if rest == ZERO:
            return self.proves(nonnegative(times))
        if self.proves(nonnegative(times - 1)) and self._holds(factor + rest, inner[:-1]):
            return True
        return self.proves(nonnegative(margin))


def cancelling_steps(axes: Sequence[tuple[int, int, int]], gap: int) -> list[int] | None:
    """Look for small steps that add up to `-gap`, for axes whose parts are plain integers.

    From the longest stride down, each takes the least step that leaves the rest within reach.
    """
    reaches = [sorted((stride * (1 - back), stride * (forth - 1))) for stride, back, forth in axes]
    low, high = sum(least for least, _ in reaches), sum(most for _, most in reaches)
    steps = [0] * len(axes)
    for at in sorted(range(len(axes)), key=lambda at: -abs(axes[at][0])):
        stride, back, forth = axes[at]
        low, high = low - reaches[at][0], high - reaches[at][1]
        if stride:
            length = abs(stride)
            count = max(-((gap + high) // length), 0) + min(-(gap + low) // length, 0)
            steps[at] = count if stride > 0 else -count
            if not -back < steps[at] < forth:
                return None
            gap += count * length
    return None if gap else steps


def repeating_steps(axes: Sequence[tuple[int, int, int]]) -> list[int] | None:
    """Look for steps that add up to 0, one of which is 1."""
    for at in sorted(range(len(axes)), key=lambda at: abs(axes[at][0])):
        stride, _, size = axes[at]
        others = [*axes[:at], *axes[at + 1 :]]
        if size > 1 and (steps := cancelling_steps(others, stride)) is not None:
            return [*steps[:at], 1, *steps[at:]]
    return None
