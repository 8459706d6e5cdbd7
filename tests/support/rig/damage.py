"""What can happen to the log directory of a broker that is down."""

import os
import shutil
from pathlib import Path
from random import Random

_UNCOUNTED_BYTES = 12  # A batch's length leaves out its base offset and itself.


def tear_tails(log_dir: Path, batches: int) -> None:
    """Takes up to that many batches off each log, and leaves the first of them half there."""
    for segment in _last_segments(log_dir):
        data = segment.read_bytes()
        middles, position = [], 0
        while position < len(data):
            length = data[position + 8 : position + _UNCOUNTED_BYTES]
            size = min(_UNCOUNTED_BYTES + int.from_bytes(length, "big"), len(data) - position)
            middles.append(position + (size + 1) // 2)
            position += size
        os.truncate(segment, middles[-batches:][0])


def lose_power(log_dir: Path, random: Random) -> None:
    """Loses the end of each log, or leaves zeros there, and makes the machine seem restarted."""
    for segment in _last_segments(log_dir):
        size = segment.stat().st_size
        lost = random.choice([0, random.randrange(2000), random.randrange(size), size])
        os.truncate(segment, max(size - lost, 0))
        if random.random() < 0.3:
            os.truncate(segment, size)
    if log_dir.exists():
        (log_dir / ".kafka_cleanshutdown").unlink(missing_ok=True)
        (log_dir / "rookery-boot-id").write_text("an earlier boot\n")


def empty_disk(log_dir: Path) -> None:
    if log_dir.exists():
        shutil.rmtree(log_dir)
    log_dir.mkdir()


def _last_segments(log_dir: Path) -> list[Path]:
    """Of each log, the last segment that holds anything."""
    filled = (each for each in sorted(log_dir.glob("*/*.log")) if each.stat().st_size > 0)
    return list({segment.parent: segment for segment in filled}.values())
