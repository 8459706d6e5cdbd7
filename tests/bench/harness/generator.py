"""Drives the load generator against one topic, and checks the cluster after each round."""

import json
import subprocess
from pathlib import Path

from harness import machine
from harness.workloads import Load, Round
from rig import Cluster, RigError, wait_until


class CheckError(Exception):
    """A broker did something that makes its figures worthless."""


class Generator:
    def __init__(self, program: Path, cluster: Cluster, load: Load) -> None:
        self._program = program
        self._cluster = cluster
        self._load = load
        self._acknowledged = [0] * load.partitions

    def create_topic(self) -> None:
        self._run("create", self._cluster.metadata().controller)

        def is_ready() -> bool:
            try:
                self._check_cluster()
            except CheckError:
                return False
            return True

        try:
            wait_until(is_ready, f"every broker holds topic {self._load.topic}")
        except RigError:
            self._check_cluster()  # Says what is missing.
            raise

    def run_round(self, max_requests: int) -> Round:
        load = self._load
        shape = (load.connections, load.in_flight, load.batch_records, load.value_bytes)

        cpu_before_s = self._broker_cpu_s()
        output = self._run("produce", *shape, max_requests, int(load.round_s * 1000))
        broker_cpu_s = self._broker_cpu_s() - cpu_before_s

        result = json.loads(output)
        for partition, records in enumerate(result["acknowledged"]):
            self._acknowledged[partition] += records
        self._check_cluster()
        return Round(
            requests=result["requests"],
            value_bytes=sum(result["acknowledged"]) * load.value_bytes,
            seconds=result["elapsed_ns"] / 1e9,
            broker_cpu_s=broker_cpu_s,
            generator_cpu_s=result["cpu_ns"] / 1e9,
            p50_s=result["p50_ns"] / 1e9,
            p99_s=result["p99_ns"] / 1e9,
        )

    def _check_cluster(self) -> None:
        """Every broker must see each ISR whole, and hold just the records acknowledged."""
        topic, everyone = self._load.topic, sorted(self._cluster.brokers)
        for broker in self._cluster.brokers.values():
            view = broker.metadata()
            partitions = view.topics.get(topic, {}) if view else {}
            isrs = [sorted(partitions[index].isr) for index in sorted(partitions)]
            if isrs != [everyone] * self._load.partitions:
                raise CheckError(f"{broker.name} gives the ISRs of topic {topic} as {isrs}")

            ends = json.loads(self._run("log-ends", broker.id))
            if ends != self._acknowledged:
                raise CheckError(
                    f"the logs of topic {topic} end at {ends} on {broker.name}, "
                    f"but {self._acknowledged} records were acknowledged"
                )

    def _broker_cpu_s(self) -> float:
        return sum(machine.cpu_seconds(broker.pid) for broker in self._cluster.running)

    def _run(self, command: str, *numbers: int) -> str:
        ports = [broker.port for broker in self._cluster.brokers.values()]
        words = [self._program, command, self._load.topic, self._load.partitions, *ports, *numbers]
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
        if done.returncode != 0:
            self._cluster.check_alive()  # A broker's last words say more than a closed connection.
            cause = done.stderr.strip() or f"the generator exited with status {done.returncode}"
            raise CheckError(f"{command} on topic {self._load.topic}: {cause}")
        return done.stdout
