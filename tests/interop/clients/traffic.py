"""Applications that never pause, and that check each answer as they get it.

A writer numbers its records, and deals them out to the partitions of one topic in turn. A group
reads that topic, and a transactional job copies it to another. Any error that a broker gives,
and a client would not retry, ends the run.
"""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Self

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)

from clients.interface import TIMEOUT_S
from rig import wait_until

PARTITIONS = 3

_PATIENCE_S = 180
_QUERY_TIMEOUT_S = 5
_ABORT_EVERY = 4
_UNANSWERED = (KafkaError._TRANSPORT, KafkaError._TIMED_OUT)


class _Application:
    """Takes steps on a thread of its own."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.rounds = 0  # Of work that the brokers have confirmed.
        self._stopping = threading.Event()

    def start(self) -> Self:
        thread = ThreadPoolExecutor(1)
        self._life = thread.submit(self._run)
        thread.shutdown(wait=False)
        return self

    def check(self) -> None:
        if self._life.done():
            self._life.result()  # Raises whatever ended it.

    def close(self) -> None:
        self._stopping.set()
        self._life.result(_PATIENCE_S)

    def _goes_on_after(self, pause_s: float) -> bool:
        return not self._stopping.wait(pause_s)

    def _run(self) -> None:
        raise NotImplementedError


def _persist(call: Callable[[float], Any]) -> None:
    """Repeats a transactional call for as long as librdkafka says that it may be."""

    def succeeds() -> bool:
        try:
            call(TIMEOUT_S)
        except KafkaException as error:
            if not error.args[0].retriable():
                raise
            return False
        return True

    wait_until(succeeds, "a transactional call succeeds", _PATIENCE_S)


def _committed(consumer: Consumer, topic: str, partitions: Sequence[int]) -> list[int]:
    """The offsets of the consumer's group, with 0 for none, once a coordinator tells them."""

    def ask() -> list[int] | None:
        wanted = [TopicPartition(topic, each) for each in partitions]
        try:
            found = consumer.committed(wanted, _QUERY_TIMEOUT_S)
        except KafkaException:
            return None
        return None if any(each.error for each in found) else [max(e.offset, 0) for e in found]

    return wait_until(ask, "a coordinator answers", _PATIENCE_S)


def _take(consumer: Consumer, wait_s: float) -> Any:
    message = consumer.poll(wait_s)
    if message is not None and message.error():
        raise KafkaException(message.error())
    return message


def _consumer(bootstrap: str, group: str, **more: Any) -> Consumer:
    return Consumer(
        {
            "bootstrap.servers": bootstrap,
            "group.id": group,
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "log_level": 2,
            **{key.replace("_", "."): value for key, value in more.items()},
        }
    )


