"""`symshape check`: findings as a compiler prints them."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InvalidError, SymshapeError
from ..queries.envelope import Answer, error_answer
from . import arguments
from .files import open_text
from .options import Assume, Symbols
from .picture import PictureFile, save_picture
from .report import Exit, exit_code

_TIMEOUT_MS = 20_000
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
    timeout_ms: Annotated[
        float, typer.Option(metavar="MS", help="The budget of the whole file.")
    ] = _TIMEOUT_MS,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
) -> None:
    """Prove kernels in bounds and race-free at every size. The file is never executed."""
    from ..ir.source import MAX_SOURCE_LENGTH

    name, source = "<stdin>" if file == "-" else file, ""
    try:
        for output in filter(None, (graph, picture)):
            if output.exists() and Path(file).exists() and output.samefile(file):
                raise InvalidError(f"{output} would overwrite {file}")
        if launch and (parallel or graph or picture):
            raise InvalidError("--parallel, --graph and --picture are not for Triton kernels")
        source = open_text(file).read(MAX_SOURCE_LENGTH + 1)
        query: Answer = {"source": source, "file": name, "timeout_ms": timeout_ms}
        query |= {"symbols": arguments.symbols(symbol or []), "assume": assume or []}
        options = {"parallel": parallel or [], "graph": bool(graph), "picture": bool(picture)}
        result = _check_launches(query, launch) if launch else _check_loops(query | options)
    except SymshapeError as error:
        result = error_answer(error.kind, str(error))
    dot, svg = result.pop("graph", None), result.pop("picture", None)
    if as_json:
        print(json.dumps(result))
    elif "error" in result:
        print(f"symshape: {result['error']['message']}", file=sys.stderr)
    else:
        for kernel in result["kernels"]:
            print("\n".join(_describe(kernel, name, source.split("\n"))))
    if graph and dot:
        graph.write_text(dot, encoding="utf-8")
    if picture:
        save_picture(picture, svg)
    raise typer.Exit(Exit.BAD_INPUT if "error" in result else exit_code("check", result))


def _check_loops(query: Answer) -> Answer:
    from ..queries.answer import answer

    result = answer({"op": "check", **query})
    if "error" in result and "jit" in query["source"]:
        from .launch import ask_for_a_launch

        ask_for_a_launch(query["source"], query["file"])
    return result


def _check_launches(query: Answer, launches: list[str]) -> Answer:
    """The answer has the shape of the `check` query's."""
    from ..analysis.safety.findings import worst
    from ..queries.answer import answer
    from .launch import launch_query

    kernels = []
    for launch in [launch_query(text, query["source"], query["file"]) for text in launches]:
        result = answer({"op": "triton", **query, **launch, "repair": True})
        if "error" in result:
            return result
        findings = [{"check": name, **finding} for name, finding in _parts(result)]
        verdict = worst(finding["verdict"] for finding in findings)
        kernels.append({"name": launch["kernel"], "verdict": verdict, "findings": findings})
    return {"verdict": worst(kernel["verdict"] for kernel in kernels), "kernels": kernels}


def _parts(result: Answer) -> list[tuple[str, Answer]]:
    """Every finding counts, whether or not this module has words for it."""
    return [(name, part) for name, part in result.items() if isinstance(part, dict)]


def _describe(kernel: Answer, file: str, lines: list[str]) -> Iterator[str]:
    from ..ir.expr import Position
    from ..ir.source import excerpt

    shown: set[tuple[Position, str]] = set()
    for finding in kernel["findings"]:
        refuted = finding["verdict"] == "refuted"
        claims = _CLAIMS if "subject" in finding else _LAUNCH_CLAIMS
        check = finding["check"]
        headings = claims.get(check, (f"{check} can fail", f"{check} is not proved"))
        heading = headings[not refuted].format(finding.get("subject"))
        if finding["verdict"] == "proved":
            continue
        if not finding.get("places"):  # a fault of the grid, say, is on no line
            detail = finding.get("message") or finding["reason"]
            yield f"{file}: {'error' if refuted else 'unknown'}: {heading}: {detail}"
            if finding.get("repair"):
                yield f"  it is proved safe if {finding['repair']}"
            continue
        first, *others = (Position(file, **place) for place in finding["places"])
        if (first, heading) in shown:  # `+=` is two accesses
            continue
        shown.add((first, heading))
        if not finding.get("required", True):
            yield f"{first}: note: {heading}: {finding.get('message') or finding['reason']}"
            continue
        yield f"{first}: {'error' if refuted else 'unknown'}: {heading}"
        yield excerpt(lines[first.line - 1], first)
        for other in others:
            yield f"{other}: note: the other access"
            yield excerpt(lines[other.line - 1], other)
        yield f"  {finding.get('message') or finding['reason']}"
        if finding.get("repair"):
            yield f"  it is proved safe if {finding['repair']}"
    yield f"{kernel['name']}: {kernel['verdict']}{_proved(kernel['findings'])}"
    given = (fact for part in (kernel, *kernel["findings"]) for fact in part.get("given", ()))
    yield from (f"  given {fact}" for fact in dict.fromkeys(given))


def _proved(findings: list[Answer]) -> str:
    """What holds, in brackets."""
    loops = [f["subject"] for f in findings if (f["check"], f["verdict"]) == ("parallel", "proved")]
    verdicts: dict[str, set[str]] = {}
    for finding in findings:
        verdicts.setdefault(finding["check"], set()).add(finding["verdict"])
    verdicts.pop("parallel", None)
    held = [name.replace("_", " ") for name, seen in verdicts.items() if seen == {"proved"}]
    held += [f"parallel in {', '.join(loops)}"] if loops else []
    return f" ({'; '.join(held)})" if held else ""
