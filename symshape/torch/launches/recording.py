"""Takes the place of Triton's launcher, and notes each launch with the route that led to it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from threading import Thread
from typing import Any, NoReturn

from symshape_solver import Facts, Poly

from ...errors import ContradictionError, SymshapeError
from ...guards.guard import SourceLine, caller
from ...tensor.memory.storage import Storage
from ...tensor.tensor import SymTensor
from ...triton import Indices
from ...triton.checks.models import Models
from ...triton.launch.hooks import Hooks
from ...triton.launch.launches import JitKernel, Launch
from ...triton.launch.live import Launcher, LiveKernel
from ...triton.semantics.live import class_in_triton
from ...triton.semantics.promises import Placement, Table
from ...triton.semantics.values import Value
from ...triton.semantics.views import ArgumentView
from .handlers import changes_its_surroundings
from .imitations import imitated, is_imitation, pointer_of
from .patching import Patch
from .paths import FOREIGN, Path, Route
from .tensors import Trace, Traced, has_real, mapped
from .watching import described

SAME_TUNING = "an autotuner that prunes reuses no choice from a launch with other arguments"


@dataclass
class Site:
    """These launches are made at this line, on each of the `routes`.

    `facts` has the symbols for data, and the wrapper made the values of the `computed` pointers.
    It holds the `launched` object, so that no other kernel gets its `id`.
    """

    line: SourceLine
    kernel: JitKernel
    launches: list[Launch]
    facts: Facts
    launched: object
    computed: set[str] = field(default_factory=set)
    routes: list[Route] = field(default_factory=list)


class Compiled:
    """It stands for the compiled kernel that a launch returns."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __getattr__(self, _: object) -> NoReturn:
        self._path.abandon("the compiled kernel that a launch returns is not modelled")

    __getitem__ = __getattr__


