"""Rookery's brokers under Kafka's controller, leading and following a Java broker.

Broker 1 is Kafka's own, and the controller. Brokers 2 and 3 are Rookery.
"""

import json
import shutil
import subprocess
from urllib.request import urlopen

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from clients.build import SMALL_JVM
from clients.confluent import Confluent
from clients.interface import TIMEOUT_S, ClientError, Record
from logdir import Replica
from rig import Cluster, Kafka, Rookery, Settings, wait_until, wire
from samples import as_stored, numbered

JAVA = 1
KAFKA = Kafka(heap="256m", jvm_options=SMALL_JVM)

SETTINGS: Settings = {
    "offsets.topic.num.partitions": 3,
    "group.initial.rebalance.delay.ms": 0,
    "auto.leader.rebalance.enable": "false",
    "zookeeper.session.timeout.ms": 18_000,
    "zookeeper.connection.timeout.ms": 60_000,
}

pytestmark = pytest.mark.timeout(600)
either_way = pytest.mark.parametrize(
    ("leader", "follower"), [(2, JAVA), (JAVA, 2)], ids=["rookery-leads", "java-leads"]
)


@pytest.fixture(scope="module")
def cluster(pytestconfig, tmp_path_factory):
    if not (binary := pytestconfig.getoption("rookery")):
        pytest.skip("these cases are about Rookery beside Kafka")
    home = tmp_path_factory.mktemp("mixed")
    with Cluster(Rookery(binary), 3, SETTINGS, home, http=True, servers={JAVA: KAFKA}) as cluster:
        yield cluster
        for broker in reversed(cluster.running):
            assert broker.stop() == 0 or broker.id == JAVA, broker.last_words()


@pytest.fixture(autouse=True)
def _under_kafka(cluster):
    if cluster.metadata().controller != JAVA:
        for broker_id in (2, 3):
            assert cluster.brokers[broker_id].stop() == 0
        cluster.wait_until_settled()
        cluster.start(2, 3)


@pytest.fixture
def confluent(cluster):
    return Confluent(cluster.bootstrap)


@pytest.fixture
def new_topic(cluster, confluent, unused_topic):
    """For `new_group`. The usual one would keep this cluster for the whole run."""

    def with_partitions(count):
        confluent.create_topic(unused_topic, [[1, 2, 3]] * count, {})
        cluster.wait_until_in_sync(unused_topic)
        return unused_topic

    return with_partitions


@pytest.fixture
def create(cluster, confluent, unused_topic):
    """Makes the case's topic, with one partition on these brokers."""

    def on(*replicas, settings=None):
        confluent.create_topic(unused_topic, [list(replicas)], settings or {})
        cluster.wait_until_in_sync(unused_topic)
        return unused_topic

    return on


def rookery(cluster, *words):
    """Runs a command, which begins at one of Rookery's brokers, and returns what it printed."""
    broker = cluster.brokers[3]
    options = ["--bootstrap-server", broker.address, f"--timeout={1000 * TIMEOUT_S}"]
    command = [broker.server.binary, *words, *options]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def wait_until_identical(cluster, topic, *broker_ids):
    replicas = [Replica(cluster.brokers[each], topic) for each in broker_ids]
    wait_until(lambda: len({each.contents() for each in replicas}) == 1, "the replicas agree")


def test_each_broker_says_what_is_off(cluster):
    for broker_id in (2, 3):
        said = cluster.brokers[broker_id].output.read_text()
        assert "obeying Kafka's controller on broker 1" in said
        assert "Kafka's controller writes no triggers" in said
        assert "broker 1 runs Kafka" in said


def test_the_status_page_does_not_ask_java(cluster):
    with urlopen(f"http://{cluster.brokers[2].http_address}/api/cluster") as answer:
        brokers = json.load(answer)["brokers"]

    assert [each["state"] for each in brokers] == ["kafka", "up", "up"]
    assert "API key 32002" not in cluster.brokers[JAVA].output.read_text(errors="replace")


def test_a_topic_is_made_grown_and_deleted(cluster, unused_topic):
    topic = unused_topic
    rookery(cluster, "topics", "create", topic, "--partitions=1", "--replication-factor=3")
    rookery(cluster, "topics", "alter", topic, "--partitions=4")
    wait_until(lambda: len(cluster.wait_until_in_sync(topic)) == 4, "it has grown")

    # Kafka's controller finishes a deletion when the last replica is back.
    assert cluster.brokers[2].stop() == 0
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap})
    admin.delete_topics([topic], operation_timeout=0)[topic].result(TIMEOUT_S)
    wait_until(lambda: topic not in cluster.metadata().topics, "it is gone from the metadata")
    cluster.start(2)
    wait_until(
        lambda: not any(list(each.log_dir.glob(f"{topic}-?")) for each in cluster.running),
        "its logs are erased",
    )


