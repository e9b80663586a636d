"""`symshape batch`: answers to standard output, and progress to a terminal."""

import sys
from contextlib import closing

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

from ..workers.batch import cores, replies_to
from ..workers.lines import read_lines
from .files import open_text


def run_batch(path: str, jobs: int | None) -> int:
    """The number of answers that are errors."""
    lines = read_lines(open_text(path))
    progress = Progress(
        SpinnerColumn(),
        "{task.completed:,.0f} answered, {task.fields[errors]:,} errors",
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
    task = progress.add_task("", total=None, errors=0)
    errors = 0
    with closing(replies_to(lines, jobs or cores())) as runs, progress:
        for replies in runs:
            errors += sum(reply.is_error for reply in replies)
            progress.update(task, advance=len(replies), errors=errors)
            if sys.stdout.isatty():  # else the answers would be written over the progress line
                progress.stop()
            print("".join(f"{reply.text}\n" for reply in replies), end="", flush=True)
            progress.start()
    return errors
