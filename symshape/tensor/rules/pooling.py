"""Pooling and resampling. A batch of images stays channels-last where it was."""

from typing import Any

from symshape_solver import ONE, Poly, compare, floor_divide, product

from ...errors import UnsupportedError
from ..call import Call
from ..geometry import Dims, Geometry, inserted, packed
from ..reasoning.context import unpacked
from ..registry import named, shape_rule
from ..strides.formats import packed_as, suggests_channels_last
from ..tensor import SymTensor
from .views import picked, unsqueezed
from .windows import is_batched, per_dimension, span

_MODES = {  # of `interpolate`, and the number of dimensions that each is bound to
    **dict.fromkeys(("nearest", "nearest-exact", "area")),
    "linear": 1,
    "bilinear": 2,
    "bicubic": 2,
    "lanczos": 2,
    "trilinear": 3,
}


def _start(name: str, spatial: int, input: SymTensor) -> Call:
    call = Call(name, input)
    is_batched(call, spatial)
    call.follow_cpu_layouts()
    return call


def _require_elements(call: Call, first_dim: int) -> None:
    sizes = call.tensors[0]._geometry.sizes
    for dim in range(len(sizes))[first_dim:]:
        call.require(compare(sizes[dim], ">", 0), f"dimension {dim} has the size {{}}", sizes[dim])


def _resampled(call: Call, lengths: Dims, *, keeps_format: bool = True) -> Geometry:
    source, spatial = call.tensors[0]._geometry, len(lengths)
    sizes = source.sizes[:-spatial] + lengths
    if not keeps_format or source.rank != spatial + 2:
        return packed(sizes)
    if spatial > 1:
        return packed_as(call, sizes, suggests_channels_last(call, source))
    one_row = suggests_channels_last(call, unsqueezed(source, 2))
    return picked(packed_as(call, inserted(sizes, 2, ONE), one_row), (0, 1, 3))


def _pooled_volume(call: Call, lengths: Dims) -> Geometry:
    """`max_pool3d` alone keeps channels-last without a batch, and only if there are no gaps."""
    batch = call.new(unsqueezed(call.tensors[0]._geometry, 0))
    channels_last = ~batch.meta.is_contiguous & batch.meta.is_channels_last_3d_contiguous
    sizes = batch._geometry.sizes[:2] + lengths
    return picked(packed_as(call, sizes, channels_last._condition), (1, 2, 3, 4))


