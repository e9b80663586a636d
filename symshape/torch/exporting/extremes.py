"""Gives `max(n, 2.5)`, `min` and `math.pow` the type that they have in Python.

PyTorch takes the first for a float, though it is `n` itself from 3 up. That spares a branch, and is
harmless in `x / max(n, 2.5)`. If the graph could tell an int from a float, the model is traced
again with the branch.
"""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from unittest.mock import patch

import torch
from torch import SymFloat, SymInt
from torch._dynamo.variables.builtin import BuiltinVariable
from torch._dynamo.variables.tensor import SymNodeVariable
from torch._export import non_strict_utils
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .nodes import graph_modules
from .trace import Trace

_aten = torch.ops.aten
_SAME_FOR_BOTH = (
    *(math.trunc, math.floor, math.ceil, torch.sym_int),
    *(operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge),
    *(_aten.div.Tensor, _aten.div.Scalar),
)


class Extremes:
    """It serves one trace. If it `branches`, each `max` and `min` gives one of its arguments."""

    def __init__(self, branches: bool) -> None:
        self._branches = branches
        self._floats: list[Any] = []  # results that eager mode may have as ints

    @contextmanager
    def watching(self) -> Iterator[None]:
        exporter = import_module("torch.export._trace")
        plain: Any = non_strict_utils._tensor_min_max
        in_dynamo = BuiltinVariable._call_min_max_binary
        overriding = exporter._override_builtin_ops

        def extreme(*args: Any, **options: Any) -> Any:
            # Without a `SymInt`, or with a `key`, PyTorch leaves the choice to Python.
            is_pair = len(args) == 2 and len(options) == 2
            if torch.compiler.is_dynamo_compiling() or not is_pair or SymInt not in map(type, args):
                return plain(*args, **options)
            if (at := self._chosen(args, options["tensor_callable"] is torch.maximum)) is not None:
                return args[at]
            result = plain(*args, **options)
            self._floats += [result] if _are_mixed(args) else []
            return result

        def extreme_in_dynamo(builtin: Any, tx: Any, *args: Any) -> Any:
            values = tuple(map(_value_in_dynamo, args))
            if (at := self._chosen(values, builtin.fn.__name__ == "max")) is not None:
                return args[at]
            result = in_dynamo(builtin, tx, *args)
            self._floats += [_value_in_dynamo(result)] if _are_mixed(values) else []
            return result

        @contextmanager
        def overriding_but_pow() -> Iterator[None]:
            power = _giving_floats(math.pow)
            with overriding(), patch.object(math, "pow", power):
                yield

        with (
            patch.object(non_strict_utils, "_tensor_min_max", extreme),
            patch.object(BuiltinVariable, "_call_min_max_binary", extreme_in_dynamo),
            patch.object(exporter, "_override_builtin_ops", overriding_but_pow),
            # Export replaces `max`, so Dynamo would take the one in a `torch.cond` for a `min`.
            patch(f"{BuiltinVariable.__module__}.max", max, create=True),
            patch(f"{BuiltinVariable.__module__}.min", min, create=True),
        ):
            yield

    def _chosen(self, pair: tuple[Any, ...], is_max: bool) -> int | None:
        """Give the position of the result. Of two that are equal, Python keeps the first."""
        if not _are_mixed(pair):
            return None
        high, low = pair if is_max else pair[::-1]
        if statically_known_true(high >= low):
            return 0
        if statically_known_true(high < low):
            return 1
        return int(bool(high < low)) if self._branches else None

    def type_may_matter(self, trace: Trace) -> bool:
        if not self._floats:
            return False
        if trace.program is None or any(each.converted is not None for each in trace.decisions):
            return True  # the graph does not show what became of the number
        exprs = {each.node.expr for each in self._floats if isinstance(each, SymFloat)}
        modules = graph_modules(trace.program.graph_module)
        nodes = [node for each in modules for node in each.graph.nodes if _float_of(node) in exprs]
        return exprs != set(map(_float_of, nodes)) or _shows_its_type(nodes)


def _are_mixed(pair: tuple[Any, ...]) -> bool:
    has_int = any(isinstance(each, int | SymInt) for each in pair)
    has_float = any(isinstance(each, float | SymFloat) for each in pair)
    return has_int and has_float and any(isinstance(each, SymInt | SymFloat) for each in pair)


def _value_in_dynamo(variable: Any) -> Any:
    if isinstance(variable, SymNodeVariable):
        return variable.sym_num
    is_known = variable is not None and variable.is_python_constant()
    return variable.as_python_constant() if is_known else None


def _float_of(node: Node) -> Any:
    value = node.meta.get("val")
    return value.node.expr if isinstance(value, SymFloat) else None


def _shows_its_type(nodes: list[Node]) -> bool:
    """Follow the numbers through arithmetic, to the steps that use them."""
    pending, seen = list(nodes), set(nodes)
    while pending:
        for user in pending.pop().users:
            if user in seen or _is_same_for_both(user):
                continue
            if _float_of(user) is None:
                return True
            seen.add(user)
            pending.append(user)
    return False


def _is_same_for_both(node: Node) -> bool:
    if node.target in _SAME_FOR_BOTH or (node.target is round and len(node.args) == 1):
        return True
    if node.target is operator.truediv:
        return bool(node.args[1] != 1.0)  # that division only seals a sum or a product
    if node.target in (operator.add, operator.sub, operator.mul, operator.pow):
        # A whole float may be an int of the model's, which PyTorch has promoted.
        return any(isinstance(each, float) and not each.is_integer() for each in node.args)
    operands = (each.meta.get("val") for each in node.all_input_nodes)
    has_floats = any(isinstance(v, torch.Tensor) and v.is_floating_point() for v in operands)
    return has_floats and torch.Tag.pointwise in getattr(node.target, "tags", ())


def _giving_floats(stock: Callable[[Any, Any], float]) -> Callable[[Any, Any], Any]:
    """PyTorch puts `x**y` in the place of `math.pow`, which keeps an int an int."""

    def power(x: Any, y: Any) -> Any:
        if isinstance(x, torch.Tensor) or isinstance(y, torch.Tensor):
            return x**y
        if isinstance(x, SymInt | SymFloat) or isinstance(y, SymInt | SymFloat):
            return torch.sym_float(x**y)  # type: ignore[no-untyped-call]
        return stock(x, y)

    return power
