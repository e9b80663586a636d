"""The launches of a live kernel. Its real heuristics, pruning and grid run on symbolic values."""

import ast
import inspect
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from threading import RLock
from types import FunctionType, SimpleNamespace
from typing import Any

from symshape_solver import Budget, Facts, compare, conjuncts

from ...errors import InvalidError, SymshapeError, UnsupportedError
from ...symbolic.functions import next_power_of_2
from ...symbolic.values import SymInt, common_env
from ...syntax.printer import show
from ...tensor.tensor import SymTensor
from ..semantics.cases import VERSIONS, Case, in_each_case
from ..semantics.live import JITTED, class_in_triton, from_python, live_function, readings_of
from ..semantics.values import HostTensor, Integer, Text, leaves
from .arguments import Arguments
from .handing_on import hands_on, hands_on_tuned
from .hooks import NOT_UNDERSTOOD, Hooks, read_hooks
from .indices import Indices, integer
from .launches import JitKernel, Launch, PendingLaunch, distinct, parameter
from .stand_ins import refuse_type_tests
from .tuning import ONLY_DROPS, Tuning, only_drops

_patching = RLock()


def _runs_as(wrapper: object, name: str) -> bool:
    """Return whether it launches as Triton's class of that name does, as a subclass may."""
    run = inspect.getattr_static(wrapper, "run", None)
    is_own = getattr(run, "__module__", "") == "triton.runtime.autotuner"
    return is_own and getattr(run, "__qualname__", "") == f"{name}.run"


def _defers_to_autotuner(wrapper: object) -> bool:
    """Return whether it overrides the autotuner's `run`, but hands the same arguments on to it."""
    runs = [vars(kind)["run"] for kind in type(wrapper).__mro__ if "run" in vars(kind)]
    if len(runs) < 2 or not _runs_as(SimpleNamespace(run=runs[1]), "Autotuner"):
        return False
    try:
        node = live_function(runs[0], is_jitted=False).node
    except SymshapeError:
        return False
    if not isinstance(node.body, list) or ast.unparse(node.args) != "self, *args, **kwargs":
        return False
    *before, last = node.body
    for part in (part for statement in before for part in ast.walk(statement)):
        match part:
            case ast.Return() | ast.Attribute(attr="run" | "fn" | "configs"):
                return False
            case ast.Name("args" | "kwargs", ast.Store() | ast.Del()):
                return False
            case ast.Attribute(ast.Name("kwargs")) | ast.Subscript(ast.Name("args" | "kwargs")):
                return False
    return ast.unparse(last) == "return super().run(*args, **kwargs)"


class AnyFloat:
    """This float's value is not known, so it can be an argument, but not a constexpr."""


class LiveKernel:
    """`wrappers` has its autotuners and heuristics, outermost first."""

    def __init__(self, outermost: Any) -> None:
        self.wrappers, self.given, jitted = [], list[str](), outermost
        while True:
            if hands_on(jitted):
                own = f"`{type(jitted).__name__}.run`"
                self.given.append(f"{own} changes no launch, even one that it has cached")
                jitted = jitted.fn
                continue
            if _defers_to_autotuner(jitted) or hands_on_tuned(jitted):
                own = f"`{type(jitted).__name__}.run`"
                self.given.append(f"{own} changes no argument, and adds no configuration")
            elif not (_runs_as(jitted, "Autotuner") or _runs_as(jitted, "Heuristics")):
                break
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
        self.hooks = _read(getattr(jitted, "pre_run_hooks", ()))
        if self.hooks.zeroed:  # these hooks get the arguments themselves, and no table of them
            self.hooks = NOT_UNDERSTOOD
        versions = VERSIONS
        if not isinstance(jitted, FunctionType):
            installed = sys.modules["triton"].__version__
            versions = tuple(v for v in VERSIONS if installed.startswith(f"{v[0]}.{v[1]}."))
            if not versions:
                self.given.append(f"Triton {installed} compiles the kernel as 3.7, 3.8 or 3.9 does")
        self.kernel = JitKernel(function, tuple(parameters), versions or VERSIONS)


def _read(hooks: Iterable[Any]) -> Hooks:
    return read_hooks(reading for hook in hooks for reading in readings_of(hook))


