"""Memory formats: their names, and the one that PyTorch reads from a tensor's strides."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from symshape_solver import FALSE, TRUE, ZERO, Condition, all_of, any_of, compare, nonnegative

from ...errors import InvalidError
from ...layout import predicates
from ...layout.formats import channels_last_order, contiguous_order
from ...layout.meta import SymbolicShapeMeta
from ...symbolic.env import ShapeEnv
from ...symbolic.values import SymBool
from ..geometry import Dims, Geometry, Recipe, is_empty, is_not_one, packed
from ..reasoning.cases import TooManyCasesError, explore, fold_condition, merge_strides
from ..reasoning.context import CallContext
from ..reasoning.known import KnownFacts, known_facts

_RANKS = {"contiguous": None, "preserve": None, "channels_last": 4, "channels_last_3d": 5}


def stride_is_exact(env: ShapeEnv | None, geometry: Geometry, dim: int) -> Condition:
    """Return where the stride is known to be PyTorch's."""
    known = known_facts(env)
    sizes, stride = geometry.sizes, geometry.strides[dim]
    has_elements, is_long = ~is_empty(sizes), is_not_one(sizes[dim])
    short = known.given(all_of((has_elements, ~is_long))) if geometry.recipe else None
    if short is None:
        return has_elements
    try:
        tree = explore(short, lambda case: case.test(case.exact(geometry)[dim], "==", stride))
    except TooManyCasesError:
        return all_of((has_elements, is_long))
    return all_of((has_elements, any_of((is_long, fold_condition(tree)))))


def format_name(memory_format: object, default: str) -> str:
    """Read a name, or PyTorch's object, such as `torch.contiguous_format`."""
    if memory_format is None:
        return default
    name = str(memory_format).removeprefix("torch.").removesuffix("_format")
    if name not in _RANKS:
        raise InvalidError(
            f"`{memory_format}` is not a memory format; they are {', '.join(_RANKS)}"
        )
    return name


def channels_last_name(operand: Geometry) -> str:
    return "channels_last" if operand.rank == 4 else "channels_last_3d"


def format_order(call: CallContext, name: str, rank: int) -> Sequence[int]:
    if name == "contiguous":
        return contiguous_order(rank)
    if name == "preserve":
        raise call.error("name a memory format; there is none to preserve")
    if rank != _RANKS[name]:
        raise call.error(f"{name} needs rank {_RANKS[name]}, not {rank}")
    return channels_last_order(rank)


def is_contiguous_in(meta: SymbolicShapeMeta, memory_format: object) -> SymBool:
    name = format_name(memory_format, "contiguous")
    if name == "channels_last":
        return meta.is_channels_last_contiguous
    if name == "channels_last_3d":
        return meta.is_channels_last_3d_contiguous
    return meta.is_contiguous


def suggests_channels_last(call: CallContext, geometry: Geometry) -> Condition:
    """Return where PyTorch, which reads the exact strides, takes it for channels-last."""
    sizes, rank = geometry.sizes, geometry.rank
    if rank not in (4, 5) or geometry.is_plain:
        return FALSE
    known = call.known_with_elements(sizes)
    if known is None or _out_of_order(known, geometry):
        return FALSE
    tree = call.explore(
        known,
        lambda case: case.holds(
            known.settle(predicates.strides_like_channels_last(sizes, case.exact(geometry), rank))
        ),
    )
    return all_of((call.known.settle(~is_empty(sizes)), fold_condition(tree)))


def _out_of_order(known: KnownFacts, geometry: Geometry) -> bool:
    """Tell whether two dimensions that are always long rule out channels-last by themselves."""
    sizes, strides = geometry.sizes, geometry.strides
    order = channels_last_order(geometry.rank)
    long = [dim for dim in order if known.proves(compare(sizes[dim], ">", 1))]
    return any(
        known.proves(compare(strides[outer], "<=", strides[inner]))
        for inner, outer in combinations(long, 2)
    )


def packed_as(call: CallContext, sizes: Dims, channels_last: Condition) -> Geometry:
    """Pack the sizes channels-last where the condition holds, and contiguous elsewhere."""
    contiguous = packed(sizes)
    if channels_last is FALSE:
        return contiguous
    last = packed(sizes, channels_last_order(len(sizes)))
    known = call.known_with_elements(sizes)
    return last if known is None else either_layout(known, channels_last, last, contiguous)


def either_layout(
    known: KnownFacts, test: Condition, then: Geometry, otherwise: Geometry
) -> Geometry:
    """Lay out new memory with the sizes of `otherwise`. `known` holds where it is not empty."""
    test, sizes = known.settle(test), otherwise.sizes
    if test is FALSE:
        return otherwise
    if test is TRUE:
        return Geometry(sizes, then.strides, ZERO, then.recipe, then.positive)
    strides = merge_strides(known, test, sizes, then.strides, otherwise.strides)
    recipe = Recipe(lambda case: case.exact(then if case.holds(test) else otherwise))
    return Geometry(sizes, strides, ZERO, recipe, then.positive and otherwise.positive)


def strided(call: CallContext, size: Any, stride: Any) -> Geometry:
    """Read a geometry from the sizes and strides that the user gave."""
    sizes, strides = call.sizes(size), call.shape(stride, "a stride")
    if len(sizes) != len(strides):
        raise call.error(f"there are {len(sizes)} sizes and {len(strides)} strides")
    for step in strides:
        call.require(nonnegative(step), "the stride {} is negative", step)
    known = call.known_with_elements(sizes) or call.known
    positive = all(known.proves(compare(step, ">", 0)) for step in strides)
    return Geometry(sizes, strides, positive=positive)
