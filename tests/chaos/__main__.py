"""The command line. tests/chaos/run builds what this needs, and documents the options."""

import argparse
import logging
import os
import re
import secrets
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from confluent_kafka import KafkaException

from chaos import checker, director, history
from chaos.faults import KINDS
from chaos.stage import say
from rig import HostedCluster, RigError, Rookery

_HISTORY = "history.jsonl"
_EXAMPLES_PER_KIND = 5


def _seconds(text: str) -> int:
    if (match := re.fullmatch(r"([1-9]\d*)([smh]?)", text)) is None:
        raise argparse.ArgumentTypeError(f"'{text}' is not a time such as 90s, 30m or 2h")
    return int(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600}[match[2]]


def _parse_options() -> argparse.Namespace:
    usage = "see scripts/test chaos --help"
    parser = argparse.ArgumentParser(prog="chaos", usage=usage, add_help=False, allow_abbrev=False)
    parser.add_argument("--rookery", type=Path, required=True)
    parser.add_argument("--runs", type=Path, required=True)
    parser.add_argument("--duration", type=_seconds, default=120)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9))
    parser.add_argument("--fault", choices=KINDS, action="append")
    parser.add_argument("--keep", action="store_true")
    parser.add_argument("--check", type=Path)
    options = parser.parse_args()
    if options.check and not (options.check / _HISTORY).is_file():
        parser.error(f"{options.check} has no {_HISTORY}; name a folder that a run kept")
    if not options.check and not options.rookery.is_file():
        parser.error(f"there is no binary at {options.rookery}")
    return options


def _play(options: argparse.Namespace, home: Path) -> None:
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(filename=home / "clients.log", format="%(asctime)s %(name)s %(message)s")
    # Brokers are restarted all through the run, and a build meanwhile must not change them.
    server = Rookery(Path(shutil.copy(options.rookery, home / "rookery")))
    recorder = history.Recorder(home / _HISTORY)
    with HostedCluster(
        server, director.BROKERS, director.SETTINGS, home, zookeepers=3, tick_ms=500
    ) as cluster:
        kinds = options.fault or list(KINDS)
        director.Director(cluster, recorder, options.seed).run(options.duration, kinds)


def _passes(home: Path) -> bool:
    events = history.load(home / _HISTORY)
    counts = Counter(type(each).__name__ for each in events)
    say("checking " + ", ".join(f"{count:,} {kind}" for kind, count in sorted(counts.items())))
    anomalies = checker.check(events)
    for kind, count in Counter(each.kind for each in anomalies).items():
        print(f"{kind}: {count:,}")
        for example in [each for each in anomalies if each.kind == kind][:_EXAMPLES_PER_KIND]:
            print(f"  {example.detail}")
    return not anomalies


def _run(options: argparse.Namespace) -> bool:
    options.runs.mkdir(parents=True, exist_ok=True)
    home = Path(tempfile.mkdtemp(prefix=f"{options.seed}-", dir=options.runs))
    say(f"seed {options.seed}, {options.duration} s of faults, files in {home}")
    try:
        _play(options, home)
        passed = _passes(home)
    except (RigError, KafkaException, OSError) as error:
        say(str(error))
        passed = False
    except KeyboardInterrupt:
        say("interrupted")
        passed = False

    if passed:
        say(f"Seed {options.seed} passed.")
        if not options.keep:
            shutil.rmtree(home)
    else:
        faults = "".join(f" --fault {name}" for name in options.fault or [])
        again = f"scripts/test chaos --seed {options.seed} --duration {options.duration}s{faults}"
        say(f"FAILED. The files are in {home}. For the same faults: {again}")
    return passed


def main() -> None:
    options = _parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    passed = _passes(options.check) if options.check else _run(options)
    sys.stdout.flush()
    os._exit(0 if passed else 1)  # After a failure, clients are still waiting for their brokers.


if __name__ == "__main__":
    main()
