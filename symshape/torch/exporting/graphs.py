"""Decides whether one graph does what another does, at the sizes that the other was traced for.

The two must run the same operators in the same order, on the same tensors and on integers that
are proved equal. The candidate may also have steps that change nothing at those sizes.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

_aten = torch.ops.aten
_RESHAPES = (_aten.expand.default, _aten.view.default, _aten.reshape.default)
_READS = (_aten.sym_size, _aten.sym_numel, _aten.sym_stride, _aten.sym_storage_offset)
_SYMBOLIC = (torch.SymInt, torch.SymBool, torch.SymFloat)

Equal = Callable[[Any, Any], bool]  # on a number of the candidate's and one of the reference's


def same_computation(candidate: ExportedProgram, reference: ExportedProgram, equal: Equal) -> bool:
    def interface(program: ExportedProgram) -> object:
        signature = program.graph_signature
        inputs = [(spec.kind, spec.target) for spec in signature.input_specs]
        outputs = [(spec.kind, spec.target) for spec in signature.output_specs]
        return inputs, outputs, program.call_spec.out_spec, list(program.constants)

    return (
        interface(candidate) == interface(reference)
        and all(map(_same_constant, candidate.constants.values(), reference.constants.values()))
        and _Comparison(equal, candidate.graph_module).graphs(
            candidate.graph_module, reference.graph_module
        )
    )


def graph_modules(module: torch.nn.Module) -> list[GraphModule]:
    return [each for each in module.modules() if isinstance(each, GraphModule)]


def _same_constant(a: Any, b: Any) -> bool:
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
        if a is b or (a.dtype, a.shape) != (b.dtype, b.shape):
            return a is b
        return bool(((a == b) | (a.isnan() & b.isnan())).all())
    return a is b


def _writes(node: Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


def _mutates(module: torch.nn.Module) -> bool:
    return any(_writes(node) for each in graph_modules(module) for node in each.graph.nodes)


def _is_read(node: Node) -> bool:
    return getattr(node.target, "overloadpacket", None) in _READS


def _is_arithmetic(node: Node) -> bool:
    """Such a node's value is the expression that it was traced with."""
    return (
        node.op == "call_function"
        and not _holds_tensors(node)
        and (_is_read(node) or not any(map(_holds_tensors, node.all_input_nodes)))
    )


def _holds_tensors(node: Node) -> bool:
    return not isinstance(node.meta.get("val"), (*_SYMBOLIC, int, float))


def traced_value(argument: Any) -> Any:
    if isinstance(argument, Node) and not _holds_tensors(argument):
        return argument.meta["val"]
    return argument


def _unaliased(argument: Any) -> Any:
    while getattr(argument, "target", None) is _aten.alias.default:
        argument = argument.args[0]
    return argument


