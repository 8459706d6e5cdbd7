"""A cluster whose every server has a host of its own, so that any two can be cut apart."""

from pathlib import Path

from rig.cluster import Broker, Cluster
from rig.network import Host, Network
from rig.process import wait_until
from rig.properties import Settings
from rig.servers import Server
from rig.zookeeper import ZooKeeper

_BROKER_PORT = 9092
_ZOOKEEPER_PORT = 2181
_START_TIMEOUT_S = 180


class HostedCluster(Cluster):
    """Entering it moves this process into `network` for good: see `Network`."""

    network: Network
    ensemble: list[ZooKeeper]

    def __init__(
        self,
        server: Server,
        size: int,
        settings: Settings,
        directory: Path,
        *,
        zookeepers: int,
        tick_ms: int,
    ) -> None:
        super().__init__(server, size, settings, directory)
        self._zookeepers = zookeepers
        self._tick_ms = tick_ms

    def hosts_but(self, broker: Broker) -> list[Host]:
        """Those of the other brokers, of ZooKeeper and of the clients."""
        hosts = [each.host for each in self.brokers.values() if each is not broker]
        return [*hosts, *(each.host for each in self.ensemble), self.network.clients]

    def check_alive(self) -> None:
        for daemon in (*self.ensemble, *self.running):
            daemon.check_alive()

    def wait_for_zookeeper(self) -> None:
        for each in self.ensemble:
            wait_until(each.serves, f"{each.name} serves", _START_TIMEOUT_S)

    def _come_up(self) -> None:
        home = self._make_home()
        self.network = Network()
        # Brokers first, so that each one's address ends in its id.
        hosts = [self.network.add_host(f"broker-{n + 1}") for n in range(self._size)]
        peers = [self.network.add_host(f"zookeeper-{n + 1}") for n in range(self._zookeepers)]

        self.ensemble = [
            ZooKeeper(home / f"zookeeper-{n}", _ZOOKEEPER_PORT, host, peers, self._tick_ms)
            for n, host in enumerate(peers, 1)
        ]
        self.zookeeper = self.ensemble[0]
        for each in self.ensemble:
            self._cleanup.callback(each.kill)
            each.launch()

        connect = ",".join(each.address for each in self.ensemble)
        settings = {"zookeeper.connect": connect, **self._settings}
        for n, host in enumerate(hosts, 1):
            broker = Broker(self._server, n, home / f"broker-{n}", _BROKER_PORT, settings, host)
            self._cleanup.callback(broker.kill)
            self.brokers[n] = broker

        self.wait_for_zookeeper()
        self.start(*self.brokers)
