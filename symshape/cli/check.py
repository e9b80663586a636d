"""`symshape check` prints findings as a compiler does."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InvalidError, SymshapeError
from ..queries.envelope import Answer
from .files import name_of, read_python, save_picture
from .options import FILE_TIMEOUT_MS, Assume, Json, PictureFile, Symbols, Timeout
from .report import ask, exit_code, exiting_on_error, stated

_CLAIMS = {  # how each check reads when it is refuted, and when it is not decided
    "parallel": ("loop `{}` is not parallel", "loop `{}` is not proved parallel"),
    "in_bounds": ("`{}` can be out of bounds", "`{}` is not proved in bounds"),
    "initialised": ("`{}` can be read before it is written", "`{}` is not proved to be written"),
    "well_formed": ("`{}` can be undefined", "`{}` is not proved to be defined"),
}
_LAUNCH_CLAIMS = {
    "in_bounds": ("an access can be out of bounds", "not proved in bounds"),
    "race_free": ("two programs can race", "not proved race-free"),
    "lane_race_free": ("two lanes of a program can race", "not proved free of races between lanes"),
    "well_formed": ("the launch can be ill-formed", "not proved well-formed"),
    "no_overflow": ("an int32 can overflow", "not proved free of int32 overflow"),
}


def check(
    file: Annotated[str, typer.Argument(help="Python source of kernels; - for standard input")],
    parallel: Annotated[
        list[str] | None,
        typer.Option(metavar="LOOP", help="Require this `range` loop to be parallel. Repeatable."),
    ] = None,
    launch: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CALL",
            help="Check a Triton kernel, as in 'add[(cdiv(n, B),)](tensor(n), n, B=128)'."
            " Repeatable.",
        ),
    ] = None,
    symbol: Symbols = None,
    assume: Assume = None,
    graph: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the dependence graph, as DOT.")
    ] = None,
    picture: PictureFile = None,
    dependences: Annotated[
        bool,
        typer.Option("--dependences", help="List the dependences, each with its repair."),
    ] = False,
    timeout_ms: Timeout = FILE_TIMEOUT_MS,
    as_json: Json = False,
) -> None:
    """Prove kernels in bounds and race-free at every size. The file is never executed."""
    from ..ir.source import MAX_SOURCE_LENGTH

    name = name_of(file)
    with exiting_on_error(as_json):
        for output in filter(None, (graph, picture)):
            if output.exists() and Path(file).exists() and output.samefile(file):
                raise InvalidError(f"{output} would overwrite {file}")
        if launch and (parallel or graph or picture):
            raise InvalidError("--parallel, --graph and --picture are not for Triton kernels")
        if launch and dependences:
            raise InvalidError("--dependences is not for Triton kernels")
        source = read_python(file, MAX_SOURCE_LENGTH)
        query: Answer = {"source": source, "file": name, "timeout_ms": timeout_ms}
        query |= stated(symbol, assume)
        options = {"parallel": parallel or [], "graph": bool(graph), "picture": bool(picture)}
        options["repair"] = dependences
        result = _check_launches(query, launch) if launch else _check_loops(query | options)
    dot, svg = result.pop("graph", None), result.pop("picture", None)
    if as_json:
        print(json.dumps(result))
    else:
        if "reason" in result:
            print(f"{name}: unknown: {result['reason']}")
        for kernel in result["kernels"]:
            for line in _dependences(kernel, name) if dependences else ():
                print(line)
            print("\n".join(_describe(kernel, name, source.split("\n"))))
        for each in result.get("skipped", ()):
            place = f"{name}:{each['line']}:{each['column']}"
            print(f"{place}: warning: `{each['name']}` was not checked: {each['reason']}")
    if graph and dot:
        graph.write_text(dot, encoding="utf-8")
    if picture:
        save_picture(picture, svg)
    raise typer.Exit(exit_code("check", result))


def _check_loops(query: Answer) -> Answer:
    try:
        return ask({"op": "check", **query})
    except SymshapeError:
        if "jit" in query["source"]:
            from ..notation.launch import ask_for_a_launch

            ask_for_a_launch(query["source"], query["file"])
        raise


def _check_launches(query: Answer, launches: list[str]) -> Answer:
    """The answer has the shape of the `check` query's."""
    from ..analysis.safety.findings import worst
    from ..notation.launch import launch_query

    kernels = []
    for launch in [launch_query(text, query["source"], query["file"]) for text in launches]:
        result = ask({"op": "triton", **query, **launch, "repair": True})
        findings = [{"check": name, **finding} for name, finding in result.items()]
        verdict = worst(finding["verdict"] for finding in findings)
        kernels.append({"name": launch["kernel"], "verdict": verdict, "findings": findings})
    return {"verdict": worst(kernel["verdict"] for kernel in kernels), "kernels": kernels}


