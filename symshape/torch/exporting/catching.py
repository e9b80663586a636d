"""Operators that raised while they were traced, and whose error the model caught.

PyTorch leaves such an operator in the graph. And a trace has errors that eager mode does not, which
must not send the model into its `except`.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from json import JSONEncoder
from threading import get_ident
from typing import Any
from unittest.mock import patch

import torch
from torch._subclasses import FakeTensor
from torch._subclasses.fake_tensor import DataDependentOutputException
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from .. import origins
from .nodes import SYMBOLIC, graph_modules

# Each raises or makes an error where a real tensor or a plain number would give a value.
_FAILING_IN_A_TRACE = (
    (ShapeEnv, "_make_data_dependent_error"),
    (FakeTensor, "numpy"),
    (FakeTensor, "data_ptr"),
    (FakeTensor, "__deepcopy__"),
    (FakeTensor, "__dlpack__"),
    (FakeTensor, "__format__"),
    (torch.SymInt, "__hash__"),
    (torch.SymInt, "__format__"),
    (torch.SymFloat, "__format__"),
)


@contextmanager
def raising_hidden_errors() -> Iterator[None]:
    """Raise in the end what only a trace has, if the model caught it."""
    thread, errors = get_ident(), list[Exception]()

    def noting(stock: Any) -> Callable[..., Any]:
        def method(*args: Any, **options: Any) -> Any:
            noted = errors if get_ident() == thread else []
            try:
                result = stock(*args, **options)
            except Exception as error:
                noted.append(error)
                raise
            if isinstance(result, Exception):
                noted.append(result)
            return result

        return method

    def made(error: Exception, *args: Any) -> None:
        make(error, *args)
        errors.extend([error] if get_ident() == thread else [])

    def encoded(encoder: Any, value: Any) -> Any:
        return (noting(encode) if isinstance(value, SYMBOLIC) else encode)(encoder, value)

    make: Any = DataDependentOutputException.__init__
    encode, count_bytes = JSONEncoder.default, vars(torch._C.TensorBase)["nbytes"].__get__
    with ExitStack() as patches:
        patches.enter_context(patch.object(DataDependentOutputException, "__init__", made))
        patches.enter_context(patch.object(JSONEncoder, "default", encoded))
        patches.enter_context(patch.object(FakeTensor, "nbytes", property(noting(count_bytes))))
        for owner, name in _FAILING_IN_A_TRACE:
            patches.enter_context(patch.object(owner, name, noting(getattr(owner, name))))
        yield
    for error in errors:
        # A traceback starts at the frame that caught the error.
        if error.__traceback__ and origins.is_users(error.__traceback__.tb_frame):
            error.add_note("The model caught this error, which it has only in a trace.")
            raise error


def drop_failed_steps(outermost: torch.nn.Module) -> bool:
    """Tell if there was one. Raises `RuntimeError` if it does not fail on plain sizes too."""
    dropped = False
    for module in graph_modules(outermost):
        failed = [node for node in module.graph.nodes if _has_failed(node)]
        for node in failed:
            if not _fails_on_plain_sizes(node):
                raise RuntimeError(
                    f"the model caught an error that `{node.target}` has only in a trace"
                )
            module.graph.erase_node(node)
        if failed:
            dropped = True
            module.recompile()
    return dropped


def _has_failed(node: Node) -> bool:
    if node.users or not isinstance(node.target, torch._ops.OpOverload):
        return False
    types = (each.type for each in node.target._schema.returns)
    gives_tensors = any(isinstance(each, torch.TensorType | torch.ListType) for each in types)
    if not gives_tensors or node.meta.get("val") is not None:
        return False
    if node.target._schema.is_mutable:  # PyTorch adds some writes itself, with no traced value
        is_traced = all(each.meta.get("val") is not None for each in node.all_input_nodes)
        return is_traced and "torch_fn" in node.meta and _fails_on_plain_sizes(node)
    return True


def _fails_on_plain_sizes(node: Any) -> bool:
    """An operator that has no rule for shapes fails without data too, so zeros must confirm it."""
    is_builtin = node.target.namespace == "aten"  # another may have side effects
    return is_builtin and _fails_on("meta", node) and _fails_on("cpu", node)


def _fails_on(device: str, node: Any) -> bool:
    try:
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), partial(_stand_in, device))
    except TypeError:  # a size from data has no value
        return False
    try:
        node.target(*args, **kwargs)
    except Exception as error:
        return not isinstance(error, NotImplementedError)
    return False


def _stand_in(device: str, node: Node) -> Any:
    value = node.meta["val"]
    if not isinstance(value, torch.Tensor):
        return _plain(value)
    sizes, strides = (list(map(_plain, each)) for each in (value.shape, value.stride()))
    return torch.empty_strided(sizes, strides, dtype=value.dtype, device=device).zero_()


def _plain(value: Any) -> Any:
    return value.node.pytype(value.node.hint) if isinstance(value, SYMBOLIC) else value
