"""The leaves of an export's arguments, under names such as `L['pair'][0]`, as PyTorch has them."""

import inspect
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree as pytree


class Leaf(NamedTuple):
    path: tuple[Any, ...]
    value: Any

    @property
    def source(self) -> str:
        return f"L{pytree.keystr(self.path)}"


class Arguments:
    def __init__(
        self, module: torch.nn.Module, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> None:
        values, numbers = [*args, *kwargs.values()], count()
        positions, keywords = [next(numbers) for _ in args], {k: next(numbers) for k in kwargs}
        bound = inspect.signature(module.forward).bind(*positions, **keywords).arguments
        paths = {number: path for path, number in pytree.tree_leaves_with_path(dict(bound))}
        self._parameters = list(bound)
        self._leaves = [
            Leaf((*paths[number], *inner), leaf)
            for number, value in enumerate(values)
            for inner, leaf in pytree.tree_leaves_with_path(value)
        ]

    def renamings(self) -> dict[str, str]:
        """A strict export knows each leaf by its position alone."""
        return {f"L['flat_args'][{at}]": leaf.source for at, leaf in enumerate(self._leaves)}

    def integer_dims(self, dynamic_shapes: Any) -> Iterator[tuple[str, Any]]:
        if not isinstance(dynamic_shapes, dict):
            dynamic_shapes = dict(zip(self._parameters, dynamic_shapes, strict=True))
        for leaf in self._leaves:
            if type(leaf.value) is int:
                dim = dynamic_shapes
                for key in leaf.path:
                    dim = None if dim is None else key.get(dim)
                yield leaf.source, dim
