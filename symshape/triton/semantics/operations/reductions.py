"""Reductions and scans. A short axis is followed exactly, and a long one by its range."""

from collections.abc import Callable, Sequence
from itertools import product

import symshape_solver as solver
from symshape_solver import ONE, ZERO, Atom, Choice, Condition, Poly, Relation, compare

from .. import integers
from ..blocks import axis_of, moved
from ..data import any_data, lost_at_run_time, maybe_behind
from ..dtypes import BOOL, INT32, SOME_FLOAT, UINT32, FloatType, Unstated
from ..operators import convert
from ..reading import Reading
from ..shapes import numel
from ..values import (
    NO,
    NONE,
    YES,
    Data,
    Function,
    Hazards,
    Ints,
    Items,
    Nothing,
    Pointers,
    Shape,
    Value,
)
from ..variables import Range
from .memory import any_like, any_tensor, from_memory
from .table import Unexpected, block_of, bool_of, int_of, listed, row, type_of

_MAX_EXACT_LANES = 8


class _Reduction:
    def __init__(self, r: Reading, name: str, input: Value, axis: Value, keep_dims: Value) -> None:
        block = block_of(r, input)
        if isinstance(block, Pointers):
            raise Unexpected
        self.r, self.block, self.cause, old = r, block, r.cause(f"`tl.{name}`"), block.shape
        self.reduced: Sequence[int] = range(len(old))
        if not isinstance(axis, Nothing):
            self.reduced = [axis_of(int_of(r, axis, "an axis"), len(old))]
        keeps = bool_of(r, keep_dims)
        kept = [at for at in range(len(old)) if keeps or at not in self.reduced]
        self.shape = tuple(ONE if at in self.reduced else old[at] for at in kept)
        self.lanes = dict(zip(kept, r.variables.lanes(self.shape), strict=True))
        self.sizes = [old[at] for at in self.reduced]
        self.count = numel(self.sizes)

    def at(self, indices: Sequence[Poly]) -> Ints | Data:
        """Return the block with these indices on the reduced axes."""
        chosen = self.lanes | dict(zip(self.reduced, indices, strict=True))
        return moved(self.r, self.block, self.shape, [chosen[at] for at in sorted(chosen)])

    def number_at(self, indices: Sequence[Poly]) -> Poly:
        block = self.at(indices)
        assert isinstance(block, Ints)
        return block.number

    def moved(self, number: Poly) -> Poly:
        """Write what does not vary along the reduced axes in the lanes of the result."""
        like = Ints(number, INT32, self.block.shape)
        chosen = self.lanes | dict.fromkeys(self.reduced, ZERO)
        return moved(self.r, like, self.shape, [chosen[at] for at in sorted(chosen)]).number

    @property
    def hazards(self) -> Hazards:
        """The result depends on every lane."""
        if not self.block.hazards:
            return ()
        return self.at([self.r.variables.new(Range("each", ZERO, n)) for n in self.sizes]).hazards

    def some_index(self, size: Poly) -> Poly:
        span = 0, self.r.variables.interval(size)[1] - 1
        return self.r.opaque(self.cause, self.shape, span, is_data=from_memory(self.r, self.block))

    def all_lanes(self) -> list[Poly] | None:
        if self.count.terms or self.count.constant > _MAX_EXACT_LANES:
            return None
        places = product(*(range(size.constant) for size in self.sizes))
        return [self.number_at([solver.constant(at) for at in place]) for place in places]

    def corners(self) -> list[Poly] | None:
        """Return the first and last lanes, if the value is affine in the one reduced axis."""
        if len(self.sizes) != 1 or not isinstance(self.block, Ints):
            return None
        lane = self.r.variables.lanes(self.block.shape)[self.reduced[0]].lone_atom
        behind = self.r.variables.behind
        if not isinstance(lane, Atom) or lane in behind(self.block.number.split(lane)):
            return None
        return [self.number_at([at]) for at in (ZERO, self.count - 1)]

    def support(self) -> tuple[Poly, Poly]:
        """Return the first and last lanes of the one reduced axis that may hold anything but 0."""
        assert isinstance(self.block, Ints)
        variables, number = self.r.variables, self.block.number
        lane = variables.lanes(self.block.shape)[self.reduced[0]]
        firsts, lasts, atom = [ZERO], [self.count - 1], lane.lone_atom
        choices = (each for each in solver.compounds((number,)) if isinstance(each, Choice))
        tests = dict.fromkeys(test for each in choices for test in _relations(each.condition))
        if atom is None:
            return ZERO, ZERO
        for test in tests:
            slope, rest = test.poly.split(atom)
            is_limit = test.op != "!=" and slope in (ONE, -ONE)
            if not is_limit or atom in variables.behind((rest,)):
                continue
            if variables.rules_out(~test, compare(number, "!=", 0)):
                firsts += [-slope * rest] if slope == ONE or test.op == "==" else []
                lasts += [-slope * rest] if slope != ONE or test.op == "==" else []
        return solver.maximum(firsts), solver.minimum(lasts)

    def some_sum(self, count: Poly, shape: Shape) -> Poly:
        """Make any sum of up to `count` lanes."""
        assert isinstance(self.block, Ints)
        r, span = self.r, self.r.variables.interval(self.block.number)
        low, high = solver.hull(span, (0, 0))
        reach = solver.hull(r.variables.interval(self.count * self.block.number), (0, 0))
        number = r.opaque(self.cause, shape, reach, is_data=from_memory(r, self.block))
        if isinstance(high, int) and high:
            number = solver.minimum((number, count * high))
        return solver.maximum((number, count * low)) if isinstance(low, int) and low else number

    def data(self) -> Data:
        assert isinstance(self.block, Data)
        return any_data(self.r, self.cause, _widened(self.block.element), self.shape, self.hazards)


