"""Runs one command of the load generator, tests/bench/load."""

import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Argument = str | int | Sequence[int]


class CheckError(Exception):
    """A broker did something that makes its figures worthless."""


@dataclass(frozen=True)
class Tool:
    build: Path
    ports: list[int]
    check_alive: Callable[[], None]
    trust_store: Path | None = None  # With one, the ports speak TLS.

    def run(self, command: str, topic: str, **arguments: Argument) -> str:
        everything = {"ports": self.ports, "topic": topic, **arguments}
        if self.trust_store:
            everything["trust"] = str(self.trust_store)
        words = [f"{name}={_spelled(value)}" for name, value in everything.items()]
        program = self.build / "tests/bench/bench_load"
        done = subprocess.run(
            [program, command, *words], capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            self.check_alive()  # A broker's last words say more than a closed connection.
            cause = done.stderr.strip() or f"the generator exited with status {done.returncode}"
            raise CheckError(f"{command} on topic {topic}: {cause}")
        return done.stdout


def _spelled(value: Argument) -> str:
    return str(value) if isinstance(value, str | int) else ",".join(map(str, value))
