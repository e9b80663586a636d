"""New tensors."""

from __future__ import annotations

from typing import Any

from symshape_solver.conditions import compare, nonnegative

from ...symbolic.env import ShapeEnv
from ..call import Call
from ..devices import keys_for
from ..dtypes import as_dtype
from ..formats import format_name, format_order
from ..geometry import Geometry, packed
from ..tensor import SymTensor


def empty(
    size: Any,
    dtype: object,
    device: object,
    layout: object,
    memory_format: object,
    env: ShapeEnv | None,
) -> SymTensor:
    call = Call("empty")
    call.env = env
    sizes = call.sizes(size)
    order = format_order(call, format_name(memory_format, "contiguous"), len(sizes))
    return call.new(packed(sizes, order), as_dtype(dtype), keys_for(device, layout))


def empty_strided(
    size: Any, stride: Any, dtype: object, device: object, env: ShapeEnv | None
) -> SymTensor:
    call = Call("empty_strided")
    call.env = env
    return call.new(strided(call, size, stride), as_dtype(dtype), keys_for(device))


def strided(call: Call, size: Any, stride: Any) -> Geometry:
    sizes, strides = call.sizes(size), call.shape(stride, "a stride")
    if len(sizes) != len(strides):
        raise call.error(f"there are {len(sizes)} sizes and {len(strides)} strides")
    for step in strides:
        call.require(nonnegative(step), "the stride {} is negative", step)
    known = call.known_with_elements(sizes) or call.known
    positive = all(known.proves(compare(step, ">", 0)) for step in strides)
    return Geometry(sizes, strides, positive=positive)
