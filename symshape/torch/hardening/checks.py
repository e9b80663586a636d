"""Puts a program's checks into its graph, in a form that later passes keep.

A check is a *margin*: an integer that is negative just where the check fails. `1 <= n <= 64` is
`min(n - 1, 64 - n) >= 0`. SymPy folds `n >= 1` for a positive size, and PyTorch solves `n == m`
and then forgets it, but neither sees through the `min`.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from math import inf
from operator import add, floordiv, ge, mod, mul, neg, sub
from typing import Any

import torch
from torch import sym_max, sym_min
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind, TensorArgument
from torch.fx import Node

from symshape_solver import Condition

from ...errors import UnsupportedError
from ...guards.repair import show_range
from ...syntax import normalise
from ...syntax.arrange import arrange
from ...syntax.printer import to_python
from ...syntax.tree import COMPARISONS, Tree
from ..programs import internals
from ..programs.assertions import CHECKED, RETRACED, SQUEEZED_DATA
from ..programs.domain import Domain, only_at
from .operators import SQUEEZES, squeezed_axes
from .precision import precision_margin, same_in_single_precision
from .steps import Steps, traced

_aten = torch.ops.aten
_NO_END = 2**62
_FOLDS: dict[str, Callable[..., Any]] = {"+": add, "*": mul, "min": sym_min, "max": sym_max}
# onnxruntime multiplies these.
_PREFERRED = (torch.float32, torch.float64, torch.float16, torch.int32, torch.int64, torch.bool)
_OTHERS = (torch.bfloat16, torch.uint8, torch.int8, torch.int16)


def add_checks(
    program: ExportedProgram,
    step: Steps,
    domain: Domain,
    hazards: Sequence[Condition],
    tie: bool = True,
) -> None:
    """`hazards` are enforced only once the program has been traced again.

    Without `tie`, the checks would be lost in ONNX.
    """
    nodes = [node for node in program.graph.nodes if node.op != "placeholder"]
    stacks = (stack for node in nodes if (stack := node.meta.get("nn_module_stack")))
    root = list(next(stacks, {"L__self__": ("", "torch.nn.Module")}).items())[:1]
    step.before(nodes[0], {"nn_module_stack": dict(root)})
    margins, inputs = _Margins(step, domain), domain.inputs
    modules = program.graph_module.modules()
    graphs = [each.graph for each in modules if isinstance(each, torch.fx.GraphModule)]
    asserted = []

    def require(margin: Any, message: str) -> None:
        if isinstance(traced(margin), torch.SymInt):
            _assert(step, margin, message)
            asserted.append(margin)

    for label in {expr: label for label, expr in reversed(inputs.exprs.items())}.values():
        if (span := inputs.ranges[label]) not in ((0, inf), (-inf, inf)):
            require(margins.of_range(label), CHECKED + show_range(label, *span))
    for tree in [arrange(check) for check in domain.checks if can_be_checked(domain, check)]:
        require(margins.of(tree), CHECKED + to_python(tree))
    for hazard in hazards:
        tree = arrange(hazard if can_be_checked(domain, hazard) else only_at(inputs.example))
        margin = _once_retraced(step, margins.of(tree))
        require(margin, f"{RETRACED}{to_python(tree)}; use symshape.torch.decompose")
    if fixed := _fixed_by(hazards, domain):
        _stop_later_traces(step, f"{RETRACED}one value of {fixed}; use symshape.torch.decompose")
    if tie and not domain.proves(exact := same_in_single_precision(graphs, domain)):
        asserted.append(margins.in_single_precision(exact))  # only ONNX can fail it
    if asserted and tie:
        _tie_to_an_output(program, step, asserted)


def check_squeezes_of_data(step: Steps, domain: Domain) -> None:
    """A trace takes a size from data to be other than 1, and asserts nothing."""
    for node in [node for node in step.graph.nodes if node.target in SQUEEZES and node.users]:
        tensor = node.all_input_nodes[0]
        for axis in squeezed_axes(node):
            if domain.poly(traced(tensor).shape[axis]) is None:
                excess = step.before(node)(sub, step.size(tensor, axis), 1)
                margin = step(sub, step(sym_max, excess, step(neg, excess)), 1)
                _assert(step, _once_retraced(step, margin), SQUEEZED_DATA)


def _assert(step: Steps, margin: Node, message: str) -> None:
    passes = step.add(ge, (margin, 0), internals.is_nonnegative(traced(margin)))
    step.add(_aten._assert_scalar.default, (passes, message), None)


def can_be_checked(domain: Domain, check: Condition) -> bool:
    return domain.is_modelled(check) and _is_spelled(arrange(check))


def _is_spelled(tree: Tree) -> bool:
    known = tree.op in (*_FOLDS, *COMPARISONS, *"int bool name neg abs not and or if // %".split())
    is_power = tree.op == "**" and tree.args[1].op == "int"
    return (known or is_power) and all(map(_is_spelled, tree.args))


class _Margins:
    def __init__(self, step: Steps, domain: Domain) -> None:
        self._step, self._domain = step, domain

    def of_range(self, label: str) -> Any:
        step, size = self._step, self._size(label)
        low, high = self._domain.inputs.ranges[label]
        above = step(sub, size, int(max(low, -_NO_END)))
        return step(sym_min, above, step(sub, int(min(high, _NO_END)), size))

    def in_single_precision(self, check: Condition) -> Any:
        """The margin is negative where the check fails, and floats are not doubles."""
        sizes = map(self._size, self._domain.inputs.ranges)
        probe = precision_margin(self._step, next(n for n in sizes if isinstance(n, Node)))
        if not can_be_checked(self._domain, check):
            return probe
        return self._step(sym_max, probe, self.of(arrange(check)))

    def of(self, tree: Tree, holds: bool = True) -> Any:
        step, op = self._step, tree.op
        if op == "not":
            return self.of(tree.args[0], not holds)
        if op == "bool":
            return 0 if tree.value == holds else -1
        if op in ("and", "or"):
            join = sym_min if (op == "and") == holds else sym_max
            return reduce(lambda a, b: step(join, a, b), (self.of(a, holds) for a in tree.args))
        if op not in COMPARISONS:
            return self.of(Tree("!=", tree, Tree("int", value=0)), holds)
        left, right = map(self._integer, tree.args)
        if op in ("<", "<="):
            left, right = right, left
        margin = left if right == 0 else step(sub, left, right)
        if op in ("==", "!="):
            margin = step(sym_min, margin, step(neg, margin))
        elif op in ("<", ">"):
            margin = step(sub, margin, 1)
        return margin if holds == (op != "!=") else step(sub, -1, margin)

    def _size(self, label: str) -> Any:
        tensor, axis = self._domain.inputs.places[label]
        return tensor if axis is None else self._step.size(tensor, axis)

    def _integer(self, tree: Tree) -> Any:
        step, op = self._step, tree.op
        if tree.is_condition:
            return step(sym_min, step(sym_max, step(add, self.of(tree), 1), 0), 1)
        if op in ("int", "name"):
            return tree.value if op == "int" else self._size(tree.value)
        first, *rest = map(self._integer, tree.args)
        if op in _FOLDS:
            return reduce(lambda a, b: step(_FOLDS[op], a, b), rest, first)
        if op == "neg":
            return step(neg, first)
        if op == "abs":
            return step(sym_max, first, step(neg, first))
        if op == "**":
            return reduce(lambda a, b: step(mul, a, b), [first] * rest[0], 1)
        if op == "if":
            return step(add, rest[1], step(mul, first, step(sub, *rest)))
        if op in ("//", "%"):
            return step(floordiv if op == "//" else mod, first, self._divisor(tree.args[1], *rest))
        raise UnsupportedError(f"a graph cannot check `{op}` of a size")

    def _divisor(self, tree: Tree, value: Any) -> Any:
        """A margin has no short circuit, so a divisor of 0 becomes 1."""
        ranges = Domain(self._domain.inputs)
        if tree.op == "int" or ranges.always(normalise.integer(tree)[0], "!=", 0):
            return value
        is_zero = self._integer(Tree("==", tree, Tree("int", value=0)))
        return self._step(add, value, is_zero)


def _once_retraced(step: Steps, margin: Any) -> Any:
    """Make a margin that is 0 in this graph, and has the sign of `margin` in any trace of it.

    The first size of a squeezed `rows` by 2 tensor is 2, whether `rows` is 2 or 1. A trace, whose
    example has 2 rows, takes it to be `rows`.
    """
    rows = step(sym_max, step(sym_min, step(add, margin, 2), 2), 1)
    probe = step.tensor(_aten.empty.memory_format, [rows, 2], device=torch.device("cpu"))
    squeezed = step.add(_aten.squeeze.dim, (probe, 0), traced(probe))
    return step(sub, step.size(squeezed, 0), 2)


def _fixed_by(hazards: Sequence[Condition], domain: Domain) -> str | None:
    """Name a size that a later trace would take for a constant."""
    example = domain.inputs.example
    sides = [each if domain.is_modelled(each) else only_at(example) for each in hazards]
    narrowed = Domain(domain.inputs, [*domain.checks, *sides])
    for label in sorted(frozenset().union(*(side.symbols for side in sides))):
        is_example = only_at({label: example[label]})
        if narrowed.proves(is_example) and not domain.proves(is_example):
            return label
    return None


def _stop_later_traces(step: Steps, message: str) -> None:
    """Add a check that always passes, and that no trace can get past, since it compares data.

    A trace that takes a size for a constant folds each check of that size away.
    """
    probe = step.tensor(_aten.zeros.default, [1, 1], device=torch.device("cpu"))
    probe = step.tensor(_aten.squeeze.dim, probe, 0)
    passes = step.add(_aten.equal.default, (probe, probe), True)
    passes.name = "needs_symshape_torch_decompose"  # which PyTorch's error quotes
    step.add(_aten._assert_scalar.default, (passes, message), None)


def _tie_to_an_output(program: ExportedProgram, step: Steps, margins: list[Node]) -> None:
    """ONNX drops assertions. So multiply an output by a 1 that cannot be read if a check fails."""
    output = program.graph.output_node()
    results: Any = output.args[0]
    specs = program.graph_signature.output_specs
    candidates = [
        at
        for at, (spec, result) in enumerate(zip(specs, results, strict=True))
        if spec.kind is OutputKind.USER_OUTPUT and _can_be_tied(result)
    ]
    if not candidates:
        return
    at = min(candidates, key=lambda at: _cost(results[at]))
    value, cpu = traced(results[at]), torch.device("cpu")

    def small(operator: Any, *args: Any, shape: list[int], of: torch.dtype, **options: Any) -> Node:
        fake = internals.fake_tensor(step.fake_mode, shape, of)
        return step.add(operator, args, fake, **options)

    index, long = None, torch.int64
    for margin in margins:
        fills = small(_aten.full.default, [1], margin, shape=[1], of=long, dtype=long, device=cpu)
        index = small(_aten.minimum.default, index, fills, shape=[1], of=long) if index else fills
    index = small(_aten.clamp.default, index, None, 0, shape=[1], of=long)
    index = small(_aten.neg.default, index, shape=[1], of=long)
    dtype = value.dtype
    one = small(_aten.full.default, [1], 1, shape=[1], of=dtype, dtype=dtype, device=cpu)
    one = small(_aten.index_select.default, one, 0, index, shape=[1], of=dtype)
    one = small(_aten.view.default, one, [], shape=[], of=dtype)
    tied = step.before(output, one.meta).add(_aten.mul.Tensor, (results[at], one), value)
    output.args = ((*results[:at], tied, *results[at + 1 :]),)
    specs[at].arg = TensorArgument(tied.name)


def _can_be_tied(result: Any) -> bool:
    value = traced(result)
    is_plain = isinstance(value, torch.Tensor) and value.layout is torch.strided
    return is_plain and value.dtype in (*_PREFERRED, *_OTHERS)


def _cost(result: Node) -> tuple[bool, bool, float]:
    """Prefer a small output, and one that the caller does not expect to alias an input."""
    value, count = traced(result), 1.0
    for size in value.shape:
        count *= size if isinstance(size, int) else size.node.hint or _NO_END
    return value.dtype not in _PREFERRED, _may_be_shared(result), count


def _may_be_shared(result: Node) -> bool:
    """A step that writes in place returns what it was given."""
    schema = getattr(result.target, "_schema", None)
    is_written = schema is not None and schema.is_mutable
    return result.op == "placeholder" or is_written or traced(result)._is_view()


def remove_checks(program: ExportedProgram, assertions: Sequence[Node]) -> None:
    """Take out assertions that `add_checks` put in, their tie, and the steps that only they use."""
    graph = program.graph
    unused = list(assertions)
    for at, result in enumerate(results := list(graph.output_node().args[0])):
        if assertions and _is_tie(result):
            results[at] = result.args[0]
            program.graph_signature.output_specs[at].arg = TensorArgument(results[at].name)
            graph.output_node().args = (tuple(results),)
            unused.append(result)
    for node in reversed(graph.nodes):
        if node in unused and not node.users and node.op == "call_function":
            unused += node.all_input_nodes
            graph.erase_node(node)
    program.graph_module.recompile()


def _is_tie(result: Any) -> bool:
    """It multiplies by an element of `full([1], 1)`."""
    if getattr(result, "target", None) is not _aten.mul.Tensor:
        return False
    source = result.args[1]
    for operator in (_aten.view.default, _aten.index_select.default):
        if getattr(source, "target", None) is not operator:
            return False
        source = source.args[0]
    is_one = source.target is _aten.full.default and source.args == ([1], 1)
    return is_one and result.args[1].args[1] == []
