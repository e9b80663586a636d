"""`torch.export.save` refuses `ceil`, `floor`, `round` and `abs` of a size, so spell them out."""

import math
from collections.abc import Callable
from operator import abs as absolute
from operator import add, and_, eq, floordiv, gt, lt, mod, neg, or_, sub, truediv
from typing import Any

import torch
from torch.fx import Node

from .steps import Steps, traced


def replace_rounding(step: Steps) -> None:
    for node in list(step.graph.nodes):
        if node.target in _SPELLINGS and all(digits is None for digits in node.args[1:]):
            step.replace(node, _SPELLINGS[node.target](step.before(node), node.args[0]))


def _floor(step: Steps, x: Node) -> Any:
    if _divides_integers(x):
        return step(floordiv, *x.args)
    whole = step(math.trunc, x)
    is_above = step(gt, step(torch.sym_float, whole), x)
    return step(torch.sym_ite, is_above, step(sub, whole, 1), whole)


def _ceiling(step: Steps, x: Node) -> Any:
    """ceil(x) == -floor(-x)."""
    if _divides_integers(x):
        top, bottom = x.args
        if isinstance(bottom, int) and bottom > 0:
            return step(floordiv, step(add, top, bottom - 1), bottom)
        return step(neg, step(floordiv, step(neg, top), bottom))
    return step(neg, _floor(step, step(neg, x)))


def _nearest(step: Steps, x: Node) -> Any:
    """A tie goes to the even side."""
    below = _floor(step, x)
    half = step(add, step(torch.sym_float, below), 0.5)
    is_odd_tie = step(and_, step(eq, half, x), step(eq, step(mod, below, 2), 1))
    goes_up = step(or_, step(lt, half, x), is_odd_tie)
    return step(torch.sym_ite, goes_up, step(add, below, 1), below)


def _magnitude(step: Steps, x: Node) -> Any:
    return step(torch.sym_max, x, step(neg, x))


def _divides_integers(x: Node) -> bool:
    operands = traced(x.args)
    return x.target is truediv and all(isinstance(each, int | torch.SymInt) for each in operands)


_SPELLINGS: dict[Any, Callable[[Steps, Any], Any]] = {
    math.floor: _floor,
    math.ceil: _ceiling,
    round: _nearest,
    absolute: _magnitude,
}