@either_way
def test_a_setting_that_the_follower_takes_reaches_the_leader(
    cluster, confluent, create, leader, follower
):
    topic = create(leader, follower)
    broker = cluster.brokers[follower]
    command = [cluster.brokers[2].server.binary, "configs", "set", "max.message.bytes=500"]
    subprocess.run([*command, "--topic", topic, "--bootstrap-server", broker.address], check=True)

    def refuses():
        try:
            confluent.produce(topic, 0, [Record(None, bytes(1000))])
        except ClientError as error:
            return "MSG_SIZE_TOO_LARGE" in str(error)
        return False

    wait_until(refuses, "the leader applies the limit")


@either_way
def test_a_throttled_replica_is_held_back_and_moves_once_let_go(
    cluster, confluent, create, leader, follower
):
    topic = create(leader, settings={"leader.replication.throttled.replicas": "*"})
    records = [Record(None, bytes(200_000))] * 40
    confluent.produce(topic, 0, records)
    rate, there = "leader.replication.throttled.rate", f"--broker={leader}"
    rookery(cluster, "configs", "set", f"{rate}=1000", there)
    wait_until(lambda: f"{rate} " in rookery(cluster, "configs", "describe", there), "it applies")

    rookery(cluster, "topics", "alter", topic, f"--reassign=0:{follower}")
    copy = Replica(cluster.brokers[follower], topic)
    wait_until(copy.directory.exists, "the move has begun")
    confluent.produce(topic, 0, records)
    assert copy.end_offset() < len(records)

    rookery(cluster, "configs", "unset", rate, there)
    old = Replica(cluster.brokers[leader], topic)
    wait_until(lambda: not old.directory.exists(), "the old replica is erased", 180)
    assert confluent.consume(topic, 80) == as_stored(records * 2)


@either_way
def test_a_new_follower_begins_where_the_leaders_log_does(
    cluster, confluent, create, leader, follower
):
    topic = create(leader, 3)
    for _ in range(3):
        confluent.produce(topic, 0, numbered(10))
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap})
    for deleted in admin.delete_records([TopicPartition(topic, 0, 15)]).values():
        assert deleted.result(TIMEOUT_S).low_watermark == 15

    rookery(cluster, "topics", "alter", topic, f"--reassign=0:{follower}")
    wait_until(lambda: cluster.metadata().topics[topic][0].replicas == [follower], "it has moved")
    assert [each.offset for each in confluent.consume(topic, 15, 15)] == list(range(15, 30))


def test_a_wiped_broker_catches_up_before_it_leads(cluster, confluent, create):
    topic = create(2, JAVA)
    confluent.produce(topic, 0, numbered(50))
    wiped = cluster.brokers[2]
    assert wiped.stop() == 0
    shutil.rmtree(wiped.log_dir)
    logged = len(wiped.output.read_text())
    cluster.start(2)

    assert cluster.wait_until_in_sync(topic)[0].leader == JAVA
    assert "registering again, which takes it out of each ISR" in wiped.output.read_text()[logged:]
    rookery(cluster, "elect", "--topic", topic)
    assert confluent.consume(topic, 50) == as_stored(numbered(50))


def test_a_group_rebalances_on_request_and_when_its_topic_grows(cluster, confluent, new_group):
    # This makes the offsets topic. librdkafka's admin client would not wait for that.
    wait_until(lambda: wire.coordinator(cluster.brokers[3].port, "any", False) > 0, "it is there")
    cluster.wait_until_in_sync("__consumer_offsets")
    names = (f"mixed-{n}" for n in range(100))
    group = new_group(2, next(name for name in names if confluent.coordinator(name) != JAVA))
    log = cluster.brokers[group.coordinator()].output
    group.join(confluent)
    group.wait_until_shared()

    group.grow(4)
    group.wait_until_shared()  # By itself the client would look after five minutes.
    rookery(cluster, "groups", "rebalance", group.name)
    wait_until(lambda: "an operator asked" in log.read_text(), "it begins")
    group.write(5)
    group.wait_until_read()


@either_way
def test_a_crashed_leader_cuts_what_only_it_had(cluster, confluent, create, leader, follower):
    topic = create(leader, follower)
    confluent.produce(topic, 0, numbered(10))
    producer = Producer({"bootstrap.servers": cluster.brokers[leader].address, "acks": 1})
    producer.list_topics(topic, TIMEOUT_S)
    with cluster.brokers[follower].frozen():
        for _ in range(3):  # The first may yet answer a fetch that was waiting.
            producer.produce(topic, b"doomed", partition=0)
            assert producer.flush(TIMEOUT_S) == 0
        cluster.brokers[leader].kill()
    cluster.wait_until_settled()
    confluent.produce(topic, 0, numbered(10, "later"))

    cluster.start(leader)
    cluster.wait_until_in_sync(topic)
    wait_until_identical(cluster, topic, leader, follower)
    assert Replica(cluster.brokers[leader], topic).contents().count(b"doomed") < 3
