"""From a scheduled fusion to one kernel: the loops, and each tensor's statements in them.

An axis that is bound to the launch has no loop of its own, and is indexed by the block's or the
thread's number. A reduction starts before its first serial reduction loop, and ends after it:

    for i0 in range(n):
        partial[()] = 0                         start
        for i1 in range((m + 127)//128):
            partial[()] += x[i0, 128*i1 + tx]   compute
        ... across threads, then y[i0] = ...    finish
"""

from collections.abc import Sequence
from math import inf

from symshape_solver import Poly, compare

from ..errors import InvalidError
from ..ir import AtomicAdd, Buf, Const, Dtype, Expr, Let, Load, Memory, Reduce, Store, scopes
from .allocation import StoredTensor, allocation_point, stored_axes
from .arithmetic import IndexArithmetic
from .domain import IterDomain, Split, repeats_in
from .draft import Draft
from .errors import ScheduleError
from .exchange import Exchange
from .graph import TensorGraph
from .indexing import Indexer, loop_values
from .kernel import LoweredKernel
from .nests import steps
from .operations import Operation, is_scalar_op, producer_to_consumer_root_map
from .parallel import BLOCKS, THREADS
from .tensor_view import TensorView
from .threads import ThreadPlan
from .values import Scalar


def lower(fusion: TensorGraph, simplify: bool) -> LoweredKernel:
    if not fusion.outputs:
        raise InvalidError("the fusion has no output; name one with `fusion.output`")
    for name in (*fusion.inputs, *fusion.outputs, *fusion._scalars):
        if name in fusion.env._facts.ranges:
            raise InvalidError(f"`{name}` is a parameter of the fusion, and now names a symbol too")
    writer = _NestWriter(fusion, simplify)
    writer.nest(writer.draft.body, writer.plan.tensors, 0)
    inputs, outputs = (
        [writer.storage[tensor].buf for tensor in tensors.values()]
        for tensors in (fusion.inputs, fusion.outputs)
    )
    launch = {kind: writer.arithmetic.size(n) for kind, n in writer.draft.launch.items()}
    scalars = list(fusion._scalars.values())
    body = writer.draft.finished(_scalar_assignments(fusion, writer.plan.tensors))
    return LoweredKernel(body, fusion.name, fusion.env, inputs, outputs, scalars, launch)


