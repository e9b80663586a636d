"""These are the results of checking a launch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

from ..analysis.safety.findings import Findings
from ..errors import InvalidError
from ..guards.guard_set import conjunction
from ..ir.expr import Position
from ..symbolic.notebook import table_html
from ..symbolic.results import Repairable, show_point
from .semantics.records import PROPERTIES, Property

# Addresses are judged in unbounded integers, and in a kernel that keeps its word to the compiler.
RESTS_ON: dict[Property, tuple[Property, ...]] = {
    "in_bounds": ("no_overflow", "well_formed"),
    "race_free": ("no_overflow", "well_formed"),
    "lane_race_free": ("no_overflow", "well_formed"),
    "no_overflow": ("well_formed",),
    "well_formed": ("no_overflow",),
}


@dataclass(frozen=True)
class Counterexample:
    """It shows one lane at fault, or two that collide. Each tuple has an entry for each of them.

    `offset` is in elements from `pointer`. An overflow has neither, but the `value` that does not
    fit. `config` has the constexprs that `autotune` chose, and `contents` the loaded integers that
    matter, by pointer and offset. `triton` is a version, if the fault is not that of every one. A
    fault that stops the launch has a position, but no program.
    """

    at: dict[str, int]
    programs: tuple[tuple[int, ...], ...]
    lanes: tuple[tuple[int, ...], ...]
    iterations: tuple[dict[str, int], ...]
    positions: tuple[Position, ...]
    pointer: str | None
    offset: int | None
    value: int | None
    config: Mapping[str, Any]
    contents: dict[str, dict[int, int]]
    triton: str | None
    _actions: tuple[str, ...] = field(repr=False)
    undefined: dict[int, int] = field(default_factory=dict)  # what dead lanes load, by line

    def __str__(self) -> str:
        actions = [f"{self._actor(at)} {self._actions[at]}" for at in range(len(self.programs))]
        parts = [", and ".join(actions or self._actions)]
        if setting := show_point({**self.at, **self.config}):
            parts.insert(0, f"at {setting}")
        if self.triton:
            parts.insert(0, f"under Triton {self.triton}")
        given = [f"{p}[{i}] = {v}" for p, held in self.contents.items() for i, v in held.items()]
        given += (
            f"the masked-off lanes at line {line}, which have no `other`, hold {value}"
            for line, value in self.undefined.items()
        )
        return ", ".join([*parts, f"given {', '.join(given)}"] if given else parts)

    def _actor(self, which: int) -> str:
        lane, line = self.lanes[which], self.positions[which].line
        details = f"lane {_listed(lane)}" if lane else "", show_point(self.iterations[which])
        place = ", ".join((*filter(None, details), f"line {line}"))
        return f"program {_listed(self.programs[which])} ({place})"


def _listed(values: tuple[int, ...]) -> str:
    return str(values[0] if len(values) == 1 else list(values))


@dataclass(frozen=True, kw_only=True, repr=False)
class Finding(Repairable[Counterexample]):
    """It tells whether the launch has one property at every admissible size."""

    _promise: Callable[[], str | None] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def promise(self) -> str | None:
        """With these promises about loaded integers, the check is proved. It is found on demand."""
        return None if self._promise is None else self._promise()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"promise": self.promise, "_promise": None}


@dataclass(frozen=True)
class Report(Findings):
    kernel: str
    in_bounds: Finding
    race_free: Finding
    lane_race_free: Finding
    no_overflow: Finding
    well_formed: Finding

    @property
    def _counted(self) -> list[Finding]:
        return list(self._findings.values())

    @property
    def _findings(self) -> dict[Property, Finding]:
        return {name: getattr(self, name) for name in PROPERTIES}

    def require(self, *checks: Property) -> None:
        """Raise `AssertionError` unless these checks, and those that they rest on, are proved.

        With none named, it requires them all.
        """
        __tracebackhide__ = True  # pytest then shows the caller's line
        if wrong := [name for name in checks if name not in PROPERTIES]:
            raise InvalidError(f"`{wrong[0]}` is not a check; they are {', '.join(PROPERTIES)}")
        lines = []
        needed = {*checks, *(other for name in checks for other in RESTS_ON[name])}
        for name in (name for name in PROPERTIES if name in needed or not checks):
            finding = self._findings[name]
            if finding.verdict != "proved":
                example = finding.counterexample
                place = f"{example.positions[0]}: " if example else ""
                lines.append(f"{place}{name}: {finding}")
                if finding.promise:
                    lines.append(f"  it is proved if {finding.promise}")
                if finding.repair:
                    lines.append(f"  it is proved if {conjunction(finding.repair)}")
        if lines:
            raise AssertionError("\n".join((f"`{self.kernel}` is not proved safe", *lines)))

    def __bool__(self) -> NoReturn:
        raise TypeError("a Report is not a bool; call `.require()` or compare its `.verdict`")

    def __str__(self) -> str:
        return "\n".join(f"{name}: {finding}" for name, finding in self._findings.items())

    def _repr_html_(self) -> str:
        return table_html(list(self._findings.items()))
