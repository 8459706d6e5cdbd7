"""The faults. A trial is one round of one, on a new topic, and leaves the cluster whole again."""

import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import Enum, auto
from typing import NamedTuple

from failover.clients import Member, Writer, count_lost, create_topic
from rig import Broker, HostedCluster, RigError, Settings, damage, wait_until, wire

TICK_MS = 2000

GAP = "longest gap (s)"
NEW_LEADER = "new leader (s)"
REGISTERED = "registered (s)"
IN_SYNC = "back in the ISR (s)"
FAILED = "failed writes"
REBALANCES = "rebalances"
LOST = "acknowledged records lost"
ACKED = "acknowledged records"

_OUTAGE_S = 60
_AFTERMATH_S = 25  # Longer than either system's session, which could expire only now.
# By default librdkafka waits a minute for a silent broker, which would hide all else.
_WATCHFUL: Settings = {
    "socket.timeout.ms": 2000,
    "socket.connection.setup.timeout.ms": 2000,
    "reconnect.backoff.max.ms": 100,
    "topic.metadata.refresh.interval.ms": 100,
    "metadata.max.age.ms": 900_000,
}
_IMPATIENT: Settings = {"message.timeout.ms": 5000}
_UNBATCHED: Settings = {"batch.num.messages": 1}  # So that a tear takes as much from each system.
_TORN_BATCHES = 20
_PATIENCE_S = 180

Sample = dict[str, float]


def _kill_leader(cluster: HostedCluster, topic: str) -> Sample:
    return _kill(cluster, topic, _not_the_controller(cluster))


def _kill_controller(cluster: HostedCluster, topic: str) -> Sample:
    return _kill(cluster, topic, cluster.brokers[cluster.metadata().controller])


def _kill(cluster: HostedCluster, topic: str, leader: Broker) -> Sample:
    with _steady_writes(cluster, topic, leader) as writer:
        leader.kill()
        writer.wait_until_caught_up()
        sample = {GAP: writer.longest_gap_s()}
    cluster.wait_until_settled()
    cluster.start(leader.id)
    _expect_no_loss(cluster, topic, writer)
    return sample


def _hang(cluster: HostedCluster, topic: str) -> Sample:
    leader = _not_the_controller(cluster)
    return _silence(cluster, topic, leader, leader.frozen())


def _cut_off(cluster: HostedCluster, topic: str) -> Sample:
    leader = _not_the_controller(cluster)
    cut = cluster.network.cut(leader.host, cluster.hosts_but(leader))
    return _silence(cluster, topic, leader, cut)


def _silence(
    cluster: HostedCluster, topic: str, leader: Broker, fault: AbstractContextManager[None]
) -> Sample:
    witness = next(each for each in cluster.running if each is not leader)

    def has_new_leader() -> bool:
        partition = _partition(witness.metadata(), topic)
        return partition is not None and partition.leader not in (leader.id, -1)

    with _steady_writes(cluster, topic, leader, _WATCHFUL) as writer, fault:
        began_at = time.monotonic()
        wait_until(has_new_leader, "another broker leads", _PATIENCE_S)
        sample = {NEW_LEADER: time.monotonic() - began_at}
        writer.wait_until_caught_up()
        sample[GAP] = writer.longest_gap_s()
    _expect_no_loss(cluster, topic, writer)
    return sample


def _zookeeper_down(cluster: HostedCluster, topic: str) -> Sample:
    leader = _not_the_controller(cluster)
    with (
        _steady_writes(cluster, topic, leader, _IMPATIENT) as writer,
        Member(cluster, topic) as member,
    ):
        member.wait_until_reading()
        writer.wait_until_warm()  # Again, since the group's start is no part of the outage.
        assignments, failed = member.assignments, writer.failed

        cluster.zookeeper.kill()
        time.sleep(_OUTAGE_S)
        cluster.zookeeper.launch()
        cluster.wait_for_zookeeper()
        time.sleep(_AFTERMATH_S)

        writer.wait_until_caught_up()
        member.wait_until_reading()
        sample = {
            FAILED: writer.failed - failed,
            REBALANCES: member.assignments - assignments,
            GAP: writer.longest_gap_s(),
        }
    _expect_no_loss(cluster, topic, writer)
    return sample


