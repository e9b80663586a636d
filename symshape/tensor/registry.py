"""Defines operators: each becomes an attribute of `SymTensor`, with a table of its own.

A rule is registered under the backend keys. Above it, under `ADInplaceOrView`, `share_storage`
gives a view its storage and `check_write` checks a write for overlap.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import MethodType
from typing import Any, TypeVar

from ..dispatch import DispatchKey, DispatchKeySet, Operator
from ..dispatch.keys import BACKENDS, PER_BACKEND
from ..errors import InvalidError, UnsupportedError
from ..symbolic.attempts import attempt
from .devices import device_of
from .memory.writes import check_destination, check_source
from .outputs import require_takes_out, written_to
from .tensor import SymTensor, without_torch_tensors

_R = TypeVar("_R", bound=Callable[..., Any])

_DENSE = [PER_BACKEND[DispatchKey.Dense][backend] for backend in BACKENDS]
_SPARSE = [PER_BACKEND[DispatchKey.Sparse][backend] for backend in BACKENDS]
_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


class TensorOperator(Operator):
    """This operator is also a method, and takes PyTorch's tensors as constant ones.

    A call that fails leaves no guard behind.
    """

    def __get__(self, tensor: SymTensor | None, owner: object = None) -> Any:
        if tensor is None:
            return self
        if self.name == "where":  # the one method whose tensor is not the first argument
            return lambda condition, other: self(condition, tensor, other)
        return MethodType(self, tensor)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            kwargs = dict(zip(kwargs, without_torch_tensors(tuple(kwargs.values())), strict=True))
        return attempt(super().__call__, *without_torch_tensors(args), **kwargs)

    def redispatch(self, below: DispatchKey | str, /, *args: Any, **kwargs: Any) -> Any:
        return attempt(super().redispatch, below, *args, **kwargs)

    def dispatch(self, keys: DispatchKeySet, /, *args: Any, **kwargs: Any) -> Any:
        return attempt(super().dispatch, keys, *args, **kwargs)


class _PyTorchOperator(TensorOperator):
    """It also takes the keywords that PyTorch accepts on all of its operators."""

    _may_autocast = False

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._may_autocast:
            _refuse_autocast(self.name, (*args, *kwargs.values()))
        if kwargs:
            if (out := kwargs.pop("out", None)) is not None:
                return attempt(self._call_into, out, args, kwargs)
            for synonym, name in _NUMPY_KEYWORDS.items():
                if synonym in kwargs and name not in kwargs:
                    kwargs[name] = kwargs.pop(synonym)
        return super().__call__(*args, **kwargs)

    def _call_into(self, out: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        require_takes_out(self.name)
        out, args, values = without_torch_tensors((out, args, tuple(kwargs.values())))
        kwargs = dict(zip(kwargs, values, strict=True))
        sources = list(_tensors_among(args, kwargs))
        return written_to(self.name, out, self(*args, **kwargs), sources)


def _refuse_autocast(name: str, values: Iterable[Any]) -> None:
    """In a `torch.autocast` block, dtypes follow rules that differ on each backend."""
    torch = sys.modules.get("torch")
    if torch is None:
        return
    for value in values:
        if isinstance(value, list | tuple):
            _refuse_autocast(name, value)
        elif isinstance(value, SymTensor) and value.is_floating_point():
            device = device_of(value._keys)
            if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
                raise UnsupportedError(
                    f"{name}: torch.autocast is not modelled; make the call outside that block,"
                    " on tensors of the dtypes that you mean"
                )


def define(name: str, *, view: bool = False, in_place: bool = False) -> Operator:
    if not (isinstance(name, str) and name.isidentifier()):
        raise InvalidError(f"an operator's name must be an identifier, not {name!r}")
    if name in vars(SymTensor):
        raise InvalidError(f"SymTensor.{name} exists; give an operator a rule with its `register`")
    if view and in_place:
        raise InvalidError(f"`{name}` cannot be both a view and in place")
    return _attach(TensorOperator(name), view=view, in_place=in_place)


def _attach(operator: Operator, *, view: bool = False, in_place: bool = False) -> Operator:
    if view or in_place:
        layer = partial(share_storage if view else check_write, operator)
        layer.__name__ = layer.func.__name__  # type: ignore[attr-defined]
        operator.register(DispatchKey.ADInplaceOrView, layer, with_keys=True)
    setattr(SymTensor, operator.name, operator)
    return operator


def share_storage(operator: Operator, keys: DispatchKeySet, /, *args: Any, **kwargs: Any) -> Any:
    """A view has the storage of its first argument."""
    base, *_ = _tensors_among(args, kwargs)
    result = operator.dispatch(keys.below(DispatchKey.ADInplaceOrView), *args, **kwargs)

    def attached(view: SymTensor) -> SymTensor:
        env = view._env or base._env
        return SymTensor._make(env, view._geometry, view._dtype, base._storage, view._keys)

    return attached(result) if isinstance(result, SymTensor) else tuple(map(attached, result))


def check_write(operator: Operator, keys: DispatchKeySet, /, *args: Any, **kwargs: Any) -> Any:
    """The first argument is written. It may not overlap itself, or partly overlap another."""
    destination, *sources = _tensors_among(args, kwargs)
    result = operator.dispatch(keys.below(DispatchKey.ADInplaceOrView), *args, **kwargs)
    if not destination.is_sparse:
        check_destination(operator.name, destination)
        for source in sources:
            if not source.is_sparse:
                check_source(operator.name, destination, source)
    return result


def _tensors_among(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[SymTensor]:
    if "input" in kwargs:
        args = (kwargs["input"], *args)
    for value in (*args, *kwargs.values()):
        for item in value if isinstance(value, list | tuple) else (value,):
            if isinstance(item, SymTensor):
                yield item


def _name(rule: Callable[..., Any]) -> str:
    """A rule is `rule_max` where `max` would hide Python's."""
    return rule.__name__.removeprefix("rule_")


def _dense(rule: _R, *, view: bool = False, in_place: bool = False) -> _R:
    operator = _PyTorchOperator(_name(rule))
    _attach(operator, view=view, in_place=in_place)
    operator.__doc__, operator._may_autocast = rule.__doc__, not (view or in_place)
    operator._register_all(_DENSE, rule)
    return rule


def shape_rule(rule: _R) -> _R:
    """Register the rule of a new operator, for strided tensors on every backend."""
    return _dense(rule)


def view_rule(rule: _R) -> _R:
    """It gives only the geometry. The layer above gives the result its argument's storage."""
    return _dense(rule, view=True)


def in_place_rule(rule: _R) -> _R:
    """It checks only shapes and dtypes. The layer above checks for overlap."""
    return _dense(rule, in_place=True)


def decomposition(rule: _R) -> _R:
    """Register an operator that is written with others, and so serves the tensors they do."""
    operator = _attach(_PyTorchOperator(_name(rule)))
    operator.__doc__ = rule.__doc__
    operator.register(DispatchKey.CompositeImplicitAutograd, rule)
    return rule


def sparse_rule(rule: _R) -> _R:
    """`sparse_add` serves `add` where an argument is sparse."""
    getattr(SymTensor, rule.__name__.removeprefix("sparse_"))._register_all(_SPARSE, rule)
    return rule


def named(name: str, rule: _R) -> _R:
    """Name a rule that a loop makes, for its table and for Python's own errors."""
    rule.__name__ = rule.__qualname__ = name
    return rule
