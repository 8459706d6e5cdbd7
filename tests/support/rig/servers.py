"""The two brokers that a cluster can be made of."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from rig.maven import classpath

KAFKA_VERSION = "3.9.1"
JAVA_LOGGER = "org.slf4j:slf4j-simple:1.7.36"  # Without one, Kafka's code logs nothing.


class Server(Protocol):
    def command(self, properties: Path) -> list[str]:
        """The command that runs one broker in the foreground."""


@dataclass(frozen=True)
class Rookery:
    binary: Path

    def command(self, properties: Path) -> list[str]:
        return [str(self.binary.resolve()), "serve", str(properties)]


@dataclass(frozen=True)
class Kafka:
    """Apache Kafka in ZooKeeper mode. The defaults are those of its own start script."""

    heap: str = "1g"
    jvm_options: tuple[str, ...] = (
        "-XX:+UseG1GC",
        "-XX:MaxGCPauseMillis=20",
        "-XX:InitiatingHeapOccupancyPercent=35",
        "-XX:+ExplicitGCInvokesConcurrent",
        "-XX:MaxInlineLevel=15",
    )

    def command(self, properties: Path) -> list[str]:
        heap = [f"-Xms{self.heap}", f"-Xmx{self.heap}"]
        main = ["-cp", kafka_classpath(), "kafka.Kafka", str(properties)]
        return ["java", *heap, *self.jvm_options, "-XX:-UsePerfData", *main]


def kafka_tools_classpath() -> str:
    """The tools that are packaged apart from the broker, such as ConsumerGroupCommand."""
    return classpath(JAVA_LOGGER, f"org.apache.kafka:kafka-tools:{KAFKA_VERSION}")


def kafka_classpath() -> str:
    """Kafka's broker, its clients, and the tools that come with it, such as DumpLogSegments."""
    return classpath(JAVA_LOGGER, f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}")
