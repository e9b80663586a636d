"""The run-time assertions in a finished program's graph.

Each is rebuilt from the steps that compute it. The value that it was traced with will not do, since
PyTorch has simplified that by the assertion itself: after `_check(u0 == 4)` it is plain True.
"""

import operator
import re
from collections.abc import Iterator
from math import inf
from typing import Any, NamedTuple

import torch
from torch.fx import GraphModule
from torch.fx import Node as Step

from symshape_solver import EVERYTHING, Interval

from ...guards.guard import SourceLine
from ...syntax.declarations import check_name
from ...syntax.tree import COMPARISONS, Tree, boolean, chain, name, negated, number
from .inputs import Inputs

# How the messages of the checks that `hardening/` adds begin.
CHECKED = "the program was exported for "
RETRACED = "PyTorch traced the program again, and only for "
SQUEEZED_DATA = f"{RETRACED}data that leaves `squeeze` no size of 1"

_aten = torch.ops.aten
_OPERATORS: dict[Any, str] = {
    **{function: op for op, function in COMPARISONS.items()},
    operator.add: "+",
    operator.neg: "neg",
    operator.mul: "*",
    operator.floordiv: "//",
    operator.mod: "%",
    operator.lshift: "<<",
    operator.rshift: ">>",
    operator.and_: "&",
    operator.or_: "|",
    operator.xor: "^",
    torch.sym_min: "min",
    torch.sym_max: "max",
    torch.sym_not: "not",
    torch.sym_ite: "if",
}
_LOGIC: dict[Any, str] = {operator.and_: "and", operator.or_: "or"}
_ASSERTS = (_aten._assert_scalar.default, _aten._functional_assert_scalar.default)
_CONSTRAINS = (_aten.sym_constrain_range.default, _aten.sym_constrain_range_for_size.default)
_ALWAYS_RUN = ("wrap_with_set_grad_enabled", "wrap_with_autocast")
_FRAME = re.compile(r'File "(.+)", line (\d+)')


class Assertion(NamedTuple):
    tree: Tree | None  # None if it is not modelled
    message: str
    source: SourceLine | None = None
    stage: int = 0  # how many tensor operations come before it
    certain: bool = True  # it is not inside a branch or a loop
    step: Step | None = None


