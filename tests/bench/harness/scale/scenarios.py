"""What is done to a cluster at each size, and the goals for it."""

import json
import resource
import socket
import struct
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from harness import machine
from harness.scale.trial import STEP_TIMEOUT_S, Trial
from harness.tool import CheckError
from rig import Broker, wait_until
from rig.process import HOST

_TOPIC = "scale"
_PARTITIONS_PER_TOPIC = 100
_SETTLE_S = 6  # Lets the high watermarks of the last writes be saved first.
_IDLE_S = 10

_LOG_BATCH_RECORDS = 16  # As a Java producer's default batch, which makes for a full index.
_LOG_VALUE_BYTES = 1000
_SEEKS = 1000

_API_VERSIONS = struct.pack(">ihhih", 10, 18, 0, 0, -1)


@dataclass(frozen=True)
class Scenario:
    key: str
    unit: str
    run: Callable[[Trial, int], None]
    descriptors: Callable[[int], int]  # The brokers' limit at a size.
    goal_size: int
    goals: dict[str, float]  # The most that a figure may be at that size.


def _many_partitions(trial: Trial, count: int) -> None:
    cluster = trial.cluster

    def run(command: str, **arguments: int) -> None:
        trial.tool.run(
            command,
            _TOPIC,
            partitions=count,
            partitions_per=_PARTITIONS_PER_TOPIC,
            max_ms=STEP_TIMEOUT_S * 1000,
            **arguments,
        )

    controller = cluster.brokers[cluster.metadata().controller]
    with trial.timed("Creation, until each has a record"):
        with trial.timed("Creation, until CreateTopics has answered"):
            run("create", broker=controller.id)
        run("touch", ends=0)
    run("await", min_isr=3)

    time.sleep(_SETTLE_S)
    trial.note("Idle CPU of the busiest broker (% of a core)", _idle_percent(trial))
    trial.note_memory("Idle memory of the largest broker (MB)", "VmRSS", *cluster.running)

    with trial.timed("Controller killed, until each has a new record"):
        with trial.timed("Controller killed, until each has a live leader"):
            controller.kill()
            run("await", dead=controller.id)
        run("touch", ends=1, dead=controller.id)
    with trial.timed("Start after the kill, until in every ISR"):
        controller.launch()
        run("await", min_isr=3)

    # One that leads its share, as the broker that was killed now leads nothing.
    other = next(broker for broker in cluster.running if broker is not controller)
    with trial.timed("Clean stop"):
        _stop_cleanly(other)
    run("await", dead=other.id)
    with trial.timed("Clean start, until in every ISR"):
        other.launch()
        run("await", min_isr=3)
    run("touch", ends=2)
    trial.note_memory("Peak memory of the largest broker (MB)", "VmHWM", *cluster.running)


def _long_log(trial: Trial, gigabytes: int) -> None:
    """One replica, on broker 1: copies would triple the disk and add nothing to its costs."""
    broker, tool = trial.cluster.brokers[1], trial.tool
    batches = gigabytes * 10**9 // (_LOG_BATCH_RECORDS * _LOG_VALUE_BYTES)

    def await_leader(end: int) -> None:
        def serves() -> bool:
            try:
                ends = tool.run("log-ends", _TOPIC, as_consumer=1)
            except CheckError:
                return False
            return bool(json.loads(ends) == [end])

        wait_until(serves, f"{broker.name} has a log that ends at {end}", STEP_TIMEOUT_S)

    controller = trial.cluster.metadata().controller
    tool.run("create", _TOPIC, broker=controller, replicas=1, configs="min.insync.replicas=1")
    await_leader(0)
    with trial.timed("Writing it"):
        written = tool.run(
            "produce",
            _TOPIC,
            ends=0,
            in_flight=32,
            batch_records=_LOG_BATCH_RECORDS,
            value_bytes=_LOG_VALUE_BYTES,
            max_requests=batches,
            max_ms=3_600_000,
        )
    (end,) = json.loads(written)["ends"]
    if end != batches * _LOG_BATCH_RECORDS:
        raise CheckError(f"only {end} records were written in an hour")
    trial.note_memory("Memory after writing (MB)", "VmRSS", broker)

    # Every start and the first fetches find the segments uncached, at either size.
    broker.kill()
    machine.flush_logs(broker.log_dir)
    with trial.timed("Start after kill -9, until it serves the log"):
        broker.launch()
        await_leader(end)
    with trial.timed("Clean stop"):
        _stop_cleanly(broker)
    machine.flush_logs(broker.log_dir)
    with trial.timed("Clean start, until it serves the log"):
        broker.launch()
        await_leader(end)
    trial.note_memory("Memory after the start (MB)", "VmRSS", broker)

    for cache in ("cold", "cached"):  # The second pass asks for the same offsets.
        seeks = json.loads(tool.run("seek", _TOPIC, ends=end, max_requests=_SEEKS))
        for rank in ("p50", "p99"):
            trial.note(f"Random fetch, {cache}, {rank} (ms)", seeks[f"fetch_{rank}_ns"] / 1e6)
    trial.note_memory("Memory after the fetches (MB)", "VmRSS", broker)


