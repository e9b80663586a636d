"""`symshape batch` writes answers to standard output, and progress to a terminal."""

import sys
from contextlib import closing
from typing import Annotated

import typer

from ..errors import SymshapeError
from .files import read_queries
from .process import unwinding_on_signals
from .report import exiting_on_error


def batch(
    file: Annotated[str, typer.Argument(help="Queries as JSON Lines; - for standard input")],
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", min=1, max=256, help="Workers; by default one for each core."),
    ] = None,
) -> None:
    """Answer a file of queries: one JSON answer a line, in order."""
    with exiting_on_error():
        with unwinding_on_signals():
            errors = _run(file, jobs)
        if errors:
            are = "is an error" if errors == 1 else "are errors"
            raise SymshapeError(f"{errors} of the answers {are}")


def _run(path: str, jobs: int | None) -> int:
    """Return the number of answers that are errors."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    from ..workers.batch import cores, replies_to

    is_shown = sys.stderr.isatty()
    progress = Progress(
        SpinnerColumn(),
        "{task.completed:,.0f} answered, {task.fields[errors]:,} errors",
        TimeElapsedColumn(),
        console=Console(stderr=True, quiet=not is_shown),  # Rich 13 ends even a disabled line.
        transient=True,
        redirect_stdout=False,
        disable=not is_shown,
    )
    task = progress.add_task("", total=None, errors=0)
    errors = 0
    with closing(replies_to(read_queries(path), jobs or cores())) as runs, progress:
        for replies in runs:
            errors += sum(reply.error is not None for reply in replies)
            progress.update(task, advance=len(replies), errors=errors)
            if sys.stdout.isatty():  # else the answers would be written over the progress line
                progress.stop()
            print("".join(f"{reply.text}\n" for reply in replies), end="", flush=True)
            progress.start()
    return errors
