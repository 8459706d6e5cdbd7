"""What is run and which figures come of it, as tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

REPLICAS = 3
MB = 10**6
GB = 10**9

_BATCH_HEADER_BYTES = 61
_RECORD_OVERHEAD_BYTES = 10  # At most, for the sizes below.


@dataclass(frozen=True)
class Round:
    """What one timed stretch of load did."""

    requests: int
    value_bytes: int
    seconds: float
    broker_cpu_s: float  # Of all three.
    generator_cpu_s: float
    p50_s: float
    p99_s: float


@dataclass(frozen=True)
class Load:
    """A round ends at `round_requests` or `round_s`, and warming at either of its bounds too.

    The bounds on requests are what limits the use of the disk, since nothing is deleted.
    """

    topic: str
    partitions: int
    connections: int
    in_flight: int
    batch_records: int
    value_bytes: int
    round_requests: int
    round_s: float
    warm_requests: int
    warm_s: float
    rounds: int = 5

    def disk_bytes(self, requests: int) -> int:
        records = self.batch_records * (self.value_bytes + _RECORD_OVERHEAD_BYTES)
        return REPLICAS * requests * (_BATCH_HEADER_BYTES + records)

    @property
    def max_disk_bytes(self) -> int:
        return self.disk_bytes(self.warm_requests + self.rounds * self.round_requests)

    def shortened(self) -> Self:
        requests = self.round_requests // 3
        return replace(
            self,
            round_requests=requests,
            round_s=1,
            warm_requests=2 * requests,
            warm_s=2,
            rounds=min(self.rounds, 3),
        )


_SMALL = Load(
    topic="small",
    partitions=6,
    connections=18,
    in_flight=5,
    batch_records=1,
    value_bytes=100,
    round_requests=200_000,
    round_s=3,
    warm_requests=2_000_000,
    warm_s=200,
)
_LATENCY = replace(
    _SMALL,
    topic="latency",
    partitions=1,
    connections=1,
    in_flight=1,
    round_requests=15_000,
    round_s=2,
    warm_requests=150_000,
    warm_s=20,
)
_BULK = Load(
    topic="bulk",
    partitions=6,
    connections=18,
    in_flight=2,
    batch_records=250,
    value_bytes=1000,
    round_requests=900,
    round_s=3,
    warm_requests=5400,
    warm_s=20,
)
# The disk holds only seconds of bulk load, too few for a JVM to compile the code for long batches.
# Batches as long, but of one-byte values, run that code on a hundredth of the space.
_BULK_REHEARSAL = replace(
    _BULK,
    topic="rehearsal",
    value_bytes=1,
    round_requests=7500,
    warm_requests=75_000,
    rounds=0,
)

# In the order run. The first warms the code that all requests share, at little cost in disk.
LOADS = {"small": [_SMALL], "latency": [_LATENCY], "bulk": [_BULK_REHEARSAL, _BULK]}
WORKLOADS = ["start", *LOADS]


@dataclass(frozen=True)
class Figure:
    key: str
    label: str
    unit: str
    more_is_better: bool = False
    compared: bool = True  # What the generator costs is neither broker's merit.


START = Figure("start_ms", "Start to first answer", "ms")
IDLE_MEMORY = Figure("memory_idle_mb", "Resident memory of a broker, idle", "MB")
PEAK_MEMORY = Figure("memory_peak_mb", "Resident memory of a broker, peak", "MB")

# By topic.
ROUND_FIGURES: dict[str, dict[Figure, Callable[[Round], float]]] = {
    "bulk": {
        Figure("bulk_mb_per_s", "Bulk throughput", "MB/s", more_is_better=True): (
            lambda r: r.value_bytes / MB / r.seconds
        ),
        Figure("bulk_broker_cpu_s_per_gb", "Bulk, brokers' CPU", "s/GB"): (
            lambda r: r.broker_cpu_s * GB / r.value_bytes
        ),
        Figure("bulk_generator_cpu_s_per_gb", "Bulk, generator's CPU", "s/GB", compared=False): (
            lambda r: r.generator_cpu_s * GB / r.value_bytes
        ),
    },
    "small": {
        Figure("small_per_s", "Small requests", "a second", more_is_better=True): (
            lambda r: r.requests / r.seconds
        ),
        Figure("small_broker_cpu_us", "Small, brokers' CPU", "µs each"): (
            lambda r: r.broker_cpu_s * 1e6 / r.requests
        ),
        Figure("small_generator_cpu_us", "Small, generator's CPU", "µs each", compared=False): (
            lambda r: r.generator_cpu_s * 1e6 / r.requests
        ),
    },
    "latency": {
        Figure("latency_p50_ms", "Latency, p50", "ms"): lambda r: r.p50_s * 1e3,
        Figure("latency_p99_ms", "Latency, p99", "ms"): lambda r: r.p99_s * 1e3,
    },
}

FIGURES = [*(f for each in ROUND_FIGURES.values() for f in each), IDLE_MEMORY, PEAK_MEMORY, START]
