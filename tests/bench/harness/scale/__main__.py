"""The command line of `scripts/bench scale`, which documents the options."""

import argparse
import json
import resource
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness import command, machine, network
from harness.scale.scenarios import CONNECTIONS, LOG, PARTITIONS, Scenario
from harness.scale.trial import Confined, Trial
from harness.table import markdown, rounded
from harness.tool import CheckError
from rig import Cluster, RigError, Settings

_DEFAULT_SIZES = {"partitions": [1000, 10_000], "log_gb": [1, 10], "connections": [10_000]}
_SETTINGS: Settings = {"min.insync.replicas": 2, "auto.create.topics.enable": False}


@dataclass
class Outcome:
    size: int
    figures: dict[str, float] = field(default_factory=dict)
    gave_way: str | None = None  # Why the steps after these figures were not done.


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", usage="see scripts/bench --help", add_help=False)
    parser.add_argument("--build", type=Path, required=True)
    for key in _DEFAULT_SIZES:
        parser.add_argument(f"--{key.replace('_', '-')}", type=int, action="append", default=[])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--json", type=Path)
    parser.add_argument("--keep", action="store_true")
    options = parser.parse_args()
    if any(size < 1 for key in _DEFAULT_SIZES for size in vars(options)[key]):
        parser.error("a size must be at least 1")
    return options


def _raise_own_limit(needed: int) -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < needed:
        raise RigError(
            f"this run needs {needed} descriptors and may have {hard}; "
            "raise `ulimit -Hn`, or ask for fewer --connections"
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _try_size(scenario: Scenario, size: int, options: argparse.Namespace) -> Outcome:
    build, outcome = options.build.resolve(), Outcome(size)
    server = Confined(build / "rookery", scenario.descriptors(size))
    with (
        tempfile.TemporaryDirectory(prefix="scale-", dir=options.data or build) as home,
        Cluster(server, 3, _SETTINGS, Path(home)) as cluster,
    ):
        trial = Trial(f"{size:,} {scenario.unit}", cluster, build, outcome.figures)
        try:
            scenario.run(trial, size)
        except (CheckError, RigError, OSError) as error:
            outcome.gave_way = str(error)
            trial.say(f"gave way: {error}")
        if options.keep or outcome.gave_way:
            kept = build / f"scale-{scenario.key}-{size}"
            kept.mkdir(exist_ok=True)
            for daemon in (cluster.zookeeper, *cluster.brokers.values()):
                (kept / f"{daemon.output.parent.name}.log").write_bytes(daemon.output.read_bytes())
            trial.say(f"what the servers logged is in {kept}")
    return outcome


def _as_markdown(scenario: Scenario, outcomes: list[Outcome]) -> str:
    first, last = outcomes[0], outcomes[-1]
    judged = next((each for each in outcomes if each.size == scenario.goal_size), None)
    heading = ["Figure", *(f"{each.size:,} {scenario.unit}" for each in outcomes)]
    if first is not last:
        heading.append(f"Growth, for {last.size / first.size:.3g}x the work")
    if judged and scenario.goals:
        heading.append(f"Goal at {judged.size:,}")

    rows = []
    for label in max((each.figures for each in outcomes), key=len):
        row = [label, *(rounded(e.figures[label]) if label in e.figures else "" for e in outcomes)]
        if first is not last:
            known = first.figures.get(label) and label in last.figures
            row.append(f"{rounded(last.figures[label] / first.figures[label])}x" if known else "")
        if judged and scenario.goals:
            goal = scenario.goals.get(label)
            is_met = goal and judged.figures.get(label, goal) < goal
            row.append(f"under {goal:g}: {'met' if is_met else 'missed'}" if goal else "")
        rows.append(row)
    failures = [f"\n\nAt {e.size:,}, it gave way: {e.gave_way}" for e in outcomes if e.gave_way]
    return markdown(heading, rows) + "".join(failures)


def _run(options: argparse.Namespace) -> None:
    sizes = {key: sorted(set(vars(options)[key])) for key in _DEFAULT_SIZES}
    if not any(sizes.values()):
        sizes = _DEFAULT_SIZES
    # Each replica of a partition has a folder and a few small files.
    needed = max([n * 3 * 32_000 for n in sizes["partitions"]] + [0])
    needed = max([n * 1_050_000_000 for n in sizes["log_gb"]] + [needed])
    command.check_space(options.data or options.build, needed, "--log-gb or --partitions")
    _raise_own_limit(max([1024] + [2 * count for count in sizes["connections"]]))
    json_path = options.json or options.build / "scale.json"
    json_path.write_text("")  # Finds a bad path now, and lets no old results pass for new ones.

    conditions = {
        "machine": machine.describe(),
        "rookery": command.first_line(options.build / "rookery", "--version"),
        "network": network.set_up(),
    }
    results: dict[str, list[Outcome]] = {}
    for scenario in (PARTITIONS, LOG, CONNECTIONS):
        if outcomes := [_try_size(scenario, size, options) for size in sizes[scenario.key]]:
            results[scenario.key] = outcomes
            print(_as_markdown(scenario, outcomes), end="\n\n", flush=True)
    print("\n".join(f"- {name.capitalize()}: {text}" for name, text in conditions.items()))
    json_path.write_text(
        json.dumps({"conditions": conditions, **results}, indent=2, default=asdict)
    )
    print(f"The figures are in {json_path}", file=sys.stderr)
    if any(each.gave_way for outcomes in results.values() for each in outcomes):
        raise CheckError("the cluster gave way at one size or more")


if __name__ == "__main__":
    command.run(lambda: _run(_parse_options()))
