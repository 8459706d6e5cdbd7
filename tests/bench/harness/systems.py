"""The systems that are compared, and how a cluster of each is made."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.command import first_line
from rig import KAFKA_VERSION, Cluster, Kafka, Rookery, Settings, kafka_classpath
from rig.kraft import KRAFT_VERSION, KraftBroker, KraftCluster, kraft_classpath

TITLES = {"rookery": "Rookery", "kafka3": "Kafka 3.9", "kafka4": "Kafka 4", "floor": "Floor"}
KAFKAS = ("kafka3", "kafka4")

_SETTINGS: Settings = {
    "min.insync.replicas": 2,
    "auto.create.topics.enable": False,
    # Retention must keep pace with bulk load.
    "log.initial.task.delay.ms": 0,
    "log.retention.check.interval.ms": 100,
    # It is not timed, but would lengthen every run of ConsumerPerformance.
    "group.initial.rebalance.delay.ms": 0,
}


@dataclass(frozen=True)
class Brokers:
    description: str
    cluster: Callable[[int, Path], Cluster]  # Of that size, in that folder.
    is_jvm: bool


def prepare(name: str, build: Path) -> Brokers:
    """May download, so call it before moving to a private network."""
    if name == "rookery":
        rookery = Rookery(build / "rookery")
        return Brokers(
            first_line(rookery.binary, "--version"),
            lambda size, home: Cluster(rookery, size, _SETTINGS, home),
            is_jvm=False,
        )
    java = first_line("java", "--version")
    if name == "kafka3":
        kafka_classpath()
        return Brokers(
            f"{KAFKA_VERSION} with ZooKeeper, heap {Kafka().heap}, {java}",
            lambda size, home: Cluster(Kafka(), size, _SETTINGS, home),
            is_jvm=True,
        )
    kraft_classpath()
    return Brokers(
        f"{KRAFT_VERSION} with a KRaft controller apart, heap {KraftBroker().heap}, {java}",
        lambda size, home: KraftCluster(size, _SETTINGS, home),
        is_jvm=True,
    )
