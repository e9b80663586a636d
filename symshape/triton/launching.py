"""The call for a test suite: a jitted function, a grid and arguments, as a launch has them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from symshape_solver.budget import Budget
from symshape_solver.conditions import FALSE, Junction, Relation
from symshape_solver.poly import Poly

from ..errors import InvalidError, UndecidedError, UnsupportedError
from ..frontends.triton import language
from ..frontends.triton.arguments import View
from ..frontends.triton.launches import launches, named_arguments
from ..frontends.triton.modules import from_python, live_function
from ..frontends.triton.values import dtype_named
from ..symbolic.env import ShapeEnv
from ..symbolic.values import SymBool, SymInt, common_env, poly_of, sym_bool, sym_int
from ..syntax.declarations import check_timeout
from ..tensor.interop import without_torch_tensors
from ..tensor.tensor import SymTensor
from .deciding import Decider
from .findings import Report
from .reporting import report

TIMEOUT_MS = 20_000

Size = SymInt | int
Grid = Sequence[Size] | Callable[[Mapping[str, Any]], Sequence[Size]]


@dataclass(frozen=True, eq=False)
class Indices:
    """Integers, with promises: they lie from `min` to `max`, all differ, or never fall."""

    tensor: Any
    min: Size | None = None
    max: Size | None = None
    unique: bool = False
    sorted: bool = False


def next_power_of_2(n: Size) -> Size:
    """As Triton's, which can't take a `SymInt`. Each value that it can have is checked."""
    power = language.next_power_of_2(poly_of(n))
    return sym_int(power, common_env(n)) if power.terms else power.constant


def assert_safe(kernel: Any, grid: Grid, /, *args: Any, **kwargs: Any) -> None:
    """Fail, with the counterexample, unless `check` proves all three properties."""
    __tracebackhide__ = True
    check(kernel, grid, *args, **kwargs).require()


def check(
    kernel: Any, grid: Grid, /, *args: Any, timeout_ms: float = TIMEOUT_MS, **kwargs: Any
) -> Report:
    """Check `kernel[grid](*args, **kwargs)` at every size that the symbols' environment admits.

    The kernel is parsed and never run. Tensors are `SymTensor`s, `Indices` or PyTorch's own.
    """
    function = live_function(kernel)
    given = named_arguments(function, args, kwargs)
    given = dict(zip(given, without_torch_tensors(tuple(given.values())), strict=True))
    arguments = _Arguments([*given.values(), *(() if callable(grid) else _sequence(grid))])
    converted = {name: arguments.converted(name, value) for name, value in given.items()}

    def sizes(chosen: Mapping[str, Any]) -> list[Poly]:
        meta = {name: arguments.restored(value) for name, value in chosen.items()}
        meta |= {name: value for name, value in given.items() if isinstance(chosen.get(name), View)}
        listed = _sequence(grid(meta) if callable(grid) else grid)
        common_env(*listed, env=arguments.env)
        return [_integer(size, "a grid's size") for size in listed]

    check_timeout(timeout_ms)
    facts, budget = arguments.env._current(), Budget(timeout_ms)
    found = launches(function, converted, sizes, facts, _live_configs(kernel))
    decider = Decider(function, found, facts, budget)
    return report(decider, arguments.env.guards, lambda: Budget(timeout_ms))


class _Arguments:
    def __init__(self, values: Sequence[Any]) -> None:
        parts = []
        for value in values:
            is_promised = isinstance(value, Indices)
            parts += [value.tensor, value.min, value.max] if is_promised else [value]
        envs = [part._env for part in parts if isinstance(part, SymTensor) and part._env]
        if len(set(envs)) > 1:
            raise InvalidError("the tensors belong to different ShapeEnvs; their symbols don't mix")
        self.env = common_env(*parts, env=next(iter(envs), None)) or ShapeEnv()
        self._owners: dict[str, SymTensor] = {}  # the first argument in each storage

    def converted(self, name: str, value: Any) -> Any:
        if isinstance(value, SymTensor):
            value = Indices(value)
        if isinstance(value, Indices):
            return self._view(name, value)
        if isinstance(value, SymInt | SymBool):
            return value._poly if isinstance(value, SymInt) else value._condition
        is_numpy_integer = isinstance(value, Integral) and not isinstance(value, int)
        return from_python(int(value) if is_numpy_integer else value, name)

    def restored(self, value: Any) -> Any:
        """For the grid's lambda."""
        if isinstance(value, Poly):
            return sym_int(value, self.env) if value.terms else value.constant
        return sym_bool(value, self.env) if isinstance(value, Relation | Junction) else value

    def _view(self, name: str, given: Indices) -> View:
        (tensor,) = without_torch_tensors((given.tensor,))
        if not isinstance(tensor, SymTensor):
            raise InvalidError(f"`{name}`: Indices takes a tensor, not {type(tensor).__name__}")
        dtype, geometry = dtype_named(tensor._dtype), tensor._geometry
        low, high = (e if e is None else _integer(e, "an end") for e in (given.min, given.max))
        order = given.unique, given.sorted
        if (low or high or any(order)) and not (dtype and dtype.kind):
            raise InvalidError(f"`{name}`: Indices takes integers, not {tensor._dtype}")
        sizes, strides = tuple(geometry.sizes), tuple(geometry.strides)
        storage = self._storage(name, tensor)
        return View(sizes, strides, geometry.offset, storage, dtype, low, high, *order)

    def _storage(self, name: str, tensor: SymTensor) -> object:
        for other, known in self._owners.items():
            same = known._storage._is(tensor._storage)
            if same is FALSE or self.env._holds(~same):
                continue
            both = f"`{other}` and `{name}` share memory"
            if not self.env._holds(same):
                raise UndecidedError(f"{both} at some sizes only; assume one case or the other")
            if known.element_size() != tensor.element_size():
                raise UnsupportedError(f"{both}, but their elements differ in size")
            return known._storage
        return self._owners.setdefault(name, tensor)._storage


def _live_configs(kernel: Any) -> list[dict[str, Any]] | None:
    """Those that an autotuner holds, however they were built."""
    while not hasattr(kernel, "configs"):
        if (kernel := getattr(kernel, "fn", None)) is None:
            return None
    return [{n: from_python(v, n) for n, v in config.kwargs.items()} for config in kernel.configs]


def _sequence(grid: Any) -> Sequence[Any]:
    if not isinstance(grid, tuple | list):
        raise InvalidError(f"a grid is a tuple, or a function that gives one, not {grid!r:.60}")
    return grid


def _integer(value: Any, role: str) -> Poly:
    try:
        return poly_of(value)
    except TypeError:
        raise InvalidError(f"{role} must be an integer, not {type(value).__name__}") from None
