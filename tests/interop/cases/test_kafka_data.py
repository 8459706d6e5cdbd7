"""One broker's disk and ZooKeeper tree pass back and forth between Kafka and Rookery.

Each of them in turn checks all that was written before it, writes more, and is stopped or killed.
Kafka is slow to start, so this is one story and not many cases.
"""

import re
import struct
from contextlib import closing
from dataclasses import replace

import pytest
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    OffsetSpec,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from clients.build import SMALL_JVM
from clients.confluent import Confluent
from clients.interface import CODECS, TIMEOUT_S, ClientError, Record
from clients.security import jaas
from logdir import Replica
from rig import Cluster, Kafka, Rookery, Settings, wait_until, wire
from samples import an_hour_ago_ms, as_stored, numbered, stamped

KAFKA = Kafka(heap="384m", jvm_options=SMALL_JVM)

SETTINGS: Settings = {
    "auto.create.topics.enable": False,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "log.segment.bytes": 50_000,
    "log.preallocate": True,
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 2 << 20,
    "log.initial.task.delay.ms": 0,
    "log.flush.offset.checkpoint.interval.ms": 500,
    "log.flush.start.offset.checkpoint.interval.ms": 200,
    "zookeeper.session.timeout.ms": 10_000,
    "zookeeper.connection.timeout.ms": 60_000,
    "authorizer.class.name": "kafka.security.authorizer.AclAuthorizer",
    "super.users": "User:ANONYMOUS",
    "sasl.enabled.mechanisms": "SCRAM-SHA-256",
    "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": jaas("SCRAM-SHA-256"),
}
OLD_SETTINGS = {"inter.broker.protocol.version": "2.8", "log.message.format.version": "0.10.2"}

FORMAT_OF = {"0.9.0": 0, "0.10.2": 1}
PLAIN_TOPICS = {f"plain-{magic}": version for version, magic in FORMAT_OF.items()}
KEYED_TOPICS = {f"keyed-{magic}": version for version, magic in FORMAT_OF.items()}
COMPACTED = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.bytes": "4096"}
MOVE_THROTTLE = "replica.alter.log.dirs.io.max.bytes.per.second"
TURNS = 7
SET = AlterConfigOpType.SET

KAFKAS_COMPLAINTS = r"(?i)corrupt|invalid messages|Failed to load|Could not find offset|malformed"
OUR_COMPLAINTS = r"damaged|garbled|is missing|cutting|not compacting"
OUR_LOSS = "before it is trusted to lead"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("handed-over")
    with Cluster(KAFKA, 1, {**SETTINGS, **OLD_SETTINGS}, home, ["SASL_PLAINTEXT"]) as cluster:
        yield cluster


def formats_in(replica):
    data, at, found = replica.contents(), 0, set()
    while at < len(data):
        length, magic = struct.unpack_from(">8xi4xb", data, at)
        found.add(magic)
        at += 12 + length
    return found


