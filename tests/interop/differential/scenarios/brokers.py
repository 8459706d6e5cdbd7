"""What brokers and their controller say to each other, mostly too late."""

from differential.aliases import BROKER_EPOCH
from differential.play import Play, Topic, since
from differential.records import Batch
from differential.scenarios.data import fetch_of, produce_of, some_records
from differential.scenarios.topics import STRANGE_ID
from differential.schemas import Message, apis
from differential.side import PORTS

_CONTROLLER_EPOCH = 1
_RACK_SINCE = 2
_BROKER_EPOCH_SINCE = {"LeaderAndIsr": 2, "StopReplica": 1, "UpdateMetadata": 5}


def stale_orders(play: Play) -> None:
    topic = play.topic(1)
    missing = Topic(play.name("missing"), STRANGE_ID, 1)
    for api, first in _BROKER_EPOCH_SINCE.items():
        for version in apis()[api].versions:
            order = _order(api, topic, leader_epoch=5)
            play.ask(api, version, **order | {"ControllerEpoch": 0})
            if version >= first:
                play.ask(api, version, **order | {"BrokerEpoch": BROKER_EPOCH - 1})

    for _ in range(12):
        sender = {"BrokerId": play.pick(1, 7, -1), "BrokerEpoch": BROKER_EPOCH - 1}
        play.ask("ControlledShutdown", [2, 3] if sender["BrokerId"] == 1 else None, **sender)
        play.ask("AllocateProducerIds", **sender | {"BrokerEpoch": BROKER_EPOCH + play.pick(-1, 1)})
    for _ in range(80):
        _alter_partition(play, play.mostly(topic, missing))
    _use(play, topic)


def absent_replicas(play: Play) -> None:
    """Broker 2 is assigned partitions, and never starts."""
    name = play.name("topic")
    layout = [{"PartitionIndex": n, "BrokerIds": ids} for n, ids in enumerate(([1, 2], [2, 1]))]
    wanted = {"Name": name, "NumPartitions": -1, "ReplicationFactor": -1, "Assignments": layout}
    topic = Topic(name, play.ask("CreateTopics", 7, Topics=[wanted])["Topics"][0]["TopicId"], 2)
    for version in apis()["Metadata"].versions:
        play.ask("Metadata", version, Topics=[{"Name": name}])
    for version, kind in ((0, 0), (1, 0), (2, 0), (2, 1)):
        partitions = [{"Topic": name, "Partitions": [0, 1]}]
        play.ask("ElectLeaders", version, ElectionType=kind, TopicPartitions=partitions)
    _use(play, topic)
    for version in since("Fetch", 4):
        # From the start, so that the follower is never caught up and the ISR stays as it is.
        follower = {"ReplicaId": 2, "ReplicaState": {"ReplicaId": 2}}
        play.ask("Fetch", version, **follower, **fetch_of(topic, [{"LogStartOffset": 0}]))
    play.ask("CreatePartitions", Topics=[{"Name": name, "Count": 3, "Assignments": None}])
    for replicas in ([2, 1], [2], [1]):
        move = {"Name": name, "Partitions": [{"Replicas": replicas}]}
        play.ask("AlterPartitionReassignments", Topics=[move])


