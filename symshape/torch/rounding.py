"""`torch.export.save` refuses `math.ceil` and `math.floor` of a size, so write them otherwise."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node


def replace_rounding(program: ExportedProgram) -> None:
    for module in program.graph_module.modules():
        if isinstance(module, GraphModule):
            nodes = [node for node in module.graph.nodes if node.target in (math.ceil, math.floor)]
            for node in nodes:
                _replace(node)
            if nodes:
                module.recompile()


def _replace(node: Node) -> None:
    """The node keeps its name and its traced value, and becomes the last step."""

    def step(function: Callable[..., Any], *args: Any) -> Node:
        with node.graph.inserting_before(node):
            new = node.graph.call_function(function, args)
        new.meta = {**node.meta, "val": function(*map(_value, args))}
        return new

    (x,) = node.all_input_nodes
    up = node.target is math.ceil
    if x.target is operator.truediv and all(
        isinstance(_value(a), int | torch.SymInt) for a in x.args
    ):
        a, b = x.args
        if up:  # ceil(a/b) == -((-a)//b)
            negated = step(operator.neg, a) if isinstance(a, Node) else -_value(a)
            node.target, node.args = operator.neg, (step(operator.floordiv, negated, b),)
        else:
            node.target, node.args = operator.floordiv, (a, b)
        return
    whole = step(math.trunc, x)
    short = step(operator.lt if up else operator.gt, step(torch.sym_float, whole), x)
    node.target = torch.sym_ite
    node.args = (short, step(operator.add, whole, 1 if up else -1), whole)


def _value(argument: Any) -> Any:
    return argument.meta["val"] if isinstance(argument, Node) else argument
