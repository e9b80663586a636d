"""Convolutions. The result is channels-last where the input or the weight is."""

from itertools import cycle
from operator import add
from typing import Any

import symshape_solver as solver
from symshape_solver import FALSE, ONE, TRUE, ZERO, Condition, Poly, all_of, any_of, compare

from ..call import Call
from ..geometry import Dims, Geometry, inserted, numel
from ..registry import decomposition, named, shape_rule
from ..strides.formats import channels_last_name, packed_as, suggests_channels_last
from ..tensor import SymTensor
from .copies import contiguous
from .indexing import window
from .products import require_one_dtype
from .views import picked, unsqueezed
from .windows import is_batched, per_dimension, span

_SMALL_VOLUME = 20_480


def _start(
    name: str, spatial: int, input: SymTensor, weight: SymTensor, bias: SymTensor | None
) -> Call:
    call = Call(name, input, weight, *(() if bias is None else (bias,)))
    is_batched(call, spatial)
    require_one_dtype(call)
    call.follow_cpu_layouts()
    if weight.ndim != spatial + 2:
        raise call.error(f"the weight must have rank {spatial + 2}, not {weight.ndim}")
    if bias is not None and bias.ndim != 1:
        raise call.error(f"the bias must have rank 1, not {bias.ndim}")
    for size in weight._geometry.sizes:
        call.require(compare(size, ">", 0), "the weight has the size {}", size)
    return call


def _require_channels(call: Call, taken: Poly, made: Poly, groups: Poly) -> None:
    input, weight, *biases = (tensor._geometry.sizes for tensor in call.tensors)
    channels = input[1 - len(weight)]
    call.require_equal(channels, taken, "the input has {} channels, and the weight takes {}")
    divisible = solver.zero(solver.remainder(weight[0], groups))
    call.require(divisible, "{} channels do not split into {} groups", weight[0], groups)
    for bias in biases:
        call.require_equal(bias[0], made, "the bias has {} elements for {} channels")


def _result(
    call: Call, channels: Poly, lengths: Dims, groups: Poly, uneven: Dims = (ZERO,)
) -> SymTensor:
    """PyTorch adds a batch of 1 if there is none, and runs one dimension as an image of one row.

    `uneven` is 1 where a dimension has more padding on one side, which PyTorch adds by a copy.
    """
    input, weight = (tensor._geometry for tensor in call.tensors[:2])
    rank, batched = weight.rank, input.rank == weight.rank
    input = input if batched else unsqueezed(input, 0)
    for size in input.sizes[2:]:
        no_batch = solver.zero(input.sizes[0]) if call.hint(solver.zero(size)) else FALSE
        call.require(any_of((compare(size, ">", 0), no_batch)), "the image has the size {}", size)
    sizes = (input.sizes[0], channels, *lengths)
    if rank == 3:
        input, weight = unsqueezed(contiguous(call.new(input))._geometry, 2), unsqueezed(weight, 2)
        sizes = inserted(sizes, 2, ONE)
    even = all_of(map(solver.zero, uneven))
    kept_format = even if rank == 3 else TRUE  # that copy of a row is contiguous
    channels_last = suggests_channels_last(call, weight)
    if channels_last is not TRUE:
        from_input = all_of((kept_format, suggests_channels_last(call, input)))
        channels_last = any_of((channels_last, from_input))
    if call.tensors[0].device == "cpu":
        channels_last = _kernel_picks_channels_last(
            call, channels_last, input, weight, groups, even
        )
        if call.tensors[0].dtype == "float64":
            # PyTorch joins the groups' results, and results of one element show it no format.
            single = all_of((compare(groups, ">", 1), compare(numel(sizes[1:]), "==", groups)))
            channels_last = all_of((channels_last, ~single))
        if rank == 5:
            padded = (*input.sizes[:2], *map(add, input.sizes[2:], cycle(uneven)))
            channels_last = all_of((channels_last, _runs_on_onednn(call, padded, weight, groups)))
    geometry = packed_as(call, sizes, channels_last)
    kept = [dim for dim in range(len(sizes)) if (dim or batched) and (dim != 2 or rank > 3)]
    return call.new(geometry if len(kept) == len(sizes) else picked(geometry, kept))


def _kernel_picks_channels_last(
    call: Call, asked: Condition, input: Geometry, weight: Geometry, groups: Poly, even: Condition
) -> Condition:
    """PyTorch packs both operands in the format asked for, and its kernel reads their strides anew.

    A copy with one element for each sample or filter no longer shows channels-last. In float64
    the kernel gets one group at a time, and a group of a single pixel may show it afresh.
    """
    parts = groups if call.tensors[0].dtype == "float64" else ONE
    sample, taps = numel(input.sizes[1:]), numel(weight.sizes[1:])
    kept = call.known.settle(all_of((compare(sample, ">", parts), compare(taps, ">", 1))))
    if kept is not TRUE and asked is not FALSE:
        last = channels_last_name(weight)
        padded = any_of((compare(input.sizes[1], ">", 1), suggests_channels_last(call, input)))
        unpadded = _part_suggests(call, input, last, 1, parts)
        from_input = any_of((all_of((even, unpadded)), all_of((~even, padded))))
        kept = any_of((kept, from_input, _part_suggests(call, weight, last, 0, parts)))
    afresh = FALSE if parts == ONE else _part_suggests(call, input, "contiguous", 1, parts)
    return any_of((all_of((asked, kept)), all_of((~asked, even, afresh))))


