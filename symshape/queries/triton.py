"""Answer `triton`: the five checks of one launch of a kernel."""

from collections.abc import Mapping
from contextlib import suppress

from symshape_solver import OutOfTime, Poly

from ..ir.source import Source
from ..triton.checks.deciding import Decider
from ..triton.checks.reporting import report, unfinished_report
from ..triton.findings import Counterexample, Finding
from ..triton.launch.files import kernel_named, launches
from ..triton.semantics.files import FileModule
from ..triton.semantics.values import Integer, Value
from . import schema
from .context import Context
from .envelope import Answer, with_given
from .launch_arguments import ArgumentReader
from .repairs import declared, repair_text


def triton(query: schema.TritonQuery, context: Context) -> Answer:
    try:
        decider = decider_of(query, context)
        found = report(decider, declared(query, context), lambda: context.budget)
    except OutOfTime as late:
        decider, found = None, unfinished_report(query["kernel"], str(late))
    findings, repair, given = found._findings, query.get("repair", False), context.given()
    answer: Answer = {name: with_given(_finding(f, repair), given) for name, f in findings.items()}
    if query.get("smtlib"):
        answer["smtlib"] = None
        with suppress(OutOfTime):
            answer["smtlib"] = decider and "(reset)\n".join(decider.to_smtlib())
    return answer


def decider_of(query: schema.TritonQuery, context: Context) -> Decider:
    source = Source(query["source"], query.get("file", "source"))
    source.check_affordable(context.budget)
    kernel = kernel_named(FileModule(source), query["kernel"], context.budget)
    reader = ArgumentReader(context, query["args"])
    constexprs = {parameter.name for parameter in kernel.parameters if parameter.is_constexpr}
    given = {name: reader.argument(name, name in constexprs) for name in query["args"]}
    context.check_consistent()

    def grid(arguments: Mapping[str, Value]) -> list[Poly]:
        integers = {
            name: value.number
            for name, value in arguments.items()
            if isinstance(value, Integer) and name not in context.facts.ranges
        }
        return [
            context.integer_with(f"grid[{at}]", g, integers) for at, g in enumerate(query["grid"])
        ]

    found = launches(kernel, given, grid, context.facts, context.budget)
    return Decider(kernel, found, context.facts, context.budget)


def _finding(finding: Finding, repair: bool) -> Answer:
    answer: Answer = {"verdict": finding.verdict, "given": list(finding.given)}
    if finding.reason:
        answer["reason"] = finding.reason
    if example := finding.counterexample:
        answer["counterexample"], answer["message"] = _counterexample(example), str(example)
        places = dict.fromkeys(example.positions)
        answer["places"] = [{"line": place.line, "column": place.column} for place in places]
        if repair:
            if finding.promise:
                answer["promise"] = finding.promise
            answer["repair"] = repair_text(finding.repair)
    return answer


def _counterexample(example: Counterexample) -> Answer:
    answer: Answer = {
        "at": example.at,
        "programs": list(map(list, example.programs)),
        "lanes": list(map(list, example.lanes)),
        "iterations": list(example.iterations),
        "lines": [position.line for position in example.positions],
    }
    if example.value is not None:
        answer["value"] = example.value
    if example.triton:
        answer["triton"] = example.triton
    if example.pointer is not None:
        answer |= {"pointer": example.pointer, "offset": example.offset}
    if example.undefined:
        answer["undefined"] = list(map(list, example.undefined.items()))
    if example.config:
        answer["config"] = dict(example.config)
    if example.contents:
        answer["loaded"] = {p: list(map(list, at.items())) for p, at in example.contents.items()}
    return answer
