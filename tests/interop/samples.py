"""Records that every client can carry, kcat included."""

import time
from collections.abc import Iterable
from dataclasses import replace

from clients.interface import Record, Stored

_HEADERS = (("trace", b"4bf92f35"), ("empty", b""), ("null", None), ("trace", "caf\u00e9".encode()))


def numbered(count: int, label: str = "record") -> list[Record]:
    """Each is distinct, and shrinks even alone: clients send a batch raw if it does not."""
    return [
        Record(f"{label}-{n}".encode(), f"{label} \u2116{n}; ".encode() * 30, _HEADERS)
        for n in range(count)
    ]


def varied(label: str) -> list[Record]:
    """Ordinary records around a null key, a null value, and a value of many compression blocks."""
    records = numbered(100, label)
    records[10] = replace(records[10], key=None)
    records[20] = replace(records[20], key=records[20].value, value=None)
    records[30] = replace(records[30], value=b" ".join(b"number %d" % n for n in range(15_000)))
    return records


def stamped(records: Iterable[Record], timestamps_ms: Iterable[int]) -> list[Record]:
    pairs = zip(records, timestamps_ms, strict=True)
    return [replace(record, timestamp_ms=timestamp_ms) for record, timestamp_ms in pairs]


def an_hour_ago_ms() -> int:
    """A time that no client would stamp by itself, and that retention leaves alone."""
    return int(time.time() - 3600) * 1000


def as_stored(records: Iterable[Record], partition: int = 0) -> list[Stored]:
    """What a consumer should see of a partition that holds just these."""
    return [Stored(partition, offset, record) for offset, record in enumerate(records)]
