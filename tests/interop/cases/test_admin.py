"""The Java client's Admin creates topics, describes things and looks up offsets."""

from collections import Counter

import pytest

from clients.interface import ClientError
from logdir import Replica
from samples import an_hour_ago_ms, numbered, stamped


def test_the_cluster_is_described_as_its_brokers_know_it(cluster, admin):
    described = admin.describe_cluster()

    assert described.brokers == {n: broker.address for n, broker in cluster.brokers.items()}
    assert described.controller == cluster.metadata().controller
    for broker in cluster.brokers.values():
        lines = (broker.log_dir / "meta.properties").read_text().splitlines()
        assert f"cluster.id={described.id}" in lines


def test_a_created_topic_is_spread_evenly(cluster, admin, unused_topic):
    admin.create_topic(unused_topic, partitions=6, replicas=2)
    cluster.wait_until_in_sync(unused_topic)
    partitions = admin.describe_topic(unused_topic).partitions

    assert list(partitions) == list(range(6))
    assert Counter(each.leader for each in partitions.values()) == {1: 2, 2: 2, 3: 2}
    assert Counter(n for each in partitions.values() for n in each.replicas) == {1: 4, 2: 4, 3: 4}
    for each in partitions.values():
        assert each.leader == each.replicas[0]
        assert sorted(each.isr) == sorted(set(each.replicas))


def test_a_topics_id_is_the_one_on_disk(cluster, admin, java, new_topic):
    topic = new_topic()
    java.produce(topic, 0, numbered(1))  # Kafka may put off writing the id until now.
    topic_id = admin.describe_topic(topic).id

    for broker in cluster.brokers.values():
        on_disk = (Replica(broker, topic).directory / "partition.metadata").read_text()
        assert on_disk == f"version: 0\ntopic_id: {topic_id}"


def test_a_topic_cannot_be_created_twice(admin, new_topic):
    topic = new_topic()
    with pytest.raises(ClientError, match="TopicExistsException"):
        admin.create_topic(topic, partitions=1, replicas=1)


@pytest.mark.parametrize(
    ("mistake", "exception"),
    [
        ({"topic": "no spaces"}, "InvalidTopicException"),
        ({"partitions": 0}, "InvalidPartitionsException"),
        ({"replicas": 4}, "InvalidReplicationFactorException"),
        ({"settings": {"segment.bytes": "many"}}, "InvalidConfigurationException"),
        ({"settings": {"no.such.setting": "1"}}, "InvalidConfigurationException"),
    ],
    ids=["name", "partitions", "replicas", "value", "key"],
)
def test_a_bad_topic_is_refused(cluster, admin, unused_topic, mistake, exception):
    wanted = {"topic": unused_topic, "partitions": 1, "replicas": 1} | mistake
    with pytest.raises(ClientError, match=exception):
        admin.create_topic(**wanted)
    assert wanted["topic"] not in cluster.metadata().topics


def test_neither_validating_nor_describing_creates_a_topic(admin, unused_topic):
    admin.create_topic(unused_topic, partitions=1, replicas=3, validate_only=True)
    with pytest.raises(ClientError, match="UnknownTopicOrPartitionException"):
        admin.describe_topic(unused_topic)

    admin.create_topic(unused_topic, partitions=1, replicas=3)


def test_an_empty_partition_begins_and_ends_at_zero(admin, new_topic):
    topic = new_topic()

    assert admin.list_offset(topic, 0, "earliest").offset == 0
    assert admin.list_offset(topic, 0, "latest").offset == 0
    assert admin.list_offset(topic, 0, an_hour_ago_ms()).offset == -1


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_offsets_are_found_by_position_and_by_time(admin, java, new_topic, codec):
    topic, start_ms = new_topic(), an_hour_ago_ms()
    # The latest time is neither in the last batch nor the last in its own.
    for deltas in ([10, 20, 30], [40, 90, 50], [60, 70, 80]):
        java.produce(topic, 0, stamped(numbered(3), (start_ms + each for each in deltas)), codec)

    assert admin.list_offset(topic, 0, "earliest").offset == 0
    assert admin.list_offset(topic, 0, "latest").offset == 9
    assert admin.list_offset(topic, 0, "max-timestamp") == (4, start_ms + 90)
    assert admin.list_offset(topic, 0, start_ms) == (0, start_ms + 10)
    assert admin.list_offset(topic, 0, start_ms + 20) == (1, start_ms + 20)
    assert admin.list_offset(topic, 0, start_ms + 21) == (2, start_ms + 30)
    assert admin.list_offset(topic, 0, start_ms + 60) == (4, start_ms + 90)
    assert admin.list_offset(topic, 0, start_ms + 91) == (-1, -1)
