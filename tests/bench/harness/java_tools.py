"""Runs Kafka's own ProducerPerformance and ConsumerPerformance, and checks their counts."""

import re
import subprocess

from harness import machine
from harness.figures import CONSUMER, CONSUMER_CPU, PRODUCER, PRODUCER_CPU, Figure
from harness.generator import Topic
from harness.tool import CheckError
from harness.workloads import GB, MB
from rig import Cluster, kafka_tools_classpath

PARTITIONS = 6
VALUE_BYTES = 1000

_PRODUCER_SETTINGS = ("acks=all", "linger.ms=5", "batch.size=262144")
_TIMEOUT_S = 600


def run_both(topic: Topic, records: int) -> dict[Figure, float]:
    """Fills a new topic, and reads it back as a new group."""
    cluster, value_bytes = topic.cluster, records * VALUE_BYTES
    output, producer_cpu_s = _run(
        cluster,
        "ProducerPerformance",
        *("--topic", topic.name, "--num-records", records, "--record-size", VALUE_BYTES),
        *("--throughput", -1, "--producer-props", f"bootstrap.servers={cluster.bootstrap}"),
        *_PRODUCER_SETTINGS,
    )
    # The tool exits with 0 even if sends fail. Only its last line has percentiles.
    sent = re.search(r"^(\d+) records sent, ([\d.]+) records/sec.* 50th", output, re.MULTILINE)
    if not sent or int(sent[1]) != records or sum(topic.ends()) != records:
        raise CheckError(f"ProducerPerformance did not write just {records} records:\n{output}")

    output, consumer_cpu_s = _run(
        cluster,
        "ConsumerPerformance",
        *("--topic", topic.name, "--group", topic.name, "--messages", records),
        *("--bootstrap-server", cluster.bootstrap, "--timeout", 60_000),
    )
    table = [line.split(", ") for line in output.splitlines() if ", " in line]
    read = dict(zip(table[0], table[-1], strict=False)) if table else {}
    if read.get("data.consumed.in.nMsg") != str(records):
        raise CheckError(f"ConsumerPerformance did not read just {records} records:\n{output}")

    # From the counts of records, because the tools' own megabyte is 2^20 bytes.
    return {
        PRODUCER: float(sent[2]) * VALUE_BYTES / MB,
        PRODUCER_CPU: producer_cpu_s * GB / value_bytes,
        CONSUMER: float(read["fetch.nMsg.sec"]) * VALUE_BYTES / MB,
        CONSUMER_CPU: consumer_cpu_s * GB / value_bytes,
    }


def _run(cluster: Cluster, tool: str, *arguments: str | int) -> tuple[str, float]:
    """What it printed, and the CPU that the brokers used meanwhile."""
    java = ["java", "-Xmx512m", "-XX:-UsePerfData", "-Duser.language=en", "-Duser.country=US"]
    java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", kafka_tools_classpath()]
    command = [*java, f"org.apache.kafka.tools.{tool}", *map(str, arguments)]
    cpu_before_s = machine.total_cpu_seconds(cluster.running)
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, check=False, timeout=_TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        raise CheckError(f"{tool} did not end within {_TIMEOUT_S} s") from None
    cluster.check_alive()
    if done.returncode != 0:
        raise CheckError(f"{tool} exited with status {done.returncode}:\n{done.stderr[-4000:]}")
    return done.stdout, machine.total_cpu_seconds(cluster.running) - cpu_before_s
