"""Write the OpenAPI schema. Queries are described by the shapes that validate them."""

from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from ..queries.schema import OPERATIONS
from .answering import JSON_LINES

Point = dict[str, int]


class Place(TypedDict):
    """`field` is a path in the query, such as `a.sizes[0]`. Lines and columns count from 1."""

    field: str
    line: NotRequired[int]
    column: NotRequired[int]


class ErrorDetail(TypedDict):
    """A `suggestion` has keys that may replace the query's. They are guesses."""

    kind: str
    message: str
    places: NotRequired[list[Place]]
    suggestion: NotRequired[dict[str, Any]]


class Error(TypedDict):
    """It takes the place of an answer."""

    id: NotRequired[Any]
    error: ErrorDetail


class AnyAnswer(TypedDict, total=False):
    """These are the keys of a verdict or check. Each operation adds its own, as the manual lists.

    `always`, `never` and `proved` are proofs. `given` has the facts that they rest on and that
    the query does not state.
    """

    id: Any
    verdict: Literal["always", "never", "sometimes", "proved", "refuted", "unknown"]
    true_at: Point | None
    false_at: Point | None
    by: str | None
    reason: str
    given: list[str]


def _route(errors: dict[int, str], success: dict[str, Any], **extra: Any) -> dict[str, Any]:
    responses = {status: {"description": text, "model": Error} for status, text in errors.items()}
    if 503 in responses:
        seconds = {"description": "Seconds to wait", "schema": {"type": "integer"}}
        responses[503]["headers"] = {"Retry-After": seconds}
    return {"responses": {200: success, **responses}, "openapi_extra": extra}


def _text(media_type: str) -> dict[str, Any]:
    return {"content": {media_type: {"schema": {"type": "string"}}}}


_NO_TOKEN = {401: "The token is missing or wrong"}
_REFUSALS = {
    **_NO_TOKEN,
    408: "The body was too slow to arrive",
    413: "Past the limit on the body's size or the batch's length",
    503: "The queue or the disk is full",
}
_REFERENCE = "#/components/schemas/{model}"
_EXAMPLE = {"op": "prove", "symbols": {"n": {"min": 1}}, "claim": "(n + 7)//8*8 == n"}
_QUERY_BODY = {"schema": {"$ref": _REFERENCE.format(model="Query")}, "example": _EXAMPLE}

QUERY = _route(
    {
        400: "Not JSON, or text in it that does not parse: an error of kind `syntax`",
        422: "An error of kind `invalid`, `unsupported`, `contradiction` or `limit`",
        500: "An error of kind `internal`: a bug in symshape",
        **_REFUSALS,
    },
    {"description": "The answer, which may be `unknown`", "model": AnyAnswer},
    requestBody={"required": True, "content": {"application/json": _QUERY_BODY}},
)
BATCH = _route(
    {400: "Broken UTF-16: an error of kind `syntax`", **_REFUSALS},
    {"description": "An `AnyAnswer` or an `Error` for each line that is not blank"}
    | _text(JSON_LINES),
    requestBody={"description": "A `Query` on each line", **_text(JSON_LINES)},
)
HEALTH = _route({503: "No worker is running"}, {"description": "Ready"}, security=[])
METRICS = _route(_NO_TOKEN, {"description": "The metrics", **_text("text/plain")})


def complete(document: dict[str, Any], *, needs_token: bool) -> None:
    """Add what FastAPI can't see, since the workers and not the routes read the queries."""
    shapes = (kind.shape for kind in OPERATIONS.values())
    any_query: Any = Annotated[reduce(or_, shapes), Field(discriminator="op")]
    query = TypeAdapter(any_query).json_schema(ref_template=_REFERENCE)
    components = document["components"]
    components["schemas"] |= {**query.pop("$defs"), "Query": query}
    for path, method in (("/v1/batch", "post"), ("/metrics", "get")):  # FastAPI assumes JSON
        del document["paths"][path][method]["responses"]["200"]["content"]["application/json"]
    if needs_token:
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
