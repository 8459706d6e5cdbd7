"""Record batches and the two older formats: written with or without a flaw, and read back."""

import gzip
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import reduce

from differential.codec import Reader, unsigned_varint
from differential.schemas import Message

# In 2100, so that nothing expires and no stamp is taken for one that a broker made.
BASE_TIME_MS = 4_102_444_800_000

_HEADER = ">hiqqqhii"  # From the attributes to the count of records.
_APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x08, 0x10, 0x20


class Compression(IntEnum):
    NONE = 0
    GZIP = 1
    SNAPPY = 2
    LZ4 = 3
    ZSTD = 4


class Flaw(Enum):
    CHECKSUM = auto()
    CUT_SHORT = auto()
    BYTES_BEHIND = auto()
    TWO_BATCHES = auto()
    UNKNOWN_MAGIC = auto()
    UNKNOWN_COMPRESSION = auto()
    GARBLED_RECORDS = auto()
    NO_RECORDS = auto()
    COUNT_TOO_HIGH = auto()
    COUNT_TOO_LOW = auto()
    LAST_DELTA = auto()
    OFFSET_GAP = auto()
    BASE_OFFSET = auto()
    MAX_TIMESTAMP = auto()
    CLAIMS_APPEND_TIME = auto()
    CLAIMS_CONTROL = auto()


STORED_BY_KAFKA = {Flaw.CUT_SHORT, Flaw.BYTES_BEHIND, Flaw.OFFSET_GAP}


@dataclass(frozen=True)
class Record:
    key: bytes | None
    value: bytes | None
    timestamp: int = BASE_TIME_MS
    headers: Sequence[tuple[bytes, bytes | None]] = ()


@dataclass(frozen=True)
class Batch:
    records: Sequence[Record]
    magic: int = 2
    compression: Compression = Compression.NONE
    producer_id: int = -1
    epoch: int = -1
    sequence: int = -1
    transactional: bool = False
    flaw: Flaw | None = None  # The older formats have only the first three.

    def encode(self) -> bytes:
        data = self._batch() if self.magic == 2 else self._message_set()
        match self.flaw:
            case Flaw.CHECKSUM:
                return data[:-1] + bytes([data[-1] ^ 1])
            case Flaw.CUT_SHORT:
                return data[:-3]
            case Flaw.BYTES_BEHIND:
                return data + b"\0\0\0"
            case Flaw.TWO_BATCHES:
                return data + data
        return data

    def _batch(self) -> bytes:
        flaw = self.flaw
        records = [] if flaw is Flaw.NO_RECORDS else self.records
        first_ms = self.records[0].timestamp
        step = 2 if flaw is Flaw.OFFSET_GAP else 1
        plain = b"".join(_record(r, n * step, first_ms) for n, r in enumerate(records))
        payload = _compress(self.compression, plain)
        count = len(records) + (flaw is Flaw.COUNT_TOO_HIGH) - (flaw is Flaw.COUNT_TOO_LOW)
        attributes = (
            (6 if flaw is Flaw.UNKNOWN_COMPRESSION else self.compression)
            | _APPEND_TIME * (flaw is Flaw.CLAIMS_APPEND_TIME)
            | _TRANSACTIONAL * self.transactional
            | _CONTROL * (flaw is Flaw.CLAIMS_CONTROL)
        )
        checked = struct.pack(
            _HEADER,
            attributes,
            count - 1 + (flaw is Flaw.LAST_DELTA),
            first_ms,
            max(r.timestamp for r in self.records) + (flaw is Flaw.MAX_TIMESTAMP),
            self.producer_id,
            self.epoch,
            self.sequence,
            count,
        ) + (b"\x7e" * len(payload) if flaw is Flaw.GARBLED_RECORDS else payload)
        magic = 3 if flaw is Flaw.UNKNOWN_MAGIC else 2
        body = struct.pack(">ibI", -1, magic, _crc32c(checked)) + checked
        return struct.pack(">qi", 7 * (flaw is Flaw.BASE_OFFSET), len(body)) + body

    def _message_set(self) -> bytes:
        plain = b"".join(self._message(n, 0, record) for n, record in enumerate(self.records))
        if self.compression is Compression.NONE:
            return plain
        latest_ms = max(record.timestamp for record in self.records)
        wrapper = Record(None, _compress(self.compression, plain), latest_ms)
        return self._message(len(self.records) - 1, self.compression, wrapper)

    def _message(self, offset: int, attributes: int, record: Record) -> bytes:
        checked = struct.pack(">bb", self.magic, attributes)
        if self.magic == 1:
            checked += struct.pack(">q", record.timestamp)
        for data in (record.key, record.value):
            checked += struct.pack(">i", -1 if data is None else len(data)) + (data or b"")
        return struct.pack(">qiI", offset, len(checked) + 4, zlib.crc32(checked)) + checked


