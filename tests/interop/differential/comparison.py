"""Finds each place where two answers differ."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from differential.schemas import Message
from differential.side import Request

ABSENT = "<absent>"

_BATCHES_SINCE = 4  # Before, a Fetch gets messages, which can be compared only as a whole set.

# The fields that say what an item of a list is about. Items without any go by their place.
_IDENTITIES = (
    *("Name", "Topic", "TopicName", "Index", "Partition", "PartitionIndex", "PartitionId"),
    *("NodeId", "BrokerId", "GroupId", "MemberId", "Key", "TransactionalId", "ApiKey", "User"),
    *("ResourceType", "ResourceName", "PatternType", "Principal", "Operation", "PermissionType"),
    *("Mechanism", "Entity", "BatchIndex"),
)


@dataclass(frozen=True)
class Difference:
    request: Request
    kafka: Any
    rookery: Any
    place: str = ""  # As "Topics.Partitions.ErrorCode".
    items: tuple[Any, ...] = ()  # Which item of each list on the way, as ("orders", 0).
    kafka_struct: Any = None  # What the two values are fields of.
    rookery_struct: Any = None
    is_repeat: bool = False  # An earlier item of the list is about the same.

    def __str__(self) -> str:
        where = f"{self.place or 'the answer'} of {self.items}" if self.items else self.place
        return f"{where}: Kafka has {self.kafka!r}, Rookery has {self.rookery!r}"


def compare(request: Request, kafka: Message, rookery: Message) -> list[Difference]:
    return list(_explore(Difference(request, kafka, rookery)))


def _explore(at: Difference) -> Iterator[Difference]:
    if at.kafka == at.rookery:
        return
    if isinstance(at.kafka, dict) and isinstance(at.rookery, dict):
        yield from _explore_structs(at)
    elif _holds_structs(at.kafka) and _holds_structs(at.rookery):
        kafka, rookery = _by_identity(at.kafka), _by_identity(at.rookery)
        reordered = at.place.endswith("Synonyms") and list(kafka) != list(rookery)
        if reordered or (at.place.endswith(".Records") and at.request.version < _BATCHES_SINCE):
            yield at
            return
        for key in kafka | rookery:
            pair: dict[str, Any] = {
                "kafka": kafka.get(key, ABSENT),
                "rookery": rookery.get(key, ABSENT),
            }
            yield from _explore(
                replace(at, items=(*at.items, key[0]), is_repeat=key[1] > 0, **pair)
            )
    else:
        yield at


def _explore_structs(at: Difference) -> Iterator[Difference]:
    if "Connection" in at.kafka | at.rookery:
        yield at
        return
    # With another error, the rest of a struct is bound to differ as well.
    same_error = at.kafka.get("ErrorCode") == at.rookery.get("ErrorCode")
    for name in at.kafka | at.rookery if same_error else ["ErrorCode"]:
        kafka, rookery = at.kafka.get(name, ABSENT), at.rookery.get(name, ABSENT)
        place = f"{at.place}.{name}".lstrip(".")
        yield from _explore(
            Difference(at.request, kafka, rookery, place, at.items, at.kafka, at.rookery)
        )


def _holds_structs(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _by_identity(items: list[Message]) -> dict[tuple[Any, int], Message]:
    """A key is the identity, and how many items before this one have the same."""
    seen: Counter[Any] = Counter()
    keyed = {}
    for place, item in enumerate(items):
        parts = [item[name] for name in _IDENTITIES if name in item] or [place]
        identity = parts[0] if len(parts) == 1 and not isinstance(parts[0], list) else repr(parts)
        keyed[identity, seen[identity]] = item
        seen[identity] += 1
    return keyed
