"""One cluster taken through the steps of a scenario, and the figures that come of them."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import machine
from harness.table import rounded
from harness.tool import Tool
from rig import Broker, Cluster, Rookery

STEP_TIMEOUT_S = 300


@dataclass(frozen=True)
class Confined:
    """Rookery with a hard limit on descriptors, since it raises a soft one."""

    binary: Path
    descriptors: int

    def command(self, properties: Path) -> list[str]:
        limit = f"--nofile={self.descriptors}:{self.descriptors}"
        return ["prlimit", limit, *Rookery(self.binary).command(properties)]


class Trial:
    def __init__(
        self, title: str, cluster: Cluster, build: Path, figures: dict[str, float]
    ) -> None:
        self.cluster = cluster
        self.tool = Tool(build, [broker.port for broker in cluster.running], cluster.check_alive)
        self._title = title
        self._figures = figures
        self.say(f"the brokers' process ids are {','.join(str(b.pid) for b in cluster.running)}")

    def say(self, news: str) -> None:
        print(f"{self._title}: {news}", file=sys.stderr)

    def note(self, label: str, value: float) -> None:
        self._figures[label] = value
        self.say(f"{label}: {rounded(value)}")

    def note_memory(self, label: str, line: str, *brokers: Broker) -> None:
        """That line of the status of the broker that has the most."""
        self.cluster.check_alive()
        self.note(label, max(machine.memory_bytes(b.pid, line) for b in brokers) / 1e6)

    @contextmanager
    def timed(self, what: str) -> Iterator[None]:
        """Notes how long the block takes, and the CPU used by the brokers alive at its end."""
        cpu_before_s = {b.pid: machine.cpu_seconds(b.pid) for b in self.cluster.running}
        started_at = time.monotonic()
        yield
        self.note(f"{what} (s)", time.monotonic() - started_at)
        self.cluster.check_alive()
        used_s = (
            machine.cpu_seconds(b.pid) - cpu_before_s.get(b.pid, 0) for b in self.cluster.running
        )
        self.note(f"{what}, brokers' CPU (s)", sum(used_s))
