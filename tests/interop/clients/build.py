"""Compiles the drivers. Run as a program, it gives its arguments to javac, for each client."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rig import CACHE, JAVA_LOGGER, KAFKA_VERSION, classpath

JAVA_CLIENTS = {"java-3": KAFKA_VERSION, "java-4": "4.4.0"}

# These JVMs live too briefly to repay the optimising compiler.
SMALL_JVM = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
QUIET_JAVA = ("java", *SMALL_JVM, "-Xmx256m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")

_SOURCES = Path(__file__).parents[1] / "drivers"


def java_driver(version: str, classes: Path, javac_options: Sequence[str] = ()) -> list[str]:
    """Compiles into `classes` against that kafka-clients, and returns the command to run."""
    return [*_compile("java", f"kafka-clients:{version}", classes, javac_options), "Driver"]


def streams_application(classes: Path, javac_options: Sequence[str] = ()) -> list[str]:
    """Likewise for the application that counts words."""
    library = f"kafka-streams:{KAFKA_VERSION}"
    return [*_compile("streams", library, classes, javac_options), "WordCount"]


def _compile(folder: str, library: str, classes: Path, javac_options: Sequence[str]) -> list[str]:
    jars = classpath(JAVA_LOGGER, f"org.apache.kafka:{library}")
    javac = ["javac", *(f"-J{option}" for option in SMALL_JVM), *javac_options]
    sources = sorted(_SOURCES.glob(f"{folder}/*.java"))
    subprocess.run([*javac, "-cp", jars, "-d", str(classes), *map(str, sources)], check=True)
    return [*QUIET_JAVA, "-cp", f"{classes}:{jars}"]


def go_driver() -> list[str]:
    """Compiles the franz-go driver, and returns the command to run."""
    program = str(CACHE / "franz-go-driver")
    subprocess.run(
        ["go", "build", "-buildvcs=false", "-o", program], cwd=_SOURCES / "go", check=True
    )
    return [program]


if __name__ == "__main__":
    for each in JAVA_CLIENTS.values():
        with tempfile.TemporaryDirectory() as scratch:
            try:
                java_driver(each, Path(scratch), sys.argv[1:])
            except subprocess.CalledProcessError:
                sys.exit(f"javac complains with kafka-clients {each}")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            streams_application(Path(scratch), sys.argv[1:])
        except subprocess.CalledProcessError:
            sys.exit("javac complains of the Streams application")