def decode(data: bytes) -> list[Message]:
    """The whole batches or messages. Like a consumer, it drops one that the limit cut short."""
    reader, entries = Reader(data), []
    while reader.left >= 12:
        offset, size = reader.unpack(">qi")
        if size > reader.left:
            break
        body = reader.take(size)
        entries.append({"Offset": offset, **(_read_batch if body[4] == 2 else _read_message)(body)})
    return entries


def _read_batch(body: bytes) -> Message:
    reader = Reader(body)
    leader_epoch, magic, crc = reader.unpack(">ibI")
    names = "Attributes LastDelta FirstTimestamp MaxTimestamp ProducerId Epoch Sequence Count"
    header = dict(zip(names.split(), reader.unpack(_HEADER), strict=True))
    payload = reader.take(reader.left)
    return {
        "LeaderEpoch": leader_epoch,
        "Magic": magic,
        "Intact": crc == _crc32c(body[9:]),
        **header,
        # Brokers are asked to compress only with gzip, so the rest is as it was sent.
        "Payload": gzip.decompress(payload) if header["Attributes"] & 7 == 1 else payload,
    }


def _read_message(body: bytes) -> Message:
    reader = Reader(body)
    crc, magic, attributes = reader.unpack(">Ibb")
    (timestamp,) = reader.unpack(">q") if magic == 1 else (-1,)
    key, value = _read_bytes(reader), _read_bytes(reader)
    return {
        "Magic": magic,
        "Intact": crc == zlib.crc32(body[4:]),
        "Attributes": attributes,
        "Timestamp": timestamp,
        "RecordKey": key,
        "Value": decode(gzip.decompress(value)) if value and attributes & 7 == 1 else value,
    }


def _read_bytes(reader: Reader) -> bytes | None:
    (length,) = reader.unpack(">i")
    return None if length < 0 else reader.take(length)


def _varint(number: int) -> bytes:
    return unsigned_varint(number << 1 ^ number >> 63)


def _sized(data: bytes | None) -> bytes:
    return _varint(-1) if data is None else _varint(len(data)) + data


def _record(record: Record, offset_delta: int, first_ms: int) -> bytes:
    head = b"\0" + _varint(record.timestamp - first_ms) + _varint(offset_delta)
    headers = _varint(len(record.headers))
    headers += b"".join(_sized(name) + _sized(value) for name, value in record.headers)
    return _sized(head + _sized(record.key) + _sized(record.value) + headers)


def _compress(compression: Compression, data: bytes) -> bytes:
    """Python has only gzip. The other three formats can each hold a block of literal bytes."""
    size = len(data)
    match compression:
        case Compression.GZIP:
            return gzip.compress(data, mtime=0)
        case Compression.SNAPPY:
            return unsigned_varint(size) + b"\xf4" + struct.pack("<H", max(size - 1, 0)) + data
        case Compression.LZ4:
            return b"\x04\x22\x4d\x18\x60\x40\x82" + struct.pack("<I", size | 1 << 31) + data + _END
        case Compression.ZSTD:
            return b"\x28\xb5\x2f\xfd\x00\x30" + (size << 3 | 1).to_bytes(3, "little") + data
    return data


_END = bytes(4)
_CRC32C_TABLE = [
    reduce(lambda crc, _: crc >> 1 ^ 0x82F63B78 * (crc & 1), range(8), byte) for byte in range(256)
]


def _crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC32C_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF
