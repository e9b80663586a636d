"""Spares the traces for an operator's choice of a layout, such as `reshape`'s at a size of 1.

The graph holds the operator itself, which chooses again when it runs. So the choice can reach the
graph only through the sizes of the result, or through strides that the model reads. Here the sizes
are computed from the operator's definition. If the trace's are proved equal, the choice is moot.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import get_ident
from typing import Any
from unittest.mock import patch

import sympy
import torch
from torch.fx.experimental import proxy_tensor
from torch.utils._sympy.functions import FloorDiv

from .nodes import expression

_aten = torch.ops.aten

Rule = Callable[..., Sequence[Any] | None]  # from an operator's arguments to its result's sizes


@contextmanager
def watching(around: Callable[[Callable[[], Any], Callable[[Any], Any]], Any]) -> Iterator[None]:
    """Have `around(run, claim)` run each operator whose definition we know.

    `claim(result)` lists conditions under which the result's shape is the true one, or is None.
    """
    thread, stock = get_ident(), proxy_tensor.proxy_call

    def proxy_call(mode: Any, func: Any, pre_dispatch: bool, args: Any, kwargs: Any) -> Any:
        def run() -> Any:
            return stock(mode, func, pre_dispatch, args, kwargs)

        if get_ident() != thread or not pre_dispatch or func not in _RULES:
            return run()
        return around(run, lambda result: _claim(func, args, result))

    with patch.object(proxy_tensor, "proxy_call", proxy_call):
        yield


def _claim(func: Any, args: Any, result: Any) -> list[Any] | None:
    """An operator may refuse an empty result by a plain `if`, so each size must be positive."""
    wanted = _RULES[func](*args) if isinstance(result, torch.Tensor) else None
    if wanted is None or len(wanted) != result.dim():
        return None
    sizes = _sizes(result)
    pairs = [(a, expression(b)) for a, b in zip(sizes, wanted, strict=True) if b is not None]
    if func in _KEEPING_ELEMENTS:
        pairs.append((sympy.Mul(*sizes), sympy.Mul(*_sizes(args[0]))))
    equations = (sympy.Eq(a, b, evaluate=False) for a, b in pairs if a != b)
    return [*equations, *(sympy.Ge(size, 1, evaluate=False) for size in sizes)]


def _sizes(tensor: torch.Tensor) -> list[Any]:
    return [expression(size) for size in tensor.shape]


def _reshaped(tensor: torch.Tensor, shape: Sequence[Any]) -> list[Any]:
    return [None if isinstance(size, int) and size == -1 else size for size in shape]


def _convolved(
    tensor: torch.Tensor,
    weight: torch.Tensor,
    bias: Any = None,
    stride: Sequence[Any] = (1,),
    padding: Sequence[Any] = (0,),
    dilation: Sequence[Any] = (1,),
    groups: int = 1,
) -> list[Any] | None:
    (batch, channels, *lengths), (features, _, *kernel) = _sizes(tensor), _sizes(weight)
    steps = [[*each] * (len(kernel) // len(each)) for each in (stride, padding, dilation)]
    is_fixed = all(isinstance(each, int) for step in steps for each in step)
    if len(lengths) != len(kernel) or not is_fixed or not channels.is_Integer:
        return None
    outputs = (
        FloorDiv(n + 2 * pad - gap * (k - 1) - 1, sympy.Integer(step)) + 1
        for n, k, step, pad, gap in zip(lengths, kernel, *steps, strict=True)
    )
    return [batch, features, *outputs]


def _resampled(tensor: torch.Tensor, size: Sequence[Any] | None, *_: Any) -> list[Any] | None:
    return [*tensor.shape[: -len(size)], *size] if size else None


def _contracted(equation: str, operands: Sequence[torch.Tensor]) -> list[Any] | None:
    """Broadcasting would be a real decision, so a letter must have one size throughout."""
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    if not arrow or "." in equation:
        return None
    sizes: dict[str, Any] = {}
    for letters, operand in zip(inputs.split(","), operands, strict=True):
        for letter, size in zip(letters, _sizes(operand), strict=True):
            if sizes.setdefault(letter, size) != size:
                return None
    return [sizes[letter] for letter in output]


_KEEPING_ELEMENTS = (_aten.reshape.default,)
_RULES: dict[Any, Rule] = {
    _aten.contiguous.default: _sizes,
    _aten.clone.default: _sizes,
    _aten.reshape.default: _reshaped,
    _aten.einsum.default: _contracted,
    **dict.fromkeys((_aten.conv1d.default, _aten.conv2d.default, _aten.conv3d.default), _convolved),
    **dict.fromkeys(
        (
            _aten.adaptive_avg_pool1d.default,
            _aten.adaptive_avg_pool2d.default,
            _aten.upsample_nearest2d.vec,
            _aten.upsample_bilinear2d.vec,
            _aten.upsample_bicubic2d.vec,
        ),
        _resampled,
    ),
}
