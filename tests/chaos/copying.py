"""Consume, transform, produce: every record is copied to a second topic, in transactions."""

import itertools
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from random import Random
from typing import Literal

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)

from chaos.history import Copied, Ended, now
from chaos.workload import PARTITIONS, TOPIC, Client, Shared, contents, partition_of

COPIES = "copies"
COPIERS = 2

_GROUP = "copiers"
_GATHER_S = 0.2
_BATCH_MAX = 300
_CALL_TIMEOUT_S = 5
_TRANSACTION_TIMEOUT_MS = 8000
_ABORT_SHARE = 0.1
_DESERT_SHARE = 0.005
# What a producer hears once its transaction has timed out, as it will in a long fault.
_FENCED = (KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH)

_Outcome = Literal["committed", "aborted", "unknown"]


def copied(reader: str, message: Message) -> Copied:
    transaction = dict(message.headers() or [])["transaction"]
    assert isinstance(transaction, bytes)
    return Copied(reader, partition_of(message), *contents(message), transaction.decode())


def _persist(call: Callable[[float], object]) -> None:
    while True:
        try:
            call(_CALL_TIMEOUT_S)
        except KafkaException as error:
            if not error.args[0].retriable():
                raise
        else:
            return


def _flush(producer: Producer) -> None:
    """An abort would drop unanswered batches, and librdkafka then reuses their sequences."""
    while producer.flush(_CALL_TIMEOUT_S) > 0:
        pass


def _is_record(client: str, message: Message) -> bool:
    if (error := message.error()) is None:
        return True
    if error.fatal() or error.code() == KafkaError._BAD_MSG:
        raise KafkaException(error)
    logging.getLogger(client).warning("%s", error)
    return False


class Copier(Client):
    """Aborts some transactions on purpose, and deserts a few as a crash would."""

    def __init__(self, number: int, shared: Shared, random: Random) -> None:
        super().__init__(f"copier-{number}", shared, random)
        self._batch: list[Message] = []
        self._membership: object = None  # As of the assignment that the batch was read under.

    def _live(self, name: str, until: float) -> None:
        producer = Producer(
            {
                **self._shared.settings(name),
                "transactional.id": self.name,
                "transaction.timeout.ms": _TRANSACTION_TIMEOUT_MS,
                "request.timeout.ms": 2000,
                "batch.num.messages": 10,  # So that several are in flight behind the first.
                # When the group's coordinator moves, send_offsets_to_transaction can block past its
                # timeout: librdkafka looks again only when some connection closes or opens.
                "connections.max.idle.ms": 4000,
            }
        )
        _persist(producer.init_transactions)
        consumer = Consumer(
            {
                **self._shared.member_settings(name, _GROUP),
                "isolation.level": "read_committed",
            }
        )
        consumer.subscribe([TOPIC], on_assign=self._begin_anew, on_revoke=self._drop_batch)
        for number in itertools.count():
            if self.stopping.is_set() or now() > until:
                break
            self._gather(consumer)
            if self._batch and not self._transact(producer, consumer, f"{name}/{number}"):
                break
        consumer.close()

    def _begin_anew(self, consumer: Consumer, _: object) -> None:
        self._batch.clear()
        self._membership = consumer.consumer_group_metadata()

    def _drop_batch(self, *_: object) -> None:
        """It also runs within `close`, where the consumer must not be called."""
        self._batch.clear()

    def _gather(self, consumer: Consumer) -> None:
        self._batch.clear()
        until = now() + _GATHER_S
        while now() < until and len(self._batch) < _BATCH_MAX:
            if (message := consumer.poll(0.05)) is not None and _is_record(self.name, message):
                self._batch.append(message)

    def _transact(self, producer: Producer, consumer: Consumer, transaction: str) -> bool:
        """Returns whether the producer and the consumer can go on."""
        began_at = now()
        outcome: _Outcome = "unknown"
        try:
            outcome = self._attempt(producer, transaction)
        except KafkaException as error:
            if error.args[0].code() not in _FENCED:
                raise
            logging.getLogger(self.name).warning("%s", error)
        with suppress(KafkaException):  # A fatal error is raised again.
            producer.poll(0)  # For its log lines.
        self._record(Ended(transaction, len(self._batch), outcome))
        if outcome == "committed":
            self.served_at = began_at
        return outcome == "committed" or (outcome == "aborted" and self._rewind(consumer))

    def _attempt(self, producer: Producer, transaction: str) -> _Outcome:
        producer.begin_transaction()
        try:
            self._write(producer, transaction)
            if (draw := self._random.random()) >= _ABORT_SHARE:
                _persist(producer.commit_transaction)
                return "committed"
            if draw < _DESERT_SHARE:
                return "unknown"
        except KafkaException as error:
            # Once the transaction has failed, `produce` says only that the state is wrong.
            cause = error.args[0]
            if not cause.txn_requires_abort() and cause.code() not in (
                KafkaError._STATE,
                KafkaError._FATAL,
            ):
                raise
            logging.getLogger(self.name).warning("%s", error)
        _flush(producer)
        try:
            _persist(producer.abort_transaction)
        except KafkaException as error:
            # If its last commit's markers were held up for as long as this transaction lasted, the
            # coordinator never heard of it. librdkafka aborts it anyway, which Kafka refuses too.
            if error.args[0].code() != KafkaError.INVALID_TXN_STATE:
                raise
            logging.getLogger(self.name).warning("%s", error)
            return "unknown"
        return "aborted"

    def _write(self, producer: Producer, transaction: str) -> None:
        positions = {}
        for message in self._batch:
            positions[_index(message)] = contents(message)[0] + 1
            producer.produce(
                COPIES,
                message.value(),
                message.key(),
                self._random.randrange(PARTITIONS),
                headers=[("transaction", transaction.encode())],
            )
        _flush(producer)
        offsets = [TopicPartition(TOPIC, *each) for each in positions.items()]
        _persist(partial(producer.send_offsets_to_transaction, offsets, self._membership))

    def _rewind(self, consumer: Consumer) -> bool:
        firsts = {_index(each): contents(each)[0] for each in reversed(self._batch)}
        try:
            for index, offset in firsts.items():
                consumer.seek(TopicPartition(TOPIC, index, offset))
        except KafkaException as error:
            logging.getLogger(self.name).warning("%s", error)
            return False
        return True


class Auditor(Client):
    """Reads the copies while they are written, as what it once saw must hold."""

    def __init__(self, shared: Shared, random: Random) -> None:
        super().__init__("auditor", shared, random)
        self.keys: set[str] = set()
        self._positions = dict.fromkeys(range(PARTITIONS), OFFSET_BEGINNING)

    def _live(self, name: str, until: float) -> None:
        settings = self._shared.member_settings(name, self.name)
        consumer = Consumer({**settings, "isolation.level": "read_committed"})
        consumer.assign([TopicPartition(COPIES, *each) for each in self._positions.items()])
        while not self.stopping.is_set() and now() < until:
            if (message := consumer.poll(0.1)) is not None and _is_record(self.name, message):
                copy = copied(self.name, message)
                self._record(copy)
                self._positions[_index(message)] = copy.offset + 1
                self.keys.add(copy.key)
                self.served_at = copy.at
        consumer.close()


def _index(message: Message) -> int:
    index = message.partition()
    assert index is not None
    return index
