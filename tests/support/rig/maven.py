"""Classpaths for pinned artifacts from Maven Central."""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

from rig.paths import CACHE
from rig.process import RigError

_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"

_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>rookery</groupId><artifactId>classpath</artifactId><version>0</version>
  <dependencies>{}</dependencies>
</project>
"""
_DEPENDENCY = (
    "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
)


def classpath(*artifacts: str) -> str:
    """The jars of each GROUP:ARTIFACT:VERSION and of all that they need, joined by colons.

    Maven runs only the first time, or when a jar has since gone from its local repository.
    """
    saved = CACHE / "classpaths" / hashlib.sha256(" ".join(artifacts).encode()).hexdigest()[:16]
    if not saved.exists() or not all(Path(jar).exists() for jar in saved.read_text().split(":")):
        _resolve(artifacts, saved)
    return saved.read_text()


def _resolve(artifacts: tuple[str, ...], saved: Path) -> None:
    print(f"Fetching {', '.join(artifacts)} with Maven", file=sys.stderr)
    saved.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=saved.parent) as scratch:
        dependencies = "".join(_DEPENDENCY.format(*each.split(":")) for each in artifacts)
        Path(scratch, "pom.xml").write_text(_POM.format(dependencies))
        result = Path(scratch, "classpath")
        maven = subprocess.run(
            ["mvn", "--batch-mode", "--quiet", _GOAL, f"-Dmdep.outputFile={result}"],
            cwd=scratch,
            capture_output=True,
            text=True,
            check=False,
        )
        if maven.returncode != 0:
            raise RigError(f"Maven could not resolve {artifacts}:\n{maven.stdout}{maven.stderr}")
        result.replace(saved)
