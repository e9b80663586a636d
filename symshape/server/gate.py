"""Check the token, and limit the queue and each body's size and time."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from hmac import compare_digest
from os import fsencode
from time import perf_counter

from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..queries.envelope import error_answer
from .metrics import Metrics
from .settings import Settings

_PUBLIC = ("/", "/healthz", "/openapi.json")
_CLIENT_LEFT = 499  # as nginx logs it
_LINGER_SECONDS = 10
_KINDS = {400: "syntax", 401: "unauthorized", 408: "limit", 413: "limit", 503: "busy"}


class Refusal(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        kind = _KINDS.get(status, "invalid")
        self.response = JSONResponse(error_answer(kind, message), status, headers)


def busy(message: str) -> Refusal:
    return Refusal(503, message, {"Retry-After": "1"})


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app, self._settings, self._metrics = app, settings, metrics
        self._max_bytes = {
            "/v1/query": settings.max_query_bytes,
            "/v1/batch": settings.max_batch_bytes,
        }
        self._admitted: Counter[str] = Counter()
        for route in self._max_bytes:
            metrics.watch_queue(route, self._admitted)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, start = scope["path"], perf_counter()
        queued = scope["method"] == "POST" and path in self._max_bytes
        exchange = _Exchange(receive, send, self._max_bytes.get(path, 0), self._settings)
        try:
            headers = Headers(scope=scope)
            if path not in _PUBLIC and not path.startswith("/playground/"):
                self._check_token(headers.get("authorization", ""))
            if queued:
                exchange.check_size(int(headers.get("content-length", 0)))
                await self._admit(scope, exchange)
            else:
                await self._app(scope, receive, exchange.send)
        except Refusal as refusal:
            await exchange.refuse(refusal)
        except ClientDisconnect:
            exchange.status = _CLIENT_LEFT
        finally:
            self._metrics.served(path if queued else None, exchange.status, perf_counter() - start)

    def _check_token(self, authorization: str) -> None:
        if self._settings.token is None:
            return
        scheme, _, given = authorization.partition(" ")
        matches = compare_digest(given.strip().encode("latin-1"), fsencode(self._settings.token))
        if scheme.lower() != "bearer" or not matches:
            problem = "the token is wrong" if authorization else "this service needs a token"
            advice = "send `Authorization: Bearer TOKEN`"
            raise Refusal(401, f"{problem}; {advice}", {"WWW-Authenticate": "Bearer"})

    async def _admit(self, scope: Scope, exchange: "_Exchange") -> None:
        path, limit = scope["path"], self._settings.max_queue
        if self._admitted[path] >= limit:
            raise busy(f"the queue of {path} is full, at {limit:,}; try again shortly")
        self._admitted[path] += 1
        try:
            await self._app(scope, exchange.receive, exchange.send)
        finally:
            self._admitted[path] -= 1


class _Exchange:
    """It relays one request's messages, so that a client that stalls loses its place."""

    def __init__(self, receive: Receive, send: Send, max_bytes: int, settings: Settings) -> None:
        self._receive, self._send = receive, send
        self._max_bytes, self._bytes, self._arriving = max_bytes, 0, True
        self._patience = settings.patience_seconds
        self._due = asyncio.get_running_loop().time() + self._patience
        self.status = 500

    def check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise Refusal(413, f"the body has more than {self._max_bytes:,} bytes")

    async def receive(self) -> Message:
        if not self._arriving:  # the application is listening for the client to leave
            return await self._receive()
        try:
            async with asyncio.timeout_at(self._due):
                self._bytes += len((message := await self._next_part()).get("body", b""))
        except TimeoutError:
            self._arriving = False
            problem = f"the body did not arrive within {self._patience:g} seconds"
            raise Refusal(408, problem, {"Connection": "close"}) from None
        self.check_size(self._bytes)
        return message

    async def _next_part(self) -> Message:
        message = await self._receive()
        self._arriving = message.get("more_body", False)
        return message

    async def send(self, message: Message) -> None:
        self.status = message.get("status", self.status)
        try:
            async with asyncio.timeout(self._patience):
                await self._send(message)
        except TimeoutError:
            raise ClientDisconnect from None

    async def refuse(self, refusal: Refusal) -> None:
        """Refuse at once. But a client that is still sending sees the reason only if we read on."""
        response = refusal.response
        head = {"status": response.status_code, "headers": response.raw_headers}
        self.status = response.status_code
        await self._send({"type": "http.response.start", **head})
        await self._send({"type": "http.response.body", "body": response.body, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while self._arriving:
                    await self._next_part()
        await self._send({"type": "http.response.body"})
