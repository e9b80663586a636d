"""Decides whether one graph does what another does, at the sizes that the other was traced for.

The two must run the same operators in the same order, on the same tensors and on integers that
are proved equal. Either may also have steps that change nothing at those sizes, which
`idle_steps.py` knows.
"""

import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from .idle_steps import Equal, IdleSteps
from .nodes import SYMBOLIC, are_copies, expression, is_arithmetic, is_read, shapes, traced_value

_aten = torch.ops.aten
_DIVISIONS = (operator.floordiv, operator.mod, operator.truediv)


def same_computation(
    candidate: ExportedProgram,
    reference: ExportedProgram,
    equal: Equal,
    on_other_shapes: Callable[[], None] = lambda: None,
) -> bool:
    """`on_other_shapes` is called if the steps are right there, but their traced shapes are not."""

    def interface(program: ExportedProgram) -> object:
        signature = program.graph_signature
        inputs = [(spec.kind, spec.target) for spec in signature.input_specs]
        outputs = [(spec.kind, spec.target) for spec in signature.output_specs]
        return inputs, outputs, program.call_spec.out_spec, list(program.constants)

    comparison = _Comparison(equal, candidate.graph_module)
    is_same = (
        interface(candidate) == interface(reference)
        and all(map(are_copies, candidate.constants.values(), reference.constants.values()))
        and comparison.graphs(candidate.graph_module, reference.graph_module)
    )
    if is_same and not comparison.shapes_agree:
        on_other_shapes()
    return is_same


class _Comparison:
    def __init__(self, equal: Equal, outermost: GraphModule) -> None:
        self._equal, self._outermost = equal, outermost
        self._twins: dict[Node, Node] = {}
        self._skipped: dict[Node, Node] = {}  # the reference's idle steps, and what they pass on
        # Past `squeeze`, the candidate's idea of a shape may be wrong though its steps are right.
        self.shapes_agree = True

    def graphs(self, candidate: GraphModule, reference: GraphModule) -> bool:
        ours = IdleSteps(self._equal, self._twins.get, self._outermost)
        theirs = IdleSteps(self._equal, lambda node: node, self._outermost)
        expected = (node for node in reference.graph.nodes if not is_arithmetic(node))
        twin = next(expected, None)
        for node in candidate.graph.nodes:
            if is_arithmetic(node):
                if not self._calculates_rightly(node):
                    return False
                continue
            while twin is None or not self._same_step(node, twin):
                if ours.makes_nothing(node):
                    break
                if source := ours.passed_on_by(node):
                    self._twins[node] = self._twins[source]
                    break
                # What the reference copies may be another tensor to its caller, so it must stay.
                source = twin and theirs.passed_on_by(twin, may_copy=False)
                if twin is None or source is None:
                    return False
                self._skipped[twin] = self._skipped.get(source, source)
                twin = next(expected, None)
            else:
                self._twins[node] = twin
                self.shapes_agree = self.shapes_agree and self._same(shapes(node), shapes(twin))
                twin = next(expected, None)
        return twin is None

    def _calculates_rightly(self, node: Node) -> bool:
        if node.target in _DIVISIONS and isinstance(divisor := node.args[1], Node):
            value = expression(traced_value(divisor))
            return value.is_nonzero or self._equal(sympy.Ne(value, 0, evaluate=False), True)
        if not is_read(node) or not node.users:
            return True
        tensor = node.all_input_nodes[0]
        if tensor.op == "placeholder" and self.shapes_agree:
            return True
        is_size = node.target in (_aten.sym_size.int, _aten.sym_numel.default)
        twin = self._twins.get(tensor)
        return is_size and twin is not None and self._same(shapes(tensor), shapes(twin))

    def _same_step(self, node: Node, twin: Node) -> bool:
        if node.op != twin.op:
            return False
        if node.op == "placeholder":
            return True
        if node.op == "get_attr":
            a, b = (getattr(n.graph.owning_module, str(n.target), None) for n in (node, twin))
            if isinstance(a, GraphModule) and isinstance(b, GraphModule):
                return self.graphs(a, b)
            return a is not None and are_copies(a, b)
        if node.target != twin.target:
            return False
        if node.target is _aten._assert_scalar.default:  # its message names a node
            return self._same(node.args[0], twin.args[0])
        return self._same(node.args, twin.args) and self._same(node.kwargs, twin.kwargs)

    def _same(self, a: Any, b: Any) -> bool:
        a, b = traced_value(a), traced_value(b)
        if isinstance(a, Node) or isinstance(b, Node):
            both = isinstance(a, Node) and isinstance(b, Node)
            return both and self._twins.get(a) is self._skipped.get(b, b)
        if isinstance(a, list | tuple) and isinstance(b, list | tuple):
            return len(a) == len(b) and all(map(self._same, a, b))
        if isinstance(a, dict) and isinstance(b, dict):
            return a.keys() == b.keys() and all(self._same(a[key], b[key]) for key in a)
        if isinstance(a, SYMBOLIC) or isinstance(b, SYMBOLIC):
            return _kind(a) is _kind(b) and self._equal(a, b)
        return type(a) is type(b) and repr(a) == repr(b)


def _kind(value: Any) -> type:
    return value.node.pytype if isinstance(value, SYMBOLIC) else type(value)
