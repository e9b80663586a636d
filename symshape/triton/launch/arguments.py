"""The arguments of a call from Python: tensors, real or symbolic, and what is promised of them."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any

from symshape_solver import FALSE

from ...errors import InvalidError, UndecidedError, UnsupportedError, placed
from ...symbolic.env import ShapeEnv
from ...symbolic.values import SymBool, SymInt, common_env
from ...tensor.tensor import SymTensor, without_torch_tensors
from ..semantics.dtypes import element_named
from ..semantics.live import class_in_triton, from_python
from ..semantics.values import HostDescriptor, HostTensor, Integer, Items, Unknown, Value
from ..semantics.views import ArgumentView
from .indices import Indices, Tables
from .stand_ins import StandIn, stand_in


class Arguments:
    """`host` has the arguments as the kernel's wrappers are to see them, without the promises.

    `imitated` has the tensor for which an object stands, by the object's `id`.
    """

    def __init__(
        self,
        given: Mapping[str, Any],
        grid: Iterable[Any],
        imitated: Mapping[int, SymTensor] | None = None,
    ) -> None:
        self._promised = {
            name: value for name, value in given.items() if isinstance(value, Indices)
        }
        self.host = {**given, **{name: value.tensor for name, value in self._promised.items()}}
        flat = [leaf for value in self.host.values() for leaf in _flattened(value)]
        symbolic = without_torch_tensors(tuple((imitated or {}).get(id(v), v) for v in flat))
        self._tensors = {
            id(a): b for a, b in zip(flat, symbolic, strict=True) if isinstance(b, SymTensor)
        }
        for name, promised in self._promised.items():
            if id(promised.tensor) not in self._tensors:
                kind = type(promised.tensor).__name__
                raise InvalidError(f"`{name}`: Indices takes a tensor, not {kind}")
        ends = [part for value in self._promised.values() for part in value._symbolic_parts()]
        envs = [tensor._env for tensor in self._tensors.values() if tensor._env]
        if len(set(envs)) > 1:
            raise InvalidError("the tensors belong to different ShapeEnvs; their symbols don't mix")
        self.env = common_env(*symbolic, *ends, *grid, env=next(iter(envs), None)) or ShapeEnv()
        self._owners: list[tuple[str, SymTensor]] = []  # the first argument in each storage
        self._views: dict[tuple[str, int], tuple[Any, HostTensor]] = {}
        self._tables = Tables(self.env)
        for name, value in self.host.items():
            self.value(name, value)
        self.host = {name: stand_in(value) for name, value in self.host.items()}

    def value(self, name: str, value: Any, *, is_item: bool = False) -> Value:
        value = value.tensor if type(value) is StandIn else value
        if class_in_triton(value) == "constexpr":
            if is_item:
                return Unknown(f"the constexpr in `{name}`")
            return self.value(name, value.value)
        if isinstance(value, SymInt | SymBool):
            common_env(value, env=self.env)
            return Integer(value._poly if isinstance(value, SymInt) else value._condition)
        if isinstance(value, tuple | list):
            items = (self.value(f"{name}[{at}]", v, is_item=True) for at, v in enumerate(value))
            return Items(tuple(items), tuple(getattr(value, "_fields", ())))
        if _is_descriptor(value):
            return self._descriptor(name, value)
        if (name, id(value)) in self._views:
            return self._views[name, id(value)][1]
        tensor = value if isinstance(value, SymTensor) else self._tensors.get(id(value))
        if tensor is None:
            is_numpy_integer = isinstance(value, Integral) and not isinstance(value, int)
            return from_python(int(value) if is_numpy_integer else value, name)
        promised = self._promised.get(name)
        promises = promised if promised and promised.tensor is value else None
        view = HostTensor(self._view(name, tensor, promises))
        self._views[name, id(value)] = value, view  # the value stays, so that its id is not reused
        return view

    def _descriptor(self, name: str, given: Any) -> Value:
        base, numbers = self.value(name, given.base), []
        for field in (given.shape, given.strides, given.block_shape):
            items = [self.value(name, item) for item in field]
            numbers.append(tuple(item.number for item in items if isinstance(item, Integer)))
            if not isinstance(base, HostTensor) or len(numbers[-1]) != len(given.shape):
                return Unknown(f"the descriptor `{name}`")
        assert isinstance(base, HostTensor)
        return HostDescriptor(base.view, numbers[0], numbers[1], numbers[2], given.padding)

    def _view(self, name: str, tensor: SymTensor, given: Indices | None) -> ArgumentView:
        dtype, geometry = element_named(tensor._dtype), tensor._geometry
        try:
            promised = None if given is None else self._tables.placement(given)
        except InvalidError as error:
            raise placed(error, f"`{name}`") from None
        layout = tuple(geometry.sizes), tuple(geometry.strides), geometry.offset
        return ArgumentView(*layout, self._storage(name, tensor), dtype, promised)

    def _storage(self, name: str, tensor: SymTensor) -> object:
        for other, known in self._owners:
            same, distance = known._storage._shared_with(tensor._storage)
            if same is FALSE or self.env._holds(~same):
                continue
            both = f"`{other}` and `{name}` share memory"
            if not self.env._holds(same):
                raise UndecidedError(f"{both} at some sizes only; assume one case or the other")
            if distance.bytes != 0:
                raise UnsupportedError(f"{both}, but not a storage; pass views of one tensor")
            if known.element_size() != tensor.element_size():
                raise UnsupportedError(f"{both}, but their elements differ in size")
            return known._storage
        self._owners.append((name, tensor))
        return tensor._storage


def _is_descriptor(value: Any) -> bool:
    """Gluon has a class of the same name, with other rules."""
    is_plain = type(value).__module__ == "triton.tools.tensor_descriptor"
    return is_plain and class_in_triton(value) == "TensorDescriptor"


def _flattened(value: Any) -> Iterator[Any]:
    if class_in_triton(value) == "constexpr":
        yield from _flattened(value.value)
    elif _is_descriptor(value):
        yield from _flattened([value.base, *value.shape, *value.strides, *value.block_shape])
    elif isinstance(value, tuple | list):
        yield from (leaf for item in value for leaf in _flattened(item))
    else:
        yield value
