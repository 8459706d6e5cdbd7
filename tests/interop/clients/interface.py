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


class Report(NamedTuple):
    partitions: set[int]  # Those that the member owns now.
    read: list[Stored]  # Everything since it joined.


class Member(Protocol):
    """A consumer in a group. It reads and commits in the background until it leaves."""

    def report(self) -> Report:
        """Raises if the client has reported a failure."""

    def leave(self) -> None:
        """Commits, and closes the consumer. Does nothing the second time."""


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

    def join(self, group: str, topic: str, assignor: str | None = None) -> Member:
        """Starts a member, which reads from the beginning wherever the group has no offset."""
