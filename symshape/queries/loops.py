"""Answer `check`, about the kernels of a source file, and `deps`, about bare statements."""

from collections.abc import Iterator

from ..analysis.questions.analyser import KernelAnalyser
from ..analysis.safety.checks import SafetyCheck
from ..analysis.safety.findings import Finding, Report, element_of, heading_of, summary, worst
from ..errors import InvalidError
from ..ir.buffer import Buf
from ..ir.dtypes import INT64
from ..ir.expr import Node
from ..loops.kernels import kernel_of_statements, parse_kernels
from ..symbolic.values import sym_int
from . import schema
from .context import Context
from .envelope import Answer, with_given


def check(query: schema.CheckQuery, context: Context) -> Answer:
    if query.get("symbols") or query.get("assume"):
        problem = "a kernel states its own symbols and assumptions: parameters and asserts"
        raise InvalidError(problem)
    kernels = parse_kernels(query["source"], file=query.get("file", "source"))
    checks = [SafetyCheck(KernelAnalyser(kernel, context.budget)) for kernel in kernels]
    loops = [[loop.key for loop in check.analyser.program.loops] for check in checks]
    wanted, known = query.get("parallel", []), dict.fromkeys(key for keys in loops for key in keys)
    if missing := [key for key in wanted if key not in known]:
        raise InvalidError(f"no loop is called `{missing[0]}`; they are {', '.join(known)}")
    # Every verdict comes before any repair or dependence can spend the budget.
    reports = [
        check.report([key for key in wanted if key in keys], smallest=True)
        for check, keys in zip(checks, loops, strict=True)
    ]
    entries = [
        {
            "name": kernel.name,
            "verdict": report.verdict,
            "given": list(report.given),
            "findings": list(_findings(report)),
        }
        for kernel, report in zip(kernels, reports, strict=True)
    ]
    for entry, report in zip(entries, reports, strict=True):
        entry |= _dependences(report)
    graphs = {k.name: report.dependences for k, report in zip(kernels, reports, strict=True)}
    answer: Answer = {"verdict": worst(report.verdict for report in reports), "kernels": entries}
    if query.get("graph"):
        from ..render.dot import dependence_graph

        answer["graph"] = dependence_graph(graphs)
    if query.get("picture"):
        from ..render.graph import dependence_picture

        answer["picture"] = dependence_picture(graphs).svg
    if query.get("smtlib"):
        for entry, check in zip(entries, checks, strict=True):
            entry["smtlib"] = check.to_smtlib()
    return answer


def deps(query: schema.DepsQuery, context: Context) -> Answer:
    shapes = {
        name: [context.size(f"buffers.{name[:60]}[{at}]", size)[1] for at, size in enumerate(sizes)]
        for name, sizes in query["buffers"].items()
    }
    if both := [name for name in shapes if name in context.facts.ranges]:
        raise InvalidError(f"`{both[0]}` is both a symbol and a buffer")
    context.check_consistent()
    env = context.env()
    buffers = {
        name: Buf(name, [sym_int(size, env) for size in sizes], INT64)
        for name, sizes in shapes.items()
    }
    analyser = KernelAnalyser(kernel_of_statements(query["source"], env, buffers), context.budget)
    check = SafetyCheck(analyser, stated=[fact.passes for fact in context.assumptions])
    report, repair = check.report(), query.get("repair", False)
    body, given = analyser.kernel.body, context.given()
    answer: Answer = {
        "parallel": {key: _finding(f, repair, given) for key, f in report.parallel.items()},
        "in_bounds": _finding(summary(report.accesses, body), repair, given),
        "well_formed": _finding(summary(report.well_formed, body), repair, given),
        **_dependences(report),
    }
    if query.get("picture"):
        from ..render.graph import dependence_picture

        answer["picture"] = dependence_picture(report.dependences).svg
    if query.get("smtlib"):
        answer["smtlib"] = check.to_smtlib()
    return answer


def _findings(report: Report) -> Iterator[Answer]:
    for key, finding in report.parallel.items():
        yield _placed_finding("parallel", key, finding, required=key in report._required)
    for name, findings in (("in_bounds", report.accesses), ("initialised", report.initialised)):
        for finding in findings:
            yield _placed_finding(name, str(element_of(finding.node)), finding)
    for finding in report.well_formed:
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
    dependences = dict.fromkeys(
        (d.kind, d.buffer.name, _line(d.source), _line(d.sink), d.loop, d.distance)
        for d in report.dependences
    )
    keys = ("kind", "buffer", "source_line", "sink_line", "loop", "distance")
    listed = [dict(zip(keys, values, strict=True)) for values in dependences]
    return {"dependences": listed, "dependences_given": list(report.dependences_given)}


def _finding(finding: Finding, repair: bool, given: list[str]) -> Answer:
    answer = with_given({"verdict": finding.verdict, "given": finding.given}, given)
    if finding.reason:
        answer["reason"] = finding.reason
    if example := finding.counterexample:
        answer["counterexample"] = {
            "at": example.at,
            "iterations": list(example.iterations),
            "buffer": example.buffer,
            "index": list(example.index),
            "lines": [_line(node) for node in example.nodes],
            **({"contents": example.contents} if example.contents else {}),
        }
        if repair:
            answer["repair"] = finding.repair[0].condition if finding.repair else None
    return answer


def _line(node: Node) -> int | None:
    return node.position.line if node.position else None
