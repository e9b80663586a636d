"""`symshape explain`."""

import json
import sys
from collections.abc import Iterator
from math import inf
from typing import Annotated, Any

import typer

from ..errors import SymshapeError
from ..queries.envelope import error_answer
from ..symbolic.results import show_point
from . import arguments
from .files import open_text
from .report import Exit

_TIMEOUT_MS = 20_000
_NO_CLAIM = (
    "found no claim about sizes. Paste the whole error, with its line such as `Not all values of`, "
    "`Could not guard on` or `Guard failed`, or give one condition a line."
)
_LOST_CLAIM = (
    "found no claim about sizes: PyTorch crashed while it worded its refusal, and the guard is "
    "lost. Call symshape.torch.export in place of torch.export.export, to prove it or to see it."
)
_MAY_BE_NEEDLESS = (
    "A guard may be only PyTorch's choice of a layout. symshape.torch.export does without those,\n"
    "and gives the source line of any other."
)


def explain(
    file: Annotated[str, typer.Argument(help="An error or a log; - for standard input")] = "-",
    symbol: Annotated[
        list[str] | None,
        typer.Option(
            "--symbol", "-s", metavar="NAME=MIN..MAX", help="A symbol's true range. Repeatable."
        ),
    ] = None,
    assume: Annotated[
        list[str] | None,
        typer.Option("--assume", "-a", metavar="CONDITION", help="A fact that holds. Repeatable."),
    ] = None,
    timeout_ms: Annotated[
        float, typer.Option(metavar="MS", help="The budget of the whole text.")
    ] = _TIMEOUT_MS,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
) -> None:
    """Whether the claims in a PyTorch or JAX error hold, and what to write."""
    from ..explain.cleaning import MAX_CHARACTERS
    from ..queries.answer import answer as ask

    try:
        given = {"symbols": arguments.symbols(symbol or ()), "assume": assume or []}
        with open_text(file) as stream:
            text = stream.read(MAX_CHARACTERS + 1).encode(errors="replace").decode()
        answer = ask({"op": "explain", "text": text, "timeout_ms": timeout_ms, **given})
    except SymshapeError as error:
        answer = error_answer(error.kind, str(error))
    if as_json:
        print(json.dumps(answer))
    if "error" in answer:
        if not as_json:
            print(f"symshape: {answer['error']['message']}", file=sys.stderr)
        raise typer.Exit(Exit.BAD_INPUT)
    verdicts = {finding["verdict"] for finding in answer["claims"]}
    if not verdicts:
        message = _LOST_CLAIM if "Cannot create Dim with inconsistent" in text else _NO_CLAIM
        print(f"symshape: {message}", file=sys.stderr)
        raise typer.Exit(Exit.BAD_INPUT)
    if not as_json:
        print("\n".join(_describe(answer)))
    if verdicts & {"sometimes", "never"}:
        raise typer.Exit(Exit.REFUTED)
    raise typer.Exit(Exit.UNKNOWN if "unknown" in verdicts or not answer["complete"] else Exit.OK)


def _describe(answer: dict[str, Any]) -> Iterator[str]:
    claims = answer["claims"]
    holding = sum(finding["verdict"] == "always" for finding in claims)
    # An export has dozens of true guards: put the others last, where the terminal shows them.
    for at, finding in enumerate(sorted(claims, key=lambda each: each["verdict"] != "always")):
        yield from [""] * bool(at)
        yield from _finding(finding)
    if len(claims) > 1:
        yield f"\nAlways true: {holding} of {len(claims)} claims."
    if not answer["complete"]:
        yield f"\nOnly the first {len(claims):,} claims were read."
    if answer["fix"]:
        yield "\nThese guards are all proved to hold with:"
        yield from (f"  {line}" for line in answer["fix"])
    if any(f["kind"] == "export_guard" and f["verdict"] == "sometimes" for f in claims):
        yield f"\n{_MAY_BE_NEEDLESS}"


def _finding(finding: dict[str, Any]) -> Iterator[str]:
    from ..guards.repair import show_range

    yield f"line {finding['line']}: {finding.get('claim', finding['pasted'])}"
    evidence = [
        f"{w} at {show_point(finding[f'{w}_at'])}"
        for w in ("true", "false")
        if f"{w}_at" in finding
    ]
    evidence += [finding["reason"]] if "reason" in finding else []
    yield f"  {finding['verdict']}" + ": " * bool(evidence) + ", ".join(evidence)
    for name, known in finding.get("symbols", {}).items():
        span = show_range(name, known.get("min", -inf), known.get("max", inf))
        source = f"{known['source']}; " if "source" in known else ""
        yield f"  given {span} ({source}{known['reason']})"
    facts = dict.fromkeys((*finding.get("assume", ()), *finding["given"]))
    yield from (f"  given {fact}" for fact in facts)
    yield from (f"  -> {advice}" for advice in finding.get("advice", ()))
