"""ONNX computes with sizes in float32, where `int(90 * 0.7)` is 63. In Python it is 62.

No form of such a step avoids that. So we find the sizes at which the two differ, for `checks.py`
to refuse wherever floats are single.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.fx import Graph, Node

from symshape_solver import Condition, Poly, all_of, any_of, compare, constant, remainder

from ..knowledge import ASSUMED_MINIMUM, interval
from ..programs.domain import Domain
from .steps import Steps, traced

_MAX_POINTS = 2**22
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool)
_ON_ARRAYS: dict[Any, Callable[..., Any]] = {
    math.trunc: lambda x: x.astype(np.int64),
    torch.sym_int: lambda x: x.astype(np.int64),
    torch.sym_max: np.maximum,
    torch.sym_min: np.minimum,
    torch.sym_ite: np.where,
    torch.sym_not: np.logical_not,
    torch.sym_sqrt: np.sqrt,
}


def same_in_single_precision(graphs: Sequence[Graph], domain: Domain) -> Condition:
    """Return sizes at which every integer or truth that is made from floats is the same."""
    return all_of(
        _agreeing(node, domain)
        for graph in graphs
        for target in (math.trunc, torch.sym_int, *_COMPARISONS)
        for node in graph.find_nodes(op="call_function", target=target)
        if any(isinstance(each, torch.SymFloat) for each in traced(node.args))
    )


def precision_margin(step: Steps, size: Node) -> Any:
    """It is 0 with doubles, and -1 with singles, of which none is odd from 2**24 on."""
    even = step(operator.add, step(operator.mul, size, 4), 2**27 + 2)
    odd = step(math.trunc, step(operator.mul, step(torch.sym_float, even), 0.5))
    return step(operator.sub, step(operator.mod, odd, 2), 1)


def _agreeing(node: Node, domain: Domain) -> Condition:
    leaves = list(dict.fromkeys(_leaves(node)))
    if not all(isinstance(traced(leaf), torch.SymInt) for leaf in leaves):
        return all_of(())  # a float from a tensor is rounded as that tensor is
    side = int(_MAX_POINTS ** (1 / len(leaves)))
    spans = [_span(traced(leaf)) for leaf in leaves]
    lows = [int(max(low, -side // 2)) for low, _ in spans]
    highs = [int(min(high, low + side - 1)) for low, (_, high) in zip(lows, spans, strict=True)]
    axes = np.ix_(*[np.arange(low, high + 1) for low, high in zip(lows, highs, strict=True)])
    with np.errstate(all="ignore"):
        given = dict(zip(leaves, axes, strict=True))
        differs = _value(node, dict(given), np.float32) != _value(node, given, np.float64)
    if not differs.any() and list(zip(lows, highs, strict=True)) == spans:
        return all_of(())
    sizes = [size for leaf in leaves if (size := domain.poly(traced(leaf))) is not None]
    if len(sizes) < len(leaves) or not all(map(domain.is_modelled, sizes)):
        return any_of(())
    parts = []
    if differs.any():
        parts.append(any_of(map(_avoiding, sizes, (np.argwhere(differs) + lows).T)))
    for size, low, high in zip(sizes, lows, highs, strict=True):
        parts += [compare(size, ">=", low), compare(size, "<=", high)]
    return all_of(part for part in parts if not domain.proves(part))


def _avoiding(size: Poly, values: Any) -> Condition:
    """Leave out a progression that has all the values, since a long check is slow to trace."""
    first, last = int(values.min()), int(values.max())
    step = int(np.gcd.reduce(values - first)) or 1
    off_step = compare(remainder(size, constant(step)), "!=", first % step)
    return any_of((compare(size, "<", first), compare(size, ">", last), off_step))


def _span(size: torch.SymInt) -> tuple[float, float]:
    low, high = interval(size.node.shape_env.bound_sympy(size.node.expr))
    return min(low, 0) if low <= ASSUMED_MINIMUM else low, high


def _leaves(node: Node) -> Iterator[Node]:
    """Yield the nodes that are not arithmetic on other numbers, such as the sizes of tensors."""
    inputs = node.all_input_nodes
    is_known = node.target in (*_ON_ARRAYS, torch.sym_float) or _is_operator(node.target)
    if inputs and is_known and all(isinstance(traced(each), _NUMBERS) for each in inputs):
        for each in inputs:
            yield from _leaves(each)
    else:
        yield node


def _is_operator(target: Any) -> bool:
    return getattr(target, "__module__", None) == "_operator"


def _value(node: Any, known: dict[Node, Any], precision: type) -> Any:
    if not isinstance(node, Node):
        return node
    if node not in known:
        args = [_value(each, known, precision) for each in node.args]
        if node.target in (torch.sym_float, operator.truediv):
            args = [np.asarray(each, precision) for each in args]
        function: Any = np.asarray if node.target is torch.sym_float else node.target
        known[node] = _ON_ARRAYS.get(function, function)(*args)
    return known[node]
