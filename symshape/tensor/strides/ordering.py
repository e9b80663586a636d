"""The strides of an elementwise result, which PyTorch packs in the order of its operands' strides.

`_exact_strides` is that algorithm. The rest finds its outcome without running it, in the two usual
situations: all operands are in the default order, or the first one settles the order alone.
"""

from collections.abc import Callable, Sequence
from itertools import combinations

from symshape_solver import ZERO, Condition, all_of, any_of, compare, product

from ...layout import predicates
from ...layout.formats import channels_last_order, contiguous_order
from ...layout.predicates import packed_order
from ..geometry import Dims, Geometry, Recipe, packed
from ..reasoning.cases import SizeCase, fold_strides
from ..reasoning.context import CallContext
from ..reasoning.known import KnownFacts


def elementwise_geometry(call: CallContext, sizes: Dims, operands: Sequence[Geometry]) -> Geometry:
    """A Python number is an operand too, of rank 0."""
    shapes = [operand.sizes for operand in operands]

    def exact(case: SizeCase, *strides: Dims) -> Dims:
        return _exact_strides(case, sizes, shapes, strides)

    return _ordered(call, sizes, operands, exact)


def preserved_geometry(call: CallContext, source: Geometry) -> Geometry:
    """Lay out a copy in `preserve_format`."""
    sizes = source.sizes

    def exact(case: SizeCase, strides: Dims) -> Dims:
        if case.holds(predicates.dense(sizes, strides)):
            return strides
        return packed(sizes, _sorted_dims(case, sizes, [strides])).strides

    if source.recipe is None and packed_order(source.sizes, source.strides) is not None:
        return Geometry(sizes, source.strides, positive=source.positive)
    geometry = _ordered(call, sizes, [source], exact, keeps_idle_strides=True)
    return Geometry(sizes, geometry.strides, ZERO, geometry.recipe, source.positive)


def _ordered(
    call: CallContext,
    sizes: Dims,
    operands: Sequence[Geometry],
    exact: Callable[..., Dims],
    *,
    keeps_idle_strides: bool = False,
) -> Geometry:
    default, recipe = packed(sizes), Recipe(exact, tuple(operands))
    if all(operand.is_plain for operand in operands):
        return default
    known = call.known_with_elements(sizes)
    if known is None:
        return default
    if len(sizes) < 2 or all(_in_default_order(known, operand) for operand in operands):
        return Geometry(sizes, default.strides, recipe=recipe) if keeps_idle_strides else default
    leader = next((operand for operand in operands if operand.rank > 1), operands[0])
    if (order := _order_imposed(known, sizes, leader)) is not None:
        strides = packed(sizes, order).strides
    else:
        tree = call.explore(known, lambda case: exact(case, *map(case.exact, operands)))
        strides = fold_strides(tree, sizes)
    positive = any(operand.positive for operand in operands)  # a 0 is kept only if all have it
    return Geometry(sizes, strides, recipe=recipe, positive=positive)


def _in_default_order(known: KnownFacts, operand: Geometry) -> bool:
    """Tell whether it never asks for two dimensions to be swapped."""
    if operand.rank < 2 or operand.is_plain:
        return True
    sizes, strides = operand.sizes, operand.strides
    return operand.recipe is None and all(
        strides[outer] == ZERO
        or known.proves(compare(strides[outer], ">=", product(sizes[inner], strides[inner])))
        for outer, inner in combinations(range(operand.rank), 2)
    )


def _order_imposed(known: KnownFacts, sizes: Dims, leader: Geometry) -> Sequence[int] | None:
    """If no stride of the first operand is 0, and its long dimensions never tie, they decide."""
    if not leader.positive or leader.rank != len(sizes):
        return None
    if not all(map(known.equal, leader.sizes, sizes)):
        return None
    if (order := packed_order(leader.sizes, leader.strides)) is not None:
        return order
    strides, default = leader.strides, contiguous_order(len(sizes))

    def long_before(a: int, b: int) -> Condition:
        short = (compare(sizes[dim], "==", 1) for dim in (a, b))
        return any_of((*short, compare(strides[a], "<", strides[b])))

    likely = sorted(default, key=lambda dim: strides[dim].evaluate(known.typical))
    for candidate in (likely, default):
        if all(known.proves(long_before(a, b)) for a, b in combinations(candidate, 2)):
            return candidate
    return None


def _exact_strides(
    case: SizeCase, sizes: Dims, shapes: list[Dims], operands: Sequence[Dims]
) -> Dims:
    rank = len(sizes)
    if all(len(shape) == rank for shape in shapes) and all(
        case.test(a, "==", b) for shape in shapes for a, b in zip(shape, sizes, strict=True)
    ):
        if all(case.holds(predicates.contiguous(sizes, strides)) for strides in operands):
            return packed(sizes).strides
        if all(case.holds(predicates.channels_last_contiguous(sizes, s, 4)) for s in operands):
            return packed(sizes, channels_last_order(rank)).strides
        first = operands[0]
        alike = all_of(compare(a, "==", b) for s in operands for a, b in zip(s, first, strict=True))
        if case.holds(alike) and case.holds(predicates.dense(sizes, first)):
            return first
    broadcast = [
        (ZERO,) * (rank - len(shape))
        + tuple(
            stride if case.test(size, "==", target) else ZERO
            for size, stride, target in zip(shape, strides, sizes[rank - len(shape) :], strict=True)
        )
        for shape, strides in zip(shapes, operands, strict=True)
        if len(shape) > 1
    ]
    return packed(sizes, _sorted_dims(case, sizes, broadcast)).strides


def _sorted_dims(case: SizeCase, sizes: Dims, operands: Sequence[Dims]) -> list[int]:
    """Sort by insertion, innermost first, passing over the pairs that no operand can order."""

    def belongs_outside(a: int, b: int) -> bool | None:
        for strides in operands:
            if case.test(strides[a], "==", 0) or case.test(strides[b], "==", 0):
                continue
            if case.test(strides[a], "<", strides[b]):
                return False
            longer = compare(sizes[a], ">", sizes[b])
            if case.holds(any_of((compare(strides[a], ">", strides[b]), longer))):
                return True
        return None

    order = list(contiguous_order(len(sizes)))
    for start in range(1, len(order)):
        at = start
        for before in reversed(range(start)):
            swap = belongs_outside(order[before], order[at])
            if swap:
                order[before], order[at], at = order[at], order[before], before
            elif swap is not None:
                break
    return order
