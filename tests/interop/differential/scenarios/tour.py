"""A client's whole life, which uses nearly every API: as it should go, denied, and damaged."""

from dataclasses import replace

from differential.aliases import BROKER_EPOCH
from differential.codes import Code
from differential.play import Line, Play, Topic, configs, since
from differential.records import Batch, Record
from differential.scenarios.data import fetch_of, produce_of
from differential.scenarios.groups import subscription
from differential.scenarios.security import ALLOW, ANN, DENY, LITERAL, PREFIXED, acl, filter_for
from differential.scenarios.topics import await_deletion
from differential.scenarios.transactions import await_end
from differential.schemas import NO_ID, apis
from differential.side import Request

_TOPIC, _GROUP, _CLUSTER, _TRANSACTIONAL_ID = 2, 3, 4, 5
_UNANSWERED_WHEN_BLANK_SINCE = {"AddPartitionsToTxn": 4, "OffsetFetch": 8}  # By Kafka.
_RECORDS = [Record(b"key", b"value"), Record(None, b"")]


def every_version(play: Play) -> None:
    """Nothing here fails, and there are as many rounds as any API has versions."""
    for _ in apis()["Fetch"].versions:
        _live(play, play, play.name("life"))


def under_acls(play: Play) -> None:
    ann = Line(play, "SASL_PLAINTEXT", ANN)
    for round_number in range(24):
        prefix = play.name("life") + "-"
        grants = [
            acl(kind, prefix, PREFIXED, operation, play.mostly(ALLOW, DENY))
            for kind in (_TOPIC, _GROUP, _TRANSACTIONAL_ID)
            for operation in play.some(range(2, 12), 4)
        ] + [acl(_CLUSTER, "kafka-cluster", LITERAL, n, ALLOW) for n in play.some(range(5, 13), 2)]
        if round_number >= 4:
            play.ask("CreateAcls", since("CreateAcls", 1), Creations=grants)
        _live(play, ann, prefix)
        play.ask("DeleteAcls", since("DeleteAcls", 1), Filters=[*map(filter_for, grants)])

    topic, describe = play.topic(1), 8
    grant = acl(_TOPIC, topic.name, LITERAL, describe, ALLOW)
    play.ask("CreateAcls", 3, Creations=[grant])
    ann.ask("DeleteTopics", 6, Topics=[{"TopicId": topic.id}])
    play.ask("DeleteAcls", 3, Filters=[filter_for(grant)])


def damaged_frames(play: Play) -> None:
    """Each request is first sent in a form that must be refused, then in one that must not be."""
    line, doomed = Line(play), Line(play)

    def cut_short(frame: bytes) -> bytes:
        return frame[:-1]

    def with_bytes_behind(frame: bytes) -> bytes:
        return frame + b"\0\0"

    def with_unknown_key(frame: bytes) -> bytes:
        return b"\x03\xe7" + frame[2:]

    def disguise(request: Request) -> Request:
        too_new = replace(request, version=len(apis()[request.api].versions))
        damaged = replace(request, damage=play.pick(cut_short, cut_short, with_unknown_key))
        doomed.send_request(play.pick(too_new, damaged, damaged))()
        harmless = play.pick(None, with_bytes_behind)
        return replace(request, adds_tags=play.chance(0.5), damage=harmless)

    line.disguise = disguise
    for client_id in (None, "", "ünï code"):
        line.client_id = client_id
        _live(play, line, play.name("life"))
    for version in (5, 99):
        play.ask("ApiVersions", version)
    for label in ("", "-a", "a b", "a.b-c", "é"):
        play.ask("ApiVersions", [3, 4], ClientSoftwareName=label, ClientSoftwareVersion="1")


def blank_requests(play: Play) -> None:
    """Every field has its default: no topics, empty names, and zeros."""
    served = {each["ApiKey"] for each in play.rookery.ask(Request("ApiVersions", 0, {}))["ApiKeys"]}
    for api in apis().values():
        for version in api.versions if api.key in served else ():
            if version < _UNANSWERED_WHEN_BLANK_SINCE.get(api.name, len(api.versions)):
                play.ask(api.name, version)


