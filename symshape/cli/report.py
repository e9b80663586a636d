"""Report answers and errors as people read them, and as exit codes."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum, StrEnum

import typer

from ..notation import arguments
from ..queries.envelope import Answer, answer_to_error
from ..symbolic.given import qualified
from ..symbolic.results import Collision, show_point


class Exit(IntEnum):
    OK = 0
    REFUTED = 1
    BAD_INPUT = 2
    UNKNOWN = 3
    CLOSED_PIPE = 141  # as if by SIGPIPE


class Language(StrEnum):
    PYTHON = "python"
    C = "c"
    SMTLIB = "smtlib"
    JSON = "json"


@contextmanager
def exiting_on_error(as_json: bool = False) -> Iterator[None]:
    try:
        yield
    except OSError:  # The output has failed, which `main` reports.
        raise
    except Exception as error:
        answer = answer_to_error(error)
        if as_json:
            print(json.dumps(answer))
        else:
            print(f"symshape: {answer['error']['message']}", file=sys.stderr)
        raise typer.Exit(Exit.BAD_INPUT) from None


def stated(symbols: list[str] | None, assume: list[str] | None) -> Answer:
    return {"symbols": arguments.symbols(symbols or ()), "assume": assume or []}


def ask(query: Answer) -> Answer:
    from ..queries.answer import answer_or_raise  # `--help` should not wait for Pydantic.

    return answer_or_raise(query)


def exit_code(op: str, answer: Answer) -> Exit:
    verdicts = {
        part.get("verdict") for part in (answer, *answer.values()) if isinstance(part, dict)
    }
    if "unknown" in verdicts:
        return Exit.UNKNOWN
    # A layout is a description, not a claim: not being channels-last is no failure.
    if op != "layout" and verdicts & {"never", "sometimes", "refuted"}:
        return Exit.REFUTED
    return Exit.OK


def describe(op: str, answer: Answer) -> Iterator[str]:
    match op:
        case "prove":
            yield f"{qualified(answer['verdict'], answer['given'])} (by {answer['by']})"
            yield from _evidence(answer)
        case "simplify":
            low, high = ("" if answer[end] is None else answer[end] for end in ("min", "max"))
            yield answer["expr"]
            yield f"  range {low}..{high}" if (low, high) != ("", "") else "  no bounds found"
            yield from (f"  given {fact}" for fact in answer["given"])
        case "guards":
            yield from answer["guards"] or ["True"]
            if "conflict" in answer:
                yield f"# no sizes in the ranges satisfy {_quoted(answer['conflict'])}"
            for each in () if "conflict" in answer else answer.get("dropped") or ():
                reasons = _quoted(each["implied_by"]) or "the ranges"
                yield f"# {_quoted([each['guard']])} follows from {reasons}"
            if not answer["irredundant"]:
                yield "# the budget ran out, so some of these may be redundant"
            yield from (f"# given {fact}" for fact in answer["given"])
        case _:
            common = answer.get("given", [])
            yield from (f"given {fact}" for fact in common)
            if "numel" in answer:
                yield f"numel: {answer['numel']}"
            for name, part in answer.items():
                if isinstance(part, dict):
                    own = [fact for fact in part["given"] if fact not in common]
                    yield f"{name}: {qualified(part['verdict'], own)}"
                    yield from _evidence(part)


def _quoted(conditions: list[str]) -> str:
    """Each stays on its comment's line."""
    return " and ".join(f"`{' '.join(condition.split())}`" for condition in conditions)


def _evidence(result: Answer) -> Iterator[str]:
    if "condition" in result and result["verdict"] in ("sometimes", "unknown"):
        yield f"  exactly when {result['condition']}"
    for word in ("true", "false"):
        if result.get(f"{word}_at"):
            yield f"  {word} at {show_point(result[f'{word}_at'])}"
    if example := result.get("counterexample"):
        yield f"  {Collision(example['at'], example['indices'])}"
    if "needs" in result:
        yield from [f"  needs {need}" for need in result["needs"]] or ["  needs only the ranges"]
    if "reason" in result:
        yield f"  {result['reason']}"
    if result.get("repair"):
        yield f"  it is proved if {result['repair']}"
