"""Debian's ZooKeeper server, alone or as one of an ensemble."""

import socket
from collections.abc import Sequence
from pathlib import Path

from rig.network import LOOPBACK, Host
from rig.process import Daemon
from rig.properties import Settings, write_properties

_COMMAND = (
    "java",
    "-Xmx256m",
    "-Xms16m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-cp",
    "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar",
)
_ALONE = "org.apache.zookeeper.server.ZooKeeperServerMain"
_IN_ENSEMBLE = "org.apache.zookeeper.server.quorum.QuorumPeerMain"


class ZooKeeper(Daemon):
    def __init__(
        self,
        home: Path,
        port: int,
        host: Host = LOOPBACK,
        ensemble: Sequence[Host] = (),
        tick_ms: int = 200,
    ) -> None:
        self.host = host
        self.port = port
        self.address = f"{host.ip}:{port}"
        (home / "data").mkdir(parents=True)
        name, main = "ZooKeeper", _ALONE
        quorum: Settings = {}
        if len(ensemble) > 1:
            own_id = ensemble.index(host) + 1
            (home / "data/myid").write_text(f"{own_id}\n")
            name, main = f"ZooKeeper {own_id}", _IN_ENSEMBLE
            servers = {f"server.{n}": f"{each.ip}:2888:3888" for n, each in enumerate(ensemble, 1)}
            quorum = {"initLimit": 10, "syncLimit": 5, **servers}
        config = home / "zoo.cfg"
        write_properties(
            config,
            {
                "dataDir": home / "data",
                "clientPortAddress": host.ip,
                "clientPort": port,
                "tickTime": tick_ms,
                "maxSessionTimeout": 120_000,  # Otherwise silently clamped to 20 ticks.
                "admin.enableServer": False,
                "4lw.commands.whitelist": "srvr,dump",
                **quorum,
            },
        )
        super().__init__(name, host.command([*_COMMAND, main, str(config)]), home / "output.log")

    def serves(self) -> bool:
        self.check_alive()
        # `ruok` says yes too early, and a connection made during start-up may never be answered.
        try:
            with socket.create_connection((self.host.ip, self.port), timeout=0.5) as connection:
                connection.sendall(b"srvr")
                with connection.makefile("rb") as reply:
                    return b"Mode:" in reply.read()
        except OSError:
            return False

    def ephemerals(self) -> set[str]:
        """The paths of the znodes that sessions hold."""
        with socket.create_connection((self.host.ip, self.port), timeout=30) as connection:
            connection.sendall(b"dump")
            with connection.makefile("r") as reply:
                return {line.strip() for line in reply if line.startswith("\t/")}
