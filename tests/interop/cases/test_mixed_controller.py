"""Rookery's controller with a Java broker under it, and the controller's role going to and fro.

Brokers 1 and 3 are Rookery, and 2 is Kafka's own. The cluster is born as Rookery, so it has no
/feature. The first case has a tree of its own, which Kafka made.
"""

import json
import shutil
import subprocess
from contextlib import suppress
from functools import partial

import pytest
from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from clients.build import QUIET_JAVA, SMALL_JVM
from clients.confluent import Confluent
from clients.interface import TIMEOUT_S, ClientError, Record
from clients.security import jaas
from rig import Cluster, Kafka, Rookery, Settings, kafka_tools_classpath, wait_until, wire
from samples import numbered

JAVA = 2
KAFKA = Kafka(heap="256m", jvm_options=SMALL_JVM)
REASSIGN = "org.apache.kafka.tools.reassign.ReassignPartitionsCommand"

SETTINGS: Settings = {
    "num.partitions": 3,
    "default.replication.factor": 3,
    "offsets.topic.num.partitions": 3,
    "auto.leader.rebalance.enable": "false",
    "zookeeper.session.timeout.ms": 10_000,
    "zookeeper.connection.timeout.ms": 60_000,
    "authorizer.class.name": "kafka.security.authorizer.AclAuthorizer",
    "super.users": "User:ANONYMOUS",
    "sasl.enabled.mechanisms": "SCRAM-SHA-256",
    "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": jaas("SCRAM-SHA-256"),
}

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def rookery(pytestconfig):
    binary = pytestconfig.getoption("rookery")
    if not binary:
        pytest.skip("these cases are about Rookery beside Kafka")
    return Rookery(binary)


@pytest.fixture(scope="module")
def mixed_cluster(rookery, tmp_path_factory):
    home = tmp_path_factory.mktemp("mixed-controller")
    with Cluster(rookery, 3, SETTINGS, home, ["SASL_PLAINTEXT"]) as cluster:
        assert cluster.brokers[JAVA].stop() == 0
        cluster.brokers[JAVA].switch_to(KAFKA)
        cluster.start(JAVA)
        yield cluster
        for broker in cluster.running:
            status = broker.stop()
            assert broker.id == JAVA or status == 0, broker.last_words()


def controller_of(broker):
    view = broker.metadata()
    return view.controller if view else -1


def rookery_takes_control(cluster):
    if cluster.metadata().controller == JAVA:
        with cluster.brokers[JAVA].frozen():
            wait_until(lambda: controller_of(cluster.brokers[1]) in (1, 3), "Java's session ends")
    wait_until(lambda: all(controller_of(b) in (1, 3) for b in cluster.running), "all have heard")
    cluster.wait_until_settled()


def java_takes_control(cluster, crash=False):
    for broker in (cluster.brokers[1], cluster.brokers[3]):
        if crash:
            broker.kill()
        else:
            assert broker.stop() == 0
    wait_until(lambda: controller_of(cluster.brokers[JAVA]) == JAVA, "Java is the controller")
    cluster.wait_until_settled()
    cluster.start(1, 3)


@pytest.fixture
def cluster(mixed_cluster):
    rookery_takes_control(mixed_cluster)
    return mixed_cluster


@pytest.fixture
def confluent(cluster):
    return Confluent(cluster.bootstrap)


def ask(cluster, request, *arguments):
    """Makes a request of the Admin client's, and waits for each of its results."""
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap})
    for result in getattr(admin, request)(*arguments).values():
        result.result(TIMEOUT_S)


def create(cluster, topic, *assignment, settings=None):
    """Tries until the name is free."""

    def created():
        try:
            Confluent(cluster.bootstrap).create_topic(topic, list(assignment), settings or {})
        except KafkaException as error:
            if "TOPIC_ALREADY_EXISTS" not in str(error):
                raise
            return False
        return True

    wait_until(created, f"the name {topic} is free")


def wait_until_all_see(cluster, topic, expected, what):
    """`expected` takes the topic's partitions as one broker has them, or an empty dict."""

    def agrees(broker):
        view = broker.metadata()
        return view is not None and expected(view.topics.get(topic, {}))

    wait_until(lambda: all(map(agrees, cluster.running)), what)


def wait_for_leader(cluster, topic, leader, isr):
    def led(seen):
        return 0 in seen and seen[0].leader == leader and sorted(seen[0].isr) == isr

    wait_until_all_see(cluster, topic, led, f"{leader} leads {topic} with the ISR {isr}")


def has_log(broker, topic):
    return (broker.log_dir / f"{topic}-0").exists()


def keys(client, topic, count):
    return [stored.record.key for stored in client.consume(topic, count)]


def keys_of(records):
    return [record.key for record in records]


