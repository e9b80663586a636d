"""A tensor of a fusion: the operators that change its shape, and the steps of its schedule."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from symshape_solver import compare

from ..errors import InvalidError, LimitError
from ..ir import Cast, Dtype, Expr, Memory
from ..ir.dtypes import INT64
from ..symbolic.values import SymInt, as_sym_int
from .compute_at import check_binding, compute_at
from .domain import IterDomain, IterType, Merge, Split, TensorDomain, history
from .errors import ScheduleError
from .operations import TensorOperation
from .parallel import ParallelType
from .values import Value

if TYPE_CHECKING:
    from .graph import TensorGraph

Dims = int | Sequence[int] | None

MAX_TRANSFORMS = 32
MAX_REMERGES = 6  # each may double the length of an index


class TensorView(Value):
    """`Fusion.input` and operators make these. Each step of a schedule returns the tensor itself.

    Operators count *dimensions*, as in `shape`. Steps count the *axes* of `domain`, which include
    the reduction axes. Both count from the end if negative.
    """

    definition: TensorOperation | None

    def __init__(
        self,
        fusion: TensorGraph,
        name: str,
        root: Sequence[IterDomain],
        dims: Sequence[IterDomain],
        dtype: Dtype,
        definition: TensorOperation | None,
    ) -> None:
        self.fusion, self.name, self.dtype, self.definition = fusion, name, dtype, definition
        self._domain = TensorDomain(root)
        self._dims = tuple(dims)  # the axes that consumers see
        self._memory = Memory.LOCAL if definition else Memory.GLOBAL
        self._position = 0
        self._strides: tuple[SymInt, ...] | None = None
        self._number = len(fusion._tensors)  # producers have lower ones
        fusion._tensors.append(self)

    def __repr__(self) -> str:
        text = f"{self.name}: {self.dtype}{self.domain} {self.memory}"
        text += f" = {self.definition}" if self.definition else ""
        return f"{text}, computed at {self._position}" if self._position else text

    @property
    def shape(self) -> tuple[SymInt, ...]:
        return tuple([dim.extent for dim in self._dims])

    @property
    def ndim(self) -> int:
        return len(self._dims)

    @property
    def domain(self) -> TensorDomain:
        return self._domain

    @property
    def root_domain(self) -> tuple[IterDomain, ...]:
        return self._domain.root

    @property
    def memory(self) -> Memory:
        return self._memory

    @property
    def compute_at_position(self) -> int:
        """This many of its leading axes are loops of its consumers."""
        return self._position

    @property
    def producers(self) -> list[TensorView]:
        operands = self.definition._operands if self.definition else []
        return list(dict.fromkeys(producer for producer, _ in operands))

    def axis(self, axis: int) -> IterDomain:
        return self.domain[self._axis_number(axis)]

    # Operators

    def copy(self) -> TensorView:
        """The copy has the same values, with a schedule and a memory of its own."""
        return self._rearranged("copy", range(self.ndim))

    def permute(self, *dims: Any) -> TensorView:
        order = self._dim_numbers(_unpacked(dims))
        if len(order) != self.ndim:
            raise InvalidError(f"`{self.name}` has {self.ndim} dimensions, so list them all")
        return self._rearranged("transpose", order)

    def transpose(self, first: int = -2, second: int = -1) -> TensorView:
        (a,), (b,) = self._dim_numbers([first]), self._dim_numbers([second])
        return self.permute([{a: b, b: a}.get(at, at) for at in range(self.ndim)])

    def broadcast(self, *dims: Any) -> TensorView:
        """Add dimensions of size 1, at these places in the result or where a mask is True."""
        places = _unpacked(dims)
        if places and all(isinstance(flag, bool) for flag in places):
            if places.count(False) != self.ndim:
                raise InvalidError(f"the mask needs {self.ndim} False, for `{self.name}`'s own")
            places = [at for at, is_new in enumerate(places) if is_new]
        rank, own = self.ndim + len(places), iter(range(self.ndim))
        new = self._dim_numbers(places, rank)
        return self._rearranged("broadcast", [None if d in new else next(own) for d in range(rank)])

    def sum(self, dim: Dims = None, *, keepdim: bool = False) -> TensorView:
        return self._reduced("sum", "+", dim, keepdim)

    def prod(self, dim: Dims = None, *, keepdim: bool = False) -> TensorView:
        return self._reduced("prod", "*", dim, keepdim)

    def max(self, dim: Dims = None, *, keepdim: bool = False) -> TensorView:
        return self._reduced("max", "max", dim, keepdim)

    def min(self, dim: Dims = None, *, keepdim: bool = False) -> TensorView:
        return self._reduced("min", "min", dim, keepdim)

    def _rearranged(self, name: str, sources: Sequence[int | None]) -> TensorView:
        """Each dimension of the result is one of ours, or a new one."""
        old = [None if at is None else self._dims[at] for at in sources]
        root = [IterDomain(dim.extent, dim.iter_type) if dim else broadcast_axis() for dim in old]
        roots = {dim: new for dim, new in zip(old, root, strict=True) if dim}
        operation = TensorOperation(name, (self,), [(self, roots)], lambda element: element)
        return self.fusion._define(operation, root, root, self.dtype)

    def _reduced(self, name: str, reducer: str, dims: Dims, keepdim: bool) -> TensorView:
        reduced = range(self.ndim) if dims is None else self._dim_numbers(_unpacked((dims,)))
        root = [
            IterDomain(dim.extent, IterType.REDUCTION if at in reduced else dim.iter_type)
            for at, dim in enumerate(self._dims)
        ]
        kept = [
            broadcast_axis() if a.is_reduction else a for a in root if keepdim or not a.is_reduction
        ]
        dtype = INT64 if reducer in ("+", "*") and not self.dtype.is_float else self.dtype

        def widened(element: Expr) -> Expr:
            return element if element.dtype == dtype else Cast(element, dtype)

        roots = dict(zip(self._dims, root, strict=True))
        operation = TensorOperation(name, (self,), [(self, roots)], widened, reducer)
        return self.fusion._define(operation, root, kept, dtype)

    def _dim_numbers(self, dims: Sequence[int], rank: int | None = None) -> list[int]:
        rank = self.ndim if rank is None else rank
        for dim in dims:
            if not -rank <= _integer(dim, "a dimension") < rank:
                raise InvalidError(
                    f"`{self.name}`: dimension {dim} is out of range for rank {rank}"
                )
        numbers = [int(dim) % rank for dim in dims]
        if len(set(numbers)) < len(numbers):
            raise InvalidError(f"`{self.name}`: a dimension is repeated in {list(dims)}")
        return numbers

    # The schedule

    def split(self, axis: int, factor: SymInt | int) -> Self:
        """Split it into `ceil(extent/factor)` and `factor`, which is guarded to be positive."""
        at, factor = self._free_axis(axis, "split"), as_sym_int(factor)
        env = self.fusion._env_of(factor)
        if not env._require(compare(factor._poly, ">=", 1)):
            raise ScheduleError(self.name, at, f"the factor must be at least 1, not {factor}")
        whole = self.domain[at]
        # There is nothing to spread along a broadcast axis.
        split = Split(whole, as_sym_int(1) if whole.is_broadcast else factor)
        return self._rescheduled(
            [*self.domain.axes[:at], *split.outputs, *self.domain.axes[at + 1 :]]
        )

    def merge(self, outer: int, inner: int | None = None) -> Self:
        """`inner` is the next axis unless given. The result takes the earlier of their places."""
        first = self._free_axis(outer, "merge")
        if inner is None and first + 1 == len(self.domain):
            raise ScheduleError(self.name, first, "it is the last axis, so none follows to merge")
        second = self._free_axis(first + 1 if inner is None else inner, "merge")
        axes = list(self.domain)
        if first == second:
            raise ScheduleError(self.name, first, "cannot merge an axis with itself")
        if {axes[first].iter_type, axes[second].iter_type} == {"iteration", "reduction"}:
            cause = f"cannot merge it with axis {second}: only one of them is a reduction axis"
            raise ScheduleError(self.name, first, cause)
        axes[min(first, second)] = Merge(axes[first], axes[second]).whole
        del axes[max(first, second)]
        return self._rescheduled(axes)

    def reorder(self, *order: Any) -> Self:
        """Give all the axes in their new order, or a dict from some axes to their new places."""
        self._check_computed()
        count = len(self.domain)
        if len(order) == 1 and isinstance(order[0], Mapping):
            pairs = [(self._axis_number(a), self._axis_number(b)) for a, b in order[0].items()]
        else:
            pairs = [(self._axis_number(old), new) for new, old in enumerate(_unpacked(order))]
            if len(pairs) < count:
                left_out = min(set(range(count)) - dict(pairs).keys())
                raise ScheduleError(self.name, left_out, "it is missing from the new order")
        for side in zip(*pairs, strict=True):
            if twice := [at for at in side if side.count(at) > 1]:
                raise ScheduleError(self.name, twice[0], "it comes twice in the new order")
        source = {new: old for old, new in pairs}
        unmoved = (old for old in range(count) if old not in source.values())
        sources = [source[new] if new in source else next(unmoved) for new in range(count)]
        for new, old in enumerate(sources):
            if new != old:
                self._check_unshared(old, "move")
        return self._rescheduled([self.domain[old] for old in sources])

    def parallelize(self, axis: int, parallel_type: ParallelType) -> Self:
        """Bind the axis, for every tensor that shares its loop."""
        self._check_computed()
        at = self._axis_number(axis)
        if not isinstance(parallel_type, ParallelType):
            raise TypeError(f"expected a ParallelType, not {parallel_type!r}")
        loop, extent = self.domain[at]._loop, self.domain[at].extent
        if parallel_type is ParallelType.Unroll and extent._poly.terms:
            cause = f"cannot unroll it: its extent {extent} is not a constant; split it first"
            raise ScheduleError(self.name, at, cause)
        for tensor in loop.sharers or [self]:
            kinds = [parallel_type if a._loop is loop else a.parallel_type for a in tensor.domain]
            check_binding(tensor, tensor.domain.axes, kinds)
        loop.parallel_type = parallel_type
        return self

    def compute_at(self, consumer: TensorView, position: int) -> Self:
        """Compute it, and every tensor on the way, inside the consumer's first `position` loops.

        The splits, merges and order that made those loops are replayed on each. -1 is all loops.
        """
        if not isinstance(consumer, TensorView):
            raise TypeError(f"a consumer is a TensorView, not {type(consumer).__name__}")
        count = len(consumer.domain)
        if not -count - 1 <= _integer(position, "a position") <= count:
            cause = f"cannot compute `{self.name}` at this position: there are only {count} axes"
            raise ScheduleError(consumer.name, position, cause)
        compute_at(self, consumer, int(position) % (count + 1))
        return self

    def set_memory(self, memory: Memory | str) -> Self:
        """Inputs and outputs are global. Any other tensor is local until told otherwise."""
        if memory not in list(Memory):
            raise ScheduleError(self.name, None, f"memory is one of {', '.join(Memory)}")
        if memory != Memory.GLOBAL and (
            not self.definition or self in self.fusion.outputs.values()
        ):
            cause = f"inputs and outputs are global; put a `.copy()` in {memory} memory"
            raise ScheduleError(self.name, None, cause)
        self._memory = Memory(memory)
        return self

    def _rescheduled(self, axes: Sequence[IterDomain]) -> Self:
        transforms = history(axes)
        merges = [transform for transform in transforms if isinstance(transform, Merge)]
        remerges = [m for m in merges if any(isinstance(a._source, Split) for a in m.inputs)]
        if len(transforms) > MAX_TRANSFORMS:
            raise LimitError(f"`{self.name}` may have at most {MAX_TRANSFORMS} splits and merges")
        if len(remerges) > MAX_REMERGES:
            raise LimitError(f"`{self.name}` may have at most {MAX_REMERGES} merges of split axes")
        self._domain = TensorDomain(self.root_domain, axes)
        return self

    def _axis_number(self, axis: int) -> int:
        count = len(self.domain)
        if not -count <= _integer(axis, "an axis") < count:
            raise ScheduleError(self.name, axis, f"there is no such axis in {self.domain}")
        return int(axis) % count

    def _free_axis(self, axis: int, action: str) -> int:
        self._check_computed()
        at = self._axis_number(axis)
        self._check_unshared(at, action)
        if (kind := self.domain[at].parallel_type) is not ParallelType.Serial:
            raise ScheduleError(self.name, at, f"cannot {action} it: it is already bound to {kind}")
        return at

    def _check_unshared(self, at: int, action: str) -> None:
        if others := [tensor for tensor in self.domain[at]._loop.sharers if tensor is not self]:
            cause = f"compute_at shares its loop with `{others[0].name}`, so do this first"
            raise ScheduleError(self.name, at, f"cannot {action} it: {cause}")

    def _check_computed(self) -> None:
        if not self.definition:
            raise ScheduleError(self.name, None, "an input has no loops; schedule a `.copy()`")


@contextmanager
def viewed_as(tensor: TensorView, domain: TensorDomain) -> Iterator[TensorView]:
    """The tensor has this domain for the `with` block, and then its own again."""
    own, tensor._domain = tensor._domain, domain
    try:
        yield tensor
    finally:
        tensor._domain = own


def broadcast_axis() -> IterDomain:
    return IterDomain(1, IterType.BROADCAST)


def _unpacked(arguments: tuple[Any, ...]) -> list[Any]:
    """`f(0, 1)` and `f([0, 1])` mean the same."""
    listed = len(arguments) == 1 and isinstance(arguments[0], Sequence)
    return list(arguments[0] if listed else arguments)


def _integer(value: object, role: str) -> int:
    """Avoid `operator.index`, which would specialise a SymInt."""
    if not isinstance(value, Integral):
        raise TypeError(f"{role} is an int, not {type(value).__name__}")
    return int(value)
