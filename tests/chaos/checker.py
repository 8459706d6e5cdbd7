"""Finds what a history shows that the brokers' promises forbid. It knows only the events."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

from chaos.history import (
    Acked,
    ClientFailed,
    Committed,
    Copied,
    Ended,
    Event,
    Fault,
    Fetched,
    Read,
    Replica,
    Sent,
    Stored,
)

MIN_ACKS_PER_PARTITION = 20

E = TypeVar("E", bound=Event)
K = TypeVar("K")


class Anomaly(NamedTuple):
    kind: str
    detail: str


class History:
    """The events by kind, each kind in the order of its recording."""

    def __init__(self, events: Sequence[Event]) -> None:
        self._events = events
        self.sent = {each.key: each for each in self.all(Sent)}
        self.logs = _grouped(self.all(Stored), lambda each: each.partition)
        self.stored = {(each.partition, each.offset): each for each in self.all(Stored)}

    def all(self, kind: type[E]) -> list[E]:
        return [each for each in self._events if isinstance(each, kind)]


def check(events: Sequence[Event]) -> list[Anomaly]:
    history = History(events)
    return [anomaly for rule in _RULES for anomaly in rule(history)]


def _acknowledged_records_stay(history: History) -> Iterator[Anomaly]:
    copies = _grouped(history.all(Stored), lambda each: (each.partition, each.key))
    for ack in history.all(Acked):
        offsets = [each.offset for each in copies.get((ack.partition, ack.key), [])]
        if not offsets:
            yield Anomaly("lost", f"{ack} is not in the log")
        elif ack.offset is not None and ack.offset not in offsets:
            yield Anomaly("moved", f"{ack} is now at offset {offsets[0]}")


def _logs_hold_what_was_sent_once(history: History) -> Iterator[Anomaly]:
    first: dict[str, Stored] = {}
    for record in history.all(Stored):
        sent = history.sent.get(record.key)
        if sent is None or sent.partition != record.partition:
            yield Anomaly("invented", f"{record} was never sent there")
        elif sent.digest != record.digest:
            yield Anomaly("changed", f"{record} differs from {sent}")
        if first.setdefault(record.key, record) is not record:
            yield Anomaly("duplicated", f"{record} repeats offset {first[record.key].offset}")


def _logs_keep_each_producers_order(history: History) -> Iterator[Anomaly]:
    rank = {key: n for n, key in enumerate(history.sent)}
    known = (each for each in history.all(Stored) if each.key in rank)
    for run in _grouped(known, lambda r: (r.partition, history.sent[r.key].producer)).values():
        for earlier, later in pairwise(run):
            if rank[later.key] < rank[earlier.key]:
                yield Anomaly("reordered", f"{later} was sent before {earlier}")


def _what_was_read_never_changes(history: History) -> Iterator[Anomaly]:
    for read in history.all(Read):
        there = history.stored.get((read.partition, read.offset))
        if there is None or (there.key, there.digest) != (read.key, read.digest):
            yield Anomaly("changed", f"{read}, but the log now has {there}")


def _readers_go_in_order(history: History) -> Iterator[Anomaly]:
    # By the log and not by adding one, since a transaction's markers take offsets too.
    successor = {
        (a.partition, a.offset): b.offset for log in history.logs.values() for a, b in pairwise(log)
    }
    for reads in _grouped(history.all(Read), lambda r: (r.reader, r.partition)).values():
        for earlier, later in pairwise(reads):
            if later.offset != successor.get((earlier.partition, earlier.offset)):
                yield Anomaly("read out of order", f"{later} came after offset {earlier.offset}")


def _groups_read_everything(history: History) -> Iterator[Anomaly]:
    for group, reads in _grouped(history.all(Read), lambda each: each.group).items():
        seen = {(each.partition, each.offset) for each in reads}
        for place, record in history.stored.items():
            if place not in seen:
                yield Anomaly("skipped", f"{group} never read {record}")


def _committed_offsets_never_go_back(history: History) -> Iterator[Anomaly]:
    events: list[Committed | Fetched] = [*history.all(Committed), *history.all(Fetched)]
    for each in _grouped(events, lambda event: (event.group, event.partition)).values():
        yield from _one_offset_never_goes_back(sorted(each, key=lambda event: event.at))


def _one_offset_never_goes_back(events: list[Committed | Fetched]) -> Iterator[Anomaly]:
    commits = [each for each in events if isinstance(each, Committed)]
    first_tried_at = {each.offset: each.began_at for each in reversed(commits)} | {0: 0}
    lingering = {each.offset for each in commits if each.lingers}

    # The least that the offset can be, after each event. An event is held only to those that
    # ended before it began.
    times, floors = [float("-inf")], [0]
    for event in events:
        if isinstance(event, Committed) and not event.acked:
            continue
        floor = floors[bisect_left(times, event.began_at) - 1]
        if first_tried_at.get(event.offset, float("inf")) > event.at:
            yield Anomaly("offset invented", f"{event}, which nobody had committed")
            continue
        went_back = event.offset < floor
        if went_back and not (isinstance(event, Fetched) and event.offset in lingering):
            yield Anomaly("offset went back", f"{event}, after it had been {floor}")
        times.append(event.at)
        floors.append(event.offset if went_back else max(event.offset, floors[-1]))


def _each_record_is_copied_once(history: History) -> Iterator[Anomaly]:
    originals = {(each.key, each.digest) for each in history.all(Stored)}
    for reader, copies in _grouped(history.all(Copied), lambda each: each.reader).items():
        by_key = _grouped(copies, lambda each: each.key)
        for record in history.all(Stored):
            if record.key not in by_key:
                yield Anomaly("not copied", f"{reader} found no copy of {record}")
        for key, (first, *others) in by_key.items():
            if (key, first.digest) not in originals:
                yield Anomaly("invented", f"{first} is no copy of a record in the log")
            for other in others:
                yield Anomaly("copied twice", f"{other} repeats {first}")


def _transactions_are_seen_whole_or_not_at_all(history: History) -> Iterator[Anomaly]:
    for reader, copies in _grouped(history.all(Copied), lambda each: each.reader).items():
        seen = Counter(each.transaction for each in copies)
        for end in history.all(Ended):
            count = seen[end.transaction]
            if end.outcome == "aborted" and count > 0:
                yield Anomaly("aborted but seen", f"{reader} found {count} records of {end}")
            elif count != end.records and (count > 0 or end.outcome == "committed"):
                yield Anomaly("not whole", f"{reader} found {count} records of {end}")


def _replicas_are_identical(history: History) -> Iterator[Anomaly]:
    replicas = _grouped(history.all(Replica), lambda each: each.partition)
    for copies in replicas.values():
        if len({(each.size, each.digest) for each in copies}) > 1:
            yield Anomaly("replicas differ", ", ".join(map(str, copies)))
    for partition in history.logs:
        if len(replicas.get(partition, [])) < 2:
            yield Anomaly("too little", f"no replicas of {partition} were compared")


def _clients_never_give_up(history: History) -> Iterator[Anomaly]:
    for failure in history.all(ClientFailed):
        yield Anomaly("client failed", str(failure))


def _enough_happened(history: History) -> Iterator[Anomaly]:
    """A history with nothing in it breaks no other rule."""
    for kind in (Fault, Sent, Read, Fetched, Ended, Copied):
        if not history.all(kind):
            yield Anomaly("too little", f"there is no {kind.__name__} event")

    acks = Counter(each.partition for each in history.all(Acked))
    committed = {(each.group, each.partition) for each in history.all(Committed) if each.acked}
    groups = {each.group for each in history.all(Read)}
    for partition in sorted({each.partition for each in history.sent.values()}):
        if acks[partition] < MIN_ACKS_PER_PARTITION:
            yield Anomaly("too little", f"{partition} acknowledged only {acks[partition]} records")
        for group in sorted(groups):
            if (group, partition) not in committed:
                yield Anomaly("too little", f"{group} never committed {partition}")


def _grouped(events: Iterable[E], key: Callable[[E], K]) -> dict[K, list[E]]:
    groups = defaultdict(list)
    for event in events:
        groups[key(event)].append(event)
    return dict(groups)


_RULES = (
    _acknowledged_records_stay,
    _logs_hold_what_was_sent_once,
    _logs_keep_each_producers_order,
    _what_was_read_never_changes,
    _readers_go_in_order,
    _groups_read_everything,
    _committed_offsets_never_go_back,
    _each_record_is_copied_once,
    _transactions_are_seen_whole_or_not_at_all,
    _replicas_are_identical,
    _clients_never_give_up,
    _enough_happened,
)
