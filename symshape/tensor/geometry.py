"""Where a tensor's elements lie in its storage.

The stride of a dimension of size 1 addresses nothing, and what PyTorch puts there is erratic:
`x + 1` and `x.relu()` can differ. Following it would fill every stride with cases. So the *strides*
here are simple, and are PyTorch's on each dimension longer than 1 of a tensor that is not empty.

Yet PyTorch does read those idle strides when it picks the layout of a result: a channels-last image
of 1 x 1 pixels is padded to channels-last, and a contiguous one is not. So a geometry also keeps a
*recipe* for the *exact* strides. It runs only when a result may depend on it (`SizeCase`).
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple

from symshape_solver import ONE, ZERO, Condition, Poly, any_of, product, zero

from ..layout.formats import contiguous_order
from ..layout.overlap import last_address

Dims = tuple[Poly, ...]


class Recipe(NamedTuple):
    """`compute(case, *exact strides of each input)` gives the exact strides in that case."""

    compute: Callable[..., Dims]
    inputs: tuple[Geometry, ...] = ()


@dataclass(slots=True, eq=False)
class Geometry:
    """It is immutable. Without a recipe, the strides are exact already.

    `positive` promises that no exact stride of a tensor with elements is 0.
    """

    sizes: Dims
    strides: Dims
    offset: Poly = ZERO
    recipe: Recipe | None = None
    positive: bool = True

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def last(self) -> Poly:
        """Return the highest address, if it has elements."""
        return self.offset + last_address(self.sizes, self.strides)

    @property
    def is_plain(self) -> bool:
        """Tell whether its exact strides are a new contiguous tensor's, symbol for symbol."""
        return self.recipe is None and self.strides == packed(self.sizes).strides

    @property
    def exact_recipe(self) -> Recipe:
        """This recipe serves another geometry that has the same exact strides."""
        return Recipe(lambda _, exact: exact, (self,))

    def restrided(
        self, sizes: Dims, change: Callable[[Dims], Dims], shift: Poly = ZERO
    ) -> Geometry:
        """Make a view whose strides are one function of these strides, at every size."""
        recipe = self.recipe and Recipe(lambda _, exact: change(exact), (self,))
        return Geometry(sizes, change(self.strides), self.offset + shift, recipe, self.positive)


def packed(sizes: Dims, order: Sequence[int] | None = None) -> Geometry:
    """Leave no gaps. `order` lists the dimensions from the innermost; the default is contiguous."""
    return _packed(sizes, tuple(contiguous_order(len(sizes)) if order is None else order))


@lru_cache(maxsize=1024)
def _packed(sizes: Dims, order: tuple[int, ...]) -> Geometry:
    strides, stride = [ONE] * len(sizes), ONE
    is_contiguous = order == tuple(contiguous_order(len(sizes)))
    for dim in order:
        strides[dim] = stride
        if sizes[dim] != ZERO or not is_contiguous:  # as `torch.empty` has it
            stride = product(stride, sizes[dim])
    return Geometry(sizes, tuple(strides))


def numel(sizes: Iterable[Poly]) -> Poly:
    return reduce(product, sizes, ONE)


@lru_cache(maxsize=1024)
def is_empty(sizes: Dims) -> Condition:
    return any_of(map(zero, sizes))


@lru_cache(maxsize=1024)
def is_not_one(size: Poly) -> Condition:
    return ~zero(size - 1)


def replaced(dims: Dims, at: int, *values: Poly) -> Dims:
    return (*dims[:at], *values, *dims[at + 1 :])


def inserted(dims: Dims, at: int, value: Poly) -> Dims:
    return (*dims[:at], value, *dims[at:])
