"""Stands in for the GPU that a wrapper asks about, and for the functions that allocate on it."""

import builtins
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib import import_module
from numbers import Integral
from typing import Any, NoReturn

import torch
from torch.utils import _device

from ...errors import UnsupportedError
from ...symbolic.functions import sym_max
from ...symbolic.values import SymInt
from ...tensor.tensor import SymTensor
from ...triton import Indices
from .numbers import Real
from .overrides import refuse_overrides
from .patching import Patch
from .paths import Path
from .tensors import CPU, Shape, Trace, Traced, device_named, leaves_of, mapped
from .watching import Refusal, is_asked_by_wrapper, is_called_by_wrapper

NAME, CAPABILITY, MULTIPROCESSORS, SHARED_BYTES = "NVIDIA A100", (8, 0), 108, 166_912
ASKED = f"the GPU is an {NAME}, with {MULTIPROCESSORS} multiprocessors"
CUDA = "12.8"


@contextmanager
def _unmarked() -> Iterator[None]:
    yield


class _Properties:
    """A real GPU has more of them, so a default for a missing one would be a wrong answer."""

    def __init__(self, path: Path, **known: object) -> None:
        self._path = path
        vars(self).update(known)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self._path.abandon(f"the GPU's `{name}` is not modelled")

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __contains__(self, name: str) -> bool:
        return hasattr(self, name)

    def get(self, name: str, default: object = None) -> Any:
        return self[name]


class _Version:
    """It stands for `torch.version`, which names no CUDA in a build for the CPU."""

    def __init__(self, trace: Trace, own: Any) -> None:
        self._trace, self._own = trace, own

    def __getattr__(self, name: str) -> Any:
        if name != "cuda" or self._own.cuda:
            return getattr(self._own, name)
        self._trace.given[f"PyTorch is built for CUDA {CUDA}"] = None
        return CUDA


_VERSION = torch.version


def gpu_patches(trace: Trace) -> Iterator[Patch]:
    def answering(answer: object) -> Callable[..., Any]:
        def asked(*_: object, **__: object) -> object:
            trace.given[ASKED] = None
            return answer

        return asked

    def on_stream(stream: object) -> Any:
        if stream is not only_stream and stream is not None:
            trace.path.abandon("a second stream is not modelled")
        return nullcontext()

    def missing_binding(name: str) -> NoReturn:
        if is_asked_by_wrapper():
            trace.path.abandon(f"only a build for a GPU may have `torch._C.{name}`")
        raise AttributeError(f"module 'torch._C' has no attribute {name!r}")

    # There is only this stream, so a write cannot overtake a launch that rests on a promise.
    only_stream = _Properties(trace.path, synchronize=lambda: None, wait_stream=lambda _: None)
    properties = _Properties(
        trace.path,
        name=NAME,
        major=CAPABILITY[0],
        minor=CAPABILITY[1],
        multi_processor_count=MULTIPROCESSORS,
        max_threads_per_multi_processor=2048,
        shared_memory_per_block=49_152,
        shared_memory_per_block_optin=SHARED_BYTES,
        total_memory=80 * 2**30,
        warp_size=32,
    )
    yield torch.cuda, "get_device_properties", answering(properties)
    yield torch.cuda, "get_device_capability", answering(CAPABILITY)
    yield torch.cuda, "get_device_name", answering(NAME)
    for name, answer in {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "set_device": None,
        "synchronize": None,
        "device": nullcontext(),
        "empty_cache": None,
        "current_stream": only_stream,
        "default_stream": only_stream,
    }.items():
        yield torch.cuda, name, partial(lambda answer, *_, **__: answer, answer)
    yield torch.cuda, "stream", on_stream
    yield torch._C, "__getattr__", missing_binding
    own_module = torch.get_device_module
    yield torch, "version", _Version(trace, _VERSION)
    yield torch, "get_device_module", lambda device=None: own_module(device or "cuda")
    yield torch.backends.cuda, "is_built", lambda: True
    yield torch.accelerator, "is_available", lambda: True
    yield torch.accelerator, "device_count", lambda: 1
    yield torch.accelerator, "current_accelerator", lambda *_, **__: torch.device("cuda")
    yield torch.cuda.nvtx, "range", lambda *_, **__: _unmarked()
    for name in ("range_push", "range_pop", "mark"):
        yield torch.cuda.nvtx, name, lambda *_: None
    limits = {
        "multiprocessor_count": MULTIPROCESSORS,
        "max_shared_mem": SHARED_BYTES,
        "max_num_regs": 65_536,
        "warpSize": 32,
    }
    target = _Properties(trace.path, backend="cuda", arch=80, warp_size=32)
    get_limits = answering(_Properties(trace.path, **limits))
    driver = _Properties(
        trace.path,
        get_current_target=answering(target),
        get_current_device=lambda: 0,
        get_active_torch_device=lambda: torch.device("cuda", 0),
        utils=_Properties(trace.path, get_device_properties=get_limits),
    )
    yield import_module("triton.runtime").driver, "_active", driver


