"""What is run, as a table. figures.py has what comes of it."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

REPLICAS = 3
MB = 10**6
GB = 10**9

# A recycled log is so short that the pages of a deleted segment are reused while they are warm.
RECYCLED_SEGMENT_BYTES = 16 << 20
_RECYCLED = {
    "segment.bytes": RECYCLED_SEGMENT_BYTES,
    "retention.bytes": RECYCLED_SEGMENT_BYTES // 2,
    "file.delete.delay.ms": 0,
}


class Codec(IntEnum):
    NONE = 0
    LZ4 = 3
    ZSTD = 4


@dataclass(frozen=True)
class Load:
    """What the generator does to one topic, round after round."""

    topic: str
    partitions: int
    connections: int
    in_flight: int
    batch_records: int
    value_bytes: int
    warm_weight: int  # Its claim on the time for warming a JVM.
    codec: Codec = Codec.NONE
    rate: int = 0  # Requests a second. With 0, as many as are answered.
    transactional: bool = False  # A request is then a whole transaction; see load/transact.h.
    groups: int = 0  # Of readers on the tail.
    backlog_bytes: int = 0  # Of another topic, uncached. A round lasts until that has been read.
    configs: dict[str, int] = field(default_factory=dict)
    round_s: float = 2
    on_floor: bool = False
    over_tls: bool = False  # For clients and between brokers, so on a cluster of its own.

    @property
    def is_recycled(self) -> bool:
        return "retention.bytes" in self.configs


@dataclass(frozen=True)
class Round:
    """What one stretch of load did."""

    requests: int
    value_bytes: int
    batch_bytes: int  # As sent, so after any compression.
    seconds: float
    broker_cpu_s: float  # Of all three.
    generator_cpu_s: float
    ack_p50_s: float
    ack_p99_s: float
    read_value_bytes: int  # By all groups.
    read_s: float
    arrival_p50_s: float
    arrival_p99_s: float
    held_bytes: int  # In this topic's logs at the end.


_SMALL = Load(
    topic="small",
    partitions=6,
    connections=18,
    in_flight=5,
    batch_records=1,
    value_bytes=100,
    warm_weight=90,
    on_floor=True,
)
_LATENCY = replace(
    _SMALL, topic="latency", partitions=1, connections=1, in_flight=1, warm_weight=10
)
_PACED = replace(_SMALL, topic="paced", connections=6, rate=1000, warm_weight=2, on_floor=False)
_BULK = Load(
    topic="bulk",
    partitions=6,
    connections=18,
    in_flight=2,
    batch_records=250,
    value_bytes=1000,
    warm_weight=18,
    configs=_RECYCLED,
    round_s=3,
    on_floor=True,
)
_LIKE_BULK = replace(_BULK, warm_weight=10, round_s=2, on_floor=False)

_TRANSACTIONS = replace(
    _SMALL, topic="transactions", in_flight=1, transactional=True, warm_weight=50, on_floor=False
)

BACKLOG = replace(_LIKE_BULK, topic="backlog", configs={})

# In the order run. The first warms the code that all requests share.
LOADS = {
    "small": [_SMALL],
    "latency": [_LATENCY, replace(_PACED, topic="delivery", groups=1, warm_weight=10)],
    "durable": [
        replace(
            _SMALL, topic="durable", configs={"flush.messages": 1}, warm_weight=8, on_floor=False
        )
    ],
    "bulk": [_BULK],
    "lz4": [replace(_LIKE_BULK, topic="lz4", codec=Codec.LZ4)],
    "zstd": [replace(_LIKE_BULK, topic="zstd", codec=Codec.ZSTD)],
    "reading": [
        replace(_LIKE_BULK, topic="tail", groups=4),
        _PACED,
        replace(_PACED, topic="catch-up", backlog_bytes=GB),
    ],
    "transactions": [
        _TRANSACTIONS,
        replace(_TRANSACTIONS, topic="commit", connections=1, warm_weight=10),
    ],
    # Its JVMs start cold, with all of Java's TLS to compile too.
    "tls": [replace(_BULK, topic="tls", warm_weight=60, on_floor=False, over_tls=True)],
}
WORKLOADS = ["start", *LOADS, "tools"]
