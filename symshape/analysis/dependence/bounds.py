"""Tells how two sets of indices, or two boxes of them, overlap, and what one leaves of the other.

Every answer is proved from the environment's facts, and records no guard. An inexact bound may
hold indices that are never touched, so it can lie apart from another or within it, but it never
covers one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import reduce
from operator import and_, or_

import symshape_solver as solver
from symshape_solver import EVERYTHING, INTERNAL, ONE, Effort

from ...errors import InvalidError
from ...symbolic.env import ShapeEnv
from ...symbolic.functions import definitely_true
from ...symbolic.values import SymBool, SymInt, as_sym_int, common_env, sym_int
from ..questions.extents import common_divisor

_MAX_RUNS_TRIED = 16


@dataclass(frozen=True, repr=False, init=False)
class Bound:
    """It has the integers from `start` to `end`, both included, and none where `end < start`.

    With a `step`, it has only the first `width` of every `step` of them: `Bound(0, 9, 4, width=2)`
    is 0, 1, 4, 5, 8, 9. A symbolic step leaves no gap where it is at most the width, and a symbolic
    width leaves nothing where it is below 1.

    Unless it is `exact`, it stands for some of those integers, and perhaps for none.
    """

    start: SymInt = field(compare=False)
    end: SymInt = field(compare=False)
    step: SymInt = field(compare=False)
    width: SymInt = field(compare=False, kw_only=True)
    exact: bool = field(compare=False, kw_only=True)
    _spelling: object = field(init=False)  # two bounds are equal if they print alike

    def __init__(
        self,
        start: SymInt | int,
        end: SymInt | int,
        step: SymInt | int = 1,
        *,
        width: SymInt | int = 1,
        exact: bool = True,
    ) -> None:
        start, end, step, width = map(as_sym_int, (start, end, step, width))
        common_env(start, end, step, width)
        for name, value in (("step", step), ("width", width)):
            if not value._poly.terms and value._poly.constant < 1:
                raise InvalidError(f"a bound's {name} must be at least 1, not {value}")
        spelling = start.key, end.key, step.key, width.key
        fields = {"start": start, "end": end, "step": step, "width": width, "exact": bool(exact)}
        self.__dict__.update(fields, _spelling=spelling)

    def __repr__(self) -> str:
        step = "" if self.step._poly == ONE else f" step {self.step}"
        width = "" if self.width._poly == ONE else f" width {self.width}"
        return f"[{self.start}, {self.end}]{step}{width}"

    def indices(self, at: dict[str, int] | None = None) -> list[int]:
        """List its integers at these sizes."""
        start, end, step, width = (value.evaluate(at or {}) for value in self._values)
        if step <= width:
            return list(range(start, end + 1)) if width > 0 else []
        firsts = range(start, end + 1, step)
        return [index for first in firsts for index in range(first, min(first + width, end + 1))]

    @property
    def _values(self) -> tuple[SymInt, ...]:
        return self.start, self.end, self.step, self.width

    @property
    def _is_interval(self) -> bool:
        return self.step._poly == self.width._poly == ONE

    @property
    def _is_empty(self) -> SymBool:
        return (self.end < self.start) | (self.width < 1)

    def _has(self, index: SymInt) -> SymBool:
        phase = _phase(index - self.start, self.step)
        return (self.start <= index) & (index <= self.end) & (phase < self.width)


Region = Sequence[Bound]


class Overlap(Enum):
    """It tells how `a` lies against `b` at every admissible point."""

    NONE = "they share nothing"
    CONTAINED_OR_EQUAL = "a lies within b"
    CONTAINS = "b lies within a"
    PARTIAL = "they share something, and neither always lies within the other"
    UNDECIDED = "it depends on the sizes, or could not be proved"


def bound_overlap(a: Bound, b: Bound) -> Overlap:
    return region_overlap((a,), (b,))


def region_overlap(a: Region, b: Region) -> Overlap:
    """A region has one bound for each dimension, and is exact if they all are."""
    if len(a) != len(b):
        raise InvalidError(f"the regions differ in rank: {len(a)} and {len(b)}")
    for bound in (*a, *b):
        if not isinstance(bound, Bound):
            raise TypeError(f"a region holds Bounds, not {type(bound).__name__}")
    pairs = list(zip(a, b, strict=True))
    has_steps = not all(bound._is_interval for bound in (*a, *b))
    empty = _any([bound._is_empty for bound in (*a, *b)])
    outside = _any([(x.end < y.start) | (y.end < x.start) for x, y in pairs])
    if definitely_true(empty | outside):
        return Overlap.NONE
    if has_steps and (
        any(definitely_true(empty | apart) for x, y in pairs for apart in _in_the_gaps(x, y))
        or _find_index(a, b, inside=True) is False
    ):
        return Overlap.NONE
    escapes = []
    for inner, outer, answer in ((a, b, Overlap.CONTAINED_OR_EQUAL), (b, a, Overlap.CONTAINS)):
        escapes.append(_escapes(inner, outer, has_steps) if _is_exact(outer) else None)
        if escapes[-1] is False:
            return answer
    meet = all(escapes) and all(definitely_true(_meet(x, y)) for x, y in pairs)
    return Overlap.PARTIAL if meet else Overlap.UNDECIDED


class UncertainScalar(tuple[Bound, ...]):
    """This is the inexact region of rank 0, which has no bound to say that it is inexact."""


def _is_exact(region: Region) -> bool:
    return not isinstance(region, UncertainScalar) and all(bound.exact for bound in region)


def _escapes(a: Region, b: Region, has_steps: bool) -> bool | None:
    """Tell whether `a` has an index outside `b` at some sizes. None is "not known"."""
    pairs = list(zip(a, b, strict=True))
    ends = [(x.start >= y.start) & (x.end <= y.end) for x, y in pairs]
    if not has_steps:
        return not definitely_true(_all(ends))
    empty = _any([bound._is_empty for bound in a])
    parts = (*ends, *(_in_the_runs(x, y) for x, y in pairs))
    if all(definitely_true(empty | part) for part in parts):
        return False
    return _find_index(a, b, inside=False)


def _find_index(a: Region, b: Region, *, inside: bool) -> bool | None:
    """Ask the prover for an index of `a` that is inside `b`, or outside it, at any sizes."""
    env = common_env(*(value for bound in (*a, *b) for value in bound._values)) or ShapeEnv()
    names = [f"{INTERNAL}index {dim}" for dim in range(len(a))]
    index = [sym_int(solver.symbol(name), env) for name in names]
    in_a, in_b = (_all([x._has(i) for x, i in zip(r, index, strict=True)]) for r in (a, b))
    goal = (in_a & (in_b if inside else ~in_b))._condition
    # With constant steps the question is linear. With others, z3 would mostly run out of time.
    effort = Effort.CHEAP if any(bound.step._poly.terms for bound in (*a, *b)) else Effort.FULL
    facts = env._current().declaring(dict.fromkeys(names, EVERYTHING))
    status = solver.satisfy(facts, goal, env._budget(), effort, small=False).status
    return None if status == "unknown" else status == "sat"


def _in_the_gaps(x: Bound, y: Bound) -> Iterator[SymBool]:
    """Each is enough for them to be disjoint: modulo a period of both, they are two intervals."""
    steps = [bound.step._poly for bound in (x, y) if not bound._is_interval]
    if steps:
        period = sym_int(common_divisor(steps), common_env(x.step, y.step))
        has_gaps = _all([bound.step > bound.width for bound in (x, y) if not bound._is_interval])
        for shift in _residues(y.start - x.start, period):
            yield has_gaps & (_run(x) <= shift) & (shift + _run(y) <= period)


def _in_the_runs(x: Bound, y: Bound) -> SymBool:
    """Where this holds, `y` has each index of `x` that lies between its ends."""
    ways = [y.step <= y.width]
    if x._is_interval or solver.exact_quotient(x.step._poly, y.step._poly) is not None:
        is_periodic = SymBool(x._is_interval) | (x.step > x.width) | (x.step == y.step)
        for shift in _residues(x.start - y.start, y.step):
            ways.append(is_periodic & (shift >= 0) & (shift + _run(x) <= y.width))
    return (y.width >= 1) & _any(ways)


def _meet(x: Bound, y: Bound) -> SymBool:
    """Where this holds they share an index. If they do, one of them starts a run at the first."""
    firsts = [x.start, y.start]
    for own, other in ((x, y), (y, x)):
        if not own._is_interval:
            first, step = _next_run(own, other.start), other.step._poly
            count = 1 if step.terms else min(step.constant, _MAX_RUNS_TRIED)
            firsts += [first + own.step * later for later in range(count)]
    return _any([x._has(index) & y._has(index) for index in firsts])


def subtract_bound(a: Bound, b: Bound) -> list[Bound]:
    """Return the pieces of `a` that are left; or `a` made inexact, if they are not known."""
    return [piece for (piece,) in subtract_region((a,), (b,))]


def subtract_region(a: Region, b: Region) -> list[tuple[Bound, ...]]:
    """Peels one dimension at a time: a piece has the earlier ones cut and the later ones whole."""
    overlap = region_overlap(a, b)
    if overlap is Overlap.CONTAINED_OR_EQUAL:
        return []
    if overlap is Overlap.NONE:
        return [tuple(a)]
    if not a:
        return [UncertainScalar()]
    pieces: list[tuple[Bound, ...]] = []
    shared: list[Bound] = []
    for dim, (x, y) in enumerate(zip(a, b, strict=True)):
        if (cut := _cut(x, y) if _is_exact(b) else None) is None:
            return [tuple(replace(bound, exact=False) for bound in a)]
        pieces += [(*shared, piece, *a[dim + 1 :]) for piece in cut[0]]
        shared.append(cut[1])
    return pieces


def _cut(x: Bound, y: Bound) -> tuple[list[Bound], Bound] | None:
    """Split `x` into the pieces outside `y` and the one inside, if bounds can express them."""

    def holds(claim: SymBool) -> bool:
        return definitely_true(x._is_empty | claim)

    def settled(claim: SymBool) -> bool | None:
        return True if definitely_true(claim) else False if definitely_true(~claim) else None

    def piece(start: SymInt, end: SymInt, step: SymInt, width: SymInt) -> list[Bound]:
        if definitely_true((end < start) | (width < 1)):
            return []
        return [Bound(start, end, step, width=width, exact=x.exact)]

    low, high = settled(x.start < y.start), settled(x.end > y.end)
    if low is None or high is None:
        return None
    # The cuts must come in order, and within `x`.
    first, last = (y if low else x).start, (y if high else x).end
    if not definitely_true(first <= last + 1):
        return None

    if holds(_in_the_runs(x, y)):  # only the ends of `y` matter
        after, inside = _resumed(x, last + 1), _resumed(x, first)
        if inside is None or (high and after is None):
            return None
        outside = piece(x.start, first - 1, x.step, x.width) if low else []
        outside += piece(after, x.end, x.step, x.width) if high and after is not None else []
        return outside, replace(x, start=inside, end=last)

    # Otherwise each run of `y` must lie in one of `x`.
    shift, gap = y.start - x.start, y.step - y.width
    if not definitely_true((shift >= 0) & (gap >= 0) & (y.width >= 0)):
        return None
    # If `x` ends in the gap after a whole run of `y`, nothing is left over beyond the gaps.
    has_tail = high and not (
        holds(x.end - y.end <= gap)
        and any(holds(run == y.width) for run in _residues(y.end + 1 - y.start, y.step))
    )
    if x._is_interval and holds(y.width >= 1):
        outside = piece(x.start, first - 1, x.step, x.width) if low else []
        outside += piece(y.start + y.width, last if has_tail else x.end, y.step, gap)
        outside += piece(last + 1, x.end, x.step, x.width) if has_tail else []
    else:
        rest = x.width - shift - y.width
        if has_tail or not definitely_true((x.step == y.step) & (x.step >= x.width) & (rest >= 0)):
            return None
        outside = piece(x.start, x.end, x.step, shift)
        outside += piece(y.start + y.width, x.end, x.step, rest)
    return outside, replace(y, end=last, exact=x.exact)


def _resumed(x: Bound, index: SymInt) -> SymInt | None:
    """Return a start for the part of `x` from this index on, unless that may be inside a run."""
    if x._is_interval or index.key == x.start.key:
        return index
    phase = _phase(index - x.start, x.step)
    is_between = (x.step >= x.width) & ((phase == 0) | (phase >= x.width))
    return _next_run(x, index) if definitely_true(x._is_empty | is_between) else None


def _next_run(x: Bound, index: SymInt) -> SymInt:
    return index + _phase(x.start - index, x.step)


def _run(x: Bound) -> SymInt:
    """An interval is a single run, which suits every period."""
    return x.end - x.start + 1 if x._is_interval else x.width


def _residues(value: SymInt, period: SymInt) -> list[SymInt]:
    """Each is the value less a multiple of the period. One of them is likely its remainder."""
    if not period._poly.terms:
        return [_phase(value, period)]
    env = common_env(value, period)
    return [sym_int(low, env) for _, low in solver.possible_digits(value._poly, period._poly)]


def _phase(value: SymInt, step: SymInt) -> SymInt:
    """This is `value % step`. A step below 1 counts as 1, so it needs no guard."""
    divisor = step._poly if definitely_true(step >= 1) else solver.maximum((step._poly, ONE))
    return sym_int(solver.remainder(value._poly, divisor), common_env(value, step))


def _any(conditions: list[SymBool]) -> SymBool:
    return reduce(or_, conditions, SymBool(False))


def _all(conditions: list[SymBool]) -> SymBool:
    return reduce(and_, conditions, SymBool(True))
