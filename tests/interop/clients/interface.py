"""What the cases ask of every client."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")  # In the order of their ids in a batch.

TIMEOUT_S = 60


class ClientError(Exception):
    """A client reported a failure."""


@dataclass(frozen=True)
class Record:
    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, bytes | None], ...] = ()
    # Left to the client when None, so not part of what must come back equal.
    timestamp_ms: int | None = field(default=None, compare=False)


class Stored(NamedTuple):
    partition: int
    offset: int
    record: Record


class Client(Protocol):
    """A client with its own default settings, apart from those that the arguments name."""

    name: str
    idempotent: bool  # Whether its producer is, by default.

    def produce(
        self, topic: str, partition: int, records: Iterable[Record], codec: str = "none"
    ) -> list[int]:
        """Writes with acks=all, and returns the offset that each record was acknowledged at."""

    def consume(self, topic: str, count: int, offset: int = 0) -> list[Stored]:
        """Reads `count` records, in no group, from `offset` of each of the topic's partitions."""
