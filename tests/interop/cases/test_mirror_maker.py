"""MirrorMaker 2 copies topics and a group's offsets here from a broker of Apache Kafka."""

from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from clients.build import SMALL_JVM
from clients.confluent import Confluent
from clients.connect import PATIENCE_S, mirror_maker
from clients.group import Group, in_order
from clients.interface import TIMEOUT_S
from rig import Cluster, Kafka, wait_until

pytestmark = pytest.mark.timeout(3 * PATIENCE_S)

SETTINGS = {"cleanup.policy": "compact,delete", "retention.ms": "86400000", "segment.ms": "3600000"}
DROPPED = 30  # From the start of each original partition, so that the copies' offsets differ.


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    settings = {
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        "zookeeper.session.timeout.ms": 60_000,
    }
    kafka = Kafka(heap="384m", jvm_options=SMALL_JVM)
    with Cluster(kafka, 1, settings, tmp_path_factory.mktemp("source")) as source:
        yield source


@pytest.fixture(scope="module")
def eventually(source, cluster, tmp_path_factory):
    """Waits for something that the running MirrorMaker should bring about."""
    daemon = mirror_maker(source.bootstrap, cluster.bootstrap, tmp_path_factory.mktemp("mm2"))

    def wait(probe, what):
        def done():
            daemon.check_alive()
            return probe()

        if not daemon.started:
            daemon.launch()
        wait_until(done, f"{what} ({daemon.output})", PATIENCE_S)

    yield wait
    daemon.kill()


@pytest.fixture(scope="module")
def orders(source):
    """A topic of the source, with what it still holds, and a group that has read all that."""
    Confluent(source.bootstrap).create_topic("orders", [[1], [1]], SETTINGS)
    source.wait_until_in_sync("orders")
    orders = Group(source.bootstrap, "billing", "orders", 2)
    orders.write(DROPPED)
    admin = AdminClient({"bootstrap.servers": source.bootstrap})
    for done in admin.delete_records(at_ends(orders)).values():
        done.result(TIMEOUT_S)
    orders.written.clear()
    orders.write(200)
    commit_all(source, orders)
    return orders


def at_ends(orders):
    return [TopicPartition(orders.topic, *each) for each in enumerate(orders.ends)]


def commit_all(source, orders):
    with closing(
        Consumer({"bootstrap.servers": source.bootstrap, "group.id": orders.name})
    ) as tool:
        tool.commit(offsets=at_ends(orders), asynchronous=False)


def own_settings(cluster):
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap})
    (found,) = admin.describe_configs([ConfigResource("topic", "old.orders")]).values()
    of_topic = 1  # DYNAMIC_TOPIC_CONFIG
    return {k: v.value for k, v in found.result(TIMEOUT_S).items() if v.source == of_topic}


def check_copy(cluster, orders, eventually):
    def partitions():
        return len(cluster.metadata().topics.get("old.orders", {}))

    eventually(lambda: partitions() == len(orders.ends), "the copy has every partition")
    cluster.wait_until_in_sync("old.orders")
    reader = Confluent(cluster.bootstrap)
    counts = [sum(each.partition == p for each in orders.written) for p in range(partitions())]
    eventually(
        lambda: [reader.end_offset("old.orders", p) for p in range(len(counts))] == counts,
        "every record is copied",
    )

    def contents(stored):
        return [(each.partition, each.record) for each in in_order(stored)]

    copies = reader.consume("old.orders", sum(counts))
    assert contents(copies) == contents(orders.written)
    return counts


def test_records_and_new_partitions_are_copied(cluster, source, orders, eventually):
    check_copy(cluster, orders, eventually)
    orders.grow(3)
    source.wait_until_in_sync("orders")
    orders.write(50)
    check_copy(cluster, orders, eventually)


def test_settings_are_copied_and_follow_changes(cluster, source, orders, eventually):
    check_copy(cluster, orders, eventually)
    assert own_settings(cluster) == SETTINGS

    edits = [
        ConfigEntry("retention.bytes", "123456789", incremental_operation=AlterConfigOpType.SET),
        ConfigEntry("segment.ms", None, incremental_operation=AlterConfigOpType.DELETE),
    ]
    admin = AdminClient({"bootstrap.servers": source.bootstrap})
    topic = ConfigResource("topic", "orders", incremental_configs=edits)
    admin.incremental_alter_configs([topic])[topic].result(TIMEOUT_S)

    expected = {**SETTINGS, "retention.bytes": "123456789"}
    del expected["segment.ms"]
    eventually(lambda: own_settings(cluster) == expected, "the copy's settings change")


def test_a_group_goes_on_where_it_left_off(cluster, source, orders, eventually):
    commit_all(source, orders)
    counts = check_copy(cluster, orders, eventually)
    moved = Group(cluster.bootstrap, orders.name, "old.orders", len(counts))
    eventually(lambda: moved.committed() == counts, "the group's offsets are translated")

    unread = orders.write(5)
    with closing(moved):
        moved.join(Confluent(cluster.bootstrap))
        eventually(lambda: len(moved.read()) >= len(unread), "the group reads on")
    assert [each.record for each in moved.read()] == [each.record for each in unread]