def _idle_connections(trial: Trial, count: int) -> None:
    broker = trial.cluster.brokers[1]
    before = machine.memory_bytes(broker.pid, "VmRSS")
    with ExitStack() as stack:
        connections = []
        with trial.timed("Connecting, and one request on each"):
            for _ in range(count):
                connection = socket.create_connection((HOST, broker.port), STEP_TIMEOUT_S)
                connections.append(stack.enter_context(connection))
                _ask_versions(connection)
        trial.note("Idle CPU of the busiest broker (% of a core)", _idle_percent(trial))
        trial.note("Memory added (MB)", (machine.memory_bytes(broker.pid, "VmRSS") - before) / 1e6)
        for connection in connections:  # A connection that was dropped would have cost nothing.
            _ask_versions(connection)


def _room_for(connections: int) -> int:
    """A broker keeps about half of its descriptors for logs and for other brokers."""
    return min(2 * connections + 1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1])


def _ask_versions(connection: socket.socket) -> None:
    connection.sendall(_API_VERSIONS)
    with connection.makefile("rb") as stream:
        reply = stream.read(int.from_bytes(stream.read(4)))
    if not reply:
        raise CheckError("the broker closed a connection; its log says why")
    if not reply.startswith(bytes(6)):  # Correlation id 0, and no error.
        raise CheckError(f"ApiVersions was answered with {reply[:6]!r}")


def _idle_percent(trial: Trial) -> float:
    before_s = {broker.pid: machine.cpu_seconds(broker.pid) for broker in trial.cluster.running}
    time.sleep(_IDLE_S)
    trial.cluster.check_alive()
    return max(machine.cpu_seconds(pid) - s for pid, s in before_s.items()) / _IDLE_S * 100


def _stop_cleanly(broker: Broker) -> None:
    if (status := broker.stop(STEP_TIMEOUT_S)) != 0:
        raise CheckError(f"{broker.name} stopped with status {status}:\n{broker.last_words()}")


PARTITIONS = Scenario(
    key="partitions",
    unit="partitions",
    run=_many_partitions,
    descriptors=lambda _: 1024,
    goal_size=10_000,
    goals={
        "Creation, until each has a record (s)": 30,
        "Idle CPU of the busiest broker (% of a core)": 2,
        "Idle memory of the largest broker (MB)": 100,
        "Controller killed, until each has a live leader (s)": 4,
    },
)
LOG = Scenario(
    key="log_gb",
    unit="GB of log",
    run=_long_log,
    descriptors=lambda _: 1024,
    goal_size=10,
    goals={},
)
CONNECTIONS = Scenario(
    key="connections",
    unit="idle connections",
    run=_idle_connections,
    descriptors=_room_for,
    goal_size=10_000,
    goals={"Memory added (MB)": 50},
)
