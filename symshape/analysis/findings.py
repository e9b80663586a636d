"""What checking a kernel gives."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NoReturn

from ..guards.guard_set import GuardSet
from ..ir.expr import Node
from ..ir.stmt import Write
from ..symbolic.notebook import table_html, verdict_html
from ..symbolic.results import show_point
from .dependences import Dependence

Outcome = Literal["proved", "refuted", "unknown"]


@dataclass(frozen=True)
class Counterexample:
    """One instance at fault, or two that collide, the earlier first.

    `iterations` has each instance's loop variables. `buffer` may be a scalar's name. `contents` has
    the buffers, in row-major order, that must not start as zeros.
    """

    at: dict[str, int]
    iterations: tuple[dict[str, int], ...]
    buffer: str
    index: tuple[int, ...]
    nodes: tuple[Node, ...]
    contents: dict[str, list[Any]] = field(default_factory=dict)
    _fault: str = field(default="is out of bounds", repr=False)  # of a single instance

    @property
    def element(self) -> str:
        return f"{self.buffer}{list(self.index)}" if self.index else self.buffer

    def __str__(self) -> str:
        sizes = f"at {show_point(self.at)}, " if self.at else ""
        first, *second = (show_point(values) for values in self.iterations)
        given = "".join(f", given {name} = {values}" for name, values in self.contents.items())
        if second:
            return f"{sizes}iterations {first} and {second[0]} both touch {self.element}{given}"
        during = f" in iteration {first}" if first else ""
        return f"{sizes}{self.element} {self._fault}{during}{given}"


class Judgement:
    """What the findings about loop nests and about Triton launches have in common."""

    verdict: Outcome
    counterexample: object
    reason: str | None
    _repair: Callable[[], GuardSet | None]

    @cached_property
    def repair(self) -> GuardSet | None:
        """A guard on the sizes under which it is proved, and still runs. Found on first use."""
        return self._repair()

    def __bool__(self) -> NoReturn:
        raise TypeError("a Finding is not a bool; compare its `.verdict`")

    def __str__(self) -> str:
        detail = self.counterexample or self.reason
        return f"{self.verdict}: {detail}" if detail else self.verdict

    def _repr_html_(self) -> str:
        return verdict_html(self)


@dataclass(frozen=True)
class Finding(Judgement):
    """Whether one loop or one access has its property at every admissible size."""

    node: Node
    verdict: Outcome
    counterexample: Counterexample | None = None
    reason: str | None = None
    _repair: Callable[[], GuardSet | None] = field(default=lambda: None, repr=False, compare=False)


@dataclass(frozen=True)
class Report:
    """`parallel` has every loop, by its variable's name: `i`, then `i#2`.

    `accesses` has whether each access is in bounds, in order. `initialised` has whether each read
    of an allocated buffer follows a write.
    """

    parallel: dict[str, Finding]
    accesses: list[Finding]
    initialised: list[Finding]
    _required: tuple[str, ...] = field(repr=False)
    _dependences: Callable[[], list[Dependence]] = field(repr=False, compare=False)

    @cached_property
    def dependences(self) -> list[Dependence]:
        return self._dependences()

    @cached_property
    def in_bounds(self) -> Outcome:
        return worst(finding.verdict for finding in self.accesses)

    @property
    def verdict(self) -> Outcome:
        """`proved` if every access is safe and every loop that has an axis is parallel."""
        loops = [self.parallel[key] for key in self._required]
        return worst(finding.verdict for finding in (*self.accesses, *self.initialised, *loops))

    def _repr_html_(self) -> str:
        rows = [(f"loop {key} is parallel", finding) for key, finding in self.parallel.items()]
        for claim, findings in (("in bounds", self.accesses), ("initialised", self.initialised)):
            rows += [(f"{element_of(f.node)} is {claim}", f) for f in findings]
        return table_html(rows)


def element_of(access: Node) -> Node:
    return access.buf[access.indices] if isinstance(access, Write) else access


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    verdicts = set(outcomes)
    return "refuted" if "refuted" in verdicts else "unknown" if "unknown" in verdicts else "proved"
