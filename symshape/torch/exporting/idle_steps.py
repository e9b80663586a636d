"""Recognises the steps of a graph that do nothing at some sizes, such as a pad or a trim by 0."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import sympy
import torch
from torch.fx import GraphModule, Node

from .nodes import expression, graph_modules, shapes, traced_value

Equal = Callable[[Any, Any], bool]  # true if two numbers are proved equal at those sizes

_aten = torch.ops.aten
_RESHAPES = (_aten.expand.default, _aten.view.default, _aten.reshape.default)
_JOINS = (_aten.cat.default, _aten.concat.default, _aten.concatenate.default)
_FILLS = (_aten.zeros.default, _aten.ones.default, _aten.full.default)
_FILLS_LIKE = (_aten.new_zeros.default, _aten.new_ones.default, _aten.new_full.default)
# A composite operator may return its input though its schema does not say so. These never do.
_FRESH = frozenset(
    getattr(_aten, name)
    for name in (
        "linear matmul conv1d conv2d conv3d layer_norm group_norm batch_norm rms_norm softmax "
        "log_softmax scaled_dot_product_attention embedding where pad"
    ).split()
)
_READS_STORAGE = ("as_strided", "_reshape_alias", "resize", "set", "is_set_to")


class IdleSteps:
    """`twin` gives the node that has a tensor's true shape at those sizes."""

    def __init__(
        self, equal: Equal, twin: Callable[[Node], Node | None], outermost: GraphModule
    ) -> None:
        self._equal, self._twin, self._outermost = equal, twin, outermost

    def makes_nothing(self, node: Any) -> bool:
        """The node makes a tensor with no elements, as the filling of a pad by 0 is."""
        if node.target not in (*_FILLS, *_FILLS_LIKE):
            return False
        sizes = _filled_shape(node)
        is_valid = all(self._is_at_most(0, size) for size in sizes)
        return is_valid and any(self._equal(size, 0) for size in sizes)

    def passed_on_by(self, node: Any, *, may_copy: bool = True) -> Node | None:
        """Return the input that a step is proved to give back, itself or as a harmless copy."""
        if node.target in _JOINS:
            source = self._only_part(*node.args, **node.kwargs)
            return source if source and may_copy and self._may_copy(source, node) else None
        source = node.args[0] if node.op == "call_function" and node.args else None
        if not isinstance(source, Node):
            return None
        twin = self._twin(source)
        if twin is None or not isinstance(twin.meta.get("val"), torch.Tensor):
            return None
        arguments = torch.fx.node.map_arg(node.args[1:], _number)
        if not node.kwargs and self._views_whole(node.target, twin.meta["val"], *arguments):
            return None if self._is_reshaped_in_place else source
        if not may_copy or not self._copies(node, twin.meta["val"], *arguments):
            return None
        keeps_type = node.meta["val"].dtype == twin.meta["val"].dtype  # autocast widens some pads
        return source if keeps_type and self._may_copy(source, node) else None

    @cached_property
    def _nodes(self) -> list[Node]:
        return [node for each in graph_modules(self._outermost) for node in each.graph.nodes]

    @cached_property
    def _is_reshaped_in_place(self) -> bool:
        """The likes of `unsqueeze_` tell a tensor from a view of all of it."""
        operators = (
            node.target for node in self._nodes if node.target is not _aten.detach_.default
        )
        return any(torch.Tag.inplace_view in getattr(each, "tags", ()) for each in operators)

    def _views_whole(self, target: Any, tensor: torch.Tensor, *arguments: Any) -> bool:
        if target is _aten.slice.Tensor:
            return self._keeps_all(tensor, *arguments)
        if target is _aten.narrow.default:
            dim, start, length = arguments
            return self._equal(start, 0) and self._equal(length, tensor.shape[dim])
        if target in _RESHAPES:
            return len(arguments[0]) == tensor.dim() and all(
                self._equal(size, actual)
                or (self._equal(size, -1) and self._is_at_most(1, tensor.numel()))
                for size, actual in zip(arguments[0], tensor.shape, strict=True)
            )
        return target is _aten.alias.default

    def _copies(self, node: Node, tensor: torch.Tensor, *arguments: Any) -> bool:
        if node.target in (_aten.pad.default, _aten.constant_pad_nd.default):
            is_constant = node.target is not _aten.pad.default or arguments[1:2] in (
                (),
                ("constant",),
            )
            is_valid = is_constant or self._is_at_most(1, tensor.numel())
            return is_valid and all(self._equal(amount, 0) for amount in arguments[0])
        if node.target is _aten.roll.default:
            return all(self._equal(shift, 0) for shift in arguments[0])
        return node.target is _aten.contiguous.default

    def _keeps_all(
        self, tensor: Any, dim: Any = 0, start: Any = None, end: Any = None, step: Any = 1
    ) -> bool:
        size = expression(tensor.shape[dim])
        from_start = start is None or self._equal(start, 0) or self._is_at_most(start, -size)
        return from_start and (end is None or self._is_at_most(size, end)) and self._equal(step, 1)

    def _only_part(self, parts: list[Node], dim: int = 0) -> Node | None:
        """All the other parts of a `cat` are fillings of its shape and type, and of length 0."""
        full = [part for part in parts if not self.makes_nothing(part)]
        if len(full) != 1 or (twin := self._twin(full[0])) is None:
            return None
        wanted = shapes(twin)
        wanted[dim] = 0
        for part in parts:
            if part is not full[0]:
                sizes, dtype = _filled_shape(part), part.meta["val"].dtype
                if dtype != twin.meta["val"].dtype or len(sizes) != len(wanted):
                    return None
                if not all(map(self._equal, sizes, wanted)):
                    return None
        return full[0]

    def _is_at_most(self, a: Any, b: Any) -> bool:
        return self._equal(sympy.Le(expression(a), expression(b), evaluate=False), True)

    def _may_copy(self, source: Node, copy: Node) -> bool:
        """Only a later write to either tensor, or a look at the storage, could tell a copy."""
        if any(_name(node).startswith(_READS_STORAGE) for node in self._nodes):
            return False
        writes = [node for node in self._nodes if _writes(node)]
        if any(node.graph is not copy.graph for node in writes):
            return False
        if copy.graph is not self._outermost.graph:
            return not writes
        shared = _storages(source) | {copy}
        if any(node.op != "call_function" for node in shared):  # two inputs may be one tensor
            shared |= {node for node in copy.graph.nodes if node.op in ("placeholder", "get_attr")}
        written = (each for node in writes if node > copy for each in _written_by(node))
        return all(shared.isdisjoint(_storages(each)) for each in written)


