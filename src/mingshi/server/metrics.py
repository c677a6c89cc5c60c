"""Prometheus metrics. No label holds anything that a client chose."""

from functools import partial

import prometheus_client as prometheus

from mingshi.server.gate import Gate

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self, gate: Gate) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self._requests = prometheus.Counter(
            "mingshi_requests", "Tagging requests.", ["status"], registry=registry
        )
        self._answered = self._requests.labels(200)
        self._bytes = prometheus.Counter(
            "mingshi_tagged_bytes", "Bytes of answered requests.", registry=registry
        )
        self._seconds = prometheus.Histogram(
            "mingshi_request_seconds", "Time to answer a request.", buckets=_BUCKETS, registry=registry
        )
        waiting = prometheus.Gauge(
            "mingshi_waiting", "Requests not yet answered.", ["lane"], registry=registry
        )
        for lane in gate.inside:
            waiting.labels(lane).set_function(partial(gate.inside.__getitem__, lane))

    def answered(self, size: int, seconds: float) -> None:
        self._answered.inc()
        self._bytes.inc(size)
        self._seconds.observe(seconds)

    def refused(self, status: int) -> None:
        self._requests.labels(status).inc()

    def page(self) -> bytes:
        return prometheus.generate_latest(self._registry)