def _relations(condition: Condition) -> list[Relation]:
    """List the conjuncts of a test and of its contrary that are single comparisons."""
    parts = (*solver.conjuncts(condition), *solver.conjuncts(~condition))
    return [part for part in parts if isinstance(part, Relation)]


def _widened(element: FloatType | Unstated) -> FloatType | Unstated:
    return SOME_FLOAT if isinstance(element, FloatType) and (element.bits or 0) < 32 else element


def _summed(r: Reading, input: Value, dtype: Value) -> Value:
    """Narrow integers are added in 32 bits."""
    if not isinstance(dtype, Nothing):
        return convert(r, input, type_of(dtype))
    if isinstance(input, Ints) and input.element.bits < 32:
        return integers.cast(r, input, INT32 if input.element.signed else UINT32)
    return input


@row("tl.sum", on_unknown="total", is_method=True)
def sum_of(
    r: Reading, input: Value, axis: Value = NONE, keep_dims: Value = NO, dtype: Value = NONE
) -> Value:
    whole = _Reduction(r, "sum", _summed(r, input, dtype), axis, keep_dims)
    if not isinstance(block := whole.block, Ints):
        return whole.data()
    if lanes := whole.all_lanes():
        number = solver.total(lanes)
    elif corners := whole.corners():
        number = solver.floor_divide(solver.total(corners) * whole.count, solver.constant(2))
    elif len(whole.sizes) == 1 and (ends := whole.support()) != (ZERO, whole.count - 1):
        first, last = (whole.moved(end) for end in ends)
        if r.variables.rules_out(compare(first, "<", last)):  # It picks one lane.
            picked = whole.number_at([solver.minimum((first, whole.count - 1))])
            number = solver.choose(compare(first, "<=", last), picked, ZERO)
        else:
            number = whole.some_sum(solver.maximum((last - first + 1, ZERO)), whole.shape)
    else:
        span = r.variables.interval(whole.count * block.number)
        number = r.opaque(whole.cause, whole.shape, span, is_data=from_memory(r, block))
    return integers.result(r, number, block.element, whole.shape, whole.hazards)


