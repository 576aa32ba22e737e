"""Kubeless's three metrics, in Prometheus's text format."""

from __future__ import annotations

import sys
import threading

CONTENT_TYPE = "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0, float("inf"))
# Any other method shares one label, which bounds the series.
METHODS = frozenset(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])


class Series:
    def __init__(self) -> None:
        self.buckets, self.failures, self.seconds = [0] * len(BOUNDS), 0, 0.0


class Metrics:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.series = {method: Series() for method in [*sorted(METHODS), "OTHER"]}

    def count(self, method: str, seconds: float, *, failed: bool) -> None:
        series, bucket = self.series[method if method in METHODS else "OTHER"], 0
        while seconds > BOUNDS[bucket]:
            bucket += 1
        with self.lock:
            series.buckets[bucket] += 1
            series.failures += failed
            series.seconds += seconds

    def text(self) -> bytes:
        calls, failures = ["# TYPE function_calls_total counter"], ["# TYPE function_failures_total counter"]
        durations = ["# TYPE function_duration_seconds histogram"]
        with self.lock:
            for method, series in self.series.items():
                label, total = f'method="{method}"', sum(series.buckets)
                if not total:
                    continue
                calls.append(f"function_calls_total{{{label}}} {total}")
                failures.append(f"function_failures_total{{{label}}} {series.failures}")
                for index, bound in enumerate(BOUNDS):
                    edge = str(bound).replace("inf", "+Inf")
                    durations.append(f'function_duration_seconds_bucket{{le="{edge}",{label}}} {sum(series.buckets[: index + 1])}')
                durations.append(f"function_duration_seconds_sum{{{label}}} {series.seconds}")
                durations.append(f"function_duration_seconds_count{{{label}}} {total}")
        text = "\n".join([*calls, *failures, *durations, ""]).encode()
        # The handler's own metrics.
        generate = getattr(sys.modules.get("prometheus_client"), "generate_latest", bytes)
        return text + generate()