def obeyed_orders(play: Play) -> None:
    """The test stands in for the controller, and at last for a broker that is stopping."""
    topics = [play.topic(1) for _ in apis()["StopReplica"].versions]
    for version in apis()["LeaderAndIsr"].versions:
        order = _order("LeaderAndIsr", topics[0], leader_epoch=version + 1)
        play.ask("LeaderAndIsr", version, **order)
        play.ask("UpdateMetadata", 8, **_order("UpdateMetadata", topics[0], version + 1))
        play.ask("LeaderAndIsr", version, **_order("LeaderAndIsr", topics[0], version))
        play.ask("StopReplica", [3, 4], **_order("StopReplica", topics[0], version))
        _use(play, topics[0])
        for epoch in range(-1, version + 3):
            asked = {
                "Partition": 0,
                "LeaderEpoch": epoch,
                "CurrentLeaderEpoch": play.pick(-1, epoch),
            }
            play.ask(
                "OffsetForLeaderEpoch", Topics=[{"Topic": topics[0].name, "Partitions": [asked]}]
            )
            wanted = {"FetchOffset": 3, play.pick("LastFetchedEpoch", "CurrentLeaderEpoch"): epoch}
            play.ask("Fetch", since("Fetch", 9), **fetch_of(topics[0], [wanted]))
    for version, topic in enumerate(topics):
        play.ask("StopReplica", version, **_order("StopReplica", topic, leader_epoch=20))
        _use(play, topic)
    for version in apis()["UpdateMetadata"].versions:
        order = _order("UpdateMetadata", topics[1], leader_epoch=30 + version)
        play.ask("UpdateMetadata", version, **order)
        play.ask("Metadata", 9 if version >= _RACK_SINCE else 0, Topics=[{"Name": topics[1].name}])
    for version in apis()["ControlledShutdown"].versions:
        play.ask("ControlledShutdown", version, BrokerId=1, BrokerEpoch=BROKER_EPOCH)


def _use(play: Play, topic: Topic) -> None:
    play.ask("Produce", since("Produce", 3), **produce_of(topic, Batch(some_records(play))))
    play.ask("Fetch", since("Fetch", 4), **fetch_of(topic, [{}]))
    latest = [{"Name": topic.name, "Partitions": [{"Timestamp": play.pick(-1, -2, 0)}]}]
    play.ask("ListOffsets", since("ListOffsets", 1), ReplicaId=-1, Topics=latest)


def _order(api: str, topic: Topic, leader_epoch: int) -> Message:
    """About partition 0, in the layouts of all versions at once."""
    sender = {"ControllerId": 1, "ControllerEpoch": _CONTROLLER_EPOCH, "BrokerEpoch": BROKER_EPOCH}
    if api == "StopReplica":
        states = [{"LeaderEpoch": leader_epoch, "DeletePartition": True}]
        return sender | {
            "DeletePartitions": True,
            "UngroupedPartitions": [{"TopicName": topic.name}],
            "Topics": [{"Name": topic.name, "PartitionIndexes": [0]}],
            "TopicStates": [{"TopicName": topic.name, "PartitionStates": states}],
        }
    state = {
        "TopicName": topic.name,
        "ControllerEpoch": _CONTROLLER_EPOCH,
        "Leader": 1,
        "LeaderEpoch": leader_epoch,
        "PartitionEpoch" if api == "LeaderAndIsr" else "ZkVersion": leader_epoch,
        "Isr": [1],
        "Replicas": [1],
    }
    grouped = {"TopicName": topic.name, "TopicId": topic.id, "PartitionStates": [state]}
    order = sender | {"UngroupedPartitionStates": [state], "TopicStates": [grouped]}
    host, port = "127.0.0.1", PORTS["PLAINTEXT"]
    if api == "LeaderAndIsr":
        return order | {"LiveLeaders": [{"BrokerId": 1, "HostName": host, "Port": port}]}
    endpoints = [{"Host": host, "Port": port, "Listener": "PLAINTEXT"}]
    broker = {"Id": 1, "V0Host": host, "V0Port": port, "Endpoints": endpoints, "Rack": None}
    return order | {"LiveBrokers": [broker]}


def _alter_partition(play: Play, topic: Topic) -> None:
    """Each is refused, or asks for the ISR that there is."""
    isr = play.mostly([1], [1, 2])
    partition = {
        "PartitionIndex": play.mostly(0, 3),
        "LeaderEpoch": play.mostly(0, -1, 1),
        "PartitionEpoch": play.mostly(0, -1, 1),
        "NewIsr": isr,
        "NewIsrWithEpochs": [{"BrokerId": each, "BrokerEpoch": BROKER_EPOCH} for each in isr],
        "LeaderRecoveryState": play.mostly(0, 1),
    }
    play.ask(
        "AlterPartition",
        BrokerId=play.mostly(1, 7),
        BrokerEpoch=BROKER_EPOCH + play.mostly(0, -1, 1),
        Topics=[{"TopicName": topic.name, "TopicId": topic.id, "Partitions": [partition]}],
    )