def move(cluster, tmp_path, topic, replicas, *options):
    plan = tmp_path / "plan.json"
    partition = {"topic": topic, "partition": 0, "replicas": replicas}
    plan.write_text(json.dumps({"version": 1, "partitions": [partition]}))
    command = [*QUIET_JAVA, "-cp", kafka_tools_classpath(), REASSIGN, "--execute", *options]
    command += ["--bootstrap-server", cluster.bootstrap, "--reassignment-json-file", str(plan)]
    run = subprocess.run(command, capture_output=True, text=True, timeout=180)
    assert run.returncode == 0, run.stdout + run.stderr


def said(cluster, text):
    return any(text in cluster.brokers[n].output.read_text() for n in (1, 3))


def set_topic(cluster, topic, settings):
    entries = [
        ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
        for name, value in settings.items()
    ]
    resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=entries)
    ask(cluster, "incremental_alter_configs", [resource])


def topics_seen_by(user, broker):
    """None if that user cannot log in there."""
    settings = {
        "bootstrap.servers": broker.addresses["SASL_PLAINTEXT"],
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanisms": "SCRAM-SHA-256",
        "sasl.username": user,
        "sasl.password": "secret",
    }
    with suppress(KafkaException):
        return set(AdminClient(settings).list_topics(timeout=5).topics)
    return None


def refuses_large_records(client, topic):
    try:
        client.produce(topic, 0, [Record(b"large", bytes(5000))])
    except ClientError as error:
        return "MSG_SIZE_TOO_LARGE" in str(error)
    return False


def add_user(cluster, user):
    info = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096)
    upsertion = UserScramCredentialUpsertion(user, info, b"secret")
    ask(cluster, "alter_user_scram_credentials", [upsertion])


def let_see(cluster, user, topic, prefix):
    allowed = (f"User:{user}", "*", AclOperation.DESCRIBE, AclPermissionType.ALLOW)
    acls = [
        AclBinding(ResourceType.TOPIC, topic, ResourcePatternType.LITERAL, *allowed),
        AclBinding(ResourceType.TOPIC, prefix, ResourcePatternType.PREFIXED, *allowed),
    ]
    ask(cluster, "create_acls", acls)


def producer_id(broker):
    return wait_until(lambda: wire.new_producer(broker.port), f"{broker.name} has an id").id


def test_a_tree_that_kafka_made_and_crashed_on_is_opened_and_handed_back(rookery, tmp_path):
    with Cluster(KAFKA, 1, SETTINGS, tmp_path, ["SASL_PLAINTEXT"]) as cluster:
        broker, client, records = cluster.brokers[1], Confluent(cluster.bootstrap), numbered(5)
        users, ids = [], []

        def leave_marks(user):
            for topic in (user, f"{user}-prefixed"):
                create(cluster, topic, [1], settings={"max.message.bytes": "4000"})
            client.produce(user, 0, records)
            add_user(cluster, user)
            let_see(cluster, user, user, f"{user}-")
            users.append(user)
            ids.append(producer_id(broker))

        def find_marks_as(server):
            broker.switch_to(server)
            cluster.start(1)
            for user in users:
                cluster.wait_until_in_sync(user)
                assert keys(client, user, 5) == keys_of(records)
                assert refuses_large_records(client, user)
                seen = wait_until(partial(topics_seen_by, user, broker), f"{user} can log in")
                assert seen == {user, f"{user}-prefixed"}
            assert producer_id(broker) > max(ids)

        leave_marks("ann")
        broker.kill()
        find_marks_as(rookery)
        leave_marks("bob")
        assert broker.stop() == 0
        find_marks_as(KAFKA)


def test_a_java_broker_leads_follows_and_shuts_down(cluster, confluent, unused_topic):
    topic, records = unused_topic, numbered(30)
    create(cluster, topic, [JAVA, 1, 3], settings={"min.insync.replicas": "2"})
    confluent.produce(topic, 0, records[:10])
    assert said(cluster, f"broker {JAVA} is a Java broker, so these are off")

    # The Java leader asks for its follower to be let in again.
    follower = 4 - cluster.metadata().controller
    assert cluster.brokers[follower].stop() == 0
    confluent.produce(topic, 0, records[10:20])
    cluster.start(follower)
    wait_for_leader(cluster, topic, JAVA, [1, 2, 3])

    cluster.brokers[JAVA].stop()
    assert "shutdown request returned successfully" in cluster.brokers[JAVA].output.read_text()
    wait_for_leader(cluster, topic, 1, [1, 3])
    confluent.produce(topic, 0, records[20:])
    cluster.start(JAVA)
    wait_for_leader(cluster, topic, 1, [1, 2, 3])
    assert keys(confluent, topic, 30) == keys_of(records)


