"""Reads a replica's files as they lie on a broker's disk."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from clients.interface import CODECS
from rig import Broker

_HEADER = struct.Struct(">qi9xhi16xq6xi")
_UNCOUNTED_BYTES = 12  # A batch's length leaves out its base offset and itself.
_CODEC_BITS = 0x07


class Batch(NamedTuple):
    end_offset: int
    codec: str
    producer_id: int  # -1 unless the producer is idempotent.
    records: int


def batches_in(data: bytes) -> Iterator[Batch]:
    """Every whole batch, so not one that is just being written."""
    rest = memoryview(data)
    while len(rest) >= _HEADER.size:
        base, length, attributes, last_delta, producer_id, records = _HEADER.unpack_from(rest)
        size = _UNCOUNTED_BYTES + length
        if not _HEADER.size <= size <= len(rest):
            return
        yield Batch(base + last_delta + 1, CODECS[attributes & _CODEC_BITS], producer_id, records)
        rest = rest[size:]


class Replica:
    def __init__(self, broker: Broker, topic: str, partition: int = 0) -> None:
        self.directory = broker.log_dir / f"{topic}-{partition}"

    def segments(self) -> list[Path]:
        return sorted(self.directory.glob("*.log"))

    def contents(self) -> bytes:
        return b"".join(segment.read_bytes() for segment in self.segments())

    def batches(self) -> Iterator[Batch]:
        return batches_in(self.contents())

    def end_offset(self) -> int:
        return max((batch.end_offset for batch in self.batches()), default=0)
