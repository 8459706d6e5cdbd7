"""Transactions work from each client, and Kafka's tools understand what they leave."""

import re
import subprocess

import pytest

from cases.test_dump_log import dump
from clients.build import JAVA_CLIENTS, QUIET_JAVA
from clients.confluent import Confluent
from clients.interface import TIMEOUT_S, ClientError, Record
from clients.transactions import ConfluentTransactor, DriverTransactor
from logdir import Replica
from rig import kafka_tools_classpath, wait_until


@pytest.fixture(params=[Confluent.name, *JAVA_CLIENTS, "franz-go"])
def transactor(request, cluster, driver_named):
    if request.param == Confluent.name:
        return ConfluentTransactor(cluster.bootstrap)
    return DriverTransactor(driver_named(request.param))


@pytest.fixture
def librdkafka(cluster):
    return ConfluentTransactor(cluster.bootstrap)


def to_all(name):
    return [(partition, f"{name}-{partition}") for partition in range(3)]


def test_only_what_commits_is_read(transactor, new_topic):
    topic = new_topic(3)
    producer = transactor.init(topic)
    for number, outcome in enumerate(["abort", "commit", "abort", "abort", "commit"]):
        transactor.send(producer, topic, to_all(f"{outcome}{number}a"))
        transactor.send(producer, topic, to_all(f"{outcome}{number}b"))
        transactor.end(producer, outcome)

    expected = [v for name in ("1a", "1b", "4a", "4b") for _, v in to_all(f"commit{name}")]
    assert sorted(transactor.read_committed(topic, len(expected))) == expected


def test_a_successor_fences_the_producer_and_aborts_its_transaction(transactor, new_topic):
    topic = new_topic()
    zombie = transactor.init(topic)
    transactor.send(zombie, topic, [(0, "zombie")])
    successor = transactor.init(topic)

    with pytest.raises(ClientError, match=r"(?i)fenced"):
        transactor.end(zombie, "commit")
    transactor.send(successor, topic, [(0, "successor")])
    transactor.end(successor, "commit")
    assert transactor.read_committed(topic, 1) == ["successor"]


def test_offsets_move_only_with_a_commit(transactor, cluster, librdkafka, new_topic):
    source, sink = new_topic(), new_topic()
    values = [f"value{n}" for n in range(6)]
    filler = librdkafka.init(source)
    librdkafka.send(filler, source, [(0, each) for each in values])
    librdkafka.end(filler, "commit")

    for outcome, offset in [("commit", 2), ("abort", 2), ("commit", 4)]:
        transactor.copy(sink, sink, (source, sink), 2, outcome)
        assert Confluent(cluster.bootstrap).committed(sink, source, 1) == [offset]
    assert transactor.read_committed(sink, 4) == values[:4]


def test_dump_log_segments_decodes_markers_and_internal_topics(cluster, librdkafka, new_topic):
    source, sink = new_topic(), new_topic(settings={"segment.bytes": "1024"})
    Confluent(cluster.bootstrap).produce(source, 0, [Record(None, b"value")])
    librdkafka.copy(sink, sink, (source, sink), 1, "abort")
    librdkafka.copy(sink, sink, (source, sink), 1, "commit")
    producer = librdkafka.init(sink)
    librdkafka.send(producer, sink, [(0, "open at the roll")])
    librdkafka.send(producer, sink, [(0, "x" * 900)])
    broker = cluster.brokers[1]
    first = Replica(broker, sink).segments()[0]
    snapshot = first.with_name(f"{5:020}.snapshot")
    wait_until(lambda: snapshot.exists() and snapshot.stat().st_size, "the roll is flushed")
    librdkafka.end(producer, "commit")

    text, complaints = dump([first, first.with_suffix(".txnindex"), snapshot], "--print-data-log")
    assert complaints == []
    assert re.findall(r"endTxnMarker: (\w+) coordinatorEpoch: \d+", text) == ["ABORT", "COMMIT"]
    assert re.search(r"producerId: \d+ firstOffset: 0 lastOffset: 1 lastStableOffset: 2", text)
    assert "currentTxnFirstOffset: OptionalLong[4]" in text

    def decoded(topic, decoder):
        logs = broker.log_dir.glob(f"{topic}-*/*.log")
        text, complaints = dump([log for log in logs if sink.encode() in log.read_bytes()], decoder)
        assert complaints == []
        return text

    text = decoded("__transaction_state", "--transaction-log-decoder")
    states = set(re.findall(rf"transactionalId={sink} .*state=(\w+)", text))
    assert states >= {"Empty", "Ongoing", "PrepareAbort", "CompleteAbort", "CompleteCommit"}
    text = decoded("__consumer_offsets", "--offsets-decoder")
    assert re.search(rf'isTransactional: true.*\n.*"group":"{sink}".*"offset":1\b', text)
    assert {"ABORT", "COMMIT"} <= set(re.findall(r"endTxnMarker: (\w+)", text))


def test_transactions_command(cluster, librdkafka, new_topic):
    def rows(*arguments):
        tool = ["-cp", kafka_tools_classpath(), "org.apache.kafka.tools.TransactionsCommand"]
        command = [*QUIET_JAVA, *tool, "--bootstrap-server", cluster.bootstrap, *arguments]
        run = subprocess.run(command, capture_output=True, text=True, timeout=2 * TIMEOUT_S)
        assert run.returncode == 0, run.stderr
        lines = [line.split() for line in run.stdout.splitlines()]
        return [dict(zip(lines[0], line, strict=True)) for line in lines[1:]]

    topic = new_topic()
    partition = ["--topic", topic, "--partition", "0"]
    librdkafka.send(librdkafka.init(topic), topic, [(0, "stuck")])

    (listed,) = [row for row in rows("list") if row["TransactionalId"] == topic]
    assert listed["TransactionState"] == "Ongoing"
    (described,) = rows("describe", "--transactional-id", topic)
    assert described["TopicPartitions"] == f"{topic}-0"
    (producer,) = rows("describe-producers", *partition)
    assert producer["ProducerId"] == listed["ProducerId"]
    assert producer["CurrentTransactionStartOffset"] == "0"
    assert rows("find-hanging", "--max-transaction-timeout", "0", *partition) == []

    rows("abort", *partition, "--start-offset", "0")
    Confluent(cluster.bootstrap).produce(topic, 0, [Record(None, b"after")])
    assert librdkafka.read_committed(topic, 1) == ["after"]
