"""Kafka's own tools for topics, settings, moves and offsets. Each run costs a JVM."""

import json
import re
import subprocess

import pytest

from clients.build import QUIET_JAVA
from clients.confluent import Confluent
from logdir import Replica
from rig import kafka_classpath, kafka_tools_classpath, wait_until
from samples import an_hour_ago_ms, as_stored, numbered, stamped

TOPICS = "org.apache.kafka.tools.TopicCommand"
CONFIGS = "kafka.admin.ConfigCommand"
REASSIGN = "org.apache.kafka.tools.reassign.ReassignPartitionsCommand"
ELECT = "org.apache.kafka.tools.LeaderElectionCommand"
LOG_DIRS = "org.apache.kafka.tools.LogDirsCommand"
DELETE_RECORDS = "org.apache.kafka.tools.DeleteRecordsCommand"
GET_OFFSETS = "org.apache.kafka.tools.GetOffsetShell"


@pytest.fixture(scope="module")
def tool(cluster):
    """Returns what the tool prints, on both its outputs."""

    def run(main, *options, status=0):
        jars = kafka_classpath() if main == CONFIGS else kafka_tools_classpath()
        command = [*QUIET_JAVA, "-cp", jars, main]
        command += ["--bootstrap-server", cluster.bootstrap, *map(str, options)]
        run = subprocess.run(command, capture_output=True, text=True, timeout=90)
        assert run.returncode == status, run.stdout + run.stderr
        return run.stdout + run.stderr

    return run


@pytest.fixture
def confluent(cluster):
    return Confluent(cluster.bootstrap)


@pytest.fixture
def json_file(tmp_path):
    def write(*partitions):
        path = tmp_path / "partitions.json"
        path.write_text(json.dumps({"version": 1, "partitions": partitions}))
        return path

    return write


def wait_until_all_see(cluster, topic, expected, what):
    """`expected` takes the topic's partitions as one broker has them, or an empty dict."""

    def agrees(broker):
        view = broker.metadata()
        return view is not None and expected(view.topics.get(topic, {}))

    wait_until(lambda: all(map(agrees, cluster.running)), what)


def test_topic_command_creates_grows_describes_and_deletes(cluster, unused_topic, tool):
    named = ("--topic", unused_topic)
    sizes = ("--partitions", 2, "--replication-factor", 3)

    tool(TOPICS, "--create", *named, *sizes, "--config", "retention.ms=7200000")
    tool(TOPICS, "--alter", *named, "--partitions", 3)
    wait_until_all_see(cluster, unused_topic, lambda seen: len(seen) == 3, "it has grown")
    partitions = cluster.wait_until_in_sync(unused_topic)

    description = tool(TOPICS, "--describe", *named)
    assert re.search(r"PartitionCount: 3\s+ReplicationFactor: 3", description)
    (settings,) = re.findall(r"Configs: (\S+)", description)
    assert set(settings.split(",")) == {"min.insync.replicas=2", "retention.ms=7200000"}
    assert re.findall(r"Partition: (\d)\s+Leader: (\d)\s+Replicas: (\S+)", description) == [
        (str(index), str(each.leader), ",".join(map(str, each.replicas)))
        for index, each in sorted(partitions.items())
    ]

    tool(TOPICS, "--delete", *named)
    wait_until_all_see(cluster, unused_topic, lambda seen: not seen, "it is gone")
    directories = [Replica(broker, unused_topic).directory for broker in cluster.running]
    wait_until(lambda: not any(each.exists() for each in directories), "its logs are gone")
    assert unused_topic not in tool(TOPICS, "--list").split()


def test_config_command_edits_a_topic(new_topic, tool):
    topic = new_topic(settings={"segment.ms": "3600000"})
    named = ("--entity-type", "topics", "--entity-name", topic)
    edits = ("--add-config", "cleanup.policy=[compact,delete]", "--delete-config", "segment.ms")

    tool(CONFIGS, "--alter", *named, *edits)
    refusal = tool(CONFIGS, "--alter", *named, "--add-config", "retention.ms=soon", status=1)
    assert "InvalidConfigurationException" in refusal

    description = tool(CONFIGS, "--describe", *named)
    assert re.findall(r"^  (\S+) sensitive=false", description, re.MULTILINE) == [
        "cleanup.policy=compact,delete"
    ]
    assert "DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete" in description


