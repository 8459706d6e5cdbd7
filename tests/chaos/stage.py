"""The cluster as faults see it: who has which role, and who is being kept down."""

import signal
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random

from chaos.history import Fault, Recorder
from chaos.workload import TOPIC
from rig import Broker, HostedCluster, RigError
from rig.process import Daemon

_GLANCE_TIMEOUT_S = 0.3


class Stage:
    def __init__(self, cluster: HostedCluster, recorder: Recorder) -> None:
        self.cluster = cluster
        self.network = cluster.network
        self.brokers = list(cluster.brokers.values())
        # The broker that has lost data since all replicas were last in sync. Two copies of each
        # acknowledged record are promised, so there must be no second.
        self.damaged: Broker | None = None
        self._recorder = recorder
        self._holds: Counter[Daemon] = Counter()
        self._stopping: set[Daemon] = set()
        self._view = cluster.metadata()

    def announce(self, what: str) -> None:
        self._recorder.record(Fault(what))
        say(what)

    def controller(self) -> Broker:
        self._glance()
        return self.cluster.brokers.get(self._view.controller, self.brokers[0])

    def leader_and_followers(self, random: Random) -> tuple[Broker, list[Broker]]:
        """Of some partition. If it has no leader, its first replica stands in."""
        self._glance()
        partitions = self._view.topics[TOPIC]
        partition = partitions[random.randrange(len(partitions))]
        leader = partition.leader if partition.leader >= 0 else partition.replicas[0]
        brokers = self.cluster.brokers
        return brokers[leader], [brokers[n] for n in partition.replicas if n != leader]

    def victim(self, random: Random) -> Broker:
        """Any broker, with the controller the likeliest."""
        return self.controller() if random.random() < 0.25 else random.choice(self.brokers)

    @contextmanager
    def held(self, daemons: Sequence[Daemon]) -> Iterator[None]:
        """Starts again whichever are down at the end, unless another fault still holds them."""
        self._holds.update(daemons)
        yield
        self._holds.subtract(daemons)
        for daemon in daemons:
            if self._holds[daemon] == 0 and not daemon.started:
                daemon.launch()

    def kill(self, daemons: Sequence[Daemon]) -> None:
        self.check_alive()  # Or the kill could hide a crash.
        for daemon in daemons:
            daemon.send_signal(signal.SIGKILL)
        for daemon in daemons:
            daemon.kill()
            self._stopping.discard(daemon)

    def terminate(self, daemon: Daemon) -> None:
        if daemon.started:
            daemon.send_signal(signal.SIGTERM)
            self._stopping.add(daemon)

    def check_alive(self) -> None:
        """Raises if a process ended unasked, or badly."""
        for daemon in (*self.cluster.ensemble, *self.brokers):
            if daemon not in self._stopping:
                daemon.check_alive()
            elif (status := daemon.reap()) is not None:
                self._stopping.remove(daemon)
                # The signal itself ends a process that is too young to have a handler.
                if status not in (0, -signal.SIGTERM):
                    raise RigError(f"{daemon.name} stopped with {status}:\n{daemon.last_words()}")

    def _glance(self) -> None:
        """Takes the first view to be had. A stale one only aims a fault elsewhere."""
        for broker in self.cluster.running:
            if self._holds[broker] == 0:
                view = broker.metadata(_GLANCE_TIMEOUT_S)
                if view is not None and view.topics.get(TOPIC):
                    self._view = view
                    return


def say(text: str) -> None:
    print(f"{time.strftime('%H:%M:%S', time.gmtime())} {text}", flush=True)
