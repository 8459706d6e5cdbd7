"""Each client reads back what it wrote, and what the others wrote."""

from operator import attrgetter

import pytest

from clients.interface import CODECS, Record
from logdir import Replica
from samples import an_hour_ago_ms, as_stored, numbered, stamped, varied


@pytest.mark.parametrize("codec", CODECS)
def test_records_come_back_and_lie_on_disk_as_sent(cluster, new_topic, client, codec):
    topic, records = new_topic(), varied(codec)

    assert client.produce(topic, 0, records, codec) == list(range(len(records)))
    assert client.consume(topic, len(records)) == as_stored(records)

    for broker in cluster.brokers.values():
        replica = Replica(broker, topic)
        assert replica.end_offset() == len(records)
        assert {batch.codec for batch in replica.batches()} == {codec}
        assert {batch.producer_id >= 0 for batch in replica.batches()} == {client.idempotent}


@pytest.fixture(scope="module")
def mixed_log(new_topic, every_client):
    """A partition that every client has written to with every codec, and its records."""
    topic, log = new_topic(), []
    for writer in every_client:
        for codec in CODECS:
            records = varied(f"{writer.name}-{codec}")
            writer.produce(topic, 0, records, codec)
            log += records
    return topic, as_stored(log)


def test_a_client_reads_what_every_client_wrote(mixed_log, client):
    topic, log = mixed_log
    assert client.consume(topic, len(log)) == log


def test_reading_can_start_in_the_middle_of_a_compressed_batch(mixed_log, client):
    topic, log = mixed_log
    start = len(log) - 35
    assert client.consume(topic, 35, offset=start) == log[start:]


def test_one_consumer_reads_from_every_leader(new_topic, client):
    topic, written = new_topic(partitions=6), []
    for partition in range(6):
        records = numbered(20, f"partition-{partition}")
        client.produce(topic, partition, records)
        written += as_stored(records, partition)

    assert sorted(client.consume(topic, len(written)), key=attrgetter("partition")) == written


def test_timestamps_are_the_producers(new_topic, java, client):
    topic, start_ms = new_topic(), an_hour_ago_ms()
    timestamps_ms = [start_ms + delta for delta in (500, 0, 70_000, 1)]
    java.produce(topic, 0, stamped(numbered(4), timestamps_ms))

    assert [each.record.timestamp_ms for each in client.consume(topic, 4)] == timestamps_ms


def test_any_bytes_survive_and_empty_is_not_null(new_topic, driver):
    topic, every_byte = new_topic(), bytes(range(256))
    records = [
        Record(b"", b""),
        Record(None, None),
        Record(every_byte, every_byte, (("bytes", every_byte),)),
    ]
    driver.produce(topic, 0, records)

    assert driver.consume(topic, len(records)) == as_stored(records)


# franz-go does not ask for topics to be created unless it is told to.
@pytest.mark.parametrize("client", ["kcat", "confluent-kafka", "java-3", "java-4"], indirect=True)
def test_writing_to_a_new_topic_creates_it_with_the_brokers_defaults(cluster, unused_topic, client):
    records = numbered(5)
    client.produce(unused_topic, 0, records)
    partitions = cluster.wait_until_in_sync(unused_topic)

    assert [sorted(each.replicas) for each in partitions.values()] == [[1, 2, 3]] * 3
    assert client.consume(unused_topic, len(records)) == as_stored(records)
