"""What the kernel knows of a process, and putting memory and disk in one state for every round."""

import os
import platform
import re
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rig.process import Daemon

_CPUCLOCK_SCHED = 2
_CHUNK = bytes(1 << 20)


def describe() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory_gb:.0f} GB of memory, Linux {platform.release()}"
    )


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads, living or not. /proc has it only to the tick."""
    return time.clock_gettime(~pid << 3 | _CPUCLOCK_SCHED)  # As clock_getcpuclockid(3) does.


def total_cpu_seconds(servers: Iterable[Daemon]) -> float:
    return sum(cpu_seconds(server.pid) for server in servers)


def memory_bytes(pid: int, field: str) -> int:
    """VmRSS, VmHWM or another such line of the process's status."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return int(dict(line.split(":", 1) for line in lines)[field].split()[0]) * 1024


def size_bytes(files: Iterable[Path]) -> int:
    total = 0
    for file in files:
        with suppress(FileNotFoundError):  # Retention may delete it first.
            total += file.stat().st_size
    return total


def flush_logs(directory: Path) -> None:
    """Writes out and uncaches earlier rounds, so that the next pays for none of their pages."""
    for segment in directory.rglob("*.log"):
        # Retention may delete it first.
        with suppress(FileNotFoundError), segment.open("rb") as file:
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def warm_free_memory(directory: Path, wanted_bytes: int) -> None:
    """Leaves that much free memory freshly used, by filling it with a file that is then deleted.

    In a virtual machine the first touch of a page can cost many times as much as the next, and
    free pages cool again within seconds.
    """
    with tempfile.TemporaryFile(dir=directory, buffering=0) as file:
        for _ in range(0, wanted_bytes, len(_CHUNK)):
            file.write(_CHUNK)
