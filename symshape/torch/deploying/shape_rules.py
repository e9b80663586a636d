"""Proves by cases that an operator's shape rule gives one result, whatever it asks of the sizes.

The rule of a convolution picks a backend by `batch > 1`, and then finds the same layout for both.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from symshape_solver import Condition, all_of, any_of, compare, implies

from ..programs import internals
from .recording import Assumption, Recording, left_out

_MAX_CASES = 16
_CONVOLUTIONS = (torch.ops.aten.convolution, torch.ops.aten._convolution)
_FROM_DATA = (torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output)


def _with_the_real_backend(rule: Callable[..., Any], *call: Any) -> Any:
    """Inductor relies on the layout, and the general path may give another backend's."""
    with internals.general_paths(False):
        return rule(*call)


class ShapeRules:
    """`current` gets the decisions. It is a recording of its own while a rule runs."""

    def __init__(self, whole: Recording, fake_mode: Any, for_inductor: bool) -> None:
        self.current = self._whole = whole
        self._mode, self._for_inductor = fake_mode, for_inductor

    def run(self, rule: Callable[..., Any], operator: Any, args: Any, kwargs: Any) -> Any:
        whole = self._whole
        if self._for_inductor and getattr(operator, "overloadpacket", None) in _CONVOLUTIONS:
            rule = partial(_with_the_real_backend, rule)
        if self.current is not whole:
            return rule(args, kwargs)
        first = self.current = Recording(whole.domain, whole.example)
        agreeing: list[Condition] = []
        try:
            result = rule(args, kwargs)
            if first.assumptions and internals.is_pure(operator):
                agreeing += self._agreeing(first, result, rule, operator, (args, kwargs))
            return result
        finally:
            self.current = whole
            self._pass_on(first, agreeing)

    def _pass_on(self, first: Recording, agreeing: list[Condition]) -> None:
        """The whole pass assumes only that the sizes are among those with this result."""
        if not first.assumptions:
            return
        whole, region = self._whole, any_of((first.region, *agreeing))
        if not agreeing or not whole.domain.is_modelled(region):
            whole.assumptions |= first.assumptions
        elif not whole.domain.proves(region):
            asker = next(iter(first.assumptions.values())).asker
            whole.assumptions[region] = Assumption(None, region, asker)

    def _agreeing(
        self, first: Recording, result: Any, rule: Callable[..., Any], operator: Any, call: Any
    ) -> Iterator[Condition]:
        """Yield the regions of other cases, for as long as the rule gives the same result there."""
        if any(tag in operator.tags for tag in _FROM_DATA):
            return
        domain, regions = first.domain, [first.region]
        while len(regions) < _MAX_CASES and (point := left_out(domain, any_of(regions))[1]):
            case = self.current = Recording(domain, point)
            try:
                # What the rules within this one have cached may rest on the other case.
                with internals.without_cached_shapes(self._mode):
                    other = rule(*tree_map_only(torch.Tensor, self._like, call))
            except Exception:  # the operator refuses these sizes, in any of its own ways
                return
            agrees = self._same_layouts(tree_leaves(result), tree_leaves(other))
            if agrees is None or not domain.proves(implies(case.region, agrees)):
                return
            regions.append(case.region)
            yield case.region

    def _like(self, tensor: torch.Tensor) -> torch.Tensor:
        """A tensor remembers what was found out about its layout."""
        with self._mode:
            return tensor.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    def _same_layouts(self, ours: list[Any], theirs: list[Any]) -> Condition | None:
        """The stride of a size of 1 does not matter, nor does any of an empty tensor."""
        parts: list[Condition] = []
        for a, b in zip(ours, theirs, strict=False):
            if a is None and b is None:
                continue
            if not (isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor)):
                return None
            first, second = self._numbers(a), self._numbers(b)
            if first is None or second is None or (a.dim(), a.dtype) != (b.dim(), b.dtype):
                return None
            sizes, rank = first[: a.dim()], a.dim()
            equal = [compare(x, "==", y) for x, y in zip(first, second, strict=True)]
            strides = [implies(compare(s, "!=", 1), equal[rank + at]) for at, s in enumerate(sizes)]
            is_empty = any_of(compare(size, "==", 0) for size in sizes)
            parts += [*equal[:rank], implies(~is_empty, all_of((*strides, equal[-1])))]
        return all_of(parts) if len(ours) == len(theirs) else None

    def _numbers(self, tensor: torch.Tensor) -> list[Any] | None:
        numbers = (*tensor.shape, *tensor.stride(), tensor.storage_offset())
        polys = [self._whole.domain.poly(number) for number in numbers]
        return None if any(poly is None for poly in polys) else polys
