"""confluent-kafka-python, with the recent librdkafka that its wheel carries."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewPartitions, NewTopic

from clients.interface import TIMEOUT_S, ClientError, Record, Report, Stored


class Confluent:
    name = "confluent-kafka"
    idempotent = False

    def __init__(self, bootstrap: str, security: Mapping[str, str] | None = None) -> None:
        self._settings: dict[str, Any] = {"bootstrap.servers": bootstrap, **(security or {})}

    def produce(
        self, topic: str, partition: int, records: Iterable[Record], codec: str = "none"
    ) -> list[int]:
        producer = Producer({**self._settings, "compression.type": codec})
        reports: list[Any] = []
        for record in records:
            producer.produce(
                topic,
                partition=partition,
                key=record.key,
                value=record.value,
                headers=list(record.headers),
                timestamp=record.timestamp_ms or 0,
                on_delivery=lambda _, message: reports.append(message),
            )
        if unsent := producer.flush(TIMEOUT_S):
            raise ClientError(f"{unsent} records were never acknowledged")
        return [_stored(message).offset for message in reports]

    def consume(self, topic: str, count: int, offset: int = 0) -> list[Stored]:
        # It insists on a group's name even when it will neither join nor commit.
        settings = {**self._settings, "group.id": "unused", "enable.auto.commit": False}
        with closing(Consumer(settings)) as consumer:
            partitions = consumer.list_topics(topic, TIMEOUT_S).topics[topic].partitions
            consumer.assign([TopicPartition(topic, each, offset) for each in partitions])
            return [_stored(message) for message in consumer.consume(count, TIMEOUT_S)]

    def join(self, group: str, topic: str, assignor: str | None = None) -> "ConfluentMember":
        settings = {**self._settings, "group.id": group, "auto.offset.reset": "earliest"}
        if assignor:
            settings["partition.assignment.strategy"] = assignor
        return ConfluentMember(Consumer(settings), topic)

    def create_topic(
        self, topic: str, assignment: list[list[int]], settings: Mapping[str, str]
    ) -> None:
        admin = AdminClient(self._settings)
        new = NewTopic(topic, len(assignment), replica_assignment=assignment, config=dict(settings))
        admin.create_topics([new])[topic].result(TIMEOUT_S)

    def grow_topic(self, topic: str, partitions: int) -> None:
        admin = AdminClient(self._settings)
        admin.create_partitions([NewPartitions(topic, partitions)])[topic].result(TIMEOUT_S)

    def end_offset(self, topic: str, partition: int) -> int:
        with closing(Consumer({**self._settings, "group.id": "unused"})) as consumer:
            _, end = consumer.get_watermark_offsets(TopicPartition(topic, partition), TIMEOUT_S)
        return int(end)

    def coordinator(self, group: str) -> int:
        admin = AdminClient(self._settings)
        return int(admin.describe_consumer_groups([group])[group].result(TIMEOUT_S).coordinator.id)

    def committed(self, group: str, topic: str, partitions: int) -> list[int | None]:
        """The group's offset in each partition, if it has one."""
        settings = {**self._settings, "group.id": group}
        with closing(Consumer(settings)) as consumer:
            wanted = [TopicPartition(topic, each) for each in range(partitions)]
            found = consumer.committed(wanted, TIMEOUT_S)
        if errors := [each.error for each in found if each.error]:
            raise ClientError(errors[0])
        return [each.offset if each.offset >= 0 else None for each in found]


class ConfluentMember:
    def __init__(self, consumer: Consumer, topic: str) -> None:
        self._partitions: set[int] = set()
        self._read: list[Stored] = []
        self._leaving = False
        thread = ThreadPoolExecutor(1)
        self._life = thread.submit(self._consume, consumer, topic)
        thread.shutdown(wait=False)

    def report(self) -> Report:
        if self._life.done():
            self._life.result()  # Raises whatever ended it.
        return Report(self._partitions, list(self._read))

    def leave(self) -> None:
        self._leaving = True
        self._life.result(TIMEOUT_S)

    def _consume(self, consumer: Consumer, topic: str) -> None:
        with closing(consumer):
            consumer.subscribe([topic])
            while not self._leaving:
                if (message := consumer.poll(0.05)) is not None:
                    self._read.append(_stored(message))
                self._partitions = {each.partition for each in consumer.assignment()}


def _stored(message: Any) -> Stored:
    if message.error():
        raise ClientError(message.error())
    _, timestamp_ms = message.timestamp()
    record = Record(message.key(), message.value(), tuple(message.headers() or ()), timestamp_ms)
    return Stored(message.partition(), message.offset(), record)