class _Comparison:
    def __init__(self, equal: Equal, outermost: GraphModule) -> None:
        self._equal, self._outermost = equal, outermost
        self._twins: dict[Node, Node] = {}
        # Past `squeeze`, the candidate's idea of a shape may be wrong though its steps are right.
        self._shapes_agree = True

    def graphs(self, candidate: GraphModule, reference: GraphModule) -> bool:
        steps = (node for node in reference.graph.nodes if not _is_arithmetic(node))
        expected = (node for node in steps if node.target is not _aten.alias.default)
        twin = next(expected, None)
        for node in candidate.graph.nodes:
            if _is_arithmetic(node):
                if _is_read(node) and node.users and not self._reads_rightly(node):
                    return False
            elif twin is not None and self._same_step(node, twin):
                self._twins[node] = twin
                self._shapes_agree &= self._same(_shapes(node), _shapes(twin))
                twin = next(expected, None)
            elif self._changes_nothing(node):
                self._twins[node] = self._twins[node.all_input_nodes[0]]
            else:
                return False
        return twin is None

    def _reads_rightly(self, node: Node) -> bool:
        if node.all_input_nodes[0].op == "placeholder" and self._shapes_agree:
            return True
        tensor = node.all_input_nodes[0]
        is_size = node.target in (_aten.sym_size.int, _aten.sym_numel.default)
        return is_size and self._same(_shapes(tensor), _shapes(self._twins[tensor]))

    def _same_step(self, node: Node, twin: Node) -> bool:
        if node.op != twin.op:
            return False
        if node.op == "placeholder":
            return True
        if node.op == "get_attr":
            a, b = (getattr(n.graph.owning_module, str(n.target), None) for n in (node, twin))
            if isinstance(a, GraphModule) and isinstance(b, GraphModule):
                return self.graphs(a, b)
            return a is not None and _same_constant(a, b)
        if node.target != twin.target:
            return False
        if node.target is _aten._assert_scalar.default:  # its message names a node
            return self._same(node.args[0], twin.args[0])
        return self._same(node.args, twin.args) and self._same(node.kwargs, twin.kwargs)

    def _same(self, a: Any, b: Any) -> bool:
        a, b = traced_value(a), traced_value(b)
        if isinstance(a, Node) or isinstance(b, Node):
            return isinstance(a, Node) and self._twins.get(a) is _unaliased(b)
        if isinstance(a, list | tuple) and isinstance(b, list | tuple):
            return len(a) == len(b) and all(map(self._same, a, b))
        if isinstance(a, dict) and isinstance(b, dict):
            return a.keys() == b.keys() and all(self._same(a[key], b[key]) for key in a)
        if isinstance(a, _SYMBOLIC) or isinstance(b, _SYMBOLIC):
            return _kind(a) is _kind(b) and self._equal(a, b)
        return type(a) is type(b) and repr(a) == repr(b)

    def _changes_nothing(self, node: Node) -> bool:
        if node.target is _aten.alias.default:
            return True
        if node.target is _aten.slice.Tensor:
            return self._keeps_all(*node.args)
        if node.target is _aten.contiguous.default:
            if self._is_packed(self._twins[node.all_input_nodes[0]], node):
                return True
            # A later write could tell a copy from an alias.
            if node.graph is not self._outermost.graph:
                return not _mutates(self._outermost)
            nested = any(_mutates(each) for each in self._outermost.children())
            return not nested and not any(_writes(n) and n > node for n in node.graph.nodes)
        if node.target not in _RESHAPES or not self._shapes_agree:
            return False
        wanted: Any = node.args[1]
        shape = _shapes(self._twins[node.all_input_nodes[0]])
        return len(wanted) == len(shape) and all(
            size == -1 or self._same(size, actual)
            for size, actual in zip(wanted, shape, strict=True)
        )

    def _keeps_all(
        self, tensor: Any, dim: Any = 0, start: Any = None, end: Any = None, step: Any = 1
    ) -> bool:
        size = _shapes(self._twins[tensor])[dim]
        end = torch.sym_min(size, end) if isinstance(end, int) else end  # type: ignore[no-untyped-call]
        return start in (None, 0) and step == 1 and (end is None or self._same(end, size))

    def _is_packed(self, twin: Node, step: Node) -> bool:
        """`contiguous` returns the reference's tensor itself if that is packed."""
        tensor = twin.meta["val"]
        if step.kwargs.get("memory_format", torch.contiguous_format) != torch.contiguous_format:
            return False
        packed = 1
        for size, stride in zip(tensor.shape[::-1], tensor.stride()[::-1], strict=True):
            if not self._same(size, 1) and not self._same(stride, packed):
                return self._same(tensor.numel(), 0)
            packed *= size
        return True


def _kind(value: Any) -> type:
    return value.node.pytype if isinstance(value, _SYMBOLIC) else type(value)


def _shapes(node: Node) -> Any:
    value = node.meta.get("val")
    if isinstance(value, torch.Tensor):
        return list(value.shape)
    items = value if isinstance(value, list | tuple) else ()
    return [list(item.shape) for item in items if isinstance(item, torch.Tensor)]
