"""Guards, together with the ranges and assumptions under which they were recorded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import overload

from symshape_solver import (
    DEFAULT_TIMEOUT_MS,
    TRUE,
    Budget,
    Facts,
    Interval,
    Script,
    symbol,
    truth_at,
    within,
)

from ..syntax.declarations import point_of
from .c_source import c_source
from .guard import Guard
from .minimize import minimize
from .python_source import python_source


@dataclass(frozen=True, repr=False)
class GuardSet(Sequence[Guard]):
    """This sequence is immutable. Get one from `ShapeEnv.guards` or `GuardSet.from_json`.

    Every exported check tests the ranges, then the assumptions, then the guards.
    """

    _ranges: Mapping[str, Interval]
    _hints: Mapping[str, int]
    assumptions: tuple[Guard, ...]
    _guards: tuple[Guard, ...]

    @property
    def symbols(self) -> tuple[str, ...]:
        """They are in the order of the exported checks' parameters."""
        return tuple(self._ranges)

    def minimize(self, *, timeout_ms: float = DEFAULT_TIMEOUT_MS) -> GuardSet:
        """Accept the same points, with no guard that the rest is proved to imply."""
        facts = Facts(self._ranges, self._hints).assuming(a._passes for a in self.assumptions)
        return replace(self, _guards=tuple(minimize(facts, self._guards, Budget(timeout_ms))[0]))

    def failed_guard(self, values: Mapping[str, int]) -> Guard | None:
        """Return the first range, assumption or guard that fails at these values, if any."""
        point = point_of(values, self._ranges)
        return next((test for test in self._tests() if not truth_at(test._passes, point)), None)

    def to_python(self) -> str:
        """Write source that defines `check(<symbols>) -> bool` and `failed_guard(<symbols>)`."""
        return python_source(self._ranges, self._tests())

    def to_c(self) -> str:
        """Write C99 that defines `bool check(int64_t ...)` and `const char *failed_guard(...)`."""
        return c_source(self._ranges, self._tests())

    def to_smtlib(self) -> str:
        """Write a script whose models are the points that pass the check."""
        script = Script(self._ranges, logic=True)
        for guard in (*self.assumptions, *self._guards):
            script.comment(str(guard))
            script.require((guard._passes,))
        return f"{script}(check-sat)\n"

    def to_json(self) -> str:
        from . import stored  # Pydantic is slow to import

        return stored.dumps(self._ranges, self._hints, self.assumptions, self._guards)

    @classmethod
    def from_json(cls, text: str | bytes) -> GuardSet:
        from . import stored

        ranges, hints, assumptions, guards = stored.loads(text)
        return cls(ranges, hints, tuple(assumptions), tuple(guards))

    def _tests(self) -> list[Guard]:
        ranges = [Guard(end) for n, span in self._ranges.items() for end in within(symbol(n), span)]
        return [g for g in (*ranges, *self.assumptions, *self._guards) if g._condition is not TRUE]

    @overload
    def __getitem__(self, at: int) -> Guard: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Guard]: ...
    def __getitem__(self, at: int | slice) -> Guard | Sequence[Guard]:
        return self._guards[at]

    def __len__(self) -> int:
        return len(self._guards)

    def __repr__(self) -> str:
        return f"<GuardSet [{'; '.join(map(str, self._guards))}]>"
