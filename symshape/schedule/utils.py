"""The analyses that lowering is built from. The helpers for scopes are in `symshape.ir.scopes`."""

from .allocation import allocation_point
from .domain import root_inputs
from .nests import open_axis_loop
from .operations import (
    is_scalar_op,
    is_tensor_op,
    producer_to_consumer_root_map,
    tensor_output,
    terminal_axis,
)
from .tensor_view import viewed_as
from .threads import parallel_broadcast_domains, thread_predicates

__all__ = [
    "allocation_point",
    "is_scalar_op",
    "is_tensor_op",
    "open_axis_loop",
    "parallel_broadcast_domains",
    "producer_to_consumer_root_map",
    "root_inputs",
    "tensor_output",
    "terminal_axis",
    "thread_predicates",
    "viewed_as",
]
