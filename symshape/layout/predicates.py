"""PyTorch's layout predicates as conditions, exact for all sizes from 0 up and any strides."""

from collections.abc import Sequence
from itertools import combinations, pairwise

from symshape_solver import FALSE, ONE, TRUE, Condition, Poly, all_of, any_of, compare, zero

from .formats import channels_last_order, contiguous_order

Dims = Sequence[Poly]


def contiguous(sizes: Dims, strides: Dims) -> Condition:
    return _empty_or_packed(sizes, strides, contiguous_order(len(sizes)))


def channels_last_contiguous(sizes: Dims, strides: Dims, rank: int) -> Condition:
    """Unlike `contiguous`, it makes no exception for an empty tensor."""
    return _packed(sizes, strides, channels_last_order(rank)) if len(sizes) == rank else FALSE


def strides_like_channels_last(sizes: Dims, strides: Dims, rank: int) -> Condition:
    """Each stride clears the dimension inside it. Gaps are allowed, and size 1 is no excuse."""
    if len(sizes) != rank:
        return FALSE
    order = channels_last_order(rank)
    extents = [size * stride for size, stride in zip(sizes, strides, strict=True)]
    return all_of(
        (
            *(compare(size, "!=", 0) for size in sizes),
            compare(strides[1], ">", 0),
            *(compare(strides[outer], ">=", extents[inner]) for inner, outer in pairwise(order)),
            # Where all but the batch have size 1 and one stride, PyTorch prefers contiguous.
            compare(extents[order[-2]], "!=", strides[1]),
        )
    )


def dense(sizes: Dims, strides: Dims, ascending: Sequence[int] | None = None) -> Condition:
    """A dense view is empty, or packed in some order of the dimensions.

    If the strides are known never to fall along `ascending`, which may leave out sizes of 1, then
    that is the only order to try.

    Otherwise, among the dimensions longer than 1, let the strides be distinct, and each be 1 or
    another's stride times size. Following that link makes a stride smaller, so it ends at the one
    stride 1, and no two dimensions link to the same one: they form one packed chain.
    """
    if packed_order(sizes, strides) is not None:  # the usual reason, which needs no prover
        return TRUE
    if ascending is not None:
        return _empty_or_packed(sizes, strides, ascending)
    dims = [(size, stride) for size, stride in zip(sizes, strides, strict=True) if size != ONE]
    short = [compare(size, "==", 1) for size, _ in dims]
    extents = [size * stride for size, stride in dims]
    linked = [
        any_of(
            (
                short[d],
                compare(stride, "==", 1),
                *(
                    all_of((~short[e], compare(stride, "==", extents[e])))
                    for e in range(len(dims))
                    if e != d
                ),
            )
        )
        for d, (_, stride) in enumerate(dims)
    ]
    distinct = [
        any_of((short[d], short[e], compare(dims[d][1], "!=", dims[e][1])))
        for d, e in combinations(range(len(dims)), 2)
    ]
    return any_of((*map(zero, sizes), all_of((*linked, *distinct))))


def packed_order(sizes: Dims, strides: Dims) -> list[int] | None:
    """Find an order in which the strides are the sizes' running products, symbol for symbol."""
    left, order, expected = list(contiguous_order(len(sizes))), [], ONE
    while left:
        fitting = [dim for dim in left if strides[dim] == expected]
        ones = [dim for dim in left if sizes[dim] == ONE]
        if not (fitting or ones):
            return None
        dim = next((dim for dim in fitting if dim in ones), (fitting or ones)[0])
        left.remove(dim)
        order.append(dim)
        expected *= sizes[dim]
    return order


def _empty_or_packed(sizes: Dims, strides: Dims, order: Sequence[int]) -> Condition:
    packed = _packed(sizes, strides, order)
    return TRUE if packed is TRUE else any_of((*map(zero, sizes), packed))


def _packed(sizes: Dims, strides: Dims, order: Sequence[int]) -> Condition:
    """In this order, the stride of each size other than 1 is the product of the sizes so far."""
    parts = []
    expected = ONE
    for at, dim in enumerate(order):
        if at:
            expected *= sizes[order[at - 1]]
        if strides[dim] != expected and sizes[dim] != ONE:
            fits = any_of((compare(sizes[dim], "==", 1), compare(strides[dim], "==", expected)))
            if fits is FALSE:
                return FALSE
            parts.append(fits)
    return all_of(parts)
