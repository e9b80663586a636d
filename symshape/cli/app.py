"""Define the command, and the subcommands that ask one small query."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Annotated, Any

import typer

from symshape_solver import DEFAULT_TIMEOUT_MS

from ..errors import SymshapeError
from ..notation import arguments
from .audit import audit
from .batch import batch
from .check import check
from .explain import explain
from .files import name_of, read_text, save_picture
from .options import Assume, Json, PictureFile, Symbols, Timeout
from .report import Language, ask, describe, exit_code, exiting_on_error, stated
from .serve import serve

app = typer.Typer(
    help="Proofs and counterexamples about tensors whose sizes are symbols.",
    epilog="Exit codes: 0 proved or done, 1 refuted, 2 bad input, 3 unknown.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

_MAX_GUARD_FILE = 100_000_000  # characters

Smtlib = Annotated[bool, typer.Option("--smtlib", help="Print the question as SMT-LIB.")]
Repair = Annotated[bool, typer.Option(help="Look for a guard under which nothing collides.")]
View = Annotated[str, typer.Argument(help="sizes : strides [: offset], as in 'n, d : 3*d, 1 : d'")]


@app.callback(invoke_without_command=True, subcommand_metavar="COMMAND [ARGS]...")
def _options(
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if show_version:
        print(f"symshape {version('symshape')}")
        raise typer.Exit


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
    with _question("prove", symbol, assume, timeout_ms, as_json, smtlib) as query:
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
    with _question("simplify", symbol, assume, timeout_ms, as_json, smtlib) as query:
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
    repair: Repair = True,
) -> None:
    """Whether a view is contiguous, channels-last, dense and free of overlap."""
    with _question("layout", symbol, assume, timeout_ms, as_json, smtlib, picture) as query:
        query.update(arguments.view(view), repair=repair and not smtlib)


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
    repair: Repair = True,
) -> None:
    """Whether two views of one storage are disjoint."""
    with _question("overlap", symbol, assume, timeout_ms, as_json, smtlib, picture) as query:
        query.update(a=arguments.view(a), b=arguments.view(b), repair=repair and not smtlib)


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
    explain: Annotated[
        bool, typer.Option("--explain", help="Say what implies each guard that is dropped.")
    ] = False,
    timeout_ms: Timeout = DEFAULT_TIMEOUT_MS,
    as_json: Json = False,
) -> None:
    """Drop and merge guards, or write code that checks them."""
    if not guard and file is None:
        raise typer.BadParameter("give guards as arguments, or with --file")
    places: dict[str, str] = {}
    with _question(
        "guards", symbol, assume, timeout_ms, as_json, emit=emit, places=places
    ) as query:
        query["explain"] = explain
        conditions = query["guards"] = list(guard or ())
        for place, text in _guards_in(file) if file else ():
            places[f"guards[{len(conditions)}]"] = place
            conditions.append(text)
        if file and not places:  # A step that failed leaves such a file, and all sizes would pass.
            print(f"symshape: {name_of(file)} has no guards", file=sys.stderr)


def _guards_in(file: str) -> Iterator[tuple[str, str]]:
    """Yield each with its place. Files that were joined have a byte order mark on later lines."""
    for number, line in enumerate(read_text(file, _MAX_GUARD_FILE).split("\n"), 1):
        if text := line.removeprefix("\ufeff").partition("#")[0].rstrip():
            yield f"{name_of(file)}:{number}", text


for command in (check, explain, audit, serve, batch):
    app.command()(command)


@contextmanager
def _question(
    op: str,
    symbols: list[str] | None,
    assume: list[str] | None,
    timeout_ms: float,
    as_json: bool,
    smtlib: bool = False,
    picture: PictureFile = None,
    emit: Language | None = None,
    places: dict[str, str] | None = None,
) -> Iterator[dict[str, Any]]:
    """Let the block complete a query; then answer it, print and exit.

    `emit` names a key of the answer to print as it is. `places` renames the places in errors.
    """
    query: dict[str, Any] = {"op": op, "timeout_ms": timeout_ms}
    emit = Language.SMTLIB if smtlib else emit
    if emit in (Language.SMTLIB, Language.JSON):
        query[str(emit)] = True
    if picture:
        query["picture"] = True
    with exiting_on_error(as_json):
        try:
            yield query
            result = ask(query | stated(symbols, assume))
        except SymshapeError as error:
            raise (error if as_json else _reworded(error, places or {})) from None
    svg = result.pop("picture", None)
    if as_json:
        print(json.dumps(result))
    else:
        print(result[emit].rstrip() if emit else "\n".join(describe(op, result)))
    sys.stdout.flush()
    if picture:
        save_picture(picture, svg)
    raise typer.Exit(exit_code(op, result))


def _reworded(error: SymshapeError, places: dict[str, str]) -> SymshapeError:
    place, colon, message = str(error).partition(":")
    advice = "\nDeclare it with --symbol." if "not a declared symbol" in message else ""
    return SymshapeError(places.get(place, place) + colon + message + advice)
