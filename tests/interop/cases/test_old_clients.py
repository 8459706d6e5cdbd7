"""Clients that speak as they do to an old broker, beside clients that speak as they like."""

from contextlib import closing
from dataclasses import replace

import pytest

from clients.build import go_driver
from clients.confluent import Confluent
from clients.driver import Driver
from clients.interface import CODECS
from clients.kcat import Kcat
from logdir import Replica
from samples import an_hour_ago_ms, as_stored, numbered, stamped, varied

OLD_CODECS = CODECS[:4]


def as_to(version):
    return {"api.version.request": "false", "broker.version.fallback": version}


@pytest.fixture(scope="module", params=["0.8.2", "0.9.0", "0.10.0"])
def old(request, cluster):
    """In turn, a client of Produce and Fetch v0, v1 and v2. The last has message format 1.

    librdkafka cannot be that one: told of 0.10 or later, it asks the broker for its versions.
    """
    if request.param != "0.10.0":
        yield Kcat(cluster.bootstrap, as_to(request.param))
        return
    with closing(Driver("franz-go", go_driver(), cluster.bootstrap, as_to("0.10.0"))) as driver:
        yield driver


def has_timestamps(old):
    return old.name != Kcat.name


def sample(codec):
    records, start_ms = varied(codec), an_hour_ago_ms()
    return stamped(records, range(start_ms, start_ms + len(records)))


def without_headers(records):
    return [replace(record, headers=()) for record in records]


def timestamps(stored):
    return [each.record.timestamp_ms for each in stored]


@pytest.mark.parametrize("codec", OLD_CODECS)
def test_old_and_new_read_what_an_old_client_wrote(cluster, new_topic, java, old, codec):
    topic, records = new_topic(), sample(codec)
    assert old.produce(topic, 0, records, codec) == list(range(len(records)))
    log = as_stored(without_headers(records))

    assert old.consume(topic, len(log)) == log
    read = java.consume(topic, len(log))
    assert read == log
    assert timestamps(read) == (timestamps(log) if has_timestamps(old) else [-1] * len(log))
    assert codec in {batch.codec for batch in Replica(cluster.brokers[2], topic).batches()}


@pytest.fixture(scope="module")
def new_log(new_topic, java):
    """A partition that the Java client has written to in each codec, and what old ones can see."""
    topic, log = new_topic(), []
    for codec in OLD_CODECS:
        records = sample(codec)
        java.produce(topic, 0, records, codec)
        log += records
    return topic, as_stored(without_headers(log))


def test_an_old_client_reads_what_a_new_one_wrote_from_anywhere(old, new_log):
    topic, log = new_log
    for start in [0, *range(55, len(log), 100)]:
        read = old.consume(topic, len(log) - start, offset=start)

        assert read == log[start:]
        if has_timestamps(old):
            assert timestamps(read) == timestamps(log[start:])


def test_an_old_client_shares_a_group_with_a_new_one(cluster, new_group):
    group, records = new_group(4), without_headers(numbered(10))
    group.join(Kcat(cluster.bootstrap, as_to("0.9.0")))
    group.join(Confluent(cluster.bootstrap))
    group.wait_until_shared()

    for partition in range(4):
        Confluent(cluster.bootstrap).produce(group.topic, partition, records)
    group.ends = [len(records)] * 4
    group.wait_until_committed()
    assert group.read() == [each for p in range(4) for each in as_stored(records, p)]
