"""What a question comes back as. None of these is a bool: unknown must not pass for yes or no."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, NoReturn

from .notebook import verdict_html


class _Result:
    verdict: str

    def __bool__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} is not a bool; compare its `.verdict`")

    def _repr_html_(self) -> str:
        return verdict_html(self)


@dataclass(frozen=True)
class Verdict(_Result):
    """Whether a claim holds over all admissible points. `always` and `never` are proofs."""

    verdict: Literal["always", "never", "sometimes", "unknown"]
    by: str
    true_at: dict[str, int] | None = None
    false_at: dict[str, int] | None = None
    reason: str | None = None
    needs: tuple[str, ...] | None = None
    _shown: Collection[str] | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        details = [
            f"{word} at {show_point(point, self._shown)}"
            for word, point in (("true", self.true_at), ("false", self.false_at))
            if point is not None
        ]
        details += [self.reason] if self.reason else []
        if self.needs is not None:
            details.append("needs " + (" and ".join(self.needs) or "only the ranges"))
        return f"{self.verdict}: {', '.join(details)}" if details else self.verdict


@dataclass(frozen=True)
class Satisfiability(_Result):
    """Whether some admissible point satisfies a condition. `sat` comes with one."""

    verdict: Literal["sat", "unsat", "unknown"]
    by: str
    at: dict[str, int] | None = None

    def __str__(self) -> str:
        return self.verdict if self.at is None else f"sat: at {show_point(self.at)}"


@dataclass(frozen=True)
class Collision:
    """Two elements with one address, at the given values of the symbols."""

    at: dict[str, int]
    indices: tuple[tuple[int, ...], tuple[int, ...]]

    def __str__(self) -> str:
        first, second = map(list, self.indices)
        where = f"at {show_point(self.at)}, " if self.at else ""
        return f"{where}{first} and {second} share an address"


@dataclass(frozen=True)
class Check(_Result):
    """Whether a safety property holds at every admissible point."""

    verdict: Literal["proved", "refuted", "unknown"]
    by: str
    counterexample: Collision | None = None
    reason: str | None = None

    def __str__(self) -> str:
        detail = self.counterexample or self.reason
        return f"{self.verdict}: {detail}" if detail else self.verdict


def show_point(point: Mapping[str, int], shown: Collection[str] | None = None) -> str:
    return " ".join(
        f"{name}={value}" for name, value in point.items() if not shown or name in shown
    )
