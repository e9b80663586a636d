"""Moves the example that later traces follow to sizes at which nothing is special.

PyTorch builds in whatever it sees there: that a size is 0 or 1, that a slice keeps all, or that a
height equals a width. What it sees at sizes with no such accident is true of most others too.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from random import Random
from typing import Any

import torch
from torch.fx import Graph

from symshape_solver import Condition, Point, Poly, compare, constant, floor_divide

from ..programs import internals
from ..programs.domain import Domain
from .slices import length_of_slice
from .steps import arguments, traced

_SPREADS = (2, 4, 8, 32, 128, 512, 4096, 65536)
_STRIDES = (1, 1, 1, 1, 8, 96)  # a guard may ask for the example's remainder


class Numbers:
    """The distinct integers of a graph that follow from the sizes of its inputs."""

    def __init__(self, graphs: Sequence[Graph], domain: Domain) -> None:
        sizes: dict[Any, Any] = {}
        passed: dict[Any, Any] = {}
        lengths: list[Poly | None] = []
        self.shortcuts: list[Condition] = []  # where a trace leaves out what other sizes need
        for node in (node for graph in graphs for node in graph.nodes):
            value = node.meta.get("val")
            if node.target is torch.ops.aten.slice.Tensor and "unbacked_bindings" in node.meta:
                lengths.append(length_of_slice(domain, node))
            elif "pool" in getattr(node.target, "__name__", "") and hasattr(node.target, "tags"):
                self.shortcuts += _whole_windows(domain, node)
            for each in value if isinstance(value, list | tuple) else (value,):
                if isinstance(each, torch.Tensor):
                    sizes.update((_key(size), size) for size in each.shape)
                elif isinstance(each, torch.SymInt) and any(map(_gives_tensor, node.users)):
                    passed[_key(each)] = each
        self.sizes = _modelled(domain, [*map(domain.poly, sizes.values()), *lengths])
        self.arguments = _modelled(domain, map(domain.poly, passed.values()))

    def accidents(self, point: Point) -> int:
        """Count the values that meet. A size of 0 or 1 costs the most."""
        sizes = [poly.evaluate(point) for poly in self.sizes]
        small = sum(size < 2 for size in sizes) + len(sizes) * sum(size < 0 for size in sizes)
        zeros = sum(poly.evaluate(point) in (0, 1) for poly in self.arguments)
        small += sum(each.evaluate(point) for each in self.shortcuts)
        return len(sizes) * small + zeros + len(sizes) - len(set(sizes))

    @property
    def fewest_accidents(self) -> int:
        fixed = [poly.constant for poly in self.sizes if not poly.symbols]
        return len(self.sizes) * sum(size < 2 for size in fixed)


def _key(number: Any) -> Any:
    return number if isinstance(number, int) else number.node.expr


def _gives_tensor(node: Any) -> bool:
    return isinstance(node.meta.get("val"), torch.Tensor)


def _modelled(domain: Domain, polys: Iterable[Poly | None]) -> list[Poly]:
    return [poly for poly in dict.fromkeys(polys) if poly is not None and domain.is_modelled(poly)]


def _whole_windows(domain: Domain, node: Any) -> Iterator[Condition]:
    """Inductor drops `ceil_mode` if the example has no partial window."""
    given, result = arguments(node), traced(node)
    if not given.get("ceil_mode"):
        return
    pooled = (result if isinstance(result, torch.Tensor) else result[0]).shape
    rank = next(int(digit) for digit in "123" if f"{digit}d" in node.target.__name__)

    def along(axis: int, values: Any) -> Any:
        return values if isinstance(values, int) else values[axis % len(values)]

    for axis in range(-rank, 0):
        kernel, padding = along(axis, given["kernel_size"]), along(axis, given["padding"])
        span = along(axis, given.get("dilation", 1)) * (kernel - 1) + 1
        stride = along(axis, given["stride"] or given["kernel_size"])
        size, count = domain.poly(traced(given["self"]).shape[axis]), domain.poly(pooled[axis])
        if size is not None and count is not None and size.symbols:
            whole = floor_divide(size + 2 * padding - span, constant(stride)) + 1
            if domain.is_modelled(is_whole := compare(count, "==", whole)):
                yield is_whole


def plainest_point(
    numbers: Numbers, domain: Domain, example: Point, region: Sequence[Condition] = ()
) -> Point:
    """Of the points with the fewest accidents, take the one that was tried first."""
    if not all(map(domain.is_modelled, region)):
        return example
    best, least = example, numbers.accidents(example)
    for point in _points_around(domain, example):
        if least <= numbers.fewest_accidents:
            break
        is_open = domain.accepts(point) and all(each.evaluate(point) for each in region)
        if is_open and (count := numbers.accidents(point)) < least:
            best, least = point, count
    return best


def _points_around(domain: Domain, example: Point) -> Iterator[Point]:
    random, inputs = Random(0), domain.inputs
    start = {symbol: int(value) for symbol, value in domain.values(example).items()}
    room: dict[Any, float] = {}
    for label, expr in inputs.exprs.items():
        for symbol in expr.free_symbols:
            high, scale = inputs.ranges[label][1], max(1, int(expr.coeff(symbol)))
            room[symbol] = min(room.get(symbol, high), (high - example[label]) / scale)
    for spread in _SPREADS:
        for stride in _STRIDES:
            moves = {s: random.randint(0, int(min(spread, room[s])) // stride) for s in start}
            yield domain.point({s: value + stride * moves[s] for s, value in start.items()})
    far = {n: min(high, example[n] + _SPREADS[-1]) for n, (_, high) in inputs.ranges.items()}
    yield Point({label: int(size) for label, size in far.items()})
    # An example at the upper end leaves room only below it.
    for spread in _SPREADS[:3]:
        yield domain.point({s: value - random.randint(0, spread) for s, value in start.items()})


def move_example(graphs: Sequence[Graph], env: Any, values: dict[Any, Any]) -> None:
    """`values` has an integer for each of PyTorch's symbols. The outermost graph is first."""
    internals.set_example(env, values)

    @cache
    def hint(expr: Any) -> Any:
        return expr.xreplace(values)

    for node in (node for graph in graphs for node in graph.nodes):
        for number in internals.symbolic_values(node.meta.get("val")):
            if number.node.has_hint() and not (value := hint(number.node.expr)).free_symbols:
                internals.set_hint(number, value)
    internals.forget_answers(env)
    # An input also holds numbers that are out of reach, such as the size of its storage.
    for node in graphs[0].find_nodes(op="placeholder"):
        tensor = node.meta.get("val")
        if isinstance(tensor, torch.Tensor) and any(
            True for _ in internals.symbolic_values(tensor)
        ):
            node.meta["val"] = internals.fake_like(tensor.fake_mode, tensor, lambda size: size)  # type: ignore[attr-defined]
