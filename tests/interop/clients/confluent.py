"""confluent-kafka-python, with the recent librdkafka that its wheel carries."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from clients.interface import TIMEOUT_S, ClientError, Record, Stored


class Confluent:
    name = "confluent-kafka"
    idempotent = False

    def __init__(self, bootstrap: str) -> None:
        self._settings: dict[str, Any] = {"bootstrap.servers": bootstrap}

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

    def create_topic(
        self, topic: str, assignment: list[list[int]], settings: Mapping[str, str]
    ) -> None:
        admin = AdminClient(self._settings)
        new = NewTopic(topic, len(assignment), replica_assignment=assignment, config=dict(settings))
        admin.create_topics([new])[topic].result(TIMEOUT_S)


def _stored(message: Any) -> Stored:
    if message.error():
        raise ClientError(message.error())
    _, timestamp_ms = message.timestamp()
    record = Record(message.key(), message.value(), tuple(message.headers() or ()), timestamp_ms)
    return Stored(message.partition(), message.offset(), record)