def _extremum(name: str, pick: Callable[[Sequence[Poly]], Poly]) -> None:
    def value_of(whole: _Reduction, *, widens: bool) -> Value:
        if not isinstance(whole.block, Ints):
            return whole.data()
        block = whole.block = integers.exact(whole.r, whole.block)
        if lanes := whole.corners() or whole.all_lanes():
            number = pick(lanes)
        else:
            number = whole.number_at([whole.some_index(size) for size in whole.sizes])
        element = INT32 if widens and block.element.bits < 32 else block.element
        value = solver.nonzero(number) if element == BOOL else number
        return Ints(value, element, whole.shape, whole.hazards)

    def index_of(whole: _Reduction, takes_first: Value) -> Value:
        index = whole.some_index(whole.count)
        is_signed = isinstance(whole.block, Ints) and whole.block.element.signed
        if is_signed and len(whole.sizes) == 1 and bool_of(whole.r, takes_first):
            # Any lane but the first wins only if it is better than the first.
            assert isinstance(whole.block, Ints)
            whole.block = integers.exact(whole.r, whole.block)
            index = solver.minimum((index, whole.count - 1))
            own, first = whole.number_at([index]), whole.number_at([ZERO])
            index = solver.choose(compare(own, ">" if name == "max" else "<", first), index, ZERO)
        return Ints(index, INT32, whole.shape, whole.hazards)

    @row(f"tl.{name}", on_unknown="total", is_method=True)
    def extremum(
        r: Reading,
        input: Value,
        axis: Value = NONE,
        return_indices: Value = NO,
        return_indices_tie_break_left: Value = YES,
        keep_dims: Value = NO,
    ) -> Value:
        whole = _Reduction(r, name, input, axis, keep_dims)
        if bool_of(r, return_indices):
            value = value_of(whole, widens=False)
            return Items((value, index_of(whole, return_indices_tie_break_left)))
        return value_of(whole, widens=True)

    @row(f"tl.arg{name}", on_unknown="total", is_method=True)
    def place(
        r: Reading, input: Value, axis: Value, tie_break_left: Value = YES, keep_dims: Value = NO
    ) -> Value:
        return index_of(_Reduction(r, f"arg{name}", input, axis, keep_dims), tie_break_left)


_extremum("max", solver.maximum)
_extremum("min", solver.minimum)


@row("tl.cumsum", on_unknown="total", is_method=True)
def cumsum(
    r: Reading, input: Value, axis: Value = NO, reverse: Value = NO, dtype: Value = NONE
) -> Value:
    whole = _Reduction(r, "cumsum", _summed(r, input, dtype), axis, YES)
    block, cause = whole.block, whole.cause
    if isinstance(axis, Nothing):
        raise Unexpected
    hazards = maybe_behind(r, cause, block.hazards)
    if isinstance(block, Data):
        return any_data(r, cause, _widened(block.element), block.shape, hazards)
    # It is the lane's own value, and a sum of those that come before it.
    lane, (first, last) = r.variables.lanes(block.shape)[whole.reduced[0]], whole.support()
    if bool_of(r, reverse):
        first = solver.maximum((first, lane + 1))
    else:
        last = solver.minimum((last, lane - 1))
    count = solver.maximum((last - first + 1, ZERO))
    number = block.number + whole.some_sum(count, block.shape)
    return integers.result(r, number, block.element, block.shape, hazards)


def _combining(r: Reading, name: str, input: Value, combine_fn: Value) -> Value:
    """The user's function is read once, on any two values, for whatever else it may do."""
    blocks, cause = [block_of(r, item) for item in listed(input)], r.cause(f"`tl.{name}`")
    types = [block.element for block in blocks if not isinstance(block, Pointers)]
    if not isinstance(combine_fn, Function) or combine_fn.is_bare or len(types) < len(blocks):
        raise Unexpected
    accesses, phase = len(r.record.accesses), r.phase
    with r.only_if(r.flag(cause)):
        result = r.run(combine_fn, [any_tensor(r, cause, of, ()) for of in 2 * types])
    if len(r.record.accesses) > accesses or r.phase != phase:
        raise Unexpected
    return lost_at_run_time(r, cause, *blocks, result)


@row("tl.reduce", on_unknown="own", is_method=True)
def reduce(
    r: Reading, input: Value, axis: Value, combine_fn: Value, keep_dims: Value = NO
) -> Value:
    return _combining(r, "reduce", input, combine_fn)


@row("tl.associative_scan", on_unknown="own", is_method=True)
def associative_scan(
    r: Reading, input: Value, axis: Value, combine_fn: Value, reverse: Value = NO
) -> Value:
    unknown = _combining(r, "associative_scan", input, combine_fn)
    cause = r.cause("`tl.associative_scan`")
    return any_like(r, cause, input) if isinstance(input, Data) else unknown
