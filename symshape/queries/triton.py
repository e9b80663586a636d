"""Answer `triton`: the five checks of one launch of a kernel."""

import re
from contextlib import suppress

from symshape_solver import Budget, OutOfTime

from ..errors import ContradictionError, InvalidError, UnsupportedError
from ..ir.source import Source
from ..syntax.places import blamed, blaming, blaming_source, details_of
from ..triton.checks.deciding import Decider
from ..triton.checks.reporting import report, unfinished_report
from ..triton.findings import Counterexample, Finding
from ..triton.launch.files import kernel_named, launches
from ..triton.launch.guessing import guess_launch
from ..triton.launch.launches import LAUNCH_OPTIONS, JitKernel, Launch
from ..triton.semantics.files import FileModule
from . import schema
from .context import Context
from .envelope import Answer, with_given
from .grids import WrittenGrid
from .launch_arguments import ArgumentReader
from .repairs import declared, repair_text

_AT_LINE = re.compile(r"(?:`([^`]*)` )?at line ([0-9]{1,9})")


def triton(query: schema.TritonQuery, context: Context) -> Answer:
    try:
        decider = decider_of(query, context)
        found = report(decider, declared(query, context), lambda: context.budget)
    except OutOfTime as late:
        decider, found = None, unfinished_report(query["kernel"], str(late))
    findings, given = found._findings, context.given()
    answer: Answer = {name: with_given(_finding(f, query), given) for name, f in findings.items()}
    if query.get("smtlib"):
        answer["smtlib"] = None
        with suppress(OutOfTime):
            answer["smtlib"] = decider and "(reset)\n".join(decider.to_smtlib())
    return answer


def decider_of(query: schema.TritonQuery, context: Context) -> Decider:
    with blaming_source(query.get("file", "source")):
        source = _source(query)
        source.check_affordable(context.budget)
        module = FileModule(source)
        is_misnamed = module.kernels and query["kernel"] not in module.kernels
        with blaming("kernel" if is_misnamed else "source"):
            kernel = kernel_named(module, query["kernel"], context.budget)
        try:
            found = _launches(query, context, kernel)
        except InvalidError as error:
            _suggest_a_launch(error, query, module, context.budget)
            raise
        try:
            return Decider(kernel, found, context.facts, context.budget)
        except ContradictionError as error:
            raise blamed(error, "args", "assume" if query.get("assume") else "symbols") from None
        except UnsupportedError as error:  # A tensor does not fit its annotation or its alias.
            raise blamed(error, "args") from None


def _source(query: schema.TritonQuery) -> Source:
    return Source(query["source"], query.get("file", "source"))


def _launches(query: schema.TritonQuery, context: Context, kernel: JitKernel) -> list[Launch]:
    for name in query["args"]:
        with blaming(f"args.{name[:60]}"):
            kernel.check_names([name])
    reader = ArgumentReader(context, query["args"])
    constexprs = {parameter.name for parameter in kernel.parameters if parameter.is_constexpr}
    with blaming("args"):
        given = {name: reader.argument(name, name in constexprs) for name in query["args"]}
        context.check_consistent()
        return launches(
            kernel, given, WrittenGrid(context, query["grid"]), context.facts, context.budget
        )


def _suggest_a_launch(
    error: InvalidError, query: schema.TritonQuery, module: FileModule, budget: Budget
) -> None:
    """Offer a guess where the launch is incomplete, or was written for another kernel."""
    kernel = module.kernels[query["kernel"]]
    parameters = {each.arg for each in (*kernel.args.posonlyargs, *kernel.args.args)}
    given, allowed = query["args"], {*parameters, *LAUNCH_OPTIONS}
    with suppress(OutOfTime, RecursionError):
        guess = guess_launch(kernel, module.body, budget)
        if not (guess["args"].keys() <= given.keys() <= allowed and query["grid"]):
            # An argument that may be left out is not guessed, so one that is given stays.
            optional = allowed - guess["args"].keys()
            guess["args"] |= {name: value for name, value in given.items() if name in optional}
            details_of(error)["suggestion"] = guess


def _place_in(reason: str, query: schema.TritonQuery) -> Answer | None:
    """A reason names what is not modelled as in "`tl.laod` at line 8"."""
    if (found := _AT_LINE.search(reason)) is None:
        return None
    quoted, number = found[1], int(found[2])
    line = "".join(_source(query).lines[number - 1 : number])
    start = line.index(quoted if quoted and quoted in line else line.lstrip())
    return {"line": number, "column": start + 1} if line else None


def _finding(finding: Finding, query: schema.TritonQuery) -> Answer:
    answer: Answer = {"verdict": finding.verdict, "given": list(finding.given)}
    if finding.reason:
        answer["reason"] = finding.reason
        if place := _place_in(finding.reason, query):
            answer["places"] = [place]
    if example := finding.counterexample:
        answer["counterexample"], answer["message"] = _counterexample(example), str(example)
        places = dict.fromkeys(example.positions)
        answer["places"] = [{"line": place.line, "column": place.column} for place in places]
        if query.get("repair"):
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
