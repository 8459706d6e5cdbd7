"""The results of a run, as Markdown and as JSON."""

import json
from dataclasses import dataclass, field
from statistics import median

from failover.trials import FAULTS, Sample

TITLES = {"rookery": "Rookery", "kafka": "Kafka"}


@dataclass
class Report:
    systems: list[str]
    conditions: dict[str, str]
    # By fault, then figure, then system.
    samples: dict[str, dict[str, dict[str, list[float]]]] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    def add(self, system: str, fault: str, sample: Sample) -> None:
        figures = self.samples.setdefault(fault, {})
        for figure, value in sample.items():
            figures.setdefault(figure, {}).setdefault(system, []).append(value)

    def as_markdown(self) -> str:
        rows = [
            ["Fault", "Figure", *(TITLES[name] for name in self.systems)],
            ["---", "---", *["---:"] * len(self.systems)],
        ]
        for name, fault in FAULTS.items():
            for n, (figure, values) in enumerate(self.samples.get(name, {}).items()):
                cells = [_cell(values.get(system, [])) for system in self.systems]
                rows.append([fault.title if n == 0 else "", figure, *cells])
        lines = [f"| {' | '.join(row)} |" for row in rows]
        lines += ["", "Medians, with the worst round in brackets where there were several.", ""]
        lines += [f"- {name.capitalize()}: {text}" for name, text in self.conditions.items()]
        return "\n".join(lines)

    def as_json(self) -> str:
        faults = {
            fault: {
                figure: {
                    system: {"median": median(each), "worst": max(each), "samples": each}
                    for system, each in values.items()
                }
                for figure, values in figures.items()
            }
            for fault, figures in self.samples.items()
        }
        document = {"conditions": self.conditions, "faults": faults, "errors": self.errors}
        return json.dumps(document, indent=2) + "\n"


def number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.2f}"


def _cell(values: list[float]) -> str:
    if len(values) < 2:
        return number(values[0]) if values else "failed"
    return f"{number(median(values))} ({number(max(values))})"