class Story:
    """Writes through whichever broker is running, and remembers what must come back."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.broker = cluster.brokers[1]
        self.settings = {"bootstrap.servers": cluster.bootstrap, "reconnect.backoff.max.ms": 500}
        self.client = Confluent(cluster.bootstrap)
        self.turn = 0
        self.clock_ms = an_hour_ago_ms()
        self.records: dict[str, list[Record]] = {topic: [] for topic in PLAIN_TOPICS}
        self.values: dict[str, dict[bytes | None, bytes | None]] = {
            topic: {} for topic in KEYED_TOPICS
        }
        self.committed = []
        self.offset = None
        self.start_offset = 0

    def admin(self, call, *arguments):
        client = AdminClient(self.settings)
        (future,) = getattr(client, call)(*arguments).values()
        return future.result(TIMEOUT_S)

    def create(self, topic, settings):
        self.client.create_topic(topic, [[1]], settings)
        self.cluster.wait_until_in_sync(topic)

    def consumer(self, **settings):
        own = {"group.id": "readers", "enable.auto.commit": False, "enable.partition.eof": True}
        return closing(Consumer(self.settings | own | {"check.crcs": True} | settings))

    def read(self, topic):
        """All that a reader of committed transactions sees, as pairs."""
        pairs = []
        with self.consumer() as consumer:
            consumer.assign([TopicPartition(topic, 0, 0)])
            while (message := consumer.poll(TIMEOUT_S)) is not None and not message.error():
                pairs.append((message.key(), message.value()))
        assert message is not None
        assert message.error().code() == KafkaError._PARTITION_EOF
        return pairs

    def hand_over(self, server, *, kill=False):
        """Returns what the new broker has logged by the time that it has served everything."""
        if kill:
            self.broker.kill()
            self.leave_compactions_unfinished()
        else:
            assert self.broker.stop() in (0, 143), self.broker.last_words()
        if server is KAFKA:
            wait_until(lambda: not self.cluster.zookeeper.ephemerals(), "its session has ended")
        self.broker.switch_to(server)
        logged_bytes = self.broker.output.stat().st_size
        self.cluster.start(1)
        self.turn += 1
        self.check()
        return self.broker.output.read_bytes()[logged_bytes:].decode()

    def leave_compactions_unfinished(self):
        """No kill can be timed for it, so this undoes the last renames of each log's latest."""
        for topic in self.values:
            first = Replica(self.broker, topic).segments()[0]
            for path in map(first.with_suffix, (".log", ".index", ".timeindex")):
                path.rename(f"{path}.swap")

    def change_settings(self, *, without, **added):
        lines = self.broker.properties.read_text().splitlines()
        lines = [line for line in lines if line.split("=")[0] not in without]
        lines += [f"{name.replace('_', '.')}={value}" for name, value in added.items()]
        self.broker.properties.write_text("\n".join(lines) + "\n")

    def set_broker_config(self, name, value):
        change = ConfigEntry(name, value, incremental_operation=SET)
        resource = ConfigResource(ResourceType.BROKER, "1", incremental_configs=[change])
        self.admin("incremental_alter_configs", [resource])

    def begin_slow_move(self, topic, disk):
        """Kafka copies one of the topic's segments, and is then held back by the throttle."""
        self.set_broker_config(MOVE_THROTTLE, "1")
        applied = re.compile(f"Processing override.*{MOVE_THROTTLE}")
        wait_until(lambda: applied.search(self.broker.output.read_text()), "the throttle is set")
        assert wire.move_replica(self.broker.port, topic, 0, str(disk)) == 0
        wait_until(
            lambda: any(path.stat().st_size for path in disk.glob("*-future/*.log")),
            "the move has begun",
        )

    def write_records(self, *, old=False):
        for topic, stored in self.records.items():
            for codec in CODECS[:-1] if old else CODECS:
                records = numbered(20, f"{self.turn}-{codec}")
                records = stamped(records, range(self.clock_ms, self.clock_ms + 20))
                records = [replace(each, headers=()) for each in records] if old else records
                self.client.produce(topic, 0, records, codec)
                stored.extend(records)
                self.clock_ms += 20
        self.offset = len(self.records["plain-1"]) - 1
        with self.consumer() as consumer:
            consumer.commit(offsets=[TopicPartition("plain-1", 0, self.offset)], asynchronous=False)

    def write_keyed(self):
        """The first turn's batch loses a record to each later turn's compaction."""
        numbers = range(TURNS) if self.turn == 0 else [self.turn]
        value = b"turn %d; " % self.turn * 20
        changes = [Record(b"key-%d" % n, value) for n in numbers]
        changes += [Record(b"gone-%d" % self.turn, value), Record(b"gone-%d" % self.turn, None)]
        for topic, values in self.values.items():
            fillers = [Record(b"filler-%d-%d" % (self.turn, n), b"x" * 3000) for n in range(2)]
            self.client.produce(topic, 0, changes, "gzip")
            for filler in fillers:
                self.client.produce(topic, 0, [filler])
            values.update((each.key, each.value) for each in changes + fillers)
        wait_until(
            lambda: all(len(self.read(topic)) == len(keys) for topic, keys in self.values.items()),
            "each key has one record left",
            180,
        )

    def set_the_modern_scene(self):
        for topic in ("transacted", "trimmed"):
            self.create(topic, {"max.message.bytes": "123456"})
        self.client.produce("trimmed", 0, numbered(TURNS))
        self.records["plain-2"] = []
        self.create("plain-2", {})
        self.values["keyed-2"] = {}
        self.create("keyed-2", COMPACTED)

        self.set_broker_config("log.retention.ms", "98765432100")
        info = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096)
        user = UserScramCredentialUpsertion("ann", info, b"secret")
        self.admin("alter_user_scram_credentials", [user])
        rights = (AclOperation.READ, AclPermissionType.ALLOW)
        for kind, name in ((ResourceType.TOPIC, "plain-"), (ResourceType.GROUP, "unused")):
            acl = AclBinding(kind, name, ResourcePatternType.PREFIXED, "User:ann", "*", *rights)
            self.admin("create_acls", [acl])

        lasting = {"transactional.id": "lasting", "transaction.timeout.ms": 900_000}
        self.producer = Producer(self.settings | lasting)
        self.producer.init_transactions(TIMEOUT_S)
        self.producer.begin_transaction()
        self.pending = []

    def send(self, name):
        self.pending.append(f"{name} in turn {self.turn}".encode())
        self.producer.produce("transacted", self.pending[-1])
        assert self.producer.flush(TIMEOUT_S) == 0

    def end_transaction(self, *, commit):
        if commit:
            self.producer.commit_transaction(TIMEOUT_S)
            self.committed += self.pending
        else:
            self.producer.abort_transaction(TIMEOUT_S)
        self.pending = []
        self.producer.begin_transaction()

    def write(self):
        self.write_records()
        self.write_keyed()

        # One producer lives through it all. It ends what it began under the last broker.
        self.send("carried over")
        self.end_transaction(commit=self.turn not in (3, 4))
        for commit in (False, True):
            self.send("committed" if commit else "aborted")
            self.end_transaction(commit=commit)
        self.send("left open")

        self.start_offset += 1
        self.admin("delete_records", [TopicPartition("trimmed", 0, self.start_offset)])
        starts = self.broker.log_dir / "log-start-offset-checkpoint"
        wait_until(
            lambda: f"trimmed 0 {self.start_offset}\n" in starts.read_text(), "the start is saved"
        )
        self.create(f"deleted-{self.turn}", {})
        self.admin("delete_topics", [f"deleted-{self.turn}"])

    def check(self):
        for topic in (*self.records, *self.values):
            self.cluster.wait_until_in_sync(topic)
        for topic, records in self.records.items():
            assert self.client.consume(topic, len(records)) == as_stored(records), topic
        for topic, values in self.values.items():
            assert dict(self.read(topic)) == values, topic
        for offset, record in list(enumerate(self.records["plain-1"]))[::27]:
            assert record.timestamp_ms is not None
            by_time = OffsetSpec.for_timestamp(record.timestamp_ms)
            found = self.admin("list_offsets", {TopicPartition("plain-1", 0): by_time})
            assert found.offset == offset
        assert self.client.committed("readers", "plain-1", 1) == [self.offset]
        if self.committed:
            self.check_the_modern_scene()

    def check_the_modern_scene(self):
        assert [value for _, value in self.read("transacted")] == self.committed
        first = self.admin("list_offsets", {TopicPartition("trimmed", 0): OffsetSpec.earliest()})
        assert first.offset == self.start_offset

        settings = self.admin("describe_configs", [ConfigResource(ResourceType.TOPIC, "trimmed")])
        assert settings["max.message.bytes"].value == "123456"
        assert settings["retention.ms"].value == "98765432100"

        login = {"sasl.username": "ann", "sasl.password": "secret"}
        way_in = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanisms": "SCRAM-SHA-256"}
        ann = Confluent(self.cluster.bootstrap_for("SASL_PLAINTEXT"), login | way_in)
        assert ann.consume("plain-2", 1) == as_stored(self.records["plain-2"][:1])
        with pytest.raises(ClientError, match="AUTHORIZATION_FAILED"):
            ann.produce("plain-2", 0, numbered(1))


