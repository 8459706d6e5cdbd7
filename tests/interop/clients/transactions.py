"""Transactions, with each client that has them.

The drivers' commands, in the conversation that driver.py describes:

    txn-init ID                                         answer: PRODUCER
    txn-send PRODUCER TOPIC          body: PARTITION VALUE...
    txn-end PRODUCER OUTCOME
    txn-copy ID GROUP FROM TO COUNT OUTCOME
    read-committed TOPIC COUNT                          answer: VALUE...

A VALUE is text, and an OUTCOME is `commit` or `abort`.
"""

from collections.abc import Iterable
from contextlib import closing
from typing import Any, Literal, Protocol

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition

from clients.driver import Driver
from clients.interface import TIMEOUT_S, ClientError

Outcome = Literal["commit", "abort"]


class Transactor(Protocol):
    def init(self, transactional_id: str) -> str:
        """Starts a producer, which fences the last one of that id, and returns a name for it."""

    def send(self, producer: str, topic: str, values: Iterable[tuple[int, str]]) -> None:
        """Begins a transaction unless one is open, and waits until the values are written."""

    def end(self, producer: str, outcome: Outcome) -> None: ...

    def copy(
        self, transactional_id: str, group: str, topics: tuple[str, str], count: int, end: Outcome
    ) -> None:
        """As a new member of the group, copies its next records in one transaction."""

    def read_committed(self, topic: str, count: int) -> list[str]:
        """The first values that are to be seen, from all of the topic's partitions."""


class DriverTransactor:
    def __init__(self, driver: Driver) -> None:
        self._call = driver.call

    def init(self, transactional_id: str) -> str:
        return self._call(["txn-init", transactional_id])[0][0]

    def send(self, producer: str, topic: str, values: Iterable[tuple[int, str]]) -> None:
        self._call(["txn-send", producer, topic], values)

    def end(self, producer: str, outcome: Outcome) -> None:
        self._call(["txn-end", producer, outcome])

    def copy(
        self, transactional_id: str, group: str, topics: tuple[str, str], count: int, end: Outcome
    ) -> None:
        self._call(["txn-copy", transactional_id, group, *topics, count, end])

    def read_committed(self, topic: str, count: int) -> list[str]:
        return [value for (value,) in self._call(["read-committed", topic, count])]


class ConfluentTransactor:
    def __init__(self, bootstrap: str) -> None:
        self._settings: dict[str, Any] = {"bootstrap.servers": bootstrap}
        self._producers: dict[str, Producer] = {}
        self._open: set[str] = set()

    def init(self, transactional_id: str) -> str:
        name = str(len(self._producers))
        self._producers[name] = Producer({**self._settings, "transactional.id": transactional_id})
        self._producers[name].init_transactions(TIMEOUT_S)
        return name

    def send(self, producer: str, topic: str, values: Iterable[tuple[int, str]]) -> None:
        inner = self._producers[producer]
        if producer not in self._open:
            inner.begin_transaction()
            self._open.add(producer)
        errors: list[object] = []
        for partition, value in values:
            inner.produce(
                topic, value, partition=partition, on_delivery=lambda e, _: errors.append(e)
            )
        if inner.flush(TIMEOUT_S) or any(errors):
            raise ClientError(f"not all were written: {errors}")

    def end(self, producer: str, outcome: Outcome) -> None:
        inner = self._producers[producer]
        self._open.discard(producer)
        try:
            (inner.commit_transaction if outcome == "commit" else inner.abort_transaction)(
                TIMEOUT_S
            )
        except KafkaException as error:
            raise ClientError(error) from None

    def copy(
        self, transactional_id: str, group: str, topics: tuple[str, str], count: int, end: Outcome
    ) -> None:
        producer = self.init(transactional_id)
        with closing(self.consumer(group)) as consumer:
            consumer.subscribe([topics[0]])
            self.send(producer, topics[1], [(0, each) for each in _values(consumer, count)])
            self._producers[producer].send_offsets_to_transaction(
                consumer.position(consumer.assignment()),
                consumer.consumer_group_metadata(),
                TIMEOUT_S,
            )
            self.end(producer, end)

    def read_committed(self, topic: str, count: int) -> list[str]:
        with closing(self.reader(topic)) as consumer:
            return _values(consumer, count)

    def consumer(self, group: str) -> Consumer:
        return Consumer(
            {
                **self._settings,
                "group.id": group,
                "isolation.level": "read_committed",
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
            }
        )

    def reader(self, topic: str) -> Consumer:
        """At the start of each partition, and in no group."""
        consumer = self.consumer("unused")
        partitions = consumer.list_topics(topic, TIMEOUT_S).topics[topic].partitions
        consumer.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in partitions])
        return consumer


def _values(consumer: Consumer, count: int) -> list[str]:
    messages = consumer.consume(count, TIMEOUT_S)
    if errors := [each.error() for each in messages if each.error()]:
        raise ClientError(errors[0])
    return [(each.value() or b"").decode() for each in messages]
