"""Keep a trace from relying on strides that the tensors may not have.

On its general path `reshape` copies, so PyTorch takes the result for contiguous and leaves a later
`contiguous()` out of the graph. At a size of 1 the real `reshape` may give a strided view instead.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from threading import get_ident
from types import FrameType
from typing import Any
from unittest.mock import patch

import torch
from torch._subclasses import FakeTensor
from torch.export import ExportedProgram
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from .nodes import graph_modules

_aten = torch.ops.aten

OnRead = Callable[[Any, FrameType], None]  # it gets the tensor and the frame that reads it


@contextmanager
def watching(read_by: OnRead) -> Iterator[None]:
    """Record every `contiguous()` of a dynamic tensor, and tell `read_by` who reads a layout."""
    thread = get_ident()

    def contiguous(tensor: Any, **options: Any) -> Any:
        if get_ident() == thread and tensor._has_symbolic_sizes_strides and get_proxy_mode():
            # Were it to return `tensor` itself, later uses of that would be traced as the copy's.
            return _aten.contiguous.default(_aten.alias.default(tensor), **options)
        return torch.Tensor.contiguous(tensor, **options)

    with patch.multiple(
        FakeTensor,
        contiguous=contiguous,
        is_contiguous=watched(torch.Tensor.is_contiguous, read_by),
        stride=watched(torch.Tensor.stride, read_by),
    ):
        yield


def watched(method: Callable[..., Any], read_by: OnRead) -> Callable[..., Any]:
    """Wrap a tensor's method, so that it reports the calls from this thread."""
    thread = get_ident()

    @wraps(method)
    def read(tensor: Any, *args: Any, **options: Any) -> Any:
        if get_ident() == thread:
            read_by(tensor, sys._getframe(1))
        return method(tensor, *args, **options)

    return read


def drop_aliases(program: ExportedProgram) -> None:
    """Remove the aliases that `watching` put in."""
    for module in graph_modules(program.graph_module):
        copies = module.graph.find_nodes(op="call_function", target=_aten.contiguous.default)
        for copy in copies:
            alias = copy.args[0]
            if alias.target is _aten.alias.default and len(alias.users) == 1:
                copy.update_arg(0, alias.args[0])
                module.graph.erase_node(alias)
        if copies:
            module.recompile()
