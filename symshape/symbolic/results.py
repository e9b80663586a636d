"""These are the results of questions. None is a bool: unknown must not pass for yes or no."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Generic, Literal, NoReturn, TypeVar

from ..guards.guard_set import GuardSet
from .given import Given, qualified
from .notebook import verdict_html

SafetyVerdict = Literal["proved", "refuted", "unknown"]
Evidence = TypeVar("Evidence", covariant=True)

_GIVEN = Given()


class _Result:
    """`given` has the facts that the answer rests on and that the user did not state."""

    verdict: str
    given: Any

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"given": self.given}

    def _reading(self, detail: object) -> str:
        verdict = qualified(self.verdict, self.given)
        return f"{verdict}: {detail}" if detail else verdict

    def __bool__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} is not a bool; compare its `.verdict`")

    def _repr_html_(self) -> str:
        return verdict_html(self)


@dataclass(frozen=True)
class Verdict(_Result):
    """It tells whether a claim holds at all admissible points. `always` and `never` are proofs."""

    verdict: Literal["always", "never", "sometimes", "unknown"]
    by: str
    true_at: dict[str, int] | None = None
    false_at: dict[str, int] | None = None
    reason: str | None = None
    needs: tuple[str, ...] | None = None
    _shown: Collection[str] | None = field(default=None, repr=False, compare=False)
    given: Given = _GIVEN

    def __str__(self) -> str:
        details = [
            f"{word} at {show_point(point, self._shown)}"
            for word, point in (("true", self.true_at), ("false", self.false_at))
            if point is not None
        ]
        details += [self.reason] if self.reason else []
        if self.needs is not None:
            details.append("needs " + (" and ".join(self.needs) or "only the ranges"))
        return self._reading(", ".join(details))


@dataclass(frozen=True)
class Satisfiability(_Result):
    """It tells whether some admissible point satisfies a condition. `sat` comes with one."""

    verdict: Literal["sat", "unsat", "unknown"]
    by: str
    at: dict[str, int] | None = None
    reason: str | None = None
    given: Given = _GIVEN

    def __str__(self) -> str:
        return self._reading(self.reason if self.at is None else f"at {show_point(self.at)}")


@dataclass(frozen=True)
class Collision:
    """Two elements have one address at these values of the symbols."""

    at: dict[str, int]
    indices: tuple[tuple[int, ...], tuple[int, ...]]

    def __str__(self) -> str:
        first, second = map(list, self.indices)
        where = f"at {show_point(self.at)}, " if self.at else ""
        return f"{where}{first} and {second} share an address"


@dataclass(frozen=True)
class Judgement(_Result, Generic[Evidence]):
    """It tells whether a safety property holds at every admissible point.

    `refuted` comes with a counterexample, and `unknown` with a reason. `given` has the facts that
    a proof rests on, which the user did not state and no check proved.
    """

    verdict: SafetyVerdict
    _: KW_ONLY
    counterexample: Evidence | None = None
    reason: str | None = None
    given: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self._reading(self.counterexample or self.reason)


@dataclass(frozen=True, kw_only=True)
class Repairable(Judgement[Evidence]):
    _repair: Callable[[], GuardSet | None] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def repair(self) -> GuardSet | None:
        """This guard on the sizes gives a proof, and accepts safe hints. It is found on demand."""
        return None if self._repair is None else self._repair()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"repair": self.repair, "_repair": None}


@dataclass(frozen=True)
class Check(Repairable[Collision]):
    """It tells whether elements never share an address. `by` names the stage that settled it."""

    by: str
    _: KW_ONLY
    given: Given = _GIVEN


def show_point(point: Mapping[str, int], shown: Collection[str] | None = None) -> str:
    return " ".join(
        f"{name}={value}" for name, value in point.items() if not shown or name in shown
    )
