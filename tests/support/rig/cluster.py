"""A ZooKeeper and some brokers that live as long as a `with` block."""

import signal
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from rig import wire
from rig.network import LOOPBACK, Host
from rig.process import Daemon, Port, RigError, wait_until
from rig.properties import Settings, write_properties
from rig.servers import Server
from rig.zookeeper import ZooKeeper

_START_TIMEOUT_S = 180  # Several JVMs starting at once on a small, busy machine.


class Broker(Daemon):
    def __init__(
        self,
        server: Server,
        broker_id: int,
        home: Path,
        port: int,
        settings: Settings,
        host: Host = LOOPBACK,
        secure_ports: Mapping[str, int] | None = None,
        http_port: int | None = None,
    ) -> None:
        self.id = broker_id
        self.host = host
        self.port = port
        self.address = f"{host.ip}:{port}"
        ports = {"PLAINTEXT": port, **(secure_ports or {})}
        self.addresses = {protocol: f"{host.ip}:{each}" for protocol, each in ports.items()}
        self.http_address = f"{host.ip}:{http_port}" if http_port else None
        self.log_dir = home / "data"
        home.mkdir()
        self.properties = home / "server.properties"
        self.server = server
        own: Settings = {
            "broker.id": broker_id,
            "listeners": ",".join(map("://".join, self.addresses.items())),
            "log.dirs": self.log_dir,
        }
        if self.http_address:
            own = {**own, "http.listener": self.http_address}
        write_properties(self.properties, {**settings, **own})
        command = host.command(server.command(self.properties))
        super().__init__(f"broker {broker_id}", command, home / "output.log")

    def switch_to(self, server: Server) -> None:
        """Makes a stopped broker next start as `server`, on the same disk and settings file."""
        if self.started:
            raise RigError(f"{self.name} is still running")
        self.server = server
        self._command = self.host.command(server.command(self.properties))

    def metadata(self, timeout_s: float = 5) -> wire.Metadata | None:
        """This broker's view of the cluster, or None if it does not answer yet."""
        self.check_alive()
        try:
            return wire.metadata(self.port, timeout_s, self.host.ip)
        except OSError:
            return None


class Cluster:
    """Brokers 1 to `size`, all with `settings`. Use it from the main thread.

    Files go in `directory`, which is made and then kept, or else in a temporary one. Beside its
    plaintext listener, each broker has one for each of `secure_protocols`, and named for it.
    With `http`, it also has an HTTP listener. Brokers named in `servers` are not a `server`,
    but what is given there.
    """

    zookeeper: ZooKeeper
    start_seconds: float  # From launching the brokers until all served, ZooKeeper being up.

    def __init__(
        self,
        server: Server,
        size: int = 3,
        settings: Settings | None = None,
        directory: Path | None = None,
        secure_protocols: Sequence[str] = (),
        http: bool = False,
        servers: Mapping[int, Server] | None = None,
    ) -> None:
        self.brokers: dict[int, Broker] = {}
        self._server = server
        self._servers = servers or {}
        self._size = size
        self._settings = settings or {}
        self._directory = directory
        self._secure_protocols = secure_protocols
        self._http = http
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._come_up()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def bootstrap(self) -> str:
        return ",".join(broker.address for broker in self.brokers.values())

    def bootstrap_for(self, protocol: str) -> str:
        return ",".join(broker.addresses[protocol] for broker in self.brokers.values())

    @property
    def running(self) -> list[Broker]:
        return [broker for broker in self.brokers.values() if broker.started]

    def start(self, *broker_ids: int) -> None:
        """Starts brokers that are down, and waits until the cluster has taken them in.

        Kafka refuses to start until the ZooKeeper session of its last life has expired, so
        call `wait_until_settled` between killing one of its brokers and starting it again.
        """
        for broker_id in broker_ids:
            self.brokers[broker_id].launch()
        self.wait_until_settled()

    def wait_until_settled(self) -> None:
        """Waits until each running broker lists just the running ones, one as controller."""
        ids = {broker.id for broker in self.running}

        def agrees(broker: Broker) -> bool:
            view = broker.metadata()
            return view is not None and view.brokers.keys() == ids and view.controller in ids

        def all_agree() -> bool:
            self.check_alive()
            return all(map(agrees, self.running))

        wait_until(all_agree, f"brokers {sorted(ids)} all list each other", _START_TIMEOUT_S)

    def wait_until_in_sync(self, topic: str) -> dict[int, wire.Partition]:
        """Waits until each running broker sees all of a topic led and in sync, and returns that."""

        def agrees(broker: Broker) -> bool:
            view = broker.metadata()
            if view is None or not view.topics.get(topic):
                return False
            partitions = view.topics[topic].values()
            return all(p.leader >= 0 and len(p.isr) == len(p.replicas) for p in partitions)

        wait_until(lambda: all(map(agrees, self.running)), f"all of {topic} is in sync")
        return self.metadata().topics[topic]

    def metadata(self) -> wire.Metadata:
        """The view of the first running broker."""
        if not self.running:
            raise RigError("no broker is running")
        return wait_until(self.running[0].metadata, f"{self.running[0].name} answers")

    def check_alive(self) -> None:
        """Raises if a process has ended that nobody stopped."""
        for daemon in (self.zookeeper, *self.running):
            daemon.check_alive()

    def _come_up(self) -> None:
        self._unwind_on(signal.SIGTERM)
        self._unwind_on(signal.SIGHUP)
        home = self._make_home()

        self.zookeeper = ZooKeeper(home / "zookeeper", self._reserve_port())
        self._cleanup.callback(self.zookeeper.kill)
        self.zookeeper.launch()

        settings = {"zookeeper.connect": self.zookeeper.address, **self._settings}
        for n in range(1, self._size + 1):
            port = self._reserve_port()
            secure = {protocol: self._reserve_port() for protocol in self._secure_protocols}
            http_port = self._reserve_port() if self._http else None
            folder = home / f"broker-{n}"
            server = self._servers.get(n, self._server)
            broker = Broker(server, n, folder, port, settings, LOOPBACK, secure, http_port)
            self._cleanup.callback(broker.kill)
            self.brokers[n] = broker

        wait_until(self.zookeeper.serves, "ZooKeeper serves", _START_TIMEOUT_S)
        launched_at = time.monotonic()
        self.start(*self.brokers)
        self.start_seconds = time.monotonic() - launched_at

    def _unwind_on(self, number: int) -> None:
        """Makes a signal that would end us on the spot leave the `with` block first."""
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda *_: sys.exit(128 + number))
            self._cleanup.callback(signal.signal, number, signal.SIG_DFL)

    def _make_home(self) -> Path:
        if self._directory is None:
            return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="rookery-")))
        self._directory.mkdir(parents=True, exist_ok=True)
        return self._directory.resolve()

    def _reserve_port(self) -> int:
        port = Port()
        self._cleanup.callback(port.release)
        return port.number
