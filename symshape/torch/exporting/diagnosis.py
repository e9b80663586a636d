"""Turns the guards that fail into an `ExportError` that shows the way out."""

import linecache
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from traceback import walk_tb
from typing import Any

import sympy

from symshape_solver import Budget, Condition, Facts, prove

from ...guards.repair import plainer, show_range
from ...symbolic.results import show_point
from ...syntax.arrange import arrange
from ...syntax.checks import as_checks
from ...syntax.printer import to_python
from .. import origins
from ..error import ExportError, first_line
from ..expressions import is_condition
from ..origins import GuardKind, Origin
from .fixes import Fix, fixes
from .obligations import Failure, Obligations, facts_of, names_in, obligations
from .tracing import Decision, Job, Trace

_MAX_LISTED = 8
_ON_BRANCHES = (
    "A program holds one side of a branch only. To keep the whole range, use `torch.cond` or\n"
    "arithmetic: `-n % 8` to pad, `torch.sym_min`, `x.shape[0]` for `len(x)`, `n**0.5` for `sqrt`."
)


def refusal(
    found: Obligations, failures: Sequence[Failure], goal: Condition, cause: Exception | None = None
) -> ExportError:
    """`goal` is all that a fix must make true. `cause` is the model's error at the failing size."""
    trace, sizes = found.trace, found.trace.sizes
    failures = sorted(failures, key=lambda f: (f.at is None, not f.is_users))
    involved = {name for failure in failures for name in names_in(trace, failure.decision)}
    ranges = [show_range(name, *span) for name, span in sizes.ranges.items() if name in involved]
    verb = "cannot prove the export right" if failures[0].at is None else "cannot export"
    lines = [f"{verb} for all of {', '.join(ranges)}"]
    for failure in failures[:_MAX_LISTED]:
        lines += ["", *_failure_lines(found, failure)]
    if cause is not None:
        lines.append(f"  where tracing fails: {first_line(cause)}")
    if len(failures) > _MAX_LISTED:
        lines += ["", f"... and {len(failures) - _MAX_LISTED} more"]
    proved = fixes(sizes, found.facts, goal)
    lines += _fix_lines(proved)
    if any(failure.decision.origin.kind is GuardKind.BRANCH for failure in failures):
        lines += ["", _ON_BRANCHES]
    first = failures[0]
    return _error(lines, _text(found, first), first.at, first.decision.origin, proved)


def data_dependent_refusal(job: Job, trace: Trace, error: Any) -> ExportError:
    """Explain a branch on a value that only the data gives."""
    frames = [frame for frame, _ in walk_tb(error.__traceback__)][::-1]
    origin = origins.origin(frames, dict(walk_tb(error.__traceback__)))
    spellings: Mapping[str, str] = origins.spellings(frames)
    asked = error.cond if is_condition(error.cond) else None
    real = replace(job, enlarged=False).trace(real_values=True)
    assumed = [decision for decision in real.decisions if decision.origin.assumed]
    if assumed:  # the side that the example takes
        asked, origin, spellings = assumed[0].expr, assumed[0].origin, assumed[0].spellings
    if asked is None:
        asked = sympy.Eq(error.cond, 0, evaluate=False)

    translator = trace.sizes.translator
    condition = translator.passes(asked)
    known = [translator.passes(decision.expr) for decision in trace.decisions]
    known += map(translator.passes, trace.lemmas)
    facts = facts_of(trace, [condition, *known]).assuming(known)
    guard = to_python(arrange(condition), spellings)
    lines = ["cannot export: a decision depends on the data", "", *_place(origin, guard)]
    failing_at = None
    if translator.is_modelled(condition):
        proof = prove(facts, condition, Budget())
        points = {"true": proof.true_at, "false": proof.false_at}
        shown = {
            word: {spellings.get(name, name): point[name] for name in sorted(condition.symbols)}
            for word, point in points.items()
            if point is not None
        }
        if shown:
            lines.append("  " + ", ".join(f"{w} at {show_point(p)}" for w, p in shown.items()))
        failing_at = shown.get("false")
    proved = list(_checks_on_data(real, assumed))
    lines += _fix_lines(proved)
    if origin.is_users:
        lines += ["", _ON_BRANCHES]
    return _error(lines, guard, failing_at, origin, proved)


