"""The rows of the report, and how each is worked out from a round."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.workloads import GB, MB, Round


@dataclass(frozen=True)
class Figure:
    key: str
    label: str
    unit: str
    more_is_better: bool = False
    goal: float | None = 1  # The least lead over Kafka. None for what is no broker's merit.


_Rows = dict[Figure, Callable[[Round], float]]


def _bulk_rows(key: str, label: str, speed_goal: float = 1, cpu_goal: float = 1) -> _Rows:
    return {
        Figure(f"{key}_mb_per_s", f"{label}, throughput", "MB/s", True, speed_goal): (
            lambda r: r.value_bytes / MB / r.seconds
        ),
        Figure(f"{key}_broker_cpu", f"{label}, brokers' CPU", "s/GB", goal=cpu_goal): (
            lambda r: r.broker_cpu_s * GB / r.value_bytes
        ),
        Figure(f"{key}_generator_cpu", f"{label}, generator's CPU", "s/GB", goal=None): (
            lambda r: r.generator_cpu_s * GB / r.value_bytes
        ),
    }


def _small_rows(key: str, label: str, goal: float = 1) -> _Rows:
    return {
        Figure(f"{key}_per_s", f"{label}, requests", "a second", True, goal): (
            lambda r: r.requests / r.seconds
        ),
        Figure(f"{key}_broker_cpu", f"{label}, brokers' CPU", "µs each", goal=goal): (
            lambda r: r.broker_cpu_s * 1e6 / r.requests
        ),
        Figure(f"{key}_generator_cpu", f"{label}, generator's CPU", "µs each", goal=None): (
            lambda r: r.generator_cpu_s * 1e6 / r.requests
        ),
    }


# By topic.
ROUND_FIGURES: dict[str, _Rows] = {
    "bulk": {
        **_bulk_rows("bulk", "Bulk", speed_goal=1.5, cpu_goal=1.7),
        Figure("bulk_held", "Bulk, logs not yet deleted", "MB", goal=None): (
            lambda r: r.held_bytes / MB
        ),
    },
    "lz4": _bulk_rows("lz4", "Bulk with lz4"),
    "zstd": _bulk_rows("zstd", "Bulk with zstd"),
    "tls": _bulk_rows("tls", "Bulk over TLS", cpu_goal=1.5),
    "small": _small_rows("small", "Small", goal=10),
    "latency": {
        Figure("latency_p50", "Latency, p50", "ms", goal=2): lambda r: r.ack_p50_s * 1e3,
        Figure("latency_p99", "Latency, p99", "ms", goal=2): lambda r: r.ack_p99_s * 1e3,
    },
    "delivery": {
        Figure("delivery_p50", "Producer to consumer, p50", "ms"): lambda r: r.arrival_p50_s * 1e3,
        Figure("delivery_p99", "Producer to consumer, p99", "ms"): lambda r: r.arrival_p99_s * 1e3,
    },
    "tail": {
        Figure("tail_mb_per_s", "Four groups on the tail, read in all", "MB/s", True): (
            lambda r: r.read_value_bytes / MB / r.read_s
        ),
        Figure("tail_broker_cpu", "Four groups on the tail, brokers' CPU", "s/GB read"): (
            lambda r: r.broker_cpu_s * GB / r.read_value_bytes
        ),
        Figure(
            "tail_generator_cpu", "Four groups on the tail, generator's CPU", "s/GB read", goal=None
        ): (lambda r: r.generator_cpu_s * GB / r.read_value_bytes),
    },
    "catch-up": {
        Figure("catch_up_mb_per_s", "Catch-up read of cold data", "MB/s", True): (
            lambda r: r.read_value_bytes / MB / r.read_s
        ),
        Figure("catch_up_p99", "Writers' p99 during that read", "ms"): lambda r: r.ack_p99_s * 1e3,
    },
    "paced": {Figure("paced_p99", "Writers' p99 without it", "ms"): lambda r: r.ack_p99_s * 1e3},
    "transactions": {
        Figure("transactions_per_s", "Transactions, commits", "a second", True, 3): (
            lambda r: r.requests / r.seconds
        ),
        Figure("transactions_broker_cpu", "Transactions, brokers' CPU", "µs each"): (
            lambda r: r.broker_cpu_s * 1e6 / r.requests
        ),
    },
    "commit": {
        Figure("commit_p50", "One transaction, p50", "ms", goal=3): lambda r: r.ack_p50_s * 1e3,
        Figure("commit_p99", "One transaction, p99", "ms", goal=3): lambda r: r.ack_p99_s * 1e3,
    },
    "durable": {
        **_small_rows("durable", "Durable"),
        Figure("durable_p99", "Durable, p99", "ms"): lambda r: r.ack_p99_s * 1e3,
    },
}

PRODUCER = Figure("producer_mb_per_s", "ProducerPerformance", "MB/s", True)
PRODUCER_CPU = Figure("producer_broker_cpu", "ProducerPerformance, brokers' CPU", "s/GB")
CONSUMER = Figure("consumer_mb_per_s", "ConsumerPerformance", "MB/s", True)
CONSUMER_CPU = Figure("consumer_broker_cpu", "ConsumerPerformance, brokers' CPU", "s/GB")
IDLE_MEMORY = Figure("memory_idle", "Resident memory of a broker, idle", "MB", goal=20)
PEAK_MEMORY = Figure("memory_peak", "Resident memory of a broker, peak", "MB", goal=15)
START = Figure("start", "Start to first answer", "ms", goal=25)

FIGURES = [
    *(figure for rows in ROUND_FIGURES.values() for figure in rows),
    *(PRODUCER, PRODUCER_CPU, CONSUMER, CONSUMER_CPU, IDLE_MEMORY, PEAK_MEMORY, START),
]
