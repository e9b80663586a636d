"""Workers that hang, swell or die, and clients that crowd, stall or leave."""

import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import psutil
import pytest

from .queries import HOPELESS, QUICK
from .service import running, until

MAX_QUEUE = 4


def faulty(**settings):
    return running("-m", "tests.server.faulty", json.dumps(settings))


@pytest.fixture(scope="module")
def shared():
    with faulty(workers=1, max_queue=MAX_QUEUE, patience_seconds=2) as service:
        yield service


@pytest.fixture
def service(shared):
    until(lambda: shared.metric("queue_depth") == shared.metric("workers_busy") == 0)
    until(lambda: shared.metric("workers_ready") == 2)
    return shared


@contextmanager
def held(folder):
    """A query that keeps its worker until the block ends, and threads to ask it with."""
    with ThreadPoolExecutor(16) as threads:
        try:
            yield {**QUICK, "timeout_ms": 60_000, "note": {"until": str(folder / "go")}}, threads
        finally:
            (folder / "go").touch()


def batch(service, queries):
    response = service.client.post("/v1/batch", content="\n".join(map(json.dumps, queries)))
    return [json.loads(line) for line in response.text.splitlines()]


def head(path, length):
    return f"POST {path} HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n\r\n".encode()


linux = pytest.mark.skipif(sys.platform != "linux", reason="resources are capped only on Linux")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("hang", "overran"), ("die", "died"), pytest.param("exhaust", "memory", marks=linux)],
)
def test_a_fault_costs_only_its_own_answer(service, fault, cause):
    before = service.metric("workers_replaced_total", cause=cause)
    queries = [{**QUICK, "id": at} for at in range(9)]
    queries[4] = {**HOPELESS, "id": 4, "timeout_ms": 100, "note": fault}
    answers = batch(service, queries)
    assert [answer["id"] for answer in answers] == list(range(9))
    assert {a["id"]: a["verdict"] for a in answers if a["verdict"] != "always"} == {4: "unknown"}
    assert service.metric("workers_replaced_total", cause=cause) > before


def test_a_query_with_no_verdict_of_its_own_gets_an_error_if_it_ends_every_worker(service):
    response = service.ask({"id": 1, "op": "simplify", "expr": "1", "note": "die"})
    assert (response.status_code, response.json()["id"]) == (422, 1)
    assert "ended its worker" in response.json()["error"]["message"]


@linux
def test_a_worker_that_keeps_much_memory_answers_and_is_replaced(service):
    before = service.metric("workers_replaced_total", cause="memory")
    assert service.ask({**QUICK, "note": "swell"}).json()["verdict"] == "always"
    assert service.metric("workers_replaced_total", cause="memory") == before + 1


@linux
def test_a_batch_that_the_disk_cannot_hold_is_refused_for_now(service):
    server = psutil.Process(service.process.pid)
    usual = server.rlimit(psutil.RLIMIT_FSIZE)
    server.rlimit(psutil.RLIMIT_FSIZE, (100_000, usual[1]))
    try:
        refused = service.client.post("/v1/batch", content=" " * 1_100_000)
    finally:
        server.rlimit(psutil.RLIMIT_FSIZE, usual)
    assert (refused.status_code, refused.json()["error"]["kind"]) == (503, "busy")
    assert "temporary file" in refused.json()["error"]["message"]


def test_workers_that_are_killed_busy_or_idle_lose_nothing(service, tmp_path):
    with held(tmp_path) as (query, threads):
        asked = threads.submit(service.ask, query)
        until(lambda: service.metric("workers_busy") == 1)
        for worker in (killed := service.workers()):
            worker.kill()
    assert asked.result().json()["verdict"] == "always"
    until(lambda: service.metric("workers_ready") == len(set(service.workers()) - {*killed}) == 2)


def test_a_full_queue_refuses_and_waiting_spends_no_budget(service, tmp_path):
    needs_time = {**QUICK, "claim": "n + 1 > n//2", "timeout_ms": 1500}
    with held(tmp_path) as (query, threads):
        asked = [threads.submit(service.ask, query)]
        until(lambda: service.metric("workers_busy") == 1)
        asked += [threads.submit(service.ask, needs_time) for _ in range(MAX_QUEUE - 1)]
        until(lambda: service.metric("queue_depth") == MAX_QUEUE)
        refused = service.ask(QUICK)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert refused.json()["error"]["kind"] == "busy"
        assert service.client.get("/healthz").status_code == 200
        assert batch(service, [QUICK])[0]["verdict"] == "always"  # batches have their own places
        with pytest.raises(TimeoutError):
            asked[-1].result(3)  # past its deadline and grace
    assert [each.result().json()["verdict"] for each in asked] == ["always"] * MAX_QUEUE


def test_a_batch_streams_and_leaves_room_for_single_queries(service, tmp_path):
    with held(tmp_path) as (query, _):
        body = "\n".join(map(json.dumps, [QUICK, *[query] * 50]))
        with service.client.stream("POST", "/v1/batch", content=body) as response:
            lines = response.iter_lines()
            assert json.loads(next(lines))["verdict"] == "always"
            assert service.ask(QUICK).json()["verdict"] == "always"
            (tmp_path / "go").touch()
            assert len(list(lines)) == 50


@pytest.mark.parametrize("path", ["/v1/query", "/v1/batch"])
def test_the_work_of_a_client_that_leaves_is_dropped(service, path):
    body = json.dumps({**QUICK, "timeout_ms": 60_000, "note": "hang"}).encode()
    before = service.metric("workers_replaced_total", cause="abandoned")
    with service.connect() as client:
        client.sendall(head(path, len(body)) + body)
        until(lambda: service.metric("workers_busy") == 1)
    until(lambda: service.metric("workers_replaced_total", cause="abandoned") == before + 1)
    assert service.metric("queue_depth") == 0


def test_a_client_that_stops_writing_loses_its_place(service):
    with service.connect() as client:
        client.sendall(head("/v1/query", 100) + b"{")
        assert client.recv(1000).startswith(b"HTTP/1.1 408")
    assert service.metric("queue_depth") == 0


def test_a_client_that_stops_reading_loses_its_place(service):
    body = "\n".join([json.dumps({**QUICK, "id": "x" * 1_000_000})] * 30).encode()
    before = service.metric("requests_total", status="499")
    with service.connect() as client:
        client.sendall(head("/v1/batch", len(body)) + body)
        until(lambda: service.metric("requests_total", status="499") == before + 1)
        assert service.metric("queue_depth") == 0


def test_sigterm_to_the_whole_group_finishes_what_was_accepted(tmp_path):
    def is_refused():
        try:
            service.client.get("/healthz")
        except httpx.TransportError:
            return True

    with faulty(workers=1) as service:
        with held(tmp_path) as (query, threads):
            singles = [threads.submit(service.ask, query) for _ in range(3)]
            many = threads.submit(batch, service, [query] * 20)
            until(lambda: service.metric("queue_depth") == 4)
            os.killpg(service.process.pid, signal.SIGTERM)  # as systemd does
            until(is_refused)
        answers = [single.result().json() for single in singles] + many.result()
        assert [answer["verdict"] for answer in answers] == ["always"] * 23
        assert service.process.wait(60) == 0
