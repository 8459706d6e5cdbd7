"""Creating, growing, describing, moving and deleting topics."""

from typing import Any
from uuid import UUID

from differential.codes import Code
from differential.play import Play, configs, since
from differential.schemas import NO_ID, Message

STRANGE_ID = UUID(int=0xDEAD << 100)
BAD_NAMES = ("", ".", "..", "a b", "a/b", "é", "x" * 250)


def await_deletion(play: Play, name: str) -> None:
    """Kafka answers DeleteTopics before the name is free again."""
    play.wait(
        lambda answer: answer["Topics"][0]["ErrorCode"] != Code.TOPIC_ALREADY_EXISTS,
        "CreateTopics",
        Topics=[{"Name": name, "NumPartitions": 1, "ReplicationFactor": 1}],
        ValidateOnly=True,
    )


def topic_lifecycles(play: Play) -> None:
    stem = play.name("topic")
    names = [f"{stem}-{n}" for n in range(4)] + [f"{stem}.twin", f"{stem}_twin"]
    ids = [STRANGE_ID]
    for _ in range(300):
        chosen = play.some(names[:5] if play.chance(0.7) else [*names[:4], names[5]], 2)
        chosen[0] = play.mostly(chosen[0], *BAD_NAMES)
        play.pick(_create, _create, _grow, _describe, _describe, _delete, _move, _elect)(
            play, chosen, ids
        )
    _create_by_asking(play)
    _spare_internal_topics(play)


def coordinators(play: Play) -> None:
    for _ in range(60):
        keys = play.some(["", "a", "é", "x" * 300, play.name("key")])
        kind = play.pick(0, 1, 2, 3, -1)
        play.ask("FindCoordinator", Key=keys[0], CoordinatorKeys=keys, KeyType=kind)
    for kind in (0, 1, 2, 3):
        play.ask("DescribeCluster", 1, EndpointType=kind)


def _create(play: Play, names: list[str], _: list[UUID]) -> None:
    def wanted(name: str) -> Message:
        settings = play.mostly(
            {},
            {"retention.ms": "5"},
            {"retention.ms": "soon"},
            {"retention.ms": None},
            {"no.such": "1"},
        )
        topic = {"Name": name, "Configs": configs(settings)}
        if play.chance(0.6):
            count, factor = play.mostly(2, -1, 0, -2), play.mostly(1, -1, 0, -2, 2)
            return topic | {"NumPartitions": count, "ReplicationFactor": factor}
        layout = play.mostly(
            {0: [1], 1: [1]},
            {1: [1]},
            {0: [1], 2: [1]},
            {0: [1, 1]},
            {0: [1], 1: [1, 2]},
            {-1: [1]},
        )
        assignments = [{"PartitionIndex": n, "BrokerIds": ids} for n, ids in layout.items()]
        count = play.mostly(-1, 2)
        return topic | {"NumPartitions": count, "ReplicationFactor": -1, "Assignments": assignments}

    play.ask("CreateTopics", Topics=[*map(wanted, names)], ValidateOnly=play.chance(0.2))


def _grow(play: Play, names: list[str], _: list[UUID]) -> None:
    def wanted(name: str) -> Message:
        layout: Any = play.pick(None, None, None, [[1]], [[1], [1]], [[2]], [[1, 1]], [[]], [])
        assignments = layout and [{"BrokerIds": ids} for ids in layout]
        return {"Name": name, "Count": play.pick(-1, 0, 2, 3, 3, 4), "Assignments": assignments}

    topics = [*map(wanted, names)]
    # Kafka would fail the others with a name that makes no path in ZooKeeper.
    topics = [each for each in topics if each["Name"] in BAD_NAMES] or topics
    play.ask("CreatePartitions", Topics=topics, TimeoutMs=30_000, ValidateOnly=play.chance(0.2))


def _describe(play: Play, names: list[str], ids: list[UUID]) -> None:
    version = play.version("Metadata", since("Metadata", 4))
    topics: list[Message] = [{"Name": name} for name in names]
    if version >= 10 and play.chance(0.5):
        by_id = [{"Name": play.mostly(None, ""), "TopicId": each} for each in play.some(ids[-4:])]
        topics = play.mostly(by_id, by_id + topics)
    answer = play.ask(
        "Metadata",
        version,
        Topics=topics,
        AllowAutoTopicCreation=False,
        IncludeTopicAuthorizedOperations=play.chance(0.5),
    )
    for topic in answer.get("Topics", []):
        if topic.get("TopicId", NO_ID) not in (NO_ID, *ids):
            ids.append(topic["TopicId"])


def _delete(play: Play, names: list[str], ids: list[UUID]) -> None:
    by_id = {"TopicId": play.pick(*ids[-4:])}
    targets = play.pick([{"Name": name} for name in names], [by_id], [by_id | {"Name": names[0]}])
    version = 6 if play.chance(0.3) else play.version("DeleteTopics", range(6))
    answer = play.ask("DeleteTopics", version, TopicNames=names, Topics=targets, TimeoutMs=30_000)
    for result in answer.get("Responses", []):
        if result["ErrorCode"] == 0:
            await_deletion(play, result["Name"])


def _move(play: Play, names: list[str], _: list[UUID]) -> None:
    def wanted(index: int) -> Message:
        return {"PartitionIndex": index, "Replicas": play.pick([1], None, [], [2], [1, 1], [-1])}

    moves = [{"Name": name, "Partitions": [*map(wanted, play.some([0, 1, 9]))]} for name in names]
    play.ask("AlterPartitionReassignments", Topics=moves)
    listed = [{"Name": name, "PartitionIndexes": [0, 9]} for name in names]
    play.ask("ListPartitionReassignments", Topics=play.pick(listed, None))


def _elect(play: Play, names: list[str], _: list[UUID]) -> None:
    topics = [{"Topic": name, "Partitions": play.some([0, 1, 9, -1])} for name in names]
    kind = play.mostly(play.pick(0, 1), 2)
    play.ask("ElectLeaders", ElectionType=kind, TopicPartitions=play.mostly(topics, None))


def _create_by_asking(play: Play) -> None:
    for version in (0, 3, 9):
        topics = [{"Name": play.name("automatic")}]
        play.ask("Metadata", version, Topics=[*topics, {"Name": play.pick(*BAD_NAMES)}])
        play.wait(lambda answer: answer["Topics"][0]["Partitions"], "Metadata", Topics=topics)
        play.ask("Metadata", version, Topics=topics)
    play.ask("Metadata", 0, Topics=[])
    play.ask("Metadata", since("Metadata", 1), Topics=None)


def _spare_internal_topics(play: Play) -> None:
    for name in ("__consumer_offsets", "__cluster_metadata"):
        topic = {"Name": name, "NumPartitions": 1, "ReplicationFactor": 1}
        play.ask("CreateTopics", 7, Topics=[topic], ValidateOnly=True)
        growth = {"Name": name, "Count": 9, "Assignments": None}
        play.ask("CreatePartitions", Topics=[growth], ValidateOnly=True)
        play.ask("DeleteRecords", Topics=[{"Name": name, "Partitions": [{}]}])
