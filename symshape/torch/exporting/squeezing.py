"""`squeeze` of a size that comes from data, as in `mask.nonzero().squeeze()`.

PyTorch traces it as if that size were not 1, and asserts nothing. The graph still does what the
model does, unless the model reads the shape of the result.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from threading import get_ident
from types import FrameType
from typing import Any
from unittest.mock import patch

import torch
from torch._subclasses import FakeTensor
from torch.fx import Node
from torch.fx.experimental.proxy_tensor import get_proxy_mode, get_proxy_slot

from .. import origins, seam
from .layouts import watched

_SQUEEZES = (torch.ops.aten.squeeze, torch.ops.aten.squeeze_)


@dataclass
class Squeezes:
    """The squeezes of one trace. If `decided`, each is a question that the facts must answer."""

    decided: bool
    shape_was_read: bool = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        thread = get_ident()
        with ExitStack() as patches:
            watch_reads = cache(lambda: patches.enter_context(self._watching_reads()))

            def guard_or(stock: Any, condition: Any, default: bool) -> Any:
                from_data = isinstance(condition, torch.SymBool) and not condition.node.has_hint()
                if from_data and get_ident() == thread and origins.in_squeeze(origins.asking()[1]):
                    if self.decided:
                        return bool(condition)
                    watch_reads()  # which is too slow to do from the start
                return stock(condition, default)

            patches.enter_context(seam.replacing_defaults(guard_or))
            yield

    def _watching_reads(self) -> Any:
        reads: dict[str, Any] = {}
        for name in ("dim", "ndimension", "size"):
            reads[name] = watched(getattr(torch.Tensor, name), self._read_by)
        for name in ("ndim", "shape"):
            reads[name] = property(watched(getattr(torch.Tensor, name).__get__, self._read_by))
        return patch.multiple(FakeTensor, **reads)

    def _read_by(self, tensor: Any, caller: FrameType) -> None:
        if origins.is_users(caller) and not self.shape_was_read:
            self.shape_was_read = _rank_depends_on_data(tensor)


def _rank_depends_on_data(tensor: Any) -> bool:
    mode = get_proxy_mode()
    slot = mode and get_proxy_slot(tensor, mode.tracer, None)
    return any(
        isinstance(size, torch.SymInt) and not size.node.has_hint()
        for node in (_ancestors(slot.proxy.node) if slot else ())
        if getattr(node.target, "overloadpacket", None) in _SQUEEZES
        for size in _candidates(node)
    )


def _candidates(squeeze: Any) -> list[Any]:
    """List the sizes that it removes if they are 1."""
    tensor, *chosen = squeeze.args
    shape = list(tensor.meta["val"].shape)
    if not chosen or not shape:
        return shape
    return [shape[dim] for dim in (chosen if isinstance(chosen[0], int) else chosen[0])]


def _ancestors(node: Node) -> Iterator[Node]:
    seen, pending = {node}, [node]
    while pending:
        yield (node := pending.pop())
        pending += (new := [each for each in node.all_input_nodes if each not in seen])
        seen.update(new)
