"""The launches of a live kernel. Its real heuristics, pruning and grid run on symbolic values."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from threading import RLock
from types import FunctionType, SimpleNamespace
from typing import Any

from symshape_solver.budget import Budget
from symshape_solver.conditions import Condition, Relation, conjuncts
from symshape_solver.poly import Poly

from ...errors import InvalidError, SymshapeError, UnsupportedError
from ...symbolic.values import SymBool, SymInt, common_env, poly_of, sym_int
from ...syntax.printer import show
from ..semantics import constexprs
from ..semantics.cases import VERSIONS, Case, in_each_case
from ..semantics.live import JITTED, class_in_triton, from_python, live_function
from ..semantics.values import Text
from .arguments import Arguments, integer
from .launches import HOOKS, PRUNED, Kernel, Launch, Pending, distinct, parameter

_patching = RLock()


def next_power_of_2(n: SymInt | int) -> SymInt | int:
    """As Triton's, which can't take a `SymInt`. Each value that it can have is checked."""
    power = constexprs.next_power_of_2(poly_of(n))
    return sym_int(power, common_env(n)) if power.terms else power.constant


def _runs_as(wrapper: object, name: str) -> bool:
    """Whether it launches as Triton's class of that name does, even if it is of a subclass."""
    run = inspect.getattr_static(wrapper, "run", None)
    is_own = getattr(run, "__module__", "") == "triton.runtime.autotuner"
    return is_own and getattr(run, "__qualname__", "") == f"{name}.run"


class LiveKernel:
    """`wrappers` has its autotuners and heuristics, outermost first."""

    def __init__(self, outermost: Any) -> None:
        self.wrappers, self.given, jitted = [], list[str](), outermost
        while _runs_as(jitted, "Autotuner") or _runs_as(jitted, "Heuristics"):
            self.wrappers.append(jitted)
            jitted = jitted.fn
        if class_in_triton(jitted) not in JITTED and not isinstance(jitted, FunctionType):
            if hasattr(jitted, "fn"):
                cause = f"{type(jitted).__name__} is not understood, and it may change the launch"
                raise UnsupportedError(f"{cause}; pass the kernel that it wraps")
            raise InvalidError(f"expected a `@triton.jit` function, not {type(jitted).__name__}")
        function = live_function(jitted, is_jitted=True)
        if function.node.args.vararg or function.node.args.kwarg:
            raise UnsupportedError("a kernel's parameters cannot have a `*`")
        options = getattr(jitted, "kwargs", None) or vars(jitted)
        fixed = set(options.get("do_not_specialize") or ())
        self.declared = inspect.signature(getattr(jitted, "fn", jitted)).parameters
        parameters = (
            parameter(name, _annotation(each), specialises=not {at, name} & fixed)
            for at, (name, each) in enumerate(self.declared.items())
        )
        if getattr(jitted, "pre_run_hooks", None):
            self.given.append(HOOKS)
        versions = VERSIONS
        if not isinstance(jitted, FunctionType):
            installed = sys.modules["triton"].__version__
            versions = tuple(v for v in VERSIONS if installed.startswith(f"{v[0]}.{v[1]}."))
            if not versions:
                self.given.append(f"Triton {installed} compiles the kernel as 3.7, 3.8 or 3.9 does")
        self.kernel = Kernel(function, tuple(parameters), versions or VERSIONS)


def _annotation(declared: inspect.Parameter) -> Any:
    annotation = declared.annotation
    if annotation is declared.empty:
        return None
    if class_in_triton(annotation) or isinstance(annotation, str):
        return from_python(annotation, declared.name)
    return Text(annotation.__name__ if isinstance(annotation, type) else str(annotation))


