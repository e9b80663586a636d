"""What convolution and pooling share: their per-dimension arguments, and their ranks."""

from typing import Any

from symshape_solver import Poly, product

from ..call import Call
from ..geometry import Dims
from ..reasoning.context import unpacked


def per_dimension(call: Call, value: Any, count: int, role: str, low: int) -> Dims:
    values = tuple([call.at_least(low, item, role) for item in unpacked(value)])
    if len(values) not in (1, count):
        raise call.error(f"{role} needs 1 or {count} values, not {len(values)}")
    return values if len(values) == count else values * count


def span(kernel: Poly, dilation: Poly) -> Poly:
    """Count the input elements from a window's first to its last."""
    return product(kernel - 1, dilation) + 1


def is_batched(call: Call, spatial: int) -> bool:
    rank = call.tensors[0].ndim
    if rank not in (spatial + 1, spatial + 2):
        raise call.error(f"the input must have rank {spatial + 1} or {spatial + 2}, not {rank}")
    return rank == spatial + 2
