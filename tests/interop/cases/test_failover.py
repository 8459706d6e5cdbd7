"""A leader dies under an idempotent producer that waits for acks=all."""

from clients.confluent import Confluent
from logdir import Replica
from rig import wait_until
from samples import as_stored, numbered


def test_a_killed_leader_loses_nothing_and_duplicates_nothing(cluster, new_topic, driver):
    topic, records = new_topic(), numbered(3000)
    leader, heir, third = cluster.brokers.values()

    def records_with_a_crash_among_them():
        yield from records[:1000]
        assert len(Confluent(cluster.bootstrap).consume(topic, 1000)) == 1000

        # With one follower frozen nothing more is acknowledged, yet the next leader gets some of
        # it. So the producer is sure to send it records that it already has.
        with third.frozen():
            yield from records[1000:2000]
            wait_until(lambda: Replica(heir, topic).end_offset() > 1000, "the heir has more")
            leader.kill()
        yield from records[2000:]

    assert driver.produce(topic, 0, records_with_a_crash_among_them()) == list(range(3000))
    cluster.wait_until_settled()
    assert cluster.metadata().topics[topic][0].leader == heir.id
    assert driver.consume(topic, 3000) == as_stored(records)

    cluster.start(leader.id)
    cluster.wait_until_in_sync(topic)
    replicas = [Replica(broker, topic) for broker in (leader, heir, third)]
    assert [replica.end_offset() for replica in replicas] == [3000] * 3
    assert len({replica.contents() for replica in replicas}) == 1
