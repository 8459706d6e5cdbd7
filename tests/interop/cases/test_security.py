"""Each client, and Kafka's tools for ACLs, users and quotas, over each secure protocol.

These cases have a cluster of their own, with a listener for each protocol. Its plaintext one is for
the brokers and for setting the scene, so User:ANONYMOUS is a super user.
"""

import subprocess
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from clients.build import JAVA_CLIENTS, QUIET_JAVA, SMALL_JVM, go_driver, java_driver
from clients.confluent import Confluent
from clients.driver import Driver
from clients.interface import TIMEOUT_S, ClientError
from clients.kcat import Kcat
from clients.security import Security, jaas
from rig import Cluster, Kafka, Rookery, kafka_classpath, wait_until
from rig.certificates import STORE_PASSWORD, Authority
from rig.properties import write_properties
from samples import as_stored, numbered

ACLS = "kafka.admin.AclCommand"
CONFIGS = "kafka.admin.ConfigCommand"

PASSWORDS = {"admin": "admin-secret", "ann": "ann's, secret="}
MECHANISM_OF = {"SSL": None, "SASL_PLAINTEXT": "SCRAM-SHA-256", "SASL_SSL": "SCRAM-SHA-512"}
WAYS_IN = [*MECHANISM_OF.items(), ("SASL_SSL", "PLAIN")]


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates"))


