"""The command line. scripts/bench builds what this needs, and documents the options."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from harness import command, floor, machine, network, report, systems
from harness.measure import Measurement, Plan
from harness.results import Results, Run
from harness.systems import TITLES
from harness.workloads import GB, LOADS, WORKLOADS
from rig import kafka_tools_classpath

_WARM_S = 600
_DISK_BYTES = 14 * GB  # Rounds end by the clock, so this allows for fast brokers.


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", usage="see scripts/bench --help", add_help=False)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--only", choices=TITLES, action="append")
    parser.add_argument("--workload", choices=WORKLOADS, action="append")
    parser.add_argument("--against", type=Path)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--warm", type=int)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    if options.warm is not None and options.warm < 1:
        parser.error("--warm must be at least 1 second")
    if options.against and not options.only:
        parser.error("--against stands in for the systems that are not run, so it needs --only")
    return options


def _make_plan(options: argparse.Namespace) -> Plan:
    chosen = options.workload or WORKLOADS
    plan = Plan(
        build=options.build.resolve(),
        data=options.data or options.build,
        starts=5 if "start" in chosen else 0,
        loads=[load for name in LOADS if name in chosen for load in LOADS[name]],
        rounds=5,
        warm_s=options.warm or _WARM_S,
        tool_rounds=3 if "tools" in chosen else 0,
        tool_records=300_000,
    )
    if not options.quick:
        return plan
    return replace(
        plan,
        starts=min(plan.starts, 1),
        loads=[replace(x, round_s=1, backlog_bytes=x.backlog_bytes // 10) for x in plan.loads],
        rounds=1,
        warm_s=options.warm or 1,
        tool_rounds=min(plan.tool_rounds, 1),
        tool_records=20_000,
    )


def _borrow(run: Run, path: Path, measured: list[str]) -> None:
    earlier = Run.load(path)
    names = [name for name in earlier.names if name not in measured]
    run.systems |= {name: earlier.systems[name] for name in names}
    if names:
        titles = ", ".join(TITLES[name] for name in names)
        run.conditions["from an earlier run"] = f"{titles}, on {earlier.conditions['machine']}"
        if "caution" in earlier.conditions:
            run.conditions["caution"] = earlier.conditions["caution"]


def _run(options: argparse.Namespace) -> None:
    plan = _make_plan(options)
    names = [name for name in TITLES if name in (options.only or TITLES)]
    command.check_space(plan.data, _DISK_BYTES // (10 if options.quick else 1), "--quick")

    run = Run({"machine": machine.describe()}, {})
    if options.against:
        _borrow(run, options.against, names)
    if options.quick:
        run.conditions["caution"] = "a quick run, too short to warm Kafka; do not quote it"
    # A run of minutes is not overwritten by a try of seconds.
    is_whole = not (options.only or options.workload or options.quick)
    json_path = options.json or options.build / ("results.json" if is_whole else "partial.json")
    run.save(json_path)  # Finds a bad path now, and lets no old results pass for new ones.

    brokers = {name: systems.prepare(name, plan.build) for name in names if name != "floor"}
    if plan.tool_rounds and brokers:
        kafka_tools_classpath()  # May download, which the private network cannot.
    run.conditions["network"] = network.set_up()

    for name in names:
        results = Results(brokers[name].description if name in brokers else floor.DESCRIPTION)
        measurement = Measurement(TITLES[name], plan, results)
        if name in brokers:
            measurement.run_brokers(brokers[name])
        else:
            measurement.run_floor()
        run.systems[name] = results
        run.save(json_path)  # If the next system fails, --against can take up from here.

    measured = {key for name in names for key in run.systems[name].samples}
    shown = {
        name: replace(each, samples={k: v for k, v in each.samples.items() if k in measured})
        for name, each in run.systems.items()
    }
    print(report.as_markdown(Run(run.conditions, shown) if options.workload else run))
    print(f"Every check passed. The samples are in {json_path}", file=sys.stderr)


if __name__ == "__main__":
    command.run(lambda: _run(_parse_options()))
