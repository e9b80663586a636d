"""Axes, the splits and merges that make them, and a tensor's domain.

A tensor starts with one *root* axis for each dimension, and one for each that it reduces. Splits
and merges lead from those to its *scheduled* axes, which are its loops, the outermost first:

    root        [n, m]
    merge(0)    [n*m]
    split(0, 4) [(n*m + 3)//4, 4]      element (v//m, v % m) at v = 4*outer + inner, if v < n*m
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from symshape_solver import ONE, floor_divide

from ..symbolic.values import SymInt, as_sym_int, common_env, sym_int
from .parallel import ParallelType

if TYPE_CHECKING:
    from .tensor_view import TensorView


class IterType(StrEnum):
    ITERATION = "iteration"
    REDUCTION = "reduction"
    BROADCAST = "broadcast"  # the tensor's value is the same all along it


@dataclass(eq=False)
class LoopBinding:
    """An axis runs in one of these. `compute_at` gives several tensors one, at one position."""

    runs_once: bool
    parallel_type: ParallelType = ParallelType.Serial
    sharers: list[TensorView] = field(default_factory=list)  # empty unless there are several


class IterDomain:
    """This is one axis. Axes compare by identity."""

    __slots__ = ("_loop", "_source", "_stands_for", "extent", "iter_type")

    def __init__(self, extent: SymInt | int, iter_type: IterType = IterType.ITERATION) -> None:
        self.extent, self.iter_type = as_sym_int(extent), IterType(iter_type)
        self._source: Transform | None = None
        self._loop = LoopBinding(self._is_single)
        # A *repeat* is a broadcast axis that `compute_at` adds where a consumer has a dimension
        # that the producer lacks. This is that dimension.
        self._stands_for: IterDomain | None = None

    def __repr__(self) -> str:
        bound = "" if self.parallel_type is ParallelType.Serial else f":{self.parallel_type}"
        return f"{self.iter_type[0]}{{{self.extent}}}{bound}"

    @property
    def parallel_type(self) -> ParallelType:
        return self._loop.parallel_type

    @property
    def is_reduction(self) -> bool:
        return self.iter_type is IterType.REDUCTION

    @property
    def is_broadcast(self) -> bool:
        return self.iter_type is IterType.BROADCAST

    @property
    def _is_single(self) -> bool:
        return self.extent._poly == ONE

    @property
    def _needs_loop(self) -> bool:
        return not self.parallel_type.is_launched and not self._loop.runs_once


class Transform:
    def __init__(self, inputs: tuple[IterDomain, ...], outputs: tuple[IterDomain, ...]) -> None:
        self.inputs, self.outputs = inputs, outputs
        for axis in outputs:
            axis._source = self


class Split(Transform):
    """`whole = outer*factor + inner`, where the factor is the inner axis's extent."""

    def __init__(self, whole: IterDomain, factor: SymInt) -> None:
        count = floor_divide(whole.extent._poly + factor._poly - 1, factor._poly)
        self.whole = whole
        self.outer = IterDomain(sym_int(count, common_env(whole.extent, factor)), whole.iter_type)
        self.inner = IterDomain(factor, whole.iter_type)
        super().__init__((whole,), (self.outer, self.inner))


class Merge(Transform):
    """`whole = outer*inner.extent + inner`."""

    def __init__(self, outer: IterDomain, inner: IterDomain) -> None:
        self.outer, self.inner = outer, inner
        iter_type = inner.iter_type if outer.is_broadcast else outer.iter_type
        self.whole = IterDomain(outer.extent * inner.extent, iter_type)
        super().__init__((outer, inner), (self.whole,))


@dataclass(frozen=True, repr=False)
class TensorDomain(Sequence[IterDomain]):
    """A domain is the sequence of the scheduled `axes`, which are made from `root`."""

    root: tuple[IterDomain, ...]
    axes: tuple[IterDomain, ...]

    def __init__(self, root: Iterable[IterDomain], axes: Iterable[IterDomain] | None = None):
        root = tuple(root)
        self.__dict__.update(root=root, axes=root if axes is None else tuple(axes))

    def __repr__(self) -> str:
        return repr(list(self.axes))

    def __len__(self) -> int:
        return len(self.axes)

    def __getitem__(self, at: int) -> IterDomain:  # type: ignore[override]
        return self.axes[at]

    @property
    def extents(self) -> tuple[SymInt, ...]:
        return tuple([axis.extent for axis in self.axes])


def history(axes: Iterable[IterDomain]) -> list[Transform]:
    """List the transforms that made these axes, each after those that made its inputs."""
    found: dict[Transform, None] = {}

    def visit(axis: IterDomain) -> None:
        if axis._source and axis._source not in found:
            for earlier in axis._source.inputs:
                visit(earlier)
            found[axis._source] = None

    for axis in axes:
        visit(axis)
    return list(found)


def root_inputs(
    axes: IterDomain | Iterable[IterDomain], order: Iterable[IterDomain] | None = None
) -> list[IterDomain]:
    """List the root axes that these were made from, as first met or as `order` has them."""
    found: dict[IterDomain, None] = {}
    pending = [axes] if isinstance(axes, IterDomain) else list(axes)[::-1]
    while pending:
        if (axis := pending.pop()) not in found:
            found[axis] = None
            pending += reversed(axis._source.inputs) if axis._source else ()
    roots = [axis for axis in found if axis._source is None]
    return roots if order is None else [axis for axis in order if axis in roots]


def repeats_in(axes: IterDomain | Iterable[IterDomain]) -> list[IterDomain]:
    return [root for root in root_inputs(axes) if root._stands_for]
