"""Moves the example that later traces follow to sizes at which nothing is special.

PyTorch builds in whatever it sees there: that a size is 0 or 1, that a slice keeps all, or that a
height equals a width. What it sees at sizes with no such accident is true of most others too.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from random import Random
from typing import Any

import torch
from torch.fx import Graph

from symshape_solver import Point, Poly

from ..programs import internals
from ..programs.domain import Domain

_SPREADS = (2, 4, 8, 32, 128, 512, 4096, 65536)
_STRIDES = (1, 1, 1, 1, 8, 96)  # a guard may ask for the example's remainder


class Numbers:
    """The distinct integers of a graph that follow from the sizes of its inputs."""

    def __init__(self, graphs: Sequence[Graph], domain: Domain) -> None:
        sizes: dict[Any, Any] = {}
        passed: dict[Any, Any] = {}
        for node in (node for graph in graphs for node in graph.nodes):
            value = node.meta.get("val")
            for each in value if isinstance(value, list | tuple) else (value,):
                if isinstance(each, torch.Tensor):
                    sizes.update((_key(size), size) for size in each.shape)
                elif isinstance(each, torch.SymInt) and any(map(_gives_tensor, node.users)):
                    passed[_key(each)] = each
        self.sizes, self.arguments = _polys(domain, sizes), _polys(domain, passed)

    def accidents(self, point: Point) -> int:
        """Count the values that meet. A size of 0 or 1 costs the most."""
        sizes = [poly.evaluate(point) for poly in self.sizes]
        small = sum(size < 2 for size in sizes) + len(sizes) * sum(size < 0 for size in sizes)
        zeros = sum(poly.evaluate(point) in (0, 1) for poly in self.arguments)
        return len(sizes) * small + zeros + len(sizes) - len(set(sizes))

    @property
    def fewest_accidents(self) -> int:
        fixed = [poly.constant for poly in self.sizes if not poly.symbols]
        return len(self.sizes) * sum(size < 2 for size in fixed)


def _key(number: Any) -> Any:
    return number if isinstance(number, int) else number.node.expr


def _gives_tensor(node: Any) -> bool:
    return isinstance(node.meta.get("val"), torch.Tensor)


def _polys(domain: Domain, numbers: dict[Any, Any]) -> list[Poly]:
    polys = dict.fromkeys(map(domain.poly, numbers.values()))
    return [poly for poly in polys if poly is not None and domain.is_modelled(poly)]


def plainest_point(numbers: Numbers, domain: Domain, example: Point) -> Point:
    """Of the points with the fewest accidents, take the one that was tried first."""
    best, least = example, numbers.accidents(example)
    for point in _points_around(domain, example):
        if least <= numbers.fewest_accidents:
            break
        if domain.accepts(point) and (count := numbers.accidents(point)) < least:
            best, least = point, count
    return best


def _points_around(domain: Domain, example: Point) -> Iterator[Point]:
    random, inputs = Random(0), domain.inputs
    start = {symbol: int(value) for symbol, value in domain.values(example).items()}
    room = {}
    for label, expr in inputs.exprs.items():
        for symbol in expr.free_symbols:
            high, scale = inputs.ranges[label][1], max(1, int(expr.coeff(symbol)))
            room[symbol] = min(room.get(symbol, high), (high - example[label]) / scale)
    for spread in _SPREADS:
        for stride in _STRIDES:
            moves = {s: random.randint(0, int(min(spread, room[s])) // stride) for s in start}
            yield domain.point({s: value + stride * moves[s] for s, value in start.items()})
    yield Point({n: min(high, example[n] + _SPREADS[-1]) for n, (_, high) in inputs.ranges.items()})
    # An example at the upper end leaves room only below it.
    for spread in _SPREADS[:3]:
        yield domain.point({s: value - random.randint(0, spread) for s, value in start.items()})


def move_example(graphs: Sequence[Graph], env: Any, values: dict[Any, Any]) -> None:
    """`values` has an integer for each of PyTorch's symbols."""
    internals.set_example(env, values)

    @cache
    def hint(expr: Any) -> Any:
        return expr.xreplace(values)

    for node in (node for graph in graphs for node in graph.nodes):
        for number in internals.symbolic_values(node.meta.get("val")):
            if number.node.has_hint() and not (value := hint(number.node.expr)).free_symbols:
                internals.set_hint(number, value)
