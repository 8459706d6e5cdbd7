"""Producing, fetching, and finding offsets."""

from collections.abc import Sequence
from dataclasses import replace

from differential.play import Line, Play, Topic, since
from differential.records import BASE_TIME_MS, STORED_BY_KAFKA, Batch, Compression, Flaw, Record
from differential.scenarios.topics import STRANGE_ID
from differential.schemas import Message

_PLENTY_BYTES = 1 << 20
_KINDS_OF_TOPIC: list[dict[str, str]] = [
    {},
    {"cleanup.policy": "compact"},
    {"message.timestamp.type": "LogAppendTime"},
    {"message.timestamp.after.max.ms": "3600000"},
    {"compression.type": "gzip"},
    {"compression.type": "uncompressed"},
    {"max.message.bytes": "1000"},
    {"min.insync.replicas": "2"},
    {"message.downconversion.enable": "false"},
]


def produce_of(
    topic: Topic, batch: Batch | bytes | None, index: int = 0, acks: int = -1
) -> Message:
    data = {"Name": topic.name, "PartitionData": [{"Index": index, "Records": batch}]}
    return {"Acks": acks, "TimeoutMs": 30_000, "TopicData": [data]}


def fetch_of(topic: Topic, partitions: Sequence[Message]) -> Message:
    wanted = [{"PartitionMaxBytes": _PLENTY_BYTES} | partition for partition in partitions]
    return {"Topics": [{"Topic": topic.name, "TopicId": topic.id, "Partitions": wanted}]}


def some_records(play: Play) -> list[Record]:
    def record() -> Record:
        key = play.mostly(b"k%d" % play.random.randrange(5), None, b"")
        value = play.mostly(play.random.randbytes(play.random.randrange(30)), None)
        headers = play.mostly((), [(b"h", b"1"), (b"h", None)])
        return Record(key, value, play.mostly(_some_time(play), -1), headers)

    return [record() for _ in range(play.random.randint(1, 4))]


def produce_and_fetch(play: Play) -> None:
    for settings in _KINDS_OF_TOPIC:
        real = play.topic(2, settings)
        missing = Topic(play.name("missing"), STRANGE_ID, 0)
        for _ in range(90):
            step = play.pick(
                *[_produce] * 4, *[_fetch] * 4, *[_list_offsets] * 3, _end_epoch, _trim
            )
            step(play, missing if play.chance(0.04) else real)
    topic = play.topic(1)
    play.ask("Produce", 9, **produce_of(topic, Batch(some_records(play))))
    play.ask("Fetch", 11, **fetch_of(topic, [{"PartitionMaxBytes": -1}]))
    play.ask("DeleteRecords", Topics=[{"Name": topic.name, "Partitions": [{"Offset": -1}]}])
    play.ask("ListOffsets", 7, Topics=[{"Name": topic.name, "Partitions": [{"Timestamp": -3}]}])
    ahead = [{"Name": topic.name, "Partitions": [{"Timestamp": -1, "CurrentLeaderEpoch": 1}]}]
    play.ask("ListOffsets", 7, ReplicaId=-2, Topics=ahead)
    topic = play.topic(2)
    for index in (0, 1):
        play.ask("Produce", 9, **produce_of(topic, Batch(some_records(play)), index))
    narrow = [{"Partition": index, "PartitionMaxBytes": 1} for index in (0, 1)]
    play.ask("Fetch", 11, IsolationLevel=1, **fetch_of(topic, narrow))
    internal = Topic("__consumer_offsets", STRANGE_ID, 1)
    play.ask("Produce", 9, **produce_of(internal, Batch(some_records(play))))


