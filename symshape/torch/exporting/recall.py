"""Remembers the shapes that each operator gave, from layer to layer and from trace to trace.

PyTorch's own cache lasts for one trace, costs as much to fill as it saves, and would hide the
decisions that an operator made. Here a result is kept with those decisions, and is used again
only where they hold. So a second trace runs just the operators that the other sizes affect.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from threading import get_ident
from typing import Any, NamedTuple, Protocol
from unittest.mock import patch

import torch
from torch._subclasses import FakeTensor, FakeTensorMode
from torch._subclasses.fake_tensor import in_kernel_invocation_manager
from torch.fx._lazy_graph_module import _use_lazy_graph_module
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.sym_node import SymNode
from torch.fx.passes import shape_prop

from ..knowledge import stated_facts

_PLAIN = (type(None), bool, int, str, torch.dtype, torch.device, torch.layout, torch.memory_format)
_NOT_BY_SHAPES = frozenset(
    (torch.Tag.data_dependent_output, torch.Tag.inplace_view, torch.Tag.dynamic_output_shape)
)
_aten = torch.ops.aten
_LIFTS = (_aten.lift_fresh.default, _aten.lift_fresh_copy.default)


class Recorder(Protocol):
    """It takes the notes of one trace. `notes` are those between two `mark`s, in any form."""

    def is_tracing(self, env: Any) -> bool: ...
    def mark(self) -> Any: ...
    def notes_since(self, mark: Any) -> Any | None: ...
    def repeat(self, notes: Any) -> bool: ...


class _Layout(NamedTuple):
    sizes: tuple[Any, ...]
    strides: tuple[Any, ...]
    offset: Any
    dtype: torch.dtype
    device: torch.device


class _Output(NamedTuple):
    layout: _Layout | None  # None if it is the argument itself
    argument: int | None  # the position of the tensor whose storage it has
    elements: Any = None  # of its own storage, if it has that


class _Result(NamedTuple):
    notes: Any
    container: type | None
    outputs: list[_Output]


class _Unkept(Exception):
    """The call has something that its key would not show."""


class Recall:
    """It serves the traces of one model, with one set of ranges."""

    def __init__(self) -> None:
        self._results: dict[Any, list[_Result]] = {}
        self._formats: dict[Any, bool] = {}

    @contextmanager
    def serving(self, recorder: Recorder) -> Iterator[None]:
        thread, stock = get_ident(), FakeTensorMode._cached_dispatch_impl
        has_format = shape_prop.is_contiguous_for_memory_format_or_false  # type: ignore[attr-defined]

        def dispatch(mode: Any, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
            if get_ident() != thread or not recorder.is_tracing(mode.shape_env):
                return stock(mode, func, types, args, kwargs)
            try:
                call = _Call(mode, func, args, kwargs)
            except _Unkept:
                return mode._dispatch_impl(func, types, args, kwargs)
            if not call.sizes:
                return stock(mode, func, types, args, kwargs)
            for result in self._results.get(call.key, ()):
                if recorder.repeat(result.notes):
                    return call.rebuilt(result)
            mark = recorder.mark()
            output = mode._dispatch_impl(func, types, args, kwargs)
            notes = recorder.notes_since(mark)
            if notes is not None and (described := call.described(notes, output)):
                self._results.setdefault(call.key, []).append(described)
            return output

        def has_format_again(tensor: Any, *, memory_format: Any) -> bool:
            """Each node's `tensor_meta` asks this. It is a label, on which no step depends."""
            env = getattr(getattr(tensor, "fake_mode", None), "shape_env", None)
            if get_ident() != thread or not recorder.is_tracing(env):
                return has_format(tensor, memory_format=memory_format)
            key = _exprs(tensor.shape), _exprs(tensor.stride()), memory_format
            if key not in self._formats:
                with env.suppress_guards():  # type: ignore[union-attr]
                    self._formats[key] = has_format(tensor, memory_format=memory_format)
            return self._formats[key]

        with (
            patch.object(FakeTensorMode, "_cached_dispatch_impl", dispatch),
            patch.object(shape_prop, "is_contiguous_for_memory_format_or_false", has_format_again),
            patch("torch.export._trace.make_fx", _make_lazily),
        ):
            yield


def _make_lazily(*args: Any, **options: Any) -> Any:
    """Several passes follow, and each would write the graph's code anew."""
    return _use_lazy_graph_module(True)(make_fx(*args, **options))


