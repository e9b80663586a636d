"""The contract over HTTP."""

import json
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from symshape import answer
from symshape.queries.schema import OPERATIONS

from .queries import HOPELESS, QUICK, cases, essence
from .service import ROOT


@pytest.fixture(scope="module")
def expected():
    return {case["id"]: essence(json.loads(json.dumps(answer(case)))) for case in cases()}


def test_a_batch_of_every_case_gives_the_answers_of_the_library(service, expected):
    response = service.client.post("/v1/batch", content="\n".join(map(json.dumps, cases())))
    assert response.headers["content-type"] == "application/x-ndjson"
    answers = map(json.loads, response.text.splitlines())
    for case, result in zip(cases(), answers, strict=True):
        assert essence(result) == expected[case["id"]]


def test_32_clients_are_all_served_with_the_answers_of_the_library(service, expected):
    with ThreadPoolExecutor(32) as clients:
        for case, response in zip(cases(7), clients.map(service.ask, cases(7)), strict=True):
            assert (response.status_code, essence(response.json())) == (200, expected[case["id"]])


@pytest.mark.skipif(not shutil.which("curl"), reason="the manual's examples need curl")
def test_the_manuals_requests_are_answered(service):
    manual = (ROOT / "docs" / "service.md").read_text("utf-8").splitlines()
    query, batch = (
        subprocess.check_output(
            [*shlex.split(line.replace("localhost:8000", service.url)), "--noproxy", "*"], cwd=ROOT
        )
        for line in manual
        if line.startswith("curl ")
    )
    assert json.loads(query)["verdict"] == "sometimes"
    asked = (ROOT / "examples" / "queries.jsonl").read_text("utf-8").splitlines()
    assert len(batch.splitlines()) == len(asked) and b'"error"' not in batch


def test_a_hopeless_query_is_unknown_and_counted(service):
    before = service.metric("answers_total", op="prove", outcome="unknown")
    assert service.ask({**HOPELESS, "timeout_ms": 100}).json()["verdict"] == "unknown"
    assert service.metric("answers_total", op="prove", outcome="unknown") == before + 1
    assert service.metric("request_seconds_count", route="/v1/query") > 0


@pytest.mark.parametrize(
    ("body", "status", "kind", "start"),
    [
        (b"", 400, "syntax", "column 1: not one JSON value"),
        (b'{\n "op": prove}', 400, "syntax", "line 2, column 8: not one JSON value"),
        (b'{"id": "\xe9"}', 400, "syntax", "column 9: this is not UTF-8"),
        (b'{"op": "prove", "claim": "1 <"}', 400, "syntax", "claim: "),
        (b"[]", 422, "invalid", "a query is a JSON object"),
        (b'{"op": ["prove"]}', 422, "invalid", "`op` is ['prove']"),
        (b'{"op": "prove", "claim": "1", "asume": []}', 422, "invalid", "unknown key `asume`"),
        (b'{"op": "prove", "claim": "1", "timeout_ms": 1e9}', 422, "invalid", "timeout_ms should"),
        (b'{"op": "prove", "claim": "True", "assume": ["1<0"]}', 422, "contradiction", "no point"),
        (b"[" * 100_000, 422, "limit", "the JSON nests too deep"),
    ],
    ids=range(10),
)
def test_a_bad_query_gets_4xx_and_the_contracts_error(service, body, status, kind, start):
    response = service.client.post("/v1/query", content=body)
    error = response.json()["error"]
    assert (response.status_code, error["kind"]) == (status, kind)
    assert error["message"].startswith(start)


def test_a_form_is_answered_with_the_query_that_it_makes(service):
    form = {"op": "prove", "claim": "n < m", "symbols": "n=0..3 m=1..", "assume": "\n m > 3\n"}
    reply = service.client.post("/v1/query?form", json=form).json()
    assert answer(json.loads(reply.pop("query"))) == reply and reply["verdict"] == "always"
    assert service.ask(form).status_code == 422


