"""The results of a run, as Markdown."""

from statistics import median

from harness.figures import Figure
from harness.results import Results, Run
from harness.systems import TITLES
from harness.table import markdown, rounded


def as_markdown(run: Run) -> str:
    columns = {"Figure": [f"{figure.label} ({figure.unit})" for figure in run.figures]}
    for name in run.names:
        columns[TITLES[name]] = [_spread(run.samples(name, figure)) for figure in run.figures]
    columns["Lead over Kafka"] = [_times(run.lead(figure)) for figure in run.figures]
    columns["Goal"] = [_verdict(figure, run.lead(figure)) for figure in run.figures]
    columns["Against the floor"] = [_times(run.lead(f, ("floor",))) for f in run.figures]
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}

    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    lines = [markdown(list(columns), rows), ""]
    lines += ["Medians, with the lowest and highest sample in brackets.", ""]
    lines += [f"- {name.capitalize()}: {text}" for name, text in run.conditions.items()]
    lines += [f"- {TITLES[name]}: {_describe(run.systems[name])}" for name in run.names]
    ratios = {codec: r for each in run.systems.values() for codec, r in each.compression.items()}
    if ratios:
        shrinking = ", ".join(f"{ratio:.1f} times with {codec}" for codec, ratio in ratios.items())
        lines.append(f"- The records shrink {shrinking}")
    return "\n".join(lines)


def _spread(samples: list[float]) -> str:
    if not samples:
        return ""
    if len(samples) == 1:
        return rounded(samples[0])
    return f"{rounded(median(samples))} ({rounded(min(samples))} to {rounded(max(samples))})"


def _times(lead: float | None) -> str:
    return "" if lead is None else f"{rounded(lead)}x"


def _verdict(figure: Figure, lead: float | None) -> str:
    if lead is None or figure.goal is None:
        return ""
    goal = "ahead" if figure.goal == 1 else f"{figure.goal:g}x"
    return f"{goal}: {'met' if lead >= figure.goal else 'missed'}"


def _describe(results: Results) -> str:
    warming = ", ".join(
        f"{topic} {each.seconds:.0f} s of {each.bound_s:.0f} "
        f"({'levelled off' if each.levelled_off else 'hit its bound'})"
        for topic, each in results.warming.items()
    )
    return results.description + (f". Warming: {warming}" if warming else "")
