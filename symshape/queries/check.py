"""The `check` operation: every finding on every kernel of a source file."""

from collections.abc import Iterator

from ..analysis.questions.oracle import Oracle
from ..analysis.safety.checks import SafetyCheck
from ..analysis.safety.findings import Finding, Report, element_of, heading_of, worst
from ..errors import InvalidError
from ..loops.kernels import parse_kernels
from . import schema
from .context import Context
from .deps import dependences_answer, finding_answer
from .envelope import Answer


def check(query: schema.Check, context: Context) -> Answer:
    if query.get("symbols") or query.get("assume"):
        raise InvalidError(
            "a kernel states its own symbols and assumptions: parameters and asserts"
        )
    kernels = parse_kernels(query["source"], file=query.get("file", "source"))
    checks = [SafetyCheck(Oracle(kernel, context.budget)) for kernel in kernels]
    loops = [[loop.key for loop in check.oracle.program.loops] for check in checks]
    wanted, known = query.get("parallel", []), dict.fromkeys(key for keys in loops for key in keys)
    if missing := [key for key in wanted if key not in known]:
        raise InvalidError(f"no loop is called `{missing[0]}`; they are {', '.join(known)}")
    # Every verdict comes before any repair or dependence can spend the budget.
    reports = [
        check.report([key for key in wanted if key in keys], smallest=True)
        for check, keys in zip(checks, loops, strict=True)
    ]
    named = [(kernel.name, report) for kernel, report in zip(kernels, reports, strict=True)]
    answer: Answer = {
        "verdict": worst(report.verdict for report in reports),
        "kernels": [
            {
                "name": name,
                "verdict": report.verdict,
                "given": list(report.given),
                "findings": list(_findings(report)),
            }
            for name, report in named
        ],
    }
    for entry, report in zip(answer["kernels"], reports, strict=True):
        entry["dependences"] = dependences_answer(report)
        entry["dependences_given"] = list(report.dependences_given)
    if query.get("graph"):
        from ..render.dot import dependence_graph

        answer["graph"] = dependence_graph({name: report.dependences for name, report in named})
    if query.get("picture"):
        from ..render.graph import dependence_picture

        answer["picture"] = dependence_picture({name: r.dependences for name, r in named}).svg
    if query.get("smtlib"):
        for entry, check in zip(answer["kernels"], checks, strict=True):
            entry["smtlib"] = check.to_smtlib()
    return answer


def _findings(report: Report) -> Iterator[Answer]:
    for key, finding in report.parallel.items():
        yield placed_finding("parallel", key, finding, required=key in report._required)
    for name, findings in (("in_bounds", report.accesses), ("initialised", report.initialised)):
        for finding in findings:
            yield placed_finding(name, str(element_of(finding.node)), finding)
    for finding in report.well_formed:
        yield placed_finding("well_formed", heading_of(finding.node), finding)


def placed_finding(name: str, subject: str, finding: Finding, *, required: bool = True) -> Answer:
    """`places` has where it stands, or where its faulty accesses do."""
    example = finding.counterexample
    positions = [node.position for node in (example.nodes if example else (finding.node,))]
    return {
        "check": name,
        "subject": subject,
        "required": required,
        **finding_answer(finding, repair=required),
        **({"message": str(example)} if example else {}),
        "places": [{"line": at.line, "column": at.column} for at in dict.fromkeys(positions) if at],
    }
