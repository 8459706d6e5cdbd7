"""Numbers and tables as Markdown."""

import math


def rounded(value: float) -> str:
    """To three significant digits, with no exponent."""
    places = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{round(value, places):,.{max(places, 0)}f}"


def markdown(heading: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["---:"] * (len(heading) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *rows))
