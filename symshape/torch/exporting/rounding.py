"""`torch.export.save` refuses `ceil`, `floor`, `round` and `abs` of a size, so spell them out."""

import math
from collections.abc import Callable
from operator import abs as absolute
from operator import add, and_, eq, floordiv, gt, lt, mod, neg, or_, sub, truediv
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from .nodes import graph_modules, traced_value

Step = Callable[..., Any]  # adds a call to the graph


def replace_rounding(program: ExportedProgram) -> None:
    for module in graph_modules(program.graph_module):
        nodes = [node for node in module.graph.nodes if _has_spelling(node)]
        for node in nodes:
            _replace(node)
        if nodes:
            module.recompile()


def _has_spelling(node: Node) -> bool:
    return node.target in _SPELLINGS and all(digits is None for digits in node.args[1:])


def _replace(node: Node) -> None:
    """The node keeps its name and its traced value, and becomes the last step."""

    def step(function: Callable[..., Any], *args: Any) -> Any:
        if not any(isinstance(arg, Node) for arg in args):
            return function(*args)
        with node.graph.inserting_before(node):
            new = node.graph.call_function(function, args)
        new.meta = {**node.meta, "val": function(*map(traced_value, args))}
        return new

    last = _SPELLINGS[node.target](step, node.args[0])
    node.target, node.args = last.target, last.args
    node.graph.erase_node(last)


def _floor(step: Step, x: Node) -> Any:
    if _divides_integers(x):
        return step(floordiv, *x.args)
    whole = step(math.trunc, x)
    is_above = step(gt, step(torch.sym_float, whole), x)
    return step(torch.sym_ite, is_above, step(sub, whole, 1), whole)


def _ceiling(step: Step, x: Node) -> Any:
    """ceil(x) == -floor(-x)."""
    if _divides_integers(x):
        return step(neg, step(floordiv, step(neg, x.args[0]), x.args[1]))
    return step(neg, _floor(step, step(neg, x)))


def _nearest(step: Step, x: Node) -> Any:
    """A tie goes to the even side."""
    below = _floor(step, x)
    half = step(add, step(torch.sym_float, below), 0.5)
    is_odd_tie = step(and_, step(eq, half, x), step(eq, step(mod, below, 2), 1))
    goes_up = step(or_, step(lt, half, x), is_odd_tie)
    return step(torch.sym_ite, goes_up, step(add, below, 1), below)


def _magnitude(step: Step, x: Node) -> Any:
    return step(torch.sym_max, x, step(neg, x))


def _divides_integers(x: Node) -> bool:
    operands = map(traced_value, x.args)
    return x.target is truediv and all(isinstance(each, int | torch.SymInt) for each in operands)


_SPELLINGS: dict[Any, Callable[[Step, Any], Any]] = {
    math.floor: _floor,
    math.ceil: _ceiling,
    round: _nearest,
    absolute: _magnitude,
}
