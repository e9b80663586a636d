"""What `/metrics` reports. No label holds a client's text, so their number is bounded."""

from collections import Counter as Tally
from collections.abc import Iterable, Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ..workers.lines import Reply
from ..workers.pool import Pool
from ..workers.worker import Loss

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self, pool: Pool) -> None:
        registry = self.registry = CollectorRegistry()
        registry.register(_Workers(pool))
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "symshape_requests", "Finished requests", ("route", "status"), registry=registry
        )
        self._seconds = Histogram(
            "symshape_request_seconds",
            "From a request's start to its last reply, waiting included",
            ("route",),
            buckets=_SECONDS,
            registry=registry,
        )
        self._answers = Counter(
            "symshape_answers", "Answers given", ("op", "outcome"), registry=registry
        )
        self._queue = Gauge(
            "symshape_queue_depth", "Requests waiting or running", ("route",), registry=registry
        )

    def watch_queue(self, route: str, depths: Mapping[str, int]) -> None:
        self._queue.labels(route).set_function(lambda: depths[route])

    def served(self, route: str | None, status: int, seconds: float) -> None:
        self._requests.labels(route or "other", status).inc()
        if route:
            self._seconds.labels(route).observe(seconds)

    def answered(self, replies: Iterable[Reply]) -> None:
        for labels, count in Tally((r.op or "none", _outcome(r)) for r in replies).items():
            self._answers.labels(*labels).inc(count)


def _outcome(reply: Reply) -> str:
    return reply.error or ("unknown" if '"verdict": "unknown"' in reply.text else "decided")


class _Workers(Collector):
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("symshape_workers_ready", "Running workers", self._pool.ready)
        yield GaugeMetricFamily("symshape_workers_busy", "Workers with a query", self._pool.busy)
        replaced = CounterMetricFamily(
            "symshape_workers_replaced", "Workers that were replaced", labels=("cause",)
        )
        for loss in Loss:
            replaced.add_metric((loss.value,), self._pool.losses[loss])
        yield replaced
