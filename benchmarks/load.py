"""The service under load and faults, on loopback: `python -m benchmarks.load`.

The queries are the case files, renamed on each lap, with hopeless ones among them. Each run has
fresh processes, so that no cache carries over. A reply is right if it equals the answer of
`symshape.answer`, which the tests check against the case files. It exits with 1 if any is not.
"""

import json
import random
import re
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from itertools import count, islice
from multiprocessing import get_context
from statistics import median, quantiles
from threading import Lock
from time import perf_counter, process_time
from typing import Any

import psutil

import symshape
from tests.server.queries import HOPELESS, cases, essence, is_hopeless
from tests.server.service import Service, serving

Query = dict[str, Any]

CLIENTS, WORKERS = 32, 2
HOPELESS_EVERY, HOPELESS_MS = 500, 1000
KILLS, MEMORY_SAMPLES = 20, 5


@dataclass
class Run:
    """Replies and latencies are in the order of arrival."""

    replies: list[bytes] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    seconds: float = 0
    cpu_seconds: float = 0
    megabytes: list[tuple[int, int]] = field(default_factory=list)  # server, largest worker
    replaced: int = 0


def laps() -> Iterator[Query]:
    lines = [json.dumps(case | {"expect": None}) for case in cases() if not is_hopeless(case)]
    for lap in count():
        random.Random(lap).shuffle(lines)
        for line in lines:
            yield json.loads(re.sub(r"\b([sui][0-9]+)\b", rf"\1_{lap}", line))


def bodies(queries: Iterable[Query], total: int) -> list[bytes]:
    return [json.dumps(q | {"id": at}).encode() for at, q in enumerate(islice(queries, total))]


def mixed() -> Iterator[Query]:
    for at, case in enumerate(laps()):
        hopeless = at % HOPELESS_EVERY == HOPELESS_EVERY // 2
        yield HOPELESS | {"timeout_ms": HOPELESS_MS} if hopeless else case


def in_process(queries: list[bytes]) -> Run:
    for first_of_its_kind in {case["op"]: case for case in islice(laps(), 3000)}.values():
        symshape.answer(first_of_its_kind)  # imports are not what is measured
    run, start, cpu_start = Run(), perf_counter(), process_time()
    for body in queries:
        asked = perf_counter()
        run.replies.append(json.dumps(symshape.answer(json.loads(body))).encode())
        run.latencies.append(perf_counter() - asked)
    run.seconds, run.cpu_seconds = perf_counter() - start, process_time() - cpu_start
    return run


def connect(service: Service) -> HTTPConnection:
    """The lightest client at hand, since it shares the cores with the service."""
    return HTTPConnection("127.0.0.1", service.client.base_url.port, timeout=120)


