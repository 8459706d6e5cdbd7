"""A Kafka cluster becomes Rookery one broker at a time, and goes back, while it is in use."""

import itertools
import subprocess
from collections import defaultdict

import pytest

from clients.build import SMALL_JVM
from clients.confluent import Confluent
from clients.traffic import Traffic
from logdir import Replica
from rig import Cluster, Kafka, Rookery, Settings, wait_until, wire

KAFKA = Kafka(heap="256m", jvm_options=SMALL_JVM)
TOPICS = ("orders", "copies")

SETTINGS: Settings = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 3,
    "group.initial.rebalance.delay.ms": 0,
    "auto.leader.rebalance.enable": "false",
    "zookeeper.session.timeout.ms": 30_000,
    "zookeeper.connection.timeout.ms": 60_000,
}


@pytest.fixture(scope="module")
def rookery(pytestconfig):
    if not (binary := pytestconfig.getoption("rookery")):
        pytest.skip("there is nothing to migrate to")
    return Rookery(binary)


@pytest.fixture(scope="module")
def cluster(rookery, tmp_path_factory):
    with Cluster(KAFKA, 3, SETTINGS, tmp_path_factory.mktemp("migration")) as cluster:
        for topic in TOPICS:
            Confluent(cluster.bootstrap).create_topic(topic, [[1, 2, 3], [2, 3, 1], [3, 1, 2]], {})
        for of_transactions in (False, True):
            coordinator(cluster, "anything", of_transactions)
        spread_leaders(cluster, rookery)
        yield cluster


def coordinator(cluster, name, of_transactions):
    def ask():
        return max(wire.coordinator(cluster.running[0].port, name, of_transactions), 0)

    return wait_until(ask, f"{name} has a coordinator")


def name_on(cluster, broker_id, prefix, of_transactions=False):
    names = (f"{prefix}-{n}" for n in range(100))
    return next(n for n in names if coordinator(cluster, n, of_transactions) == broker_id)


def spread_leaders(cluster, rookery):
    """Waits until all is in sync, and each broker leads one partition of each topic."""

    def spread(broker):
        partitions = [p for each in broker.metadata(30).topics.values() for p in each.values()]
        return all(p.leader == p.replicas[0] and len(p.isr) == 3 for p in partitions)

    for topic in cluster.metadata().topics:
        cluster.wait_until_in_sync(topic)
    command = [rookery.binary, "elect", "--timeout=60000", "--bootstrap-server", cluster.bootstrap]
    subprocess.run(command, check=True)
    wait_until(lambda: all(map(spread, cluster.running)), "the preferred replicas lead")


def controller_last(cluster):
    controller = cluster.metadata().controller
    return sorted(cluster.brokers, key=lambda broker_id: broker_id == controller)


@pytest.mark.timeout(1800)
def test_kafka_becomes_rookery_and_goes_back(cluster, rookery):
    first, second, _ = controller_last(cluster)
    group, job_group = name_on(cluster, first, "readers"), name_on(cluster, second, "job")
    ids = [name_on(cluster, each, "copier", of_transactions=True) for each in cluster.brokers]
    served_while_mixed = defaultdict(set)

    def note_who_serves():
        roles = [
            ("controller", cluster.metadata().controller),
            *(("group coordinator", coordinator(cluster, g, False)) for g in (group, job_group)),
            *(("transaction coordinator", coordinator(cluster, each, True)) for each in ids),
        ]
        if len({broker.server for broker in cluster.running}) > 1:
            for role, broker_id in roles:
                served_while_mixed[role].add(cluster.brokers[broker_id].server)

    with Traffic(cluster.bootstrap, TOPICS, group, job_group, ids) as traffic:
        traffic.wait_until_served()
        for server in (rookery, KAFKA):
            for broker_id in controller_last(cluster):
                broker = cluster.brokers[broker_id]
                status = broker.stop(timeout_s=180)
                assert broker.server == KAFKA or status == 0, broker.last_words()
                traffic.wait_until_served()

                broker.switch_to(server)
                cluster.start(broker_id)
                spread_leaders(cluster, rookery)
                traffic.rebalance()
                traffic.wait_until_served()
                note_who_serves()
        traffic.finish()

    assert list(served_while_mixed.values()) == [{KAFKA, rookery}] * 3

    def identical():
        return all(
            len({Replica(broker, topic, index).contents() for broker in cluster.running}) == 1
            for topic, index in itertools.product(cluster.metadata().topics, range(3))
        )

    wait_until(identical, "each partition's replicas hold the same bytes")
