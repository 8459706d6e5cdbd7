"""Transactional producers that do the right thing, the wrong thing, or either out of turn."""

from differential.play import Play, Topic, since
from differential.records import Batch
from differential.scenarios.data import fetch_of, produce_of, some_records
from differential.schemas import Message
from differential.side import error_codes

_STRANGER = 6_000_000  # A producer id that nobody has been given.


def await_end(play: Play, name: str, group: str, topic: Topic) -> str:
    """Markers are written after EndTxn is answered. Returns the state that it has come to."""

    def state(answer: Message) -> str:
        return str(answer["TransactionStates"][0]["TransactionState"])

    settled = state(
        play.wait(
            lambda answer: not state(answer).startswith("Prepare"),
            "DescribeTransactions",
            TransactionalIds=[name],
        )
    )
    if settled != "Ongoing":
        wanted = [{"Name": topic.name, "PartitionIndexes": [*range(topic.partitions)]}]
        groups = [{"GroupId": group, "Topics": wanted}]
        play.wait(
            lambda a: not any(error_codes(a)), "OffsetFetch", Groups=groups, RequireStable=True
        )
    return settled


class _Producer:
    def __init__(self, play: Play, topic: Topic) -> None:
        self.play = play
        self.topic = topic
        self.name, self.group = play.name("transactor"), play.name("group")
        self.id, self.epoch = _STRANGER, 0
        self.sequences = [0] * topic.partitions

    def step(self) -> None:
        steps = [self.add, self.add, self.produce, self.produce, self.produce, self.end, self.end]
        steps += [self.add_offsets, self.commit_offsets, self.read, self.read, self.describe]
        self.play.pick(*steps, self.initiate)()

    def settle(self) -> str:
        return await_end(self.play, self.name, self.group, self.topic)

    def _claim(self) -> Message:
        play = self.play
        claim = {"TransactionalId": self.name, "ProducerId": self.id, "ProducerEpoch": self.epoch}
        return claim | dict(
            play.mostly(
                {},
                {"TransactionalId": play.pick("", "no-such-transactor")},
                {"ProducerId": _STRANGER},
                {"ProducerEpoch": self.epoch + 1},
                {"ProducerEpoch": max(self.epoch - 1, 0)},
            )
        )

    def initiate(self) -> None:
        play = self.play
        known: Message = {"ProducerId": self.id, "ProducerEpoch": self.epoch}
        claims: list[Message] = [{}, {}, {"ProducerId": self.id}, {"ProducerEpoch": 0}]
        # Otherwise Kafka aborts the open transaction and refuses the producer, whoever it is.
        if self.settle() == "Ongoing":
            claims += [{}]
        else:
            claims += [known]
            claims += [known | {"ProducerEpoch": self.epoch + 5}, known | {"ProducerId": _STRANGER}]
        answer = play.ask(
            "InitProducerId",
            TransactionalId=play.mostly(self.name, ""),
            TransactionTimeoutMs=play.mostly(600_000, 0, -1, 1 << 30),
            **play.pick(*claims),
        )
        if answer["ErrorCode"] == 0:
            self.id, self.epoch = answer["ProducerId"], answer["ProducerEpoch"]
            self.sequences = [0] * self.topic.partitions
        self.settle()

    def add(self) -> None:
        play = self.play
        topics = [{"Name": self.topic.name, "Partitions": play.mostly(play.some([0, 1]), [0, 9])}]
        topics += play.mostly([], [{"Name": "no-such-topic", "Partitions": [0]}])
        addition = self._claim() | {"Topics": topics}
        older = {f"V3AndBelow{key}": value for key, value in addition.items()}
        batched = [addition | {"VerifyOnly": play.chance(0.4)}]
        play.ask("AddPartitionsToTxn", Transactions=batched, **older)

    def produce(self) -> None:
        play, claim, index = self.play, self._claim(), self.play.pick(0, 1)
        records, gap = some_records(play), play.mostly(0, 0, 2)
        batch = Batch(
            records,
            producer_id=claim["ProducerId"],
            epoch=claim["ProducerEpoch"],
            sequence=self.sequences[index] and self.sequences[index] + gap,  # See first_sequence.
            transactional=True,
        )
        name = play.mostly(claim["TransactionalId"], claim["TransactionalId"], None)
        produce = produce_of(self.topic, batch, index)
        answer = play.ask("Produce", since("Produce", 3), TransactionalId=name, **produce)
        if not any(error_codes(answer)):
            self.sequences[index] = batch.sequence + len(batch.records)

    def add_offsets(self) -> None:
        self.play.ask("AddOffsetsToTxn", GroupId=self.group, **self._claim())

    def commit_offsets(self) -> None:
        play = self.play
        offsets = [
            {
                "PartitionIndex": index,
                "CommittedOffset": play.random.randrange(100),
                "CommittedMetadata": play.mostly("", None, "x" * 4097),
            }
            for index in play.some([0, 1, 9], 2)
        ]
        if play.chance(0.7):
            self.add_offsets()
        play.ask(
            "TxnOffsetCommit",
            GroupId=self.group,
            Topics=[{"Name": self.topic.name, "Partitions": offsets}],
            **self._claim(),
            **play.mostly({}, {"GenerationId": 3}, {"MemberId": "x"}, {"GroupInstanceId": "x"}),
        )

    def end(self) -> None:
        self.play.ask("EndTxn", Committed=self.play.chance(0.5), **self._claim())
        self.settle()

    def read(self) -> None:
        play, level = self.play, self.play.pick(0, 1)
        wanted = [{"Partition": n, "FetchOffset": play.pick(0, 0, 3, 8)} for n in (0, 1)]
        play.ask("Fetch", since("Fetch", 4), IsolationLevel=level, **fetch_of(self.topic, wanted))
        latest = [{"PartitionIndex": n, "Timestamp": play.pick(-1, -1, 0)} for n in (0, 1)]
        topics = [{"Name": self.topic.name, "Partitions": latest}]
        play.ask("ListOffsets", ReplicaId=-1, IsolationLevel=level, Topics=topics)
        named = [{"Name": self.topic.name, "PartitionIndexes": [0, 1]}]
        offsets = {"GroupId": self.group, "Topics": play.pick(named, None)}
        stable = play.chance(0.5)
        play.ask("OffsetFetch", range(6, 10), Groups=[offsets], RequireStable=stable, **offsets)

    def describe(self) -> None:
        play = self.play
        play.ask("DescribeTransactions", TransactionalIds=[self.name, *play.mostly([], [""])])
        play.ask(
            "DescribeProducers", Topics=[{"Name": self.topic.name, "PartitionIndexes": [0, 1]}]
        )
        play.ask(
            "ListTransactions",
            StateFilters=play.pick([], ["Ongoing"], ["Empty", "ongoing"], ["Dead"], ["Nonsense"]),
            ProducerIdFilters=play.pick([], [self.id], [_STRANGER]),
            DurationFilter=play.pick(-1, -1, 3_600_000),
        )