class _Call:
    def __init__(self, mode: Any, func: Any, args: Sequence[Any], kwargs: Any) -> None:
        if not _goes_by_shapes(func, args):
            raise _Unkept
        self._mode, self._env = mode, mode.shape_env
        self._tensors: list[Any] = []
        self.sizes: dict[Any, torch.SymInt] = {}
        settings = torch.get_default_dtype(), torch._C._get_default_device()
        state = *settings, torch.is_inference_mode_enabled(), *stated_facts(self._env)
        self.key = func, self._key(args), *kwargs, self._key(tuple(kwargs.values())), state
        if not all(map(self._is_backed, self.sizes)):
            raise _Unkept

    def _key(self, value: Any) -> Any:
        if isinstance(value, torch.SymInt):
            return self._expr(value)
        if isinstance(value, _PLAIN):
            return type(value), value
        if isinstance(value, float):
            return repr(value)
        if isinstance(value, list | tuple):
            return tuple(map(self._key, value))
        self._tensors.append(value)
        return self._layout(value), value.requires_grad

    def _expr(self, size: Any) -> Any:
        if type(size) is int:
            return size
        if type(size.node) is not SymNode:
            raise _Unkept
        self.sizes.setdefault(expr := size.node.expr, size)
        return expr

    def _layout(self, tensor: Any) -> _Layout:
        is_ours = type(tensor) is FakeTensor and tensor.fake_mode is self._mode
        if not is_ours or tensor.constant is not None or tensor.layout != torch.strided:
            raise _Unkept
        if tensor.is_conj() or tensor.is_neg() or tensor.is_quantized or tensor.is_nested:
            raise _Unkept
        sizes, strides = (tuple(map(self._expr, each)) for each in (tensor.shape, tensor.stride()))
        offset = self._expr(tensor.storage_offset())
        return _Layout(sizes, strides, offset, tensor.dtype, tensor.fake_device)

    def _is_backed(self, expr: Any) -> bool:
        return bool(expr.free_symbols <= self._env.backed_var_to_val.keys())

    def described(self, notes: Any, output: Any) -> _Result | None:
        container = type(output) if type(output) in (list, tuple) else None
        try:
            outputs = [self._output(each) for each in (output if container else [output])]
        except _Unkept:
            return None
        return _Result(notes, container, outputs) if all(map(self._is_backed, self.sizes)) else None

    def _output(self, tensor: Any) -> _Output:
        layout = self._layout(tensor)
        for position, argument in enumerate(self._tensors):
            if argument is tensor:
                return _Output(None, position)
        if tensor.requires_grad:
            raise _Unkept
        for position, argument in enumerate(self._tensors):
            if argument.untyped_storage() is tensor.untyped_storage():
                if argument.dtype != tensor.dtype:
                    raise _Unkept
                return _Output(layout, position)
        if layout.offset != 0:
            raise _Unkept
        elements = tensor.untyped_storage().nbytes() // tensor.element_size()
        return _Output(layout, None, self._expr(elements))

    def rebuilt(self, result: _Result) -> Any:
        with in_kernel_invocation_manager(self._mode), self._env.suppress_guards():
            outputs = [self._tensor(*output) for output in result.outputs]
        return result.container(outputs) if result.container else outputs[0]

    def _tensor(self, layout: _Layout | None, argument: int | None, elements: Any) -> Any:
        if layout is None:
            assert argument is not None
            return self._tensors[argument]
        sizes, strides = (list(map(self._size, each)) for each in (layout.sizes, layout.strides))
        # `as_strided` checks and computes nothing on the meta device, which makes it the quickest.
        if argument is None:
            base = torch.empty(self._size(elements), dtype=layout.dtype, device="meta")
        else:
            base = self._tensors[argument]
        meta = torch.Tensor.as_strided(base, sizes, strides, self._size(layout.offset))
        return FakeTensor(self._mode, meta, layout.device)

    def _size(self, expr: Any) -> Any:
        if type(expr) is int or expr.is_Integer:
            return int(expr)
        if expr not in self.sizes:
            hint = int(expr.xreplace(self._env.backed_var_to_val))
            self.sizes[expr] = torch.SymInt(SymNode(expr, self._env, int, hint))  # type: ignore[no-untyped-call]
        return self.sizes[expr]


def _goes_by_shapes(func: Any, args: Sequence[Any]) -> bool:
    if func is _aten.index.Tensor:  # only a mask makes its shape depend on data
        return all(each is None or each.dtype in (torch.int64, torch.int32) for each in args[1])
    return _is_plain_operator(func)


@cache
def _is_plain_operator(func: Any) -> bool:
    is_builtin = isinstance(func, torch._ops.OpOverload) and func.namespace in ("aten", "prims")
    if not is_builtin or any(each.is_out for each in func._schema.arguments):  # it is resized
        return False
    return _NOT_BY_SHAPES.isdisjoint(func.tags) and func not in _LIFTS


def _exprs(sizes: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(getattr(getattr(size, "node", None), "expr", size) for size in sizes)
