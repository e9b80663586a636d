"""These are the results of checking a kernel. Those of a Triton launch build on them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

from ...errors import InvalidError
from ...guards.guard_set import joined
from ...ir.expr import Node
from ...ir.stmt import Axis, Write
from ...symbolic.notebook import table_html
from ...symbolic.results import Judgement, Repairable, SafetyVerdict, show_point
from ..dependence.dependences import Dependence
from ..trace.sites import IS_OUTSIDE


@dataclass(frozen=True)
class Counterexample:
    """It shows one instance at fault, or two that collide, the earlier first.

    `iterations` has each instance's loop variables. `buffer` may be a scalar's name. `contents` has
    the buffers, in row-major order, that must not start as zeros. Where the two instances use
    different views of one storage, `alias` has the second's buffer and index.
    """

    at: dict[str, int]
    iterations: tuple[dict[str, int], ...]
    buffer: str
    index: tuple[int, ...]
    nodes: tuple[Node, ...]
    contents: dict[str, list[Any]] = field(default_factory=dict)
    alias: tuple[str, tuple[int, ...]] | None = field(default=None, kw_only=True)
    _fault: str = field(default=IS_OUTSIDE, repr=False)  # of a single instance

    @property
    def element(self) -> str:
        return _element_text(self.buffer, self.index)

    def __str__(self) -> str:
        sizes = f"at {show_point(self.at)}, " if self.at else ""
        first, *second = (show_point(values) for values in self.iterations)
        given = "".join(f", given {name} = {values}" for name, values in self.contents.items())
        if second:
            alias = f", which is {_element_text(*self.alias)}" if self.alias else ""
            touch = f"both touch {self.element}{alias}"
            if first == second[0] or not (first and second[0]):  # no loop carries it
                during = f", in iteration {first or second[0]}" if first or second[0] else ""
                return f"{sizes}the accesses {touch}{during}{given}"
            return f"{sizes}iterations {first} and {second[0]} {touch}{given}"
        during = f" in iteration {first}" if first else ""
        return f"{sizes}{self.element} {self._fault}{during}{given}"


def _element_text(buffer: str, index: tuple[int, ...]) -> str:
    return f"{buffer}{list(index)}" if index else buffer


@dataclass(frozen=True)
class Finding(Repairable[Counterexample]):
    """It tells whether one loop, access or operation has its property at every admissible size."""

    node: Node


class Findings(ABC):
    """The verdict of a report is the worst among the findings that count."""

    @property
    @abstractmethod
    def _counted(self) -> Sequence[Judgement[object]]: ...

    @property
    def verdict(self) -> SafetyVerdict:
        return worst(finding.verdict for finding in self._counted)

    @property
    def given(self) -> tuple[str, ...]:
        """The proofs among those findings rest on these facts."""
        return given_by(self._counted)

    def __bool__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} is not a bool; compare its `.verdict`")


@dataclass(frozen=True)
class Report(Findings):
    """`parallel` has every loop, by its variable's name: `i`, then `i#2`.

    `accesses` has whether each access is in bounds, in order. `initialised` has whether each read
    of an allocated buffer follows a write, and each read of a scalar an assignment. `well_formed`
    has whether each integer division, shift, power, loop step and allocation has a meaning. Neither
    lists a scalar or an operation where the text makes that plain.

    The `verdict` counts all of these, but of the loops only those that are required to be parallel.
    """

    parallel: dict[str, Finding]
    accesses: list[Finding]
    initialised: list[Finding]
    well_formed: list[Finding]
    _required: tuple[str, ...] = field(repr=False)
    _dependences: Callable[[], list[Dependence]] = field(repr=False, compare=False)
    _dependences_given: Callable[[], tuple[str, ...]] = field(repr=False, compare=False)

    @cached_property
    def dependences(self) -> list[Dependence]:
        return self._dependences()

    @cached_property
    def dependences_given(self) -> tuple[str, ...]:
        """No dependence is missing from the list where these facts hold."""
        return self._dependences_given()

    @cached_property
    def in_bounds(self) -> SafetyVerdict:
        return worst(finding.verdict for finding in self.accesses)

    @property
    def _counted(self) -> list[Finding]:
        loops = [self.parallel[key] for key in self._required]
        return [*self.accesses, *self.initialised, *self.well_formed, *loops]

    def _repr_html_(self) -> str:
        rows = [(f"loop {key} is parallel", finding) for key, finding in self.parallel.items()]
        for claim, findings in (("in bounds", self.accesses), ("initialised", self.initialised)):
            rows += [(f"{element_of(f.node)} is {claim}", f) for f in findings]
        rows += [(f"{heading_of(f.node)} is well formed", f) for f in self.well_formed]
        return table_html(rows)


def required_loops(axes: Mapping[str, Axis | None], named: Iterable[str]) -> tuple[str, ...]:
    """List the loops that must be parallel: those that have an axis, and those that are named."""
    required = (*(key for key, axis in axes.items() if axis), *named)
    if missing := [key for key in required if key not in axes]:
        raise InvalidError(f"no loop is called `{missing[0]}`; they are {', '.join(axes)}")
    return required


def element_of(access: Node) -> Node:
    return access.buf[access.indices] if isinstance(access, Write) else access


def heading_of(node: Node) -> str:
    """Return an expression's text, or a statement's first line."""
    return str(node).partition("\n")[0].removesuffix(":")


def given_by(findings: Iterable[Judgement[object]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(fact for finding in findings for fact in finding.given))


def summary(findings: Sequence[Finding], whole: Node) -> Finding:
    """Return the first of the worst findings, or one proof about the whole that stands for all.

    Its repair mends them all.
    """
    verdict = worst(finding.verdict for finding in findings)
    if verdict == "proved":
        return Finding(verdict, whole, given=given_by(findings))
    first = next(finding for finding in findings if finding.verdict == verdict)
    unproved = [finding for finding in findings if finding.verdict != "proved"]
    return replace(first, _repair=lambda: joined(finding.repair for finding in unproved))


def worst(verdicts: Iterable[SafetyVerdict]) -> SafetyVerdict:
    return min(verdicts, key=("refuted", "unknown", "proved").index, default="proved")
