"""Matrix products. Their results are contiguous."""

from typing import Any

from ..call import Call
from ..geometry import Dims, packed
from ..registry import decomposition, named, shape_rule
from ..strides.broadcasting import broadcast, require_broadcasts_to
from ..tensor import SymTensor


def require_one_dtype(call: Call) -> None:
    if len(found := dict.fromkeys(tensor._dtype for tensor in call.tensors)) > 1:
        raise call.error(f"the dtypes differ: {' and '.join(found)}")


def product_sizes(call: Call, left: Dims, right: Dims) -> Dims:
    require_one_dtype(call)
    if not (left and right):
        raise call.error("a tensor of rank 0 is neither a matrix nor a vector")
    inner, columns = (right[-2], right[-1:]) if len(right) > 1 else (right[0], ())
    call.require_equal(left[-1], inner, "the inner sizes {} and {} differ")
    return (*broadcast(call, (left[:-2], right[:-2])), *left[-2:-1], *columns)


@shape_rule
def matmul(input: SymTensor, other: SymTensor) -> SymTensor:
    call = Call("matmul", input, other)
    return call.new(packed(product_sizes(call, input._geometry.sizes, other._geometry.sizes)))


@decomposition
def mm(input: SymTensor, mat2: SymTensor) -> Any:
    call = Call("mm", input, mat2)
    if (input.ndim, mat2.ndim) != (2, 2):
        raise call.error("both must have rank 2")
    return input.matmul(mat2)


@decomposition
def bmm(input: SymTensor, mat2: SymTensor) -> Any:
    call = Call("bmm", input, mat2)
    if (input.ndim, mat2.ndim) != (3, 3):
        raise call.error("both must have rank 3")
    batches = input._geometry.sizes[0], mat2._geometry.sizes[0]
    call.require_equal(*batches, "the batch sizes {} and {} differ")
    return input.matmul(mat2)


def _define_accumulating(name: str, product: str) -> None:
    def accumulating(
        input: SymTensor, left: SymTensor, right: SymTensor, /, *, beta: Any = 1, alpha: Any = 1
    ) -> Any:
        call, result = Call(name, input, left, right), getattr(left, product)(right)
        require_one_dtype(call)
        require_broadcasts_to(call, input._geometry.sizes, result._geometry.sizes)
        return result

    decomposition(named(name, accumulating))


_define_accumulating("addmm", "mm")
_define_accumulating("baddbmm", "bmm")


def _require_vectors(call: Call) -> None:
    if any(tensor.ndim != 1 for tensor in call.tensors):
        raise call.error("both must have rank 1")


@decomposition
def dot(input: SymTensor, tensor: SymTensor) -> Any:
    _require_vectors(Call("dot", input, tensor))
    return input.matmul(tensor)


@decomposition
def outer(input: SymTensor, vec2: SymTensor) -> Any:
    _require_vectors(Call("outer", input, vec2))
    return input.reshape(input.size(0), 1).mul(vec2)


@shape_rule
def linear(input: SymTensor, weight: SymTensor, bias: SymTensor | None = None) -> SymTensor:
    call = Call("linear", input, weight, *(() if bias is None else (bias,)))
    if weight.ndim > 2:
        raise call.error("the weight must have rank 1 or 2")
    sizes = product_sizes(call, input._geometry.sizes, weight._geometry.sizes[::-1])
    if bias is not None:
        require_broadcasts_to(call, bias._geometry.sizes, sizes)
    return call.new(packed(sizes))
