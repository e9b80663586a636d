"""`SymbolicShapeMeta`: the sizes, strides and offset of one view, and its layout properties."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial, wraps
from itertools import pairwise
from threading import RLock
from typing import Any, TypeVar

from symshape_solver import (
    FALSE,
    ONE,
    TRUE,
    Condition,
    Poly,
    Relation,
    all_of,
    compare,
    nonnegative,
    simplify_condition,
    truth,
    truth_at,
)

from ..errors import InvalidError, LimitError
from ..pickling import Picklable
from ..symbolic.copying import Memo, when_copied
from ..symbolic.env import ShapeEnv
from ..symbolic.partial import restricted
from ..symbolic.values import SymBool, SymInt, common_env, poly_of, sym_bool, sym_int
from . import predicates
from .clauses import without_implied_clauses
from .memory import RealMemory
from .nesting import estimate, typical_point

MAX_RANK = 64
_MAX_QUICK_RELATIONS = 2000

_T = TypeVar("_T")


def _once(compute: Callable[[SymbolicShapeMeta], _T]) -> Callable[[SymbolicShapeMeta], _T]:
    """Compute on first use, in one thread only. (`cached_property` does not lock since 3.12.)"""

    name = compute.__name__

    @wraps(compute)
    def cached(self: SymbolicShapeMeta) -> Any:
        if name not in self._known:
            with self._lock:
                if name not in self._known:
                    self._known[name] = compute(self)
        return self._known[name]

    return cached


class SymbolicShapeMeta(Picklable):
    """A strided view is immutable. Strides and the offset count elements and may have any sign.

    Each layout property is a `SymBool` that is true exactly where a real PyTorch tensor has the
    property. It is simplified by the environment's permanent facts, and records no guard. Without
    valid strides, as for a sparse tensor, all are false.
    """

    # For a tensor's view: the bytes of an element, and the real memory if it has any.
    _item_size: int | None = None
    _memory: RealMemory | None = None

    def __init__(
        self,
        sizes: Iterable[SymInt | int],
        strides: Iterable[SymInt | int] = (),
        storage_offset: SymInt | int = 0,
        *,
        strides_valid: bool = True,
    ) -> None:
        sizes, strides = tuple(sizes), tuple(strides)
        if len(sizes) > MAX_RANK:
            raise LimitError(f"the rank is {len(sizes):,}; the limit is {MAX_RANK}")
        if len(strides) != len(sizes) and (strides or strides_valid):
            raise InvalidError(
                f"sizes and strides differ in rank: {len(sizes)} sizes, {len(strides)} strides"
            )
        self._env = common_env(*sizes, *strides, storage_offset)
        self._sizes = tuple(map(poly_of, sizes))
        self._strides = tuple(map(poly_of, strides))
        self._offset = poly_of(storage_offset)
        self._strides_valid = strides_valid
        self._known: dict[str, Any] = {}
        self._lock = RLock()
        for dim, size in enumerate(self._sizes):
            if not size.terms and size.constant < 0:
                raise InvalidError(f"sizes[{dim}] is negative: {size.constant}")

    def __copy__(self) -> SymbolicShapeMeta:
        """It keeps the properties that are known so far."""
        twin = object.__new__(type(self))
        with self._lock:
            twin.__dict__.update(self.__dict__, _known=dict(self._known), _lock=RLock())
        return twin

    def __deepcopy__(self, memo: Memo) -> SymbolicShapeMeta:
        twin = self.__copy__()
        for name in vars(self).keys() & {"_memory", "_twin"}:  # a tensor's, whose copy has its own
            setattr(twin, name, deepcopy(getattr(self, name), memo))
        when_copied(self._env, memo, lambda env: vars(twin).update(_env=env, _known={}))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name not in ("_known", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _known={}, _lock=RLock())

    def __eq__(self, other: object) -> bool:
        """Compare the normal forms, on the symbols of one environment. The prover is not asked."""
        if not isinstance(other, SymbolicShapeMeta):
            return NotImplemented
        polys = (*self._sizes, *self._strides, self._offset)
        same_symbols = self._env is other._env or not any(poly.terms for poly in polys)
        return same_symbols and self._spelling == other._spelling

    def __hash__(self) -> int:
        return hash(self._spelling)  # not of the environment, which a deep copy may yet replace

    @property
    def _spelling(self) -> tuple[object, ...]:
        return self._sizes, self._strides if self._strides_valid else None, self._offset

    def __repr__(self) -> str:
        strides = f"strides={list(self.strides)}" if self.strides_valid else "strides_valid=False"
        offset = f"storage_offset={self.storage_offset}"
        return f"SymbolicShapeMeta(sizes={list(self.sizes)}, {strides}, {offset})"

    @property
    def sizes(self) -> tuple[SymInt, ...]:
        return tuple(sym_int(size, self._env) for size in self._sizes)

    @property
    def strides(self) -> tuple[SymInt, ...]:
        return tuple(sym_int(stride, self._env) for stride in self._strides)

    @property
    def storage_offset(self) -> SymInt:
        return sym_int(self._offset, self._env)

    @property
    def strides_valid(self) -> bool:
        return self._strides_valid

    @property
    def dim(self) -> int:
        return len(self._sizes)

    @property
    @_once
    def numel(self) -> SymInt:
        product = ONE
        for size in self._sizes:
            product = (product * size).checked()
        return sym_int(product, self._env)

    @property
    @_once
    def is_contiguous(self) -> SymBool:
        return self._settled(self._compute(predicates.contiguous))

    @property
    @_once
    def is_channels_last_contiguous(self) -> SymBool:
        return self._settled(self._compute(predicates.channels_last_contiguous, 4))

    @property
    @_once
    def is_channels_last_1d_contiguous(self) -> SymBool:
        """It has rank 3, packed in the order 1, 2, 0. PyTorch has no name for this format."""
        return self._settled(self._compute(predicates.channels_last_contiguous, 3))

    @property
    @_once
    def is_channels_last_3d_contiguous(self) -> SymBool:
        if self.dim != 5:
            return self._settled(FALSE)
        earlier = self.is_channels_last_contiguous
        return self._unless(earlier, predicates.channels_last_contiguous, 5)

    @property
    @_once
    def is_channels_last(self) -> SymBool:
        """The strides ascend in channels-last order, with or without gaps."""
        if self.dim == 5:
            earlier = self.is_channels_last_3d_contiguous
            return self._unless(earlier, predicates.strides_like_channels_last, 4)
        return self._settled(self._compute(predicates.strides_like_channels_last, 4))

    @property
    @_once
    def is_channels_last_3d(self) -> SymBool:
        if self.dim != 5:
            return self._settled(FALSE)
        return self._unless(self.is_channels_last, predicates.strides_like_channels_last, 5)

    @property
    @_once
    def is_non_overlapping_and_dense(self) -> SymBool:
        """The elements fill a block of memory, in some order. Every empty tensor counts."""
        if self.is_contiguous._condition is TRUE:
            return self.is_contiguous
        if self.dim in (4, 5) and self.is_channels_last_contiguous._condition is TRUE:
            return self.is_channels_last_contiguous
        if self.dim == 5 and self.is_channels_last_3d_contiguous._condition is TRUE:
            return self.is_channels_last_3d_contiguous
        return self._settled(self._compute(predicates.dense, self._ascending_order()))

    def _ascending_order(self) -> list[int] | None:
        """Sort the dimensions not of size 1 by stride, if the permanent facts prove one order."""
        if self._env is None or not self._strides_valid:
            return None
        facts, strides = self._env._shared, self._strides
        dims = [dim for dim, size in enumerate(self._sizes) if size != ONE]
        sample = typical_point(facts)
        order = sorted(dims, key=lambda dim: estimate(strides[dim], sample))
        ascends = all_of(compare(strides[a], "<=", strides[b]) for a, b in pairwise(order))
        proved = any(r.proves(ascends) for r in facts.reasoners(self._env._budget()))
        return order if proved else None

    def _compute(self, predicate: Callable[..., Condition], *args: object) -> Condition:
        return predicate(self._sizes, self._strides, *args) if self._strides_valid else FALSE

    def _unless(self, earlier: SymBool, predicate: Callable[..., Condition], rank: int) -> SymBool:
        """PyTorch rules this format out where an earlier one holds."""
        if earlier._condition is TRUE:
            return self._settled(FALSE)
        return self._settled(all_of((~earlier._condition, self._compute(predicate, rank))))

    def _settled(self, condition: Condition) -> SymBool:
        """Simplify the condition, to TRUE itself if the permanent facts prove it.

        The guards of a call that may yet fail are not among those, since the answer is kept.
        """
        env = self._env
        if env is not None and condition is not TRUE and condition is not FALSE:
            condition = _simplified(env, condition)
        answer = sym_bool(condition, env)
        return answer if env is None else restricted(answer, (partial(_exists, self._sizes),))


def _simplified(env: ShapeEnv, condition: Condition) -> Condition:
    """Most properties always or never hold, and one point tells which of the two to try."""
    facts, budget = env._shared, env._budget()
    if (evident := facts.evident_truth(condition)) is not None:
        return truth(evident)
    if budget.spent and is_huge(condition):
        return condition
    if facts.guess_fits and (holds := truth_at(condition, facts.guess)) is not None:
        likely = condition if holds else ~condition
        if any(reasoner.proves(likely) for reasoner in facts.reasoners(budget)):
            return truth(holds)
    condition = simplify_condition(facts, condition, budget, cheaply=True)
    if budget.spent and is_huge(condition):
        return condition
    if env._always_holds(condition):
        return TRUE
    return without_implied_clauses(facts, condition, budget)


def is_huge(condition: Condition) -> bool:
    """Even the prover's quick stages, which do not watch the clock, take long to go through it."""
    return not isinstance(condition, Relation) and condition.size > _MAX_QUICK_RELATIONS


def meta_of(
    env: ShapeEnv | None, sizes: Iterable[Poly], strides: Iterable[Poly], offset: Poly
) -> SymbolicShapeMeta:
    symbolic = partial(sym_int, env=env)
    return SymbolicShapeMeta(map(symbolic, sizes), map(symbolic, strides), symbolic(offset))


def _exists(sizes: Iterable[Poly]) -> Condition:
    return all_of(map(nonnegative, sizes))
