"""Programs from Debian packages that, if they were installed, would start a service."""

import subprocess
import tempfile
from pathlib import Path

from rig.paths import CACHE
from rig.process import RigError


def unpacked(package: str) -> Path:
    """The root of the package's files. It is unpacked once, and none of its scripts is run."""
    root = CACHE / "debian" / package
    if root.exists():
        return root
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        download = subprocess.run(
            ["apt-get", "download", package], cwd=scratch, capture_output=True, text=True
        )
        if download.returncode != 0:
            raise RigError(f"cannot download {package}; try apt-get update:\n{download.stderr}")
        (archive,) = Path(scratch).glob("*.deb")
        subprocess.run(["dpkg-deb", "--extract", archive, "root"], cwd=scratch, check=True)
        Path(scratch, "root").rename(root)
    return root