def factory_patches(trace: Trace) -> Iterator[Patch]:
    env = trace.path.env
    _device._device_constructors()  # PyTorch caches this set, which must not get our factories

    def empty(*sizes: Any, size: Any = None, dtype: Any = None, **options: Any) -> SymTensor:
        dtype = dtype or torch.get_default_dtype()
        return SymTensor.empty(*sizes, size=size, dtype=dtype, env=env, **options)

    def strided(size: Any, stride: Any, *, dtype: Any = None) -> SymTensor:
        dtype = dtype or torch.get_default_dtype()
        return SymTensor.empty_strided(size, stride, dtype=dtype, env=env)

    def filled(value: Any, *sizes: Any, **options: Any) -> SymTensor | Indices:
        tensor = empty(*sizes, **options)
        is_known = tensor._dtype in ("int32", "int64") and type(value) is int
        return Indices(tensor, value, value) if is_known and abs(value) < 2**31 else tensor

    def full(size: Any, fill_value: Any, *, dtype: Any = None) -> SymTensor | Indices:
        return filled(fill_value, size, dtype=dtype or _dtype_of(fill_value))

    def arange(*ends: Any, dtype: Any = None) -> SymTensor | Indices:
        start, end, step = (0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3]
        if not all(isinstance(each, int | SymInt) for each in ends) or step <= 0:
            trace.path.abandon("`arange` is modelled only for integers that rise")
        tensor = empty(sym_max(0, (end - start + step - 1) // step), dtype=dtype or torch.int64)
        fits = tensor._dtype in ("int32", "int64") and start >= -(2**31) and end <= 2**31
        return Indices(tensor, start, end - 1, unique=True) if fits and start < end else tensor

    def literal(data: Any, *, dtype: Any = None) -> SymTensor:
        examples = mapped(lambda leaf: _EXAMPLES.get(type(leaf), leaf), data)
        example = own_tensor(examples, dtype=dtype, device="cpu")
        return empty(tuple(example.shape), dtype=example.dtype)

    def factory(own: Callable[..., Any], make: Callable[..., Any]) -> Callable[..., Any]:
        def made(*args: Any, **kwargs: Any) -> Any:
            device = device_named(kwargs.get("device"), _default_device())
            leaves = leaves_of((args, kwargs))
            is_fixed = _EXAMPLES.keys().isdisjoint(map(type, leaves)) and own not in random
            if trace.path.is_over or (device == CPU and is_fixed):
                return own(*args, **kwargs)
            refuse_overrides(trace.path)
            needs_grad = kwargs.pop("requires_grad", False)
            result = make(*args, **{k: v for k, v in kwargs.items() if k not in _IGNORED})
            tensor = result.tensor if isinstance(result, Indices) else result
            traced = Traced(trace, tensor, device, needs_grad)
            traced._promise_that(result if isinstance(result, Indices) else None)
            traced._is_computed = True
            return traced

        return made

    def check(condition: Any, message: Any = None) -> None:
        if not condition:
            raise Refusal("`torch._check` fails")

    own_tensor, random = torch.tensor, (torch.rand, torch.randn)
    makers: dict[str, Callable[..., Any]] = {
        **dict.fromkeys(("empty", "rand", "randn"), empty),
        "zeros": partial(filled, 0),
        "ones": partial(filled, 1),
        "empty_strided": strided,
        "full": full,
        "arange": arange,
        "tensor": literal,
    }
    for name, make in makers.items():
        yield torch, name, factory(getattr(torch, name), make)
    yield torch, "_check", check


def _default_device() -> torch.device:
    """`torch.get_default_device` would allocate a tensor to find out."""
    modes = torch.overrides._get_current_function_mode_stack()  # type: ignore[no-untyped-call]
    devices = [each.device for each in modes if isinstance(each, _device.DeviceContext)]
    return device_named(devices[-1], CPU) if devices else CPU


def _dtype_of(value: Any) -> Any:
    if isinstance(value, bool):
        return torch.bool
    if isinstance(value, Integral | SymInt):
        return torch.int64
    if not isinstance(value, float | Real):
        raise UnsupportedError(f"give `full` a dtype, since it gets a {type(value).__name__}")
    return None


_IGNORED = ("device", "pin_memory", "generator")
_EXAMPLES: dict[type, object] = {SymInt: 2, Real: 2.0}


def conversions(path: Path) -> dict[str, Callable[..., Any]]:
    def to_int(*args: Any, **kwargs: Any) -> Any:
        if len(args) != 1 or type(args[0]) not in (SymInt, Real, Traced):
            return int(*args, **kwargs)
        value = args[0].item() if type(args[0]) is Traced else args[0]
        return int(value) if type(value) is bool else math.trunc(value)

    def to_float(*args: Any) -> Any:
        if len(args) != 1 or type(args[0]) not in (SymInt, Real, Traced):
            return float(*args)
        if type(args[0]) is SymInt:
            return Real(path, is_data=False, ratio=(args[0], 1))
        return args[0] if type(args[0]) is Real else Real(path, is_data=True)

    return {"int": to_int, "float": to_float}


def builtin_patches() -> Iterator[Patch]:
    """To the wrapper a symbol is of its number's class, and `len` does not fix a size."""
    own_isinstance, own_len, examples = isinstance, len, {**_EXAMPLES, Shape: torch.Size()}

    def is_instance(value: Any, classes: Any, /) -> bool:
        if type(value) in examples and is_called_by_wrapper():
            value = examples[type(value)]
        elif type(value) is Traced and type(torch.FloatTensor) in map(type, leaves_of(classes)):
            # Such a class would read the stand-in as a real tensor, and crash.
            value._trace.path.abandon("a class such as `torch.FloatTensor` is not modelled")
        return own_isinstance(value, classes)

    def length(value: Any, /) -> Any:
        return value.shape[0] if type(value) is Traced else own_len(value)

    yield builtins, "isinstance", is_instance
    yield builtins, "len", length
