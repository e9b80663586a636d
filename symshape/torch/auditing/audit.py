"""`audit()`: what the checks of a finished program do."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import BinaryIO, Literal, NamedTuple

import torch
from torch.export import ExportedProgram

import symshape_solver as solver
from symshape_solver import EVERYTHING, Budget, Condition, Effort, Facts, all_of, any_of, compare

from ...errors import InvalidError, SymshapeError
from ...guards.guard import Guard, SourceLine
from ...guards.guard_set import GuardSet
from ...guards.minimize import minimize
from ...guards.repair import show_range
from ...symbolic.results import show_point
from ...syntax import normalise
from ...syntax.declarations import check_timeout
from ...syntax.printer import to_python
from .. import seam
from ..deploying.losses import losses
from ..error import first_line
from ..knowledge import ASSUMED_MINIMUM
from ..programs.assertions import CHECKED, Assertion, Assertions
from ..programs.inputs import Inputs, readable

DEFAULT_TIMEOUT_MS = 30_000
_MAX_REJECTED = 8
_UNDECIDED = "adds guards that are not decided"
_MAX_SHOWN = 100  # characters of a redundant check


class AuditedCheck(NamedTuple):
    """A `needed` check fails at `fails_at`, where the others that are not redundant pass."""

    kind: Literal["guard", "assertion"]
    condition: str
    verdict: Literal["redundant", "needed", "unknown"]
    fails_at: dict[str, int] | None = None
    source: SourceLine | None = None


@dataclass(frozen=True, repr=False)
class Audit:
    checks: tuple[AuditedCheck, ...]
    rejected: tuple[dict[str, int], ...]  # the first few sizes in range that the program refuses
    guards: GuardSet  # the fewest that accept the same input sizes
    complete: bool  # else some check is not modelled or not decided, and `guards` may lack it
    _unchecked: tuple[str, ...]
    _program: ExportedProgram = field(compare=False)
    _timeout_ms: float

    @property
    def lost(self) -> tuple[dict[str, int], ...] | None:
        """The first few accepted sizes that `run_decompositions()` loses, or None if unknown.

        The first read decomposes a copy of the program.
        """
        return self._losses[0]

    @cached_property
    def _losses(self) -> tuple[tuple[dict[str, int], ...] | None, str]:
        found, budget = losses(self._program), Budget(self._timeout_ms)
        lost = tuple(islice(_rejected(found.domain.facts, found.kept, budget), _MAX_REJECTED))
        if lost:
            advice = "symshape.torch.decompose may keep them"
            return lost, f"run_decompositions() loses: {_listed(lost)} ({advice})"
        if found.complete and not budget.spent:
            return lost, "run_decompositions() loses no size"
        return (
            None,
            f"run_decompositions() {f'fails: {found.error}' if found.error else _UNDECIDED}",
        )

    @property
    def redundant(self) -> tuple[AuditedCheck, ...]:
        return tuple(check for check in self.checks if check.verdict == "redundant")

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        ranges = [show_range(label, *span) for label, span in self.guards._ranges.items()]
        ties = [tie.condition for tie in self.guards.assumptions]
        yield f"declared: {', '.join(ranges + ties) or 'no dynamic size'}"
        yield f"{len(self.redundant)} of {len(self.checks)} checks are redundant"
        for check in sorted(self.checks, key=lambda check: check.verdict == "redundant"):
            text = check.condition
            if check.verdict == "redundant" and len(text) > _MAX_SHOWN:
                text = text[:_MAX_SHOWN] + "..."
            failing = f", fails at {show_point(check.fails_at)}" if check.fails_at else ""
            place = f" ({check.source})" if check.source else ""
            yield f"  {check.verdict} {check.kind}: {text}{failing}{place}"
        if self.rejected:
            yield f"rejects, in range: {_listed(self.rejected)}"
        else:
            yield "rejects no size in range" if self.complete else "found no size that it rejects"
        heading = "smallest equivalent guards" if self.complete else "the guards that are modelled"
        yield f"{heading}:" if self.guards else f"{heading}: none"
        yield from (f"  {guard.condition}" for guard in self.guards)
        if self._unchecked:
            yield f"note: nothing refuses {' or '.join(self._unchecked)}, below the range"
        yield self._losses[1]


def _listed(points: tuple[dict[str, int], ...]) -> str:
    return "; ".join(map(show_point, points)) + ("; ..." if len(points) == _MAX_REJECTED else "")


@dataclass(eq=False)
class _Test:
    check: AuditedCheck
    passes: Condition | None  # None if it is not modelled
    symbols: frozenset[str]
    stage: int
    certain: bool


def audit(program: ExportedProgram, *, timeout_ms: float = DEFAULT_TIMEOUT_MS) -> Audit:
    """Find the redundant checks, the declared sizes that are refused, and the fewest guards.

    `timeout_ms` is the budget of the whole audit. The program is neither run nor changed.
    """
    if not isinstance(program, ExportedProgram):
        raise TypeError(f"audit takes an ExportedProgram, not {type(program).__name__}")
    check_timeout(timeout_ms)
    budget, inputs = Budget(timeout_ms), Inputs(program)
    assertions = Assertions(inputs)
    codes = seam.guards_code(program)
    tests = [_test("guard", Assertion(inputs.guard(code), readable(code))) for code in codes]
    tests += [_test("assertion", each) for each in assertions.read(program.graph_module)]
    opaque = dict.fromkeys(inputs.translator.opaque, EVERYTHING)
    declared = Facts(inputs.ranges).assuming(inputs.ties)
    facts = declared.declaring(assertions.ranges | opaque)
    facts = facts.assuming(normalise.condition(fact)[0] for fact in assertions.facts)

    kept = _judge(facts, tests, frozenset(opaque), budget)
    always_run = [test for test in kept if test.certain and test.passes is not None]
    on_sizes = [test for test in always_run if test.symbols <= inputs.ranges.keys()]
    guards = [Guard(_passes([t]), (t.check.source,) if t.check.source else ()) for t in on_sizes]
    fewest = minimize(declared, guards, budget)[0]
    rejected = list(islice(_rejected(declared, _passes(on_sizes), budget), _MAX_REJECTED))
    ties = tuple(Guard(tie) for tie in inputs.ties if tie is not solver.TRUE)
    return Audit(
        tuple(test.check for test in tests),
        tuple(rejected or _rejected_for_all_data(declared, facts, _passes(always_run), budget)),
        GuardSet(inputs.ranges, {}, ties, tuple(fewest)),
        not budget.spent and all(test.check.verdict != "unknown" for test in tests),
        tuple(_unchecked(inputs, tests, budget)),
        program,
        timeout_ms,
    )


def audit_file(stream: BinaryIO, label: str, timeout_ms: float) -> Audit:
    try:
        program = torch.export.load(stream)
    except Exception as error:  # it has no error class of its own
        cause = first_line(error)
        raise InvalidError(f"PyTorch cannot load {label} as an exported program: {cause}") from None
    return audit(program, timeout_ms=timeout_ms)


def _test(kind: Literal["guard", "assertion"], assertion: Assertion) -> _Test:
    tree, text, source, stage, certain, _ = assertion
    try:
        passes = None if tree is None else all_of(normalise.condition(tree)[::-1])
    except SymshapeError:
        tree = passes = None
    if text.startswith(CHECKED):  # which is plainer than the arithmetic that tests it
        text = text.removeprefix(CHECKED)
    elif tree:
        text = to_python(tree)
    check = AuditedCheck(kind, text, "unknown", None, source)
    return _Test(check, passes, frozenset() if passes is None else passes.symbols, stage, certain)


def _passes(tests: list[_Test]) -> Condition:
    return all_of(test.passes for test in tests if test.passes is not None)


def _judge(facts: Facts, tests: list[_Test], opaque: frozenset[str], budget: Budget) -> list[_Test]:
    """Drop each test that the rest implies, the most complex first, and give those that are left.

    A later assertion is no substitute for an earlier one: the operators between rely on that.
    """
    modelled = [test for test in tests if test.passes is not None]
    kept = dict.fromkeys(modelled)
    order = sorted(modelled, key=lambda test: solver.complexity(_passes([test])))[::-1]
    for alone in (True, False):  # most follow from the ranges alone, which is quick
        for test in [test for test in order if test in kept]:
            others = [t for t in kept if t is not test and t.certain and t.stage <= test.stage]
            given = facts if alone else facts.assuming((_passes(others),))
            fails = ~_passes([test])
            share = Budget(max(0, budget.left_ms / 4))
            status, _, point = solver.satisfy(
                given, fails, share, Effort.CHEAP if alone else Effort.FULL
            )
            if status == "unsat":
                test.check = test.check._replace(verdict="redundant")
                del kept[test]
            elif point is not None and not alone and test.symbols.isdisjoint(opaque):
                point = solver.lowered_point(given, fails, point, budget)
                at = {label: point[label] for label in facts.ranges if label in test.symbols}
                test.check = test.check._replace(verdict="needed", fails_at=at)
    return list(kept)


def _rejected(declared: Facts, accepted: Condition, budget: Budget) -> Iterator[dict[str, int]]:
    goal = ~accepted
    while point := solver.satisfy(declared, goal, budget).point:
        point = solver.lowered_point(declared, goal, point, budget)
        at = {label: point[label] for label in declared.ranges if label in accepted.symbols}
        yield at
        goal = all_of(
            (goal, any_of(compare(solver.symbol(n), "!=", value) for n, value in at.items()))
        )


def _rejected_for_all_data(
    declared: Facts, facts: Facts, accepted: Condition, budget: Budget
) -> Iterator[dict[str, int]]:
    """Yield the ends of ranges at which no data can satisfy the assertions."""
    for label, span in declared.ranges.items():
        for end in [end for end in dict.fromkeys(span) if isinstance(end, int)]:
            there = compare(solver.symbol(label), "==", end)
            is_refused = solver.satisfy(facts, all_of((there, accepted)), budget).status == "unsat"
            if is_refused and solver.satisfy(declared, there, budget).status == "sat":
                yield {label: end}


def _unchecked(inputs: Inputs, tests: list[_Test], budget: Budget) -> Iterator[str]:
    """PyTorch enforces no lower end up to 2, though it traced for no size below it."""
    if any(test.passes is None for test in tests):
        return
    on_sizes = [test for test in tests if test.symbols <= inputs.ranges.keys() and test.certain]
    accepted = all_of((_passes(on_sizes), *inputs.ties))
    for label, (low, _) in inputs.ranges.items():
        if low == ASSUMED_MINIMUM:
            wider = {n: (0 if s[0] <= low else s[0], s[1]) for n, s in inputs.ranges.items()}
            if solver.satisfy(Facts(wider | {label: (1, 1)}), accepted, budget).status == "sat":
                yield f"{label}=1"
