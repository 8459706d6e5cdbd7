"""Real clients, a thread each, that record all that they do and see.

Each is replaced now and then, so that new producer ids and rebalances meet the faults too.
"""

import itertools
import logging
import threading
import traceback
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from chaos.history import Acked, ClientFailed, Committed, Fetched, Read, Recorder, Sent, now

TOPIC = "orders"
PARTITIONS = 5
GROUPS = ("billing", "shipping")

_CODECS = ("none", "lz4", "zstd")  # A producer for each.
_MEMBERS_PER_GROUP = 2
_SEND_INTERVAL_S = 0.025
_COMMIT_INTERVAL_S = 0.3
_LIFETIME_S = (15, 90)
_REQUEST_TIMEOUT_S = 3


@dataclass
class Shared:
    """What the clients have in common, and what the main thread watches them by."""

    bootstrap: str
    recorder: Recorder
    # When the last request that succeeded was made: by partition, and by group and partition.
    written_at: dict[int, float] = field(default_factory=dict)
    committed_at: dict[tuple[str, int], float] = field(default_factory=dict)
    committed: dict[tuple[str, int], int] = field(default_factory=dict)

    def settings(self, client: str) -> dict[str, Any]:
        """Short timeouts, so that clients find a new leader while the fault is still on."""
        return {
            "bootstrap.servers": self.bootstrap,
            "client.id": client,
            "logger": logging.getLogger(client),
            "socket.timeout.ms": _REQUEST_TIMEOUT_S * 1000,
            "socket.connection.setup.timeout.ms": _REQUEST_TIMEOUT_S * 1000,
            "reconnect.backoff.max.ms": 500,
            "topic.metadata.refresh.interval.ms": 2000,
            "metadata.max.age.ms": 900_000,
        }

    def member_settings(self, client: str, group: str) -> dict[str, Any]:
        return {
            **self.settings(client),
            "group.id": group,
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "check.crcs": True,
            "session.timeout.ms": 6000,
            "heartbeat.interval.ms": 500,
            "max.poll.interval.ms": 20_000,  # Also how long a rebalance waits for a member.
        }


def partition_of(message: Message) -> str:
    return f"{message.topic()}-{message.partition()}"


def contents(message: Message) -> tuple[int, str, int]:
    """The offset, the key and the value's digest."""
    offset = message.offset()
    assert offset is not None
    key = (message.key() or b"").decode(errors="replace")
    return offset, key, zlib.crc32(message.value() or b"")


class Client(threading.Thread):
    """A new kind of workload is a subclass, with its own events and rules in the checker."""

    def __init__(self, name: str, shared: Shared, random: Random) -> None:
        super().__init__(name=name, daemon=True)
        self.stopping = threading.Event()
        self.failure: str | None = None
        self.served_at = 0.0  # When its last write or commit that succeeded was made.
        self._shared = shared
        self._record = shared.recorder.record
        self._random = Random(random.random())

    def run(self) -> None:
        try:
            for life in itertools.count(1):
                self._live(f"{self.name}.{life}", now() + self._random.uniform(*_LIFETIME_S))
                if self.stopping.is_set():
                    return
        except Exception:
            self._fail(traceback.format_exc())

    def _live(self, name: str, until: float) -> None:
        raise NotImplementedError

    def _fail(self, error: str) -> None:
        self._record(ClientFailed(self.name, error))
        self.failure = self.failure or error


class Writer(Client):
    def __init__(self, codec: str, shared: Shared, random: Random) -> None:
        super().__init__(f"writer-{codec}", shared, random)
        self._codec = codec

    def _live(self, name: str, until: float) -> None:
        producer = Producer(
            {
                **self._shared.settings(name),
                "enable.idempotence": True,
                "acks": "all",
                "message.timeout.ms": 0,
                "request.timeout.ms": 2000,
                "compression.type": self._codec,
                "batch.num.messages": 20,  # So that a backlog has several batches in flight.
            }
        )
        try:
            for number in itertools.count():
                if self.stopping.wait(_SEND_INTERVAL_S) or now() > until:
                    break
                self._send(producer, name, f"{name}:{number}")
                producer.poll(0)
        finally:
            producer.flush()  # Also raises the cause of a fatal error, which `produce` does not.

    def _send(self, producer: Producer, name: str, key: str) -> None:
        partition = self._random.randrange(PARTITIONS)
        value = self._random.randbytes(self._random.randrange(1, 200)).hex().encode()
        sent = Sent(name, f"{TOPIC}-{partition}", key, zlib.crc32(value))

        def on_delivery(error: KafkaError | None, message: Message) -> None:
            if error is not None:
                self._fail(f"{key} was not delivered: {error}")
                return
            self._record(Acked(sent.partition, message.offset(), key))
            self.served_at = self._shared.written_at[partition] = sent.at

        self._record(sent)
        producer.produce(TOPIC, value, key.encode(), partition, on_delivery=on_delivery)


