"""Child processes that cannot outlive us, their ports, and waiting for them."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

HOST = "127.0.0.1"

T = TypeVar("T")


class RigError(Exception):
    """Something that a test or benchmark stands on did not come up."""


def wait_until(probe: Callable[[], T | None], what: str, timeout_s: float = 60) -> T:
    """Calls `probe` until it returns something true, and returns that."""
    started = time.monotonic()
    while not (result := probe()):
        waited_s = time.monotonic() - started
        if waited_s > timeout_s:
            raise RigError(f"gave up after {timeout_s:g} s of waiting until {what}")
        # A pause in proportion to the wait times a fast start well, and spares a slow one.
        time.sleep(min(max(waited_s / 50, 0.002), 0.1))
    return result


class Port:
    """A free loopback port that stays ours, also while its server is down.

    A socket that is bound but not listening keeps the kernel from handing the port to anyone
    else, refuses connections, and still lets a server with SO_REUSEADDR listen there.
    """

    def __init__(self) -> None:
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind((HOST, 0))
        self.number: int = self._socket.getsockname()[1]

    def release(self) -> None:
        self._socket.close()


class Daemon:
    """A server process that can be started and stopped many times. Its output goes to a file."""

    def __init__(self, name: str, command: Sequence[str], output: Path) -> None:
        self.name = name
        self.output = output
        self._command = command
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def started(self) -> bool:
        """Whether it should be running: it was launched, and we have not ended it since."""
        return self._process is not None

    @property
    def pid(self) -> int:
        if self._process is None:
            raise RigError(f"{self.name} is not running")
        return self._process.pid

    def launch(self) -> None:
        """Starts the process. The kernel kills it when the calling *thread* ends."""
        if self.started:
            raise RigError(f"{self.name} is already running")
        with self.output.open("ab") as output:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *self._command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C is for us; we then end things in order.
            )

    def send_signal(self, number: int) -> None:
        """Does not wait for the effect, and does nothing if the process is not running."""
        if self._process is not None:
            self._process.send_signal(number)

    def reap(self) -> int | None:
        """The exit status if the process has ended, after which it may be launched again."""
        if self._process is None or (status := self._process.poll()) is None:
            return None
        self._process = None
        return status

    def check_alive(self) -> None:
        """Raises if the process ended without being told to."""
        if self._process is not None and (status := self._process.poll()) is not None:
            raise RigError(f"{self.name} exited with status {status}:\n{self.last_words()}")

    def kill(self) -> None:
        """Ends the process as a crash would."""
        if self._process is not None:
            self._end(self._process, signal.SIGKILL, timeout_s=None)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Keeps the process from running, as a long pause would, until the block ends."""
        os.kill(self.pid, signal.SIGSTOP)
        try:
            # Each thread stops in its own time. This returns when all have.
            os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    def stop(self, timeout_s: float = 60) -> int:
        """Asks the process to shut down, and returns its exit status."""
        if self._process is None:
            raise RigError(f"{self.name} is not running")
        try:
            return self._end(self._process, signal.SIGTERM, timeout_s)
        except subprocess.TimeoutExpired:
            raise RigError(f"{self.name} ignored SIGTERM:\n{self.last_words()}") from None

    def last_words(self, lines: int = 40) -> str:
        return "\n".join(self.output.read_text(errors="replace").splitlines()[-lines:])

    def _end(self, process: subprocess.Popen[bytes], how: int, timeout_s: float | None) -> int:
        process.send_signal(how)
        status = process.wait(timeout_s)
        self._process = None
        return status
