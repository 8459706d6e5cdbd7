"""Clients in other languages, each in a long-lived process that obeys commands.

Its arguments are the bootstrap servers, and then any settings from security.py as KEY=VALUE.
Given `broker.version.fallback=0.10.0`, franz-go speaks as to that release.

The conversation is rows of tab-separated fields, one row a line. We send a command, then the rows
of its body, then an empty line. The driver answers with rows, then an empty line. If the command
fails, the answer is the one row `error MESSAGE`.

    produce TOPIC PARTITION CODEC    body: RECORD...    answer: OFFSET...
    consume TOPIC OFFSET COUNT                          answer: PARTITION OFFSET RECORD...
    join GROUP TOPIC ASSIGNOR INSTANCE                  answer: MEMBER
    report MEMBER                                       answer: GENERATION PARTITIONS, then as for
                                                        consume, what it read since the last report
    leave MEMBER

A RECORD is `TIMESTAMP KEY VALUE [HEADER_NAME HEADER_VALUE]...`. Bytes are in hex, and `-` is null.
A driver sends each record as it reads it, so a case can act on the cluster in mid-stream.

A member runs between commands too, and a driver can hold many.

A new ability is a new command here and in each driver.
"""

import subprocess
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from clients.interface import ClientError, Record, Report, Stored

Row = Sequence[object]


class Driver:
    idempotent = True

    def __init__(
        self,
        name: str,
        program: Sequence[str],
        bootstrap: str,
        security: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self._command = [*program, bootstrap, *map("=".join, (security or {}).items())]
        self._process: subprocess.Popen[str] | None = None

    def produce(
        self, topic: str, partition: int, records: Iterable[Record], codec: str = "none"
    ) -> list[int]:
        answer = self.call(["produce", topic, partition, codec], map(_record_row, records))
        return [int(offset) for (offset,) in answer]

    def consume(self, topic: str, count: int, offset: int = 0) -> list[Stored]:
        answer = self.call(["consume", topic, offset, count])
        return [_stored(row) for row in answer]

    def join(
        self, group: str, topic: str, assignor: str | None = None, instance: str | None = None
    ) -> "DriverMember":
        """With an `instance` id, the member is static."""
        ((number,),) = self.call(["join", group, topic, assignor or "-", instance or "-"])
        return DriverMember(self, number)

    def call(self, command: Row, body: Iterable[Row] = ()) -> list[list[str]]:
        try:
            answer = self._exchange(chain([command], body, [()]))
        except BaseException:
            self.close()  # It is in mid-conversation, and the next case deserves a fresh one.
            raise
        if answer and answer[0][0] == "error":
            raise ClientError(f"{self.name}: {answer[0][1]}")
        return answer

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def _exchange(self, rows: Iterable[Row]) -> list[list[str]]:
        if self._process is None:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, text=True)
        assert self._process.stdin
        assert self._process.stdout

        for row in rows:
            print("\t".join(map(str, row)), file=self._process.stdin, flush=True)
        answer: list[list[str]] = []
        for line in self._process.stdout:
            if line == "\n":
                return answer
            answer.append(line.removesuffix("\n").split("\t"))
        raise ClientError(f"the {self.name} driver exited with status {self._process.wait()}")


class DriverMember:
    def __init__(self, driver: Driver, number: str) -> None:
        self.generation = -1  # As of the last report.
        self._driver = driver
        self._number = number
        self._read: list[Stored] = []
        self._left = False

    def report(self) -> Report:
        (generation, partitions), *rows = self._driver.call(["report", self._number])
        self.generation = int(generation)
        self._read += map(_stored, rows)
        return Report(set(map(int, partitions.split())), list(self._read))

    def leave(self) -> None:
        if not self._left:
            self._left = True
            self._driver.call(["leave", self._number])


def _stored(row: list[str]) -> Stored:
    return Stored(int(row[0]), int(row[1]), _record(row[2:]))


def _record_row(record: Record) -> Row:
    row = [record.timestamp_ms or "-", _hex(record.key), _hex(record.value)]
    for name, value in record.headers:
        row += [name, _hex(value)]
    return row


def _record(row: list[str]) -> Record:
    timestamp_ms, key, value, *flat = row
    headers = tuple(zip(flat[::2], map(_unhex, flat[1::2]), strict=True))
    return Record(_unhex(key), _unhex(value), headers, int(timestamp_ms))


def _hex(data: bytes | None) -> str:
    return "-" if data is None else data.hex()


def _unhex(text: str) -> bytes | None:
    return None if text == "-" else bytes.fromhex(text)