class Launcher:
    """Follows `kernel[grid](*positional, **named)` through the wrappers, in each case."""

    def __init__(
        self, live: LiveKernel, grid: Any, positional: Sequence[Any], named: Mapping[str, Any]
    ) -> None:
        self.live, self.kernel, self.grid = live, live.kernel, grid
        given = self.kernel.by_name(positional, named)
        self.kernel.check_names(given)
        self.arguments = Arguments(given, () if callable(grid) else _sequence(grid))
        self.positional = self.kernel.names[: len(positional)]
        self.skipped: list[str] = []

    def launches(self, budget: Budget) -> list[Launch]:
        self.budget = budget
        whole = Case(self.arguments.env._current(), self.kernel.versions)
        with _symbolic_powers():
            found = list(
                self._through(Pending(whole, self.arguments.host, given=tuple(self.live.given)))
            )
        return distinct(replace(each, given=(*each.given, *self.skipped)) for each in found)

    def _through(self, launch: Pending, at: int = 0) -> Iterator[Launch]:
        wrappers = self.live.wrappers
        if at == len(wrappers):
            yield from self._explored("the grid", launch, self._completed)
        elif _runs_as(wrappers[at], "Heuristics"):
            for result in self._explored(
                "a heuristic", launch, partial(self._guided, wrappers[at])
            ):
                yield from self._through(result, at + 1)
        else:
            for result in self._tuned(wrappers[at], launch):
                yield from self._through(result, at + 1)

    def _explored(
        self, what: str, launch: Pending, work: Callable[[Pending], Any]
    ) -> Iterator[Any]:
        """Run the user's code once for each way that its branches can go."""

        def attempt(case: Case) -> list[Any]:
            try:
                with self.arguments.env._choosing(partial(case.decide, budget=self.budget)):
                    return [work(replace(launch, case=case))]
            except SymshapeError:
                raise
            except Exception as error:
                if isinstance(error, ZeroDivisionError) and case.choices:  # so nothing is launched
                    self.skipped.append(show(~case.condition))
                    return []
                cause = f"{what} cannot run on symbolic values: {type(error).__name__}: {error}"
                raise UnsupportedError(cause) from error

        return (result for results in in_each_case(launch.case, attempt) for result in results)

    def _split(self, launch: Pending) -> tuple[dict[str, Any], dict[str, Any]]:
        named = dict(launch.arguments)
        return {name: named.pop(name) for name in self.positional}, named

    def _guided(self, heuristics: Any, launch: Pending) -> Pending:
        positional, named = self._split(launch)
        stand_in = copy(heuristics)
        stand_in.fn = SimpleNamespace(run=lambda *_, **passed: passed)
        return replace(launch, arguments=positional | stand_in.run(*positional.values(), **named))

    def _tuned(self, autotuner: Any, launch: Pending) -> Iterator[Pending]:
        """Any configuration that survives the pruning may turn out to be the fastest."""
        choices = [(config, launch) for config in autotuner.configs]
        if len(choices) > 1:
            launch = replace(launch, is_tuned=True)
            try:
                choices = self._pruned(autotuner, launch)
            except SymshapeError:
                choices = [(c, replace(launch, uncertainty=PRUNED)) for c in autotuner.configs]
        for config, each in choices:
            has_hook = bool(config.pre_hook or autotuner.user_defined_pre_hook)
            yield each.tuned_by(config.all_kwargs(), self.arguments.host, has_hook)

    def _pruned(self, autotuner: Any, launch: Pending) -> list[tuple[Any, Pending]]:
        """The autotuner remembers its choice by its key, so it reuses that at other sizes."""

        def surviving(each: Pending) -> tuple[Case, list[Any]]:
            stand_in = copy(autotuner)
            stand_in.configs = [_copied(config) for config in autotuner.configs]
            stand_in.perf_model = None  # that is one more guess at which is the fastest
            stand_in.nargs, named = self._split(each)
            return each.case, stand_in.prune_configs(named)

        keys = [launch.arguments.get(name) for name in autotuner.keys]
        choices = []
        for case, configs in self._explored("the pruning", launch, surviving):
            reach = launch.case
            for choice in case.choices[len(reach.choices) :]:
                for part in conjuncts(choice):
                    reach = reach.where(part) if _is_fixed_by(part, keys) else reach
            choices += [(config, replace(launch, case=reach)) for config in configs]
        return choices

    def _completed(self, launch: Pending) -> Launch:
        self.kernel.check_complete(launch.arguments)
        declared = self.live.declared
        bound = {name: launch.arguments.get(name, each.default) for name, each in declared.items()}
        listed = _sequence(self.grid(bound) if callable(self.grid) else self.grid)
        common_env(*listed, env=self.arguments.env)
        tuned = {name: self.arguments.value(name, value) for name, value in launch.tuned.items()}
        return replace(launch, tuned=tuned).launch(
            {name: self.arguments.value(name, value) for name, value in bound.items()},
            (integer(size, "a grid's size") for size in listed),
            (name for name, value in bound.items() if class_in_triton(value) == "constexpr"),
        )


def _copied(config: Any) -> Any:
    """Pruning may edit the configurations that it is given."""
    duplicate = copy(config)
    duplicate.kwargs = dict(config.kwargs)
    return duplicate


def _is_fixed_by(condition: Condition, keys: Sequence[Any]) -> bool:
    """Whether two launches that agree on the keys evidently agree on the condition."""
    if any(isinstance(key, SymBool) and key._condition in (condition, ~condition) for key in keys):
        return True
    numbers = [Poly(key._poly.terms, 0) for key in keys if isinstance(key, SymInt)]
    if isinstance(condition, Relation):
        tested = Poly(condition.poly.terms, 0)
        if tested in numbers or -tested in numbers:
            return True
    return condition.symbols <= {number.lone_atom for number in numbers}


@contextmanager
def _symbolic_powers() -> Iterator[None]:
    """Triton's own `next_power_of_2` works on bits, which a symbol does not have."""
    function = getattr(sys.modules.get("triton"), "next_power_of_2", None)
    with _patching:
        own = getattr(function, "fn", None)
        if function is None or own is None:
            yield
            return
        function.fn = lambda n: next_power_of_2(n) if isinstance(n, SymInt) else own(n)
        try:
            yield
        finally:
            function.fn = own


def _sequence(grid: Any) -> Sequence[Any]:
    if not isinstance(grid, tuple | list):
        raise InvalidError(f"a grid is a tuple, or a function that gives one, not {grid!r:.60}")
    return grid
