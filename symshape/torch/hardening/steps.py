"""Adds nodes to an exported graph, each with the traced value that PyTorch's passes need."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from ..programs import internals

_INHERITED = ("stack_trace", "nn_module_stack", "torch_fn", "custom")


def traced(argument: Any) -> Any:
    return map_arg(argument, lambda node: node.meta.get("val"))


def arguments(node: Node) -> dict[str, Any]:
    """Name the arguments of an operator's node, the defaults included."""
    schema: Any = getattr(node.target, "_schema")  # noqa: B009
    named = {each.name: each.default_value for each in schema.arguments}
    return named | dict(zip(named, node.args, strict=False)) | dict(node.kwargs)


def set_arguments(node: Node, **changes: Any) -> None:
    node.args, node.kwargs = tuple((arguments(node) | changes).values()), {}


class Steps:
    """Inserts nodes into one graph, in order, before the node last given to `before`."""

    def __init__(self, graph: Graph, fake_mode: Any, *, trusts_shapes: bool = True) -> None:
        self.graph, self.fake_mode, self.trusts_shapes = graph, fake_mode, trusts_shapes
        self.added = 0
        # Export renames nodes behind the graph's back, so its own names may be taken.
        self._taken = {node.name for node in graph.nodes}
        self._next = graph.output_node()
        self._meta: dict[str, Any] = {}
        self._numbers: dict[tuple[Any, ...], Node] = {}

    def before(self, node: Node, meta: dict[str, Any] | None = None) -> "Steps":
        """The new nodes get the source line and the module in `meta`, or else those of `node`."""
        self._next, self._meta = node, meta or node.meta
        self._numbers.clear()
        return self

    def add(self, function: Any, args: tuple[Any, ...], value: Any, **options: Any) -> Node:
        with self.graph.inserting_before(self._next):
            node = self.graph.call_function(function, args, options)
        node.name = next(name for name in _numbered(node.name) if name not in self._taken)
        self._taken.add(node.name)
        node.meta = {key: self._meta[key] for key in _INHERITED if key in self._meta}
        node.meta["val"] = value
        self.added += 1
        return node

    def __call__(self, function: Callable[..., Any], *args: Any) -> Any:
        """Add a step on numbers, unless it is on constants or was just added."""
        if not any(isinstance(arg, Node) for arg in args):
            return function(*args)
        key = (function, *args, *map(type, args))
        if key not in self._numbers:
            self._numbers[key] = self.add(function, args, function(*traced(args)))
        return self._numbers[key]

    def size(self, tensor: Node, axis: int) -> Any:
        size = tensor.meta["val"].shape[axis]
        if isinstance(size, int) and (self.trusts_shapes or tensor.op == "placeholder"):
            return size
        key = (tensor, axis)
        if key not in self._numbers:
            self._numbers[key] = self.add(torch.ops.aten.sym_size.int, key, size)
        return self._numbers[key]

    def computed(self, operator: Any, *args: Any, **options: Any) -> Any:
        with internals.computing_shapes(self.fake_mode):
            return operator(*traced(args), **options)

    def tensor(self, operator: Any, *args: Any, **options: Any) -> Node:
        return self.add(operator, args, self.computed(operator, *args, **options), **options)

    def replace(self, node: Node, last: Node) -> None:
        """The node keeps its name and its traced value, and becomes the last step."""
        node.target, node.args, node.kwargs = last.target, last.args, last.kwargs
        self.graph.erase_node(last)


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" for number in count(1))
