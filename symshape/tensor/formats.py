"""Memory formats: their names, and the one that PyTorch reads from a tensor's strides."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from symshape_solver import FALSE, Condition, all_of, any_of, compare

from ..errors import InvalidError
from ..layout import predicates
from ..layout.formats import channels_last_order, contiguous_order
from ..layout.meta import SymbolicShapeMeta
from ..symbolic.values import SymBool, sym_bool, sym_int
from .call import Call
from .cases import TooManyCasesError, explore, fold_condition
from .either import either_layout
from .geometry import Dims, Geometry, is_empty, is_not_one, packed
from .knowledge import Knowledge, knowledge_of
from .tensor import SymTensor

_RANKS = {"contiguous": None, "preserve": None, "channels_last": 4, "channels_last_3d": 5}


class TensorMeta(SymbolicShapeMeta):
    """A tensor's view. It knows its bytes, and PyTorch's strides on the dimensions of size 1."""

    def __init__(self, tensor: SymTensor) -> None:
        geometry, env = tensor._geometry, tensor._env
        strides = () if tensor.is_sparse else tensor._symbolic(geometry.strides)
        offset = sym_int(geometry.offset, env)
        super().__init__(tensor.sizes, strides, offset, strides_valid=tensor.strides_valid)
        self._item_size, self._memory = tensor.element_size(), tensor._storage._real[0]
        # A twin, since the tensor holds this object, and a cycle would keep real memory alive.
        self._twin = SymTensor._make(env, geometry, tensor._dtype, tensor._storage, tensor._keys)

    @property
    def is_channels_last(self) -> SymBool:
        return self._twin.is_channels_last

    @property
    def is_channels_last_3d(self) -> SymBool:
        return self._twin.is_channels_last_3d


def stride_is_exact(tensor: SymTensor, dim: int) -> Condition:
    """Where the tensor's stride is known to be PyTorch's."""
    geometry, known = tensor._geometry, knowledge_of(tensor._env)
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
    """From a name, or from PyTorch's object, such as `torch.contiguous_format`."""
    if memory_format is None:
        return default
    name = str(memory_format).removeprefix("torch.").removesuffix("_format")
    if name not in _RANKS:
        raise InvalidError(
            f"`{memory_format}` is not a memory format; they are {', '.join(_RANKS)}"
        )
    return name


def format_order(call: Call, name: str, rank: int) -> Sequence[int]:
    if name == "contiguous":
        return contiguous_order(rank)
    if name == "preserve":
        raise call.error("name a memory format; there is none to preserve")
    if rank != _RANKS[name]:
        raise call.error(f"{name} needs rank {_RANKS[name]}, not {rank}")
    return channels_last_order(rank)


def is_contiguous_in(tensor: SymTensor, memory_format: object) -> SymBool:
    name = format_name(memory_format, "contiguous")
    if name == "channels_last":
        return tensor.meta.is_channels_last_contiguous
    if name == "channels_last_3d":
        return tensor.meta.is_channels_last_3d_contiguous
    return tensor.meta.is_contiguous


def is_strided_like_channels_last(tensor: SymTensor, rank: int) -> SymBool:
    if tensor.ndim != rank or tensor.is_sparse:
        return sym_bool(FALSE, tensor._env)
    call = Call("is_channels_last", tensor)
    return sym_bool(suggests_channels_last(call, tensor._geometry), tensor._env)


def suggests_channels_last(call: Call, geometry: Geometry) -> Condition:
    """Where PyTorch takes the tensor for channels-last. It reads the exact strides for that."""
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


def _out_of_order(known: Knowledge, geometry: Geometry) -> bool:
    """Whether two dimensions that are always long rule out channels-last by themselves."""
    sizes, strides = geometry.sizes, geometry.strides
    order = channels_last_order(geometry.rank)
    long = [dim for dim in order if known.proves(compare(sizes[dim], ">", 1))]
    return any(
        known.proves(compare(strides[outer], "<=", strides[inner]))
        for inner, outer in combinations(long, 2)
    )


def packed_as(call: Call, sizes: Dims, channels_last: Condition) -> Geometry:
    """New memory that is channels-last where the condition holds, and contiguous elsewhere."""
    contiguous = packed(sizes)
    if channels_last is FALSE:
        return contiguous
    last = packed(sizes, channels_last_order(len(sizes)))
    known = call.known_with_elements(sizes)
    return last if known is None else either_layout(known, channels_last, last, contiguous)
