"""Guards, together with the ranges and assumptions under which they were recorded."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import overload

from symshape_solver import (
    DEFAULT_TIMEOUT_MS,
    TRUE,
    Budget,
    Condition,
    Facts,
    Interval,
    Script,
    symbol,
    truth_at,
    within,
)

from ..errors import InvalidError
from ..pickling import Picklable
from ..syntax.declarations import check_timeout, point_of
from .c_source import c_source
from .explanation import DroppedGuard, conflicting, reasons, rejects_everything
from .guard import Guard, SourceLine
from .minimize import minimize
from .python_source import python_source
from .repair import show_range


@dataclass(frozen=True, repr=False)
class GuardSet(Picklable, Sequence[Guard]):
    """This sequence is immutable. Get one from `ShapeEnv.guards` or `GuardSet.from_json`.

    Every exported check tests the ranges, then the assumptions, then the guards.
    """

    _ranges: Mapping[str, Interval]
    _hints: Mapping[str, int]
    assumptions: tuple[Guard, ...]
    _guards: tuple[Guard, ...]
    # For a result of `minimize`: the guards that it began with, and its budget.
    _before: tuple[Guard, ...] = field(default=(), compare=False)
    _timeout_ms: float = field(default=DEFAULT_TIMEOUT_MS, compare=False)

    @property
    def symbols(self) -> tuple[str, ...]:
        """They are in the order of the exported checks' parameters."""
        return tuple(self._ranges)

    def minimize(self, *, timeout_ms: float = DEFAULT_TIMEOUT_MS) -> GuardSet:
        """Accept the same points, with no guard that the rest is proved to imply."""
        check_timeout(timeout_ms)
        facts = Facts(self._ranges, self._hints).assuming(a._passes for a in self.assumptions)
        kept = tuple(minimize(facts, self._guards, Budget(timeout_ms))[0])
        before = self._before or self._guards
        return replace(self, _guards=kept, _before=before, _timeout_ms=timeout_ms)

    @cached_property
    def dropped(self) -> tuple[DroppedGuard, ...]:
        """`minimize` left these out of this set. What implies each is found on first use."""
        known, kept = (*self.assumptions, *self._guards), {guard._condition for guard in self}
        gone = [guard for guard in self._before if guard._condition not in kept]
        found = reasons(self._ranges, known, gone, Budget(self._timeout_ms, patient=True))
        return tuple(
            DroppedGuard(guard, tuple(known[at] for at in positions))
            for guard, positions in zip(gone, found, strict=True)
        )

    @cached_property
    def conflict(self) -> tuple[Guard, ...]:
        """If `minimize` proved that no point passes, these few guards and assumptions are why."""
        if not rejects_everything(self._guards):
            return ()
        known = (*self.assumptions, *(self._before or self._guards))
        return tuple(known[at] for at in conflicting(self._ranges, known, Budget(self._timeout_ms)))

    def __and__(self, other: GuardSet) -> GuardSet:
        """Accept the values that both accept. Symbols with one name are one symbol."""
        if not isinstance(other, GuardSet):
            return NotImplemented
        for name in (name for name in self._ranges if name in other._ranges):
            hints = {each._hints[name] for each in (self, other) if name in each._hints}
            if self._ranges[name] != other._ranges[name] or len(hints) > 1:
                raise InvalidError(
                    f"cannot join guards of two environments that declare `{name}` differently: "
                    f"{self._declaration(name)} in one, and {other._declaration(name)} in the other"
                )
        guards = _merged((*self._guards, *other._guards))
        assumed = _merged((*self.assumptions, *other.assumptions))
        # A repair assumes its environment's guards. They stay guards when the two are joined.
        assumptions = tuple(fact for condition, fact in assumed.items() if condition not in guards)
        ranges, hints_of_both = {**self._ranges, **other._ranges}, {**self._hints, **other._hints}
        return GuardSet(ranges, hints_of_both, assumptions, tuple(guards.values()))

    def _declaration(self, name: str) -> str:
        hint = f" with the hint {self._hints[name]}" if name in self._hints else ""
        return show_range(name, *self._ranges[name]) + hint

    def _repaired(self, facts: Facts, repairs: Iterable[Guard]) -> GuardSet:
        """Make a set that assumes the facts of a proof. This one lends its hints and its lines."""
        recorded = {guard._passes: guard for guard in (*self.assumptions, *self._guards)}
        assumptions = (
            recorded.get(fact) or Guard(fact)
            for fact in dict.fromkeys(facts.conditions)
            if fact in recorded or not facts.is_evident(fact)
        )
        hints = {name: hint for name, hint in self._hints.items() if name in facts.ranges}
        return GuardSet(facts.ranges, hints, tuple(assumptions), tuple(repairs))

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

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __len__(self) -> int:
        return len(self._guards)

    def __repr__(self) -> str:
        return f"<GuardSet [{'; '.join(map(str, self._guards))}]>"


def joined(repairs: Iterable[GuardSet | None]) -> GuardSet | None:
    """Join the repairs of several faults. There is none unless each fault has one."""
    whole = None
    for repair in repairs:
        if repair is None:
            return None
        whole = repair if whole is None else whole & repair
    return whole


def conjunction(guards: Iterable[Guard]) -> str:
    """Write the guards as one condition."""
    texts = [guard.condition for guard in guards]
    return " and ".join(f"({text})" if " or " in text and texts[1:] else text for text in texts)


def _merged(guards: Iterable[Guard]) -> dict[Condition, Guard]:
    """Keep one guard for each condition, with all the lines that asked for it."""
    lines: dict[Condition, dict[SourceLine, None]] = {}
    for guard in guards:
        lines.setdefault(guard._condition, {}).update(dict.fromkeys(guard.sources))
    return {condition: Guard(condition, tuple(own)) for condition, own in lines.items()}
