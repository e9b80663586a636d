"""Which threads and blocks compute each tensor, and which of them hold its values afterwards.

Every thread runs the whole kernel. Along a dimension of the launch, a tensor is either *spread*,
because one of its axes is bound to it, or computed by all alike, or computed by the first alone.
"""

from collections.abc import Mapping

from symshape_solver import ONE, Poly, maximum

from ..ir import Memory
from .domain import IterType
from .errors import ScheduleError
from .graph import TensorGraph
from .parallel import BLOCKS, NOWHERE, THREADS, ParallelType, ParallelTypeBitmap
from .tensor_view import TensorView


def bound_types(tensor: TensorView, iter_type: IterType) -> ParallelTypeBitmap:
    kinds = (axis.parallel_type for axis in tensor.domain if axis.iter_type is iter_type)
    return ParallelTypeBitmap.of(*(kind for kind in kinds if kind.is_launched))


def thread_predicates(fusion: TensorGraph) -> dict[TensorView, ParallelTypeBitmap]:
    """Give each tensor the dimensions along which only the first thread or block may compute it.

    Those are where an operand is held by the first alone, as it is after a reduction across
    threads; and, in shared memory, the thread dimensions of the tensor's broadcast axes.
    """
    return ThreadPlan(fusion).predicates


def parallel_broadcast_domains(
    tensor: TensorView, predicates: Mapping[TensorView, ParallelTypeBitmap]
) -> ParallelTypeBitmap:
    """Return the broadcast dimensions that need communication, as only the first has the value."""
    bound = bound_types(tensor, IterType.BROADCAST)
    if tensor.memory is Memory.SHARED:  # every thread can read it as it is
        bound &= BLOCKS
    return bound & predicates.get(tensor, NOWHERE)


class ThreadPlan:
    """The plan covers the `tensors` that the outputs depend on, producers first."""

    def __init__(self, fusion: TensorGraph) -> None:
        self.outputs = list(fusion.outputs.values())
        self.consumers: dict[TensorView, list[TensorView]] = {t: [] for t in self.outputs}
        for tensor in reversed(fusion.tensors):
            for producer in tensor.producers if tensor in self.consumers else ():
                self.consumers.setdefault(producer, []).append(tensor)
        self.tensors = [t for t in fusion.tensors if t in self.consumers and t.definition]
        self.iterated = {t: bound_types(t, IterType.ITERATION) for t in self.tensors}
        self.reduced = {t: bound_types(t, IterType.REDUCTION) for t in self.tensors}
        self.launched = NOWHERE
        for tensor in self.tensors:
            self.launched |= self.spread(tensor)

        self.predicates = dict.fromkeys(fusion.inputs.values(), NOWHERE)
        self.broadcasts: dict[TensorView, ParallelTypeBitmap] = {}
        self._held_by_first = dict(self.predicates)
        for tensor in self.tensors:
            self._follow(tensor)

    def spread(self, tensor: TensorView) -> ParallelTypeBitmap:
        return self.iterated[tensor] | self.reduced[tensor]

    def computed_by_first(self, tensor: TensorView) -> ParallelTypeBitmap:
        """Extend its predicate to wherever several threads would write one element."""
        sharing = {Memory.LOCAL: NOWHERE, Memory.SHARED: THREADS, Memory.GLOBAL: THREADS | BLOCKS}
        alike = self.launched - self.spread(tensor)
        return self.predicates[tensor] | (alike & sharing[tensor.memory])

    def stored_by_first(self, tensor: TensorView) -> ParallelTypeBitmap:
        after_reduction = self.computed_by_first(tensor) | (self.reduced[tensor] & THREADS)
        return after_reduction - self.broadcasts[tensor]

    def launch_extent(self, kind: ParallelType) -> Poly:
        """Return the longest extent bound to it, which is 0 only where every output is empty."""
        axes = (axis for tensor in self.tensors for axis in tensor.domain)
        extents = [a.extent._poly for a in axes if a.parallel_type is kind and not a.is_broadcast]
        may_be_empty = all(kind in self.iterated[output] for output in self.outputs)
        return maximum(extents if may_be_empty else [*extents, ONE])

    def _follow(self, tensor: TensorView) -> None:
        self._check_block_reduction(tensor)
        predicate = NOWHERE
        for producer in tensor.producers:
            predicate |= self._held_by_first[producer]
            for kind in (self._held_by_first[producer] & self.spread(tensor)).types:
                cause = f"only the first block along {kind} has `{producer.name}`"
                cause += ", and blocks cannot wait for each other; bind both alike"
                raise ScheduleError(tensor.name, _position_of(tensor, kind), cause)
        if tensor.memory is Memory.SHARED:
            alike = self.launched - self.spread(tensor)
            predicate |= bound_types(tensor, IterType.BROADCAST) & THREADS & alike
        self.predicates[tensor], self.broadcasts[tensor] = predicate, NOWHERE

        if tensor.memory is Memory.LOCAL:
            wanted = parallel_broadcast_domains(tensor, self.predicates)
            for consumer in self.consumers[tensor]:
                wanted |= self.spread(consumer)
            self.broadcasts[tensor] = wanted & self.stored_by_first(tensor) & THREADS
            self._held_by_first[tensor] = self.stored_by_first(tensor)
        else:
            self._held_by_first[tensor] = self.stored_by_first(tensor) & BLOCKS

    def _check_block_reduction(self, tensor: TensorView) -> None:
        """It is lowered to atomic additions, whose total no block can wait for."""
        for kind in (self.reduced[tensor] & BLOCKS).types:
            assert tensor.definition
            if tensor.definition._reducer != "+":
                cause = f"only a sum can be reduced across blocks, not a {tensor.definition.name}"
            elif consumers := self.consumers[tensor]:
                cause = "a sum across blocks is complete only when the kernel ends, "
                cause += f"but `{consumers[-1].name}` reads it"
            else:
                continue
            raise ScheduleError(tensor.name, _position_of(tensor, kind), cause)


def _position_of(tensor: TensorView, kind: ParallelType) -> int:
    axes = enumerate(tensor.domain)
    return next(at for at, axis in axes if axis.parallel_type is kind and not axis.is_broadcast)
