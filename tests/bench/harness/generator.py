"""Drives the load generator against one topic, and checks the cluster after each round."""

import json
from pathlib import Path

from harness import machine
from harness.tool import CheckError, Tool
from harness.workloads import Load, Round
from rig import Cluster, RigError, wait_until


class Generator:
    def __init__(self, program: Path, cluster: Cluster, load: Load) -> None:
        self._tool = Tool(program, [b.port for b in cluster.running], cluster.check_alive)
        self._cluster = cluster
        self._load = load
        self._acknowledged = [0] * load.partitions

    def create_topic(self) -> None:
        controller = self._cluster.metadata().controller
        self._tool.run(
            "create", self._load.topic, partitions=self._load.partitions, broker=controller
        )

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

        cpu_before_s = self._broker_cpu_s()
        output = self._tool.run(
            "produce",
            load.topic,
            partitions=load.partitions,
            ends=self._acknowledged,
            connections=load.connections,
            in_flight=load.in_flight,
            batch_records=load.batch_records,
            value_bytes=load.value_bytes,
            max_requests=max_requests,
            max_ms=int(load.round_s * 1000),
        )
        broker_cpu_s = self._broker_cpu_s() - cpu_before_s

        result = json.loads(output)
        self._acknowledged = result["ends"]
        self._check_cluster()
        return Round(
            requests=result["requests"],
            value_bytes=result["requests"] * load.batch_records * load.value_bytes,
            seconds=result["elapsed_ns"] / 1e9,
            broker_cpu_s=broker_cpu_s,
            generator_cpu_s=result["cpu_ns"] / 1e9,
            p50_s=result["ack_p50_ns"] / 1e9,
            p99_s=result["ack_p99_ns"] / 1e9,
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

            ends = json.loads(
                self._tool.run("log-ends", topic, partitions=len(isrs), broker=broker.id)
            )
            if ends != self._acknowledged:
                raise CheckError(
                    f"the logs of topic {topic} end at {ends} on {broker.name}, "
                    f"but {self._acknowledged} records were acknowledged"
                )

    def _broker_cpu_s(self) -> float:
        return sum(machine.cpu_seconds(broker.pid) for broker in self._cluster.running)
