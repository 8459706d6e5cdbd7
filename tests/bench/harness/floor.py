"""Three of the floor's relays, tests/bench/floor, for as long as one load lasts."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness.generator import Generator
from harness.tool import Tool
from harness.workloads import RECYCLED_SEGMENT_BYTES, REPLICAS, Load
from rig import wait_until
from rig.process import Daemon, Port

DESCRIPTION = "a bare relay that receives, checksums, writes and forwards to two followers"

_DEFAULT_SEGMENT_BYTES = 1 << 30


@contextmanager
def generator_for(load: Load, build: Path, home: Path) -> Iterator[Generator]:
    with ExitStack() as stack:
        ports = []
        for _ in range(REPLICAS):
            port = Port()
            stack.callback(port.release)
            ports.append(port.number)

        # A relay keeps all the partitions of one leader in one series of files.
        segment_bytes = RECYCLED_SEGMENT_BYTES if load.is_recycled else _DEFAULT_SEGMENT_BYTES
        segment_bytes *= max(load.partitions // REPLICAS, 1)
        relays = []
        for n in range(REPLICAS):
            own = home / f"{load.topic}-relay-{n + 1}"
            folder = own / "data" / f"{load.topic}-all"
            folder.mkdir(parents=True)
            words = [
                build / "tests/bench/bench_floor",
                folder,
                segment_bytes,
                int(load.is_recycled),
            ]
            words += ports[n:] + ports[:n]
            relay = Daemon(f"relay {n + 1}", list(map(str, words)), own / "output.log")
            stack.callback(relay.kill)
            relay.launch()
            relays.append(relay)

        def check_alive() -> None:
            for relay in relays:
                relay.check_alive()

        def are_ready() -> bool:
            check_alive()
            return all("ready" in relay.last_words() for relay in relays)

        wait_until(are_ready, "the relays have found each other")
        yield Generator(Tool(build, ports, check_alive), relays, load, None)
