"""The token, the limits and the command's refusals."""

import json
import socket
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import httpx
import pytest
from typer.testing import CliRunner

from symshape.cli.app import app
from symshape.server import run

from .queries import HOPELESS, QUICK
from .service import serving

TOKEN = "made-up-for-this-test"


@pytest.fixture(scope="module")
def service():
    limits = {"query-bytes": 1000, "batch-bytes": 5000, "batch-lines": 3, "timeout-ms": 150}
    options = [f"--max-{name}={value}" for name, value in limits.items()]
    with serving("--workers", 1, *options, token=TOKEN) as service:
        yield service


@pytest.mark.parametrize(
    "given", [None, "Bearer", "Bearer wrong", f"Basic {TOKEN}", b"Bearer \xe9"]
)
def test_queries_and_metrics_need_the_token(service, given):
    headers = {"Authorization": given} if given else {}
    with httpx.Client(base_url=service.url, headers=headers, trust_env=False) as stranger:
        for refused in (
            stranger.post("/v1/query", json=QUICK),
            stranger.post("/v1/query?form", json=QUICK),
            stranger.post("/v1/batch", json=QUICK),
            stranger.get("/metrics"),
        ):
            assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
            assert refused.json()["error"]["kind"] == "unauthorized"
        for path in ("/", "/playground/app.js", "/healthz", "/openapi.json"):
            assert stranger.get(path).status_code == 200
    assert service.ask(QUICK).status_code == 200
    assert TOKEN not in service.log


@pytest.mark.parametrize(("path", "limit"), [("/v1/query", 1000), ("/v1/batch", 5000)])
@pytest.mark.parametrize("framed", [bytes, lambda body: iter([body[:600], body[600:]])])
def test_a_body_may_reach_its_limit_but_not_pass_it(service, path, limit, framed):
    body = json.dumps(QUICK).encode()
    assert service.client.post(path, content=framed(body.ljust(limit))).status_code == 200
    refused = service.client.post(path, content=framed(body.ljust(limit + 1)))
    error = {"kind": "limit", "message": f"the body has more than {limit:,} bytes"}
    assert (refused.status_code, refused.json()) == (413, {"error": error})


def test_a_large_body_is_refused_before_it_is_sent(service):
    with service.connect() as client:
        lines = ["POST /v1/query HTTP/1.1", "Host: test", f"Authorization: Bearer {TOKEN}"]
        client.sendall("\r\n".join([*lines, f"Content-Length: {10**12}", "", ""]).encode())
        assert client.recv(1000).startswith(b"HTTP/1.1 413")


def test_a_client_that_writes_everything_first_still_sees_the_refusal(service):
    opener = build_opener(ProxyHandler({}))
    opener.addheaders = [("Authorization", f"Bearer {TOKEN}")]
    with pytest.raises(HTTPError, match="413"):
        opener.open(f"{service.url}/v1/query", b" " * 20_000_000)


def test_a_long_batch_is_refused_whole(service):
    line = json.dumps(QUICK) + "\n\n"
    assert service.client.post("/v1/batch", content=line * 3).text.count("always") == 3
    refused = service.client.post("/v1/batch", content=line * 4)
    assert refused.status_code == 413
    assert refused.json()["error"]["message"] == "the batch has more than 3 queries"


@pytest.mark.parametrize("own", [{}, {"timeout_ms": 3_000_000}])
def test_a_long_budget_is_cut(service, own):
    assert "budget of 150 ms" in service.ask(HOPELESS | own).json()["reason"]


@pytest.fixture
def bound(monkeypatch):
    """The addresses that the command would listen on. Nothing is bound or served."""
    addresses = []

    def create_server(address, family):
        addresses.append(address[0])
        return socket.socket(family)

    monkeypatch.setattr(socket, "create_server", create_server)
    monkeypatch.setattr(run, "serve", lambda listener, settings: listener.close())
    return addresses


@pytest.mark.parametrize(
    ("options", "token", "addresses"),
    [
        ([], "", ["127.0.0.1"]),
        (["--host", "0.0.0.0"], "", []),
        (["--host", "0.0.0.0"], " ", []),
        (["--host", "::"], "", []),
        (["--host", "0.0.0.0"], TOKEN, ["0.0.0.0"]),
        (["--host", "0.0.0.0", "--allow-anonymous"], "", ["0.0.0.0"]),
    ],
)
def test_serving_beyond_loopback_needs_a_token_or_a_flag(bound, options, token, addresses):
    result = CliRunner().invoke(app, ["serve", *options], env={"SYMSHAPE_TOKEN": token})
    assert (bound, result.exit_code) == (addresses, 0 if addresses else 2)
    assert ("--allow-anonymous" in result.stderr) == (not addresses)


def test_a_port_in_use_is_named(service):
    port = service.client.base_url.port
    result = CliRunner().invoke(app, ["serve", "--port", str(port)])
    assert result.exit_code == 2
    assert f"cannot listen on 127.0.0.1 port {port}: Address already in use\n" in result.stderr


def test_without_the_extra_it_says_how_to_install_it(bound, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    result = CliRunner().invoke(app, ["serve"])
    assert result.exit_code == 2
    assert 'pip install ".[serve]"' in result.stderr
