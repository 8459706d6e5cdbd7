"""The checker passes a sound history, and catches each anomaly that is planted in one."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from chaos.checker import MIN_ACKS_PER_PARTITION, check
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
    Recorder,
    Replica,
    Sent,
    Stored,
    load,
)

P = "orders-0"
END = MIN_ACKS_PER_PARTITION + 5
ALL = list(range(END))


def history(
    log: Iterable[int] = ALL, acked: Iterable[int] = ALL, reads: Iterable[int] | None = None
) -> list[Event]:
    """Records 0 to END were sent, each with its number as key and digest. The group committed 10.

    `log` lists records. `acked` lists those that were acknowledged, at the offset of their number.
    `reads` lists offsets.
    """
    stored = [Stored(P, offset, str(n), n) for offset, n in enumerate(log)]
    originals = {int(each.key) for each in stored}
    seen = stored if reads is None else [stored[offset] for offset in reads]
    return [
        Fault("kill"),
        *(Sent("producer", P, str(n), n) for n in range(END + 1)),
        *(Acked(P, n, str(n)) for n in acked),
        *(Read("group", "member", P, each.offset, each.key, each.digest) for each in seen),
        commit(5, at=10),
        commit(10, at=20),
        fetch(10, at=30),
        *stored,
        *(copy(n, f"t{n}") for n in originals),
        *(Ended(f"t{n}", 1, "committed") for n in originals),
        *(Replica(P, broker, 1000, 77) for broker in (1, 2, 3)),
    ]


def commit(offset: int, at: float, acked: bool = True, lingers: bool = False) -> Committed:
    return Committed("group", P, offset, at - 1, acked, lingers, at=at)


def fetch(offset: int, at: float) -> Fetched:
    return Fetched("group", P, offset, at - 1, at=at)


def found(events: list[Event], *more: Event) -> set[str]:
    return {anomaly.kind for anomaly in check([*events, *more])}


def test_a_sound_history_passes() -> None:
    assert found(history()) == set()


def test_a_history_survives_its_file(tmp_path: Path) -> None:
    events = [*history(), ClientFailed("producer", "fatal")]
    recorder = Recorder(tmp_path / "history")
    for event in events:
        recorder.record(event)
    assert load(tmp_path / "history") == events


def test_an_unacknowledged_record_may_be_stored() -> None:
    assert found(history(log=[*ALL, END])) == set()


def test_a_lost_record() -> None:
    assert found(history(log=ALL[:-1])) == {"lost"}


def test_a_lost_record_whose_offset_another_took() -> None:
    assert found(history(log=[*ALL[:-1], END])) == {"lost"}


def test_a_record_that_is_not_where_it_was_acknowledged() -> None:
    assert found(history(log=[*ALL, END]), Acked(P, 3, str(END))) == {"moved"}


def test_a_record_acknowledged_without_an_offset_must_be_somewhere() -> None:
    assert found(history(log=[*ALL, END]), Acked(P, None, str(END))) == set()
    assert found(history(), Acked(P, None, str(END))) == {"lost"}


def test_a_duplicated_record() -> None:
    assert found(history(log=[*ALL, END - 1])) == {"duplicated"}


def test_reordered_records() -> None:
    assert found(history(log=[1, 0, *ALL[2:]], acked=ALL[2:])) == {"reordered"}


def test_a_record_that_nobody_sent() -> None:
    assert found(history(log=[*ALL, 999])) == {"invented"}


def test_a_value_that_changed_before_anyone_read_it() -> None:
    events = [replace(e, digest=-1) if isinstance(e, Sent) else e for e in history()]
    assert found(events) == {"changed"}


def test_a_record_that_changed_or_went_after_it_was_read() -> None:
    assert found(history(), Read("group", "other", P, 3, "3", -1)) == {"changed"}
    assert found(history(), Read("group", "other", P, 3, "4", 3)) == {"changed"}
    assert found(history(), Read("group", "other", P, END, str(END), END)) == {"changed"}


def test_a_reader_that_goes_back() -> None:
    assert found(history(reads=[0, 1, *ALL])) == {"read out of order"}


def test_a_reader_that_skips() -> None:
    assert found(history(reads=[0, *ALL[2:]])) == {"read out of order", "skipped"}


def test_a_group_that_starts_too_far_on() -> None:
    assert found(history(reads=ALL[1:])) == {"skipped"}


def test_the_next_member_may_read_a_record_again() -> None:
    assert found(history(), Read("group", "other", P, 12, "12", 12)) == set()


def test_a_lost_commit() -> None:
    assert found(history(), fetch(5, at=25)) == {"offset went back"}
    assert found(history(), fetch(0, at=25)) == {"offset went back"}


def test_a_stale_commit_that_is_accepted() -> None:
    assert found(history(), commit(7, at=40)) == {"offset went back"}
    assert found(history(), commit(7, at=40, acked=False)) == set()


def test_a_fetch_beside_a_commit_may_miss_it() -> None:
    assert found(history(), fetch(5, at=20.5)) == set()


def test_a_failed_commit_may_count_or_not_but_stays_once_seen() -> None:
    events = [*history(), commit(15, at=40, acked=False)]
    assert found(events, fetch(10, at=50), fetch(15, at=60)) == set()
    assert found(events, fetch(15, at=50), fetch(10, at=60)) == {"offset went back"}


def test_an_unanswered_commit_may_land_late() -> None:
    late = commit(7, at=15, acked=False, lingers=True)
    assert found(history(), late, fetch(7, at=40), commit(8, at=50)) == set()
    assert found(history(), late, fetch(5, at=40)) == {"offset went back"}


def test_an_offset_that_nobody_had_committed() -> None:
    assert found(history(), fetch(11, at=40)) == {"offset invented"}
    assert found(history(), fetch(11, at=40), commit(11, at=50)) == {"offset invented"}


def test_replicas_that_differ() -> None:
    assert found(history(), Replica(P, 4, 1000, 78)) == {"replicas differ"}


def test_a_client_that_gave_up() -> None:
    assert found(history(), ClientFailed("producer", "out of sequence")) == {"client failed"}


def test_a_run_in_which_too_little_happened() -> None:
    assert found([]) == {"too little"}
    assert found(history(acked=ALL[:3])) == {"too little"}
    for kind in (Fault, Read, Fetched, Committed, Replica):
        assert "too little" in found([each for each in history() if not isinstance(each, kind)])


def copy(record: int, transaction: str) -> Copied:
    return Copied("reader", "copies-0", record, str(record), record, transaction)


def test_a_record_must_be_copied_exactly_once() -> None:
    twice = [*history(), copy(3, "again"), Ended("again", 1, "committed")]
    assert {each.kind for each in check(twice)} == {"copied twice"}
    never = [each for each in history() if getattr(each, "transaction", "") != "t3"]
    assert {each.kind for each in check(never)} == {"not copied"}


def test_a_transaction_must_be_seen_whole_or_not_at_all() -> None:
    def found(end: Ended) -> set[str]:
        return {each.kind for each in check([*history(), end])}

    assert found(Ended("t3", 1, "aborted")) == {"aborted but seen"}
    assert found(Ended("t3", 2, "unknown")) == {"not whole"}
    assert found(Ended("lost", 1, "committed")) == {"not whole"}
    assert found(Ended("deserted", 1, "unknown")) == found(Ended("t3", 1, "unknown")) == set()
