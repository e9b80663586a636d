"""`symshape audit` reports on the checks of an exported program."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated, Any
from zipfile import is_zipfile

import typer

from ..errors import InvalidError, SymshapeError
from .options import Json, Timeout
from .report import Exit, Language, exiting_on_error

_TIMEOUT_MS = 30_000


def audit(
    file: Annotated[Path, typer.Argument(help="A .pt2 file. Loading it can run code: trust it.")],
    emit: Annotated[
        Language | None, typer.Option(help="Print the smallest guard set in this form.")
    ] = None,
    timeout_ms: Timeout = _TIMEOUT_MS,
    as_json: Json = False,
) -> None:
    """Which checks of an exported program are redundant, and which sizes it rejects or may lose."""
    with exiting_on_error():
        found = _audited(file, timeout_ms)
    if emit:
        print(getattr(found.guards, f"to_{emit}")().rstrip())
        if not found.complete:
            print("symshape: some checks are not decided, and may be missing", file=sys.stderr)
    else:
        print(json.dumps(_as_json(found)) if as_json else found)
    if found.rejected and not emit:
        raise typer.Exit(Exit.REFUTED)
    raise typer.Exit(Exit.OK if found.complete else Exit.UNKNOWN)


def _audited(file: Path, timeout_ms: float) -> Any:
    try:
        stream = file.open("rb")
    except OSError as error:
        raise InvalidError(f"cannot read {file}: {error.strerror}") from None
    with stream:
        if not is_zipfile(stream):
            raise InvalidError(f"{file} is not a whole archive from torch.export.save")
        try:
            from ..torch.auditing.audit import audit_file
        except ModuleNotFoundError as error:
            raise SymshapeError(str(error)) from None
        stream.seek(0)
        logging.disable(logging.WARNING)  # PyTorch logs a traceback for a file that it cannot load
        try:
            return audit_file(stream, str(file), timeout_ms)
        finally:
            logging.disable(logging.NOTSET)


def _as_json(found: Any) -> dict[str, Any]:
    return {
        "checks": [
            {**check._asdict(), "source": check.source and check.source._asdict()}
            for check in found.checks
        ],
        "rejected": found.rejected,
        "lost": found.lost,
        "guards": json.loads(found.guards.to_json()),
        "complete": found.complete,
    }
