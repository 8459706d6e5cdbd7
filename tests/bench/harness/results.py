"""The samples of a run, and their form as JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Self

from harness.figures import FIGURES, Figure
from harness.systems import KAFKAS, TITLES
from harness.tool import CheckError
from harness.warming import Warming


@dataclass
class Results:
    """Of one system."""

    description: str
    samples: dict[str, list[float]] = field(default_factory=dict)  # By the figure's key.
    warming: dict[str, Warming] = field(default_factory=dict)  # By topic.
    compression: dict[str, float] = field(default_factory=dict)  # The ratio, by topic.

    def add(self, figure: Figure, value: float) -> None:
        self.samples.setdefault(figure.key, []).append(value)


@dataclass
class Run:
    conditions: dict[str, str]
    systems: dict[str, Results]

    @property
    def names(self) -> list[str]:
        return [name for name in TITLES if name in self.systems]

    @property
    def figures(self) -> list[Figure]:
        return [f for f in FIGURES if any(self.samples(name, f) for name in self.systems)]

    def samples(self, name: str, figure: Figure) -> list[float]:
        return self.systems[name].samples.get(figure.key, []) if name in self.systems else []

    def lead(self, figure: Figure, rivals: tuple[str, ...] = KAFKAS) -> float | None:
        """How many times better Rookery's median is than the best rival's: under 1 if worse."""
        ours = self.samples("rookery", figure)
        theirs = [median(each) for name in rivals if (each := self.samples(name, figure))]
        if figure.goal is None or not ours or not theirs:
            return None
        return median(ours) / max(theirs) if figure.more_is_better else min(theirs) / median(ours)

    def save(self, path: Path) -> None:
        figures = {
            figure.key: {
                **asdict(figure),
                "lead": self.lead(figure),
                "against_floor": self.lead(figure, ("floor",)),
                **{
                    name: {"median": median(each), "min": min(each), "max": max(each)}
                    for name in self.names
                    if (each := self.samples(name, figure))
                },
            }
            for figure in self.figures
        }
        document = {"figures": figures, **asdict(self)}
        path.write_text(json.dumps(document, indent=2, ensure_ascii=False) + "\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            document = json.loads(path.read_text())
            systems = {name: Results(**each) for name, each in document["systems"].items()}
            for name, results in systems.items():
                stored = document["systems"][name]["warming"]
                results.warming = {topic: Warming(**each) for topic, each in stored.items()}
            return cls(document["conditions"], systems)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise CheckError(f"{path} is not a file that scripts/bench wrote: {error!r}") from None