def _users_hooks(autotuner: Any) -> list[Any]:
    """One that was assigned after the autotuner was made does not set `user_defined_pre_hook`."""
    hooks = autotuner.pre_hook, autotuner.post_hook
    return [h for h in hooks if getattr(h, "__module__", "") != "triton.runtime.autotuner"]


def _annotation(declared: inspect.Parameter) -> Any:
    annotation = declared.annotation
    if annotation is declared.empty:
        return None
    if class_in_triton(annotation) or isinstance(annotation, str):
        return from_python(annotation, declared.name)
    return Text(annotation.__name__ if isinstance(annotation, type) else str(annotation))


class Launcher:
    """It follows `kernel[grid](*positional, **named)` through the wrappers, in each case."""

    def __init__(
        self,
        live: LiveKernel,
        grid: Any,
        positional: Sequence[Any],
        named: Mapping[str, Any],
        imitated: Mapping[int, SymTensor] | None = None,
    ) -> None:
        self.live, self.kernel, self.grid = live, live.kernel, grid
        given = self.kernel.by_name(positional, named)
        self.kernel.check_names(given)
        self.arguments = Arguments(given, () if callable(grid) else _sequence(grid), imitated)
        self.positional = self.kernel.names[: len(positional)]
        self.skipped: list[str] = []
        self.promised = {name: each for name, each in given.items() if isinstance(each, Indices)}

    def launches(self, budget: Budget, facts: Facts | None = None) -> list[Launch]:
        self.budget = budget
        whole = Case(facts or self.arguments.env._current(), self.kernel.versions)
        given, hooks = tuple(self.live.given), self.live.hooks
        first = PendingLaunch(whole, self.arguments.host, given=given, hooks=hooks)
        with symbolic_powers():
            found = list(self._through(first))
        return distinct(replace(each, given=(*each.given, *self.skipped)) for each in found)

    def _through(self, launch: PendingLaunch, at: int = 0) -> Iterator[Launch]:
        wrappers = self.live.wrappers
        if at == len(wrappers):
            yield from self._explored("the grid", launch, self._completed)
            return
        if _runs_as(wrappers[at], "Heuristics"):
            results = self._explored(
                "a heuristic", launch, partial(self._with_heuristics, wrappers[at])
            )
        else:
            results = self._tuned(wrappers[at], launch)
        for result in results:
            yield from self._through(result, at + 1)

    def _explored(
        self, what: str, launch: PendingLaunch, work: Callable[[PendingLaunch], Any]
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

    def _split(self, launch: PendingLaunch) -> tuple[dict[str, Any], dict[str, Any]]:
        named = dict(launch.arguments)
        return {name: named.pop(name) for name in self.positional}, named

    def _with_heuristics(self, heuristics: Any, launch: PendingLaunch) -> PendingLaunch:
        positional, named = self._split(launch)
        for rule in heuristics.values.values():
            refuse_type_tests(rule)
        stand_in = copy(heuristics)
        stand_in.fn = SimpleNamespace(run=lambda *_, **passed: passed)
        return launch.overwritten(positional | stand_in.run(*positional.values(), **named))

    def _tuned(self, autotuner: Any, launch: PendingLaunch) -> Iterator[PendingLaunch]:
        """Any configuration that survives the pruning may turn out to be the fastest."""
        choices = [(config, launch) for config in autotuner.configs]
        shared, trials = _users_hooks(autotuner), Hooks()
        if len(choices) > 1:
            reset = frozenset(autotuner.reset_to_zero)
            self._refuse_broken_promises(reset, launch)
            # A hook of the user's takes the place of the one that resets and restores.
            undone = frozenset() if shared else reset.union(autotuner.restore_value)
            trials = Hooks(reset=reset, undone=(undone,))
            keys = (
                self.arguments.value(name, launch.arguments.get(name)) for name in autotuner.keys
            )
            tuning = Tuning(tuple(key.value for key in keys if isinstance(key, Integer)))
            try:
                choices = self._pruned(autotuner, launch, tuning)
            except SymshapeError:
                may_change = not _only_drops(autotuner.early_config_prune)
                tuning = replace(tuning, may_be_pruned=True, may_change=may_change)
                launch = replace(launch, tuning=tuning, given=(*launch.given, ONLY_DROPS))
                choices = [(config, launch) for config in autotuner.configs]
        own = {id(config.pre_hook): config.pre_hook for config, _ in choices}
        hooks = {key: _read([hook, *shared]) | trials for key, hook in own.items()}
        for config, each in choices:
            if getattr(config, "ir_override", None):
                raise UnsupportedError("a configuration's `ir_override` replaces the kernel's code")
            yield each.tuned_by(
                config.all_kwargs(), self.arguments.host, hooks[id(config.pre_hook)]
            )

    def _refuse_broken_promises(self, reset: Container[str], launch: PendingLaunch) -> None:
        """Go by the storage, since a promised tensor may be passed twice, or in part."""
        for zeroed in (name for name in launch.arguments if name in reset):
            tensor = self.arguments.value(zeroed, launch.arguments[zeroed])
            for name, promise in self.promised.items():
                own = self.arguments.value(name, promise.tensor)
                if not (isinstance(tensor, HostTensor) and isinstance(own, HostTensor)):
                    continue
                if tensor.view.storage is not own.view.storage:
                    continue
                keeps_order = not promise.sorted or (tensor is own and own.view.is_whole)
                if not (keeps_order and self._holds_of_zeros(promise)):
                    cause = f"the autotuner zeroes `{name}`, which may break what is promised of it"
                    raise UnsupportedError(cause)

    def _holds_of_zeros(self, promise: Indices) -> bool:
        """Another tensor's relation may speak of this one."""
        is_related = any(each._relations for each in self.promised.values())
        if promise.unique or promise.unique_rows or is_related:
            return False
        return all(
            self.arguments.env._holds(compare(integer(end, "an end"), "<=" if is_low else ">=", 0))
            for ends, is_low in ((promise.min, True), (promise.max, False))
            for end in (ends if isinstance(ends, tuple | list) else (ends,))
            if end is not None
        )

    def _pruned(
        self, autotuner: Any, launch: PendingLaunch, tuning: Tuning
    ) -> list[tuple[Any, PendingLaunch]]:
        def surviving(each: PendingLaunch) -> tuple[Case, list[Any], bool]:
            stand_in = copy(autotuner)
            copies = [_copied(config) for config in autotuner.configs]
            stand_in.configs = list(copies)
            stand_in.perf_model = None  # that is one more guess at which is the fastest
            stand_in.nargs, named = self._split(each)
            configs = list(stand_in.prune_configs(named))
            # Triton would keep an edit for later launches.
            is_edited = any(map(_differ, copies, autotuner.configs))
            return each.case, configs, is_edited or len(stand_in.configs) != len(copies)

        refuse_type_tests(autotuner.early_config_prune)
        choices = []
        for case, configs, is_edited in self._explored("the pruning", launch, surviving):
            reach = launch.case
            for choice in case.choices[len(reach.choices) :]:
                for part in conjuncts(choice):
                    reach = reach.where(part) if tuning.fixes(part) else reach
            for config in configs:
                values = leaves(
                    *(self.arguments.value(*item) for item in config.all_kwargs().items())
                )
                is_fixed = all(tuning.fixes(v.value) for v in values if isinstance(v, Integer))
                own = replace(tuning, may_change=is_edited or not is_fixed)
                choices.append((config, replace(launch, case=reach, tuning=own)))
        return choices

    def _completed(self, launch: PendingLaunch) -> Launch:
        self.kernel.check_complete(launch.arguments)
        refuse_type_tests(self.grid)
        declared = self.live.declared
        bound = {name: launch.arguments.get(name, each.default) for name, each in declared.items()}
        listed = _sequence(self.grid(bound) if callable(self.grid) else self.grid)
        common_env(*listed, env=self.arguments.env)
        for each in self.kernel.parameters:
            if isinstance(bound[each.name], AnyFloat):
                if each.is_constexpr:
                    raise UnsupportedError(f"the constexpr `{each.name}` is a float that varies")
                bound[each.name] = 0.5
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


def _differ(a: Any, b: Any) -> bool:
    mine, theirs = a.all_kwargs(), b.all_kwargs()
    return mine.keys() != theirs.keys() or any(mine[name] is not theirs[name] for name in mine)


def _only_drops(pruner: Any) -> bool:
    try:
        return only_drops(live_function(pruner, is_jitted=False).node)
    except SymshapeError:
        return False


@contextmanager
def symbolic_powers() -> Iterator[None]:
    """Triton's own `next_power_of_2` smears bits, in a form of which little can be proved."""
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
