"""One cluster and one of each client for the whole run. Cases keep apart by topic and group."""

import itertools
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import pytest

from clients.admin import Admin
from clients.build import JAVA_CLIENTS, SMALL_JVM, go_driver, java_driver
from clients.confluent import Confluent
from clients.driver import Driver
from clients.group import Group
from clients.interface import Client
from clients.kcat import Kcat
from rig import Cluster, Kafka, Rookery, Settings

SETTINGS: Settings = {
    "num.partitions": 3,
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "group.initial.rebalance.delay.ms": 0,
    "auto.leader.rebalance.enable": "false",
    "log.cleaner.backoff.ms": 500,
    "zookeeper.session.timeout.ms": 6000,
    "zookeeper.connection.timeout.ms": 30_000,
}

DRIVERS = [*JAVA_CLIENTS, "franz-go"]
CLIENTS = [Kcat.name, Confluent.name, *DRIVERS]

_topic_numbers = itertools.count(1)
_group_numbers = itertools.count(1)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--rookery", type=Path, help="the broker binary to test")
    parser.addoption("--kafka", action="store_true", help="test Apache Kafka instead")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("kafka") == bool(config.getoption("rookery")):
        raise pytest.UsageError("give either --rookery=BINARY or --kafka, as scripts/test does")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Function,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Shows the brokers' last lines beside a failure."""
    report = yield
    cluster = item.funcargs.get("cluster")
    if report.failed and isinstance(cluster, Cluster):
        for broker in cluster.brokers.values():
            report.sections.append((str(broker.output), broker.last_words(15)))
    return report


@pytest.fixture(scope="session")
def cluster(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Cluster]:
    binary = pytestconfig.getoption("rookery")
    server = Rookery(binary) if binary else Kafka(heap="384m", jvm_options=SMALL_JVM)
    home = tmp_path_factory.mktemp("cluster")
    with Cluster(server, 3, SETTINGS, home, http=bool(binary)) as cluster:
        yield cluster
        if binary:
            for broker in cluster.running:
                # A leak is reported only now.
                assert broker.stop() == 0, broker.last_words()


@pytest.fixture(autouse=True)
def _whole_cluster(cluster: Cluster) -> Iterator[None]:
    """Fails a case during which a broker died, and brings back any that the case killed."""
    cluster.check_alive()  # After a crash, spare the remaining cases their timeouts.
    yield
    cluster.wait_until_settled()
    cluster.start(*(broker.id for broker in cluster.brokers.values() if not broker.started))


@pytest.fixture(scope="session")
def driver_named(
    cluster: Cluster, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[[str], Driver]]:
    """Compiles and starts a driver only when a case first wants it."""

    @cache
    def named(name: str) -> Driver:
        if name in JAVA_CLIENTS:
            program = java_driver(JAVA_CLIENTS[name], tmp_path_factory.mktemp(name))
        else:
            program = go_driver()
        return started.enter_context(closing(Driver(name, program, cluster.bootstrap)))

    with ExitStack() as started:
        yield named


@pytest.fixture(scope="session")
def client_named(
    cluster: Cluster, driver_named: Callable[[str], Driver]
) -> Callable[[str], Client]:
    plain: list[Client] = [Kcat(cluster.bootstrap), Confluent(cluster.bootstrap)]
    by_name = {client.name: client for client in plain}
    return lambda name: by_name.get(name) or driver_named(name)


@pytest.fixture(params=CLIENTS)
def client(request: pytest.FixtureRequest, client_named: Callable[[str], Client]) -> Client:
    """Each client in turn."""
    return client_named(request.param)


@pytest.fixture(scope="session")
def every_client(client_named: Callable[[str], Client]) -> list[Client]:
    return [client_named(name) for name in CLIENTS]


@pytest.fixture(params=DRIVERS)
def driver(request: pytest.FixtureRequest, driver_named: Callable[[str], Driver]) -> Driver:
    """In turn, each client that is idempotent and sends its records as it is handed them."""
    return driver_named(request.param)


@pytest.fixture(scope="session")
def java(driver_named: Callable[[str], Driver]) -> Driver:
    return driver_named("java-3")


@pytest.fixture(params=JAVA_CLIENTS)
def admin(request: pytest.FixtureRequest, driver_named: Callable[[str], Driver]) -> Admin:
    """The Admin of each Java client in turn."""
    return Admin(driver_named(request.param))


@pytest.fixture
def unused_topic() -> str:
    return f"topic-{next(_topic_numbers)}"


@pytest.fixture(scope="session")
def new_topic(cluster: Cluster) -> Callable[..., str]:
    """Creates a topic whose partition P has every broker as a replica, and P % 3 + 1 as leader."""

    def create(partitions: int = 1, settings: Mapping[str, str] | None = None) -> str:
        topic = f"topic-{next(_topic_numbers)}"
        assignment = [[(first + n) % 3 + 1 for n in range(3)] for first in range(partitions)]
        Confluent(cluster.bootstrap).create_topic(topic, assignment, settings or {})
        cluster.wait_until_in_sync(topic)
        return topic

    return create


@pytest.fixture
def new_group(cluster: Cluster, new_topic: Callable[..., str]) -> Iterator[Callable[..., Group]]:
    """Names a group, and creates a topic for it. Its members leave when the case ends."""

    def create(partitions: int, name: str | None = None) -> Group:
        name = name or f"group-{next(_group_numbers)}"
        group = Group(cluster.bootstrap, name, new_topic(partitions), partitions)
        return created.enter_context(closing(group))

    with ExitStack() as created:
        yield create
