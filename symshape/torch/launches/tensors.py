"""`Traced` passes for a `torch.Tensor` on a GPU. A `SymTensor` has its shape. It has no data."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch._subclasses import FakeTensor

from ...dispatch import Operator
from ...errors import SymshapeError, UnsupportedError
from ...symbolic.values import SymInt, sym_int
from ...tensor.devices import keys_for
from ...tensor.errors import ShapeError
from ...tensor.geometry import is_empty
from ...tensor.interop import as_operator_call
from ...tensor.reasoning.cases import SizeCase
from ...tensor.strides.formats import stride_is_exact
from ...tensor.tensor import SymTensor
from ...triton import Indices
from .handlers import Text
from .numbers import Real, plain
from .overrides import refuse_overrides
from .paths import Path
from .promises import carried, range_of
from .watching import IndexRefusal, Refusal, described

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
_BINARY = "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()
_WRITING = {"__setitem__", *(f"__i{name}__" for name in _BINARY)}
_SYNTAX = [
    *(f"__{side}{name}__" for name in (*_BINARY, "matmul") for side in ("", "r")),
    *(f"__{name}__" for name in "eq ne lt le gt ge neg abs invert getitem".split()),
    *_WRITING,
]
# Our rules for these refuse no call that PyTorch accepts.
_EXACT_REFUSALS = {*_SYNTAX, *"view reshape empty expand matmul mm bmm cat select".split()}
_NO_AUTOCAST = {"__getitem__", *"contiguous empty_like new_empty reshape to zeros_like".split()}
_QUERIES = "element_size is_floating_point is_contiguous numel dim storage_offset".split()
# In these a float decides a size.
_SCALING = ("interpolate", "upsample", "fractional")


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """Change the leaves of tuples, lists and dicts."""
    if type(value) is dict:
        return {key: mapped(change, item) for key, item in value.items()}
    if type(value) in (tuple, list, Shape):
        return type(value)(mapped(change, item) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(mapped(change, item) for item in value))
    return change(value)


def leaves_of(value: Any) -> list[Any]:
    leaves: list[Any] = []
    mapped(leaves.append, value)
    return leaves


def is_differentiable(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def traced_in(value: Any) -> list[Traced]:
    return [leaf for leaf in leaves_of(value) if type(leaf) is Traced]


def has_real(values: Any) -> bool:
    return any(torch.Tensor in type(leaf).__mro__ for leaf in leaves_of(values))


class Shape(tuple[Any, ...]):
    """It stands for a `torch.Size`, which holds only real ints."""

    def numel(self) -> Any:
        return plain(math.prod(self))

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return Shape(item) if type(index) is slice else item


class Trace:
    """This is the state of one path's tensors. `writes` counts those to each allocation."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tensors: list[Traced] = []
        self.writes = Counter[object]()
        self.inputs: set[object] = set()  # allocations of integers that the caller gave
        self.promised: set[object] = set()
        self.printed: list[Text] = []
        self.given: dict[str, None] = {}
        self.spans: dict[object, range] = {}  # the bytes of each real storage
        self.addresses: dict[object, SymInt] = {}
        self.enter: Callable[..., Any] | None = None  # runs a custom operator, given its name

    def adopted(self, value: Any, device: torch.device = GPU) -> Any:
        """A tensor that the caller gave, real or symbolic, is taken to be on the GPU."""
        promise = value if isinstance(value, Indices) else None
        given = promise.tensor if promise else value
        if torch.Tensor in type(given).__mro__:
            if type(given) not in (torch.Tensor, torch.nn.Parameter, FakeTensor):
                self.path.abandon(f"`{type(given).__name__}`, a tensor's subclass, is not modelled")
            tensor = SymTensor.from_torch(given)
            if type(given) is not FakeTensor and not (tensor.is_sparse or given.is_meta):
                self._refuse_overlap(tensor._storage, given.untyped_storage())
        elif isinstance(given, SymTensor):
            tensor = given
        else:
            return plain(value)
        if tensor.is_sparse:
            self.path.abandon("a sparse tensor is not modelled")
        # A tensor remembers answers, and those of one path must not reach another.
        parts = tensor._env, tensor._geometry, tensor._dtype, tensor._storage
        tensor = SymTensor._make(*parts, keys_for("cpu"))
        made = Traced(self, tensor, device, getattr(given, "requires_grad", False))
        made._is_param = isinstance(given, torch.nn.Parameter)
        made._extras = frozenset(getattr(given, "__dict__", ()))
        if not tensor.is_floating_point():
            self.inputs.update(made._allocations)
        if promise:
            made._promise_that(promise.viewed_as(tensor))
        return made

    def _refuse_overlap(self, storage: object, real: Any) -> None:
        """Two storages over one buffer would pass for separate memory."""
        if storage in self.spans or not real.nbytes():
            return
        span = range(real.data_ptr(), real.data_ptr() + real.nbytes())
        if any(span.start < each.stop and each.start < span.stop for each in self.spans.values()):
            self.path.abandon("two real tensors have storages that overlap")
        self.spans[storage] = span

    def apply(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        sources = traced_in((args, kwargs))
        for source in sources:
            source._check_current()
        if special := _SPECIAL.get(name):
            return special(*args, **kwargs)
        if name == "repeat_interleave" and list(map(type, args)) == [Traced, Traced]:
            return self._repeated(*args, **kwargs)
        first = args[0] if args and type(args[0]) is Traced else sources[0]
        device = GPU if any(each.is_cuda for each in sources) else CPU
        device = device_named(kwargs.pop("device", None), device)
        needs_grad = kwargs.pop("requires_grad", False)
        if name == "to":
            args, kwargs, device = _cast(device, *args, **kwargs)
        if any(part in name for part in _SCALING):
            mapped(self._refuse_float, (args, kwargs))
        result = self._computed(name, mapped(_unwrapped, args), mapped(_unwrapped, kwargs))
        may_be_same = name in ("contiguous", "to") and device == first.device
        if may_be_same and self.path.env._branch(result._storage._is(first._tensor._storage)):
            return first  # where nothing is copied it is the tensor itself, which `is` can tell
        is_new = name.endswith("_like") or name.startswith("new_") or name == "detach"
        inherits = torch.is_grad_enabled() and _any_needs_grad((args, kwargs))
        needs_grad = needs_grad or (inherits and not is_new)
        is_in_place = name in _WRITING or (name.endswith("_") and not name.endswith("__"))
        is_in_place |= bool(kwargs.get("inplace"))
        if has_real((kwargs.get("out"), args[:1] if is_in_place else ())):
            self.path.abandon(f"`{name}` writes to a real tensor, whose values are not followed")
        written = traced_in(kwargs.get("out")) or ([first] if is_in_place else [])
        for each in written:
            self.writes.update(each._allocations)
            for alias in self.tensors if needs_grad else ():
                if not set(alias._allocations).isdisjoint(each._allocations):
                    alias.requires_grad |= is_differentiable(alias.dtype)

        def wrapped(tensor: Any) -> Any:
            if not isinstance(tensor, SymTensor):
                return plain(tensor)
            for each in written or ([] if name == "detach" else [first]):
                if each._tensor is tensor and (written or device == each.device):
                    return each
            made = Traced(self, tensor, device)
            made.requires_grad = needs_grad and is_differentiable(made.dtype)
            if first.requires_grad and not (is_new or needs_grad):  # a view does, in any mode
                made.requires_grad = bool(tensor.is_alias_of(first._tensor))
            made._is_computed = first._is_computed or tensor._storage is not first._tensor._storage
            if args and args[0] is first and (promise := first._promised):
                made._promise_that(carried(promise, name, first._tensor, tensor))
                made._is_computed &= first._is_computed or made._promise is None
            return made

        return mapped(wrapped, result)

    def _refuse_float(self, value: Any) -> None:
        if type(value) is Real:
            self.path.abandon("a size depends on a float that varies")

    def _repeated(self, tensor: Traced, repeats: Traced) -> Any:
        """Repeats that are data give a length that is data."""
        made = tensor.new_empty(self.path.unknown("length", 0, 2**56))
        made.requires_grad = tensor.requires_grad and torch.is_grad_enabled()
        made._promise_that(tensor._promised and range_of(tensor._promised, made._tensor))
        return made

    def _computed(self, name: str, args: Any, kwargs: Any) -> Any:
        member = vars(SymTensor).get(name)
        if isinstance(member, property):
            return getattr(args[0], name)
        if member is None or not (isinstance(member, Operator) or name in (*_SYNTAX, *_QUERIES)):
            self.path.abandon(f"the operator `{name}` is not modelled")
        is_view = isinstance(member, Operator) and not getattr(member, "_may_autocast", True)
        if not (is_view or name in _NO_AUTOCAST):
            if torch.is_autocast_enabled("cuda"):
                self.path.abandon(f"`{name}` under `torch.autocast` is not modelled")
            self.path.may_raise(f"`{name}`")  # the GPU lacks some dtypes, and mixes no devices
        refuse_overrides(self.path)
        try:
            return member(*args, **kwargs)
        except (SymshapeError, TypeError, ZeroDivisionError) as error:
            is_plain = not any(isinstance(each, torch.dtype) for each in args) and not kwargs
            if isinstance(error, ShapeError) and name in _EXACT_REFUSALS and is_plain:
                kind = IndexRefusal if isinstance(error, IndexError) else Refusal
                raise kind(described(error).partition(": ")[2]) from None
            self.path.abandon(described(error))


def device_named(device: Any, default: torch.device) -> torch.device:
    if device is None:
        return default
    if str(device) == "meta":
        raise UnsupportedError("the meta device is not modelled")
    return CPU if str(device).startswith("cpu") else GPU


def _cast(device: torch.device, tensor: Traced, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    """Take the device out of the arguments of `to`."""
    kwargs.pop("non_blocking", None)
    for value in args:
        if isinstance(value, torch.Tensor):
            kwargs["dtype"], device = value.dtype, value.device
        elif isinstance(value, torch.dtype | type):
            kwargs["dtype"] = value
        elif isinstance(value, bool):
            tensor._trace.path.abandon("give `to` its flags by name")
        else:
            device = device_named(value, device)
    return (tensor,), kwargs | ({"copy": True} if device != tensor.device else {}), device


def _any_needs_grad(values: Any) -> bool:
    return any(isinstance(leaf, torch.Tensor) and leaf.requires_grad for leaf in leaves_of(values))


def _unwrapped(value: Any) -> Any:
    if type(value) is Traced:
        return value._tensor
    return 1.0 if isinstance(value, Real) else value  # no shape depends on which float it is


class Traced:
    """It `_is_computed` if the wrapper made its values, so that they may not be arbitrary."""

    __array_ufunc__ = None
    is_sparse = is_meta = is_nested = is_xpu = is_mps = False
    _is_param = False  # `isinstance(tensor, torch.nn.Parameter)` reads it
    _extras = frozenset[str]()  # the attributes that were set on the real tensor
    layout = torch.strided

    def __init__(
        self, trace: Trace, tensor: SymTensor, device: torch.device, requires_grad: bool = False
    ) -> None:
        self._trace, self._tensor, self.device = trace, tensor, device
        self.requires_grad, self.is_cuda, self.is_cpu = requires_grad, device == GPU, device == CPU
        self.dtype, self.ndim = getattr(torch, tensor._dtype), tensor.ndim
        self._allocations = tuple(tensor._storage._allocations)
        self._promise: Indices | None = None
        self._promised_at, self._is_computed = 0, False
        trace.tensors.append(self)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return torch.Tensor

    def _check_current(self) -> None:
        self._trace.path.check_current()

    @property
    def _version(self) -> int:
        return sum(self._trace.writes[each] for each in self._allocations)

    def _promise_that(self, promise: Indices | None) -> None:
        self._promise, self._promised_at = promise, self._version
        if promise:
            self._trace.promised.update((*self._allocations, *self._trace.inputs))

    @property
    def _promised(self) -> Indices | None:
        if self._promise is None or self._version != self._promised_at:
            return None
        if self._promise._relations and any(self._trace.writes[a] for a in self._trace.inputs):
            return range_of(self._promise, self._tensor)  # it may speak of the written tensor
        return self._promise

    @property
    def shape(self) -> Shape:
        self._check_current()
        return Shape(map(plain, self._tensor.sizes))

    @property
    def data(self) -> Any:
        return self.detach()

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def stride(self, dim: int | None = None) -> Any:
        """A stride that addresses nothing is still a number, which a kernel may use."""
        if dim is None:
            return tuple(map(self.stride, range(self.ndim)))
        path, geometry = self._trace.path, self._tensor._geometry
        env, stride = path.env, geometry.strides[dim]
        if env._branch(is_empty(geometry.sizes)):
            return path.unknown("stride", 0, 2**63 - 1)
        if not env._branch(stride_is_exact(env, geometry, dim % self.ndim)):
            stride = SizeCase(env._branch).exact(geometry)[dim]
        return plain(sym_int(stride, env))

    def data_ptr(self) -> Any:
        if self._trace.path.env._branch(is_empty(self._tensor._geometry.sizes)):
            return 0
        addresses, storage = self._trace.addresses, self._tensor._storage
        if storage not in addresses:
            addresses[storage] = self._trace.path.unknown("address", 0, 2**56)
        self._trace.given["each storage is aligned to 16 bytes"] = None
        return 16 * addresses[storage] + self.storage_offset() * self.element_size()

    def item(self) -> Any:
        path = self._trace.path
        path.may_raise("`item`")
        if self.dtype == torch.bool:
            return path.either()
        if self.dtype.is_floating_point:
            return Real(path, is_data=True)
        low, high = torch.iinfo(self.dtype).min, torch.iinfo(self.dtype).max
        value = path.unknown("item", low, high)
        if self._promised and (ends := range_of(self._promised, self._tensor)):
            if isinstance(ends.min, int | SymInt):
                path.env.assume(value >= ends.min)
            if isinstance(ends.max, int | SymInt):
                path.env.assume(value <= ends.max)
        return value

    def requires_grad_(self, requires_grad: bool = True) -> Traced:
        self.requires_grad = requires_grad
        return self

    def __bool__(self) -> bool:
        self._trace.path.may_raise("a branch on a tensor")
        return self._trace.path.either()

    def __int__(self) -> int:
        return int(self.item())

    def __len__(self) -> int:
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Traced]:
        yield from self.unbind(0)

    def __repr__(self) -> str:
        return f"tensor(..., size={self._tensor.sizes})"

    def __getattr__(self, name: str) -> Any:
        if name in self._extras:
            self._trace.path.abandon(f"`{name}`, which was set on a real tensor, is not modelled")
        if name.startswith("__") or not hasattr(torch.Tensor, name):
            raise AttributeError(f"'Tensor' object has no attribute '{name}'", name=name, obj=name)
        if name in ("T", "mT"):
            return self._trace.apply(name, self)
        if not callable(getattr(torch.Tensor, name)):
            self._trace.path.abandon(f"a tensor's `{name}` is not modelled")
        if name in _QUERIES:
            return lambda *args, **kwargs: plain(getattr(self._tensor, name)(*args, **kwargs))
        if name == "where":
            return lambda condition, other: self._trace.apply(name, condition, self, other)
        return partial(self._trace.apply, name, self)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        trace = traced_in((args, kwargs))[0]._trace
        if isinstance(function, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
            assert trace.enter is not None
            return trace.enter(function, *args, **kwargs)
        name, args, kwargs = as_operator_call(function, args, kwargs)
        if name in _QUERIES and type(args[0]) is Traced:
            return getattr(args[0], name)(*args[1:], **kwargs)
        return trace.apply(name, *args, **kwargs)


def _syntax(name: str) -> Callable[..., Any]:
    return lambda self, *others: self._trace.apply(name, self, *others)


for _name in _SYNTAX:
    setattr(Traced, _name, _syntax(_name))


def _on_data(*args: Any, **kwargs: Any) -> bool:
    return traced_in(args)[0]._trace.path.either()


def _differences(tensor: Traced, *, dim: int = -1) -> Any:
    length = tensor.size(dim) - 1
    later, earlier = tensor.narrow(dim, 1, length), tensor.narrow(dim, 0, length)
    return later ^ earlier if tensor.dtype == torch.bool else later - earlier


def _sorted(tensor: Traced, dim: int = -1, descending: bool = False, stable: bool = False) -> Any:
    """The values are a copy in another order, as those of `flip` are."""
    if not tensor.is_contiguous():
        tensor._trace.path.abandon("`sort` is modelled only for a contiguous tensor")
    order = tensor.new_empty(tensor.shape, dtype=torch.int64)
    if tensor.size(dim) > 0:
        order._promise_that(Indices(order._tensor, 0, tensor.size(dim) - 1))
    return _Sorted(tensor.flip(dim), order)


class _Sorted(NamedTuple):
    values: Traced
    indices: Traced


# These are not operators of `SymTensor`, or they read data.
_SPECIAL: dict[str, Callable[..., Any]] = {
    "equal": _on_data,
    "allclose": _on_data,
    "diff": _differences,
    "sort": _sorted,
    "argsort": lambda *args, **kwargs: _sorted(*args, **kwargs).indices,
    "cpu": lambda tensor: tensor.to("cpu"),
    "cuda": lambda tensor, *_, **__: tensor.to("cuda"),
    "type_as": lambda tensor, other: tensor.to(other),
    "is_complex": lambda tensor: tensor.dtype.is_complex,
    "is_inference": lambda tensor: torch.is_inference_mode_enabled(),
    "get_device": lambda tensor: 0 if tensor.is_cuda else -1,
    "nelement": lambda tensor: tensor.numel(),
    "ndimension": lambda tensor: tensor.ndim,
}
