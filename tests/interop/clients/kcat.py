"""Debian's kcat, and through it Debian's librdkafka."""

import json
import re
import subprocess
from collections.abc import Iterable, Mapping
from threading import Thread
from typing import Any

from clients.interface import TIMEOUT_S, ClientError, Record, Report, Stored

# As in "% Group g rebalanced (memberid m): assigned: t [0], t [1]", or with the cooperative
# protocol "% Group g rebalanced: incremental revoke of 1 partition(s) (memberid m, ...): t [1]".
_REBALANCE = re.compile(rb"% Group .* rebalanced.*? (assign|revoke)")


class Kcat:
    """It carries only text, no empty key or value, no timestamp, and one set of headers a run."""

    name = "kcat"
    idempotent = False

    def __init__(self, bootstrap: str, settings: Mapping[str, str] | None = None) -> None:
        self._command = ["kcat", "-F", "/dev/null", "-b", bootstrap]
        for key, value in (settings or {}).items():
            self._command += ["-X", f"{key}={value}"]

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

    def join(self, group: str, topic: str, assignor: str | None = None) -> "KcatMember":
        options = ["-G", group, "-J", "-u", "-X", "auto.offset.reset=earliest"]
        if assignor:
            options += ["-X", f"partition.assignment.strategy={assignor}"]
        return KcatMember([*self._command, *options, topic])

    def _run(self, options: list[str], stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        command = [*self._command, *options]
        run = subprocess.run(command, input=stdin, capture_output=True, timeout=TIMEOUT_S)
        if run.returncode != 0:
            raise ClientError(run.stderr.decode())
        return run


class KcatMember:
    def __init__(self, command: list[str]) -> None:
        self._partitions: set[int] = set()
        self._read: list[Stored] = []
        self._remarks = b""
        pipe = subprocess.PIPE
        command = ["setpriv", "--pdeathsig", "KILL", *command]
        self._process = subprocess.Popen(command, stdout=pipe, stderr=pipe)
        self._readers = [Thread(target=self._follow_records), Thread(target=self._follow_remarks)]
        for reader in self._readers:
            reader.start()

    def report(self) -> Report:
        if self._process.poll():
            raise ClientError(self._remarks.decode())
        return Report(self._partitions, list(self._read))

    def leave(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(TIMEOUT_S)
        finally:
            self._process.kill()
            for reader in self._readers:
                reader.join()

    def _follow_records(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._read.append(_stored(json.loads(line)))

    def _follow_remarks(self) -> None:
        assert self._process.stderr
        with self._process.stderr as lines:
            for line in lines:
                self._remarks += line
                if rebalance := _REBALANCE.match(line):
                    named = {int(each) for each in re.findall(rb" \[(\d+)\]", line)}
                    change = set.union if rebalance[1] == b"assign" else set.difference
                    self._partitions = change(self._partitions, named)


def _stored(message: dict[str, Any]) -> Stored:
    flat = message.get("headers", [])
    headers = tuple(zip(flat[::2], map(_encode, flat[1::2]), strict=True))
    record = Record(
        _encode(message["key"]), _encode(message["payload"]), headers, message.get("ts")
    )
    return Stored(message["partition"], message["offset"], record)


def _encode(text: str | None) -> bytes | None:
    return None if text is None else text.encode()