class Recorder:
    def __init__(self, trace: Trace, sites: dict[object, Site]) -> None:
        self.trace, self.sites = trace, sites
        self.made: list[object] = []
        self._has_set_blocks = False

    def patches(self) -> Iterator[Patch]:
        jit = import_module("triton.runtime.jit")

        def run(*_: Any, **__: Any) -> None:
            self.trace.path.abandon(
                "a kernel is run or warmed up other than by `kernel[grid](...)`"
            )

        def outcome(name: str) -> property:
            cause = f"an autotuner's `{name}` depends on timings, and is not modelled"
            return property(
                lambda _: self.trace.path.abandon(cause),
                lambda tuner, value: vars(tuner).update({name: value}),
            )

        for name in ("best_config", "cache", "configs_timings"):
            yield import_module("triton.runtime.autotuner").Autotuner, name, outcome(name)
        yield jit.KernelInterface, "__getitem__", lambda k, grid: partial(self.launch, k, grid)
        yield jit.JITFunction, "run", run
        yield Thread, "start", lambda _: self.trace.path.abandon("another thread is not followed")

    def launch(self, kernel: Any, grid: Any, /, *args: Any, **kwargs: Any) -> Compiled:
        """A grid may read variables that change later, so it is run at once."""
        path, line = self.trace.path, caller()
        if self.trace.printed:
            path.abandon(f"{self.trace.printed[0].line} makes text of a size")
        path.may_raise("a launch")
        mapped(self._refuse_untraced, (args, kwargs))
        objects = [each for each in (*args, *kwargs.values()) if is_imitation(each)]
        behind = {id(each): imitated(each, path) for each in objects}
        pointers = list(map(pointer_of, objects))
        path.is_launching = True
        try:
            live = LiveKernel(kernel)
            rules = (
                rule for each in live.wrappers for rule in vars(each).get("values", {}).values()
            )
            if any(map(changes_its_surroundings, (grid, *rules))):
                path.abandon(
                    "a grid or a heuristic keeps a value, but it runs for each configuration"
                )
            given = live.kernel.by_name(args, kwargs)
            stood_for = {name: behind[id(v)] for name, v in given.items() if id(v) in behind}
            if any(each.is_constexpr and each.name in stood_for for each in live.kernel.parameters):
                path.abandon("a constexpr is an object that stands for a tensor")
            tensors = dict(_named({**given, **stood_for}))
            for tensor in tensors.values():
                tensor._check_current()
            symbolic = {key: each._tensor for key, each in behind.items()}
            launcher = Launcher(
                live, grid, mapped(_argument, args), mapped(_argument, kwargs), symbolic
            )
            if (env := launcher.arguments.env) is not path.env and env._current().ranges:
                path.abandon(FOREIGN)
            launches = self._after_hooks(launcher.launches(path.budget, self._facts_for(live)))
            site = Site(line, live.kernel, launches, self._without_turns(), kernel)
            if self._note_trials(site, tensors):
                path.is_launching = False
                return self.launch(kernel, grid, *args, **kwargs)
            self._refuse_real_writes(site, given)
            if pointers != list(map(pointer_of, objects)):
                path.abandon("an object that stands for a tensor changes during the launch")
            self._note(site, tensors)
            # Their promises are not passed on, so a fault that needs their values may be false.
            self.sites[self.made[-1]].computed |= stood_for.keys()
        except SymshapeError as error:
            path.abandon(described(error))
        finally:
            path.is_launching = False
        return Compiled(path)

    def _after_hooks(self, launches: list[Launch]) -> list[Launch]:
        """A descriptor keeps the block that the hook of an earlier launch has set."""
        if self._has_set_blocks:
            return [replace(each, hooks=each.hooks | Hooks(set_blocks=True)) for each in launches]
        self._has_set_blocks = any(e.hooks.set_blocks and e.has_descriptors for e in launches)
        return launches

    def _note_trials(self, site: Site, tensors: Mapping[str, Traced]) -> bool:
        """An autotuner runs the kernel many times first. Return whether that ends a promise."""
        has_trials = any(each.hooks.undone for each in site.launches)
        promised = [each for each in tensors.values() if each._promised]
        if not has_trials or not promised:
            return False
        whole = [each for each in promised if each._promised is each._promise]
        written = self._written(site, tensors)
        for name, tensor in tensors.items():
            is_undone = all(each.hooks.undo(name) for each in site.launches)
            if (written is None or name in written) and not is_undone:
                self.trace.writes.update(tensor._allocations)
        is_weakened = any(each._promised is not each._promise for each in whole)
        return is_weakened or not all(each._promised for each in promised)

    def _refuse_real_writes(self, site: Site, arguments: Mapping[str, Any]) -> None:
        """The wrapper would read the values that the tensor had before the launch."""
        if real := {name for name, value in arguments.items() if has_real(value)}:
            written = self._written(site, {})
            if written is None or real & {name.partition("[")[0] for name in written}:
                cause = "a kernel may write to a real tensor that is not an argument"
                self.trace.path.note_gap(f"{site.line}: {cause}")

    def _refuse_untraced(self, value: Any) -> None:
        """Nobody would count the writes to it."""
        if isinstance(value, Indices | SymTensor):
            where = "give it as an argument, or in a tuple, list or dict"
            self.trace.path.abandon(f"a kernel gets a tensor that is not traced; {where}")

    def _without_turns(self) -> Facts:
        path = self.trace.path
        known, env = path.declared.ranges, path.env
        new = {name: span for name, span in env._shared.ranges.items() if name not in known}
        stated = (each._passes for each in env._assumptions if not each._passes.symbols <= {*known})
        return path.declared.declaring(new).assuming(stated) if new else path.declared

    def _facts_for(self, live: LiveKernel) -> Facts:
        """A configuration that survives pruning on another path may be reused on this one."""
        if any(getattr(each, "early_config_prune", None) for each in live.wrappers):
            self.trace.given[SAME_TUNING] = None
            return self._without_turns()
        return self.trace.path.env._current()

    def _note(self, new: Site, tensors: Mapping[str, Traced]) -> None:
        facts = tuple(new.facts.ranges.items()), tuple(new.facts.conditions)
        key = new.line, id(new.launched), new.kernel.name, facts, *map(_identity, new.launches)
        site = self.sites.setdefault(key, new)
        site.routes.append(self.trace.path.route)
        site.computed |= {n for n, each in tensors.items() if each._is_computed or each._version}
        self.made.append(key)
        watched = self.trace.promised
        if any(not watched.isdisjoint(each._allocations) for each in tensors.values()):
            written = self._written(new, tensors)
        else:
            written = {name for name, each in tensors.items() if each._is_computed}
        for name, tensor in tensors.items():
            if written is None or name in written:
                self.trace.writes.update(tensor._allocations)

    def _written(self, site: Site, tensors: Mapping[str, Traced]) -> set[str] | None:
        """Name the pointers that the kernel may write through, or return None if that is any."""
        path, written = self.trace.path, set[str]()
        for launch in site.launches:
            if not launch.hooks.are_understood:
                return None
            written |= launch.hooks.written
            try:
                models = Models(site.kernel, launch, path.env._current(), path.budget)
                read = list(models.general or models.cases) if models.is_possible else []
            except ContradictionError:
                return None
            for record in (model.record for model in read):
                if record.error or any("in_bounds" in each.checks for each in record.omissions):
                    return None
                written |= record.written
            # A heuristic can pass a tensor under another name, so go by the storage too.
            for storage in [view.storage for name, view in launch.views.items() if name in written]:
                assert isinstance(storage, Storage)
                shared = storage._allocations.keys()
                written |= {n for n, each in tensors.items() if shared & {*each._allocations}}
        return written


def _argument(value: Any) -> Any:
    if class_in_triton(value) == "TensorDescriptor":
        value = copy(value)
        value.base = value.base._tensor if type(value.base) is Traced else value.base
    return (value._promised or value._tensor) if type(value) is Traced else value


def _named(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Traced]]:
    for name, value in arguments.items():
        if type(value) is Traced:
            yield name, value
        elif isinstance(value, tuple | list):
            yield from _named({f"{name}[{at}]": item for at, item in enumerate(value)})
        elif type(base := getattr(value, "base", None)) is Traced:
            yield name, base


def _identity(launch: Launch) -> object:
    """Launch options are no part of it, and of storages and tables only who shares them matters."""
    numbers: dict[int, int] = {}

    def of(value: Any) -> object:
        if isinstance(value, Storage | Table):
            if id(value) in numbers:
                return numbers[id(value)]
            numbers[id(value)] = len(numbers)
            return of(list(vars(value).values())) if isinstance(value, Table) else None
        if isinstance(value, Poly):
            return value
        if isinstance(value, tuple | list):
            return type(value), *map(of, value)
        if isinstance(value, Value | ArgumentView | Placement):
            return type(value), *map(of, vars(value).values())
        return id(value) if isinstance(value, dict) else (type(value), value)

    arguments = tuple((name, of(value)) for name, value in launch.arguments.items())
    notes = launch.given, launch.tuning, launch.hooks
    return arguments, launch.grid, launch.case, launch.constexprs, notes
