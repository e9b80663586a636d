"""Requests that Schemathesis makes from the service's own OpenAPI schema, valid and not."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

schemathesis = pytest.importorskip("schemathesis")
from schemathesis.specs.openapi.checks import positive_data_acceptance  # noqa: E402

schemathesis.serializer.alias("application/x-ndjson", "text/plain")

EXAMPLES = settings(max_examples=settings().max_examples // 3)
VALID, INVALID = schemathesis.GenerationMode.POSITIVE, schemathesis.GenerationMode.NEGATIVE

# Random text stops at the parsers. These take its place, to reach what lies behind them.
SIZES = ["n", "m", "n*m", "n//m", "n - 3", "-1", "max(n, 2) % 4"]
CONDITIONS = ["n > m", "n % m == 1", "n*m < 9", "True"]
PLAUSIBLE = {
    **dict.fromkeys(("expr", "sizes", "strides", "offset", "grid", "buffers", "args"), SIZES),
    **dict.fromkeys(("claim", "assume", "guards", "text"), CONDITIONS),
    "kernel": ["f"],
    "parallel": ["i"],
}
SOURCES = {
    "deps": "for i in range(n):\n    n_ = A[i]\n    A[i + 1] = n_",
    "check": "def f(A: 'int64[n]'):\n    for i in range(n):\n        A[i//2] = i",
    "triton": "@triton.jit\ndef f(A):\n    tl.store(A + tl.program_id(0), 0)",
}


@pytest.fixture(scope="module")
def schema(service):
    return schemathesis.openapi.from_url(f"{service.url}/openapi.json")


def call(case):
    """No 5xx, and every reply as the schema says. A query that fits it may still make no sense."""
    return case.call_and_validate(excluded_checks=[positive_data_acceptance])


def plausible(value, draw, texts=()):
    """The same keys and types."""
    match value:
        case dict():
            return {k: plausible(v, draw, PLAUSIBLE.get(k, texts)) for k, v in value.items()}
        case list():
            return [plausible(item, draw, texts) for item in value]
        case str() | int() if texts is CONDITIONS or (texts and isinstance(value, str)):
            return draw(st.sampled_from(texts))
    return value


@pytest.mark.parametrize(  # any text is a valid batch
    ("path", "mode"), [("/v1/query", VALID), ("/v1/query", INVALID), ("/v1/batch", VALID)]
)
@EXAMPLES
@given(data=st.data())
def test_any_request_gets_a_reply_that_the_schema_describes(schema, path, mode, data):
    response = call(data.draw(schema[path]["POST"].as_strategy(generation_mode=mode)))
    assert '"kind": "internal"' not in response.text


@EXAMPLES
@given(data=st.data())
def test_plausible_queries_get_one_answer_alone_and_in_a_batch(service, schema, data):
    case = data.draw(schema["/v1/query"]["POST"].as_strategy())
    query = case.body = plausible(case.body, data.draw) | {"timeout_ms": 10_000}
    if query["op"] != "check":
        ranges = [*query.get("symbols", {}).values(), {"min": 0}, {}]
        query["symbols"] = dict(zip("nm", ranges, strict=False))
    if "source" in query:
        query["source"] = SOURCES[query["op"]]
    for key in query.keys() & {"buffers", "args"}:
        query[key] = dict(zip("A", query[key].values(), strict=False))
    alone = call(case).text
    in_batch = service.client.post("/v1/batch", content=json.dumps(query)).text
    assert in_batch.replace('"message": "line 1: ', '"message": "') == f"{alone}\n"


@pytest.mark.parametrize("path", ["/healthz", "/metrics"])
def test_the_other_routes_are_as_the_schema_says(schema, path):
    assert call(schema[path]["GET"].Case()).status_code == 200
