"""Java properties files."""

from collections.abc import Mapping
from pathlib import Path

Settings = Mapping[str, str | int | bool | Path]


def write_properties(path: Path, settings: Settings) -> None:
    with path.open("w") as file:
        for key, value in settings.items():
            print(f"{key}={str(value).lower() if isinstance(value, bool) else value}", file=file)
