"""One run, from the first write through the bouts of faults to the last look at the logs."""

import faulthandler
import heapq
import time
from collections.abc import Callable, Sequence
from random import Random

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from chaos import survey
from chaos.copying import COPIERS, COPIES, Auditor, Copier
from chaos.faults import KINDS, SESSION_TIMEOUT_S, Steps
from chaos.history import Recorder, Replica, now
from chaos.stage import Stage, say
from chaos.workload import GROUPS, PARTITIONS, TOPIC, Client, Shared, Workload
from rig import HostedCluster, RigError, Settings

BROKERS = 5
SETTINGS: Settings = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "auto.create.topics.enable": False,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 3,
    "group.initial.rebalance.delay.ms": 0,
    # A broker may be started while it is cut off from ZooKeeper, and must not give up then.
    "zookeeper.connection.timeout.ms": 600_000,
    # Shorter than the defaults, so that more happens in a minute.
    "zookeeper.session.timeout.ms": SESSION_TIMEOUT_S * 1000,
    "replica.lag.time.max.ms": 3000,
    "replica.high.watermark.checkpoint.interval.ms": 1000,
    "leader.imbalance.check.interval.seconds": 5,
    "log.segment.bytes": 100_000,
}

_HEAL_TIMEOUT_S = 120
_WATCH_INTERVAL_S = 0.2
_FROZEN_TIMEOUT_S = 180


class Director:
    def __init__(self, cluster: HostedCluster, recorder: Recorder, seed: int) -> None:
        self._cluster = cluster
        self._recorder = recorder
        self._random = Random(seed)
        shared = Shared(cluster.bootstrap, recorder)
        self._auditor = Auditor(shared, self._random)
        self._copiers = [Copier(n + 1, shared, self._random) for n in range(COPIERS)]
        self._workload = Workload(shared, self._random, [*self._copiers, self._auditor])
        self._create_topics()
        self._stage = Stage(cluster, recorder)

    def run(self, duration_s: float, kinds: Sequence[str]) -> None:
        for client in self._workload.clients:
            client.start()
        self._heal()
        end_at = now() + duration_s
        while now() < end_at:
            # The second bout strikes a cluster that is still recovering from the first.
            for _ in range(self._random.randint(1, 2)):
                self._bout(kinds)
            self._heal()
        self._finish()
        faulthandler.cancel_dump_traceback_later()

    def _create_topics(self) -> None:
        admin = AdminClient(self._workload.shared.settings("admin"))
        for topic in (TOPIC, COPIES):
            admin.create_topics([NewTopic(topic, PARTITIONS, 3)])[topic].result()
            self._cluster.wait_until_in_sync(topic)

    def _bout(self, kinds: Sequence[str]) -> None:
        """A few faults that overlap, some of them beginning almost together."""
        weights = [KINDS[name].weight for name in kinds]
        due: list[tuple[float, int, Steps]] = []
        start_at = now()
        for n, name in enumerate(
            self._random.choices(kinds, weights, k=self._random.randint(1, 4))
        ):
            start_at += self._random.uniform(0, self._random.choice([0.2, SESSION_TIMEOUT_S]))
            due.append((start_at, n, self._steps(name, Random(self._random.random()))))

        while due:
            at, n, steps = heapq.heappop(due)
            while (left_s := at - now()) > 0:
                time.sleep(min(left_s, _WATCH_INTERVAL_S))
                self._watch()
            if (wait_s := next(steps, None)) is not None:
                heapq.heappush(due, (now() + wait_s, n, steps))

    def _steps(self, kind: str, random: Random) -> Steps:
        """Puts off the choice of a victim until the fault is due.

        Each fault has its own `random`, so that what it finds cannot change the faults after it.
        """
        yield from KINDS[kind].steps(self._stage, random)

    def _heal(self) -> None:
        began_at = now()
        self._await("the cluster did not heal", lambda: survey.ailments(self._cluster))
        # The views could all be stale. Writes that succeed under a full ISR cannot be.
        whole_at = now()
        self._await(
            "the clients did not recover",
            lambda: self._workload.stuck_since(whole_at) or survey.ailments(self._cluster),
        )
        self._stage.damaged = None
        say(f"whole after {whole_at - began_at:.1f} s, all served after {now() - began_at:.1f} s")

    def _finish(self) -> None:
        shared = self._workload.shared
        self._stop(self._workload.writers)
        ends, keys = {}, set()
        for record in survey.read_logs(shared):
            self._recorder.record(record)
            ends[record.partition] = record.offset + 1
            keys.add(record.key)
        self._await(
            "the groups did not read to the end",
            lambda: [
                f"{group} has not committed the end of {TOPIC}-{n}"
                for group in GROUPS
                for n in range(PARTITIONS)
                if shared.committed.get((group, n), 0) < ends.get(f"{TOPIC}-{n}", 0)
            ],
        )
        self._stop(self._workload.members)
        self._finish_copying(keys)
        self._record_replicas()

        self._watch()
        for broker in self._cluster.running:
            if (status := broker.stop()) != 0:
                raise RigError(f"{broker.name} stopped with {status}:\n{broker.last_words()}")

    def _finish_copying(self, keys: set[str]) -> None:
        self._await("not all was copied", lambda: sorted(keys - self._auditor.keys)[:10])
        self._stop([*self._copiers, self._auditor])
        for copy in survey.read_copies(self._workload.shared):
            self._recorder.record(copy)

    def _record_replicas(self) -> None:
        """Gives followers time to fetch the last writes. The checker judges the outcome."""
        replicas: list[Replica] = []

        def uneven() -> list[str]:
            replicas[:] = survey.read_replicas(self._cluster)
            sizes = {each.partition: each.size for each in replicas}
            return [each.partition for each in replicas if each.size != sizes[each.partition]]

        try:
            self._await("replicas did not reach the same size", uneven)
        finally:
            for replica in replicas:
                self._recorder.record(replica)

    def _stop(self, clients: list[Client]) -> None:
        for client in clients:
            client.stopping.set()
        self._await("clients did not finish", lambda: [c.name for c in clients if c.is_alive()])

    def _await(self, failure: str, obstacles: Callable[[], list[str]]) -> None:
        give_up_at = now() + _HEAL_TIMEOUT_S
        while remaining := obstacles():
            self._watch()
            if now() > give_up_at:
                raise RigError("\n  ".join([f"{failure} in {_HEAL_TIMEOUT_S} s:", *remaining]))
            time.sleep(_WATCH_INTERVAL_S)

    def _watch(self) -> None:
        # A client library that blocks while it holds Python's lock stops every thread, this one
        # too. This timer needs no lock: it prints where each thread is, and exits with 1.
        faulthandler.dump_traceback_later(_FROZEN_TIMEOUT_S, exit=True)
        self._stage.check_alive()
        for client in self._workload.clients:
            if client.failure is not None:
                raise RigError(f"{client.name} failed: {client.failure}")
