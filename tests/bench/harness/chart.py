"""`scripts/bench chart`: draws the main figures of a saved run as SVG, on stdout."""

import argparse
from html import escape
from pathlib import Path
from statistics import median

from harness import command
from harness.figures import Figure
from harness.results import Run
from harness.systems import TITLES
from harness.table import rounded
from harness.tool import CheckError

_SHOWN = {
    *("bulk_mb_per_s", "bulk_broker_cpu", "small_per_s", "small_broker_cpu"),
    *("latency_p50", "latency_p99", "tail_mb_per_s", "durable_per_s"),
    *("memory_peak", "start"),
}
_COLOURS = {"rookery": "#0b62c4", "kafka3": "#8c959f", "kafka4": "#57606a", "floor": "#d8b25c"}

_COLUMNS = 2
_MARGIN = 16
_PANEL_WIDTH = 410
_TITLE_HEIGHT = 42
_ROW_HEIGHT = 20
_NAME_WIDTH = 72
_BAR_WIDTH = 250


def as_svg(run: Run) -> str:
    figures = [figure for figure in run.figures if figure.key in _SHOWN]
    if not figures:
        raise CheckError(
            "that run has none of the figures that the chart shows; run more workloads"
        )
    parts, top = [], _MARGIN
    for first in range(0, len(figures), _COLUMNS):
        row = figures[first : first + _COLUMNS]
        for column, figure in enumerate(row):
            parts.append(f'<g transform="translate({_MARGIN + column * _PANEL_WIDTH} {top})">')
            parts += [*_panel(run, figure), "</g>"]
        bars = max(sum(1 for name in run.names if run.samples(name, f)) for f in row)
        top += _TITLE_HEIGHT + bars * _ROW_HEIGHT + _MARGIN

    notes = ["Bars are medians; lines span the lowest to the highest sample."]
    notes += [f"{name.capitalize()}: {text}" for name, text in run.conditions.items()]
    for note in notes:
        top += _ROW_HEIGHT
        parts.append(_text(_MARGIN, top - 8, note, 'fill="#57606a"'))
    width, height = 2 * _MARGIN + _COLUMNS * _PANEL_WIDTH, top + _MARGIN // 2
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" role="img">',
            "<title>Rookery's benchmark</title>",
            f'<rect width="{width}" height="{height}" fill="#fff"/>',  # Also on a dark page.
            *parts,
            "</svg>",
        ]
    )


def _panel(run: Run, figure: Figure) -> list[str]:
    hint = f"{'More' if figure.more_is_better else 'Less'} is better."
    if lead := run.lead(figure):
        hint += f" Lead over Kafka: {rounded(lead)}x"
    parts = [
        _text(0, 14, f"{figure.label} ({figure.unit})", 'font-size="14" font-weight="bold"'),
        _text(0, 31, hint, 'fill="#57606a"'),
    ]
    samples = {name: each for name in run.names if (each := run.samples(name, figure))}
    scale = _BAR_WIDTH / max(map(max, samples.values()))
    for row, (name, each) in enumerate(samples.items()):
        y = _TITLE_HEIGHT + row * _ROW_HEIGHT
        low, high = (_NAME_WIDTH + value * scale for value in (min(each), max(each)))
        parts += [
            _text(0, y + 11, TITLES[name]),
            f'<rect x="{_NAME_WIDTH}" y="{y}" width="{max(median(each) * scale, 1):.1f}" '
            f'height="14" fill="{_COLOURS[name]}"/>',
            f'<path d="M{low:.1f} {y + 7}H{high:.1f}" stroke="#000"/>',
            _text(high + 6, y + 11, rounded(median(each))),
        ]
    return parts


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="bench", usage="see scripts/bench --help", add_help=False)
    parser.add_argument("json", type=Path, nargs="?", default=Path("build/bench/results.json"))
    command.run(lambda: print(as_svg(Run.load(parser.parse_args().json))))
