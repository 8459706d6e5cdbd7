"""Apache Kafka 4, with one KRaft controller of its own standing where ZooKeeper would."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rig.cluster import Broker, Cluster
from rig.maven import classpath
from rig.network import LOOPBACK
from rig.process import HOST, Daemon, RigError
from rig.properties import Settings, write_properties
from rig.servers import JAVA_LOGGER, Kafka

KRAFT_VERSION = "4.4.0"

_CLUSTER_ID = "cm9va2VyeS1yaWctdGVzdA"  # Any 16 bytes, in base64.
_CONTROLLER_ID = 1000
# The controller is never measured, so its compiler should leave the cores to the brokers.
_LIGHT_JVM = ("-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")


def kraft_classpath() -> str:
    return classpath(JAVA_LOGGER, f"org.apache.kafka:kafka_2.13:{KRAFT_VERSION}")


@dataclass(frozen=True)
class KraftBroker(Kafka):
    def command(self, properties: Path) -> list[str]:
        heap = [f"-Xms{self.heap}", f"-Xmx{self.heap}"]
        return _java(*heap, *self.jvm_options, "-XX:-UsePerfData", "kafka.Kafka", str(properties))


class KraftCluster(Cluster):
    """It has `controller` and no `zookeeper`. Metadata names any live broker as the controller."""

    controller: Daemon

    def __init__(
        self,
        size: int = 3,
        settings: Settings | None = None,
        directory: Path | None = None,
        secure_protocols: Sequence[str] = (),
    ) -> None:
        super().__init__(KraftBroker(), size, settings, directory, secure_protocols)

    def check_alive(self) -> None:
        for daemon in (self.controller, *self.running):
            daemon.check_alive()

    def _come_up(self) -> None:
        home = self._make_home()
        address = f"{HOST}:{self._reserve_port()}"
        protocols = [f"{each}:{each}" for each in ("PLAINTEXT", *self._secure_protocols)]
        shared: Settings = {
            "controller.quorum.voters": f"{_CONTROLLER_ID}@{address}",
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": ",".join(["CONTROLLER:PLAINTEXT", *protocols]),
            **self._settings,
        }

        own = home / "controller"
        own.mkdir()
        properties = own / "server.properties"
        role: Settings = {
            "process.roles": "controller",
            "node.id": _CONTROLLER_ID,
            "listeners": f"CONTROLLER://{address}",
            "log.dirs": own / "data",
        }
        write_properties(properties, {**shared, **role})
        command = _java(*_LIGHT_JVM, "kafka.Kafka", str(properties))
        self.controller = Daemon("the KRaft controller", command, own / "output.log")
        self._cleanup.callback(self.controller.kill)

        for n in range(1, self._size + 1):
            settings = {**shared, "process.roles": "broker", "node.id": n}
            port = self._reserve_port()
            secure = {protocol: self._reserve_port() for protocol in self._secure_protocols}
            broker = Broker(self._server, n, home / f"broker-{n}", port, settings, LOOPBACK, secure)
            self._cleanup.callback(broker.kill)
            self.brokers[n] = broker

        for each in home.glob("*/server.properties"):
            _format_storage(each)
        self.controller.launch()
        self.start(*self.brokers)


def _java(*words: str) -> list[str]:
    return ["java", "-cp", kraft_classpath(), *words]


def _format_storage(properties: Path) -> None:
    arguments = ["format", "--cluster-id", _CLUSTER_ID, "--config", str(properties)]
    command = _java(*_LIGHT_JVM, "kafka.tools.StorageTool", *arguments)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RigError(f"could not format the storage of {properties}:\n{done.stdout}{done.stderr}")
