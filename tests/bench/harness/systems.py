"""The systems that are compared, and how a cluster of each is made."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.command import first_line
from rig import KAFKA_VERSION, Cluster, Kafka, Rookery, Settings, kafka_classpath
from rig.certificates import STORE_PASSWORD, Authority
from rig.kraft import KRAFT_VERSION, KraftBroker, KraftCluster, kraft_classpath

TITLES = {"rookery": "Rookery", "kafka3": "Kafka 3.9", "kafka4": "Kafka 4", "floor": "Floor"}
KAFKAS = ("kafka3", "kafka4")

_SSL = ("SSL",)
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
    tls_cluster: Callable[[int, Path, Authority], Cluster]  # It also listens, and talks, on SSL.


def _with_tls(authority: Authority) -> Settings:
    return {
        **_SETTINGS,
        "inter.broker.listener.name": "SSL",
        "ssl.keystore.type": "PKCS12",
        "ssl.keystore.location": authority.issue("broker").store,
        "ssl.keystore.password": STORE_PASSWORD,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority.certificate,
        # The same work for all: Java by itself would choose a longer key.
        "ssl.cipher.suites": "TLS_AES_128_GCM_SHA256",
    }


def prepare(name: str, build: Path) -> Brokers:
    """May download, so call it before moving to a private network."""
    if name == "rookery":
        rookery = Rookery(build / "rookery")
        return Brokers(
            first_line(rookery.binary, "--version"),
            lambda size, home: Cluster(rookery, size, _SETTINGS, home),
            is_jvm=False,
            tls_cluster=lambda size, home, ca: Cluster(rookery, size, _with_tls(ca), home, _SSL),
        )
    java = first_line("java", "--version")
    if name == "kafka3":
        kafka_classpath()
        return Brokers(
            f"{KAFKA_VERSION} with ZooKeeper, heap {Kafka().heap}, {java}",
            lambda size, home: Cluster(Kafka(), size, _SETTINGS, home),
            is_jvm=True,
            tls_cluster=lambda size, home, ca: Cluster(Kafka(), size, _with_tls(ca), home, _SSL),
        )
    kraft_classpath()
    return Brokers(
        f"{KRAFT_VERSION} with a KRaft controller apart, heap {KraftBroker().heap}, {java}",
        lambda size, home: KraftCluster(size, _SETTINGS, home),
        is_jvm=True,
        tls_cluster=lambda size, home, ca: KraftCluster(size, _with_tls(ca), home, _SSL),
    )
