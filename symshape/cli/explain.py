"""`symshape explain` prints the verdict on each claim of a pasted error, and the advice."""

import json
import sys
from collections.abc import Iterator
from math import inf
from typing import Annotated, Any

import typer

from ..guards.repair import show_range
from ..symbolic.results import show_point
from .files import read_text
from .options import FILE_TIMEOUT_MS, Assume, Json, Timeout
from .report import Exit, ask, exiting_on_error, stated

_NO_CLAIM = (
    "found no claim about sizes. Paste the whole error, with its line such as `Not all values of`, "
    "`Could not guard on`, `Guard failed` or `Recompiling function`, or give one condition a line."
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
            "--symbol",
            "-s",
            metavar="NAME=MIN..MAX",
            help="The true range of a name in the message, as in 'x.size()[0]=1..64'. Repeatable.",
        ),
    ] = None,
    assume: Assume = None,
    timeout_ms: Timeout = FILE_TIMEOUT_MS,
    as_json: Json = False,
) -> None:
    """Whether the claims in a PyTorch or JAX error hold, and what to write."""
    from ..explain.cleaning import MAX_CHARACTERS
    from ..explain.messages import LOST_GUARD

    with exiting_on_error(as_json):
        text = read_text(file, MAX_CHARACTERS)
        query = {"op": "explain", "text": text, "timeout_ms": timeout_ms}
        answer = ask(query | stated(symbol, assume))
    if as_json:
        print(json.dumps(answer))
    verdicts = {finding["verdict"] for finding in answer["claims"]}
    if not verdicts and answer["complete"]:
        message = _LOST_CLAIM if LOST_GUARD in text else _NO_CLAIM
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
    ordered = sorted(claims, key=lambda each: each["verdict"] != "always")
    yield "\n\n".join("\n".join(_finding(finding)) for finding in ordered)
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
    yield f"line {finding['line']}: {finding.get('claim', finding['pasted'])}"
    words = [word for word in ("true", "false") if f"{word}_at" in finding]
    evidence = [f"{word} at {show_point(finding[f'{word}_at'])}" for word in words]
    evidence += [finding["reason"]] if "reason" in finding else []
    verdict = finding["verdict"]
    yield f"  {verdict}: {', '.join(evidence)}" if evidence else f"  {verdict}"
    for name, known in finding.get("symbols", {}).items():
        span = show_range(name, known.get("min", -inf), known.get("max", inf))
        source = f"{known['source']}; " if "source" in known else ""
        yield f"  given {span} ({source}{known['reason']})"
    facts = dict.fromkeys((*finding.get("assume", ()), *finding["given"]))
    yield from (f"  given {fact}" for fact in facts)
    yield from (f"  -> {advice}" for advice in finding.get("advice", ()))