def broker_settings(authority):
    settings = {
        "offsets.topic.num.partitions": 2,
        "offsets.topic.replication.factor": 2,
        "group.initial.rebalance.delay.ms": 0,
        "auto.create.topics.enable": False,
        "authorizer.class.name": "kafka.security.authorizer.AclAuthorizer",
        "super.users": "User:ANONYMOUS;User:admin",
        "ssl.keystore.type": "PKCS12",
        "ssl.keystore.location": authority.issue("broker").store,
        "ssl.keystore.password": STORE_PASSWORD,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority.certificate,
        "listener.name.ssl.ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
    }
    plain_users = {f"user_{user}": password for user, password in PASSWORDS.items()}
    for listener in ("sasl_plaintext", "sasl_ssl"):
        for mechanism in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"):
            entry = jaas(mechanism, **(plain_users if mechanism == "PLAIN" else {}))
            settings[f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config"] = entry
    return settings


def add_users(bootstrap):
    """Ann may do anything to the topics and groups whose names start with hers."""
    admin = AdminClient({"bootstrap.servers": bootstrap})
    for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
        info = ScramCredentialInfo(mechanism, 4096)
        users = [UserScramCredentialUpsertion(u, info, p.encode()) for u, p in PASSWORDS.items()]
        for result in admin.alter_user_scram_credentials([*users]).values():
            result.result(TIMEOUT_S)
    everything = ("User:ann", "*", AclOperation.ALL, AclPermissionType.ALLOW)
    acls = [
        AclBinding(kind, "ann-", ResourcePatternType.PREFIXED, *everything)
        for kind in (ResourceType.TOPIC, ResourceType.GROUP)
    ]
    for result in admin.create_acls(acls).values():
        result.result(TIMEOUT_S)


@pytest.fixture(scope="module")
def cluster(pytestconfig, tmp_path_factory, authority):
    binary = pytestconfig.getoption("rookery")
    server = Rookery(binary) if binary else Kafka(heap="384m", jvm_options=SMALL_JVM)
    home = tmp_path_factory.mktemp("secure-cluster")
    with Cluster(server, 2, broker_settings(authority), home, [*MECHANISM_OF]) as cluster:
        add_users(cluster.bootstrap)
        yield cluster
        for broker in cluster.running if binary else []:
            assert broker.stop() == 0, broker.last_words()
            assert not any(secret in broker.output.read_text() for secret in PASSWORDS.values())


@pytest.fixture(scope="module")
def security_of(authority):
    identities = {user: authority.issue(user) for user in PASSWORDS}

    def of(user, protocol, mechanism):
        password, identity = PASSWORDS[user], identities[user]
        return Security(protocol, mechanism, authority.certificate, user, password, identity)

    return of


@pytest.fixture
def topic_named(cluster, unused_topic):
    """Creates a topic with a partition on each broker, and a name that starts so."""

    def create(prefix):
        topic = f"{prefix}-{unused_topic}"
        Confluent(cluster.bootstrap).create_topic(topic, [[1, 2], [2, 1]], {})
        cluster.wait_until_in_sync(topic)
        return topic

    return create


@pytest.fixture(scope="module")
def program_of(tmp_path_factory):
    @cache
    def of(name):
        if name in JAVA_CLIENTS:
            return java_driver(JAVA_CLIENTS[name], tmp_path_factory.mktemp(name))
        return go_driver()

    return of


@pytest.fixture
def connect(cluster, program_of):
    def client(name, security):
        bootstrap = cluster.bootstrap_for(security.protocol)
        settings = security.java() if name in JAVA_CLIENTS else security.librdkafka()
        for kind in (Kcat, Confluent):
            if name == kind.name:
                return kind(bootstrap, settings)
        return started.enter_context(closing(Driver(name, program_of(name), bootstrap, settings)))

    with ExitStack() as started:
        yield client


@pytest.fixture
def run(cluster, tmp_path):
    """Runs a tool with these properties as its --command-config, and returns both its outputs."""

    def with_config(program, properties, *options, status=0):
        path = tmp_path / "client.properties"
        write_properties(path, properties)
        bootstrap = cluster.bootstrap_for(properties["security.protocol"])
        command = [*program, *options, "--bootstrap-server", bootstrap, "--command-config", path]
        done = subprocess.run(command, capture_output=True, text=True, timeout=90)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return with_config


def kafka_tool(main):
    return [*QUIET_JAVA, "-cp", kafka_classpath(), main]


def can_write(client, topic):
    try:
        for partition in (0, 1):
            client.produce(topic, partition, numbered(1))
    except (ClientError, KafkaException) as refusal:
        if "uthorization" not in str(refusal):
            raise
        return False
    return True


@pytest.mark.parametrize(("protocol", "mechanism"), WAYS_IN)
@pytest.mark.parametrize("name", [Kcat.name, Confluent.name, *JAVA_CLIENTS, "franz-go"])
def test_a_client_does_what_its_user_may_and_no_more(
    connect, security_of, topic_named, name, protocol, mechanism
):
    client = connect(name, security_of("ann", protocol, mechanism))
    topic, records = topic_named("ann"), numbered(20)

    for partition in (0, 1):
        assert client.produce(topic, partition, records) == list(range(len(records)))
    member = client.join(topic, topic)
    try:
        wait_until(lambda: len(member.report().read) >= 2 * len(records), "the member has read all")
        read = member.report().read
    finally:
        member.leave()
    assert [each for each in read if each.partition == 0] == as_stored(records)

    with pytest.raises((ClientError, KafkaException), match=r"(?i)authoriz"):
        client.produce(topic_named("bob"), 0, records)


@pytest.mark.parametrize(("protocol", "mechanism"), MECHANISM_OF.items())
def test_acl_command_grants_lists_and_revokes(
    run, connect, security_of, topic_named, protocol, mechanism
):
    admin = security_of("admin", protocol, mechanism).java()
    ann = connect(Confluent.name, security_of("ann", protocol, mechanism))
    topic = topic_named("shared")
    acl = ("--allow-principal", "User:ann", "--operation", "Write", "--topic", topic)
    assert not can_write(ann, topic)

    run(kafka_tool(ACLS), admin, "--add", *acl)
    wait_until(lambda: can_write(ann, topic), "ann can write")
    listed = run(kafka_tool(ACLS), admin, "--list", "--topic", topic)
    assert "(principal=User:ann, host=*, operation=WRITE, permissionType=ALLOW)" in listed

    run(kafka_tool(ACLS), admin, "--remove", "--force", *acl)
    wait_until(lambda: not can_write(ann, topic), "ann can no longer write")


@pytest.mark.parametrize(("protocol", "mechanism"), MECHANISM_OF.items())
def test_config_command_makes_a_user_and_gives_it_a_quota(
    cluster, run, security_of, protocol, mechanism
):
    admin = security_of("admin", protocol, mechanism).java()
    name = f"new/{protocol}"
    user = ("--entity-type", "users", "--entity-name", name)

    credential = "SCRAM-SHA-512=[iterations=8192,password=fresh]"
    run(kafka_tool(CONFIGS), admin, "--alter", *user, "--add-config", credential)
    quotas = "producer_byte_rate=1048576,request_percentage=12.5"
    run(kafka_tool(CONFIGS), admin, "--alter", *user, "--add-config", quotas)

    described = run(kafka_tool(CONFIGS), admin, "--describe", *user)
    assert "SCRAM-SHA-512=iterations=8192" in described
    assert "producer_byte_rate=1048576.0" in described
    assert "request_percentage=12.5" in described

    login = replace(security_of("ann", "SASL_SSL", "SCRAM-SHA-512"), user=name, password="fresh")
    client = AdminClient(
        {"bootstrap.servers": cluster.bootstrap_for("SASL_SSL"), **login.librdkafka()}
    )
    assert client.list_topics(timeout=TIMEOUT_S).brokers.keys() == {1, 2}


@pytest.mark.parametrize(("protocol", "mechanism"), WAYS_IN)
@pytest.mark.parametrize("spelling", [Security.java, Security.librdkafka])
def test_rookery_takes_the_properties_that_clients_take(
    pytestconfig, run, security_of, spelling, protocol, mechanism
):
    if not (binary := pytestconfig.getoption("rookery")):
        pytest.skip("there is no rookery to run")
    admin, ann = (spelling(security_of(user, protocol, mechanism)) for user in ("admin", "ann"))

    assert "SCRAM-SHA-512" in run([binary], admin, "users", "list", "ann")
    assert "do not allow User:ann" in run([binary], ann, "users", "list", status=1)
