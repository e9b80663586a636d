"""These are the results of checking a wrapper."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from ...analysis.safety.findings import worst
from ...errors import InvalidError
from ...guards.guard import SourceLine
from ...guards.guard_set import conjunction
from ...symbolic.results import SafetyVerdict
from ...triton import Report
from ...triton.findings import RESTS_ON
from ...triton.semantics.records import PROPERTIES, Property


class Sizes(NamedTuple):
    """`where` is a condition in Python's syntax, and `cause` starts with the wrapper's line."""

    where: str
    cause: str


@dataclass(frozen=True)
class CheckedLaunch:
    """The wrapper makes this launch at its `line`, at the sizes `where` a condition holds."""

    line: SourceLine
    where: str
    report: Report

    def assertion(self, check: Property) -> str | None:
        """Return a statement for the wrapper under which a refuted check is proved."""
        if not (repair := getattr(self.report, check).repair):
            return None
        elsewhere = "" if self.where == "True" else f"not ({self.where}) or "
        return f"assert {elsewhere}{conjunction(repair)}"

    def _lines(self, checks: tuple[Property, ...]) -> Iterator[str]:
        verdict = worst(getattr(self.report, name).verdict for name in checks)
        where = "" if self.where == "True" else f" where {self.where}"
        yield f"{self.line}: {self.report.kernel}{where}: {verdict}"
        for name in checks:
            finding = getattr(self.report, name)
            if finding.verdict != "proved":
                example = finding.counterexample
                yield f"  {f'{example.positions[0]}: ' if example else ''}{name}: {finding}"
                if assertion := self.assertion(name):
                    yield f"    it is proved after `{assertion}`"


@dataclass(frozen=True)
class LaunchesReport:
    """`refused` has the sizes at which the wrapper raises, and `uncovered` those not traced."""

    function: str
    launches: tuple[CheckedLaunch, ...]
    refused: tuple[Sizes, ...]
    uncovered: tuple[Sizes, ...]
    paths: int
    _given: tuple[str, ...]

    @property
    def verdict(self) -> SafetyVerdict:
        return self._verdict(tuple(PROPERTIES))

    @property
    def given(self) -> tuple[str, ...]:
        """The proofs rest on these facts."""
        of_kernels = (fact for each in self.launches for fact in each.report.given)
        return tuple(dict.fromkeys((*self._given, *of_kernels)))

    def _verdict(self, checks: tuple[Property, ...]) -> SafetyVerdict:
        found = [getattr(each.report, name).verdict for each in self.launches for name in checks]
        return worst([*found, "unknown"] if self.uncovered else found)

    def require(self, *checks: Property) -> None:
        """Raise `AssertionError` unless these checks, or else all, are proved at every size.

        It also requires those that they rest on.
        """
        __tracebackhide__ = True
        if wrong := [name for name in checks if name not in PROPERTIES]:
            raise InvalidError(f"`{wrong[0]}` is not a check; they are {', '.join(PROPERTIES)}")
        named = {*checks, *(other for name in checks for other in RESTS_ON[name])}
        needed = tuple(name for name in PROPERTIES if name in named or not checks)
        if self._verdict(needed) != "proved":
            raise AssertionError(self._text(needed))

    def _text(self, checks: tuple[Property, ...]) -> str:
        lines = [line for each in self.launches for line in each._lines(checks)]
        for label, listed in (("refused", self.refused), ("not covered", self.uncovered)):
            for where, cause in listed:
                lines.append(f"{label}{'' if where == 'True' else f' where {where}'}: {cause}")
        return "\n".join((f"{self.function}: {self._verdict(checks)}", *lines))

    def __str__(self) -> str:
        return self._text(tuple(PROPERTIES))

    def __bool__(self) -> NoReturn:
        raise TypeError("a report is not a bool; call `.require()` or compare its `.verdict`")
