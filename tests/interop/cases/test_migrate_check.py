"""`rookery migrate check` beside a real Kafka broker that is running, and holds its locks."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource, ConfigSource, ResourceType

from clients.build import QUIET_JAVA, SMALL_JVM
from rig import Cluster, Kafka, kafka_classpath, wait_until

SECRET = "hunter2-hunter2"
JAAS_KEY = "listener.name.plaintext.plain.sasl.jaas.config"


@dataclass(frozen=True)
class KafkaWithOverride(Kafka):
    def command(self, properties: Path) -> list[str]:
        return [*super().command(properties), "--override", f"password.encoder.secret={SECRET}"]


@pytest.fixture(scope="module")
def rookery(pytestconfig):
    return pytestconfig.getoption("rookery") or pytest.skip("it needs Rookery's program")


@pytest.fixture(scope="module")
def kafka(rookery, tmp_path_factory):
    server = KafkaWithOverride(heap="256m", jvm_options=SMALL_JVM)
    with Cluster(server, 1, directory=tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster


def check(rookery, broker, status):
    command = [rookery, "migrate", "check", broker.properties, "--json", "--timeout", "60000"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert run.returncode == status, run.stdout + run.stderr
    assert SECRET not in run.stdout
    return {row["check"]: row["cases"] for row in json.loads(run.stdout)}


def defaults_of(broker):
    """Lists are sorted, since Kafka makes one of them from a hash table."""
    admin = AdminClient({"bootstrap.servers": broker.address})
    (future,) = admin.describe_configs(
        [ConfigResource(ResourceType.BROKER, str(broker.id))]
    ).values()
    return {
        name: ",".join(sorted(entry.value.split(",")))
        for name, entry in future.result(60).items()
        if entry.source == ConfigSource.DEFAULT_CONFIG.value and entry.value is not None
    }


def files_of(broker):
    return {path: path.stat().st_ctime_ns for path in [broker.log_dir, *broker.log_dir.rglob("*")]}


def test_a_running_broker_passes_and_each_default_that_differs_is_named(rookery, kafka, cluster):
    broker = kafka.brokers[1]
    found = check(rookery, broker, status=0)

    assert found.keys() == {"java-option", "default", "jmx"}
    assert found["java-option"] == [
        f"process {broker.pid}: --override sets password.encoder.secret"
    ]
    warned = dict(case.split(": ", 1) for case in found["default"])
    theirs, ours = defaults_of(broker), defaults_of(cluster.brokers[1])
    shared = theirs.keys() & ours.keys()
    assert len(shared) > 50
    assert {name for name in shared if theirs[name] != ours[name]} <= warned.keys()
    for name in warned.keys() & theirs.keys():
        assert f"here, {theirs[name]} " in warned[name]
    for name in warned.keys() - theirs.keys():
        assert "no such" in warned[name]


def test_the_guides_first_commands_work_on_kafka(rookery, kafka, tmp_path):
    def run(*words):
        command = [rookery, *words, "--timeout", "60000"]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=120).stdout

    server = ["--bootstrap-server", kafka.bootstrap, "--json"]
    run("topics", "create", "orders", *server)
    unhealthy = ["topics", "describe", "--unhealthy", *server]
    wait_until(lambda: json.loads(run(*unhealthy)) == [], "no partition is unhealthy")
    assert [row["controller"] for row in json.loads(run("brokers", "list", *server))] == [True]
    run("metadata", "backup", tmp_path / "backup", "--zookeeper", kafka.zookeeper.address)
    assert "orders" in (tmp_path / "backup").read_text()


def test_a_password_that_kafka_encrypted_stops_the_check_and_the_start(rookery, kafka):
    broker = kafka.brokers[1]
    entry = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_a="{SECRET}";'
    command = [*QUIET_JAVA, "-cp", kafka_classpath(), "kafka.admin.ConfigCommand", "--alter"]
    command += ["--bootstrap-server", broker.address, "--broker", "1"]
    subprocess.run([*command, "--add-config", f"{JAAS_KEY}=[{entry}]"], check=True, timeout=180)

    assert check(rookery, broker, status=1)["dynamic-password"] == [
        f"/config/brokers/1: {JAAS_KEY}"
    ]
    wait_until(broker.metadata, "Kafka still answers")

    broker.stop(180)
    before = files_of(broker)
    run = subprocess.run(
        [rookery, "serve", broker.properties], capture_output=True, text=True, timeout=120
    )
    assert run.returncode == 1
    assert JAAS_KEY in run.stderr
    assert files_of(broker) == before
