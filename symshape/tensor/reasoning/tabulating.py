"""A geometry's recipe as plain data. A recipe is a closure, which cannot be pickled."""

from __future__ import annotations

from dataclasses import dataclass, replace

from symshape_solver import TRUE, Condition

from ...errors import UnsupportedError
from ...symbolic.env import ShapeEnv
from ..geometry import Dims, Geometry, Recipe, is_empty
from .cases import MAX_FORKS, CaseSplit, SizeCase, TooManyCasesError, explore
from .known import known_facts


@dataclass(frozen=True)
class StrideTable:
    """It has the exact strides in each case, and is called as a recipe is."""

    condition: Condition
    then: StrideTable | Dims
    otherwise: StrideTable | Dims

    def __call__(self, case: SizeCase) -> Dims:
        chosen = self.then if case.holds(self.condition) else self.otherwise
        return chosen(case) if isinstance(chosen, StrideTable) else chosen


def tabulated(env: ShapeEnv | None, geometry: Geometry) -> Geometry:
    """Return the same geometry, with every outcome of its recipe worked out."""
    if geometry.recipe is None or isinstance(geometry.recipe.compute, StrideTable):
        return geometry
    known = known_facts(env).given(~is_empty(geometry.sizes))
    if known is None:
        return replace(geometry, recipe=None)
    try:
        table = _table(explore(known, lambda case: case.exact(geometry)))
    except TooManyCasesError:
        raise UnsupportedError(
            f"cannot pickle a SymTensor whose strides have over {MAX_FORKS} cases;"
            " give its sizes a `min` of 2, or pickle its sizes and strides"
        ) from None
    if not isinstance(table, StrideTable):
        table = StrideTable(TRUE, table, table)
    return replace(geometry, recipe=Recipe(table))


def _table(tree: CaseSplit[Dims] | Dims) -> StrideTable | Dims:
    if not isinstance(tree, CaseSplit):
        return tree
    then, otherwise = _table(tree.then), _table(tree.otherwise)
    return then if then == otherwise else StrideTable(tree.condition, then, otherwise)