def transactions(play: Play) -> None:
    for _ in range(5):
        topic = play.topic()
        producers = [_Producer(play, topic), _Producer(play, topic)]
        for producer in producers:
            producer.initiate()
        for _ in range(110):
            play.pick(*producers).step()


def own_transaction(play: Play) -> None:
    """A producer asks for a new epoch in the midst of its transaction."""
    name = play.name("transactor")
    begin = {"TransactionalId": name, "TransactionTimeoutMs": 600_000}
    producer = {"ProducerId": play.ask("InitProducerId", **begin)["ProducerId"], "ProducerEpoch": 0}
    play.ask("AddOffsetsToTxn", TransactionalId=name, GroupId=name, **producer)
    play.ask("InitProducerId", since("InitProducerId", 3), **begin, **producer)


def first_sequence(play: Play) -> None:
    """A producer's first batch is refused for good, and it goes on without going back."""
    topic, name = play.topic(1), play.name("transactor")
    given = play.ask("InitProducerId", TransactionalId=name, TransactionTimeoutMs=600_000)

    def produce(sequence: int) -> None:
        batch = Batch(
            some_records(play),
            producer_id=given["ProducerId"],
            epoch=0,
            sequence=sequence,
            transactional=True,
        )
        play.ask("Produce", 9, TransactionalId=name, **produce_of(topic, batch))

    produce(0)
    play.ask(
        "AddPartitionsToTxn",
        3,
        V3AndBelowTransactionalId=name,
        V3AndBelowProducerId=given["ProducerId"],
        V3AndBelowTopics=[{"Name": topic.name, "Partitions": [0]}],
    )
    produce(9)


def markers(play: Play) -> None:
    """As an operator's tool sends them, to end a transaction that hangs."""
    topic = play.topic(1)
    for _ in range(40):
        topics = [{"Name": topic.name, "PartitionIndexes": play.mostly([0], [0, 4])}]
        marker = {
            "ProducerId": _STRANGER + play.pick(1, 2, 3),
            "ProducerEpoch": play.random.randrange(4),
            "CoordinatorEpoch": play.random.randrange(4),
            "TransactionResult": play.chance(0.5),
            "Topics": topics
            + play.mostly([], [{"Name": "no-such-topic", "PartitionIndexes": [0]}]),
        }
        play.ask("WriteTxnMarkers", Markers=[marker])
    play.ask("DescribeProducers", Topics=[{"Name": topic.name, "PartitionIndexes": [0]}])
    play.ask("Fetch", since("Fetch", 4), IsolationLevel=1, **fetch_of(topic, [{}]))
