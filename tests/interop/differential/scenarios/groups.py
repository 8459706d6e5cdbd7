"""Groups go through every state, and in each are sent requests that may not fit it.

A group has two members at most. Among more, Kafka picks a new leader by the hash of a random id.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from differential.play import Line, Play, since
from differential.schemas import Message
from differential.side import Request

_PATIENCE_MS = 300_000


def subscription(topic: str, user_data: bytes = b"") -> bytes:
    name = topic.encode()
    return struct.pack(f">hih{len(name)}si", 0, 1, len(name), name, len(user_data)) + user_data


@dataclass
class _Member:
    line: Line
    instance: str | None
    metadata: bytes
    id: str = ""


class _Group:
    def __init__(self, play: Play, topics: list[str]) -> None:
        self.play = play
        self.topics = topics
        self.name = play.name("group")
        self.type = play.pick("consumer", "consumer", "connect")
        self.members: list[_Member] = []  # The leader comes first.
        self.former_ids = ["nobody"]
        self.generation = 0
        self.awaits_shares = False

    def live(self) -> None:
        self.probe()
        for _ in range(6):
            events: list[Callable[[], None]] = [self.admit] * (2 - len(self.members))
            if self.members:
                events += [self.dismiss, self.rejoin, self.restart]
            self.play.pick(*events)()
            self.probe()
        while self.members:
            self.dismiss()
        self.probe()
        self.play.ask("DeleteGroups", GroupsNames=[self.name])

    # Events, each of which leaves the group stable or empty.

    def admit(self) -> None:
        play = self.play
        instance = play.pick(None, play.name("instance"))
        member = _Member(Line(play), instance, self._new_metadata())
        version = play.version("JoinGroup", since("JoinGroup", 5 if instance else 0))
        if version >= 4 and not instance:
            member.id = self._join(member, version)()["MemberId"]
        self.members.append(member)
        self._rebalance(member, version)

    def dismiss(self) -> None:
        member = self.members.pop(self.play.random.randrange(len(self.members)))
        self.former_ids.append(member.id)
        named = self.play.pick(member.id, "") if member.instance else member.id
        self.play.ask(
            "LeaveGroup",
            since("LeaveGroup", 3) if member.instance else None,
            GroupId=self.name,
            MemberId=member.id,
            Members=[{"MemberId": named, "GroupInstanceId": member.instance}],
        )
        if self.members:
            self.probe()
            self._rebalance(self.members[0])
        else:
            self._await("Empty")

    def rejoin(self) -> None:
        member = self.play.pick(*self.members)
        if member is not self.members[0] and self.play.chance(0.5):
            self._join(member)()
        else:
            member.metadata = self._new_metadata()
            self._rebalance(member)

    def restart(self) -> None:
        for member in (each for each in self.members if each.instance):
            self.former_ids.append(member.id)
            member.id = ""
            member.id = self._join(member)()["MemberId"]
            self._sync(member)()

    def _rebalance(self, first: _Member, version: int | None = None) -> None:
        joins = [(first, self._join(first, version))]
        for other in (each for each in self.members if each is not first):
            self._await("PreparingRebalance")
            self.probe()
            joins.append((other, self._join(other)))
        for member, finish in joins:
            answer = finish()
            member.id, self.generation = answer["MemberId"], answer["GenerationId"]
        self.awaits_shares = True
        self.probe()
        self.awaits_shares = False
        for finish in [self._sync(member) for member in reversed(self.members)]:
            finish()

    def _new_metadata(self) -> bytes:
        return subscription(self.topics[0], self.play.random.randbytes(4))

    def _join_of(self, member_id: str, metadata: bytes) -> Message:
        return {
            "GroupId": self.name,
            "SessionTimeoutMs": _PATIENCE_MS,
            "RebalanceTimeoutMs": _PATIENCE_MS,
            "MemberId": member_id,
            "ProtocolType": self.type,
            "Protocols": [{"Name": name, "Metadata": metadata} for name in ("range", "sticky")],
        }

    def _join(self, member: _Member, version: int | None = None) -> Callable[[], Message]:
        versions = since("JoinGroup", 5 if member.instance else 0) if version is None else version
        join = self._join_of(member.id, member.metadata)
        return member.line.send("JoinGroup", versions, GroupInstanceId=member.instance, **join)

    def _sync(self, member: _Member) -> Callable[[], Message]:
        shares = [
            {"MemberId": each.id, "Assignment": self.play.random.randbytes(6)}
            for each in self.play.some(self.members)
        ]
        return member.line.send(
            "SyncGroup",
            GroupId=self.name,
            GenerationId=self.generation,
            MemberId=member.id,
            GroupInstanceId=member.instance,
            ProtocolType=self.type,
            ProtocolName="range",
            Assignments=shares if member is self.members[0] else [],
        )

    def _await(self, state: str) -> None:
        def holds(answer: Message) -> bool:
            return bool(answer["Groups"][0]["GroupState"] == state)

        self.play.wait(holds, "DescribeGroups", Groups=[self.name])

    # Probes, each of which is answered at once and changes no membership.

    def probe(self) -> None:
        probes = [self._heartbeat, self._commit, self._commit, self._fetch, self._delete_offsets]
        probes += [self._describe, self._bad_join, self._bad_sync, self._bad_leave, self._delete]
        for probe in self.play.some(probes, 6):
            probe()

    def _claim(self) -> Message:
        """Who a request says that it is from."""
        play = self.play
        known = [member for member in self.members if member.id]
        member = play.pick(*known) if known else _Member(play, None, b"")
        return {
            "GroupId": play.mostly(self.name, self.name, ""),
            "GenerationId": play.mostly(self.generation if known else -1, -1, self.generation + 1),
            "MemberId": play.mostly(member.id, "", *self.former_ids),
            "GroupInstanceId": play.mostly(member.instance, None, "stranger"),
        }

    def _partitions(self) -> dict[str, list[int]]:
        return {topic: self.play.some([0, 1, 1 << 20]) for topic in self.play.some(self.topics)}

    def _heartbeat(self) -> None:
        self.play.ask("Heartbeat", **self._claim())

    def _commit(self) -> None:
        play, claim = self.play, self._claim()

        def offset(index: int) -> Message:
            return {
                "PartitionIndex": index,
                "CommittedOffset": play.mostly(play.random.randrange(100), -1, -5),
                "CommittedLeaderEpoch": play.pick(-1, 0, 3, -4),
                "CommittedMetadata": play.mostly("note", None, "", "x" * 4097, "é" * 4096),
            }

        claim["GenerationIdOrMemberEpoch"] = claim.pop("GenerationId")
        topics = [
            {"Name": name, "Partitions": [*map(offset, indexes)]}
            for name, indexes in self._partitions().items()
        ]
        play.ask("OffsetCommit", since("OffsetCommit", 1), Topics=topics, **claim)
        _forget_if_vacant(play, claim["GroupId"])

    def _fetch(self) -> None:
        version = self.play.version("OffsetFetch", since("OffsetFetch", 1))
        topics = [{"Name": k, "PartitionIndexes": v} for k, v in self._partitions().items()]
        everything = version >= 2 and self.play.chance(0.4)
        wanted = {"GroupId": self._claim()["GroupId"], "Topics": None if everything else topics}
        groups = [wanted, {"GroupId": "no-such-group", "Topics": topics}]
        self.play.ask("OffsetFetch", version, Groups=groups, **wanted)

    def _delete_offsets(self) -> None:
        topics = [
            {"Name": name, "Partitions": [{"PartitionIndex": index} for index in indexes]}
            for name, indexes in self._partitions().items()
        ]
        self.play.ask("OffsetDelete", GroupId=self._claim()["GroupId"], Topics=topics)

    def _describe(self) -> None:
        play = self.play
        groups = [self.name, *play.mostly([], [""], ["no-such-group"])]
        play.ask("DescribeGroups", Groups=groups, IncludeAuthorizedOperations=play.chance(0.5))
        states = play.pick([], ["Stable"], ["empty", " PreparingRebalance "], ["Nonsense"])
        types = play.mostly([], ["classic"], ["Consumer"], ["nonsense"])
        play.ask("ListGroups", StatesFilter=states, TypesFilter=types)

    def _bad_join(self) -> None:
        faults: list[Message] = [
            {"GroupId": ""},
            {"SessionTimeoutMs": self.play.pick(-1, 1, 1 << 30)},
            {"MemberId": self.play.pick(*self.former_ids)},
            {"ProtocolType": ""},
            {"Protocols": []},
        ]
        if self.members:
            faults += [{"ProtocolType": "other"}, {"Protocols": [{"Name": "other"}]}]
        join = self._join_of("", b"")
        for fault in self.play.some(faults, 2):
            join |= fault
        self.play.ask("JoinGroup", **join)
        _forget_if_vacant(self.play, self.name)

    def _bad_sync(self) -> None:
        play = self.play
        sync = self._claim() | {"ProtocolType": self.type, "ProtocolName": "range"}
        faults: list[Message] = [{"GenerationId": self.generation + 2}, {"MemberId": "nobody"}]
        if play.chance(0.3):
            claimed = "other" if self.awaits_shares else play.pick(None, "other")
            fault = {play.pick("ProtocolType", "ProtocolName"): claimed}
            play.ask("SyncGroup", 5, **sync | fault)
        else:
            play.ask("SyncGroup", **sync | (play.pick(*faults) if self.awaits_shares else {}))

    def _bad_leave(self) -> None:
        stranger = self.play.pick(*self.former_ids)
        instances = [None, "stranger", *(member.instance for member in self.members)]
        members = [{"MemberId": stranger, "GroupInstanceId": self.play.pick(*instances)}]
        members += self.play.mostly([], [{"MemberId": ""}])
        group = self._claim()["GroupId"]
        self.play.ask("LeaveGroup", GroupId=group, MemberId=stranger, Members=members)

    def _delete(self) -> None:
        self.play.ask("DeleteGroups", GroupsNames=self.play.some([self.name, "", "no-such-group"]))


def _forget_if_vacant(play: Play, group: str) -> None:
    """Kafka alone keeps a group for which it has only refused something."""
    (found,) = play.kafka.ask(Request("DescribeGroups", 0, {"Groups": [group]}))["Groups"]
    offsets = play.kafka.ask(Request("OffsetFetch", 7, {"GroupId": group, "Topics": None}))
    if (found["GroupState"], found["ProtocolType"], offsets["Topics"]) == ("Empty", "", []):
        play.kafka.ask(Request("DeleteGroups", 0, {"GroupsNames": [group]}))


def vacant_group(play: Play) -> None:
    group = play.name("group")
    play.ask("JoinGroup", 3, GroupId=group, SessionTimeoutMs=_PATIENCE_MS, ProtocolType="")
    play.ask("DescribeGroups", Groups=[group])
    _forget_if_vacant(play, group)


def membership(play: Play) -> None:
    topics = [play.topic().name, play.topic().name, play.name("missing")]
    for _ in range(10):
        _Group(play, topics).live()


def offsets_in_zookeeper(play: Play) -> None:
    """Where Kafka keeps those of version 0."""
    topic, group = play.topic().name, play.name("group")
    offsets = [{"PartitionIndex": n, "CommittedOffset": 7} for n in (0, 5)]
    play.ask("OffsetCommit", 0, GroupId=group, Topics=[{"Name": topic, "Partitions": offsets}])
    for version, indexes in ((0, [0]), (0, [1, 5]), (1, [0])):
        wanted = [{"Name": topic, "PartitionIndexes": indexes}]
        play.ask("OffsetFetch", version, GroupId=group, Topics=wanted)
    play.ask("OffsetCommit", 0, GroupId=group, Topics=[{"Name": topic, "Partitions": offsets[:1]}])
    play.ask("OffsetCommit", 1, GroupId=group, Topics=[{"Name": topic, "Partitions": offsets[:1]}])
    play.ask("DeleteGroups", GroupsNames=[group])