def _describe(kernel: Answer, file: str, lines: list[str]) -> Iterator[str]:
    from ..ir.expr import Position
    from ..ir.source import excerpt

    shown: set[tuple[Position, str]] = set()
    for finding in kernel["findings"]:
        if finding["verdict"] == "proved":
            continue
        refuted, check = finding["verdict"] == "refuted", finding["check"]
        claims = _CLAIMS if "subject" in finding else _LAUNCH_CLAIMS
        headings = claims.get(check, (f"{check} can fail", f"{check} is not proved"))
        heading = headings[not refuted].format(finding.get("subject"))
        level = "error" if refuted else "unknown"
        detail = finding.get("message") or finding["reason"]
        if not finding.get("places"):  # A fault of the grid, say, is on no line.
            yield f"{file}: {level}: {heading}: {detail}"
        else:
            first, *others = (Position(file, **place) for place in finding["places"])
            # `+=` is two accesses, and one call that is not modelled leaves every check open.
            if (key := (first, heading if refuted or "subject" in finding else detail)) in shown:
                continue
            shown.add(key)
            if not finding.get("required", True):
                yield f"{first}: note: {heading}: {detail}"
                continue
            yield f"{first}: {level}: {heading}"
            yield excerpt(lines[first.line - 1], first)
            for other in others:
                yield f"{other}: note: the other access"
                yield excerpt(lines[other.line - 1], other)
            yield f"  {detail}"
        if finding.get("promise"):
            yield f"  it is proved safe if {finding['promise']}"
        if finding.get("repair"):
            yield f"  it is proved safe if {finding['repair']}"
    yield f"{kernel['name']}: {kernel['verdict']}{_proved(kernel['findings'])}"
    given = (fact for part in (kernel, *kernel["findings"]) for fact in part.get("given", ()))
    yield from (f"  given {fact}" for fact in dict.fromkeys(given))


def _dependences(kernel: Answer, file: str) -> Iterator[str]:
    if kernel["dependences"] is None:
        yield f"{file}: unknown: the time ran out before the dependences were all found"
    for found in kernel["dependences"] or ():
        buffers = " and ".join(filter(None, (found["buffer"], found.get("sink_buffer"))))
        carried = f", carried by `{found['loop']}`" if found["loop"] else ""
        distance = f" at distance {found['distance']}" if found["distance"] else ""
        yield (
            f"{file}:{found['sink_line']}: note: {found['kind']} dependence on {buffers}"
            f" from line {found['source_line']}{carried}{distance}"
        )
        yield f"  {found['message'] or 'it is neither found nor ruled out'}"
        if found["repair"]:
            yield f"  it is proved absent if {found['repair']}"


def _proved(findings: list[Answer]) -> str:
    """List what holds, in brackets."""
    loops = [f["subject"] for f in findings if (f["check"], f["verdict"]) == ("parallel", "proved")]
    verdicts: dict[str, set[str]] = {}
    for finding in findings:
        verdicts.setdefault(finding["check"], set()).add(finding["verdict"])
    verdicts.pop("parallel", None)
    held = [name.replace("_", " ") for name, seen in verdicts.items() if seen == {"proved"}]
    held += [f"parallel in {', '.join(loops)}"] if loops else []
    return f" ({'; '.join(held)})" if held else ""
