"""The command line. tests/bench/failover/run builds what this needs, and documents the options."""

import argparse
import logging
import multiprocessing
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import KafkaException, libversion

from failover.report import TITLES, Report, number
from failover.trials import FAULTS, LOST, TICK_MS, Company, Sample
from harness import machine
from rig import KAFKA_VERSION, HostedCluster, Kafka, RigError, Rookery, Server


class Job(NamedTuple):
    """The rounds of one fault on one system, which share a cluster."""

    system: str
    server: Server
    fault: str
    rounds: int
    data: Path

    @property
    def runs_alone(self) -> bool:
        company = FAULTS[self.fault].company
        return company == Company.NEVER or (
            company == Company.KAFKA_ONLY and self.system != "kafka"
        )


class Outcome(NamedTuple):
    job: Job
    samples: list[Sample]
    error: str | None


def _parse_options() -> argparse.Namespace:
    usage = "see scripts/bench failover --help"
    parser = argparse.ArgumentParser(prog="bench", usage=usage, add_help=False, allow_abbrev=False)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--only", choices=TITLES)
    parser.add_argument("--fault", choices=FAULTS, action="append")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--parallel", type=int, default=4)
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    if options.rounds < 1 or options.parallel < 1:
        parser.error("--rounds and --parallel must be at least 1")
    return options


def _say(text: str) -> None:
    sys.stderr.write(f"{text}\n")  # In one piece, since several processes share the stream.


def _leave_signals_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _work(job: Job) -> Outcome:
    """Runs in a process of its own, which moves into the cluster's network."""
    name = f"{TITLES[job.system]}, {job.fault}"
    home = Path(tempfile.mkdtemp(prefix=f"{job.system}-{job.fault}-", dir=job.data))
    logging.basicConfig(filename=home / "clients.log", format="%(asctime)s %(message)s")
    samples: list[Sample] = []
    _say(f"{name}: starting a cluster")
    try:
        with HostedCluster(job.server, 3, {}, home, zookeepers=1, tick_ms=TICK_MS) as cluster:
            for n in range(1, job.rounds + 1):
                samples.append(sample := FAULTS[job.fault].trial(cluster, f"round-{n}"))
                figures = ", ".join(f"{figure} {number(value)}" for figure, value in sample.items())
                _say(f"{name}, round {n} of {job.rounds}: {figures}")
                # Kafka does not promise to survive these, so for it a loss is only a figure.
                if job.system == "rookery" and sample.get(LOST):
                    raise RigError("acknowledged records are lost")
    except (RigError, KafkaException, OSError) as error:
        _say(f"{name}: FAILED")
        return Outcome(job, samples, f"{name}: {error}\nIts files are in {home}")
    shutil.rmtree(home)
    return Outcome(job, samples, None)


def _work_through(jobs: list[Job], parallel: int, report: Report) -> None:
    context = multiprocessing.get_context("fork")
    with context.Pool(parallel, _leave_signals_to_the_parent, maxtasksperchild=1) as pool:
        for job, samples, error in pool.imap(_work, jobs):
            for sample in samples:
                report.add(job.system, job.fault, sample)
            if error is not None:
                report.errors.append(error)
        pool.close()
        pool.join()


def _first_line(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout.partition("\n")[0]


def _run(options: argparse.Namespace) -> list[str]:
    data = options.build / "failover"
    shutil.rmtree(data, ignore_errors=True)  # What a failed or interrupted run left.
    data.mkdir(parents=True)
    json_path = options.json or options.build / "failover.json"
    json_path.write_text("")  # Finds a bad path now, and lets no old results pass for new ones.

    conditions = {"machine": machine.describe()}
    servers: dict[str, Server] = {}
    if options.only != "kafka":
        rookery = servers["rookery"] = Rookery(options.build / "rookery")
        conditions["rookery"] = _first_line(str(rookery.binary.resolve()), "--version")
    if options.only != "rookery":
        servers["kafka"] = Kafka()
        conditions["kafka"] = f"{KAFKA_VERSION} with ZooKeeper, {_first_line('java', '--version')}"
    conditions["client"] = f"librdkafka {libversion()[0]}"
    conditions["rounds"] = f"{options.rounds}, with up to {options.parallel} clusters at a time"

    report = Report(list(servers), conditions)
    for system, server in servers.items():
        jobs = [
            Job(system, server, name, options.rounds if fault.repeated else 1, data)
            for name, fault in FAULTS.items()
            if name in (options.fault or FAULTS)
        ]
        _work_through([job for job in jobs if job.runs_alone], 1, report)
        _work_through([job for job in jobs if not job.runs_alone], options.parallel, report)

    print(report.as_markdown(), flush=True)
    json_path.write_text(report.as_json())
    _say(f"The samples are in {json_path}")
    return report.errors


def main() -> None:
    options = _parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        errors = _run(options)
    except (OSError, subprocess.CalledProcessError) as error:
        errors = [str(error)]
    except KeyboardInterrupt:
        errors = ["interrupted"]
    if errors:
        sys.exit("\n".join(f"bench: {error}" for error in errors))


if __name__ == "__main__":
    main()
