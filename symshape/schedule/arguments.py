"""The values of a kernel's symbols, worked out from the arrays that it is given."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from symshape_solver import Condition, Point, Poly, all_of, compare, entails, satisfy, symbol

from ..errors import InvalidError
from ..ir import Buf, Kernel, Size
from ..syntax.declarations import point_of


def complete_arguments(
    kernel: Kernel, outputs: Sequence[Buf], given: Mapping[str, Any]
) -> dict[str, Any]:
    if named := [buf.name for buf in outputs if buf.name in given]:
        raise InvalidError(f"`{named[0]}` is an output, so it takes no value")
    arrays = {buf: _array(buf, given) for buf in kernel.buffers if buf not in outputs}
    sizes = _sizes(kernel, arrays, given)
    for buf, array in arrays.items():
        _check_shape(buf, array, sizes)
        _check_strides(buf, array, sizes)
    return {**given, **sizes, **{buf.name: array for buf, array in arrays.items()}}


def _array(buf: Buf, given: Mapping[str, Any]) -> Any:
    if buf.name not in given:
        raise InvalidError(f"no value is given for the input `{buf.name}`")
    try:
        array = np.asarray(given[buf.name])
    except ValueError as error:
        raise InvalidError(f"`{buf.name}` is not an array: {error}") from None
    if array.ndim != buf.ndim:
        raise InvalidError(f"`{buf.name}` has sizes {list(buf.dims)}, not {list(array.shape)}")
    if array.dtype.kind not in ("biuf" if buf.dtype.is_float or not array.size else "biu"):
        raise InvalidError(f"`{buf.name}` holds {buf.dtype}, not {array.dtype}")
    if array.size and not buf.dtype.is_float:
        low, high = buf.dtype.range
        if beyond := [v for v in (int(array.min()), int(array.max())) if not low <= v <= high]:
            raise InvalidError(f"`{buf.name}` holds {buf.dtype}, so it cannot take {beyond[0]}")
    return array


def _sizes(kernel: Kernel, arrays: Mapping[Buf, Any], given: Mapping[str, Any]) -> dict[str, int]:
    facts, budget = kernel.env._facts, kernel.env._budget()
    known = dict(point_of(given, [name for name in facts.ranges if name in given]))
    shapes = [
        (dim._poly, size)
        for buf, array in arrays.items()
        for dim, size in zip(buf.dims, array.shape, strict=True)
    ]
    for dim, size in shapes:
        known |= {name: size for name in dim.symbols - known.keys() if dim == symbol(name)}
    if len(known) == len(facts.ranges):
        return known  # the interpreter checks them against the guards

    facts = facts.assuming(_equal([*shapes, *((symbol(n), value) for n, value in known.items())]))
    found = (satisfy(facts, wish, budget).point for wish in _likely_strides(arrays))
    if (point := next((point for point in found if point is not None), None)) is None:
        others = facts.ranges.keys() - known.keys()
        if not any(others & dim.symbols for dim, _ in shapes):  # a later check will say why
            return facts.values_at(facts.guess) | known
        listed = ", ".join(f"`{buf.name}` of shape {array.shape}" for buf, array in arrays.items())
        raise InvalidError(f"no admissible sizes give {listed}")
    used = {node.name for node in kernel._nodes if isinstance(node, Size)}
    used.update(name for buf in kernel._all_buffers for d in buf.dims for name in d._poly.symbols)
    for name in sorted(used - known.keys()):
        if not entails(facts, compare(symbol(name), "==", point[name]), budget):
            raise InvalidError(f"the inputs' shapes do not settle `{name}`, so give its value")
    return facts.values_at(point)


def _equal(pairs: Sequence[tuple[Poly, int]]) -> list[Condition]:
    return [compare(poly, "==", value) for poly, value in pairs]


def _likely_strides(arrays: Mapping[Buf, Any]) -> Iterator[Condition]:
    """Try the arrays' own strides, then contiguous ones, and then any."""
    own, contiguous = [], []
    for buf, array in arrays.items():
        for at, stride in enumerate(buf.strides or ()):
            if array.shape[at] > 1:
                own.append((stride._poly, array.strides[at] // array.itemsize))
                contiguous.append((stride._poly, prod(array.shape[at + 1 :])))
    return (all_of(_equal(pairs)) for pairs in (own, contiguous, []))


def _check_shape(buf: Buf, array: Any, sizes: Mapping[str, int]) -> None:
    for dim, size in zip(buf.dims, array.shape, strict=True):
        if (expected := dim._poly.evaluate(Point(sizes))) != size:
            clash = f"`{buf.name}` has sizes {list(buf.dims)}, not {list(array.shape)}"
            raise InvalidError(f"{clash}, since {dim} is {expected}" if dim._poly.terms else clash)


def _check_strides(buf: Buf, array: Any, sizes: Mapping[str, int]) -> None:
    """Elements that the strides put at one address must agree."""
    if not buf.strides:
        return
    strides = [stride.evaluate(sizes) for stride in buf.strides]
    addresses = np.tensordot(strides, np.indices(array.shape), 1).ravel()
    _, first, each = np.unique(addresses, return_index=True, return_inverse=True)
    values = array.ravel()
    if not np.array_equal(values[first][each], values, equal_nan=values.dtype.kind == "f"):
        raise InvalidError(
            f"`{buf.name}`: the strides {strides} put different values at one address"
        )
