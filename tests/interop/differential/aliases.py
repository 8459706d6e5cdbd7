"""Hides what two brokers cannot have in common: ids, ports, paths, clocks and wording.

An id that a broker makes up gets an alias when it is first seen. Scenarios know only aliases, and
each broker is sent its own id again. So an id must still be the same, or new, wherever Kafka's is.
"""

import time
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from differential import records
from differential.schemas import NO_ID, Message

BROKER_EPOCH = 1_000_000  # Stands for the current one.

_KINDS = {
    "TopicId": "topic",
    "ProducerId": "producer",
    "V3AndBelowProducerId": "producer",
    "ProducerIdFilters": "producer",
    "ProducerIdStart": "block",
    "MemberId": "member",
    "Leader": "member",
    "SessionId": "session",
    "ClusterId": "cluster",
    "BrokerEpoch": "epoch",
    "Port": "port",
    "V0Port": "port",
    "LogDir": "directory",
}
_TIMES = {
    "LogAppendTimeMs",
    "Timestamp",
    "FirstTimestamp",
    "MaxTimestamp",
    "LastTimestamp",
    "TransactionStartTimeMs",
}
_WORDING = {"ErrorMessage", "BatchIndexErrorMessage"}
_DISK_SPACE = {"TotalBytes", "UsableBytes"}
# The order of these means something. Kafka lists the rest as its hash tables happen to.
_ORDERED = {"Records", "Value", "Synonyms", "FilterResults", "OldStyleOffsets", "RecordErrors"}
_REPLICA_LISTS = {"ReplicaNodes", "IsrNodes", "Isr", "Replicas"}


@dataclass(frozen=True)
class _Unseen:
    kind: str
    value: Any

    def __repr__(self) -> str:
        return "?"  # So that it has no say in the order of a list.


class Aliases:
    def __init__(self) -> None:
        self._alias: dict[tuple[str, Any], Any] = {}
        self._real: dict[tuple[str, Any], Any] = {}
        self._started_ms = time.time() * 1000 - 1
        self._next = 0

    def bind(self, kind: str, alias: Any, real: Any) -> None:
        self._alias[kind, real] = alias
        self._real[kind, alias] = real

    def outgoing(self, value: Any, name: str = "") -> Any:
        """A request as this broker is to get it."""
        if isinstance(value, dict):
            return {key: self.outgoing(each, key) for key, each in value.items()}
        if isinstance(value, list):
            return [self.outgoing(each, name) for each in value]
        if isinstance(value, records.Batch):
            producer_id = self.outgoing(value.producer_id, "ProducerId")
            return replace(value, producer_id=producer_id).encode()
        if name not in _KINDS:
            return value
        if (_KINDS[name], value) not in self._real:
            self.bind(_KINDS[name], value, value)  # The scenario made it up.
        return self._real[_KINDS[name], value]

    def incoming(self, answer: Message, request_number: int) -> Message:
        """An answer as it is compared. Aliases count from the number of the request."""
        self._next = 1_000_000_000 + 1000 * request_number
        hidden: Message = self._name_unseen(self._hide(answer, ""))
        return hidden

    def _hide(self, value: Any, name: str) -> Any:
        if name == "Records" and value is not None and not isinstance(value, dict):
            value = records.decode(value)
        if isinstance(value, dict):
            return {k: self._hide(each, k) for k, each in value.items() if k not in _WORDING}
        if isinstance(value, list):
            items = [self._hide(each, name) for each in value]
            ordered = name in _ORDERED | _REPLICA_LISTS or all(map(_is_bare_result, items))
            return items if ordered else sorted(items, key=repr)
        if name in _KINDS and value not in (None, "", NO_ID, 0, -1):
            return self._alias.get((_KINDS[name], value), _Unseen(_KINDS[name], value))
        if name in _TIMES and self._started_ms <= value <= time.time() * 1000 + 1:
            return "now"
        if (name in _DISK_SPACE and value > 0) or (name == "Documentation" and value):
            return "some"
        return value

    def _name_unseen(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._name_unseen(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._name_unseen(each) for each in value]
        if not isinstance(value, _Unseen):
            return value
        if (value.kind, value.value) not in self._alias:
            self._next += 1
            forms = {UUID: UUID(int=self._next), int: self._next, str: f"{value.kind}-{self._next}"}
            self.bind(value.kind, forms[type(value.value)], value.value)
        return self._alias[value.kind, value.value]


def _is_bare_result(item: Any) -> bool:
    """Only its place tells what it is about."""
    return isinstance(item, dict) and item.keys() == {"ErrorCode"}
