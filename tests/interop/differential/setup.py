"""Makes two new brokers ready to be compared."""

from differential.play import Pair, Play
from differential.side import Side, error_codes
from rig import Broker, Settings

LISTENERS = ["SASL_PLAINTEXT"]

_LOGIN = "org.apache.kafka.common.security.{} required {};"
SETTINGS: Settings = {
    "offsets.topic.num.partitions": 2,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 2,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "zookeeper.session.timeout.ms": 60_000,
    "authorizer.class.name": "kafka.security.authorizer.AclAuthorizer",
    "super.users": "User:ANONYMOUS",
    "connection.failed.authentication.delay.ms": 0,
    "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
    "listener.name.sasl_plaintext.plain.sasl.jaas.config": _LOGIN.format(
        "plain.PlainLoginModule", 'user_ann="ann-secret"'
    ),
    "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": _LOGIN.format(
        "scram.ScramLoginModule", ""
    ),
    # Nothing may happen because time has passed.
    "auto.leader.rebalance.enable": False,
    "log.roll.ms": 2**62,
    "log.retention.check.interval.ms": 86_400_000,
    "log.initial.task.delay.ms": 86_400_000,
}


def introduce(kafka: Broker, rookery: Broker) -> Pair:
    pair = Pair(Side(kafka), Side(rookery))
    play = Play(pair, "introduction", 0)

    def succeeds(api: str, **body: object) -> None:
        play.wait(lambda answer: not any(error_codes(answer)), api, **body)

    for side in (pair.kafka, pair.rookery):
        side.learn_broker_epoch()
    # This uses up the producer id 0, which cannot be told from a field that was left blank.
    succeeds("InitProducerId", TransactionalId=None)
    for kind in (0, 1):
        succeeds("FindCoordinator", KeyType=kind, CoordinatorKeys=["a", "b"])
    succeeds("ListGroups")
    succeeds("ListTransactions")
    play.close()
    return pair
