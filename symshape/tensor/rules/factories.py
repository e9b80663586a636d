"""New tensors that take their dtype and device from another."""

from typing import Any

from ..call import Call
from ..dtypes import as_dtype
from ..geometry import packed
from ..registry import decomposition, named, shape_rule
from ..strides.formats import format_name
from ..tensor import SymTensor
from .copies import copy_geometry


def _define_like(name: str, *, takes_value: bool = False) -> None:
    """Define the likes of `zeros_like(x)` and `x.new_zeros(sizes)`, which differ only in data."""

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


for _name in ("rand_like", "randn_like"):
    decomposition(named(_name, lambda input, **options: input.empty_like(**options)))
