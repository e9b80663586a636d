"""The options that several subcommands take."""

from typing import Annotated

import typer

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
