"""Throwaway clusters of Rookery or of Apache Kafka, on loopback, for tests and benchmarks.

    with Cluster(Rookery(Path("build/rookery")), settings={"num.partitions": 3}) as cluster:
        print(cluster.bootstrap)
        cluster.brokers[1].kill()
        cluster.start(1)

Put `tests/support` on PYTHONPATH to import it. It needs only the standard library.
"""

from rig.cluster import Broker, Cluster
from rig.hosted import HostedCluster
from rig.maven import classpath
from rig.paths import CACHE, REPOSITORY
from rig.process import RigError, wait_until
from rig.properties import Settings
from rig.servers import (
    JAVA_LOGGER,
    KAFKA_VERSION,
    Kafka,
    Rookery,
    Server,
    kafka_classpath,
    kafka_tools_classpath,
)

__all__ = [
    "CACHE",
    "JAVA_LOGGER",
    "KAFKA_VERSION",
    "REPOSITORY",
    "Broker",
    "Cluster",
    "HostedCluster",
    "Kafka",
    "RigError",
    "Rookery",
    "Server",
    "Settings",
    "classpath",
    "kafka_classpath",
    "kafka_tools_classpath",
    "wait_until",
]
