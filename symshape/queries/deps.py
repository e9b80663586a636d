"""The `deps` operation, and the JSON forms of findings and dependences."""

from ..analysis.questions.oracle import Oracle
from ..analysis.safety.checks import SafetyCheck
from ..analysis.safety.findings import Finding, Report, summary
from ..errors import InvalidError
from ..ir.buffer import Buf
from ..ir.dtypes import INT64
from ..ir.expr import Node
from ..loops.kernels import kernel_of_statements
from ..symbolic.env import ShapeEnv
from ..symbolic.values import sym_int
from . import schema
from .context import Context
from .envelope import Answer


def deps(query: schema.Deps, context: Context) -> Answer:
    shapes = {
        name: [context.size(f"buffers.{name[:60]}[{at}]", size)[1] for at, size in enumerate(sizes)]
        for name, sizes in query["buffers"].items()
    }
    if both := [name for name in shapes if name in context.facts.ranges]:
        raise InvalidError(f"`{both[0]}` is both a symbol and a buffer")
    context.check_consistent()
    env = ShapeEnv._for_query(context.facts, context.budget)
    buffers = {
        name: Buf(name, [sym_int(size, env) for size in sizes], INT64)
        for name, sizes in shapes.items()
    }
    oracle = Oracle(kernel_of_statements(query["source"], env, buffers), context.budget)
    check = SafetyCheck(oracle, stated=[fact.passes for fact in context.assumptions])
    report, repair = check.report(), query.get("repair", False)
    body = oracle.kernel.body
    answer: Answer = {
        "parallel": {key: finding_answer(f, repair) for key, f in report.parallel.items()},
        "in_bounds": finding_answer(summary(report.accesses, body), repair),
        "well_formed": finding_answer(summary(report.well_formed, body), repair),
        "dependences": dependences_answer(report),
        "dependences_given": list(report.dependences_given),
    }
    if query.get("picture"):
        from ..render.graph import dependence_picture

        answer["picture"] = dependence_picture(report.dependences).svg
    if query.get("smtlib"):
        answer["smtlib"] = check.to_smtlib()
    return answer


def dependences_answer(report: Report) -> list[Answer]:
    dependences = dict.fromkeys(
        (d.kind, d.buffer.name, _line(d.source), _line(d.sink), d.loop, d.distance)
        for d in report.dependences
    )
    keys = ("kind", "buffer", "source_line", "sink_line", "loop", "distance")
    return [dict(zip(keys, values, strict=True)) for values in dependences]


def finding_answer(finding: Finding, repair: bool) -> Answer:
    answer: Answer = {"verdict": finding.verdict, "given": list(finding.given)}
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