def test_config_command_edits_a_broker_and_the_cluster(tool):
    setting = "log.index.interval.bytes"
    levels = {("--broker-defaults",): 4000, ("--broker", 2): 4001}

    for level, value in levels.items():
        tool(CONFIGS, "--alter", *level, "--add-config", f"{setting}={value}")
    description = tool(CONFIGS, "--describe", "--broker", 2, "--all")
    for level in levels:
        tool(CONFIGS, "--alter", *level, "--delete-config", setting)

    assert (
        f"{setting}=4001 sensitive=false synonyms={{DYNAMIC_BROKER_CONFIG:{setting}=4001, "
        f"DYNAMIC_DEFAULT_BROKER_CONFIG:{setting}=4000, DEFAULT_CONFIG:{setting}=4096}}"
    ) in description
    assert "broker.id=2 sensitive=false synonyms={STATIC_BROKER_CONFIG:broker.id=2" in description


def test_a_throttled_reassignment_is_verified_and_its_leader_elected(
    cluster, unused_topic, confluent, json_file, tool
):
    topic = unused_topic
    confluent.create_topic(topic, [[1, 2]], {})
    cluster.wait_until_in_sync(topic)
    records = numbered(200)
    confluent.produce(topic, 0, records)
    plan = json_file({"topic": topic, "partition": 0, "replicas": [3, 1]})
    planned = ("--reassignment-json-file", plan)

    def has_moved(seen):
        return list(seen[0].replicas) == [3, 1]

    assert "Successfully started" in tool(REASSIGN, "--execute", *planned, "--throttle", 1_000_000)
    throttles = tool(CONFIGS, "--describe", "--topic", topic)
    assert "follower.replication.throttled.replicas=0:3 " in throttles
    wait_until_all_see(cluster, topic, has_moved, "the move has ended")

    verdict = tool(REASSIGN, "--verify", *planned)
    assert f"Reassignment of partition {topic}-0 is completed" in verdict
    assert f"Clearing topic-level throttles on topic {topic}" in verdict
    assert "throttled" not in tool(CONFIGS, "--describe", "--entity-type", "brokers")
    old = Replica(cluster.brokers[2], topic).directory
    wait_until(lambda: not old.exists(), "the old replica has left the disk")

    outcome = tool(ELECT, "--election-type", "preferred", "--topic", topic, "--partition", 0)
    assert f"Successfully completed leader election (PREFERRED) for partitions {topic}-0" in outcome
    wait_until_all_see(cluster, topic, lambda seen: seen[0].leader == 3, "broker 3 leads")
    assert confluent.consume(topic, len(records)) == as_stored(records)


def test_log_dirs_command_gives_the_sizes_on_disk(cluster, new_topic, confluent, tool):
    topic = new_topic()
    confluent.produce(topic, 0, numbered(50))

    output = tool(LOG_DIRS, "--describe", "--topic-list", topic)

    (report,) = (json.loads(line) for line in output.splitlines() if line.startswith("{"))
    assert sorted(each["broker"] for each in report["brokers"]) == [1, 2, 3]
    for each in report["brokers"]:
        broker = cluster.brokers[each["broker"]]
        size = len(Replica(broker, topic).contents())
        partition = {"partition": f"{topic}-0", "size": size, "offsetLag": 0, "isFuture": False}
        assert size > 0
        assert each["logDirs"] == [
            {"logDir": str(broker.log_dir), "error": None, "partitions": [partition]}
        ]


def test_deleted_records_leave_the_offsets_that_the_shell_shows(
    new_topic, confluent, json_file, tool
):
    topic = new_topic(2)
    start_ms = an_hour_ago_ms()
    records = stamped(numbered(20), range(start_ms, start_ms + 20))
    for partition in (0, 1):
        confluent.produce(topic, partition, records)
    cuts = json_file(
        {"topic": topic, "partition": 0, "offset": 7},
        {"topic": topic, "partition": 1, "offset": 21},
    )

    def offsets(time):
        output = tool(GET_OFFSETS, "--topic", topic, "--time", time)
        return [int(each) for each in re.findall(rf"^{topic}:\d:(\d+)$", output, re.MULTILINE)]

    outcome = tool(DELETE_RECORDS, "--offset-json-file", cuts)
    assert re.search(rf"{topic}-0\s+low_watermark: 7", outcome)
    assert re.search(rf"{topic}-1\s+error: .*OffsetOutOfRangeException", outcome)
    assert offsets("earliest") == [7, 0]
    assert offsets("latest") == [20, 20]
    assert offsets(start_ms + 3) == [7, 3]
