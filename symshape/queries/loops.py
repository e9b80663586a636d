"""Answer `check`, about the kernels of a source file, and `deps`, about bare statements."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from symshape_solver import ZERO, Budget, OutOfTime, Poly

from ..analysis.dependence.dependences import Dependence
from ..analysis.questions.analyser import KernelAnalyser
from ..analysis.safety.checks import SafetyCheck
from ..analysis.safety.findings import (
    Counterexample,
    Finding,
    Report,
    element_of,
    heading_of,
    summary,
    worst,
)
from ..analysis.trace.sites import LoopKeys
from ..errors import InvalidError
from ..guards.guard_set import joined
from ..ir.buffer import Buf
from ..ir.dtypes import INT64
from ..ir.expr import Node
from ..ir.source import Source
from ..loops.kernels import kernel_of_statements, kernels_among, skipped_functions
from ..symbolic.env import ShapeEnv
from ..symbolic.values import sym_int
from ..syntax.places import blamed, blaming_source, in_field
from . import schema
from .context import Context
from .envelope import Answer, with_given
from .repairs import declared, repair_text

_LOOP_VARIABLE = re.compile(r"^[ \t\f]*for[\s\\]+(\w+)", re.MULTILINE)
_EXTRAS = ("graph", "picture", "smtlib")


def check(query: schema.CheckQuery, context: Context) -> Answer:
    if query.get("symbols") or query.get("assume"):
        problem = "a kernel states its own symbols and assumptions: parameters and asserts"
        raise blamed(InvalidError(problem), *filter(query.get, ("symbols", "assume")))
    try:
        with blaming_source(query.get("file", "source")):
            return _checked(query, context.budget)
    except OutOfTime as late:
        return {"verdict": "unknown", "reason": str(late), "kernels": []} | _no_extras(query)


def _checked(query: schema.CheckQuery, budget: Budget) -> Answer:
    source = Source(query["source"], query.get("file", "source"))
    source.check_affordable(budget)
    statements = source.statements()
    kernels = kernels_among(source, statements, budget)
    checks = [SafetyCheck(KernelAnalyser(kernel, budget)) for kernel in kernels]
    loops = [[loop.key for loop in check.analyser.program.loops] for check in checks]
    wanted, known = query.get("parallel", []), dict.fromkeys(key for keys in loops for key in keys)
    if missing := [key for key in wanted if key not in known]:
        problem = f"no loop is called `{missing[0]}`; they are {', '.join(known)}"
        raise blamed(InvalidError(problem), "parallel")
    # Every verdict comes before any repair or dependence can spend the budget.
    reports = [
        check.report([key for key in wanted if key in keys], smallest=True)
        for check, keys in zip(checks, loops, strict=True)
    ]
    entries: list[Answer] = [
        {
            "name": kernel.name,
            "verdict": report.verdict,
            "given": list(report.given),
            "findings": list(_findings(report, budget)),
        }
        for kernel, report in zip(kernels, reports, strict=True)
    ]
    for entry, report in zip(entries, reports, strict=True):
        entry |= _dependences(report)

    def graphs() -> dict[str, list[Dependence]]:
        return {k.name: report.dependences for k, report in zip(kernels, reports, strict=True)}

    answer: Answer = {"verdict": worst(report.verdict for report in reports), "kernels": entries}
    if skipped := skipped_functions(source, statements):
        answer["skipped"] = [each._asdict() for each in skipped]
    if query.get("graph"):
        from ..render.dot import dependence_graph

        answer["graph"] = _in_time(lambda: dependence_graph(graphs()))
    if query.get("picture"):
        from ..render.graph import dependence_picture

        answer["picture"] = _in_time(lambda: dependence_picture(graphs()).svg)
    if query.get("smtlib"):
        for entry, check in zip(entries, checks, strict=True):
            entry["smtlib"] = _in_time(check.to_smtlib)
    if query.get("repair"):
        for entry, report in zip(entries, reports, strict=True):
            _add_evidence(entry["dependences"], report)
    return answer


def deps(query: schema.DepsQuery, context: Context) -> Answer:
    try:
        with blaming_source("source"):
            return _analysed(query, context)
    except OutOfTime as late:
        # The source may not even have been parsed, so its loops are found in the text.
        unknown, keys = {"verdict": "unknown", "given": [], "reason": str(late)}, LoopKeys()
        loops = map(keys.next, _LOOP_VARIABLE.findall(query["source"]))
        findings = {"in_bounds": unknown, "well_formed": unknown}
        parallel = {"parallel": dict.fromkeys(loops, unknown)}
        return parallel | findings | _unlisted() | _no_extras(query)


class _Shape(NamedTuple):
    """A buffer is read before there is an environment, since reading it may add facts."""

    sizes: list[Poly]
    strides: list[Poly] | None = None
    offset: Poly = ZERO
    storage: str | None = None

    def buffer(self, name: str, env: ShapeEnv) -> Buf:
        symbolic = partial(sym_int, env=env)
        strides = None if self.strides is None else list(map(symbolic, self.strides))
        sizes, offset = list(map(symbolic, self.sizes)), symbolic(self.offset)
        try:
            return Buf(name, sizes, INT64, strides=strides, offset=offset, storage=self.storage)
        except InvalidError as error:
            raise in_field(error, f"buffers.{name[:60]}") from None


def _shape(context: Context, place: str, given: schema.Dims | schema.BufferView) -> _Shape:
    def sizes(at: str, texts: schema.Dims) -> list[Poly]:
        return [context.size(f"{at}[{dim}]", text)[1] for dim, text in enumerate(texts)]

    if isinstance(given, list):
        return _Shape(sizes(place, given))
    strides = enumerate(given["strides"])
    return _Shape(
        sizes(f"{place}.sizes", given["sizes"]),
        [context.integer(f"{place}.strides[{dim}]", text)[1] for dim, text in strides],
        context.integer(f"{place}.offset", given.get("offset", 0))[1],
        given.get("storage"),
    )


def _analysed(query: schema.DepsQuery, context: Context) -> Answer:
    shapes = {
        name: _shape(context, f"buffers.{name[:60]}", given)
        for name, given in query["buffers"].items()
    }
    if both := [name for name in shapes if name in context.facts.ranges]:
        problem = f"`{both[0]}` is both a symbol and a buffer"
        raise blamed(InvalidError(problem), f"buffers.{both[0][:60]}")
    context.check_consistent()
    env = context.env()
    buffers = {name: shape.buffer(name, env) for name, shape in shapes.items()}
    kernel = kernel_of_statements(query["source"], env, buffers, context.budget)
    analyser = KernelAnalyser(kernel, context.budget)
    stated, repair = [fact.passes for fact in context.assumptions], query.get("repair", False)
    check = SafetyCheck(analyser, stated=stated, known=declared(query, context) if repair else None)
    report = check.report()
    body, given = analyser.kernel.body, context.given()
    answer: Answer = {
        "parallel": {key: _finding(f, repair, given) for key, f in report.parallel.items()},
        "in_bounds": _finding(summary(report.accesses, body), repair, given),
        "well_formed": _finding(summary(report.well_formed, body), repair, given),
        **_dependences(report),
    }
    if query.get("picture"):
        from ..render.graph import dependence_picture

        answer["picture"] = _in_time(lambda: dependence_picture(report.dependences).svg)
    if query.get("smtlib"):
        answer["smtlib"] = _in_time(check.to_smtlib)
    if repair:
        _add_evidence(answer["dependences"], report)
    return answer


def _in_time(write: Callable[[], str]) -> str | None:
    try:
        return write()
    except OutOfTime:
        return None


def _unlisted() -> Answer:
    return {"dependences": None, "dependences_given": []}


def _no_extras(query: schema.CheckQuery | schema.DepsQuery) -> Answer:
    return {key: None for key in _EXTRAS if query.get(key)}


def _findings(report: Report, budget: Budget) -> Iterator[Answer]:
    for key, finding in report.parallel.items():
        yield _placed_finding("parallel", key, finding, required=key in report._required)
    for name, findings in (("in_bounds", report.accesses), ("initialised", report.initialised)):
        for finding in findings:
            budget.step("writing")
            yield _placed_finding(name, str(element_of(finding.node)), finding)
    for finding in report.well_formed:
        budget.step("writing")
        yield _placed_finding("well_formed", heading_of(finding.node), finding)


def _placed_finding(name: str, subject: str, finding: Finding, *, required: bool = True) -> Answer:
    """`places` says where its node is in the source, or where its faulty accesses are."""
    example = finding.counterexample
    positions = [node.position for node in (example.nodes if example else (finding.node,))]
    return {
        "check": name,
        "subject": subject,
        "required": required,
        **_finding(finding, repair=required, given=[]),
        **({"message": str(example)} if example else {}),
        "places": [{"line": at.line, "column": at.column} for at in dict.fromkeys(positions) if at],
    }


def _dependences(report: Report) -> Answer:
    """A part of the list would pass for a proof that there are no others, so it is all or null."""
    try:
        found = report.dependences
    except OutOfTime:
        return _unlisted()
    distinct = {tuple(entry.values()): entry for entry in map(_dependence, found)}
    listed = list(distinct.values())
    return {"dependences": listed, "dependences_given": list(report.dependences_given)}


def _add_evidence(entries: list[Answer] | None, report: Report) -> None:
    """An entry stands for all the dependences between two lines, so its repair excludes each."""
    alike: dict[tuple[object, ...], list[Dependence]] = {}
    for found in report.dependences if entries else ():
        alike.setdefault(tuple(_dependence(found).values()), []).append(found)
    groups = list(zip(entries or (), alike.values(), strict=True))
    for entry, group in groups:
        example = next((found.counterexample for found in group if found.counterexample), None)
        entry["counterexample"] = example and _counterexample(example)
        entry["message"] = example and str(example)
    for entry, group in groups:
        entry["repair"] = repair_text(joined(found.repair for found in group))


def _dependence(found: Dependence) -> Answer:
    return {
        "kind": found.kind,
        "buffer": found.buffer.name,
        **({} if found.sink_buffer is found.buffer else {"sink_buffer": found.sink_buffer.name}),
        "source_line": _line(found.source),
        "sink_line": _line(found.sink),
        "loop": found.loop,
        "distance": found.distance,
    }


def _finding(finding: Finding, repair: bool, given: list[str]) -> Answer:
    answer = with_given({"verdict": finding.verdict, "given": finding.given}, given)
    if finding.reason:
        answer["reason"] = finding.reason
    if example := finding.counterexample:
        answer["counterexample"] = _counterexample(example)
        if repair:
            answer["repair"] = repair_text(finding.repair)
    return answer


def _counterexample(example: Counterexample) -> Answer:
    answer: Answer = {
        "at": example.at,
        "iterations": list(example.iterations),
        "buffer": example.buffer,
        "index": list(example.index),
        "lines": [_line(node) for node in example.nodes],
        **({"contents": example.contents} if example.contents else {}),
    }
    if example.alias:
        buffer, index = example.alias
        answer["alias"] = {"buffer": buffer, "index": list(index)}
    return answer


def _line(node: Node) -> int | None:
    return node.position.line if node.position else None
