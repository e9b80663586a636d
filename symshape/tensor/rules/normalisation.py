"""Normalisation layers."""

from typing import Any

from symshape_solver import TRUE, all_of, any_of, compare, remainder, zero

from ..call import Call
from ..dtypes import promote
from ..geometry import Dims, numel, packed
from ..registry import shape_rule
from ..strides.formats import (
    channels_last_name,
    either_layout,
    is_contiguous_in,
    packed_as,
    suggests_channels_last,
)
from ..tensor import SymTensor
from .reductions import require_float


def _start(name: str, input: SymTensor, *parameters: SymTensor | None) -> Call:
    call = Call(name, input, *[tensor for tensor in parameters if tensor is not None])
    require_float(call, input.dtype)
    call.follow_cpu_layouts()
    return call


def _require_sizes(call: Call, sizes: Dims, expected: Dims) -> None:
    if len(sizes) != len(expected):
        raise call.error(f"it expects {len(expected)} sizes, and finds {len(sizes)}")
    for size, wanted in zip(sizes, expected, strict=True):
        call.require_equal(size, wanted, "the size {} should be {}")


def _require_per_channel(call: Call) -> None:
    input, *parameters = (tensor._geometry.sizes for tensor in call.tensors)
    if len(input) < 2:
        raise call.error("the input needs a batch and channels")
    for sizes in parameters:
        _require_sizes(call, sizes, input[1:2])


@shape_rule
def layer_norm(
    input: SymTensor,
    normalized_shape: Any,
    weight: SymTensor | None = None,
    bias: SymTensor | None = None,
    eps: float = 1e-5,
) -> SymTensor:
    call = _start("layer_norm", input, weight, bias)
    _require_normalised(call, normalized_shape)
    return call.new(packed(input._geometry.sizes))


@shape_rule
def rms_norm(
    input: SymTensor, normalized_shape: Any, weight: SymTensor | None = None, eps: object = None
) -> SymTensor:
    """PyTorch computes it by elementwise steps, and then packs it unless it is channels-last."""
    call, source = _start("rms_norm", input, weight), input._geometry
    count = len(_require_normalised(call, normalized_shape))
    if source.is_plain or (known := call.known_with_elements(source.sizes)) is None:
        return call.new(packed(source.sizes))
    wide = input.to(promote(input.dtype, "float32"))
    result = wide.mul(wide.mean(range(-count, 0), keepdim=True))
    result = (result if weight is None else result.mul(weight)).to(input.dtype)
    channels_last = suggests_channels_last(call, source)
    otherwise = result if channels_last is TRUE else result.contiguous()
    return call.new(either_layout(known, channels_last, result._geometry, otherwise._geometry))


def _require_normalised(call: Call, normalized_shape: Any) -> Dims:
    sizes, shape = call.tensors[0]._geometry.sizes, call.sizes(normalized_shape)
    if not shape:
        raise call.error("it needs at least one size to normalise over")
    for found in (sizes[-len(shape) :], *(t._geometry.sizes for t in call.tensors[1:])):
        _require_sizes(call, found, shape)
    return shape


@shape_rule
def group_norm(
    input: SymTensor,
    num_groups: Any,
    weight: SymTensor | None = None,
    bias: SymTensor | None = None,
    eps: float = 1e-5,
) -> SymTensor:
    call, source = _start("group_norm", input, weight, bias), input._geometry
    _require_per_channel(call)
    channels, groups = source.sizes[1], call.at_least(1, num_groups, "the number of groups")
    problem = "{} channels do not split into {} groups"
    call.require(zero(remainder(channels, groups)), problem, channels, groups)
    count = numel(source.sizes)
    call.require(
        compare(count, "!=", groups), "it needs more than one value in each of {} groups", groups
    )
    if input.device != "cpu":
        return call.new(packed(source.sizes))
    return call.new(packed_as(call, source.sizes, suggests_channels_last(call, source)))


@shape_rule
def batch_norm(
    input: SymTensor,
    running_mean: SymTensor | None,
    running_var: SymTensor | None,
    weight: SymTensor | None = None,
    bias: SymTensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> SymTensor:
    call = _start("batch_norm", input, running_mean, running_var, weight, bias)
    source = input._geometry
    _require_per_channel(call)
    if (running_mean is None) != (running_var is None) or (running_mean is None and not training):
        raise call.error("it needs both running statistics, or in training neither")
    if training:
        count = numel((source.sizes[0], *source.sizes[2:]))
        call.require(compare(count, "!=", 1), "training needs more than {} value a channel", count)
    if source.rank not in (4, 5) or source.is_plain:
        return call.new(packed(source.sizes))
    # A tensor that is packed in either format keeps it, and the contiguous one goes first.
    channels_last = is_contiguous_in(input.meta, channels_last_name(source))._condition
    if not call.known.proves(channels_last):
        channels_last = any_of((channels_last, suggests_channels_last(call, source)))
    channels_last = all_of((~input.meta.is_contiguous._condition, channels_last))
    return call.new(packed_as(call, source.sizes, channels_last))
