"""The command line. scripts/bench builds what this needs, and documents the options."""

import argparse
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from harness import machine, network
from harness.tool import CheckError
from harness.measure import Measurement, Plan
from harness.report import TITLES, Report
from harness.workloads import GB, LOADS, WORKLOADS
from rig import KAFKA_VERSION, Kafka, RigError, Rookery, Server, kafka_classpath

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SPARE_DISK_BYTES = GB


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", usage="see scripts/bench --help", add_help=False)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--only", choices=TITLES)
    parser.add_argument("--workload", choices=WORKLOADS, action="append")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--warm", type=int)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    if options.warm is not None and options.warm < 1:
        parser.error("--warm must be at least 1 second")
    return options


def _make_plan(options: argparse.Namespace) -> Plan:
    chosen = options.workload or WORKLOADS
    loads = [load for name in LOADS if name in chosen for load in LOADS[name]]
    if options.quick:
        loads = [load.shortened() for load in loads]
    if options.warm:
        loads = [replace(load, warm_s=options.warm) for load in loads]
    starts = 1 if options.quick else 5
    return Plan(
        starts=starts if "start" in chosen else 0,
        loads=loads,
        generator=options.build.resolve(),
        data=options.data or options.build,
    )


def _check_space(plan: Plan) -> None:
    free, needed = shutil.disk_usage(plan.data).free, plan.disk_bytes + _SPARE_DISK_BYTES
    if free < needed:
        raise RigError(
            f"this run needs {needed / GB:.1f} GB free and {plan.data} has {free / GB:.1f}; "
            "choose another disk with --data, or write less with --quick"
        )


def _first_line(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout.partition("\n")[0]


def _unwind(number: int, _: object) -> None:
    # A second Ctrl-C must not cut short the deleting of gigabytes.
    for each in _STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


def _run(options: argparse.Namespace) -> None:
    plan = _make_plan(options)
    _check_space(plan)
    json_path = options.json or options.build / "results.json"
    json_path.write_text("")  # Finds a bad path now, and lets no old results pass for new ones.

    conditions = {"machine": machine.describe()}
    servers: dict[str, Server] = {}
    if options.only != "kafka":
        rookery = servers["rookery"] = Rookery(options.build.resolve() / "rookery")
        conditions["rookery"] = _first_line(str(rookery.binary), "--version")
    if options.only != "rookery":
        kafka_classpath()  # May download, which the private network cannot.
        kafka = servers["kafka"] = Kafka()
        java = _first_line("java", "--version")
        conditions["kafka"] = f"{KAFKA_VERSION} with ZooKeeper, heap {kafka.heap}, {java}"
    conditions["network"] = network.set_up()
    if options.quick:
        conditions["caution"] = "a quick run, too short to warm Kafka; do not quote it"

    results = {name: Measurement(TITLES[name], each, plan).run() for name, each in servers.items()}
    report = Report(conditions, results)
    print(report.as_markdown())
    json_path.write_text(report.as_json())
    print(f"Every check passed. The samples are in {json_path}", file=sys.stderr)


def main() -> None:
    options = _parse_options()
    for number in _STOP_SIGNALS:
        signal.signal(number, _unwind)
    try:
        _run(options)
    except (CheckError, RigError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
