"""A service in a process of its own, on a free loopback port."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]


class Service:
    def __init__(self, process, log, token):
        self.process, self._log = process, log
        until(lambda: "\n" in self.log or process.poll() is not None)
        assert self.log.startswith("symshape: serving on "), self.log
        self.url = self.log.split()[3]
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        limits = httpx.Limits(max_connections=None)
        self.client = httpx.Client(
            base_url=self.url, headers=headers, timeout=120, limits=limits, trust_env=False
        )

    @property
    def log(self):
        return self._log.read_text()

    def ask(self, query):
        return self.client.post("/v1/query", json=query)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.client.base_url.port), timeout=60)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"symshape_{name}" and labels.items() <= sample.labels.items()
        )

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if _is_worker(child)]


def _is_worker(process):
    try:
        return "--multiprocessing-fork" in process.cmdline()
    except psutil.Error:
        return False


@contextmanager
def running(*arguments, token=""):
    """`arguments` are Python's."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with log.open("w") as stderr:
            process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                cwd=ROOT,
                env={**os.environ, "SYMSHAPE_TOKEN": token},
                stderr=stderr,
                start_new_session=True,
            )
        try:
            service = Service(process, log, token)
            with service.client:
                yield service
            process.terminate()
            assert process.wait(60) == 0
            assert "Traceback" not in service.log, service.log
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def serving(*options, token=""):
    return running("-m", "symshape", "serve", "--port", 0, *options, token=token)


def until(condition, seconds=90):
    """The limit only keeps a broken test from hanging."""
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.05)
