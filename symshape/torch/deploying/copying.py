"""A copy of a program to trace again: with the declared ranges, and none of PyTorch's guesses.

A program shares one environment with all that was traced from it, and each trace narrows that.
"""

from copy import deepcopy
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._pytree import tree_map

from symshape_solver import Point

from ..hardening.checks import remove_checks
from ..programs import internals
from ..programs.accepting import Accepted

_TRACED = ("val", "example_value", "tensor_meta", "unbacked_bindings")


def working_copy(program: ExportedProgram, accepted: Accepted, point: Point) -> ExportedProgram:
    """The copy's example is `point`. Only its inputs have traced values, and it has no checks."""
    twins: dict[Node, Node] = {}
    module = _copied(program.graph_module, twins)
    old, env = internals.env_of(program), ShapeEnv(assume_static_by_default=True)
    mode, values = internals.new_fake_mode(env), accepted.domain.values(point)

    def number(value: Any) -> Any:
        if not isinstance(value, torch.SymInt):
            return value
        expr = value.node.expr
        for symbol in expr.free_symbols - env.backed_var_to_val.keys():
            hint = values.setdefault(symbol, old.backed_var_to_val.get(symbol))
            span = program.range_constraints.get(symbol) or old.var_to_range[symbol]
            internals.declare_symbol(env, symbol, span, int(hint))
        return env.create_symintnode(expr, hint=int(expr.xreplace(values)))

    def moved(value: Any) -> Any:
        is_tensor = isinstance(value, torch.Tensor)
        return internals.fake_like(mode, value, number) if is_tensor else number(value)

    for node in program.graph.find_nodes(op="placeholder"):
        twins[node].meta["val"] = tree_map(moved, node.meta.get("val"))
    ranges = {
        expr: span
        for expr, span in program.range_constraints.items()
        if expr.free_symbols <= env.backed_var_to_val.keys()
    }
    copy = internals.with_graph(program, module, ranges)
    remove_checks(copy, [twins[node] for node in accepted.added])
    return copy


def _copied(module: GraphModule, twins: dict[Node, Node]) -> GraphModule:
    graph = deepcopy(module.graph)
    for node, twin in zip(module.graph.nodes, graph.nodes, strict=True):
        twin.name = node.name  # a copy avoids names such as `input`, which the signature has
        twin.meta = {key: value for key, value in node.meta.items() if key not in _TRACED}
        twins[node] = twin
    copy = GraphModule(module, graph)
    copy.meta.update(module.meta)
    for name, child in copy.named_children():
        if isinstance(child, GraphModule):
            setattr(copy, name, _copied(child, twins))
    return copy
