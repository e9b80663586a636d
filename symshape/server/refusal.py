"""Requests that get no answer."""

from collections.abc import Mapping

from fastapi.responses import JSONResponse

from ..queries.envelope import error_answer

_KINDS = {401: "unauthorized", 408: "limit", 413: "limit", 503: "busy"}


class Refusal(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.response = JSONResponse(
            error_answer(_KINDS.get(status, "invalid"), message), status, headers
        )


def busy(message: str) -> Refusal:
    return Refusal(503, message, {"Retry-After": "1"})
