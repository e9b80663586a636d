"""New tensors."""

from __future__ import annotations

from typing import Any

from symshape_solver import compare, nonnegative

from ...symbolic.env import ShapeEnv
from ..call import Call
from ..dtypes import as_dtype
from ..formats import format_name, format_order
from ..geometry import Geometry, packed
from ..registry import decomposition, named, shape_rule
from ..tensor import SymTensor
from .copies import copy_geometry


def empty(
    size: Any,
    dtype: object,
    device: object,
    layout: object,
    memory_format: object,
    env: ShapeEnv | None,
) -> SymTensor:
    call = _call_in("empty", env)
    sizes = call.sizes(size)
    order = format_order(call, format_name(memory_format, "contiguous"), len(sizes))
    return call.new(packed(sizes, order), as_dtype(dtype), call.on(device, layout))


def empty_strided(
    size: Any, stride: Any, dtype: object, device: object, env: ShapeEnv | None
) -> SymTensor:
    call = _call_in("empty_strided", env)
    return call.new(strided(call, size, stride), as_dtype(dtype), call.on(device))


def _call_in(name: str, env: ShapeEnv | None) -> Call:
    if not isinstance(env, ShapeEnv | None):
        raise TypeError(f"{name}: env must be a ShapeEnv, not {type(env).__name__}")
    call = Call(name)
    call.env = env
    return call


def strided(call: Call, size: Any, stride: Any) -> Geometry:
    sizes, strides = call.sizes(size), call.shape(stride, "a stride")
    if len(sizes) != len(strides):
        raise call.error(f"there are {len(sizes)} sizes and {len(strides)} strides")
    for step in strides:
        call.require(nonnegative(step), "the stride {} is negative", step)
    known = call.known_with_elements(sizes) or call.known
    positive = all(known.proves(compare(step, ">", 0)) for step in strides)
    return Geometry(sizes, strides, positive=positive)


def _define_like(name: str, *, takes_value: bool = False) -> None:
    """`zeros_like(x)` and `x.new_zeros(sizes)`. Without data, all of their kind are alike."""

    def like(
        input: SymTensor,
        fill_value: object = None,
        *,
        dtype: object = None,
        device: object = None,
        memory_format: object = None,
        requires_grad: bool = False,
    ) -> SymTensor:
        call = Call(f"{name}_like", input)
        geometry = copy_geometry(call, input._geometry, format_name(memory_format, "preserve"))
        return call.new(geometry, as_dtype(dtype, input.dtype), call.on(device or input.device))

    def new(
        input: SymTensor,
        *sizes: Any,
        size: Any = None,
        fill_value: object = None,
        dtype: object = None,
        device: object = None,
        requires_grad: bool = False,
    ) -> SymTensor:
        call = Call(f"new_{name}", input)
        shape = call.sizes((sizes[:1] if takes_value else sizes) if size is None else size)
        keys = call.on(device or input.device)
        return call.new(packed(shape), as_dtype(dtype, input.dtype), keys)

    shape_rule(named(f"{name}_like", like))
    shape_rule(named(f"new_{name}", new))


for _name in ("empty", "zeros", "ones", "full"):
    _define_like(_name, takes_value=_name == "full")


def _define_random(name: str) -> None:
    def random(input: SymTensor, **options: Any) -> Any:
        return input.empty_like(**options)

    decomposition(named(name, random))


for _name in ("rand_like", "randn_like"):
    _define_random(_name)
