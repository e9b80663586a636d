"""The sizes that a program accepts, as facts from which to prove things about its graph."""

from collections.abc import Iterable, Mapping
from itertools import product
from math import prod
from typing import Any

import sympy
import torch

import symshape_solver as solver
from symshape_solver import (
    EVERYTHING,
    Budget,
    Condition,
    Facts,
    Point,
    Poly,
    all_of,
    compare,
    constant,
)

from ...syntax import normalise
from .inputs import Inputs


class Domain:
    """`checks` are what the program asks of its inputs besides their ranges."""

    def __init__(self, inputs: Inputs, checks: Iterable[Condition] = ()) -> None:
        self.inputs = inputs
        self.checks = list(dict.fromkeys(checks))
        self.facts = Facts(inputs.ranges).assuming([*inputs.ties, *self.checks])
        self._proved: dict[Condition, bool] = {}

    def is_of_inputs(self, expr: Any) -> bool:
        """It does not depend on data, so a later trace has an example of it to follow."""
        return all(symbol.name in self.inputs.known for symbol in expr.free_symbols)

    def poly(self, value: Any) -> Poly | None:
        """Translate a traced integer. Return None if it depends on data."""
        if isinstance(value, int):
            return constant(value)
        if not isinstance(value, torch.SymInt) or not self.is_of_inputs(value.node.expr):
            return None
        return normalise.integer(self.inputs.translator.tree(value.node.expr))[0]

    def condition(self, expr: Any) -> Condition:
        return self.inputs.translator.passes(expr)

    def is_modelled(self, term: Condition | Poly) -> bool:
        return term.symbols <= self.inputs.ranges.keys()

    def facts_for(self, claim: Condition) -> Facts:
        opaque = sorted(claim.symbols - self.inputs.ranges.keys())
        return self.facts.declaring(dict.fromkeys(opaque, EVERYTHING)) if opaque else self.facts

    def proves(self, claim: Condition) -> bool:
        if claim not in self._proved:
            self._proved[claim] = solver.entails(self.facts_for(claim), claim, Budget())
        return self._proved[claim]

    def always(self, left: Poly, op: str, right: Poly | int) -> bool:
        return self.proves(compare(left, op, right))

    def point(self, values: dict[Any, Any]) -> Point:
        """Give the sizes of the inputs, from a value for each of PyTorch's symbols."""
        return Point({n: int(expr.xreplace(values)) for n, expr in self.inputs.exprs.items()})

    def values(self, point: Point) -> dict[Any, Any]:
        """Give a value for each of PyTorch's symbols, from the sizes of the inputs."""
        known = self.inputs.known
        return {s: sympy.Integer(known[s.name].evaluate(point)) for s in self.inputs.symbols}

    def sizes_at(self, point: Point) -> dict[str, int]:
        """Leave out all else that a point holds or has cached."""
        return {label: point[label] for label in self.inputs.ranges}

    def accepts(self, point: Point) -> bool:
        in_range = all(low <= point[n] <= high for n, (low, high) in self.inputs.ranges.items())
        return in_range and all(each.evaluate(point) for each in self.facts.conditions)

    def points_that_vary(self, expr: Any, start: Point, limit: int) -> list[Point] | None:
        """Give the sizes in `expr` all the values in their ranges, unless those are too many."""
        known, ranges = self.inputs.known, self.inputs.ranges
        polys = [normalise.integer(known[symbol.name])[0] for symbol in expr.free_symbols]
        labels = sorted(frozenset().union(*[poly.symbols for poly in polys]))
        if prod(ranges[label][1] - ranges[label][0] + 1 for label in labels) > limit:
            return None
        values = [range(int(ranges[label][0]), int(ranges[label][1]) + 1) for label in labels]
        fixed = self.sizes_at(start)
        return [Point(fixed | dict(zip(labels, each, strict=True))) for each in product(*values)]


def only_at(point: Mapping[str, int]) -> Condition:
    return all_of(compare(solver.symbol(label), "==", value) for label, value in point.items())
