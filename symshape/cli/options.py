"""Define the options that several subcommands take."""

from pathlib import Path
from typing import Annotated

import typer


def _svg_only(path: Path | None) -> Path | None:
    """This also keeps a slip from overwriting the kernel's source."""
    if path and path.suffix.lower() != ".svg":
        raise typer.BadParameter(f"pictures are SVG, so name the file {path.stem or 'picture'}.svg")
    return path


Symbols = Annotated[
    list[str] | None,
    typer.Option(
        "--symbol",
        "-s",
        metavar="NAME[=MIN..MAX]",
        help="Declare symbols: n (at least 0), n=1.., m,n=1..64, x=.. (any integer). Repeatable.",
    ),
]
Assume = Annotated[
    list[str] | None,
    typer.Option("--assume", "-a", metavar="CONDITION", help="A fact that holds. Repeatable."),
]
PictureFile = Annotated[
    Path | None,
    typer.Option("--picture", metavar="FILE.svg", callback=_svg_only, help="Draw the answer."),
]
Timeout = Annotated[float, typer.Option(metavar="MS", help="The budget of all the work.")]
Json = Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")]

FILE_TIMEOUT_MS = 20_000
