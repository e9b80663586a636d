"""Operators that raised while they were traced, and whose error the model caught.

PyTorch leaves such an operator in the graph. And a trace has errors that eager mode does not, which
must not send the model into its `except`.
"""

from typing import Any

import torch
from torch.fx import Node

from .nodes import SYMBOLIC, graph_modules


def drop_failed_steps(outermost: torch.nn.Module) -> bool:
    """Tell if there was one. Raises `RuntimeError` if it does not fail on plain sizes too."""
    dropped = False
    for module in graph_modules(outermost):
        failed = [node for node in module.graph.nodes if _has_failed(node)]
        for node in failed:
            if not _fails_on_plain_sizes(node):
                raise RuntimeError(
                    f"the model caught an error that `{node.target}` has only in a trace"
                )
            module.graph.erase_node(node)
        if failed:
            dropped = True
            module.recompile()
    return dropped


def _has_failed(node: Node) -> bool:
    if node.users or not isinstance(node.target, torch._ops.OpOverload):
        return False
    if node.target._schema.is_mutable:  # PyTorch adds some writes itself, with no traced value
        return False
    types = (each.type for each in node.target._schema.returns)
    gives_tensors = any(isinstance(each, torch.TensorType | torch.ListType) for each in types)
    return gives_tensors and node.meta.get("val") is None


def _fails_on_plain_sizes(node: Any) -> bool:
    try:
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), _stand_in)
    except TypeError:  # a size from data has no value
        return False
    try:
        node.target(*args, **kwargs)
    except Exception as error:
        return not isinstance(error, NotImplementedError)
    return False


def _stand_in(node: Node) -> Any:
    value = node.meta["val"]
    if not isinstance(value, torch.Tensor):
        return _plain(value)
    sizes, strides = (list(map(_plain, each)) for each in (value.shape, value.stride()))
    return torch.empty_strided(sizes, strides, dtype=value.dtype, device="meta")


def _plain(value: Any) -> Any:
    return value.node.pytype(value.node.hint) if isinstance(value, SYMBOLIC) else value