def repeated_items(play: Play) -> None:
    """A request names something twice, or a topic with none of its partitions."""
    topic, group = play.topic(), play.name("group")
    name, setting = topic.name, {"ResourceType": _TOPIC, "ResourceName": topic.name}
    for indexes in ([0, 0], []):
        plain = [{"Name": name, "PartitionIndexes": indexes}]
        bare = [{"Name": name, "Partitions": [{"PartitionIndex": n} for n in indexes]}]
        by_topic = [{"Topic": name, "Partitions": indexes}]
        play.ask("Fetch", 11, **fetch_of(topic, [{"Partition": n} for n in indexes]))
        play.ask("ListOffsets", since("ListOffsets", 1), ReplicaId=-1, Topics=bare)
        play.ask("DeleteRecords", Topics=bare, TimeoutMs=30_000)
        play.ask("OffsetCommit", since("OffsetCommit", 1), GroupId=group, Topics=bare)
        play.ask("OffsetFetch", range(1, 8), GroupId=group, Topics=plain)
        play.ask("OffsetDelete", GroupId=group, Topics=bare)
        play.ask("DescribeProducers", Topics=plain)
        play.ask("DescribeLogDirs", Topics=by_topic)
        play.ask("ElectLeaders", TopicPartitions=by_topic)
        play.ask("AlterPartitionReassignments", Topics=bare)
    play.ask("Metadata", Topics=[{"Name": name}] * 2)
    play.ask("CreateTopics", Topics=[{"Name": play.name("topic"), "NumPartitions": 1}] * 2)
    play.ask("CreatePartitions", Topics=[{"Name": name, "Count": 3, "Assignments": None}] * 2)
    play.ask("DescribeConfigs", Resources=[setting | {"ConfigurationKeys": ["segment.ms"]}] * 2)
    play.ask("FindCoordinator", since("FindCoordinator", 4), CoordinatorKeys=[group] * 2)
    play.ask("DescribeGroups", Groups=[group] * 2)
    play.ask("DeleteGroups", GroupsNames=[group] * 2)
    play.ask("DescribeTransactions", TransactionalIds=[group] * 2)
    play.ask("DeleteTopics", range(6), TopicNames=[name] * 2, TimeoutMs=30_000)
    await_deletion(play, name)


def _live(play: Play, line: Line, prefix: str) -> None:
    """Whatever `line` is denied, it goes on."""
    line.ask("ApiVersions", ClientSoftwareName="test", ClientSoftwareVersion="1.0")
    line.ask("DescribeCluster", IncludeClusterAuthorizedOperations=True)
    topic = _make_topic(play, line, prefix + "topic")
    _write_and_read(play, line, topic)
    _consume(play, line, topic, prefix + "group")
    _transact(play, line, topic, prefix + "transactor", prefix + "group")
    _administer(play, line, topic)
    _act_as_broker(line, topic)

    line.ask("DeleteGroups", GroupsNames=[prefix + "group"])
    # Kafka would sweep it away with the topic, and Rookery some minutes later.
    play.ask("DeleteGroups", 2, GroupsNames=[prefix + "group"])
    trim = {"Name": topic.name, "Partitions": [{"PartitionIndex": 0, "Offset": -1}]}
    line.ask("DeleteRecords", Topics=[trim], TimeoutMs=30_000)
    names = {"TopicNames": [topic.name], "TimeoutMs": 30_000}
    target = play.pick({"Name": topic.name}, {"TopicId": topic.id})
    if line.ask("DeleteTopics", Topics=[target], **names)["Responses"][0]["ErrorCode"]:
        play.ask("DeleteTopics", 5, **names)
    await_deletion(play, topic.name)


