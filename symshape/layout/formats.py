"""Memory formats: the order of their dimensions, and the strides that PyTorch gives them."""

from collections.abc import Iterable, Sequence

from ..errors import InvalidError
from ..symbolic.functions import sym_max
from ..symbolic.values import SymInt


def contiguous_order(rank: int) -> Sequence[int]:
    """List the dimensions, innermost first."""
    return range(rank - 1, -1, -1)


def channels_last_order(rank: int) -> Sequence[int]:
    return (1, *range(rank - 1, 1, -1), 0)


def contiguous_strides(sizes: Iterable[SymInt | int]) -> tuple[SymInt | int, ...]:
    """Give the strides of `torch.empty(sizes)`, where a size of 0 counts as 1."""
    lengths = [_at_least_one(size) for size in sizes]
    return _packed_strides(lengths, contiguous_order(len(lengths)))


def channels_last_strides(sizes: Iterable[SymInt | int]) -> tuple[SymInt | int, ...]:
    """The sizes are NCL, NCHW or NCDHW. As in PyTorch, a size of 0 counts as 0 here."""
    lengths = list(sizes)
    if len(lengths) not in (3, 4, 5):
        raise InvalidError(f"channels-last needs 3, 4 or 5 sizes, not {len(lengths)}")
    return _packed_strides(lengths, channels_last_order(len(lengths)))


def _at_least_one(size: SymInt | int) -> SymInt | int:
    if isinstance(size, SymInt) and size._env and size._env._always_holds((size >= 1)._condition):
        return size
    return sym_max(size, 1)


def _packed_strides(sizes: list[SymInt | int], order: Sequence[int]) -> tuple[SymInt | int, ...]:
    strides: dict[int, SymInt | int] = {}
    stride: SymInt | int = 1
    for dim in order:
        strides[dim], stride = stride, stride * sizes[dim]
    return tuple(strides[dim] for dim in range(len(sizes)))