def _restart(cluster: HostedCluster, topic: str) -> Sample:
    leader = _not_the_controller(cluster)

    # By its own view: the others' may still be of its last life.
    def in_sync() -> bool:
        partition = _partition(leader.metadata(), topic)
        return partition is not None and partition.leader >= 0 and leader.id in partition.isr

    with _steady_writes(cluster, topic, leader) as writer:
        began_at = time.monotonic()
        leader.kill()
        _supervise(leader)
        sample = {REGISTERED: time.monotonic() - began_at}
        wait_until(in_sync, f"{leader.name} is back in the ISR", _PATIENCE_S)
        sample[IN_SYNC] = time.monotonic() - began_at
        writer.wait_until_caught_up()
        sample[GAP] = writer.longest_gap_s()
    _expect_no_loss(cluster, topic, writer)
    return sample


def _torn_tail(cluster: HostedCluster, topic: str) -> Sample:
    return _kill_all(cluster, topic, lambda b: damage.tear_tails(b.log_dir, _TORN_BATCHES))


def _empty_disk(cluster: HostedCluster, topic: str) -> Sample:
    return _kill_all(cluster, topic, lambda b: damage.empty_disk(b.log_dir))


def _kill_all(cluster: HostedCluster, topic: str, harm: Callable[[Broker], None]) -> Sample:
    leader = _not_the_controller(cluster)
    with _steady_writes(cluster, topic, leader, _UNBATCHED) as writer:
        for broker in cluster.running:
            broker.send_signal(signal.SIGKILL)
    for broker in cluster.running:
        broker.kill()
    harm(leader)

    # The damaged one first: the worst order, since it then has no better replica beside it.
    for broker in sorted(cluster.brokers.values(), key=lambda each: each is not leader):
        _supervise(broker)
    # A reader that finds newer records has been past the place of all the older ones.
    with Writer(cluster, topic) as later:
        later.wait_until_warm()
    _expect_no_loss(cluster, topic, later)
    return {LOST: count_lost(cluster, topic, writer.acked), ACKED: len(writer.acked)}


@contextmanager
def _steady_writes(
    cluster: HostedCluster, topic: str, leader: Broker, extra: Settings | None = None
) -> Iterator[Writer]:
    create_topic(cluster, topic, leader.id)
    with Writer(cluster, topic, extra) as writer:
        # Sessions expire on a tick, so rounds must not all strike at the same point of one.
        time.sleep(random.uniform(0, TICK_MS / 1000))
        writer.wait_until_warm()
        yield writer


def _supervise(broker: Broker) -> None:
    """Starts a broker, again at once whenever it exits, until the controller has taken it in.

    Kafka exits if the session of its last life has yet to expire.
    """

    def registered() -> bool:
        broker.reap()
        if not broker.started:
            broker.launch()
        try:
            return broker.id in wire.metadata(broker.port, 1, broker.host.ip).brokers
        except OSError:
            return False

    wait_until(registered, f"{broker.name} has registered", _PATIENCE_S)


def _expect_no_loss(cluster: HostedCluster, topic: str, writer: Writer) -> None:
    cluster.wait_until_settled()
    cluster.wait_until_in_sync(topic)
    if lost := count_lost(cluster, topic, writer.acked):
        raise RigError(f"{lost} acknowledged records of {topic} are lost")


def _not_the_controller(cluster: HostedCluster) -> Broker:
    controller = cluster.metadata().controller
    return random.choice([each for each in cluster.running if each.id != controller])


def _partition(view: wire.Metadata | None, topic: str) -> wire.Partition | None:
    return None if view is None else view.topics.get(topic, {}).get(0)


class Company(Enum):
    """Whether other clusters may run meanwhile: only if they cannot much change the figures."""

    NEVER = auto()
    KAFKA_ONLY = auto()  # Kafka waits for a session to expire, and Rookery does not.
    ALWAYS = auto()


class Fault(NamedTuple):
    title: str
    trial: Callable[[HostedCluster, str], Sample]
    company: Company
    repeated: bool = True


FAULTS = {
    "kill-leader": Fault("`kill -9` of a leader", _kill_leader, Company.KAFKA_ONLY),
    "kill-controller": Fault(
        "`kill -9` of a leader that is the controller", _kill_controller, Company.KAFKA_ONLY
    ),
    "hang": Fault("A leader hangs", _hang, Company.ALWAYS),
    "cut-off": Fault("A leader is cut off", _cut_off, Company.ALWAYS),
    "zookeeper-down": Fault(
        "ZooKeeper is down for a minute", _zookeeper_down, Company.ALWAYS, repeated=False
    ),
    "restart": Fault("A killed leader is restarted at once", _restart, Company.NEVER),
    "torn-tail": Fault(
        "All are killed; the leader has a torn tail", _torn_tail, Company.ALWAYS, repeated=False
    ),
    "empty-disk": Fault(
        "All are killed; the leader has an empty disk", _empty_disk, Company.ALWAYS, repeated=False
    ),
}
