"""Fused attention. The result is laid out like the query where PyTorch's flash kernel runs."""

from symshape_solver import FALSE, Condition, all_of, any_of, compare, remainder, zero

from ..call import Call
from ..geometry import Dims, Geometry, is_empty, packed, replaced
from ..reasoning.cases import fold_condition
from ..registry import shape_rule
from ..strides.broadcasting import broadcast, require_broadcasts_to
from ..strides.formats import either_layout
from ..strides.ordering import preserved_geometry
from ..tensor import SymTensor
from .products import require_one_dtype
from .reductions import require_float


@shape_rule
def scaled_dot_product_attention(
    query: SymTensor,
    key: SymTensor,
    value: SymTensor,
    attn_mask: SymTensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: object = None,
    enable_gqa: bool = False,
) -> SymTensor:
    name = "scaled_dot_product_attention"
    call = Call(name, query, key, value, *(() if attn_mask is None else (attn_mask,)))
    require_one_dtype(Call(name, query, key, value))
    require_float(call, query.dtype)
    call.follow_cpu_layouts(always=True)
    q, k, v = (tensor._geometry.sizes for tensor in (query, key, value))
    if min(map(len, (q, k, v))) < (lowest := 3 if enable_gqa else 2):
        raise call.error(f"the query, key and value need rank {lowest} or more")
    call.require_equal(q[-1], k[-1], "the head sizes {} and {} differ")
    call.require_equal(k[-2], v[-2], "there are {} keys and {} values")
    same_heads = compare(k[-3], "==", v[-3]) if len(k) == len(v) == 4 else FALSE
    if enable_gqa:
        k, v = (_with_query_heads(call, q, sizes) for sizes in (k, v))
    scores = (*broadcast(call, (q[:-2], k[:-2])), q[-2], k[-2])
    if attn_mask is not None:
        if is_causal:
            raise call.error("it takes a mask or is_causal, but not both")
        if attn_mask.ndim < 2 or attn_mask.dtype not in ("bool", "float32", query.dtype):
            raise call.error("the mask needs rank 2 or more, and to be bool or like the query")
        require_broadcasts_to(call, attn_mask._geometry.sizes, scores)
    sizes = (*broadcast(call, (scores[:-2], v[:-2])), q[-2], v[-1])
    if (unbroadcast := (*q[:-1], v[-1])) != sizes:
        # If an operand is empty, PyTorch returns zeros at once and broadcasts nothing.
        skips = any_of(is_empty(tensor._geometry.sizes) for tensor in (query, key, value))
        pairs = zip(sizes, unbroadcast, strict=False)
        same = all_of(compare(a, "==", b) for a, b in pairs) if len(q) == len(sizes) else FALSE
        differs = all_of((skips, ~same))
        if call.hint(differs) and call.branch(skips):
            return call.new(packed(unbroadcast))
        call.require(~differs, "an empty operand is not broadcast")

    known = call.known_with_elements(sizes)
    mask_rank = 2 if attn_mask is None else attn_mask.ndim
    if known is None or query._geometry.is_plain or dropout_p or mask_rank == 3 or len(q) != 4:
        return call.new(packed(sizes))
    alike = (compare(a[d], "==", q[d]) for a in (k, v) for d in (0, 1, 3) if len(a) == 4)
    rows = (_has_unit_last_stride(call, tensor._geometry) for tensor in (query, key, value))
    flash = all_of((same_heads, compare(k[-2], ">", 0), *alike, *rows))
    like_query = preserved_geometry(call, query._geometry)
    return call.new(either_layout(known, flash, like_query, packed(sizes)))


def _with_query_heads(call: Call, query: Dims, sizes: Dims) -> Dims:
    heads, groups = query[-3], sizes[-3]
    divides = all_of((compare(groups, ">", 0), zero(remainder(heads, groups))))
    fits = any_of((compare(heads, "==", groups), divides))
    call.require(fits, "{} heads do not split into {} groups", heads, groups)
    return replaced(sizes, len(sizes) - 3, heads)


def _has_unit_last_stride(call: Call, geometry: Geometry) -> Condition:
    """PyTorch reads that stride even where the size is 1."""
    known = call.known_with_elements(geometry.sizes)
    if known is None:
        return FALSE
    if known.proves(compare(geometry.sizes[-1], ">", 1)):
        return compare(geometry.strides[-1], "==", 1)
    return fold_condition(call.explore(known, lambda c: c.test(c.exact(geometry)[-1], "==", 1)))
