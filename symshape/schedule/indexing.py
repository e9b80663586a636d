"""From a tensor's loop variables to its own indices and predicates, and to its producers' indices.

Its own transforms are undone, from the loops to the root axes. Those give the producer's root axes,
and the producer's transforms are then done again, up to the axes that it stores.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from symshape_solver import ONE, ZERO, Poly, compare, floor_divide, remainder

from ..ir import Expr, Memory
from .allocation import StoredTensor
from .arithmetic import (
    IndexArithmetic,
    Predicate,
    Premises,
    is_first,
    launch_variable,
    loop_variable,
)
from .domain import IterDomain, Merge, Split, history, repeats_in, root_inputs
from .errors import ScheduleError
from .operations import RootMap, terminal_axis
from .parallel import ParallelTypeBitmap
from .tensor_view import TensorView

Values = dict[IterDomain, Poly]


def loop_values(tensor: TensorView) -> Values:
    """Give each scheduled axis its variable. Along a broadcast axis, the index stays 0."""

    def value(at: int, axis: IterDomain) -> Poly:
        if axis.parallel_type.is_launched:
            return launch_variable(axis.parallel_type)
        return loop_variable(at) if axis._needs_loop else ZERO

    return {a: ZERO if a.is_broadcast else value(at, a) for at, a in enumerate(tensor.domain)}


class Indexer:
    """It indexes a statement inside the given `loops` of a tensor. `launch` bounds each thread."""

    def __init__(
        self, tensor: TensorView, loops: Values, arithmetic: IndexArithmetic, launch: Premises
    ) -> None:
        self.tensor, self.domain, self.arithmetic = tensor, list(loops), arithmetic
        self.values = dict(loops)
        self.ranges = launch
        self.bounds: list[Predicate] = []
        for axis, value in self.values.items():
            inside = Predicate(value, "<", arithmetic.simplified(axis.extent._poly))
            if value != ZERO and axis.parallel_type.is_launched:  # the launch may be longer
                self.bounds.append(inside)
                self.values[axis] = ZERO if inside.right == ONE else value
            elif value != ZERO:
                self.ranges += (inside.condition,)
        # What has been undone, so that a producer that did the same needs no arithmetic at all.
        self._splits: dict[tuple[Poly, Poly], tuple[Poly, Poly]] = {}
        for transform in reversed(history(self.domain)):
            if isinstance(transform, Split):
                self._undo_split(transform)
            elif isinstance(transform, Merge):
                self._undo_merge(transform)
        conditions = (bound.condition for bound in arithmetic.needed(self.bounds, self.ranges))
        self.premises = (*self.ranges, *conditions)

    def _undo_split(self, split: Split) -> None:
        outer, inner = (self.values.get(axis, ZERO) for axis in split.outputs)
        factor = split.inner.extent._poly
        whole = self.values[split.whole] = outer * factor + inner
        self._splits[whole, factor] = outer, inner
        if whole != ZERO:
            self.bounds.append(Predicate(whole, "<", split.whole.extent._poly))

    def _undo_merge(self, merge: Merge) -> None:
        whole, radix = self.values.get(merge.whole, ZERO), merge.inner.extent._poly
        outer = ZERO if merge.outer._is_single else floor_divide(whole, radix)
        self.values[merge.outer], self.values[merge.inner] = outer, whole - outer * radix

    def predicates(self, first_only: ParallelTypeBitmap) -> tuple[Predicate, ...]:
        return self.arithmetic.needed([*self.bounds, *is_first(first_only)], self.ranges)

    def indices(self, axes: Sequence[IterDomain], values: Values | None = None) -> tuple[Expr, ...]:
        values = self.values if values is None else values
        polys = (self.arithmetic.simplified(values.get(a, ZERO), self.premises) for a in axes)
        return tuple(map(self.arithmetic.expr, polys))

    def read(
        self, producer: TensorView, roots: RootMap, storage: StoredTensor, root_map: RootMap
    ) -> tuple[tuple[Expr, ...], bool]:
        """Return the indices of the producer's element, and whether another thread wrote it."""
        known = {
            dim: self.values.get(own, ZERO) for dim, own in roots.items() if not dim.is_broadcast
        }
        refusal = None
        for repeats in self._repeat_values(producer, root_map):
            values = self._redone(producer, {**known, **repeats})
            try:
                from_other_thread = self._check_visible(producer, values)
            except ScheduleError as error:
                refusal = refusal or error
            else:
                return self.indices(storage.axes, values), from_other_thread
        raise refusal or ScheduleError(
            producer.name, None, f"`{self.tensor.name}` reads it where its loops may be empty"
        )

    def _repeat_values(self, producer: TensorView, root_map: RootMap) -> Iterator[Values]:
        """An element is the same all along a repeat, so any index in range will do."""

        def terminal(root: IterDomain) -> IterDomain:
            return terminal_axis(root._stands_for or root, root_map)

        def choices(repeat: IterDomain) -> list[Poly]:
            extent, proves = repeat.extent._poly, self.arithmetic.proves
            roots = sorted(
                root_inputs(self.domain), key=lambda r: terminal(r) is not terminal(repeat)
            )
            alike = (root for root in roots if proves(compare(root.extent._poly, "==", extent)))
            values = [self.values[root] for root in alike if self.values[root] != ZERO]
            return [*values, ZERO] if proves(compare(extent, ">", 0), self.premises) else values

        repeats = repeats_in(axis for axis in producer.domain if not axis.is_broadcast)
        for values in product(*map(choices, repeats)):
            yield dict(zip(repeats, values, strict=True))

    def _redone(self, producer: TensorView, values: Values) -> Values:
        for transform in history(producer.domain):
            inputs = [values.get(axis, ZERO) for axis in transform.inputs]
            if isinstance(transform, Merge):
                values[transform.whole] = inputs[0] * transform.inner.extent._poly + inputs[1]
            elif isinstance(transform, Split):
                key = inputs[0], transform.inner.extent._poly
                halves = self._splits.get(key) or (floor_divide(*key), remainder(*key))
                values[transform.outer], values[transform.inner] = halves
        return values

    def _check_visible(self, producer: TensorView, wanted: Mapping[IterDomain, Poly]) -> bool:
        """Refuse an element that this thread can't see yet. Return whether another made it."""
        reader, from_other_thread = f"`{self.tensor.name}`", False
        for at, (axis, current) in enumerate(loop_values(producer).items()):
            kind = axis.parallel_type
            inside = at < len(self.domain) and self.domain[at]._loop is axis._loop
            if current == ZERO or (axis.is_reduction if kind.is_launched else not inside):
                continue
            same = compare(wanted.get(axis, ZERO), "==", current)
            can_wait = kind.is_thread and producer.memory is not Memory.LOCAL
            if axis.is_reduction:
                cause = f"{reader} reads it inside this loop, before the reduction is complete"
            elif self.arithmetic.proves(same, self.premises, cheaply=can_wait):
                continue
            elif can_wait:
                from_other_thread = True
                continue
            elif kind.is_thread:
                cause = f"{reader} reads elements that other threads along {kind} hold in local "
                cause += "memory; bind both alike, or put it in shared memory"
            elif kind.is_block:
                cause = f"{reader} reads elements that other blocks along {kind} compute, and "
                cause += "blocks cannot wait for each other; bind both alike"
            else:
                cause = f"{reader} reads elements that other iterations of this loop compute"
            raise ScheduleError(producer.name, at, cause)
        return from_other_thread
