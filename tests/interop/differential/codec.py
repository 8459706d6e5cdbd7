"""Turns messages, which are dicts by Kafka's field names, into bytes and back."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from differential.schemas import Api, Field, Message

_FORMATS = {
    "bool": ">?",
    "int8": ">b",
    "int16": ">h",
    "uint16": ">H",
    "int32": ">i",
    "int64": ">q",
    "float64": ">d",
}
_UNKNOWN_TAG = 77


def unsigned_varint(number: int) -> bytes:
    rest = number >> 7
    return bytes([number & 0x7F | 0x80]) + unsigned_varint(rest) if rest else bytes([number])


class Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    @property
    def left(self) -> int:
        return len(self._data) - self._position

    def take(self, size: int) -> bytes:
        if not 0 <= size <= self.left:
            raise ValueError(f"{size} bytes are wanted, and {self.left} are left")
        self._position += size
        return self._data[self._position - size : self._position]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def unsigned_varint(self) -> int:
        (byte,) = self.take(1)
        return byte if byte < 0x80 else byte & 0x7F | self.unsigned_varint() << 7


@dataclass(frozen=True)
class Codec:
    api: Api
    version: int
    adds_tags: bool = False  # Gives each struct of a request a tagged field that nobody knows.

    def request(self, correlation_id: int, client_id: str | None, body: Message) -> bytes:
        """Fields that this version lacks are left out, and those not given have their default."""
        header = struct.pack(">hhi", self.api.key, self.version, correlation_id)
        if (self.api.name, self.version) != ("ControlledShutdown", 0):
            name = (client_id or "").encode()
            header += struct.pack(">h", -1 if client_id is None else len(name)) + name
        return header + self._struct((), {}) + self._struct(self.api.request, body)

    def response(self, correlation_id: int, frame: bytes) -> Message:
        """A tagged field that the schema lacks comes out as `TagN`."""
        reader = Reader(frame)
        if reader.unpack(">i") != (correlation_id,):
            raise ValueError("it answers another request")
        if self.api.name != "ApiVersions":
            self._read_struct((), reader)
        body = self._read_struct(self.api.response, reader)
        if reader.left:
            raise ValueError(f"{reader.left} bytes follow it")
        return body

    @property
    def _flexible(self) -> bool:
        return self.version in self.api.flexible

    def _present(self, fields: Sequence[Field]) -> list[Field]:
        return [field for field in fields if self.version in field.versions]

    def _struct(self, fields: Sequence[Field], message: Message) -> bytes:
        if unknown := message.keys() - {field.name for field in fields}:
            raise KeyError(f"{self.api.name} has no {unknown} in {message}")
        plain, tagged = b"", {_UNKNOWN_TAG: b"?"} if self.adds_tags else {}
        for field in self._present(fields):
            if field.tag is None:
                plain += self._field(field, message.get(field.name, field.default))
            elif field.name in message:
                tagged[field.tag] = self._field(field, message[field.name])
        if self._flexible:
            plain += unsigned_varint(len(tagged))
            for tag, data in sorted(tagged.items()):
                plain += unsigned_varint(tag) + unsigned_varint(len(data)) + data
        return plain

    def _field(self, field: Field, value: Any) -> bytes:
        if not field.is_array:
            return self._item(field, value)
        return self._length(">i", value) + b"".join(self._item(field, n) for n in value or [])

    def _item(self, field: Field, value: Any) -> bytes:
        if field.fields:
            return self._struct(field.fields, value)
        if field.type in _FORMATS:
            return struct.pack(_FORMATS[field.type], value)
        if isinstance(value, UUID):
            return value.bytes
        data: bytes | None = value.encode() if isinstance(value, str) else value
        return self._length(">h" if field.type == "string" else ">i", data) + (data or b"")

    def _length(self, layout: str, value: Sequence[Any] | None) -> bytes:
        length = -1 if value is None else len(value)
        return unsigned_varint(length + 1) if self._flexible else struct.pack(layout, length)

    def _read_struct(self, fields: Sequence[Field], reader: Reader) -> Message:
        message, tagged = {}, {}
        for field in self._present(fields):
            if field.tag is None:
                message[field.name] = self._read_field(field, reader)
            else:
                tagged[field.tag] = field
                blank = {each.name: each.default for each in field.fields}
                message[field.name] = blank if field.default == {} else field.default
        for _ in range(reader.unsigned_varint() if self._flexible else 0):
            tag, data = reader.unsigned_varint(), reader.take(reader.unsigned_varint())
            if tag in tagged:
                message[tagged[tag].name] = self._read_field(tagged[tag], Reader(data))
            else:
                message[f"Tag{tag}"] = data
        return message

    def _read_field(self, field: Field, reader: Reader) -> Any:
        if not field.is_array:
            return self._read_item(field, reader)
        count = self._read_length(">i", reader)
        return None if count < 0 else [self._read_item(field, reader) for _ in range(count)]

    def _read_item(self, field: Field, reader: Reader) -> Any:
        if field.fields:
            return self._read_struct(field.fields, reader)
        if field.type in _FORMATS:
            return reader.unpack(_FORMATS[field.type])[0]
        if field.type == "uuid":
            return UUID(bytes=reader.take(16))
        length = self._read_length(">h" if field.type == "string" else ">i", reader)
        if length < 0:
            return None
        return reader.take(length).decode() if field.type == "string" else reader.take(length)

    def _read_length(self, layout: str, reader: Reader) -> int:
        return reader.unsigned_varint() - 1 if self._flexible else int(reader.unpack(layout)[0])
