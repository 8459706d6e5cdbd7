"""Takes one system through the workloads."""

import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from harness import machine
from harness.generator import Generator
from harness.workloads import (
    IDLE_MEMORY,
    MB,
    PEAK_MEMORY,
    REPLICAS,
    ROUND_FIGURES,
    START,
    Figure,
    Load,
    Round,
)
from rig import Cluster, Server, Settings, wait_until

SETTINGS: Settings = {"min.insync.replicas": 2, "auto.create.topics.enable": False}

_IDLE_S = 2
_MIN_WARM_ROUNDS = 6
_MIN_WARM_SHARE = 1 / 3  # Of a bound. A cold JVM stands still for a while as its compiler works.
_MIN_GAIN = 1.02


@dataclass(frozen=True)
class Plan:
    starts: int
    loads: list[Load]
    generator: Path
    data: Path  # Where to make the temporary folders.

    @property
    def disk_bytes(self) -> int:
        """The most that is on disk at once."""
        scratch = max(map(_scratch_bytes, self.loads), default=0)
        return sum(load.max_disk_bytes for load in self.loads) + scratch


@dataclass(frozen=True)
class Warming:
    seconds: float
    requests: int
    levelled_off: bool  # Otherwise it ran into a bound.


@dataclass
class Results:
    samples: dict[Figure, list[float]] = field(default_factory=dict)
    warming: dict[str, Warming] = field(default_factory=dict)  # By topic.


class Measurement:
    def __init__(self, name: str, server: Server, plan: Plan) -> None:
        self._name = name
        self._server = server
        self._plan = plan
        self._results = Results()

    def run(self) -> Results:
        with tempfile.TemporaryDirectory(prefix="bench-", dir=self._plan.data) as home:
            if self._plan.starts:
                self._time_starts(Path(home, "single"))
            if self._plan.loads:
                self._run_loads(Path(home, "cluster"))
        return self._results

    def _time_starts(self, home: Path) -> None:
        # The start that is not timed pulls the program into the page cache, and warms ZooKeeper.
        self._say("starting one broker")
        with Cluster(self._server, 1, SETTINGS, home) as cluster:
            broker = cluster.brokers[1]

            def lists_itself() -> bool:
                view = broker.metadata()
                return view is not None and broker.id in view.brokers

            samples = self._results.samples[START] = []
            for _ in range(self._plan.starts):
                broker.stop()
                launched_at = time.monotonic()
                broker.launch()
                wait_until(lists_itself, f"{broker.name} answers")
                samples.append((time.monotonic() - launched_at) * 1e3)
                self._say(f"start {len(samples)} of {self._plan.starts}: {samples[-1]:,.0f} ms")

    def _run_loads(self, home: Path) -> None:
        self._say(f"starting {REPLICAS} brokers")
        with Cluster(self._server, REPLICAS, SETTINGS, home) as cluster:
            pids = [broker.pid for broker in cluster.running]
            self._say(f"the brokers' process ids are {','.join(map(str, pids))}")

            def sample_memory(figure: Figure, line: str) -> None:
                cluster.check_alive()
                self._results.samples[figure] = [machine.memory_bytes(p, line) / MB for p in pids]

            time.sleep(_IDLE_S)
            sample_memory(IDLE_MEMORY, "VmRSS")
            for load in self._plan.loads:
                generator = Generator(self._plan.generator, cluster, load)
                generator.create_topic()
                self._results.warming[load.topic] = self._warm(generator, load, home)
                self._time_rounds(generator, load, home)
            sample_memory(PEAK_MEMORY, "VmHWM")

    def _warm(self, generator: Generator, load: Load, home: Path) -> Warming:
        rounds: list[Round] = []
        requests = 0
        started_at = time.monotonic()
        while True:
            allowed = min(load.round_requests, load.warm_requests - requests)
            _prepare_machine(load, home)
            rounds.append(generator.run_round(allowed))
            self._say_round(f"{load.topic}, warming", rounds[-1])

            requests += rounds[-1].requests
            seconds = time.monotonic() - started_at
            spent = max(requests / load.warm_requests, seconds / load.warm_s)
            levelled_off = spent >= _MIN_WARM_SHARE and _has_levelled_off(rounds)
            if levelled_off or spent >= 1:
                return Warming(seconds, requests, levelled_off)

    def _time_rounds(self, generator: Generator, load: Load, home: Path) -> None:
        for n in range(1, load.rounds + 1):
            _prepare_machine(load, home)
            done = generator.run_round(load.round_requests)
            self._say_round(f"{load.topic}, round {n} of {load.rounds}", done)
            for figure, compute in ROUND_FIGURES[load.topic].items():
                self._results.samples.setdefault(figure, []).append(compute(done))

    def _say_round(self, what: str, done: Round) -> None:
        self._say(
            f"{what}: {done.requests / done.seconds:,.0f} requests/s, "
            f"{done.value_bytes / MB / done.seconds:,.1f} MB/s, "
            f"{done.broker_cpu_s * 1e6 / done.requests:,.1f} µs of CPU each"
        )

    def _say(self, news: str) -> None:
        print(f"{self._name}: {news}", file=sys.stderr)


def _scratch_bytes(load: Load) -> int:
    # More than a round writes, since the kernel need not hand the same pages straight back.
    return load.disk_bytes(load.round_requests) * 5 // 4


def _prepare_machine(load: Load, home: Path) -> None:
    machine.flush_logs(home)
    machine.warm_free_memory(home, _scratch_bytes(load))


def _has_levelled_off(rounds: list[Round]) -> bool:
    """Whether the last third of the rounds was neither faster nor cheaper than the third before.

    A JVM improves ever more slowly, so the stretches compared grow with the time spent.
    """
    if len(rounds) < _MIN_WARM_ROUNDS:
        return False
    third = len(rounds) // 3
    times = [each.seconds / each.requests for each in rounds]
    costs = [each.broker_cpu_s / each.requests for each in rounds]
    return all(
        median(series[-2 * third : -third]) < _MIN_GAIN * median(series[-third:])
        for series in (times, costs)
    )