@pytest.mark.parametrize(
    ("form", "kind"),
    [
        ([], "invalid"),
        ({"op": "overlap", "a": 1, "a.sizes": 2, "symbols": None}, "invalid"),
        ({"op": "triton", "kernel": "", "source": "(", "grid": "1", "args": ""}, "syntax"),
        ({"op": "prove", "claim": "True", "symbols": "n" + " " * 1_000_000 + "<"}, "syntax"),
        ({"op": "layout", "sizes": "(" * 1100 + ")" * 1100, "strides": "()"}, "limit"),
    ],
    ids=range(5),
)
def test_a_bad_form_gets_an_error(service, form, kind):
    assert service.client.post("/v1/query?form", json=form).json()["error"]["kind"] == kind


def test_a_query_may_be_saved_by_any_editor(service):
    text = "\ufeff" + json.dumps(QUICK, indent=2).replace("\n", "\r\n") + "\r\n\r\n"
    assert service.client.post("/v1/query", content=text).json() == answer(QUICK)


@pytest.mark.parametrize("route", ["/v1/query", "/v1/batch"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_body_in_utf_16(service, route, encoding):
    query = QUICK | {"id": "größe"}
    body = f"\ufeff{json.dumps(query, ensure_ascii=False)}\r\n".encode(encoding)
    assert service.client.post(route, content=body).json() == answer(query)
    cut = service.client.post(route, content=body[:-1])
    assert (cut.status_code, cut.json()["error"]["kind"]) == (400, "syntax")
    assert "begins as UTF-16" in cut.json()["error"]["message"]


def test_a_batch_skips_blank_lines_and_goes_on_after_bad_ones(service):
    good = json.dumps(QUICK).encode()
    parts = [b"\xef\xbb\xbf" + good[:9], good[9:] + b"\r\n\r\n  \n{\n\xff\n ", good]
    response = service.client.post("/v1/batch", content=iter(parts))
    first, broken, binary, last = map(json.loads, response.text.splitlines())
    assert first == last == answer(QUICK)
    assert broken["error"]["message"].startswith("line 4: column 2")
    assert broken["error"]["message"].endswith("a batch has one query on each line")
    assert binary["error"]["message"].startswith("line 5: column 1: this is not UTF-8 text")
    assert service.client.post("/v1/batch").text == ""


def test_no_query_reads_a_file_or_runs_code(service, tmp_path):
    secret, mark = tmp_path / "secret.py", tmp_path / "mark"
    secret.write_text("swordfish")
    code = f"open({str(mark)!r}, 'w')"
    kernel = f"{code}\n@{code}\ndef kernel(A: 'float32[N]', n: {code} = {code}):\n    A[N] = 0"
    for query in (
        {"op": "prove", "claim": code},
        {"op": "deps", "buffers": {}, "source": code},
        {"op": "check", "source": kernel, "file": str(secret)},
        {"op": "check", "source": "(", "file": str(secret)},
        {"op": "explain", "text": f'File "{secret}", line 1\nGuard failed: {code}'},
        {"op": "triton", "source": kernel, "kernel": "kernel", "grid": [code], "args": {}},
    ):
        response = service.ask(query)
        assert response.status_code < 500
        assert "swordfish" not in response.text and not mark.exists()


@pytest.mark.parametrize(
    ("path", "status"), [("/v2", 404), ("/v1/query", 405), ("/playground/%2e%2e/app.py", 404)]
)
def test_other_routes_get_an_error_too(service, path, status):
    response = service.client.get(path)
    assert (response.status_code, response.json()["error"]["kind"]) == (status, "invalid")


def test_the_schema_has_every_operation(service):
    schemas = service.client.get("/openapi.json").json()["components"]["schemas"]
    assert set(schemas["Query"]["discriminator"]["mapping"]) == set(OPERATIONS)
    assert schemas["ProveQuery"]["additionalProperties"] is False
