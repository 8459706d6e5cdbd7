"""What can happen to the log directory of a broker that is down."""

import os
import shutil
from pathlib import Path
from random import Random

_BATCH_HEADER_BYTES = 61


def tear_tails(log_dir: Path, random: Random) -> None:
    """Leaves the last batch of each log incomplete."""
    for segment in _last_segments(log_dir):
        _shorten(segment, random.randrange(1, _BATCH_HEADER_BYTES))


def lose_power(log_dir: Path, random: Random) -> None:
    """Loses the end of each log, or leaves zeros there, and makes the machine seem restarted."""
    for segment in _last_segments(log_dir):
        size = segment.stat().st_size
        _shorten(segment, random.choice([0, random.randrange(2000), random.randrange(size), size]))
        if random.random() < 0.3:
            os.truncate(segment, size)
    if log_dir.exists():
        (log_dir / ".kafka_cleanshutdown").unlink(missing_ok=True)
        (log_dir / "rookery-boot-id").write_text("an earlier boot\n")


def empty_disk(log_dir: Path, _: Random) -> None:
    if log_dir.exists():
        shutil.rmtree(log_dir)
    log_dir.mkdir()


def _last_segments(log_dir: Path) -> list[Path]:
    """Of each log, the last segment that holds anything."""
    filled = (each for each in sorted(log_dir.glob("*/*.log")) if each.stat().st_size > 0)
    return list({segment.parent: segment for segment in filled}.values())


def _shorten(segment: Path, by_bytes: int) -> None:
    os.truncate(segment, max(segment.stat().st_size - by_bytes, 0))
