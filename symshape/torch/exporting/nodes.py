"""What the nodes of an exported graph hold."""

from typing import Any

import sympy
import torch
from torch.fx import GraphModule, Node

SYMBOLIC = (torch.SymInt, torch.SymBool, torch.SymFloat)

_aten = torch.ops.aten
_READS = (_aten.sym_size, _aten.sym_numel, _aten.sym_stride, _aten.sym_storage_offset)


def graph_modules(module: torch.nn.Module) -> list[GraphModule]:
    return [each for each in module.modules() if isinstance(each, GraphModule)]


def are_copies(a: Any, b: Any) -> bool:
    """Tensors are compared by their bits, since `0.0 == -0.0` and `nan != nan`."""
    if a is b or not isinstance(a, torch.Tensor) or not isinstance(b, torch.Tensor):
        return a is b
    if (a.dtype, a.shape, a.device, a.layout) != (b.dtype, b.shape, b.device, b.layout):
        return False
    return torch.equal(_bytes(a), _bytes(b))


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    flat = tensor.detach().to_dense().reshape(-1)
    return flat.clone(memory_format=torch.contiguous_format).view(torch.uint8)


def is_read(node: Node) -> bool:
    return getattr(node.target, "overloadpacket", None) in _READS


def is_arithmetic(node: Node) -> bool:
    """Such a node's value is the expression that it was traced with."""
    return (
        node.op == "call_function"
        and not _holds_tensors(node)
        and (is_read(node) or not any(map(_holds_tensors, node.all_input_nodes)))
    )


def traced_value(argument: Any) -> Any:
    if isinstance(argument, Node) and not _holds_tensors(argument):
        return argument.meta["val"]
    return argument


def expression(value: Any) -> Any:
    """Give a number, plain or symbolic, as SymPy's."""
    if isinstance(value, bool):
        return sympy.true if value else sympy.false
    if isinstance(value, int | float):
        return sympy.Number(value)
    return value.node.expr if isinstance(value, SYMBOLIC) else value


def shapes(node: Node) -> Any:
    value = node.meta.get("val")
    if isinstance(value, torch.Tensor):
        return list(value.shape)
    items = value if isinstance(value, list | tuple) else ()
    return [list(item.shape) for item in items if isinstance(item, torch.Tensor)]


def _holds_tensors(node: Node) -> bool:
    return not isinstance(node.meta.get("val"), (*SYMBOLIC, int, float))
