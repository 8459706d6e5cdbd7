"""Debian's kcat, and through it Debian's librdkafka."""

import json
import re
import subprocess
from collections.abc import Iterable
from typing import Any

from clients.interface import TIMEOUT_S, ClientError, Record, Stored


class Kcat:
    """It carries only text, no empty key or value, no timestamp, and one set of headers a run."""

    name = "kcat"
    idempotent = False

    def __init__(self, bootstrap: str) -> None:
        self._bootstrap = bootstrap

    def produce(
        self, topic: str, partition: int, records: Iterable[Record], codec: str = "none"
    ) -> list[int]:
        records = list(records)
        (headers,) = {record.headers for record in records}
        options = ["-P", "-t", topic, "-p", str(partition), "-z", codec, "-K", "\t", "-Z", "-vv"]
        for name, value in headers:
            options += ["-H", name if value is None else f"{name}={value.decode()}"]
        lines = b"".join(b"%b\t%b\n" % (each.key or b"", each.value or b"") for each in records)
        reports = self._run(options, lines).stderr
        return [int(offset) for offset in re.findall(rb"delivered .*\(offset (\d+)\)", reports)]

    def consume(self, topic: str, count: int, offset: int = 0) -> list[Stored]:
        output = self._run(["-C", "-t", topic, "-o", str(offset), "-c", str(count), "-J"]).stdout
        return [_stored(json.loads(line)) for line in output.splitlines()]

    def _run(self, options: list[str], stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        command = ["kcat", "-F", "/dev/null", "-b", self._bootstrap, *options]
        run = subprocess.run(command, input=stdin, capture_output=True, timeout=TIMEOUT_S)
        if run.returncode != 0:
            raise ClientError(run.stderr.decode())
        return run


def _stored(message: dict[str, Any]) -> Stored:
    flat = message.get("headers", [])
    headers = tuple(zip(flat[::2], map(_encode, flat[1::2]), strict=True))
    record = Record(_encode(message["key"]), _encode(message["payload"]), headers, message["ts"])
    return Stored(message["partition"], message["offset"], record)


def _encode(text: str | None) -> bytes | None:
    return None if text is None else text.encode()
