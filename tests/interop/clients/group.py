"""A group of real consumers on one topic, and what they should have read of it."""

from contextlib import ExitStack
from operator import attrgetter
from typing import Any

from clients.confluent import Confluent
from clients.interface import Client, Member, Stored
from rig import wait_until
from samples import numbered


class Group:
    def __init__(self, bootstrap: str, name: str, topic: str, partitions: int) -> None:
        self.name = name
        self.topic = topic
        self.ends = [0] * partitions  # The end offset of each partition.
        self.written: list[Stored] = []
        self._outsider = Confluent(bootstrap)
        self._present: list[Member] = []
        self._departed: list[Member] = []

    def join(self, client: Client, **options: Any) -> Member:
        member = client.join(self.name, self.topic, **options)
        self._present.append(member)
        return member

    def leave(self, member: Member) -> None:
        self._present.remove(member)
        self._departed.append(member)
        member.leave()

    def close(self) -> None:
        with ExitStack() as stack:  # One's failure does not keep the rest from leaving.
            for member in self._present:
                stack.callback(member.leave)

    def grow(self, partitions: int) -> None:
        self._outsider.grow_topic(self.topic, partitions)
        self.ends += [0] * (partitions - len(self.ends))

    def write(self, count: int) -> list[Stored]:
        """Adds `count` records to each partition, and returns them, in order."""
        added: list[Stored] = []
        for partition, end in enumerate(self.ends):
            records = numbered(count, f"{partition}-{end}")
            offsets = self._outsider.produce(self.topic, partition, records)
            added += (Stored(partition, *each) for each in zip(offsets, records, strict=True))
            self.ends[partition] = offsets[-1] + 1
        self.written += added
        return added

    def committed(self) -> list[int | None]:
        return self._outsider.committed(self.name, self.topic, len(self.ends))

    def coordinator(self) -> int:
        return self._outsider.coordinator(self.name)

    def read(self) -> list[Stored]:
        """What its members, past and present, have read, in order and with any duplicates."""
        members = self._departed + self._present
        return in_order([each for member in members for each in member.report().read])

    def wait_until_shared(self) -> None:
        """Waits until each partition has one owner, and no member has two more than another."""

        def shared() -> bool:
            shares = [member.report().partitions for member in self._present]
            owned = sorted(partition for share in shares for partition in share)
            sizes = [len(share) for share in shares]
            return owned == list(range(len(self.ends))) and max(sizes) - min(sizes) <= 1

        wait_until(shared, f"the members of {self.name} share {self.topic} evenly")

    def wait_until_read(self) -> None:
        wait_until(lambda: set(self.read()) >= set(self.written), f"{self.name} has read it all")

    def wait_until_committed(self) -> None:
        wait_until(lambda: self.committed() == self.ends, f"{self.name} has committed it all")


def in_order(records: list[Stored]) -> list[Stored]:
    return sorted(records, key=attrgetter("partition", "offset"))
