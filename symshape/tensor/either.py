"""Results that take one form at some sizes, and another at the rest. No guard is needed."""

from __future__ import annotations

from symshape_solver import FALSE, TRUE, ZERO, Condition

from .call import Call
from .cases import Case, merge_strides
from .geometry import Dims, Geometry, Recipe
from .knowledge import Knowledge
from .tensor import SymTensor


def view_or_copy(call: Call, shares: Condition, view: Geometry, copy: Geometry) -> SymTensor:
    """A view of the first argument where the condition holds, and a copy elsewhere."""
    storage = call.tensors[0]._storage
    if shares is FALSE:
        return call.new(copy)
    if shares is TRUE:
        return call.new(view, storage=storage)
    known = call.known_with_elements(view.sizes) or call.known
    test = known.settle(shares)

    def exact(case: Case) -> Dims:
        return case.exact(view if case.holds(test) else copy)

    geometry = Geometry(
        view.sizes,
        merge_strides(known, test, view.sizes, view.strides, copy.strides),
        known.choose(test, view.offset, ZERO),
        Recipe(exact),
        view.positive and copy.positive,
    )
    return call.new(geometry, storage=call.new(copy)._storage._unless(shares, storage))


def either_layout(
    known: Knowledge, test: Condition, then: Geometry, otherwise: Geometry
) -> Geometry:
    """New memory with the sizes of `otherwise`. `known` is what holds where it is not empty."""
    test, sizes = known.settle(test), otherwise.sizes
    if test is FALSE:
        return otherwise
    if test is TRUE:
        return Geometry(sizes, then.strides, ZERO, then.recipe, then.positive)
    strides = merge_strides(known, test, sizes, then.strides, otherwise.strides)
    recipe = Recipe(lambda case: case.exact(then if case.holds(test) else otherwise))
    return Geometry(sizes, strides, ZERO, recipe, then.positive and otherwise.positive)