class _NestWriter:
    def __init__(self, fusion: TensorGraph, simplify: bool) -> None:
        plan = self.plan = ThreadPlan(fusion)
        depth = max(len(tensor.domain) for tensor in plan.tensors)
        arithmetic = self.arithmetic = IndexArithmetic(fusion.env, depth, simplify)
        launch = {k: arithmetic.simplified(plan.launch_extent(k)) for k in plan.launched.types}
        self.draft = Draft(arithmetic, launch)
        self.root_map = producer_to_consumer_root_map(fusion.operations)
        self.storage = {
            tensor: StoredTensor(
                Buf(name, tensor.shape, tensor.dtype, strides=tensor._strides), tensor._dims
            )
            for name, tensor in fusion.inputs.items()
        }
        self.output_names = {tensor: name for name, tensor in fusion.outputs.items()}
        self.accumulators: dict[TensorView, StoredTensor] = {}

    def nest(self, scope: scopes.Scope, tensors: Sequence[TensorView], start: int) -> None:
        for at, members in steps(tensors, start):
            reductions = [t for t in members if _reducer(t) and _first_reduction_loop(t) == at]
            for tensor in reductions:
                self.start(scope, tensor)
            if at is None:
                self.compute(scope, *members)
            else:
                self.nest(self.draft.open_loop(scope, members[-1].domain[at], at), members, at + 1)
            for tensor in reductions:
                self.finish(scope, tensor)

    def start(self, scope: scopes.Scope, tensor: TensorView) -> None:
        """A reduction accumulates in place, unless threads or blocks each have only a part."""
        plan, (indexer, loops) = self.plan, self.around_reduction(tensor)
        accumulator = self.allocate(scope, tensor)
        predicates = indexer.predicates(plan.computed_by_first(tensor))
        if plan.reduced[tensor] or plan.broadcasts[tensor]:
            axes = [axis for _, axis in loops]
            sizes = [self.arithmetic.size(axis.extent._poly) for axis in axes]
            partial = Buf(f"{tensor.name}_part", sizes, tensor.dtype, memory=Memory.LOCAL)
            # Threads beyond the bounds contribute too: the identity.
            accumulator, predicates = StoredTensor(self.draft.allocate(partial, scope), axes), ()
        self.accumulators[tensor] = accumulator
        first = _identity(_reducer(tensor), tensor.dtype)
        store = Store(accumulator.buf, indexer.indices(accumulator.axes), first)
        self.draft.write(self.opened(scope, loops), store, predicates)

    def compute(self, scope: scopes.Scope, tensor: TensorView) -> None:
        plan = self.plan
        indexer = Indexer(tensor, loop_values(tensor), self.arithmetic, self.draft.in_launch)
        value, foreign = self.element(tensor, indexer)
        first_only = plan.computed_by_first(tensor)
        if reducer := _reducer(tensor):
            buf, axes = self.accumulators[tensor]
            update = Reduce(buf, indexer.indices(axes), value, reducer)
            self.draft.write(scope, update, indexer.predicates(first_only), foreign)
            return
        self.allocate(scope, tensor)
        if plan.broadcasts[tensor]:
            exchange = self.exchange(scope, tensor, value)
            exchange.offer(indexer.predicates(first_only | exchange.first_only), foreign)
            value, foreign = exchange.result(plan.stored_by_first(tensor))
        self.store(scope, tensor, indexer, value, foreign)

    def finish(self, scope: scopes.Scope, tensor: TensorView) -> None:
        plan, (partial, axes) = self.plan, self.accumulators[tensor]
        if partial is self.storage[tensor].buf:
            return
        indexer, loops = self.around_reduction(tensor)
        scope = self.opened(scope, loops)
        value, foreign = Load(partial, indexer.indices(axes)), list[Buf]()
        if (across := plan.reduced[tensor] & THREADS) or plan.broadcasts[tensor]:
            exchange = self.exchange(scope, tensor, value)
            exchange.offer(self.draft.only_first(exchange.first_only), [])
            for kind in across.types:
                exchange.reduce(kind, _reducer(tensor))
            value, foreign = exchange.result(plan.stored_by_first(tensor))
        self.store(scope, tensor, indexer, value, foreign)

    def store(
        self,
        scope: scopes.Scope,
        tensor: TensorView,
        indexer: Indexer,
        value: Expr,
        foreign: list[Buf],
    ) -> None:
        buf, axes = self.storage[tensor]
        write = AtomicAdd if self.plan.reduced[tensor] & BLOCKS else Store
        predicates = indexer.predicates(self.plan.stored_by_first(tensor))
        self.draft.write(scope, write(buf, indexer.indices(axes), value), predicates, foreign)

    def element(self, tensor: TensorView, indexer: Indexer) -> tuple[Expr, list[Buf]]:
        """Return the value of one element, and the buffers in it that other threads wrote."""
        assert tensor.definition
        plan, loads, foreign = self.plan, [], []
        for producer, roots in tensor.definition._operands:
            storage = self.storage[producer]
            indices, from_other_thread = indexer.read(producer, roots, storage, self.root_map)
            loads.append(Load(storage.buf, indices))
            if producer.definition and producer.memory is not Memory.LOCAL:
                from_first = plan.stored_by_first(producer) - plan.computed_by_first(tensor)
                if from_other_thread or self.draft.only_first(from_first & THREADS):
                    foreign.append(storage.buf)
        return tensor.definition._element(*loads), foreign

    def exchange(self, scope: scopes.Scope, tensor: TensorView, value: Expr) -> Exchange:
        return Exchange(self.draft, scope, tensor.name, value, self.plan.spread(tensor) & THREADS)

    # The methods below find the statements' loops and their storage.

    def around_reduction(self, tensor: TensorView) -> tuple[Indexer, list[tuple[int, IterDomain]]]:
        """Return an indexer without the reduction axes, and the loops for its start and finish."""
        values = {a: value for a, value in loop_values(tensor).items() if not a.is_reduction}
        first = _first_reduction_loop(tensor)
        later = () if first is None else list(enumerate(tensor.domain))[first:]
        loops = [(at, axis) for at, axis in later if axis in values and axis._needs_loop]
        return Indexer(tensor, values, self.arithmetic, self.draft.in_launch), loops

    def opened(self, scope: scopes.Scope, loops: list[tuple[int, IterDomain]]) -> scopes.Scope:
        for at, axis in loops:
            scope = self.draft.open_loop(scope, axis, at)
        return scope

    def allocate(self, scope: scopes.Scope, tensor: TensorView) -> StoredTensor:
        readers = self.plan.consumers[tensor]
        loop, position = allocation_point(tensor, scopes.enclosing_loops(scope), readers)
        is_repeated = self.is_written_repeatedly(tensor, position)
        if tensor.memory is Memory.GLOBAL:
            axes = list(tensor._dims)
            zeroed = Const(0, tensor.dtype) if self.plan.reduced[tensor] & BLOCKS else None
            name = self.output_names.get(tensor, tensor.name)
            buf = Buf(name, tensor.shape, tensor.dtype, initializer=zeroed)
            if is_repeated:
                self.draft.reused.add(buf)
        else:
            axes = stored_axes(tensor, position, readers)
            sizes = [self.arithmetic.size(self.stored_extent(axis)) for axis in axes]
            buf = Buf(tensor.name, sizes, tensor.dtype, memory=tensor.memory)
        if tensor not in self.plan.outputs:
            self.draft.allocate(buf, loop)
        self.storage[tensor] = StoredTensor(buf, axes)
        return self.storage[tensor]

    def stored_extent(self, axis: IterDomain) -> Poly:
        """A tile need not be longer than what it is a tile of."""
        extent, split = axis.extent._poly, axis._source
        if isinstance(split, Split) and axis is split.inner:
            whole = self.stored_extent(split.whole)
            if self.arithmetic.proves(compare(whole, "<=", extent)):
                return whole
        return extent

    def is_written_repeatedly(self, tensor: TensorView, position: int) -> bool:
        """Return whether its storage outlives a loop over a dimension that it lacks."""
        repeated = False
        for at, axis in enumerate(tensor.domain):
            if at < position or all(repeat._is_single for repeat in repeats_in(axis)):
                continue
            repeated, runs = True, compare(axis.extent._poly, ">", 0)
            if not axis.is_broadcast and tensor.memory is Memory.GLOBAL:
                cause = "several of its iterations would write one element of global memory"
            elif axis.is_broadcast and axis._needs_loop and not self.arithmetic.proves(runs):
                cause = f"it would never be written where {axis.extent} is 0"
            else:
                continue
            raise ScheduleError(tensor.name, at, f"this loop is over a dimension it lacks: {cause}")
        return repeated


def _scalar_assignments(fusion: TensorGraph, tensors: Sequence[TensorView]) -> list[Let]:
    """Assign the computed scalars that these tensors need, each once and outside every loop."""
    needed: set[Operation | None] = {tensor.definition for tensor in tensors}
    for operation in reversed(fusion.operations):
        if operation in needed:
            needed.update(v.definition for v in operation.inputs if isinstance(v, Scalar))
    operations = filter(is_scalar_op, fusion.operations)
    return [Let(op.output._var, op._value) for op in operations if op in needed]


def _reducer(tensor: TensorView) -> str:
    return (tensor.definition and tensor.definition._reducer) or ""


def _first_reduction_loop(tensor: TensorView) -> int | None:
    loops = (at for at, a in enumerate(tensor.domain) if a.is_reduction and a._needs_loop)
    return next(loops, None)


def _identity(reducer: str, dtype: Dtype) -> Const:
    low, high = (-inf, inf) if dtype.is_float else dtype.range
    return Const({"+": 0, "*": 1, "max": low, "min": high}[reducer], dtype)
