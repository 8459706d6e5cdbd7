"""What happened in a run: the kinds of event, and the file that holds one on each line.

A partition is named as its folder is, `TOPIC-INDEX`. Times are seconds since 1970, to match the
brokers' logs, but they run on the monotonic clock.
"""

import json
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

_CLOCK_OFFSET_S = time.time() - time.monotonic()


def now() -> float:
    return round(time.monotonic() + _CLOCK_OFFSET_S, 6)


@dataclass(frozen=True)
class _Timed:
    at: float = field(default_factory=now, kw_only=True)


@dataclass(frozen=True)
class Sent(_Timed):
    """A record was handed to a producer. Its key is unique in the run."""

    producer: str
    partition: str
    key: str
    digest: int  # Of the value.


@dataclass(frozen=True)
class Acked(_Timed):
    partition: str
    offset: int | None  # None if librdkafka inferred the success from that of a later batch.
    key: str


@dataclass(frozen=True)
class Read(_Timed):
    group: str
    reader: str  # A member under one assignment, during which it never seeks.
    partition: str
    offset: int
    key: str
    digest: int


@dataclass(frozen=True)
class Committed(_Timed):
    group: str
    partition: str
    offset: int
    began_at: float
    acked: bool
    lingers: bool  # An attempt went unanswered, and so may yet take effect at any time.


@dataclass(frozen=True)
class Fetched(_Timed):
    """The coordinator gave this as the committed offset. None at all is recorded as 0."""

    group: str
    partition: str
    offset: int
    began_at: float


@dataclass(frozen=True)
class Stored(_Timed):
    """A record of the log, as a new consumer read it after the last fault."""

    partition: str
    offset: int
    key: str
    digest: int


@dataclass(frozen=True)
class Ended(_Timed):
    """A copier is done with a transaction. With "unknown", it never learnt the outcome."""

    transaction: str
    records: int
    outcome: Literal["committed", "aborted", "unknown"]


@dataclass(frozen=True)
class Copied(_Timed):
    """A read_committed consumer found this copy of a record."""

    reader: str
    partition: str
    offset: int
    key: str
    digest: int
    transaction: str


@dataclass(frozen=True)
class Replica(_Timed):
    """One broker's segments of a partition at the end."""

    partition: str
    broker: int
    size: int
    digest: int


@dataclass(frozen=True)
class Fault(_Timed):
    what: str


@dataclass(frozen=True)
class ClientFailed(_Timed):
    """A client gave up. With retries unlimited, no fault is an excuse for that."""

    client: str
    error: str


Event = (
    Sent
    | Acked
    | Read
    | Committed
    | Fetched
    | Stored
    | Ended
    | Copied
    | Replica
    | Fault
    | ClientFailed
)

_KINDS = {kind.__name__: kind for kind in get_args(Event)}


class Recorder:
    """Any thread may record. Lines are written at once, so a run that is killed leaves them all."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("w", buffering=1)
        self._lock = threading.Lock()

    def record(self, event: Event) -> None:
        line = json.dumps({"is": type(event).__name__, **vars(event)}, separators=(",", ":"))
        with self._lock:
            self._file.write(line + "\n")


def load(path: Path) -> list[Event]:
    with path.open() as file:
        return [_KINDS[fields.pop("is")](**fields) for fields in map(json.loads, file)]
