"""Debian's ZooKeeper server, alone, on a loopback port."""

import socket
from pathlib import Path

from rig.process import HOST, Daemon
from rig.properties import write_properties

_COMMAND = (
    "java",
    "-Xmx256m",
    "-Xms16m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-cp",
    "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar",
    "org.apache.zookeeper.server.ZooKeeperServerMain",
)


class ZooKeeper(Daemon):
    def __init__(self, home: Path, port: int) -> None:
        self.port = port
        self.address = f"{HOST}:{port}"
        home.mkdir()
        config = home / "zoo.cfg"
        write_properties(
            config,
            {
                "dataDir": home / "data",
                "clientPortAddress": HOST,
                "clientPort": port,
                "tickTime": 200,
                "maxSessionTimeout": 120_000,  # Otherwise silently clamped to 20 ticks.
                "admin.enableServer": False,
                "4lw.commands.whitelist": "srvr",
            },
        )
        super().__init__("ZooKeeper", [*_COMMAND, str(config)], home / "output.log")

    def serves(self) -> bool:
        self.check_alive()
        # `ruok` says yes too early, and a connection made during start-up may never be answered.
        try:
            with socket.create_connection((HOST, self.port), timeout=0.5) as connection:
                connection.sendall(b"srvr")
                with connection.makefile("rb") as reply:
                    return b"Mode:" in reply.read()
        except OSError:
            return False