@pytest.mark.timeout(1800)
def test_each_broker_serves_all_that_the_other_left(cluster, pytestconfig):
    binary = pytestconfig.getoption("rookery")
    ours = Rookery(binary) if binary else KAFKA
    story, broker = Story(cluster), cluster.brokers[1]

    for topic, version in PLAIN_TOPICS.items():
        story.create(topic, {"message.format.version": version})
    for topic, version in KEYED_TOPICS.items():
        story.create(topic, {"message.format.version": version, **COMPACTED})
    story.write_records(old=True)
    story.write_keyed()

    story.change_settings(without=OLD_SETTINGS)
    story.hand_over(KAFKA)
    story.set_the_modern_scene()
    story.write()

    logged = story.hand_over(ours)
    assert not binary or not re.search(f"{OUR_COMPLAINTS}|{OUR_LOSS}", logged), logged
    story.write()
    second_disk = broker.log_dir.with_name("second-disk")
    story.change_settings(without=["log.dirs"], log_dirs=f"{broker.log_dir},{second_disk}")
    assert not re.findall(KAFKAS_COMPLAINTS, story.hand_over(KAFKA, kill=True))
    story.write()
    story.begin_slow_move("keyed-1", second_disk)
    logged = story.hand_over(ours, kill=True)
    assert not binary or (OUR_LOSS in logged and any(second_disk.glob("keyed-1-0.*-stray")))
    story.write()
    assert not re.findall(KAFKAS_COMPLAINTS, story.hand_over(KAFKA))
    story.write()
    logged = story.hand_over(ours)
    assert not binary or not re.search(f"{OUR_COMPLAINTS}|{OUR_LOSS}", logged), logged

    assert broker.stop() in (0, 143), broker.last_words()
    for magic in FORMAT_OF.values():
        assert formats_in(Replica(broker, f"plain-{magic}")) == {magic, 2}
        assert formats_in(Replica(broker, f"keyed-{magic}")) == {magic, 2}
    assert formats_in(Replica(broker, "__consumer_offsets")) == {1, 2}
