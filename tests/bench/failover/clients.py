"""The clients that a fault is seen through. They are the same for both systems."""

import itertools
import logging
import threading
import time
import uuid
from typing import Any, Self

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from rig import Cluster, RigError, Settings, wait_until

_SEND_INTERVAL_S = 0.005
_WARMING_ACKS = 200
_VALUE = bytes(100)
_PATIENCE_S = 180


def _settings(cluster: Cluster) -> dict[str, Any]:
    return {"bootstrap.servers": cluster.bootstrap, "logger": logging.getLogger("client")}


def create_topic(cluster: Cluster, name: str, leader: int) -> None:
    """One partition, on every broker."""
    replicas = [leader, *(n for n in cluster.brokers if n != leader)]
    topic = NewTopic(name, 1, replica_assignment=[replicas], config={"min.insync.replicas": "2"})
    admin = AdminClient(_settings(cluster))
    admin.create_topics([topic])[name].result()
    if cluster.wait_until_in_sync(name)[0].leader != leader:
        raise RigError(f"broker {leader} does not lead the new topic {name}")


class _Background:
    """Calls `_step` over and over in a thread, for as long as a `with` block."""

    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        died = not self._thread.is_alive()
        self._stopping.set()
        self._thread.join()
        if died:
            raise RigError("a client stopped early; its traceback is above")

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._step()
        self._finish()

    def _step(self) -> None:
        raise NotImplementedError

    def _finish(self) -> None:
        raise NotImplementedError


class Writer(_Background):
    """An idempotent `acks=all` producer. It has librdkafka's defaults, but for its back-off."""

    def __init__(self, cluster: Cluster, topic: str, extra: Settings | None = None) -> None:
        super().__init__()
        self.acked: set[bytes] = set()
        self.failed = 0
        self._topic = topic
        self._acked_at: list[float] = []
        self._answered_up_to = 0.0  # When the last record to be answered was sent.
        self._send_at = 0.0
        self._producer = Producer(
            {
                **_settings(cluster),
                "enable.idempotence": True,
                "acks": "all",
                "retry.backoff.max.ms": 100,
                **(extra or {}),
            }
        )

    def wait_until_warm(self) -> None:
        wait_until(lambda: len(self.acked) >= _WARMING_ACKS, "the producer is under way")
        del self._acked_at[:-1]

    def wait_until_caught_up(self) -> None:
        """Until a second's worth of records, all sent from now on, has been answered."""
        target = time.monotonic() + 1
        wait_until(lambda: self._answered_up_to > target, "writes go on", _PATIENCE_S)

    def longest_gap_s(self) -> float:
        """Between two acknowledgements, since it was warm, or from the last one until now."""
        times = [*self._acked_at, time.monotonic()]
        return max(later - earlier for earlier, later in itertools.pairwise(times))

    def _step(self) -> None:
        sent_at = time.monotonic()
        if sent_at < self._send_at:
            self._producer.poll(max(self._send_at - sent_at, 0.001))
            return
        key = uuid.uuid4().bytes

        def on_delivery(error: KafkaError | None, _: Message) -> None:
            if error is None:
                self._acked_at.append(time.monotonic())
                self.acked.add(key)
            else:
                self.failed += 1
            self._answered_up_to = sent_at

        self._producer.produce(self._topic, _VALUE, key, 0, on_delivery=on_delivery)
        self._send_at = sent_at + _SEND_INTERVAL_S
        self._producer.poll(0)

    def _finish(self) -> None:
        self._producer.purge()
        self._producer.flush(0)
        del self._producer  # Or it would go on asking for metadata.


class Member(_Background):
    """A consumer with default settings, in a group that it has to itself."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        super().__init__()
        self.assignments = 0
        self.records = 0
        self._consumer = Consumer({**_settings(cluster), "group.id": topic})
        self._consumer.subscribe([topic], on_assign=self._on_assign)

    def wait_until_reading(self) -> None:
        before = self.records
        wait_until(lambda: self.records > before, "the group reads", _PATIENCE_S)

    def _on_assign(self, *_: object) -> None:
        self.assignments += 1

    def _step(self) -> None:
        message = self._consumer.poll(0.1)
        if message is not None and message.error() is None:
            self.records += 1

    def _finish(self) -> None:
        self._consumer.close()


def count_lost(cluster: Cluster, topic: str, acked: set[bytes]) -> int:
    """How many of these keys a new consumer does not find."""
    settings = {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
    consumer = Consumer({**_settings(cluster), **settings})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    missing: set[bytes | None] = set(acked)
    give_up_at = time.monotonic() + _PATIENCE_S
    try:
        while time.monotonic() < give_up_at:
            if (message := consumer.poll(1)) is None:
                continue
            if (error := message.error()) is None:
                missing.discard(message.key())
            elif error.code() == KafkaError._PARTITION_EOF:
                return len(missing)
    finally:
        consumer.close()
    raise RigError(f"cannot read {topic} to its end")
