"""Takes one system through the workloads."""

import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import floor, java_tools, machine, warming
from harness.figures import IDLE_MEMORY, PEAK_MEMORY, ROUND_FIGURES, START, Figure
from harness.generator import Generator, Topic
from harness.results import Results
from harness.systems import Brokers
from harness.table import rounded
from harness.tool import Tool
from harness.workloads import BACKLOG, GB, MB, REPLICAS, Load, Round
from rig import Cluster, wait_until
from rig.certificates import Authority

_IDLE_S = 2
_WARM_ROUND_S = 1
_UNTIL_DONE_S = 600  # For a round that ends by its work and not by the clock.
_SCRATCH_MAX_BYTES = 3 * GB // 2


@dataclass(frozen=True)
class Plan:
    build: Path
    data: Path  # Where to make the temporary folders.
    starts: int
    loads: list[Load]
    rounds: int
    warm_s: float  # The bound on warming a JVM, for all the loads together.
    tool_rounds: int
    tool_records: int


class Measurement:
    def __init__(self, title: str, plan: Plan, results: Results) -> None:
        self._title = title
        self._plan = plan
        self._results = results
        self._started_at = time.monotonic()

    def run_floor(self) -> None:
        for load in self._plan.loads:
            if load.on_floor:
                with (
                    self._make_home() as home,
                    floor.generator_for(load, self._plan.build, Path(home)) as generator,
                ):
                    self._run_load(generator, None, Path(home), warm_s=0)

    def run_brokers(self, brokers: Brokers) -> None:
        if self._plan.starts:
            self._say("starting one broker")
            with self._make_home() as home, brokers.cluster(1, Path(home)) as cluster:
                self._time_starts(cluster)
        plain = [load for load in self._plan.loads if not load.over_tls]
        if plain or self._plan.tool_rounds:
            self._say(f"starting {REPLICAS} brokers")
            with self._make_home() as home, brokers.cluster(REPLICAS, Path(home)) as cluster:
                pids = ",".join(str(broker.pid) for broker in cluster.running)
                self._say(f"the brokers' process ids are {pids}")
                tool = Tool(
                    self._plan.build, [b.port for b in cluster.running], cluster.check_alive
                )

                time.sleep(_IDLE_S)
                self._sample_memory(cluster, IDLE_MEMORY, "VmRSS")
                self._run_loads(plain, cluster, tool, Path(home), brokers.is_jvm)
                self._run_tools(cluster, tool, Path(home))
                self._sample_memory(cluster, PEAK_MEMORY, "VmHWM")
        if secure := [load for load in self._plan.loads if load.over_tls]:
            self._say(f"starting {REPLICAS} brokers with TLS")
            with self._make_home() as home:
                self._run_over_tls(secure, brokers, Path(home).resolve())

    def _run_over_tls(self, loads: list[Load], brokers: Brokers, home: Path) -> None:
        authority = Authority(home / "certificates")
        with brokers.tls_cluster(REPLICAS, home, authority) as cluster:
            ports = [int(b.addresses["SSL"].rpartition(":")[2]) for b in cluster.running]
            tool = Tool(self._plan.build, ports, cluster.check_alive, authority.certificate)
            self._run_loads(loads, cluster, tool, home, brokers.is_jvm)

    def _make_home(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="bench-", dir=self._plan.data)

    def _time_starts(self, cluster: Cluster) -> None:
        """The start that made the cluster has pulled the program into the page cache."""
        broker = cluster.brokers[1]

        def lists_itself() -> bool:
            view = broker.metadata()
            return view is not None and broker.id in view.brokers

        for n in range(1, self._plan.starts + 1):
            broker.stop()
            launched_at = time.monotonic()
            broker.launch()
            wait_until(lists_itself, f"{broker.name} answers")
            took_ms = (time.monotonic() - launched_at) * 1e3
            self._results.add(START, took_ms)
            self._say(f"start {n} of {self._plan.starts}: {took_ms:,.0f} ms")

    def _sample_memory(self, cluster: Cluster, figure: Figure, line: str) -> None:
        cluster.check_alive()
        for broker in cluster.running:
            self._results.add(figure, machine.memory_bytes(broker.pid, line) / MB)

    def _run_loads(
        self, loads: list[Load], cluster: Cluster, tool: Tool, home: Path, is_jvm: bool
    ) -> None:
        def generator_for(load: Load) -> Generator:
            topic = Topic(tool, cluster, load.topic, load.partitions)
            topic.create(load.configs)
            return Generator(tool, cluster.running, load, topic)

        for load in loads:
            backlog = None
            if load.backlog_bytes:
                self._say(f"{load.topic}, writing {load.backlog_bytes / MB:,.0f} MB to read")
                backlog = generator_for(BACKLOG)
                batches = load.backlog_bytes // (BACKLOG.batch_records * BACKLOG.value_bytes)
                backlog.run_round(_UNTIL_DONE_S, max_requests=batches)

            # What one load leaves of its time for warming goes to those after it.
            left_s = self._plan.warm_s - sum(w.seconds for w in self._results.warming.values())
            to_come = self._plan.loads[self._plan.loads.index(load) :]
            share = load.warm_weight / sum(each.warm_weight for each in to_come)
            warm_s = max(left_s * share, _WARM_ROUND_S) if is_jvm else 0
            self._run_load(generator_for(load), backlog, home, warm_s)

    def _run_load(
        self, generator: Generator, backlog: Generator | None, home: Path, warm_s: float
    ) -> None:
        load, rounds = generator.load, self._plan.rounds
        untimed: list[Round] = []

        def run_round(what: str, seconds: float) -> Round:
            if not load.is_recycled and untimed:
                # More than the round will need, as the kernel may not hand the same pages back.
                written = REPLICAS * untimed[-1].batch_bytes * seconds / untimed[-1].seconds
                needed = int(written + load.backlog_bytes) * 3 // 2
                machine.flush_logs(home)
                machine.warm_free_memory(home, min(needed, _SCRATCH_MAX_BYTES))
            done = generator.run_round(_UNTIL_DONE_S if backlog else seconds, backlog=backlog)
            self._say(f"{load.topic}, {what}: {_summary(load, done)}")
            return done

        machine.flush_logs(home)
        started_at = time.monotonic()
        untimed.append(run_round("warming", _WARM_ROUND_S))
        while warm_s:
            state = warming.judge(untimed, time.monotonic() - started_at, warm_s)
            if state.is_over:
                self._results.warming[load.topic] = state
                break
            untimed.append(run_round(f"warming for up to {warm_s:.0f} s", _WARM_ROUND_S))

        for n in range(1, rounds + 1):
            done = run_round(f"round {n} of {rounds}", load.round_s)
            for figure, compute in ROUND_FIGURES[load.topic].items():
                self._results.add(figure, compute(done))
            if load.codec:
                self._results.compression[load.topic] = done.value_bytes / done.batch_bytes

    def _run_tools(self, cluster: Cluster, tool: Tool, home: Path) -> None:
        """Round 0 is not counted. It makes the topic of offsets, and loads the code for groups."""
        rounds, records = self._plan.tool_rounds, self._plan.tool_records
        for n in range(rounds + 1 if rounds else 0):
            topic = Topic(tool, cluster, f"tools{n}", java_tools.PARTITIONS)
            topic.create({})
            machine.flush_logs(home)
            machine.warm_free_memory(home, REPLICAS * records * java_tools.VALUE_BYTES)
            figures = java_tools.run_both(topic, records)
            news = "; ".join(f"{f.label} {rounded(value)} {f.unit}" for f, value in figures.items())
            self._say(f"tools, {f'round {n} of {rounds}' if n else 'warming'}: {news}")
            if n:
                for figure, value in figures.items():
                    self._results.add(figure, value)

    def _say(self, news: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._started_at), 60)
        print(f"{self._title} {minutes}:{seconds:02}: {news}", file=sys.stderr)


def _summary(load: Load, done: Round) -> str:
    rows = ROUND_FIGURES[load.topic].items()
    return ", ".join(f"{rounded(compute(done))} {f.unit}" for f, compute in rows if f.goal)
