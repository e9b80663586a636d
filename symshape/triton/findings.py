"""What checking a launch gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, get_args

from ..analysis.findings import Judgement, Outcome, worst
from ..errors import InvalidError
from ..guards.guard_set import GuardSet
from ..ir.expr import Position
from ..symbolic.notebook import table_html
from ..symbolic.results import show_point

Property = Literal["in_bounds", "race_free", "no_overflow"]
PROPERTIES: tuple[Property, ...] = get_args(Property)


@dataclass(frozen=True)
class Counterexample:
    """One lane at fault, or two that collide. Each tuple has an entry for each of them.

    `offset` is in elements from `pointer`. An overflow has neither, but the `value` that does not
    fit. `config` has the constexprs that `autotune` chose, and `contents` the loaded integers that
    matter, by pointer and offset.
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
    _verbs: tuple[str, ...] = field(repr=False)

    def __str__(self) -> str:
        first, *second = map(self._actor, range(len(self.programs)))
        element = f"{self.pointer}[{self.offset}]"
        if self.pointer is None:
            fault = f"{first} computes {self.value}, which does not fit in int32"
        elif second:
            fault = f"{first} {self._verbs[0]} {element}, and {second[0]} {self._verbs[1]} it"
        else:
            fault = f"{first} {self._verbs[0]} {element}, which is not in the tensor"
        setting = show_point({**self.at, **self.config})
        given = [f"{p}[{i}] = {v}" for p, held in self.contents.items() for i, v in held.items()]
        return (
            f"at {setting}, " * bool(setting) + fault + f", given {', '.join(given)}" * bool(given)
        )

    def _actor(self, which: int) -> str:
        lane, loops = self.lanes[which], show_point(self.iterations[which])
        details = [f"lane {_listed(lane)}"] * bool(lane) + [loops] * bool(loops)
        details.append(f"line {self.positions[which].line}")
        return f"program {_listed(self.programs[which])} ({', '.join(details)})"


def _listed(values: tuple[int, ...]) -> str:
    return str(values[0] if len(values) == 1 else list(values))


@dataclass(frozen=True)
class Finding(Judgement):
    """Whether the launch has one property at every admissible size."""

    verdict: Outcome
    counterexample: Counterexample | None = None
    reason: str | None = None
    _repair: Callable[[], GuardSet | None] = field(default=lambda: None, repr=False, compare=False)


@dataclass(frozen=True)
class Report:
    kernel: str
    in_bounds: Finding
    race_free: Finding
    no_overflow: Finding

    @property
    def verdict(self) -> Outcome:
        return worst(finding.verdict for finding in self._findings.values())

    @property
    def _findings(self) -> dict[Property, Finding]:
        return {name: getattr(self, name) for name in PROPERTIES}

    def require(self, *checks: Property) -> None:
        """Raise `AssertionError` unless these checks, or else all three, are proved."""
        __tracebackhide__ = True  # pytest then shows the caller's line
        if wrong := [name for name in checks if name not in PROPERTIES]:
            raise InvalidError(f"`{wrong[0]}` is not a check; they are {', '.join(PROPERTIES)}")
        lines = []
        for name in checks or PROPERTIES:
            finding = self._findings[name]
            if finding.verdict != "proved":
                example = finding.counterexample
                place = f"{example.positions[0]}: " if example else ""
                lines.append(f"{place}{name}: {finding}")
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


def conjunction(guards: GuardSet) -> str:
    texts = [guard.condition for guard in guards]
    return " and ".join(f"({text})" if " or " in text and texts[1:] else text for text in texts)
