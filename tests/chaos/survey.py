"""Looks at the cluster from outside the workload: is it whole, and what do its logs hold?"""

import zlib
from collections.abc import Iterator

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Message, TopicPartition

from chaos.copying import COPIES, copied
from chaos.history import Copied, Replica, Stored, now
from chaos.workload import PARTITIONS, TOPIC, Shared, contents, partition_of
from rig import Cluster, RigError

_SILENCE_TIMEOUT_S = 60


def ailments(cluster: Cluster) -> list[str]:
    """Empty once all brokers agree that all are there, with every partition led and in sync."""
    found = []
    views = []
    for broker in cluster.brokers.values():
        view = broker.metadata(timeout_s=2)
        if view is None:
            found.append(f"{broker.name} does not answer")
        elif view.brokers.keys() != cluster.brokers.keys() or view.controller < 0:
            found.append(f"{broker.name} lists {sorted(view.brokers)} under {view.controller}")
        else:
            views.append(view)
            found += [
                f"{broker.name} sees {topic}-{index} as {each}"
                for topic, partitions in view.topics.items()
                for index, each in partitions.items()
                if each.leader < 0 or set(each.isr) != set(each.replicas)
            ]
    if any(view != views[0] for view in views):
        found.append(f"the brokers' views differ: {views}")
    return found


def read_logs(shared: Shared) -> Iterator[Stored]:
    return (Stored(partition_of(each), *contents(each)) for each in _read(shared, TOPIC))


def read_copies(shared: Shared) -> Iterator[Copied]:
    return (copied("survey", each) for each in _read(shared, COPIES))


def _read(shared: Shared, topic: str) -> Iterator[Message]:
    """Every committed record of the topic, through a new consumer."""
    settings = {
        **shared.settings("survey"),
        "group.id": "survey",  # Required, though it never joins.
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "isolation.level": "read_committed",
        "check.crcs": True,
    }
    consumer = Consumer(settings)
    consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
    unfinished: set[int | None] = set(range(PARTITIONS))
    heard_at, last_error = now(), None
    while unfinished:
        if now() - heard_at > _SILENCE_TIMEOUT_S:
            raise RigError(f"cannot read partitions {unfinished} to their ends: {last_error}")
        if (message := consumer.poll(1)) is None:
            continue
        if (error := message.error()) is None:
            heard_at = now()
            yield message
        elif error.code() == KafkaError._PARTITION_EOF:
            unfinished.discard(message.partition())
        else:
            last_error = error
    consumer.close()


def read_replicas(cluster: Cluster) -> list[Replica]:
    """Of every topic. Replicas roll at different places, so each one's segments are joined."""
    replicas = []
    for topic, partitions in cluster.metadata().topics.items():
        for index, partition in partitions.items():
            name = f"{topic}-{index}"
            for broker in partition.replicas:
                segments = sorted((cluster.brokers[broker].log_dir / name).glob("*.log"))
                data = b"".join(segment.read_bytes() for segment in segments)
                replicas.append(Replica(name, broker, len(data), zlib.crc32(data)))
    return replicas