def over_http(queries: list[bytes], clients: int, kills: int = 0) -> Run:
    """Each client asks again as soon as it has its reply, and never repeats a query."""
    run, waiting, lock, chance = Run(), iter(queries), Lock(), random.Random(0)
    total = len(queries)
    kill_after = {(2 * n + 1) * total // (2 * kills) for n in range(kills)}
    sample_after = {(n + 1) * total // MEMORY_SAMPLES for n in range(MEMORY_SAMPLES)}

    def client(service: Service) -> None:
        with closing(connect(service)) as connection:
            for body in waiting:
                asked = perf_counter()
                connection.request("POST", "/v1/query", body)
                reply = connection.getresponse().read()
                with lock:
                    run.latencies.append(perf_counter() - asked)
                    run.replies.append(reply)
                    done = len(run.replies)
                if done in kill_after:
                    with suppress(psutil.NoSuchProcess):
                        chance.choice(service.workers()).kill()
                if done in sample_after:
                    server = megabytes(psutil.Process(service.process.pid))
                    run.megabytes.append((server, max(map(megabytes, service.workers()))))

    with serving("--workers", WORKERS) as service, ThreadPoolExecutor(clients) as threads:
        with timing(run, service.process.pid):
            list(threads.map(client, [service] * clients))
        run.replaced = int(service.metric("workers_replaced_total"))
    return run


@contextmanager
def timing(run: Run, pid: int) -> Iterator[None]:
    start, cpu_start = perf_counter(), cpu_seconds(pid)
    yield
    run.seconds, run.cpu_seconds = perf_counter() - start, cpu_seconds(pid) - cpu_start


def cpu_seconds(pid: int) -> float:
    """Of a process and its children, living or reaped."""
    total, parent = 0.0, psutil.Process(pid)
    for process in (parent, *parent.children()):
        with suppress(psutil.NoSuchProcess):
            spent = process.cpu_times()
            total += spent.user + spent.system + spent.children_user + spent.children_system
    return total


def megabytes(process: psutil.Process) -> int:
    try:
        return round(process.memory_info().rss / 1e6)
    except psutil.NoSuchProcess:
        return 0


def batch_command(queries: list[bytes]) -> Run:
    """Timed from its first answer, which leaves out its start."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(b"\n".join(queries))
        file.flush()
        command = [sys.executable, "-m", "symshape", "batch", "--jobs", str(WORKERS), file.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout
            run = Run([process.stdout.readline()])
            with timing(run, process.pid):
                run.replies += islice(process.stdout, len(queries) - 1)
            run.replies += process.stdout.readlines()
    return run


def batch_request(queries: list[bytes]) -> Run:
    """Timed from the start of the upload."""
    with (
        serving("--workers", WORKERS) as service,
        closing(connect(service)) as connection,
        timing(run := Run(), service.process.pid),
    ):
        connection.request("POST", "/v1/batch", b"\n".join(queries))
        run.replies = connection.getresponse().read().splitlines()
    return run


def faults(run: Run, expected: list[Query]) -> Counter[str]:
    answers = [json.loads(reply) for reply in run.replies]
    ids = Counter(answer.get("id") for answer in answers)
    return Counter(
        lost=sum(answer["id"] not in ids for answer in expected),
        twice=ids.total() - len(ids),
        wrong=sum("id" not in a or essence(a) != essence(expected[a["id"]]) for a in answers),
    )


def answers_of(queries: list[bytes]) -> tuple[Run, list[Query]]:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        run = fresh.submit(in_process, queries).result()
    answers = [json.loads(reply) for reply in run.replies]
    if error := next((answer for answer in answers if "error" in answer), None):
        raise AssertionError(f"a case got an error: {error}")
    return run, answers


def singles(total: int) -> Counter[str]:
    queries = bodies(mixed(), total)
    alone, expected = answers_of(queries)
    runs = {
        "in process, one thread": alone,
        "1 client": over_http(queries, 1),
        f"{CLIENTS} clients": over_http(queries, CLIENTS),
        f"{CLIENTS} clients, {KILLS} kills": over_http(queries, CLIENTS, KILLS),
    }
    print("| Run | Queries/s | CPU a query | Median | 99% | Longest | Lost | Twice | Wrong |")
    print("|---|" + "--:|" * 8)
    for title, run in runs.items():
        marks = (median(run.latencies), quantiles(run.latencies, n=100)[-1], max(run.latencies))
        latencies = (f"{mark * 1e3:,.1f} ms" for mark in marks)
        print(row(title, *speed(run), *latencies, *faults(run, expected).values()))
    print("\n| Run | Server, MB | Largest worker, MB | Workers replaced |\n|---|---|---|--:|")
    for title, run in list(runs.items())[-2:]:
        series = (", ".join(map(str, sizes)) for sizes in zip(*run.megabytes, strict=True))
        print(row(title, *series, run.replaced), flush=True)
    return sum((faults(run, expected) for run in runs.values()), Counter())


def batches(total: int) -> Counter[str]:
    """Without the hopeless queries, whose budgets would hide the cost of HTTP."""
    found: Counter[str] = Counter()
    print("\n| Queries | Through | Queries/s | CPU a query |\n|---|---|--:|--:|")
    claims = (case for case in laps() if case["op"] == "prove")
    for title, source, rounds in (("all operations", laps(), 1), ("`prove` alone", claims, 3)):
        queries = bodies(source, total)
        _, expected = answers_of(queries)
        pairs = [(batch_command(queries), batch_request(queries)) for _ in range(rounds)]
        found += sum((faults(run, expected) for pair in pairs for run in pair), Counter())
        for at, door in enumerate(("`symshape batch`", "`/v1/batch`")):
            best = min((pair[at] for pair in pairs), key=lambda run: run.seconds)
            print(row(title, door, *speed(best)), flush=True)
    return found


def speed(run: Run) -> tuple[str, str]:
    total = len(run.replies)
    return f"{total / run.seconds:,.0f}", f"{run.cpu_seconds / total * 1e3:.2f} ms"


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=10_000)
    total = parser.parse_args().queries
    if found := singles(total) + batches(total):
        sys.exit(f"faulty replies: {dict(found)}")


if __name__ == "__main__":
    main()
