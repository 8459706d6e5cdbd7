"""The Java client's Admin, through the commands that only the Java driver has."""

from typing import NamedTuple

from clients.driver import Driver
from rig.wire import Partition


class ClusterDescription(NamedTuple):
    id: str
    controller: int
    brokers: dict[int, str]


class TopicDescription(NamedTuple):
    id: str
    partitions: dict[int, Partition]


class Found(NamedTuple):
    offset: int
    timestamp_ms: int


class Admin:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    def create_topic(
        self,
        topic: str,
        partitions: int,
        replicas: int,
        settings: dict[str, str] | None = None,
        validate_only: bool = False,
    ) -> None:
        command = ["create-topic", topic, partitions, replicas, validate_only]
        self._driver.call(command, (settings or {}).items())

    def describe_topic(self, topic: str) -> TopicDescription:
        (topic_id,), *rows = self._driver.call(["describe-topic", topic])
        partitions = {
            int(index): Partition(int(leader), _ids(replicas), _ids(isr))
            for index, leader, replicas, isr in rows
        }
        return TopicDescription(topic_id, partitions)

    def describe_cluster(self) -> ClusterDescription:
        (cluster_id, controller), *rows = self._driver.call(["describe-cluster"])
        brokers = {int(broker_id): address for broker_id, address in rows}
        return ClusterDescription(cluster_id, int(controller), brokers)

    def list_offset(self, topic: str, partition: int, which: str | int) -> Found:
        """`which` is earliest, latest, max-timestamp, or a time in milliseconds."""
        ((offset, timestamp_ms),) = self._driver.call(["list-offset", topic, partition, which])
        return Found(int(offset), int(timestamp_ms))


def _ids(text: str) -> list[int]:
    return [int(each) for each in text.split()]
