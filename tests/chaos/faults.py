"""The kinds of fault. Each is a generator that yields the seconds to wait, and undoes itself."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from random import Random
from typing import NamedTuple

from chaos.history import now
from chaos.stage import Stage
from rig import Broker, RigError, damage
from rig.process import Daemon

SESSION_TIMEOUT_S = 4

_STOP_TIMEOUT_S = 120
_DAMAGES: dict[str, Callable[[Path, Random], None]] = {
    "torn tails": lambda log_dir, random: damage.tear_tails(log_dir, random.randint(1, 20)),
    "a power cut": damage.lose_power,
    "an emptied disk": lambda log_dir, _: damage.empty_disk(log_dir),
}

Steps = Iterator[float]


def _kill_one(stage: Stage, random: Random) -> Steps:
    return _crash(stage, random, [random.choice(stage.brokers)])


def _kill_controller(stage: Stage, random: Random) -> Steps:
    return _crash(stage, random, [stage.controller()], "the controller, ")


def _kill_several(stage: Stage, random: Random) -> Steps:
    return _crash(stage, random, random.sample(stage.brokers, random.randint(2, 4)))


def _kill_all(stage: Stage, random: Random) -> Steps:
    return _crash(stage, random, stage.brokers)


def _crash(stage: Stage, random: Random, brokers: list[Broker], role: str = "") -> Steps:
    down_s = _downtime(random)
    stagger_s = random.choice([0, random.uniform(0, 2)])
    harm = random.choice(list(_DAMAGES)) if random.random() < 0.5 else None
    order = random.sample(brokers, len(brokers))

    with ExitStack() as stack:
        holds = [stack.enter_context(ExitStack()) for _ in order]
        for hold, broker in zip(holds, order, strict=True):
            hold.enter_context(stage.held([broker]))
        stage.kill(brokers)
        what = f"kill -9 {role}{_names(order)} for {down_s:.1f} s"
        unlucky = stage.damaged or random.choice(brokers)
        if harm is not None and unlucky in brokers:
            stage.damaged = unlucky
            _DAMAGES[harm](unlucky.log_dir, random)
            what += f", {unlucky.name} with {harm}"
        stage.announce(what)

        yield down_s
        for hold in holds:
            hold.close()
            yield stagger_s


def _terminate(stage: Stage, random: Random) -> Steps:
    broker, down_s = stage.victim(random), _downtime(random)
    stage.announce(f"SIGTERM {broker.name}, then down for {down_s:.1f} s")
    with stage.held([broker]):
        stage.terminate(broker)
        give_up_at = now() + _STOP_TIMEOUT_S
        while broker.started:
            if now() > give_up_at:
                raise RigError(f"{broker.name} ignored SIGTERM:\n{broker.last_words()}")
            yield 0.05
        yield down_s


def _pause(stage: Stage, random: Random) -> Steps:
    return _freeze(stage, random, [stage.victim(random)])


def _freeze(stage: Stage, random: Random, daemons: Sequence[Daemon]) -> Steps:
    length_s = _length(random)
    stage.announce(f"pause {_names(daemons)} for {length_s:.1f} s")
    for daemon in daemons:
        daemon.send_signal(signal.SIGSTOP)
    yield length_s
    for daemon in daemons:
        daemon.send_signal(signal.SIGCONT)


def _cut_leader(stage: Stage, random: Random) -> Steps:
    leader, followers = stage.leader_and_followers(random)
    followers = random.sample(followers, random.choice([1, 2, 2]))
    cut = stage.network.cut(leader.host, [each.host for each in followers])
    return _during(stage, random, cut, f"cut {leader.name}, a leader, from {_names(followers)}")


def _cut_from_zookeeper(stage: Stage, random: Random) -> Steps:
    broker = stage.victim(random)
    cut = stage.network.cut(broker.host, [each.host for each in stage.cluster.ensemble])
    return _during(stage, random, cut, f"cut {broker.name} from ZooKeeper")


def _cut_controller(stage: Stage, random: Random) -> Steps:
    broker = stage.controller()
    hosts, whom = stage.cluster.hosts_but(broker), "everyone"
    if random.random() < 0.5:
        hosts.remove(stage.network.clients)
        whom = "all but the clients"
    cut = stage.network.cut(broker.host, hosts)
    return _during(stage, random, cut, f"cut the controller, {broker.name}, from {whom}")


def _cut_one_way(stage: Stage, random: Random) -> Steps:
    broker = stage.victim(random)
    others = random.sample([b for b in stage.brokers if b is not broker], random.randint(1, 4))
    hosts = [each.host for each in others]
    to, port, what = random.choice(
        [
            (hosts, None, f"packets from {_names(others)}"),
            (hosts, broker.port, f"requests from {_names(others)}"),
            ([each.host for each in stage.cluster.ensemble], None, "packets from ZooKeeper"),
        ]
    )
    deaf = stage.network.deaf(broker.host, to, port)
    return _during(stage, random, deaf, f"{broker.name} loses {what}")


def _lose_replies(stage: Stage, random: Random) -> Steps:
    """Writes and commits take effect unanswered, and so are sent again."""
    broker = stage.victim(random)
    deaf = stage.network.deaf(stage.network.clients, [broker.host])
    return _during(stage, random, deaf, f"the clients lose packets from {broker.name}")


def _reject(stage: Stage, random: Random) -> Steps:
    broker = stage.victim(random)
    others = [each.host for each in stage.brokers if each is not broker]
    refusal = stage.network.refusing(broker.host, others, broker.port)
    return _during(stage, random, refusal, f"{broker.name} seems crashed to the other brokers")


def _lose_quorum(stage: Stage, random: Random) -> Steps:
    ensemble = stage.cluster.ensemble
    servers = random.sample(ensemble, random.choice([2, 2, 3]))
    match random.choice(["kill", "pause", "split"]):
        case "kill":
            yield from _kill_zookeepers(stage, random, servers)
        case "pause":
            yield from _freeze(stage, random, servers)
        case _:
            a, b, c = (each.host for each in ensemble)
            with stage.network.cut(a, [b, c]):
                cut = stage.network.cut(b, [c])
                yield from _during(stage, random, cut, "cut ZooKeeper's servers from each other")


def _kill_zookeeper(stage: Stage, random: Random) -> Steps:
    return _kill_zookeepers(stage, random, [random.choice(stage.cluster.ensemble)])


def _kill_zookeepers(stage: Stage, random: Random, servers: Sequence[Daemon]) -> Steps:
    down_s = _length(random)
    stage.announce(f"kill -9 {_names(servers)} for {down_s:.1f} s")
    with stage.held(servers):
        stage.kill(servers)
        yield down_s


def _during(stage: Stage, random: Random, fault: AbstractContextManager[None], what: str) -> Steps:
    length_s = _length(random)
    with fault:
        stage.announce(f"{what} for {length_s:.1f} s")
        yield length_s


def _length(random: Random) -> float:
    """Too short for a session to expire, about as long as that takes, or well past it."""
    low, high = random.choice([(0.1, 0.7), (0.7, 1.3), (1.3, 3), (1.3, 3)])
    return random.uniform(low, high) * SESSION_TIMEOUT_S


def _downtime(random: Random) -> float:
    return 0 if random.random() < 0.4 else _length(random)


def _names(daemons: Sequence[Daemon]) -> str:
    return ", ".join(each.name for each in daemons)


class Kind(NamedTuple):
    weight: int
    steps: Callable[[Stage, Random], Steps]


KINDS = {
    "kill": Kind(4, _kill_one),
    "kill-controller": Kind(3, _kill_controller),
    "kill-several": Kind(2, _kill_several),
    "kill-all": Kind(1, _kill_all),
    "terminate": Kind(2, _terminate),
    "pause": Kind(3, _pause),
    "cut-leader": Kind(3, _cut_leader),
    "cut-from-zookeeper": Kind(2, _cut_from_zookeeper),
    "cut-controller": Kind(2, _cut_controller),
    "cut-one-way": Kind(2, _cut_one_way),
    "lose-replies": Kind(1, _lose_replies),
    "reject": Kind(3, _reject),
    "lose-quorum": Kind(2, _lose_quorum),
    "kill-zookeeper": Kind(1, _kill_zookeeper),
}
