"""Turns the guards that fail into an `ExportError` that shows the way out."""

import linecache
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from traceback import walk_tb
from typing import Any

import sympy

from symshape_solver import Budget, Condition, Facts, all_of, entails, prove

from ...guards.repair import plainer, show_range
from ...symbolic.results import show_point
from ...syntax.arrange import arrange
from ...syntax.checks import as_checks
from ...syntax.printer import to_python
from .. import origins
from ..error import ExportError, first_line
from ..expressions import is_condition
from ..origins import GuardKind, Origin
from .blame import blamed
from .coverage import MAX_PROGRAMS, Coverage
from .fixes import Fix, fixes
from .freezing import rewrites
from .obligations import Failure, Obligations, facts_of, obligations
from .regions import guards_of
from .trace import Decision, Trace
from .tracing import Job

_MAX_LISTED = 8
_WITHOUT_READING = {
    "cov": "`c = x - x.mean(1, keepdim=True)` and `c @ c.T / (x.shape[1] - 1)`",
    "corrcoef": "`c = F.normalize(x - x.mean(1, keepdim=True), dim=1)` and `c @ c.T`",
    "equal": "`(a == b).all()`, for `torch.where` or `torch.cond`",
    "allclose": "`torch.isclose(a, b).all()`, for `torch.where` or `torch.cond`",
}


def uncovered_refusal(coverage: Coverage, max_programs: int) -> ExportError:
    """Explain why so few programs do not serve the ranges."""
    failures, cause = blamed(coverage)
    goal = all_of(guard._condition for guard in guards_of(coverage.groups[0], coverage))
    found = replace(coverage.first, facts=coverage.domain)
    return refusal(found, failures, goal, cause, _on_programs(coverage, max_programs))


def _on_programs(coverage: Coverage, max_programs: int) -> str | None:
    count, gaps = len(coverage.groups), coverage.gaps
    if not gaps:
        limit = f" with `max_programs={count}`" * (count > MAX_PROGRAMS or max_programs > 1)
        note = f"`symshape.torch.export_all`{limit} serves the whole range with {count} programs"
        if _guards_open_sizes(coverage):  # there, a `Dim.DYNAMIC` would stand for every size
            return f"{note}, if each size with no range is a `Dim.AUTO`."
        return f"{note}."
    if any(gap.point is not None for gap in gaps):
        return None
    stopped = f"{coverage.traces} traces did not cover the range"
    if count == 1:
        return f"{stopped}."
    more = "`symshape.torch.export_all`" if max_programs == 1 else "A higher `max_programs`"
    return f"{stopped}, and they need {count} programs. {more} tries more."


def _guards_open_sizes(coverage: Coverage) -> bool:
    sizes = coverage.first.trace.sizes
    cases = (case for group in coverage.groups for case in group.cases)
    checks = [*coverage.checks, *(decision.expr for case in cases for decision in case.checks)]
    return not all(map(sizes.are_declared, checks))


def refusal(
    found: Obligations,
    failures: Sequence[Failure],
    goal: Condition,
    cause: Exception | None = None,
    note: str | None = None,
) -> ExportError:
    """`goal` is all that a fix must make true. `cause` is the model's error at the failing size."""
    sizes = found.trace.sizes
    failures = sorted(failures, key=lambda f: (f.at is None, not f.is_users))
    involved = {name for failure in failures for name in sizes.names_in(failure.decision.expr)}
    ranges = [show_range(name, *span) for name, span in sizes.ranges.items() if name in involved]
    verb = "cannot prove the export right" if failures[0].at is None else "cannot export"
    lines = [f"{verb} for all of {', '.join(ranges)}"]
    for failure in failures[:_MAX_LISTED]:
        lines += ["", *_failure_lines(found, failure)]
        if cause is not None and failure is failures[0]:
            lines.append(f"  where tracing fails: {first_line(cause)}")
    if len(failures) > _MAX_LISTED:
        lines += ["", f"... and {len(failures) - _MAX_LISTED} more"]
    proved = fixes(sizes, found.facts, goal)
    lines += _fix_lines(proved)
    if converting := [each.decision.origin for each in failures if each.decision.origin.converts]:
        lines += ["", rewrites(converting)]
    lines += ["", note] if note else []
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
    return _error(lines, guard, failing_at, origin, proved)


def reading_refusal(error: Any) -> ExportError:
    """Explain an operator that makes a plain value of its data, as `torch.equal` does."""
    origin, step = origins.of_error(error), error.func.overloadpacket.__name__
    what = f"`{origin.operator or step}` reads the values of a tensor, which a trace does not have"
    lines = ["cannot export: a decision depends on the data", "", *_placed(origin, what)]
    if rewrite := _WITHOUT_READING.get(origin.operator or step):
        lines += ["", f"To keep it in the graph, write {rewrite}."]
    return ExportError("\n".join(lines), source=origin.source)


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
    if entails(found.facts, found.goal, Budget()):
        yield Fix(heading, list(lines))
    elif others := fixes(real.sizes, found.facts, found.goal):
        yield Fix(f"{heading}, and {others[0].heading}", [*lines, *others[0].lines])


def _failure_lines(found: Obligations, failure: Failure) -> Iterator[str]:
    trace = found.trace
    yield from _place(failure.decision.origin, _text(found, failure))
    names = trace.sizes.names_in(failure.decision.expr)
    example = f"  true at {show_point(failure.true_at or trace.sizes.hints, names)}"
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
    yield from _placed(origin, what)


def _placed(origin: origins.Origin, what: str) -> Iterator[str]:
    """Say where it happens, and quote that line."""
    yield f"{origin.source}: {what}" if origin.source else what
    if origin.source and (code := linecache.getline(*origin.source).strip()):
        yield f"    {code}"


def _text(found: Obligations, failure: Failure) -> str:
    sizes = found.trace.sizes
    condition = sizes.translator.passes(failure.decision.expr)
    if not sizes.translator.is_modelled(condition):
        names = {
            size: form.at(sympy.Symbol(form.root, integer=True))
            for size, form in sizes.forms.items()
        }
        return str(failure.decision.expr.xreplace(names))
    ranges = Facts(found.facts.ranges, sizes.hints)
    return to_python(arrange(plainer(ranges, condition, Budget())))


def _fix_lines(proved: list[Fix]) -> Iterator[str]:
    yield ""
    if not proved:
        yield "No fix could be proved sufficient."
    for at, fix in enumerate(proved):
        yield f"{'Or' if at else 'Fix (proved sufficient):'} {fix.heading}"
        yield from (f"    {line}" for line in fix.lines)
        if fix.share is not None:
            yield f"  which keeps {fix.share}"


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
        dims=next((fix.dims for fix in proved if fix.dims), None),
    )
