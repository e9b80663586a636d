"""Count what `/metrics` reports. No label holds a client's text, so their number is bounded."""

from collections import Counter as Tally
from collections.abc import Iterable, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ..workers.lines import Reply
from ..workers.worker import Loss

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "symshape", "registry": self.registry}
        self.workers_ready = Gauge("workers_ready", "Running workers", **ours)
        self.workers_busy = Gauge("workers_busy", "Workers with a query", **ours)
        self._queue = Gauge("queue_depth", "Requests waiting or running", ["route"], **ours)
        self._requests = Counter("requests", "Finished requests", ["route", "status"], **ours)
        self._answers = Counter("answers", "Answers given", ["op", "outcome"], **ours)
        meaning = "From a request's start to its last reply, waiting included"
        self._seconds = Histogram("request_seconds", meaning, ["route"], buckets=_SECONDS, **ours)
        replaced = Counter("workers_replaced", "Workers that were replaced", ["cause"], **ours)
        self._replaced = {loss: replaced.labels(loss.value) for loss in Loss}

    def watch_queue(self, route: str, depths: Mapping[str, int]) -> None:
        self._queue.labels(route).set_function(lambda: depths[route])

    def lost(self, loss: Loss) -> None:
        self._replaced[loss].inc()

    def served(self, route: str | None, status: int, seconds: float) -> None:
        self._requests.labels(route or "other", status).inc()
        if route:
            self._seconds.labels(route).observe(seconds)

    def answered(self, replies: Iterable[Reply]) -> None:
        for labels, count in Tally((r.op or "none", _outcome(r)) for r in replies).items():
            self._answers.labels(*labels).inc(count)


def _outcome(reply: Reply) -> str:
    return reply.error or ("unknown" if '"verdict": "unknown"' in reply.text else "decided")
