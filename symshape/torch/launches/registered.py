"""Finds the Python function that `torch.library.impl` registered for an operator on the GPU.

Only PyTorch's dispatcher holds it. So we dispatch examples, and stop before its first line.
"""

import gc
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from types import FrameType, FunctionType
from typing import Any, NoReturn

import torch

from ...symbolic.values import SymInt
from .tensors import Traced, leaves_of, mapped, traced_in

# The dispatcher prefers them in this order.
_FOR_GPU = ("CUDA", "CompositeExplicitAutograd", "CompositeImplicitAutograd")
# Under any other key, such as `Autograd`, a kernel may run first.
_HARMLESS = {*_FOR_GPU, "CPU", "Meta", "MPS", "XPU", "name", "schema", "debug"}


class _Entered(BaseException):
    pass


def registered_body(operator: Any, args: Any, kwargs: Any) -> Callable[..., Any] | None:
    """Return the function that the call runs, if it gets these very arguments."""
    name, tensors = operator.name(), traced_in((args, kwargs))
    keys = set(re.findall(r"^(\w+)(?:\[alias\])?:", torch._C._dispatch_dump(name), re.MULTILINE))
    key = next((each for each in _FOR_GPU if each in keys), None)
    if not keys <= _HARMLESS or f"{name.replace('::', '/')}/{key}" not in torch.library._impls:
        return None
    is_recorded = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
    if not any(each.is_cuda for each in tensors) or (is_recorded and key != _FOR_GPU[-1]):
        return None
    schema = {each.name: each for each in operator._schema.arguments}
    for parameter, value in (dict(zip(schema, args, strict=False)) | kwargs).items():
        leaves = leaves_of(value)
        # The dispatcher leaves out a default, and makes a bool of an int, which one example hides.
        if parameter not in schema or (SymInt in map(type, leaves) and _varies(schema[parameter])):
            return None
    examples = mapped(partial(_example, count(2)), (args, kwargs))
    return _entered_by(torch.library.get_kernel(operator, "CUDA"), *examples)


def _varies(parameter: Any) -> bool:
    is_integer = str(parameter.real_type) in ("int", "SymInt", "List[int]", "List[SymInt]")
    return parameter.has_default_value() or not is_integer


def _example(numbers: Iterator[int], value: Any) -> Any:
    """The examples all differ, to show which parameter gets which."""
    if type(value) is Traced:
        return torch.empty(0, device="cpu")
    return next(numbers) if type(value) is SymInt else value


def _entered_by(kernel: Any, args: Any, kwargs: Any) -> Callable[..., Any] | None:
    entries: list[tuple[FrameType, dict[str, Any]]] = []

    def stop(frame: FrameType, *_: object) -> NoReturn:
        entries.append((frame, dict(frame.f_locals)))
        raise _Entered

    keys, watching = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA), sys.gettrace()
    try:
        sys.settrace(stop)
        kernel.call_boxed(keys, *args, **kwargs)
    except _Entered:
        pass
    finally:
        sys.settrace(watching)
    for frame, received in entries:
        for function in gc.get_referents(frame):
            if type(function) is FunctionType and function.__code__ is frame.f_code:
                with suppress(TypeError):  # a method or a `partial` gets more arguments
                    bound = inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs)
                    bound.apply_defaults()
                    if all(_is_same(v, received[name]) for name, v in bound.arguments.items()):
                        return function
    return None


def _is_same(given: Any, received: Any) -> bool:
    if given is received or type(given) is not type(received):
        return given is received
    if type(given) is dict:
        return _is_same(list(given.items()), list(received.items()))
    if type(given) in (tuple, list):
        return len(given) == len(received) and all(map(_is_same, given, received))
    return type(given) in (int, float, str, torch.device) and given == received
