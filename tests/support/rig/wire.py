"""Just enough of Kafka's protocol to ask a broker what it knows, with no client library."""

import socket
import struct
from dataclasses import dataclass

from rig.process import HOST

_METADATA = 3
_FIND_COORDINATOR = 10
_INIT_PRODUCER_ID = 22
_ALTER_REPLICA_LOG_DIRS = 34


@dataclass(frozen=True)
class Partition:
    leader: int  # -1 if there is none.
    replicas: list[int]
    isr: list[int]


@dataclass(frozen=True)
class Metadata:
    brokers: dict[int, str]  # Addresses by id.
    controller: int  # -1 if there is none.
    topics: dict[str, dict[int, Partition]]


def metadata(port: int, timeout_s: float = 5, host: str = HOST) -> Metadata:
    """One broker's view of the whole cluster. Raises OSError if it does not answer."""
    all_topics = struct.pack(">i", -1)
    reply = _exchange((host, port), _METADATA, 1, all_topics, timeout_s)

    brokers = {}
    for _ in range(reply.int32()):
        broker_id, host, broker_port = reply.int32(), reply.string(), reply.int32()
        reply.string()  # Rack.
        brokers[broker_id] = f"{host}:{broker_port}"
    controller = reply.int32()

    topics: dict[str, dict[int, Partition]] = {}
    for _ in range(reply.int32()):
        reply.take(2)  # Error code.
        partitions = topics[reply.string()] = {}
        reply.take(1)  # Whether it is internal.
        for _ in range(reply.int32()):
            reply.take(2)  # Error code.
            index = reply.int32()
            partitions[index] = Partition(reply.int32(), reply.int32s(), reply.int32s())
    return Metadata(brokers, controller, topics)


def coordinator(port: int, name: str, of_transactions: bool, timeout_s: float = 30) -> int:
    """The coordinator of a group or a transactional id, or -1. Asking creates their topic."""
    key = name.encode()
    body = struct.pack(">h", len(key)) + key + struct.pack(">?", of_transactions)
    reply = _exchange((HOST, port), _FIND_COORDINATOR, 1, body, timeout_s)
    reply.take(6)  # Throttle time, and error code.
    reply.string()  # Error message.
    return reply.int32()


@dataclass(frozen=True)
class Producer:
    id: int


def new_producer(port: int, timeout_s: float = 30) -> Producer | None:
    """An idempotent producer's id from this very broker, or None if it has none in hand yet."""
    no_transactional_id = struct.pack(">hi", -1, 0)
    reply = _exchange((HOST, port), _INIT_PRODUCER_ID, 1, no_transactional_id, timeout_s)
    _, error, producer_id = struct.unpack(">ihq", reply.take(14))
    return None if error else Producer(producer_id)


def move_replica(port: int, topic: str, partition: int, log_dir: str) -> int:
    """Asks a broker to move its replica to another of its disks. Returns the error code."""
    body = b"".join(
        struct.pack(">ih", 1, len(name)) + name for name in (log_dir.encode(), topic.encode())
    )
    body += struct.pack(">ii", 1, partition)
    reply = _exchange((HOST, port), _ALTER_REPLICA_LOG_DIRS, 1, body, 30)
    reply.take(8)  # Throttle time, and one topic.
    reply.string()
    reply.take(8)  # One partition, and its index.
    return int.from_bytes(reply.take(2), "big", signed=True)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._rest = memoryview(data)

    def take(self, size: int) -> bytes:
        if size > len(self._rest):
            raise ConnectionError("the broker's reply was cut short")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return bytes(taken)

    def int32(self) -> int:
        return int.from_bytes(self.take(4), "big", signed=True)

    def int32s(self) -> list[int]:
        return [self.int32() for _ in range(self.int32())]

    def string(self) -> str:
        size = int.from_bytes(self.take(2), "big", signed=True)
        return self.take(max(size, 0)).decode()


def _exchange(
    address: tuple[str, int], api: int, version: int, body: bytes, timeout_s: float
) -> _Reader:
    client_id = b"rig"
    request = struct.pack(">hhih", api, version, 0, len(client_id)) + client_id + body
    with socket.create_connection(address, timeout_s) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        with connection.makefile("rb") as stream:
            reply = _Reader(stream.read(_Reader(stream.read(4)).int32()))
    reply.int32()  # Correlation id.
    return reply