def _number(node: Node) -> Any:
    return expression(traced_value(node))


def _filled_shape(node: Any) -> list[Any]:
    return list(torch.fx.node.map_arg(node.args[node.target in _FILLS_LIKE], _number))


def _name(node: Node) -> str:
    return node.target.__name__ if isinstance(node.target, torch._ops.OpOverload) else ""


def _writes(node: Node) -> bool:
    if isinstance(node.target, torch._ops.OpOverload):
        return bool(node.target._schema.is_mutable)
    is_higher = isinstance(node.target, torch._ops.HigherOrderOperator)
    return is_higher and all(each.op != "get_attr" for each in node.all_input_nodes)


def _written_by(node: Any) -> Iterator[Node]:
    is_in_place = _name(node).partition(".")[0].endswith("_") and isinstance(node.args[0], Node)
    others = node.target._schema.arguments[1:] if is_in_place else ()
    if is_in_place and not any(each.alias_info for each in others):
        yield node.args[0]
    else:
        yield from node.all_input_nodes


def _storages(tensor: Node) -> set[Node]:
    """List the nodes with whose results this one's may share memory, back to the fresh ones."""
    found, pending = {tensor}, [tensor]
    while pending:
        node = pending.pop()
        if not _is_fresh(node):
            sources = (each for each in node.all_input_nodes if traced_value(each) is each)
            pending += (new := set(sources) - found)
            found |= new
    return found


def _is_fresh(node: Node) -> bool:
    target = node.target
    if not isinstance(target, torch._ops.OpOverload) or target.namespace != "aten":
        return False
    if target is _aten.einsum.default:
        return len(set(node.all_input_nodes)) > 1
    if any(result.alias_info for result in target._schema.returns):
        return False
    is_composite = target.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd)
    return target.overloadpacket in _FRESH or not (is_composite or "unsafe" in target.__name__)
