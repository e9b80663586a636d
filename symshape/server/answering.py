"""Carry a request's body to the pool, and the replies back."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing, contextmanager
from io import BytesIO
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import IO

from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from ..errors import ParseError
from ..syntax.text import decoded
from ..workers.lines import Line, Reply, read_lines
from ..workers.pool import Pool
from .gate import Refusal, busy
from .metrics import Metrics
from .settings import Settings

LANES = ("query", "batch")
JSON_LINES = "application/x-ndjson"

_STATUSES = {None: 200, "syntax": 400, "internal": 500}  # by the kind of error; the others are 422
_SPOOL_BYTES = 1_000_000
_CHECKUP_SECONDS = 0.25


class Answering:
    def __init__(self, pool: Pool, settings: Settings, metrics: Metrics) -> None:
        self._pool, self._settings, self._metrics = pool, settings, metrics

    async def query(self, request: Request) -> Response:
        with _refusing_broken_text():
            text = decoded(BytesIO(await request.body())).read()
        line = Line(None, text, is_form="form" in request.query_params)  # The playground sets it.
        ((reply,),) = [run async for run in self._replies(request, [line], "query")]
        return Response(reply.text, _STATUSES.get(reply.error, 422), media_type="application/json")

    async def batch(self, request: Request, send: Send) -> None:
        """The whole body is read first: few clients read while they write, and 413 must lead."""
        with SpooledTemporaryFile(_SPOOL_BYTES) as spool:
            async for part in request.stream():
                spool.write(part)
            with _refusing_broken_text():
                await asyncio.to_thread(self._check_length, spool)
            headers = [(b"content-type", JSON_LINES.encode()), (b"x-accel-buffering", b"no")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            async with aclosing(self._replies(request, _lines(spool), "batch")) as runs:
                async for run in runs:
                    body = "".join(f"{reply.text}\n" for reply in run).encode()
                    await send({"type": "http.response.body", "body": body, "more_body": True})
        await send({"type": "http.response.body"})

    def _check_length(self, body: IO[bytes]) -> None:
        limit = self._settings.max_batch_lines
        if next(islice(_lines(body), limit, None), None):
            raise Refusal(413, f"the batch has more than {limit:,} queries")

    async def _replies(
        self, request: Request, lines: Iterable[Line], lane: str
    ) -> AsyncGenerator[list[Reply], None]:
        """If the client leaves, its queries are dropped."""
        pool, loop, news = self._pool, asyncio.get_running_loop(), asyncio.Event()
        capped = (line._replace(max_timeout_ms=self._settings.max_timeout_ms) for line in lines)
        with pool.backlog(lambda: loop.call_soon_threadsafe(news.set), lane) as backlog:
            pool.add(backlog, capped)
            while len(backlog):
                checkup = loop.call_later(_CHECKUP_SECONDS, news.set)
                await news.wait()
                checkup.cancel()
                news.clear()
                if replies := pool.collect(backlog):
                    if backlog.has_room:
                        pool.add(backlog, capped)
                    self._metrics.answered(replies)
                    yield replies
                if len(backlog) and await request.is_disconnected():
                    raise ClientDisconnect


class BatchResponse(Response):
    """It reads its own request, so that one `with` block holds the body until the last reply."""

    def __init__(self, answering: Answering) -> None:
        super().__init__()
        self._answering = answering

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._answering.batch(Request(scope, receive), send)
        except OSError as error:  # another replica may have room on its disk
            raise busy(f"cannot hold the batch in a temporary file: {error.strerror}") from None


def _lines(body: IO[bytes]) -> Iterable[Line]:
    body.seek(0)
    return read_lines(decoded(body))


@contextmanager
def _refusing_broken_text() -> Iterator[None]:
    try:
        yield
    except ParseError as error:
        raise Refusal(400, f"the body: {error}") from None