def test_a_topic_that_the_java_broker_creates_gets_leaders_and_grows(cluster, unused_topic):
    # Asked for an unknown topic, it writes the znodes itself.
    java = cluster.brokers[JAVA].address
    Producer({"bootstrap.servers": java}).list_topics(unused_topic, TIMEOUT_S)
    assert f"Creating topic {unused_topic} " in cluster.brokers[JAVA].output.read_text()
    assert len(cluster.wait_until_in_sync(unused_topic)) == 3

    Confluent(java).grow_topic(unused_topic, 4)
    wait_until_all_see(cluster, unused_topic, lambda seen: len(seen) == 4, "it has grown")
    cluster.wait_until_in_sync(unused_topic)


def test_producer_ids_never_repeat_whoever_asks_and_whoever_answers(cluster):
    def ask_each():
        return [producer_id(broker) for broker in cluster.running]

    ids = ask_each()
    java_takes_control(cluster)
    ids += ask_each()
    rookery_takes_control(cluster)
    assert cluster.brokers[1].stop() == 0
    cluster.start(1)
    ids += ask_each()
    assert len(set(ids)) == 9


def test_a_deleted_topics_name_waits_for_a_java_broker_that_is_down(
    cluster, confluent, unused_topic
):
    topic, java = unused_topic, cluster.brokers[JAVA]
    create(cluster, topic, [JAVA, 1], [1, JAVA])
    confluent.produce(topic, 0, numbered(5, "first"))
    ask(cluster, "delete_topics", [topic])
    create(cluster, topic, [JAVA, 1])
    wait_until_all_see(cluster, topic, lambda seen: len(seen) == 1, "it has one partition")
    assert confluent.produce(topic, 0, numbered(1, "second")) == [0]

    with java.frozen():
        wait_until(lambda: JAVA not in cluster.metadata().brokers, "Java's session ends")
        admin = AdminClient({"bootstrap.servers": cluster.brokers[1].address})
        admin.delete_topics([topic])[topic].result(TIMEOUT_S)
        with pytest.raises(KafkaException, match="TOPIC_ALREADY_EXISTS"):
            Confluent(cluster.brokers[1].address).create_topic(topic, [[1]], {})
    create(cluster, topic, [JAVA, 1])
    wait_for_leader(cluster, topic, JAVA, [1, 2])
    assert confluent.produce(topic, 0, numbered(1, "third")) == [0]


def test_a_broker_that_returns_as_java_swaps_an_old_log_for_its_namesakes(
    cluster, confluent, unused_topic
):
    topic, java, records = unused_topic, cluster.brokers[JAVA], numbered(3, "new")
    create(cluster, topic, [1, JAVA])
    confluent.produce(topic, 0, numbered(9, "old"))
    java.stop()
    # A controller that has never seen it frees the name at once.
    last = cluster.metadata().controller
    assert cluster.brokers[last].stop() == 0
    cluster.start(last)
    ask(cluster, "delete_topics", [topic])
    create(cluster, topic, [1, JAVA])
    confluent.produce(topic, 0, records)

    cluster.start(JAVA)
    wait_for_leader(cluster, topic, 1, [1, 2])
    stored = b"".join(path.read_bytes() for path in java.log_dir.glob(f"{topic}-0/*.log"))
    assert b"new-2" in stored
    assert b"old-" not in stored


def test_each_controller_finishes_a_deletion_that_the_other_began(cluster, unused_topic):
    topic = unused_topic
    create(cluster, topic, [1, JAVA, 3])
    assert cluster.brokers[3].stop() == 0
    cluster.wait_until_settled()
    rookery_takes_control(cluster)
    ask(cluster, "delete_topics", [topic])
    assert cluster.brokers[1].stop() == 0
    wait_until(lambda: controller_of(cluster.brokers[JAVA]) == JAVA, "Java is the controller")
    cluster.start(1, 3)
    create(cluster, topic, [3, JAVA, 1])
    wait_for_leader(cluster, topic, 3, [1, 2, 3])

    assert cluster.brokers[3].stop() == 0
    cluster.wait_until_settled()
    ask(cluster, "delete_topics", [topic])
    rookery_takes_control(cluster)
    assert has_log(cluster.brokers[3], topic)
    cluster.start(3)
    wait_until(lambda: not any(has_log(b, topic) for b in cluster.running), "all have erased it")
    create(cluster, topic, [1])