class Assertions:
    """`ranges` and `facts` are about the values that come from data."""

    def __init__(self, inputs: Inputs) -> None:
        self.ranges: dict[str, Interval] = {}
        self.facts: list[Tree] = []
        self.dormant: list[Assertion] = []  # those that apply once PyTorch has traced again
        self._inputs = inputs
        self._sizes = dict(inputs.sizes)
        self._trees: dict[Step, Tree | None] = {}
        self._stage = 0

    def read(self, module: GraphModule, certain: bool = True) -> Iterator[Assertion]:
        for step in module.graph.nodes:
            value = step.meta.get("val")
            if step.target in _ASSERTS:
                found = self._assertion(step, self._tree(step.args[0]), str(step.args[1]), certain)
                if is_dormant(step):
                    self.dormant.append(found)
                else:
                    yield found
            elif step.target in _CONSTRAINS:
                yield self._assertion(step, self._constraint(step), step.name, certain)
            elif isinstance(value, torch.SymInt | torch.SymBool | int):
                self._trees[step] = self._scalar(step, value)
            elif step.op == "call_function":
                self._stage += step.target is not operator.getitem
                for body in _bodies(module, step):
                    yield from self.read(body, certain and step.target.__name__ in _ALWAYS_RUN)
                if isinstance(value, torch.Tensor) and _depends_on_data(step):
                    self._sizes[step] = list(self._data_sizes(step, value))

    def _data_sizes(self, step: Step, tensor: torch.Tensor) -> Iterator[Tree]:
        whole = _selects_from(step)
        for at, size in enumerate(tensor.shape):
            before = len(self._inputs.known)
            yield (tree := self._from_data(size, f"{step.name}.shape[{at}]", (0, inf)))
            if whole is not None and len(self._inputs.known) > before:
                self.facts.append(Tree("<=", tree, self._traced(whole.numel())))

    def _assertion(self, step: Step, tree: Tree | None, message: str, certain: bool) -> Assertion:
        frames = _FRAME.findall(step.stack_trace or "")
        own = [SourceLine(file, int(line)) for file, line in frames if "/torch/" not in file]
        return Assertion(tree, message, own[-1] if own else None, self._stage, certain, step)

    def _constraint(self, step: Step) -> Tree | None:
        value = self._tree(step.args[0])
        low, high = step.kwargs.get("min"), step.kwargs.get("max")
        if step.target is _aten.sym_constrain_range_for_size.default:
            low = low or 0
        ends = [(op, end) for op, end in ((">=", low), ("<=", high)) if isinstance(end, int)]
        tests = [Tree(op, value, number(end)) for op, end in ends] if value else []
        return value and chain("and", [*tests, boolean(True)])

    def _tree(self, argument: Any) -> Tree | None:
        if isinstance(argument, Step):
            return self._trees.get(argument)
        if isinstance(argument, int):
            return boolean(argument) if isinstance(argument, bool) else number(argument)
        return None

    def _scalar(self, step: Step, value: Any) -> Tree | None:
        if step in self._sizes:
            return self._sizes[step][0]
        if step.target is _aten.sym_size.int and step.args[0] in self._sizes:
            return self._sizes[step.args[0]][step.args[1]]  # type: ignore[index]
        if step.target in (_aten.sym_size.int, _aten.sym_numel.default) or step.op == "placeholder":
            return self._traced(value)
        if any(_holds_tensors(each) for each in step.all_input_nodes):
            if isinstance(value, torch.SymBool | bool):
                return Tree("!=", self._fresh(step.name, (0, 1)), number(0))
            return self._from_data(value, step.name, EVERYTHING)
        listed: Any = step.args[0] if step.target is torch.sym_sum else step.args
        args = [tree for tree in map(self._tree, listed) if tree is not None]
        if len(args) < len(listed):
            return None
        if step.target is operator.sub:
            return Tree("+", args[0], negated(args[1]))
        if step.target is torch.sym_sum:
            return chain("+", args)
        if step.target is operator.pow and type(step.args[1]) is int and step.args[1] >= 0:
            return Tree("**", *args)
        if step.target in _LOGIC and all(arg.is_condition for arg in args):
            return Tree(_LOGIC[step.target], *args)
        return Tree(_OPERATORS[step.target], *args) if step.target in _OPERATORS else None

    def _traced(self, value: Any) -> Tree:
        if isinstance(value, int):
            return number(int(value))
        return self._inputs.translator.tree(value.node.expr)

    def _from_data(self, value: Any, label: str, span: Interval) -> Tree:
        """Use its own symbol, or a new one if PyTorch has replaced that by what it must equal."""
        expr = value.node.expr if isinstance(value, torch.SymInt) else None
        if expr is None or not expr.is_Symbol or expr.name in self._inputs.known:
            return self._fresh(label, span)
        tree = self._inputs.known[expr.name] = self._fresh(expr.name, span)
        return tree

    def _fresh(self, label: str, span: Interval) -> Tree:
        check_name(label)
        while label in self.ranges or label in self._inputs.ranges:
            label += "_"
        self.ranges[label] = span
        return name(label)


def is_added_check(step: Step) -> bool:
    return step.target in _ASSERTS and str(step.args[1]).startswith((CHECKED, RETRACED))


def is_dormant(step: Step) -> bool:
    """Such a check reads the size of a squeezed probe, until a trace replaces that read."""
    if not is_added_check(step):
        return False
    source = next(iter(step.all_input_nodes), step)
    while not _holds_tensors(source) and source.all_input_nodes:
        source = source.all_input_nodes[0]
    return source.target is _aten.squeeze.dim


def _holds_tensors(step: Step) -> bool:
    scalars = (torch.SymInt, torch.SymBool, torch.SymFloat, int, float)
    return not isinstance(step.meta.get("val"), scalars)


def _bodies(module: GraphModule, step: Step) -> Iterator[GraphModule]:
    targets = [str(each.target) for each in step.all_input_nodes if each.op == "get_attr"]
    attributes = (getattr(module, target, None) for target in targets)
    return (body for body in attributes if isinstance(body, GraphModule))


def _selects_from(step: Step) -> Any:
    """Return the tensor whose elements the step selects, if we know the operator."""
    values: list[Any] = [each.meta.get("val") for each in step.all_input_nodes]
    if step.target is _aten.nonzero.default:
        return values[0]
    if step.target is _aten.index.Tensor and len(values) == 2 and values[1].dtype is torch.bool:
        return values[1]
    if step.target is _aten.masked_select.default:
        return values[0] if len({str(value.shape) for value in values}) == 1 else None
    return None


def _depends_on_data(step: Step) -> bool:
    """The sizes depend on data if only running the operator gives them."""
    if step.target is operator.getitem:
        return bool(step.meta.get("unbacked_bindings")) or _depends_on_data(step.all_input_nodes[0])
    is_builtin = getattr(step.target, "namespace", None) in ("aten", "prims")
    if step.meta.get("unbacked_bindings") or not is_builtin:
        return True
    if step.target is _aten.index.Tensor:
        return any(each.meta["val"].dtype is torch.bool for each in step.all_input_nodes[1:])
    return torch.Tag.dynamic_output_shape in getattr(step.target, "tags", ())