def old_formats(play: Play) -> None:
    """Old and new producers and consumers share a topic."""
    for settings in _KINDS_OF_TOPIC:
        topic, end = play.topic(1, settings), 0
        for _ in range(12):
            magic = play.pick(0, 1, 2)
            batch = Batch(some_records(play), magic, play.pick(Compression.NONE, Compression.GZIP))
            versions = play.mostly(since("Produce", 3) if magic == 2 else range(3), None)
            answer = play.ask("Produce", versions, **produce_of(topic, batch))
            end = max(end, _produced(answer)["BaseOffset"])
            wanted = {"FetchOffset": play.random.randint(0, end + 1)}
            play.ask("Fetch", range(6), **fetch_of(topic, [wanted]))

    topic = play.topic(1)
    play.ask("Produce", 7, **produce_of(topic, Batch([Record(None, bytes(200))])))
    for version in range(5):
        play.ask("Fetch", version, **fetch_of(topic, [{"PartitionMaxBytes": 100}]))


def flawed_batches(play: Play) -> None:
    records = [Record(b"a", b"1"), Record(b"b", b"22", BASE_TIME_MS + 5)]

    def offer(batch: Batch | bytes | None, versions: Sequence[int]) -> None:
        play.ask("Produce", versions, **produce_of(shared, batch))

    for flaw in Flaw:
        shared = play.topic(1)
        for compression in Compression:
            offer(Batch(records, 2, compression, flaw=flaw), since("Produce", 7))
        for magic in (0, 1) if flaw in (Flaw.CHECKSUM, Flaw.CUT_SHORT, Flaw.BYTES_BEHIND) else ():
            for compression in (Compression.NONE, Compression.GZIP):
                offer(Batch(records, magic, compression, flaw=flaw), range(3))
        if flaw not in STORED_BY_KAFKA:
            play.ask("Fetch", since("Fetch", 10), **fetch_of(shared, [{}]))
    for nothing in (b"", bytes(5), bytes(70)):  # Kafka never answers a null.
        offer(nothing, range(3))
        offer(nothing, since("Produce", 3))


def idempotence(play: Play) -> None:
    for _ in range(6):
        topic = play.topic(1)
        given = play.ask("InitProducerId", TransactionalId=None)
        next_batch = Batch([], producer_id=given["ProducerId"], epoch=0, sequence=0)
        stored: list[Batch] = []
        for _ in range(30):
            batch = replace(next_batch, records=some_records(play))
            if play.chance(0.5):
                batch = play.pick(
                    *stored[-7:],
                    replace(batch, sequence=batch.sequence + play.pick(1, 1000)),
                    replace(batch, sequence=play.pick(-1, 0)),
                    replace(batch, epoch=batch.epoch + 1, sequence=play.pick(0, 0, 3)),
                    replace(batch, epoch=batch.epoch - 1),
                    replace(batch, transactional=True),
                )
            answer = play.ask("Produce", since("Produce", 3), **produce_of(topic, batch))
            if _produced(answer)["ErrorCode"] == 0 and batch not in stored:
                stored.append(batch)
                next_batch = replace(batch, sequence=batch.sequence + len(batch.records))
        play.ask("DescribeProducers", Topics=[{"Name": topic.name, "PartitionIndexes": [0, 1]}])
        play.ask("Fetch", since("Fetch", 4), **fetch_of(topic, [{}]))


def fetch_sessions(play: Play) -> None:
    topic = play.topic(3)
    for version in since("Fetch", 7):
        line, session, epoch = Line(play), 0, 0
        offsets = dict.fromkeys(range(4), 0)
        for _ in range(14):
            if play.chance(0.5):
                batch = Batch(some_records(play))
                play.ask("Produce", 9, **produce_of(topic, batch, play.pick(0, 1, 2)))
            indexes = play.some(range(4), 4)
            dropped = indexes[:1] if epoch > 0 and play.chance(0.2) else []
            wanted = [{"Partition": n, "FetchOffset": offsets[n]} for n in indexes[len(dropped) :]]
            forgotten = {"Topic": topic.name, "TopicId": topic.id, "Partitions": dropped}
            used = play.mostly(epoch, epoch + 1, 0, -1)
            answer = line.ask(
                "Fetch",
                play.mostly(version, 12, 13),
                SessionId=play.mostly(session, 12345) if used > 0 else session,
                SessionEpoch=used,
                ForgottenTopicsData=[forgotten] if dropped else [],
                **fetch_of(topic, wanted) if wanted and (used <= 0 or play.chance(0.7)) else {},
            )
            if answer["ErrorCode"] == 0:
                session, epoch = answer["SessionId"], used + 1 if answer["SessionId"] else 0
            for result in (p for each in answer["Responses"] for p in each["Partitions"]):
                offsets[result["PartitionIndex"]] = max(result["HighWatermark"], 0)

    opened = play.ask("Fetch", 12, SessionEpoch=0, **fetch_of(topic, [{}]))
    Line(play).ask("Fetch", 12, SessionId=opened["SessionId"], SessionEpoch=1, RackId="elsewhere")


