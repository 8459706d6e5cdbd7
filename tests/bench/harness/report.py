"""The results of a run, as Markdown and as JSON."""

import json
import math
from dataclasses import asdict, dataclass
from statistics import median

from harness.measure import Results
from harness.workloads import FIGURES, Figure

TITLES = {"rookery": "Rookery", "kafka": "Kafka"}


@dataclass(frozen=True)
class Report:
    conditions: dict[str, str]
    systems: dict[str, Results]

    def as_markdown(self) -> str:
        with_lead = self.systems.keys() == TITLES.keys()
        rows = [["Figure", *(TITLES[name] for name in self.systems)]]
        if with_lead:
            rows[0].append("Rookery's lead")
        rows.append(["---"] + ["---:"] * (len(rows[0]) - 1))
        for figure in self._figures():
            row = [f"{figure.label} ({figure.unit})"]
            row += [_spread(results.samples[figure]) for results in self.systems.values()]
            if with_lead:
                lead = self._lead(figure)
                row.append("" if lead is None else f"{_rounded(lead)}x")
            rows.append(row)

        lines = [f"| {' | '.join(row)} |" for row in rows]
        lines += ["", "Medians, with the lowest and highest sample in brackets.", ""]
        lines += [f"- {name.capitalize()}: {text}" for name, text in self.conditions.items()]
        lines += [
            f"- {TITLES[name]}'s warming: {_warming(results)}"
            for name, results in self.systems.items()
            if results.warming
        ]
        return "\n".join(lines)

    def as_json(self) -> str:
        figures = {
            figure.key: {
                "unit": figure.unit,
                "lead": self._lead(figure),
                **{name: _summary(each.samples[figure]) for name, each in self.systems.items()},
            }
            for figure in self._figures()
        }
        warming = {
            name: {topic: asdict(each) for topic, each in results.warming.items()}
            for name, results in self.systems.items()
        }
        document = {"conditions": self.conditions, "figures": figures, "warming": warming}
        return json.dumps(document, indent=2, ensure_ascii=False) + "\n"

    def _figures(self) -> list[Figure]:
        return [f for f in FIGURES if all(f in each.samples for each in self.systems.values())]

    def _lead(self, figure: Figure) -> float | None:
        """How many times better Rookery's median is: under 1 if it is worse."""
        if not figure.compared or self.systems.keys() != TITLES.keys():
            return None
        ours, theirs = (median(self.systems[name].samples[figure]) for name in ("rookery", "kafka"))
        return ours / theirs if figure.more_is_better else theirs / ours


def _summary(samples: list[float]) -> dict[str, object]:
    return {"median": median(samples), "min": min(samples), "max": max(samples), "samples": samples}


def _spread(samples: list[float]) -> str:
    return f"{_rounded(median(samples))} ({_rounded(min(samples))} to {_rounded(max(samples))})"


def _rounded(value: float) -> str:
    """To three significant digits, with no exponent."""
    places = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{round(value, places):,.{max(places, 0)}f}"


def _warming(results: Results) -> str:
    return ", ".join(
        f"{topic} {each.seconds:.0f} s ({'levelled off' if each.levelled_off else 'hit its bound'})"
        for topic, each in results.warming.items()
    )