def _part_suggests(call: Call, operand: Geometry, packing: str, dim: int, parts: Poly) -> Condition:
    """The operand is packed and cut along `dim`, and a part is packed as the whole suggests."""
    whole = contiguous(call.new(operand), packing)._geometry
    shown = suggests_channels_last(call, whole)
    if parts == ONE:
        return shown
    part = call.new(window(whole, dim, ZERO, solver.floor_divide(whole.sizes[dim], parts)))
    return any_of(
        all_of((where, suggests_channels_last(call, contiguous(part, name)._geometry)))
        for where, name in ((shown, channels_last_name(whole)), (~shown, "contiguous"))
    )


def _runs_on_onednn(call: Call, sizes: Dims, weight: Geometry, groups: Poly) -> Condition:
    """PyTorch keeps small volumes for a CPU kernel of its own, which has no channels-last form."""
    if call.tensors[0].dtype != "float32":
        return FALSE
    return any_of(
        (
            compare(groups, ">", 1),
            compare(sizes[0], ">", 1),
            all_of(compare(taps, ">", 3) for taps in weight.sizes[-2:]),
            compare(numel(sizes[:4]), ">", _SMALL_VOLUME),
        )
    )


def _define_forward(spatial: int) -> None:
    name = f"conv{spatial}d"

    def convolution(
        input: SymTensor,
        weight: SymTensor,
        bias: SymTensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: Any = 1,
    ) -> SymTensor:
        call = _start(name, spatial, input, weight, bias)
        made, per_group, *kernel = weight._geometry.sizes
        group_count = call.at_least(1, groups, "groups")
        _require_channels(call, solver.product(per_group, group_count), made, group_count)
        steps = per_dimension(call, stride, spatial, "the stride", 1)
        spans = list(map(span, kernel, per_dimension(call, dilation, spatial, "the dilation", 1)))
        margins = _margins(call, padding, spans, steps)
        lengths = []
        for size, reach, step, margin in zip(
            input._geometry.sizes[-spatial:], spans, steps, margins, strict=True
        ):
            padded = size + margin
            problem = "the kernel spans {}, and the padded input only {}"
            call.require(compare(reach, "<=", padded), problem, reach, padded)
            lengths.append(solver.floor_divide(padded - reach, step) + 1)
        uneven = tuple(solver.remainder(margin, solver.constant(2)) for margin in margins)
        return _result(call, made, tuple(lengths), group_count, uneven)

    shape_rule(named(name, convolution))


def _margins(call: Call, padding: Any, spans: list[Poly], steps: Dims) -> list[Poly]:
    """Return what is added to each dimension, on both sides together."""
    if not isinstance(padding, str):
        return [side * 2 for side in per_dimension(call, padding, len(spans), "the padding", 0)]
    if padding == "valid":
        return [ZERO] * len(spans)
    if padding != "same":
        raise call.error(f"the padding is `{padding}`, not `same`, `valid` or a number")
    for step in steps:
        call.require_equal(step, ONE, "the stride is {}, and `same` padding needs {}")
    return [reach - 1 for reach in spans]


def _define_transposed(spatial: int) -> None:
    name = f"conv_transpose{spatial}d"

    def transposed(
        input: SymTensor,
        weight: SymTensor,
        bias: SymTensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: Any = 1,
        dilation: Any = 1,
    ) -> SymTensor:
        call = _start(name, spatial, input, weight, bias)
        taken, per_group, *kernel = weight._geometry.sizes
        group_count = call.at_least(1, groups, "groups")
        made = solver.product(per_group, group_count)
        _require_channels(call, taken, made, group_count)
        lengths = []
        for size, taps, step, gap, side, extra in zip(
            input._geometry.sizes[-spatial:],
            kernel,
            per_dimension(call, stride, spatial, "the stride", 1),
            per_dimension(call, dilation, spatial, "the dilation", 1),
            per_dimension(call, padding, spatial, "the padding", 0),
            per_dimension(call, output_padding, spatial, "the output padding", 0),
            strict=True,
        ):
            small = any_of((compare(extra, "<", step), compare(extra, "<", gap)))
            call.require(small, "the output padding {} is not below the stride {}", extra, step)
            length = solver.product(size - 1, step) + span(taps, gap) + extra - side * 2
            call.require(compare(length, ">", 0), "the output would have the size {}", length)
            lengths.append(length)
        return _result(call, made, tuple(lengths), group_count)

    shape_rule(named(name, transposed))


for _spatial in (1, 2, 3):
    _define_forward(_spatial)
    _define_transposed(_spatial)


@decomposition
def convolution(
    input: SymTensor,
    weight: SymTensor,
    bias: SymTensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    output_padding: Any,
    groups: Any,
) -> Any:
    call, spatial = Call("convolution", input, weight), weight.ndim - 2
    if spatial not in (1, 2, 3) or input.ndim != weight.ndim:
        raise call.error("both must have the same rank, of 3, 4 or 5")
    if transposed:
        run = getattr(input, f"conv_transpose{spatial}d")
        return run(weight, bias, stride, padding, output_padding, groups, dilation)
    return getattr(input, f"conv{spatial}d")(weight, bias, stride, padding, dilation, groups)
