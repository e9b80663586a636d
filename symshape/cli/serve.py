"""`symshape serve` starts the service."""

import os
from importlib.util import find_spec
from typing import Annotated, Any

import typer

from symshape_solver import MAX_TIMEOUT_MS

from ..errors import SymshapeError
from ..server.settings import TOKEN_VARIABLE, Settings
from .report import exiting_on_error

_EXTRA = ("fastapi", "prometheus_client", "uvicorn")
_MIN_MEMORY_MB = 256


def _limit(help: str, low: int = 1, high: int | None = None) -> Any:
    return typer.Option(metavar="N", min=low, max=high, help=help)


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, _limit("0 picks a free one.", 0, 65535)] = 8000,
    workers: Annotated[int | None, _limit("By default one for each core.", high=256)] = None,
    allow_anonymous: Annotated[
        bool,
        typer.Option("--allow-anonymous", help=f"Serve beyond loopback without {TOKEN_VARIABLE}."),
    ] = False,
    max_query_bytes: Annotated[int, _limit("Of one query's body.")] = Settings.max_query_bytes,
    max_batch_bytes: Annotated[int, _limit("Of one batch's body.")] = Settings.max_batch_bytes,
    max_batch_lines: Annotated[int, _limit("Queries in a batch.")] = Settings.max_batch_lines,
    max_queue: Annotated[
        int, _limit("Queries waiting or running, and as many batches.")
    ] = Settings.max_queue,
    max_timeout_ms: Annotated[
        int, _limit("A longer budget is cut to this.", high=MAX_TIMEOUT_MS)
    ] = Settings.max_timeout_ms,
    memory_mb: Annotated[
        int, _limit("Of each worker, on Linux.", _MIN_MEMORY_MB, 2**30)
    ] = Settings.memory_mb,
) -> None:
    """Answer queries over HTTP, with a playground at /."""
    from ..workers.batch import cores

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    settings = Settings(
        workers=workers or cores(),
        max_query_bytes=max_query_bytes,
        max_batch_bytes=max_batch_bytes,
        max_batch_lines=max_batch_lines,
        max_queue=max_queue,
        max_timeout_ms=max_timeout_ms,
        memory_mb=memory_mb,
        token=token,
    )
    with exiting_on_error():
        if not all(map(find_spec, _EXTRA)):
            raise SymshapeError(
                'the service needs the `serve` extra. In a clone, run: pip install ".[serve]"'
            )
        from ..server import run

        run.serve(run.listen(host, port, beyond_loopback=allow_anonymous or bool(token)), settings)