def _make_topic(play: Play, line: Line, name: str) -> Topic:
    wanted = [{"Name": name, "NumPartitions": 1, "ReplicationFactor": 1}]
    if line.ask("CreateTopics", Topics=wanted)["Topics"][0]["ErrorCode"]:
        play.ask("CreateTopics", Topics=wanted)
    growth = {"Name": name, "Count": 2, "Assignments": None}
    line.ask("CreatePartitions", Topics=[growth], TimeoutMs=30_000)
    topic_id = play.ask("Metadata", 12, Topics=[{"Name": name}])["Topics"][0]["TopicId"]
    version = play.version("Metadata")
    by_id = version >= 12 and play.chance(0.5)
    line.ask(
        "Metadata",
        version,
        Topics=[{"Name": None if by_id else name, "TopicId": topic_id if by_id else NO_ID}],
        IncludeClusterAuthorizedOperations=True,
        IncludeTopicAuthorizedOperations=True,
    )
    return Topic(name, topic_id, 1)


def _write_and_read(play: Play, line: Line, topic: Topic) -> None:
    version = play.version("Produce")
    batch = Batch(_RECORDS, magic=2 if version >= 3 else version // 2)
    line.ask("Produce", version, **produce_of(topic, batch))
    line.ask("Fetch", **fetch_of(topic, [{"Partition": 0}]))
    latest = {"Name": topic.name, "Partitions": [{"Timestamp": play.pick(-1, -2)}]}
    line.ask("ListOffsets", ReplicaId=-1, Topics=[latest])
    line.ask("OffsetForLeaderEpoch", Topics=[{"Topic": topic.name, "Partitions": [{}]}])
    line.ask("DescribeLogDirs", Topics=[{"Topic": topic.name, "Partitions": [0]}])


def _consume(play: Play, line: Line, topic: Topic, group: str) -> None:
    line.ask("FindCoordinator", Key=group, CoordinatorKeys=[group])
    version = play.version("JoinGroup")
    join = {
        "GroupId": group,
        "SessionTimeoutMs": 300_000,
        "RebalanceTimeoutMs": 300_000,
        "ProtocolType": "consumer",
        "Protocols": [{"Name": "range", "Metadata": subscription("elsewhere")}],
    }
    joined = line.ask("JoinGroup", version, **join)
    if joined["ErrorCode"] == Code.MEMBER_ID_REQUIRED:
        joined = line.ask("JoinGroup", version, MemberId=joined["MemberId"], **join)
    member = {"MemberId": joined["MemberId"]}
    who = {"GroupId": group, "GenerationId": joined["GenerationId"], **member}
    share = {"Assignment": b"\0\0\0\0\0\0\xff\xff\xff\xff", **member}
    line.ask("SyncGroup", ProtocolType="consumer", ProtocolName="range", Assignments=[share], **who)
    line.ask("Heartbeat", **who)
    line.ask("DescribeGroups", Groups=[group], IncludeAuthorizedOperations=True)
    line.ask("ListGroups", StatesFilter=["Stable"])

    offsets = [{"Name": topic.name, "Partitions": [{"CommittedOffset": 1}]}]
    line.ask(
        "OffsetCommit",
        since("OffsetCommit", 1),
        GroupId=group,
        GenerationIdOrMemberEpoch=joined["GenerationId"],
        Topics=offsets,
        **member,
    )
    version = play.version("OffsetFetch", since("OffsetFetch", 1))
    everything = version >= 2 and play.chance(0.3)
    topics = None if everything else [{"Name": topic.name, "PartitionIndexes": [0]}]
    wanted = {"GroupId": group, "Topics": topics}
    line.ask("OffsetFetch", version, Groups=[wanted], **wanted)
    line.ask("OffsetDelete", GroupId=group, Topics=[{"Name": topic.name, "Partitions": [{}]}])
    line.ask("LeaveGroup", GroupId=group, Members=[member], **member)
    play.wait(lambda answer: not answer["Groups"][0]["Members"], "DescribeGroups", Groups=[group])


def _transact(play: Play, line: Line, topic: Topic, name: str, group: str) -> None:
    line.ask("InitProducerId", TransactionalId=None)
    line.ask("FindCoordinator", since("FindCoordinator", 1), KeyType=1, Key=name)
    begin = {"TransactionalId": name, "TransactionTimeoutMs": 600_000}
    if (given := line.ask("InitProducerId", **begin))["ErrorCode"]:
        given = play.ask("InitProducerId", **begin)
    producer = {"ProducerId": given["ProducerId"], "ProducerEpoch": given["ProducerEpoch"]}
    who = {"TransactionalId": name, **producer}
    addition = who | {"Topics": [{"Name": topic.name, "Partitions": [0]}]}
    older = {f"V3AndBelow{key}": value for key, value in addition.items()}
    line.ask("AddPartitionsToTxn", Transactions=[addition], **older)
    batch = Batch(
        _RECORDS, producer_id=given["ProducerId"], epoch=0, sequence=0, transactional=True
    )
    line.ask("Produce", play.pick(3, 8, 11), TransactionalId=name, **produce_of(topic, batch))
    line.ask("AddOffsetsToTxn", GroupId=group, **who)
    offsets = [{"Name": topic.name, "Partitions": [{"CommittedOffset": 2}]}]
    line.ask("TxnOffsetCommit", GroupId=group, Topics=offsets, **who)
    line.ask("DescribeTransactions", TransactionalIds=[name])
    line.ask("ListTransactions", ProducerIdFilters=[given["ProducerId"]])
    line.ask("DescribeProducers", Topics=[{"Name": topic.name, "PartitionIndexes": [0]}])
    line.ask("EndTxn", Committed=play.chance(0.5), **who)
    await_end(play, name, group, topic)


def _administer(play: Play, line: Line, topic: Topic) -> None:
    resource = {"ResourceType": _TOPIC, "ResourceName": topic.name}
    change = resource | {"Configs": configs({"retention.ms": "86400000"})}
    line.ask("AlterConfigs", Resources=[change])
    line.ask("IncrementalAlterConfigs", Resources=[change])
    broker = {"ResourceType": 4, "ResourceName": "1", "ConfigurationKeys": ["num.partitions"]}
    line.ask("DescribeConfigs", Resources=[resource | {"ConfigurationKeys": None}, broker])

    rule = acl(_TOPIC, topic.name, LITERAL, 3, ALLOW, "User:nobody")
    line.ask("CreateAcls", Creations=[rule])
    line.ask("DescribeAcls", **filter_for(rule))
    line.ask("DeleteAcls", Filters=[filter_for(rule)])

    entity = [{"EntityType": "client-id", "EntityName": topic.name}]
    quota = {"Key": "producer_byte_rate", "Value": 1e9}
    line.ask("AlterClientQuotas", Entries=[{"Entity": entity, "Ops": [quota]}])
    line.ask("DescribeClientQuotas", Components=[{"EntityType": "client-id", "Match": topic.name}])
    play.ask("AlterClientQuotas", Entries=[{"Entity": entity, "Ops": [quota | {"Remove": True}]}])

    user = {"Name": topic.name, "Mechanism": 1}
    secret = {"Iterations": 4096, "Salt": b"salt", "SaltedPassword": bytes(32)}
    line.ask("AlterUserScramCredentials", Upsertions=[user | secret])
    line.ask("DescribeUserScramCredentials", Users=[{"Name": topic.name}])
    line.ask("AlterUserScramCredentials", Deletions=[user])

    line.ask("ElectLeaders", TopicPartitions=None)
    move = {"Name": topic.name, "Partitions": [{"Replicas": [1]}]}
    line.ask("AlterPartitionReassignments", Topics=[move])
    line.ask("ListPartitionReassignments")


def _act_as_broker(line: Line, topic: Topic) -> None:
    """These change nothing, or only this topic."""
    line.ask("AllocateProducerIds", BrokerId=1, BrokerEpoch=BROKER_EPOCH)
    marker = {"ProducerId": 5_000_000, "Topics": [{"Name": topic.name, "PartitionIndexes": [0]}]}
    line.ask("WriteTxnMarkers", Markers=[marker])
    line.ask("AlterPartition", BrokerId=1, BrokerEpoch=BROKER_EPOCH)
    for api in ("LeaderAndIsr", "StopReplica", "UpdateMetadata"):
        line.ask(api, ControllerId=1, ControllerEpoch=0)
    line.ask("ControlledShutdown", BrokerId=7)