def _pooled(
    call: Call, spatial: int, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> Dims:
    taps = per_dimension(call, kernel, spatial, "the kernel", 1)
    if stride is None or (isinstance(stride, list | tuple) and not stride):
        stride = kernel
    lengths = []
    for size, count, step, side, gap in zip(
        call.tensors[0]._geometry.sizes[-spatial:],
        taps,
        per_dimension(call, stride, spatial, "the stride", 1),
        per_dimension(call, padding, spatial, "the padding", 0),
        per_dimension(call, dilation, spatial, "the dilation", 1),
        strict=True,
    ):
        problem = "the padding {} is over half of the kernel {}"
        call.require(compare(side * 2, "<=", count), problem, side, count)
        lengths.append(_windows(call, size, span(count, gap), step, side, ceil_mode))
    _require_elements(call, -spatial - 1)
    return tuple(lengths)


def _windows(call: Call, size: Poly, reach: Poly, step: Poly, side: Poly, ceil_mode: bool) -> Poly:
    slack = size + side * 2 - reach + (step - 1 if ceil_mode else 0)
    problem = "the kernel spans {}, and the padded input only {}"
    call.require(compare(slack, ">=", 0), problem, reach, size + side * 2)
    if ceil_mode:  # the last window may overhang, but must start before the padding on the right
        slack = call.known.min(slack, size + side - 1)
    return floor_divide(slack, step) + 1


def _values(call: Call, geometry: Geometry, return_indices: bool) -> Any:
    values = call.new(geometry)
    return (values, call.new(geometry, "int64")) if return_indices else values


def _define_pools(spatial: int) -> None:
    def max_pool(
        input: SymTensor,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        call = _start(f"max_pool{spatial}d", spatial, input)
        lengths = _pooled(call, spatial, kernel_size, stride, padding, dilation, ceil_mode)
        if spatial == 3 and input.ndim == 4 and input.device == "cpu":
            problem = "PyTorch takes a volume with no batch for a channels-last image, and refuses"
            call.require(~suggests_channels_last(call, input._geometry), problem)
        if spatial == 3 and input.ndim == 4:
            return _values(call, _pooled_volume(call, lengths), return_indices)
        keeps = spatial > 1 or return_indices or input.device != "cpu"
        if not keeps and call.env is not None and not input._geometry.is_plain:
            # With a gradient, PyTorch runs the kernel that returns indices.
            call.env._take_for_granted("the input of max_pool1d needs no gradient")
        return _values(call, _resampled(call, lengths, keeps_format=keeps), return_indices)

    def avg_pool(
        input: SymTensor,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> SymTensor:
        call = _start(f"avg_pool{spatial}d", spatial, input)
        if divisor_override == 0:
            raise call.error("the divisor is 0")
        if spatial == 3:
            taps = per_dimension(call, kernel_size, 3, "the kernel", 1)
            for size, count in zip(input._geometry.sizes[-3:], taps, strict=True):
                call.require(compare(count, "<=", size), "the kernel {} is over {}", count, size)
        lengths = _pooled(call, spatial, kernel_size, stride, padding, 1, ceil_mode)
        return call.new(_resampled(call, lengths, keeps_format=spatial < 3))

    def adaptive_max_pool(input: SymTensor, output_size: Any, return_indices: bool = False) -> Any:
        call = _start(f"adaptive_max_pool{spatial}d", spatial, input)
        _require_elements(call, 1)
        geometry = _resampled(
            call, _output_lengths(call, spatial, output_size), keeps_format=spatial < 3
        )
        return _values(call, geometry, return_indices)

    def adaptive_avg_pool(input: SymTensor, output_size: Any) -> SymTensor:
        call = _start(f"adaptive_avg_pool{spatial}d", spatial, input)
        lengths = _output_lengths(call, spatial, output_size)
        is_mean = lengths == (ONE,) * spatial
        if not is_mean:
            _require_elements(call, -spatial if spatial < 3 else 1)
        return call.new(_resampled(call, lengths, keeps_format=spatial < 3 or is_mean))

    for rule in (max_pool, avg_pool, adaptive_max_pool, adaptive_avg_pool):
        shape_rule(named(f"{rule.__name__}{spatial}d", rule))


def _output_lengths(call: Call, spatial: int, output_size: Any) -> Dims:
    """None keeps the input's size."""
    wanted, sizes = unpacked(output_size), call.tensors[0].sizes[-spatial:]
    if len(wanted) == spatial:
        wanted = [old if new is None else new for old, new in zip(sizes, wanted, strict=True)]
    return per_dimension(call, wanted, spatial, "the output size", 1)


for _spatial in (1, 2, 3):
    _define_pools(_spatial)


@shape_rule
def interpolate(
    input: SymTensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> SymTensor:
    spatial = min(max(input.ndim - 2, 1), 3)
    call = _start("interpolate", spatial, input)
    if input.ndim != spatial + 2 or (size is None) == (scale_factor is None):
        raise call.error("it needs a batch, and either a size or a scale_factor")
    if mode not in _MODES or _MODES[mode] not in (None, spatial):
        raise call.error(f"`{mode}` is not a mode for rank {input.ndim}")
    if align_corners is not None and _MODES[mode] is None:
        raise call.error(f"the mode {mode} takes no align_corners")
    if antialias and _MODES[mode] != 2:
        raise call.error(f"the mode {mode} does not antialias")
    if recompute_scale_factor and size is not None:
        raise call.error("there is no scale_factor to recompute")
    _require_elements(call, 1)
    if size is not None:
        lengths = per_dimension(call, size, spatial, "the size", 1)
    else:
        scales = per_dimension(
            call, list(map(_whole, unpacked(scale_factor))), spatial, "the scale", 1
        )
        lengths = tuple(map(product, input._geometry.sizes[2:], scales))
    keeps = spatial < 3 if mode == "area" else spatial > 1
    return call.new(_resampled(call, lengths, keeps_format=keeps))


def _whole(scale: Any) -> Any:
    if isinstance(scale, float) and not scale.is_integer():
        raise UnsupportedError(f"interpolate: the scale {scale} is not whole; pass a size")
    return int(scale) if isinstance(scale, float) else scale
