"""Run the command as a process: what its signals and its standard streams do."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from typing import NoReturn

# A closed stream is opened the wrong way round. It then fails when it is used, as any other may,
# and no file or socket gets its descriptor. Messages to a closed stderr are dropped.
_STAND_INS = (
    ("stdin", os.O_WRONLY, "r"),
    ("stdout", os.O_RDONLY, "w"),
    ("stderr", os.O_WRONLY, "w"),
)


class _Signalled(BaseException):
    pass


def main() -> None:
    # Python would wait for a long call into C to return, and then print a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if os.getpid() == 1:  # The first process of a container hears only signals that it handles.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: os._exit(128 + number))
    _prepare_streams()
    from .app import app
    from .report import Exit

    try:
        try:
            app(prog_name="symshape")
        except SystemExit as ending:
            # Typer's exit code for a closed pipe would mean "refuted".
            if isinstance(ending.__context__, BrokenPipeError):
                raise ending.__context__ from None
            sys.stdout.flush()
            raise
    except BrokenPipeError:
        _leave(Exit.CLOSED_PIPE)
    except OSError as error:
        with suppress(OSError):
            sys.stdout.flush()  # The failure may have been a picture's.
        with suppress(OSError):
            place = f"{error.filename}" if error.filename else "the output"
            print(f"symshape: cannot write {place}: {error.strerror or error}", file=sys.stderr)
        _leave(Exit.BAD_INPUT)


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """On SIGINT or SIGTERM, let the block clean up, and then die of that signal."""

    def unwind(number: int, _: object) -> NoReturn:
        restore()  # A second signal does not wait.
        raise _Signalled(number)

    def restore() -> None:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)

    fatal = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) is signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, unwind)
        try:
            yield
        finally:
            restore()
    except _Signalled as signalled:
        signal.raise_signal(*signalled.args)


def _prepare_streams() -> None:
    for name, flags, mode in _STAND_INS:
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, flags)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, open(descriptor, mode, encoding="utf-8"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _leave(code: int) -> NoReturn:
    """Exit after a failed write, without Python trying to flush the output again."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(nowhere, stream.fileno())
    sys.exit(code)
