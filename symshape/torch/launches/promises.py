"""Says what is still promised of a tensor that an operator made from a promised one."""

from ...symbolic.values import SymInt
from ...tensor.tensor import SymTensor
from ...triton import Indices

# Each element stays at its index.
_COPIES = frozenset("clone contiguous to long int short".split())
# Each element is one of the first tensor's.
_SELECTIONS = frozenset(
    "__getitem__ flatten flip gather index_select repeat repeat_interleave reshape".split()
)


def range_of(promise: Indices, tensor: SymTensor) -> Indices | None:
    """Promise of another tensor only the range of this one's elements."""
    if (own := promise.copied_to(promise.tensor)) is None:
        return None
    low, high = (end if isinstance(end, int | SymInt) else None for end in (own.min, own.max))
    return None if low is None and high is None else Indices(tensor, low, high)


def carried(promise: Indices, operator: str, source: SymTensor, made: SymTensor) -> Indices | None:
    if made._storage is source._storage:
        return promise.viewed_as(made)
    if operator in _COPIES:
        return promise.copied_to(made)
    return range_of(promise, made) if operator in _SELECTIONS else None
