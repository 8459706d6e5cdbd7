"""What the benchmark's commands share: ending cleanly, and checks before a long run."""

import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from harness.tool import CheckError
from rig import RigError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SPARE_DISK_BYTES = 10**9


def run(work: Callable[[], None]) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, _unwind)
    try:
        work()
    except (CheckError, RigError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")


def check_space(folder: Path, size_bytes: int, remedy: str) -> None:
    free, needed = shutil.disk_usage(folder).free, size_bytes + _SPARE_DISK_BYTES
    if free < needed:
        raise RigError(
            f"this run needs {needed / 1e9:.1f} GB free and {folder} has {free / 1e9:.1f}; "
            f"choose another disk with --data, or write less with {remedy}"
        )


def first_line(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout.partition("\n")[0]


def _unwind(number: int, _: object) -> None:
    # A second Ctrl-C must not cut short the deleting of gigabytes.
    for each in _STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)
