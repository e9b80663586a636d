"""The subcommands."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Annotated, Any, NoReturn

import typer

from symshape_solver import DEFAULT_TIMEOUT_MS

from ..errors import SymshapeError
from ..queries.envelope import Answer, error_answer
from . import arguments
from .audit import audit
from .check import check
from .explain import explain
from .files import open_text
from .options import Assume, Symbols
from .picture import PictureFile, save_picture
from .report import Exit, Language, describe, exit_code
from .serve import serve

app = typer.Typer(
    help="Proofs and counterexamples about tensors whose sizes are symbols.",
    epilog="Exit codes: 0 proved or done, 1 refuted, 2 bad input, 3 unknown.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Timeout = Annotated[float, typer.Option(metavar="MS", help="The budget of the whole query.")]
Json = Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")]
Smtlib = Annotated[bool, typer.Option("--smtlib", help="Print the question as SMT-LIB.")]
View = Annotated[str, typer.Argument(help="sizes : strides [: offset], as in 'n, d : 3*d, 1 : d'")]


def main() -> None:
    try:
        app(prog_name="symshape")
    except OSError as error:
        print(f"symshape: {error}", file=sys.stderr)
        _leave(Exit.BAD_INPUT)


def _leave(code: Exit) -> NoReturn:
    """Exit after a failed write, without Python trying to flush the output again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(code)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"symshape {version('symshape')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def prove(
    claim: Annotated[str, typer.Argument(help="A condition, as in '(n + 7)//8*8 >= n'")],
    symbol: Symbols = None,
    assume: Assume = None,
    explain: Annotated[bool, typer.Option("--explain", help="List the assumptions used.")] = False,
    timeout_ms: Timeout = DEFAULT_TIMEOUT_MS,
    as_json: Json = False,
    smtlib: Smtlib = False,
) -> None:
    """Whether a claim holds always, never or sometimes."""
    with _question("prove", symbol, assume, timeout_ms, as_json, "smtlib" * smtlib) as query:
        query.update(claim=claim, explain=explain)


@app.command()
def simplify(
    expr: Annotated[str, typer.Argument(help="An expression, as in 'max(1, n)*8//4'")],
    symbol: Symbols = None,
    assume: Assume = None,
    timeout_ms: Timeout = DEFAULT_TIMEOUT_MS,
    as_json: Json = False,
    smtlib: Smtlib = False,
) -> None:
    """A simpler equal expression, and its bounds."""
    with _question("simplify", symbol, assume, timeout_ms, as_json, "smtlib" * smtlib) as query:
        query.update(expr=expr)


@app.command()
def layout(
    view: View,
    symbol: Symbols = None,
    assume: Assume = None,
    timeout_ms: Timeout = DEFAULT_TIMEOUT_MS,
    as_json: Json = False,
    smtlib: Smtlib = False,
    picture: PictureFile = None,
) -> None:
    """Whether a view is contiguous, channels-last, dense and free of overlap."""
    emit = "smtlib" * smtlib
    with _question("layout", symbol, assume, timeout_ms, as_json, emit, picture=picture) as query:
        query.update(arguments.view(view))


@app.command()
def overlap(
    a: View,
    b: View,
    symbol: Symbols = None,
    assume: Assume = None,
    timeout_ms: Timeout = DEFAULT_TIMEOUT_MS,
    as_json: Json = False,
    smtlib: Smtlib = False,
    picture: PictureFile = None,
) -> None:
    """Whether two views of one storage are disjoint."""
    emit = "smtlib" * smtlib
    with _question("overlap", symbol, assume, timeout_ms, as_json, emit, picture=picture) as query:
        query.update(a=arguments.view(a), b=arguments.view(b))


@app.command()
def guards(
    guard: Annotated[list[str] | None, typer.Argument(help="Conditions")] = None,
    file: Annotated[
        str | None,
        typer.Option("--file", "-f", metavar="FILE", help="More guards, one a line; - for stdin."),
    ] = None,
    symbol: Symbols = None,
    assume: Assume = None,
    emit: Annotated[Language | None, typer.Option(help="Print the check in this form.")] = None,
    timeout_ms: Timeout = DEFAULT_TIMEOUT_MS,
    as_json: Json = False,
) -> None:
    """Drop and merge guards, or write code that checks them."""
    if not guard and file is None:
        raise typer.BadParameter("give guards as arguments, or with --file")
    places: dict[str, str] = {}
    with _question("guards", symbol, assume, timeout_ms, as_json, emit or "", places) as query:
        conditions = query["guards"] = list(guard or ())
        for number, line in enumerate(open_text(file) if file else (), 1):
            if text := line.partition("#")[0].rstrip():
                places[f"guards[{len(conditions)}]"] = f"{file}:{number}"
                conditions.append(text)


app.command()(check)
app.command()(explain)
app.command()(audit)
app.command()(serve)


@app.command()
def batch(
    file: Annotated[str, typer.Argument(help="Queries as JSON Lines; - for standard input")],
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", min=1, max=256, help="Workers; by default one for each core."),
    ] = None,
) -> None:
    """Answer a file of queries: one JSON answer a line, in order."""
    from .batch import run_batch

    try:
        errors = run_batch(file, jobs)
    except BrokenPipeError:
        _leave(Exit.CLOSED_PIPE)
    except SymshapeError as error:
        _fail(str(error))
    if errors:
        _fail(f"{errors} of the answers {'is an error' if errors == 1 else 'are errors'}")


@contextmanager
def _question(
    op: str,
    symbols: list[str] | None,
    assume: list[str] | None,
    timeout_ms: float,
    as_json: bool,
    emit: str,
    places: dict[str, str] | None = None,
    picture: PictureFile = None,
) -> Iterator[dict[str, Any]]:
    """Let the block complete a query; then answer it, print and exit.

    `emit` names a key of the answer to print as it is. `places` renames the places in errors.
    """
    from ..queries.answer import answer

    query: dict[str, Any] = {"op": op, "assume": assume or [], "timeout_ms": timeout_ms}
    if emit in ("smtlib", "json"):
        query[emit] = True
    if picture:
        query["picture"] = True
    result: Answer
    try:
        yield query
        result = answer({**query, "symbols": arguments.symbols(symbols or ())})
    except SymshapeError as error:
        result = error_answer(error.kind, str(error))
    svg = result.pop("picture", None)
    if as_json:
        print(json.dumps(result))
    elif "error" in result:
        place, colon, message = result["error"]["message"].partition(":")
        advice = "\nDeclare it with --symbol." * ("not a declared symbol" in message)
        _fail((places or {}).get(place, place) + colon + message + advice)
    else:
        print(result[emit].rstrip() if emit else "\n".join(describe(op, result)))
    sys.stdout.flush()
    if picture:
        save_picture(picture, svg)
    raise typer.Exit(exit_code(op, result))


def _fail(message: str) -> NoReturn:
    print(f"symshape: {message}", file=sys.stderr)
    raise typer.Exit(Exit.BAD_INPUT)