def _some_time(play: Play) -> int:
    return BASE_TIME_MS + play.random.randrange(50)


def _produced(answer: Message) -> Message:
    result: Message = answer["Responses"][0]["PartitionResponses"][0]
    return result


def _indexes(play: Play) -> list[int]:
    return [*play.some([0, 1]), *play.mostly([], [2], [-1])]


def _produce(play: Play, topic: Topic) -> None:
    def batch() -> Batch:
        records = play.mostly(some_records(play), [Record(b"big", play.random.randbytes(1100))])
        return Batch(records, compression=play.pick(Compression.NONE, *Compression))

    partitions = [{"Index": index, "Records": batch()} for index in _indexes(play)]
    play.ask(
        "Produce",
        since("Produce", 3),
        Acks=play.mostly(play.pick(1, -1), 0, 2, -2),
        TimeoutMs=30_000,
        TopicData=[{"Name": topic.name, "PartitionData": partitions}],
    )


def _fetch(play: Play, topic: Topic) -> None:
    partitions = [
        {
            "Partition": index,
            "FetchOffset": play.mostly(play.pick(0, play.random.randrange(25)), -1, 10_000),
            "PartitionMaxBytes": play.mostly(_PLENTY_BYTES, 0, 1, 300, 100),
            "CurrentLeaderEpoch": play.mostly(-1, 0, 1, -2),
            "LastFetchedEpoch": play.mostly(-1, 0, 1),
        }
        for index in _indexes(play)
    ]
    replica = play.mostly(-1, -2, 7)
    play.ask(
        "Fetch",
        since("Fetch", 4),
        ReplicaId=replica,
        ReplicaState={"ReplicaId": replica},
        MaxWaitMs=play.mostly(0, 5, -1),
        MinBytes=play.pick(0, 1, 100_000),
        MaxBytes=play.mostly(_PLENTY_BYTES, 0, 300, 1),
        IsolationLevel=play.pick(0, 1),
        **fetch_of(topic, partitions),
    )


def _list_offsets(play: Play, topic: Topic) -> None:
    partitions = [
        {
            "PartitionIndex": index,
            "Timestamp": play.pick(-1, -2, -3, -4, -5, -6, 0, _some_time(play), _some_time(play)),
            "CurrentLeaderEpoch": play.mostly(-1, 0, 1, -2),
            "MaxNumOffsets": play.mostly(1, 0, 5),
        }
        for index in _indexes(play)
    ]
    play.ask(
        "ListOffsets",
        ReplicaId=play.mostly(-1, -2, 7),
        IsolationLevel=play.pick(0, 1),
        Topics=[{"Name": topic.name, "Partitions": partitions}],
    )


def _end_epoch(play: Play, topic: Topic) -> None:
    partitions = [
        {
            "Partition": index,
            "CurrentLeaderEpoch": play.mostly(-1, 0, 1, -2),
            "LeaderEpoch": play.pick(-1, 0, 1),
        }
        for index in _indexes(play)
    ]
    topics = [{"Topic": topic.name, "Partitions": partitions}]
    play.ask("OffsetForLeaderEpoch", ReplicaId=play.pick(-1, -2, 7), Topics=topics)


def _trim(play: Play, topic: Topic) -> None:
    partitions = [
        {"PartitionIndex": index, "Offset": play.mostly(play.random.randrange(6), -1, -2, 10_000)}
        for index in _indexes(play)
    ]
    topics = [{"Name": topic.name, "Partitions": partitions}]
    play.ask("DeleteRecords", Topics=topics, TimeoutMs=30_000)