class _Writer(_Application):
    def __init__(self, bootstrap: str, topic: str) -> None:
        super().__init__("the writer")
        self.sent = 0
        self._topic = topic
        self._settings: dict[str, Any] = {
            "bootstrap.servers": bootstrap,
            "enable.idempotence": True,
            "log_level": 2,
        }

    def _run(self) -> None:
        producer = Producer(self._settings)
        while self._goes_on_after(0.02):
            producer.produce(
                self._topic, str(self.sent), partition=self.sent % PARTITIONS, on_delivery=self._ack
            )
            self.sent += 1
            producer.poll(0)
        assert producer.flush(TIMEOUT_S) == 0

    def _ack(self, error: Any, message: Any) -> None:
        assert error is None, error
        # A retry that is answered as a duplicate may come with no offset.
        assert message.offset() in (None, int(message.value()) // PARTITIONS)
        self.rounds += 1


class _Reader(_Application):
    """A member of the group. It commits what it has read, also before it gives a partition up."""

    def __init__(self, bootstrap: str, group: str, topic: str, acknowledged: list[int]) -> None:
        super().__init__(f"a member of {group}")
        self.read: list[int] = []
        self.owns = 0
        self._consumer = _consumer(bootstrap, group, heartbeat_interval_ms=500)
        self._topic = topic
        self._acknowledged = acknowledged
        self._uncommitted: dict[int, int] = {}

    def _run(self) -> None:
        with closing(self._consumer) as consumer:
            consumer.subscribe([self._topic], on_assign=self._assigned, on_revoke=self._revoked)
            while self._goes_on_after(0.1):
                while (message := _take(consumer, 0)) is not None:
                    self.read.append(int(message.value()))
                    self._uncommitted[message.partition()] = message.offset() + 1
                self._try_commit()
            self._revoked()

    def _assigned(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self.owns = len(partitions)

    def _revoked(self, *_: object) -> None:
        wait_until(self._try_commit, f"{self.name} has committed", TIMEOUT_S)
        self.owns = 0

    def _try_commit(self) -> bool:
        if not self._uncommitted:
            return True
        offsets = [TopicPartition(self._topic, *each) for each in self._uncommitted.items()]
        try:
            results = self._consumer.commit(offsets=offsets, asynchronous=False)
        except KafkaException:
            return False
        if any(each.error for each in results):
            return False
        for partition, offset in self._uncommitted.items():
            self._acknowledged[partition] = offset
        self._uncommitted.clear()
        self.rounds += 1
        return True


class _Auditor(_Application):
    """Holds the group's offsets to those that were acknowledged, or shown, before it asked."""

    def __init__(self, bootstrap: str, group: str, topic: str, acknowledged: list[int]) -> None:
        super().__init__("the auditor")
        self._consumer = _consumer(bootstrap, group)
        self._topic = topic
        self._acknowledged = acknowledged

    def _run(self) -> None:
        shown = [0] * PARTITIONS
        with closing(self._consumer) as consumer:
            while self._goes_on_after(0.05):
                least = list(map(max, shown, self._acknowledged))
                shown = _committed(consumer, self._topic, range(PARTITIONS))
                assert all(map(int.__ge__, shown, least)), f"went back from {least} to {shown}"
                self.rounds += 1


class _Copier(_Application):
    """Copies one partition to all of another topic's, and aborts some transactions on purpose."""

    def __init__(
        self, bootstrap: str, name: str, group: str, topics: tuple[str, str], partition: int
    ) -> None:
        super().__init__(name)
        self.position = 0
        self._source, self._target = topics
        self._partition = partition
        self._consumer = _consumer(bootstrap, group)
        self._producer = Producer(
            {
                "bootstrap.servers": bootstrap,
                "transactional.id": name,
                "transaction.timeout.ms": 1000 * _PATIENCE_S,
                "connections.max.idle.ms": 4000,  # Why is in docs/transactions.md.
                "log_level": 2,
            }
        )

    def _run(self) -> None:
        batch: list[bytes] = []
        attempts = 0
        with closing(self._consumer) as consumer:
            _persist(self._producer.init_transactions)
            consumer.assign([TopicPartition(self._source, self._partition, OFFSET_BEGINNING)])
            while self._goes_on_after(0.15):
                while (message := _take(consumer, 0)) is not None:
                    batch.append(message.value())
                if not batch:
                    continue
                # A job that restarted now would go on from there.
                stored = _committed(consumer, self._source, [self._partition])
                assert stored == [self.position], f"{self.name} had committed {self.position}"
                attempts += 1
                if self._copy(batch, commit=attempts % _ABORT_EVERY != 0):
                    self.position += len(batch)
                    self.rounds += 1
                    batch.clear()

    def _copy(self, batch: list[bytes], commit: bool) -> bool:
        producer = self._producer
        offsets = [TopicPartition(self._source, self._partition, self.position + len(batch))]
        group = self._consumer.consumer_group_metadata()
        producer.begin_transaction()
        for n, value in enumerate(batch, self.position):
            producer.produce(self._target, value, partition=n % PARTITIONS)
        assert producer.flush(_PATIENCE_S) == 0
        try:
            _persist(partial(producer.send_offsets_to_transaction, offsets, group))
        except KafkaException as error:
            # librdkafka gives the transaction up if the group's coordinator is away for too long.
            if error.args[0].code() not in _UNANSWERED or not error.args[0].txn_requires_abort():
                raise
            commit = False
        _persist(producer.commit_transaction if commit else producer.abort_transaction)
        return commit


class Traffic:
    """Runs for as long as a `with` block. Both topics must exist, with `PARTITIONS` each."""

    def __init__(
        self,
        bootstrap: str,
        topics: tuple[str, str],
        group: str,
        job_group: str,
        transactional_ids: Sequence[str],
    ) -> None:
        acknowledged = [0] * PARTITIONS
        self._bootstrap = bootstrap
        self._topics = topics
        self._new_reader = partial(_Reader, bootstrap, group, topics[0], acknowledged)
        self._writer = _Writer(bootstrap, topics[0])
        self._readers = [self._new_reader(), self._new_reader()]
        self._copiers = [
            _Copier(bootstrap, name, job_group, topics, partition)
            for partition, name in zip(range(PARTITIONS), transactional_ids, strict=True)
        ]
        auditor = _Auditor(bootstrap, group, topics[0], acknowledged)
        self._steady: list[_Application] = [self._writer, *self._readers, *self._copiers, auditor]
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        for application in self._steady:
            self._cleanup.enter_context(closing(application.start()))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def wait_until_served(self) -> None:
        """Waits until each application has had work confirmed that it began after this call."""
        goals = {each: each.rounds + 3 for each in self._steady}
        for each, goal in goals.items():
            self._wait_for_rounds(each, goal)

    def rebalance(self) -> None:
        """A third member joins the group, does its share, and leaves."""
        guest = self._new_reader()
        self._readers.append(guest)
        with closing(guest.start()):
            self._wait_for_rounds(guest, 1)
        self._wait(
            lambda: sum(each.owns for each in self._readers) == PARTITIONS,
            "the others have taken the guest's partition back",
        )

    def finish(self) -> None:
        """Stops writing, and checks that each record was stored, read and copied just once."""
        self._writer.close()
        written = list(range(self._writer.sent))

        def read() -> list[int]:
            return sorted(number for each in self._readers for number in each.read)

        self._wait(lambda: set(read()) >= set(written), "the group has read everything")
        self._wait(
            lambda: sum(each.position for each in self._copiers) >= len(written), "all is copied"
        )
        self._cleanup.close()

        source, copies = map(self._contents, self._topics)
        assert source == [written[partition::PARTITIONS] for partition in range(PARTITIONS)]
        assert read() == written
        assert Counter(number for each in copies for number in each) == Counter(written)

    def _contents(self, topic: str) -> list[list[int]]:
        """What a committed reader finds in each partition, once no transaction is open there."""
        contents: list[list[int]] = [[] for _ in range(PARTITIONS)]
        with closing(_consumer(self._bootstrap, "unused")) as consumer:
            places = [TopicPartition(topic, each, OFFSET_BEGINNING) for each in range(PARTITIONS)]
            with closing(
                _consumer(self._bootstrap, "unused", isolation_level="read_uncommitted")
            ) as other:
                ends = [other.get_watermark_offsets(each, TIMEOUT_S)[1] for each in places]
            consumer.assign(places)

            def at_end() -> bool:
                while (message := _take(consumer, 0.1)) is not None:
                    contents[message.partition()].append(int(message.value()))
                return all(
                    p.offset >= e for p, e in zip(consumer.position(places), ends, strict=True)
                )

            wait_until(at_end, f"all of {topic} is decided and read", _PATIENCE_S)
        return contents

    def _wait_for_rounds(self, application: _Application, goal: int) -> None:
        self._wait(lambda: application.rounds >= goal, f"{application.name} is served")

    def _wait(self, probe: Callable[[], bool], what: str) -> None:
        def checked() -> bool:
            for application in (*self._steady, *self._readers):
                application.check()
            return probe()

        wait_until(checked, what, _PATIENCE_S)