class Member(Client):
    def __init__(self, group: str, number: int, shared: Shared, random: Random) -> None:
        super().__init__(f"{group}-{number}", shared, random)
        self._group = group
        self._assignments = 0
        self._assigned_at = 0.0
        self._positions: dict[int, int] = {}  # Of the partitions read under this assignment.

    def _live(self, name: str, until: float) -> None:
        consumer = Consumer(self._shared.member_settings(name, self._group))
        consumer.subscribe([TOPIC], on_assign=self._begin_anew, on_revoke=self._begin_anew)
        commit_at = now()
        while not self.stopping.is_set() and now() < until:
            if (message := consumer.poll(0.1)) is not None:
                self._take(message)
            if self._positions and now() > commit_at:
                self._commit(consumer)
                commit_at = now() + _COMMIT_INTERVAL_S
        consumer.close()
        self._positions.clear()

    def _begin_anew(self, *_: object) -> None:
        self._assignments += 1
        self._assigned_at = now()
        self._positions.clear()

    def _take(self, message: Message) -> None:
        if (error := message.error()) is not None:
            if error.fatal() or error.code() == KafkaError._BAD_MSG:
                raise KafkaException(error)
            logging.getLogger(self.name).warning("%s", error)
            return
        partition, index = partition_of(message), message.partition()
        assert index is not None
        offset, key, digest = contents(message)
        if index not in self._positions:
            self._record(Fetched(self._group, partition, offset, self._assigned_at))
        reader = f"{self.name}#{self._assignments}"
        self._record(Read(self._group, reader, partition, offset, key, digest))
        self._positions[index] = offset + 1

    def _commit(self, consumer: Consumer) -> None:
        """Looks at the offsets first, since this commit would hide the loss of the last."""
        asked_at = now()
        before = self._fetch_offsets(consumer)
        offsets = [TopicPartition(TOPIC, *each) for each in self._positions.items()]
        began_at = now()
        try:
            answers = consumer.commit(offsets=offsets, asynchronous=False) or []
        except KafkaException as error:
            logging.getLogger(self.name).warning("%s", error)
            answers = []
        acked = {each.partition for each in answers if each.error is None}
        # The library retries by itself, so only the time tells that an attempt went unanswered.
        # It drops a connection with all that is in flight once the oldest request is overdue, and
        # the look at the offsets is the last that could have been answered on this one.
        lingers = now() - asked_at > _REQUEST_TIMEOUT_S * 0.9

        for index, offset in self._positions.items():
            name = f"{TOPIC}-{index}"
            self._record(Committed(self._group, name, offset, began_at, index in acked, lingers))
            if index in acked:
                self.served_at = self._shared.committed_at[self._group, index] = began_at
                self._shared.committed[self._group, index] = offset
        # A deposed coordinator that has not heard so gives old offsets, as Kafka's does. It
        # cannot replicate a commit, though, so one that succeeds promptly vouches for the answer.
        if acked and not lingers:
            for fetched in before:
                self._record(fetched)

    def _fetch_offsets(self, consumer: Consumer) -> list[Fetched]:
        began_at = now()
        asked = [TopicPartition(TOPIC, index) for index in self._positions]
        try:
            answers = consumer.committed(asked, _REQUEST_TIMEOUT_S)
        except KafkaException:
            return []
        return [
            Fetched(self._group, f"{TOPIC}-{each.partition}", max(each.offset, 0), began_at)
            for each in answers
            if each.error is None
        ]


class Workload:
    def __init__(self, shared: Shared, random: Random, others: Sequence[Client]) -> None:
        self.shared = shared
        self.writers: list[Client] = [Writer(codec, shared, random) for codec in _CODECS]
        self.members: list[Client] = [
            Member(group, n + 1, shared, random)
            for group in GROUPS
            for n in range(_MEMBERS_PER_GROUP)
        ]
        self.clients = [*self.writers, *self.members, *others]

    def stuck_since(self, since: float) -> list[str]:
        """The clients and the partitions that have had no success since then."""
        stuck = [f"{each.name} is stuck" for each in self.clients if each.served_at < since]
        for index in range(PARTITIONS):
            if self.shared.written_at.get(index, 0) < since:
                stuck.append(f"{TOPIC}-{index} takes no writes")
            stuck += [
                f"{group} does not commit {TOPIC}-{index}"
                for group in GROUPS
                if self.shared.committed_at.get((group, index), 0) < since
            ]
        return stuck
