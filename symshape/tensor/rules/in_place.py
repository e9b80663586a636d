"""Operators that write their first argument. `registry.check_write` runs above each of them."""

from typing import Any

from .. import dtypes
from ..call import Call
from ..registry import decomposition, in_place_rule, named
from ..strides.broadcasting import require_broadcasts_to
from ..tensor import SymTensor
from .elementwise import (
    BINARY,
    UNARY,
    Typing,
    call_on,
    computed_dtype,
    division,
    require_fill_value,
    require_mask,
    require_options,
)


def _written(name: str, input: SymTensor, *sources: Any, typing: Typing | None = None) -> SymTensor:
    """The sources must expand to the destination, and what `typing` computes must fit its dtype."""
    if not isinstance(input, SymTensor):
        raise TypeError(f"{name}: the destination must be a SymTensor, not {type(input).__name__}")
    call = call_on(name, (input, *sources))
    for source in call.tensors[1:]:
        require_broadcasts_to(call, source._geometry.sizes, input._geometry.sizes)
    if typing is not None:
        result = typing.result(computed_dtype(call, (input, *sources), typing))
        if dtypes.category(result) > dtypes.category(input.dtype):
            raise call.error(f"the result is {result}, which does not fit in {input.dtype}")
    return input


def _define_unary(name: str, typing: Typing) -> None:
    def unary(input: SymTensor, **options: Any) -> SymTensor:
        require_options(name, options)
        return _written(name, input, typing=typing)

    in_place_rule(named(name, unary))


def _define_binary(name: str, typing: Typing) -> None:
    def binary(input: SymTensor, other: Any, *, alpha: object = 1) -> SymTensor:
        return _written(name, input, other, typing=typing)

    in_place_rule(named(name, binary))


def _define_ternary(name: str) -> None:
    def ternary(input: SymTensor, tensor1: Any, tensor2: Any, *, value: object = 1) -> SymTensor:
        return _written(name, input, tensor1, tensor2, typing=Typing())

    in_place_rule(named(name, ternary))


for _name, _typing in {**UNARY, "zero": Typing()}.items():
    _define_unary(f"{_name}_", _typing)
for _name, _typing in {**BINARY, "pow": Typing()}.items():
    _define_binary(f"{_name}_", _typing)
_define_ternary("addcmul_")
_define_ternary("addcdiv_")


@in_place_rule
def div_(input: SymTensor, other: Any, *, rounding_mode: str | None = None) -> SymTensor:
    return _written("div_", input, other, typing=division(rounding_mode))


@in_place_rule
def clamp_(input: SymTensor, min: Any = None, max: Any = None) -> SymTensor:
    bounds = [bound for bound in (min, max) if bound is not None]
    return _written("clamp_", input, *bounds, typing=Typing())


@decomposition
def clamp_min_(input: SymTensor, min: Any) -> Any:
    return input.clamp_(min=min)


@decomposition
def clamp_max_(input: SymTensor, max: Any) -> Any:
    return input.clamp_(max=max)


@decomposition
def square_(input: SymTensor) -> Any:
    return input.pow_(2)


@in_place_rule
def lerp_(input: SymTensor, end: SymTensor, weight: Any) -> SymTensor:
    return _written("lerp_", input, end, weight, typing=Typing())


@in_place_rule
def masked_fill_(input: SymTensor, mask: SymTensor, value: Any) -> SymTensor:
    call = Call("masked_fill_", input, mask)
    require_mask(call, mask)
    require_fill_value(call, value)
    return _written("masked_fill_", input, mask)


@in_place_rule
def fill_(input: SymTensor, value: Any) -> SymTensor:
    require_fill_value(Call("fill_", input), value)
    return input


@in_place_rule
def copy_(input: SymTensor, src: Any, non_blocking: bool = False) -> Any:
    """The source may have any dtype and device."""
    if not isinstance(src, SymTensor):
        return fill_(input, src)
    call = Call("copy_", input, src, any_device=True)
    require_broadcasts_to(call, src._geometry.sizes, input._geometry.sizes)
    return input
