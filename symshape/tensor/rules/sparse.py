"""Sparse (COO) tensors. They have sizes and no strides, so most views have no rule here."""

from collections.abc import Callable
from typing import Any

from ..call import Call
from ..devices import keys_for
from ..dtypes import as_dtype
from ..geometry import packed
from ..registry import named, shape_rule, sparse_rule
from ..strides.broadcasting import broadcast
from ..tensor import SymTensor
from . import joining, products, reductions, views
from .elementwise import BINARY, UNARY, call_on, computed_dtype, division

_KEEP_ZERO = (
    "neg abs sign floor ceil round trunc frac relu sqrt sin tan asin atan sinh tanh expm1 log1p erf"
)


def _stored_as(layout: str, tensor: SymTensor, dtype: str | None = None) -> SymTensor:
    keys = keys_for(tensor.device, layout)
    return Call("sparse", tensor).new(packed(tensor._geometry.sizes), dtype, keys)


@shape_rule
def to_sparse(input: SymTensor) -> SymTensor:
    return _stored_as("sparse_coo", input)


@shape_rule
def to_dense(input: SymTensor) -> SymTensor:
    return input


@sparse_rule
def sparse_to_sparse(input: SymTensor) -> SymTensor:
    return input


@sparse_rule
def sparse_to_dense(input: SymTensor) -> SymTensor:
    return _stored_as("strided", input)


@sparse_rule
def sparse_clone(input: SymTensor) -> SymTensor:
    return _stored_as("sparse_coo", input)


def _define_with_dense_sizes(dense: Callable[..., SymTensor]) -> None:
    def rule(*args: Any, **kwargs: Any) -> SymTensor:
        return _stored_as("sparse_coo", dense(*args, **kwargs))

    sparse_rule(named(f"sparse_{dense.__name__}", rule))


def _define_unary(name: str) -> None:
    def rule(input: SymTensor) -> SymTensor:
        dtype = computed_dtype(Call(name, input), (input,), UNARY[name])
        return _stored_as("sparse_coo", input, UNARY[name].result(dtype))

    sparse_rule(named(f"sparse_{name}", rule))


def _define_sum_or_difference(name: str) -> None:
    def rule(input: SymTensor, other: SymTensor, *, alpha: object = 1) -> SymTensor:
        call = Call(name, input, other)
        if not other.is_sparse:
            raise call.error("the dense tensor must come first")
        joining.require_alike(call, (input._geometry.sizes, other._geometry.sizes))
        dtype = computed_dtype(call, (input, other), BINARY[name])
        return _stored_as("sparse_coo" if input.is_sparse else "strided", input, dtype)

    sparse_rule(named(f"sparse_{name}", rule))


for _dense in (views.alias, views.transpose, views.permute, views.unsqueeze):
    _define_with_dense_sizes(_dense)
for _name in _KEEP_ZERO.split():
    _define_unary(_name)
for _name in ("add", "sub"):
    _define_sum_or_difference(_name)


@sparse_rule
def sparse_cat(tensors: Any, dim: int = 0) -> SymTensor:
    if not all(tensor.is_sparse for tensor in tensors):
        raise Call("cat", *tensors).error("sparse and dense tensors do not join")
    return _stored_as("sparse_coo", joining.cat(tensors, dim))


@sparse_rule
def sparse_mul(input: Any, other: Any) -> SymTensor:
    call = call_on("mul", (input, other))
    shapes = [tensor._geometry.sizes for tensor in call.tensors]
    if all(tensor.is_sparse for tensor in call.tensors):
        joining.require_alike(call, shapes)
    dtype = computed_dtype(call, (input, other), BINARY["mul"])
    return _stored_as("sparse_coo", call.new(packed(broadcast(call, shapes))), dtype)


@sparse_rule
def sparse_div(input: Any, other: Any, *, rounding_mode: str | None = None) -> SymTensor:
    call = call_on("div", (input, other))
    if isinstance(other, SymTensor) and (other.ndim or other.is_sparse):
        raise call.error("a sparse tensor divides only by a number")
    dtype = computed_dtype(call, (input, other), division(rounding_mode))
    return _stored_as("sparse_coo", input, dtype)


@sparse_rule
def sparse_matmul(input: SymTensor, other: SymTensor) -> SymTensor:
    """It is dense unless both are sparse."""
    if input.ndim != 2 or other.ndim > 2:
        raise Call("matmul", input, other).error("a sparse product takes no batches")
    layout = "sparse_coo" if input.is_sparse and other.is_sparse else "strided"
    return _stored_as(layout, products.matmul(input, other))


@sparse_rule
def sparse_sum(
    input: SymTensor, dim: Any = None, keepdim: bool = False, *, dtype: object = None
) -> SymTensor:
    call = Call("sum", input)
    result = as_dtype(dtype, reductions.accumulator(call, input.dtype))
    total = call.new(reductions.reduced(call, dim, keepdim), result)
    return _stored_as("strided" if dim is None else "sparse_coo", total)