def _checks_on_data(real: Trace, assumed: list[Decision]) -> Iterator[Fix]:
    """The trace that asserted what the example's data does got to the end, so these suffice."""
    if real.program is None or not assumed:
        return
    found = obligations(real)
    lines: dict[str, None] = {}
    for decision in assumed:
        condition = real.sizes.translator.passes(decision.expr)
        if not real.sizes.translator.is_modelled(condition):
            return
        code = {**real.sizes.sources, **decision.spellings}
        note = f"  # before {decision.origin.source}"
        if unnamed := sorted(condition.symbols - code.keys()):
            note += f", with {', '.join(unnamed)} taken out of that line, by `.item()` if a tensor"
        lines |= {check + note: None for check in as_checks(condition, code)}
    heading = "if all your data is like the example's in this, add"
    if not found.failures:
        yield Fix(heading, list(lines))
    elif others := fixes(real.sizes, found.facts, found.goal):
        yield Fix(f"{heading}, and {others[0].heading}", [*lines, *others[0].lines])


def _failure_lines(found: Obligations, failure: Failure) -> Iterator[str]:
    trace = found.trace
    yield from _place(failure.decision.origin, _text(found, failure))
    names = names_in(trace, failure.decision)
    example = f"  true at {show_point(trace.sizes.hints, names)}"
    if failure.at is None:
        yield f"{example}, and neither proved nor refuted for the other sizes"
    else:
        yield f"{example}, false at {show_point(failure.at, names)}"


def _place(origin: Origin, guard: str) -> Iterator[str]:
    operator = f"`{origin.operator}`" if origin.operator else "PyTorch"
    how = f", through {operator}" if origin.operator else ""
    how += ", by using a size as a plain number" if origin.converts else ""
    what = {
        GuardKind.BRANCH: f"your code branches on `{guard}`{how}",
        GuardKind.CHECK: f"your code checks `{guard}`",
        GuardKind.REQUIREMENT: f"PyTorch's own guard: {operator} needs `{guard}`",
        GuardKind.CHOICE: f"PyTorch's own guard: {operator} was traced for `{guard}`",
    }[origin.kind]
    yield f"{origin.source}: {what}" if origin.source else what
    if origin.source and (code := linecache.getline(*origin.source).strip()):
        yield f"    {code}"


def _text(found: Obligations, failure: Failure) -> str:
    sizes = found.trace.sizes
    if not sizes.translator.is_modelled(failure.condition):
        names = {
            size: form.at(sympy.Symbol(form.root, integer=True))
            for size, form in sizes.forms.items()
        }
        return str(failure.decision.expr.xreplace(names))
    ranges = Facts(found.facts.ranges, sizes.hints)
    return to_python(arrange(plainer(ranges, failure.condition, Budget())))


def _fix_lines(proved: list[Fix]) -> Iterator[str]:
    yield ""
    if not proved:
        yield "No fix could be proved sufficient."
    for at, fix in enumerate(proved):
        yield f"{'Or' if at else 'Fix (proved sufficient):'} {fix.heading}"
        yield from (f"    {line}" for line in fix.lines)


def _error(
    lines: list[str], guard: str, at: Mapping[str, int] | None, origin: Origin, proved: list[Fix]
) -> ExportError:
    return ExportError(
        "\n".join(lines),
        guard=guard,
        failing_at=at,
        source=origin.source,
        origin="user" if origin.is_users else "pytorch",
        fix="\n".join(proved[0].lines) if proved else None,
        dims=proved[0].dims if proved else None,
    )
