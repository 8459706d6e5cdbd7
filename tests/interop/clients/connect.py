"""Kafka Connect's workers, and MirrorMaker 2, which is built on them."""

import json
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from clients.build import QUIET_JAVA
from clients.interface import TIMEOUT_S
from rig import JAVA_LOGGER, KAFKA_VERSION, Settings, classpath
from rig.process import HOST, Daemon
from rig.properties import write_properties

PATIENCE_S = 300  # A JVM must start, or a dead worker's session end, on a small, busy machine.

_NO_CLASS_SCAN = {"plugin.discovery": "service_load"}
_TEXT = "org.apache.kafka.connect.storage.StringConverter"


def _command(main: str, properties: Path, settings: Settings) -> list[str]:
    write_properties(properties, settings)
    parts = (f"org.apache.kafka:connect-{part}:{KAFKA_VERSION}" for part in ("mirror", "file"))
    jars = classpath(JAVA_LOGGER, *parts)
    return [*QUIET_JAVA, "-cp", jars, f"org.apache.kafka.connect.{main}", str(properties)]


class Worker(Daemon):
    """One of a distributed group. It moves text, and takes over from a dead worker quickly."""

    def __init__(self, bootstrap: str, group: str, port: int, home: Path) -> None:
        self.id = f"{HOST}:{port}"
        settings: Settings = {
            **_NO_CLASS_SCAN,
            "bootstrap.servers": bootstrap,
            "group.id": group,
            "listeners": f"http://{self.id}",
            "key.converter": _TEXT,
            "value.converter": _TEXT,
            "config.storage.topic": f"{group}-configs",
            "offset.storage.topic": f"{group}-offsets",
            "status.storage.topic": f"{group}-status",
            "offset.flush.interval.ms": 500,
            "scheduled.rebalance.max.delay.ms": 0,
            "consumer.session.timeout.ms": 10_000,
        }
        command = _command("cli.ConnectDistributed", home / f"{port}.properties", settings)
        super().__init__(f"worker {self.id}", command, home / f"{port}.log")

    def is_ready(self) -> bool:
        """Whether it has joined its group, and serves."""
        return self.ask("/health") is not None

    def ask(self, path: str, body: object = None) -> Any:
        """A GET, or a PUT of `body`. None while the worker starts, rebalances or lacks that."""
        self.check_alive()
        request = Request(f"http://{self.id}{path}", headers={"Content-Type": "application/json"})
        if body is not None:
            request.method, request.data = "PUT", json.dumps(body).encode()
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=TIMEOUT_S) as response:
                return json.load(response)
        except OSError:
            return None


def mirror_maker(source: str, target: str, home: Path) -> Daemon:
    """Copies topic T of a lone broker to `old.T` of three, with settings and groups' offsets."""
    chores = [
        "refresh.topics",
        "refresh.groups",
        "sync.topic.configs",
        "emit.checkpoints",
        "sync.group.offsets",
    ]
    settings: Settings = {
        **_NO_CLASS_SCAN,
        **{f"new.{key}": value for key, value in _NO_CLASS_SCAN.items()},
        "clusters": "old,new",
        "old.bootstrap.servers": source,
        "new.bootstrap.servers": target,
        "old->new.enabled": True,
        "emit.heartbeats.enabled": False,  # They would take a second worker, for the way back.
        "replication.factor": 3,
        "offset-syncs.topic.replication.factor": 1,
        "sync.group.offsets.enabled": True,
        "offset.lag.max": 0,  # Otherwise a group's offsets are translated to the nearest hundred.
        "new.offset.flush.interval.ms": 500,
        **{f"{chore}.interval.seconds": 2 for chore in chores},
    }
    command = _command("mirror.MirrorMaker", home / "mm2.properties", settings)
    return Daemon("MirrorMaker", command, home / "mm2.log")
