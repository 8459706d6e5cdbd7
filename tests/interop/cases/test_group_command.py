"""Kafka's own ConsumerGroupCommand, which is kafka-consumer-groups.sh, shows and edits groups."""

import re
import subprocess

import pytest

from clients.build import QUIET_JAVA
from clients.group import in_order
from clients.interface import TIMEOUT_S
from rig import kafka_tools_classpath

MAIN = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"


@pytest.fixture(scope="module")
def tool(cluster):
    """Returns what the tool prints, which is all that tells of most failures: it exits 0."""
    command = [*QUIET_JAVA, "-cp", kafka_tools_classpath(), MAIN]
    command += ["--bootstrap-server", cluster.bootstrap, "--timeout", str(TIMEOUT_S * 1000)]

    def run(*options):
        run = subprocess.run([*command, *options], capture_output=True, text=True, timeout=90)
        assert run.returncode == 0, run.stdout + run.stderr
        return run.stdout

    return run


def table(output, *columns):
    """The named columns of the table in `output`, with its rows sorted."""
    # A coordinator is "HOST:PORT (ID)", under "COORDINATOR (ID)".
    header, *rows = (re.sub(r" +\(", "(", line).split() for line in output.splitlines() if line)
    return sorted(tuple(row[header.index(name)] for name in columns) for row in rows)


def test_a_live_group_is_listed_and_described(cluster, new_group, client_named, tool):
    group = new_group(4)
    for name in ("kcat", "java-3"):
        group.join(client_named(name))
    group.wait_until_shared()
    group.write(5)
    group.wait_until_committed()
    coordinator = cluster.brokers[group.coordinator()]
    describe = ("--describe", "--group", group.name)

    assert group.name in tool("--list").split()

    state = tool(*describe, "--state")
    assert table(state, "COORDINATOR(ID)", "ASSIGNMENT-STRATEGY", "STATE", "#MEMBERS") == [
        (f"{coordinator.address}({coordinator.id})", "range", "Stable", "2")
    ]

    members = table(tool(*describe, "--members"), "CONSUMER-ID", "CLIENT-ID", "HOST", "#PARTITIONS")
    (java_id, java_client, *java_rest), (kcat_id, *kcat_rest) = members
    assert java_id.startswith(f"{java_client}-")
    assert java_rest == ["/127.0.0.1", "2"]
    assert kcat_rest == ["rdkafka", "/127.0.0.1", "2"]

    offsets = tool(*describe)
    assert table(offsets, "TOPIC", "PARTITION", "CURRENT-OFFSET", "LAG", "CONSUMER-ID") == [
        (group.topic, str(partition), "5", "0", owner)
        for partition, owner in enumerate([java_id, java_id, kcat_id, kcat_id])
    ]


def test_a_group_in_use_cannot_be_deleted_nor_lose_its_offsets(new_group, java, tool):
    group = new_group(1)
    group.write(5)
    group.join(java)
    group.wait_until_committed()
    named = ("--group", group.name)

    assert "GroupNotEmptyException" in tool("--delete", *named)
    assert "actively subscribed" in tool("--delete-offsets", *named, "--topic", group.topic)
    assert group.committed() == [5]


def test_an_empty_group_is_rewound_trimmed_and_deleted(new_group, java, tool):
    group = new_group(2)
    written = group.write(10)
    member = group.join(java)
    group.wait_until_read()
    group.leave(member)
    named = ("--group", group.name)

    tool("--reset-offsets", *named, "--topic", group.topic, "--shift-by", "-4", "--execute")
    assert group.committed() == [6, 6]
    assert table(tool("--describe", *named), "PARTITION", "LAG") == [("0", "4"), ("1", "4")]

    tool("--delete-offsets", *named, "--topic", f"{group.topic}:0")
    assert group.committed() == [None, 6]

    member = group.join(java)
    group.wait_until_committed()
    group.leave(member)
    assert in_order(member.report().read) == written[:10] + written[16:]

    assert "was successful" in tool("--delete", *named)
    assert group.committed() == [None, None]
    assert group.name not in tool("--list").split()
