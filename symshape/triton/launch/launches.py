"""A kernel's signature, and one launch of it with every argument given."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, TypeVar

from symshape_solver import TRUE, Condition, Poly

from ...errors import InvalidError, LimitError
from ..semantics.cases import VERSIONS, Case, Version
from ..semantics.dtypes import element_named
from ..semantics.operations import canonical
from ..semantics.values import (
    Function,
    HostDescriptor,
    HostTensor,
    Items,
    Named,
    Text,
    Type,
    Value,
    leaves,
)
from ..semantics.views import ArgumentView
from .hooks import NOT_UNDERSTOOD, Hooks
from .tuning import Tuning

MAX_CONFIGS = 1000
LAUNCH_OPTIONS = (
    "debug enable_fp_fusion launch_cooperative_grid launch_pdl maxnreg"
    " num_ctas num_stages num_warps"
).split()

Argument = TypeVar("Argument")


@dataclass(frozen=True)
class Parameter:
    """An integer of 1 becomes a constexpr, if the parameter `specialises` and states no type."""

    name: str
    is_constexpr: bool
    stated: Type | None
    specialises: bool


def parameter(name: str, annotation: Value | None, *, specialises: bool) -> Parameter:
    """Triton goes by the text of an annotation, and ignores one that it does not know."""
    match annotation:
        case Type():
            return Parameter(name, False, annotation, specialises)
        case Named(path):
            text = canonical(path).rpartition(".")[2]
        case Text(text):
            text = text.strip()
        case _:
            text = ""
    is_pointer = text.startswith("*") or text.endswith("*")
    spelled = text.removeprefix("const ").strip("* ").removeprefix("tl.").replace("_t", "")
    element = element_named({"int": "int32", "float": "float32"}.get(spelled, spelled))
    stated = None if element is None else Type(element, is_pointer)
    return Parameter(name, "constexpr" in text, stated, specialises)


@dataclass(frozen=True)
class JitKernel:
    function: Function
    parameters: tuple[Parameter, ...]
    versions: tuple[Version, ...] = VERSIONS

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def names(self) -> list[str]:
        return self.function.names

    @property
    def signature(self) -> str:
        return f"`{self.name}` takes ({', '.join(self.names)})"

    def by_name(
        self, given: Sequence[Argument], named: Mapping[str, Argument]
    ) -> dict[str, Argument]:
        if len(given) > len(self.names):
            raise InvalidError(f"{len(given)} arguments are given, but {self.signature}")
        if twice := [name for name in self.names[: len(given)] if name in named]:
            raise InvalidError(f"`{twice[0]}` is given twice; {self.signature}")
        return {**dict(zip(self.names, given, strict=False)), **named}

    def check_names(self, given: Iterable[str]) -> None:
        for name in given:
            if name not in self.names and name not in LAUNCH_OPTIONS:
                close = "".join(
                    f"did you mean `{c}`? " for c in get_close_matches(name, self.names, 1)
                )
                raise InvalidError(f"`{name[:60]}` is not a parameter; {close}{self.signature}")

    def check_complete(self, given: Iterable[str]) -> None:
        known = {*given, *self.function.defaults}
        if missing := ", ".join(f"`{name}`" for name in self.names if name not in known):
            raise InvalidError(f"no value is given for {missing}; {self.signature}")


@dataclass(frozen=True)
class Launch:
    """This is the launch at the sizes where `case` holds.

    `config` has the arguments that an autotuner chose, and `constexprs` names those that were
    passed as such. It has a `tuning` if an autotuner chooses between it and others.
    """

    arguments: Mapping[str, Value]
    grid: tuple[Poly, ...]
    case: Condition = TRUE
    config: Mapping[str, Value] = field(default_factory=dict)
    constexprs: frozenset[str] = frozenset()
    given: tuple[str, ...] = ()
    tuning: Tuning | None = None
    hooks: Hooks = field(default_factory=Hooks)

    def __post_init__(self) -> None:
        if not 1 <= len(self.grid) <= 3:
            raise InvalidError(f"a grid has 1, 2 or 3 sizes, not {len(self.grid)}")

    @property
    def views(self) -> dict[str, ArgumentView]:
        return {name: view for item in self.arguments.items() for name, view in _views(*item)}

    @property
    def has_descriptors(self) -> bool:
        return any(isinstance(each, HostDescriptor) for each in leaves(*self.arguments.values()))

    def promised_in(self, written: Collection[str]) -> list[str]:
        """Name the promised tensors that share a storage with one of these arguments."""
        views = self.views if written else {}
        storages = [view.storage for name, view in views.items() if name in written]
        return [n for n, view in views.items() if view.has_promises and view.storage in storages]


@dataclass(frozen=True)
class PendingLaunch:
    """This launch is on its way through a kernel's wrappers. `tuned` has an autotuner's choices."""

    case: Case
    arguments: Mapping[str, Any]
    tuned: Mapping[str, Any] = field(default_factory=dict)
    given: tuple[str, ...] = ()
    tuning: Tuning | None = None
    hooks: Hooks = field(default_factory=Hooks)

    def tuned_by(
        self, config: Mapping[str, Any], fixed: Container[str], hooks: Hooks
    ) -> PendingLaunch:
        """An argument that the user has `fixed` takes the place of the autotuner's choices."""
        own = {name: value for name, value in config.items() if name not in fixed}
        arguments, tuned = {**self.arguments, **own}, {**self.tuned, **own}
        return replace(self, arguments=arguments, tuned=tuned, hooks=self.hooks | hooks)

    def overwritten(self, arguments: Mapping[str, Any]) -> PendingLaunch:
        """A hook has gone by the names as they were before a heuristic gave these arguments."""
        moved = {name for name, old in self.arguments.items() if arguments.get(name) is not old}
        hooks = self.hooks
        if moved & hooks.written:
            hooks |= NOT_UNDERSTOOD
        undone = tuple(names - moved for names in hooks.undone)
        return replace(self, arguments=arguments, hooks=replace(hooks, undone=undone))

    def launch(
        self, arguments: Mapping[str, Value], grid: Iterable[Poly], constexprs: Iterable[str] = ()
    ) -> Launch:
        config = {name: value for name, value in self.tuned.items() if name in arguments}
        notes = self.given, self.tuning, self.hooks
        return Launch(
            arguments, tuple(grid), self.case.condition, config, frozenset(constexprs), *notes
        )


def _views(name: str, value: Value) -> Iterator[tuple[str, ArgumentView]]:
    if isinstance(value, HostTensor | HostDescriptor):
        yield name, value.view
    elif isinstance(value, Items):
        for at, item in enumerate(value.items):
            yield from _views(f"{name}[{at}]", item)


def distinct(launches: Iterable[Launch]) -> list[Launch]:
    """Configurations that differ only in launch options make one launch."""
    found: dict[object, Launch] = {}
    for launch in launches:
        values = (*launch.arguments.values(), *launch.config.values())
        notes = launch.given, launch.tuning, launch.hooks
        key = *map(_identity, values), launch.grid, launch.case, notes
        found.setdefault(key, launch)
        if len(found) > MAX_CONFIGS:
            raise LimitError(f"the kernel has more than {MAX_CONFIGS:,} configurations")
    return list(found.values())


def _identity(value: Value) -> object:
    if isinstance(value, Items):
        return value.fields, *map(_identity, value.items)
    return type(value), *(id(f) if isinstance(f, dict) else f for f in vars(value).values())
