"""Puts one load on three servers round by round, and checks them after each."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness import machine
from harness.tool import Argument, CheckError, Tool
from harness.workloads import Load, Round
from rig import Cluster, RigError, wait_until
from rig.process import Daemon


@dataclass(frozen=True)
class Topic:
    tool: Tool
    cluster: Cluster
    name: str
    partitions: int

    def create(self, configs: dict[str, int]) -> None:
        self.tool.run(
            "create",
            self.name,
            partitions=self.partitions,
            broker=self.cluster.metadata().controller,
            configs=",".join(f"{name}={value}" for name, value in configs.items()),
        )

        def is_ready() -> bool:
            try:
                self.tool.run("log-ends", self.name, partitions=self.partitions, as_consumer=1)
                return not any(self.ends())
            except CheckError:
                return False

        try:
            wait_until(is_ready, f"every broker holds topic {self.name}")
        except RigError:
            self.ends()  # May say what is missing.
            raise

    def ends(self) -> list[int]:
        """Where its logs end. Every broker must say the same, and see each ISR whole."""
        everyone, answers = sorted(self.cluster.brokers), []
        for broker in self.cluster.brokers.values():
            view = broker.metadata()
            partitions = view.topics.get(self.name, {}) if view else {}
            isrs = [sorted(partitions[index].isr) for index in sorted(partitions)]
            if isrs != [everyone] * self.partitions:
                raise CheckError(f"{broker.name} gives the ISRs of topic {self.name} as {isrs}")
            output = self.tool.run(
                "log-ends", self.name, partitions=self.partitions, broker=broker.id
            )
            answers.append(list(map(int, json.loads(output))))
        if any(each != answers[0] for each in answers):
            raise CheckError(f"the brokers' logs of topic {self.name} end apart, at {answers}")
        return answers[0]


class Generator:
    """`topic` is None for the floor, whose relays check each other."""

    def __init__(
        self, tool: Tool, servers: Sequence[Daemon], load: Load, topic: Topic | None
    ) -> None:
        self.load = load
        self._tool = tool
        self._servers = servers
        self._topic = topic
        self._ends = [0] * load.partitions

    def run_round(
        self, seconds: float, max_requests: int | None = None, backlog: Self | None = None
    ) -> Round:
        load = self.load
        extra: dict[str, Argument] = {"max_requests": max_requests} if max_requests else {}
        if backlog:
            extra |= {"backlog": backlog.load.topic, "backlog_ends": backlog._ends}

        cpu_before_s = machine.total_cpu_seconds(self._servers)
        output = self._tool.run(
            "produce",
            load.topic,
            partitions=load.partitions,
            ends=self._ends,
            connections=load.connections,
            in_flight=load.in_flight,
            batch_records=load.batch_records,
            value_bytes=load.value_bytes,
            codec=load.codec.value,
            rate=load.rate,
            transactional=int(load.transactional),
            groups=load.groups,
            max_ms=int(seconds * 1000),
            **extra,
        )
        broker_cpu_s = machine.total_cpu_seconds(self._servers) - cpu_before_s
        held_bytes = sum(self._held_bytes(each.output.parent) for each in self._servers)

        result = json.loads(output)
        self._ends = result["ends"]
        if self._topic and (ends := self._topic.ends()) != self._ends:
            raise CheckError(
                f"the logs of topic {load.topic} end at {ends}, "
                f"but {self._ends} records were acknowledged"
            )
        return Round(
            requests=result["requests"],
            value_bytes=result["requests"] * load.batch_records * load.value_bytes,
            batch_bytes=result["requests"] * result["batch_bytes"],
            seconds=result["elapsed_ns"] / 1e9,
            broker_cpu_s=broker_cpu_s,
            generator_cpu_s=result["cpu_ns"] / 1e9,
            ack_p50_s=result["ack_p50_ns"] / 1e9,
            ack_p99_s=result["ack_p99_ns"] / 1e9,
            read_value_bytes=result["read_records"] * (backlog or self).load.value_bytes,
            read_s=result["read_ns"] / 1e9,
            arrival_p50_s=result["arrival_p50_ns"] / 1e9,
            arrival_p99_s=result["arrival_p99_ns"] / 1e9,
            held_bytes=held_bytes,
        )

    def _held_bytes(self, home: Path) -> int:
        return machine.size_bytes(home.glob(f"data/{self.load.topic}-*/*.log*"))
