"""`out=`: an operator writes its result into the caller's tensors, which keep their layout."""

from typing import Any

from ..errors import UnsupportedError
from .dtypes import category
from .geometry import is_empty
from .memory.writes import check_destination, check_source
from .reasoning.context import CallContext
from .tensor import SymTensor, require_tensors

_ELEMENTWISE_CASTING = frozenset(
    "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sigmoid erf erfc erfinv sin cos tan"
    " asin acos atan sinh cosh tanh asinh acosh atanh sinc lgamma digamma add sub mul div"
    " true_divide floor_divide remainder fmod pow square maximum minimum fmax fmin hypot logaddexp"
    " atan2 copysign xlogy addcmul addcdiv eq ne lt le gt ge logical_not"
    " logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor bitwise_left_shift"
    " bitwise_right_shift".split()
)
_ELEMENTWISE = _ELEMENTWISE_CASTING.union(
    "neg sign sgn floor ceil trunc frac abs round bitwise_not isposinf isneginf signbit gelu"
    " softplus lerp nan_to_num where clamp clamp_min clamp_max".split()
)
# These may write over their first tensor, though they are not elementwise.
_UPDATING = frozenset("addmm baddbmm cumsum cumprod tril triu".split())
# These convert to the dtype of `out`, if its category is no lower. The others need their own.
_CASTING = _ELEMENTWISE_CASTING.union(
    "outer sum prod nansum mean nanmean logsumexp var std cumsum cumprod cat stack".split()
)
TAKES_OUT = (_ELEMENTWISE | _UPDATING | _CASTING).union(
    "matmul mm bmm dot linear amax amin argmax argmin max min all any norm vector_norm topk softmax"
    " log_softmax index_select gather".split()
)


def require_takes_out(name: str) -> None:
    if name in ("nonzero", "masked_select"):
        raise UnsupportedError(f"{name}: `out=` would be resized to fit the data; use the result")
    if name not in TAKES_OUT:
        raise TypeError(f"{name}() got an unexpected keyword argument 'out'")


def written_to(name: str, out: Any, result: Any, sources: list[SymTensor]) -> Any:
    """Check that `out` can take the result, and return it in the result's place."""
    if isinstance(result, SymTensor):
        is_pairwise = name in ("max", "min") and len(sources) > 1
        _check(f"{name}imum" if is_pairwise else name, out, result, sources)
        return out
    if not isinstance(out, list | tuple) or len(out) != len(result):
        raise TypeError(f"{name}: `out` must be a tuple of {len(result)} tensors")
    for at, (destination, part) in enumerate(zip(out, result, strict=True)):
        _check(name, destination, part, [*sources, *out[:at]])
    return type(result)(*out)


def _check(name: str, out: SymTensor, result: SymTensor, sources: list[SymTensor]) -> None:
    require_tensors(name, (out,))
    call = CallContext(name, (result, out))
    if any(tensor.is_sparse for tensor in (out, *sources)):
        raise UnsupportedError(f"{name}: `out=` is not modelled for sparse tensors")
    if out.device != result.device:
        raise call.error(f"the result is on {result._device_name}, and `out` on {out._device_name}")
    sizes, wanted = out._geometry.sizes, result._geometry.sizes
    if sizes != wanted and call.holds(is_empty(sizes)) and not call.holds(is_empty(wanted)):
        raise UnsupportedError(
            f"{name}: resizing an empty `out` is not modelled;"
            f" give it the result's sizes, {list(result.sizes)}"
        )
    if len(sizes) != len(wanted):
        raise call.error(f"the result has rank {len(wanted)}, and `out` has rank {len(sizes)}")
    for size, other in zip(wanted, sizes, strict=True):
        call.require_equal(size, other, "the result has the size {}, and `out` has {}")
    fits = name in _CASTING and category(result._dtype) <= category(out._dtype)
    if out._dtype != result._dtype and not fits:
        raise call.error(f"the result is {result.dtype}, and `out` is {out.dtype}")
    ranks = {min(source.ndim, 3) for source in sources[:2]}  # two matrices or two batches are safe
    is_folded = name in ("matmul", "linear") and ranks not in ({2}, {3})
    if is_folded and not call.holds(out.meta.is_contiguous._condition):
        raise UnsupportedError(f"{name}: `out` must be contiguous, or PyTorch may restride it")
    check_destination(name, out)
    for at, source in enumerate(sources):
        is_elementwise = name in _ELEMENTWISE or (name in _UPDATING and at == 0)
        check_source(name, out, source, is_elementwise=is_elementwise)
