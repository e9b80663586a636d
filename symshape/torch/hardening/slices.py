"""Indices for which each question of a later trace has one answer on the whole range.

A trace of `x[-4:]` at 21 rows asks whether there are 4, and builds the answer into its result. It
has nothing to ask of `x[max(n, 4) - 4 :]`. An index is left alone if the range settles it.
"""

import sys
from operator import add, mul, neg
from typing import Any

import torch
from torch import sym_max, sym_min
from torch.fx import Node

from symshape_solver import Poly, compare, constant, floor_divide

from ..programs.domain import Domain
from .steps import Steps, arguments, set_arguments, traced

_aten = torch.ops.aten


def has_one_sign(domain: Domain, value: Any) -> bool:
    poly = domain.poly(traced(value))
    return poly is None or domain.always(poly, ">=", 0) or domain.always(poly, "<", 0)


def _from_the_start(step: Steps, index: Any, size: Any) -> Any:
    """Add `size` to an index if that is negative."""
    is_negative = step(sym_min, step(sym_max, step(neg, index), 0), 1)
    return step(add, index, step(mul, is_negative, size))


def settle_slice(step: Steps, domain: Domain, node: Node) -> None:
    given = arguments(node)
    start, end = given["start"], given["end"]
    end = None if _is_open(end) else end
    if start in (None, 0) and end is None:
        return
    size = domain.poly(traced(given["self"]).shape[given["dim"]])
    ends = [domain.poly(traced(start or 0)), size if end is None else domain.poly(traced(end))]
    if size is None or not any(each is not None and each.symbols for each in (size, *ends)):
        return
    places = [None if each is None else _place(domain, each, size) for each in ends]
    first, last = places
    if first is not None and last is not None:
        if domain.always(first, "<=", last) or domain.always(first, ">", last):
            return
    elif all(each is None or place is not None for each, place in zip(ends, places, strict=True)):
        return  # the rest is from data, which no trace can specialise on
    length = step.size(given["self"], given["dim"])
    if ends[0] is not None:
        start = _clamped(step, domain, start or 0, length)
    if end is not None and ends[1] is not None:
        end = _clamped(step, domain, end, length)
        if ends[0] is not None and not domain.proves(_is_at_most(domain, start, end)):
            end = step(sym_max, start, end)
    set_arguments(node, start=start, end=given["end"] if end is None else end)


def _is_at_most(domain: Domain, a: Any, b: Any) -> Any:
    left, right = domain.poly(traced(a)), domain.poly(traced(b))
    assert left is not None and right is not None
    return compare(left, "<=", right)


def _place(domain: Domain, index: Poly, size: Poly) -> Poly | None:
    """Find where an index of a slice points, if one rule says so on the whole range."""
    if domain.always(index, ">=", 0):
        if domain.always(index, "<=", size):
            return index
        return size if domain.always(index, ">", size) else None
    if domain.always(index, "<", 0):
        if domain.always(index + size, ">=", 0):
            return index + size
        return size * 0 if domain.always(index + size, "<", 0) else None
    return None


def _clamped(step: Steps, domain: Domain, index: Any, length: Any) -> Any:
    if domain.proves(_is_at_most(domain, 0, index)):
        fits = domain.proves(_is_at_most(domain, index, length))
        return index if fits else step(sym_min, index, length)
    if domain.proves(_is_at_most(domain, index, -1)):
        # PyTorch folds `max(n - 2, 0)` once it takes n to be 2 or more.
        return step(add, step(sym_max, length, step(neg, index)), index)
    return step(sym_min, step(sym_max, _from_the_start(step, index, length), 0), length)


def settle_index(name: str, step: Steps, domain: Domain, node: Node) -> None:
    """The argument of this name is an index that does not clamp."""
    given = arguments(node)
    if not has_one_sign(domain, given[name]):
        length = step.size(given["self"], given["dim"])
        set_arguments(node, **{name: _from_the_start(step, given[name], length)})


def narrowed(step: Steps, tensor: Node, axis: int, start: Any, length: Any) -> Node:
    """PyTorch may be unable to place these ends, and would then invent a size from data."""
    whole = traced(tensor)
    shape = list(whole.shape)
    shape[axis] = traced(length)
    offset = whole.storage_offset() + traced(start) * whole.stride()[axis]
    value = step.computed(_aten.as_strided.default, tensor, shape, whole.stride(), offset)
    return step.add(_aten.slice.Tensor, (tensor, axis, start, step(add, start, length)), value)


def length_of_slice(domain: Domain, node: Node) -> Poly | None:
    """Export takes a length for data if it cannot place the ends. A later trace can."""
    given = arguments(node)
    size = domain.poly(traced(given["self"]).shape[given["dim"]])
    start = domain.poly(traced(given["start"] or 0))
    end = size if _is_open(given["end"]) else domain.poly(traced(given["end"]))
    if size is None or start is None or end is None or not isinstance(given["step"], int):
        return None
    first, last = _place(domain, start, size), _place(domain, end, size)
    if first is None or last is None:
        return None
    return floor_divide(last - first + given["step"] - 1, constant(given["step"]))


def _is_open(end: Any) -> bool:
    return end is None or (isinstance(end, int) and end >= sys.maxsize - 1)