def test_what_kafkas_controller_did_stands(cluster, confluent, unused_topic, tmp_path):
    gone, reborn, moved = (f"{unused_topic}-{name}" for name in ("gone", "reborn", "moved"))
    records = numbered(10)
    for topic in (gone, reborn, moved):
        create(cluster, topic, [1, JAVA])
        confluent.produce(topic, 0, records)

    java_takes_control(cluster)
    assert said(cluster, f"controller {JAVA} is a Java broker, so these are off")
    ask(cluster, "delete_topics", [gone, reborn])
    create(cluster, reborn, [3, JAVA])
    confluent.produce(reborn, 0, records[:2])
    confluent.grow_topic(reborn, 2)
    move(cluster, tmp_path, moved, [3, 1])
    wait_for_leader(cluster, moved, 3, [1, 3])
    wait_until(lambda: not any(has_log(b, gone) for b in cluster.running), "all have erased it")

    rookery_takes_control(cluster)
    assert len(cluster.wait_until_in_sync(reborn)) == 2
    assert keys(confluent, reborn, 2) == keys_of(records[:2])
    assert cluster.wait_until_in_sync(moved)[0].replicas == [3, 1]
    assert keys(confluent, moved, 10) == keys_of(records)
    assert not any(gone in broker.metadata().topics for broker in cluster.running)
    assert not said(cluster, "by someone else")


@pytest.mark.parametrize("first", ["rookery", "java"])
def test_each_controller_finishes_a_move_that_the_other_began(
    cluster, confluent, unused_topic, tmp_path, first
):
    topic, records = unused_topic, numbered(20)
    # Whichever finishes has a broker of the other kind erase its log.
    stays, leaves = (JAVA, 1) if first == "rookery" else (1, JAVA)
    create(cluster, topic, [1, JAVA])
    confluent.produce(topic, 0, records)
    if first == "java":
        java_takes_control(cluster)
        cluster.wait_until_in_sync(topic)

    # The new replica is throttled to nothing, and each throttle lets one fetch through.
    confluent.produce(topic, 0, [Record(b"large", bytes(900_000))] * 4)
    move(cluster, tmp_path, topic, [3, stays], "--throttle", "1", "--additional")
    wait_until_all_see(cluster, topic, lambda seen: len(seen[0].replicas) == 3, "it is moving")
    if first == "rookery":
        java_takes_control(cluster, crash=True)
    else:
        rookery_takes_control(cluster)
    assert len(cluster.metadata().topics[topic][0].replicas) == 3

    sides = ("leader", "follower")
    set_topic(cluster, topic, {f"{side}.replication.throttled.replicas": "" for side in sides})
    wait_until_all_see(cluster, topic, lambda seen: seen[0].replicas == [3, stays], "it has moved")
    wait_until(lambda: not has_log(cluster.brokers[leaves], topic), "the old replica is erased")
    assert keys(confluent, topic, 24) == keys_of(records) + [b"large"] * 4


@pytest.mark.parametrize("writer", ["rookery", "java"])
def test_settings_users_and_acls_that_one_kind_writes_reach_the_other(
    cluster, confluent, unused_topic, writer
):
    """librdkafka sends each of these requests to the controller."""
    if writer == "java":
        java_takes_control(cluster)
    reader = cluster.brokers[1 if writer == "java" else JAVA]
    topic, prefixed, user = unused_topic, f"{writer}-prefixed", f"{writer} user/*+~"
    for each in (topic, prefixed):
        create(cluster, each, [reader.id])

    assert not refuses_large_records(confluent, topic)
    set_topic(cluster, topic, {"max.message.bytes": "4000"})
    wait_until(lambda: refuses_large_records(confluent, topic), "the setting is in force")

    add_user(cluster, user)
    wait_until(lambda: topics_seen_by(user, reader) == set(), "the user can log in")
    let_see(cluster, user, topic, f"{writer}-")
    wait_until(lambda: topics_seen_by(user, reader) == {topic, prefixed}, "the ACLs are in force")


def test_a_java_brokers_failed_directory_loses_its_leaderships(cluster, confluent, unused_topic):
    topic, java = unused_topic, cluster.brokers[JAVA]
    spare, settings = java.log_dir.with_name("spare"), java.properties.read_text()
    java.stop()
    java.properties.write_text(f"{settings}log.dirs={java.log_dir},{spare}\n")
    cluster.start(JAVA)
    create(cluster, topic, [JAVA, 1])
    confluent.produce(topic, 0, numbered(5))
    assert (spare / f"{topic}-0").exists()

    # It notices at its next checkpoint, and tells the controller through ZooKeeper.
    spare.rename(spare.with_name("broken"))
    wait_for_leader(cluster, topic, 1, [1])
    assert JAVA in cluster.metadata().brokers
    assert confluent.produce(topic, 0, numbered(1)) == [5]

    java.stop()
    shutil.rmtree(spare.with_name("broken"))
    java.properties.write_text(settings)
    cluster.start(JAVA)
    wait_for_leader(cluster, topic, 1, [1, 2])
