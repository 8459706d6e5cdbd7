"""Kafka's own DumpLogSegments reads what a broker leaves on disk."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from clients.build import QUIET_JAVA
from clients.interface import CODECS, TIMEOUT_S
from logdir import Replica, batches_in
from rig import kafka_classpath, wait_until
from samples import an_hour_ago_ms, numbered, stamped

# The tool exits 0 whatever it finds. These go to stdout; anything on stderr is a complaint too.
STDOUT_COMPLAINT = re.compile(r"isvalid: false|Found \d+ invalid bytes at the end")


def dump(files, *options):
    """Returns the tool's stdout and its complaints."""
    tool = [*QUIET_JAVA, "-cp", kafka_classpath(), "kafka.tools.DumpLogSegments"]
    command = [*tool, *options, "--files", ",".join(map(str, files))]
    run = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    assert run.returncode == 0, run.stderr
    return run.stdout, STDOUT_COMPLAINT.findall(run.stdout) + run.stderr.splitlines()


def files(directory, *suffixes):
    return sorted(path for path in directory.iterdir() if path.suffix in suffixes)


def end_offset(directory):
    """Where the rolled segments end: the last roll took a snapshot there."""
    return int(files(directory, ".snapshot")[-1].stem)


@pytest.fixture(scope="module")
def topic(new_topic, java):
    """Several segments' worth of records, in every codec, with rising timestamps."""
    topic = new_topic(settings={"segment.bytes": "65536", "index.interval.bytes": "1024"})
    start_ms = an_hour_ago_ms()
    for codec in CODECS * 2:
        java.produce(topic, 0, stamped(numbered(800), range(start_ms, start_ms + 800)), codec)
        start_ms += 800
    return topic


def copy_rolled_segments(replica: Replica, copy: Path) -> Path:
    """Leaves out the active segment, whose indexes need not be whole until it is closed."""
    *rolled, active = replica.segments()
    assert len(rolled) >= 3
    snapshot = active.with_suffix(".snapshot")
    wanted = [
        each.with_suffix(kind) for each in rolled for kind in (".log", ".index", ".timeindex")
    ]
    wanted.append(snapshot)
    wait_until(lambda: all(map(Path.exists, wanted)), f"{snapshot.name} and the indexes exist")
    for path in wanted:
        shutil.copy(path, copy)
    return copy


@pytest.fixture(params=["leader", "follower"])
def rolled(request, cluster, topic, tmp_path):
    broker = cluster.brokers[1 if request.param == "leader" else 2]
    return copy_rolled_segments(Replica(broker, topic), tmp_path)


def test_segments_hold_every_record_in_valid_batches(rolled):
    output, complaints = dump(files(rolled, ".log"), "--deep-iteration")

    assert complaints == []
    offsets = [int(each) for each in re.findall(r"^\| offset: (\d+)", output, re.MULTILINE)]
    assert offsets == list(range(end_offset(rolled)))
    assert set(re.findall(r"compresscodec: (\w+)", output)) == set(CODECS)


def test_indexes_pass_the_sanity_check(rolled):
    indexes = files(rolled, ".index", ".timeindex")
    output, complaints = dump(indexes, "--index-sanity-check")

    assert complaints == []
    assert output.count("passed sanity check") == len(indexes)


def test_indexes_agree_with_their_segments(rolled):
    indexes = files(rolled, ".index", ".timeindex")
    assert all(index.stat().st_size > 0 for index in indexes)

    _, complaints = dump(indexes, "--verify-index-only")
    assert complaints == []


def test_a_snapshot_names_each_producer_and_where_it_got_to(rolled):
    output, complaints = dump(files(rolled, ".snapshot"))

    assert complaints == []
    last_offsets = sorted(int(each) for each in re.findall(r"lastOffset: (\d+)", output))
    end = end_offset(rolled)
    assert last_offsets == [*range(799, end - 1, 800), end - 1]


def test_the_offsets_topic_holds_commits_and_groups_in_kafkas_formats(
    cluster, new_group, java, tmp_path
):
    group = new_group(2)
    group.write(7)
    group.join(java, instance="only")
    group.wait_until_committed()
    log_dir = cluster.brokers[group.coordinator()].log_dir
    for segment in log_dir.glob("__consumer_offsets-*/*.log"):
        if group.name.encode() in segment.read_bytes():
            shutil.copytree(segment.parent, tmp_path / segment.parent.name, dirs_exist_ok=True)

    output, complaints = dump(sorted(tmp_path.glob("*/*.log")), "--offsets-decoder")

    assert complaints == []
    commits, generations = {}, []
    for texts in re.findall(r"key: (\{.*\}) payload: (\{.*\})$", output, re.MULTILINE):
        key, value = map(json.loads, texts)
        if key["data"]["group"] == group.name:
            assert value["version"] == "3"
            if "topic" in key["data"]:
                commits[key["data"]["topic"], key["data"]["partition"]] = value["data"]["offset"]
            else:
                generations.append(value["data"])
    assert commits == {(group.topic, 0): 7, (group.topic, 1): 7}

    stored = generations[-1]
    (member,) = stored["members"]
    assert (stored["protocolType"], stored["protocol"]) == ("consumer", "range")
    assert (stored["generation"], stored["leader"]) == (1, member["memberId"])
    assert (member["groupInstanceId"], member["clientHost"]) == ("only", "/127.0.0.1")
    assert member["subscription"]["topics"] == [group.topic]
    assert member["assignment"]["assignedPartitions"] == [
        {"topic": group.topic, "partitions": [0, 1]}
    ]


def test_a_compacted_log_is_valid_and_holds_the_last_record_of_each_key(
    cluster, new_topic, java, tmp_path
):
    # With so short a segment.ms, each write below begins a segment: its timestamps are far apart.
    settings = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "1000"}
    topic = new_topic(settings=settings)
    replica = Replica(cluster.brokers[1], topic)
    start_ms = an_hour_ago_ms()
    last_offsets: dict[bytes | None, int] = {}
    for turn, codec in enumerate([*CODECS, "none"]):
        # Each turn overwrites all but ten of the one before, and the last overwrites nothing.
        records = numbered(50 - 10 * turn) or numbered(1, "last")
        offsets = java.produce(
            topic, 0, stamped(records, [start_ms + 10_000 * turn] * len(records)), codec
        )
        last_offsets |= {each.key: at for each, at in zip(records, offsets, strict=True)}

    def copy_once_compacted():
        """The cleaner may swap a segment at any moment, so the copy is what is judged."""
        copy = tmp_path / replica.directory.name
        shutil.rmtree(copy, ignore_errors=True)
        try:
            shutil.copytree(replica.directory, copy)
        except shutil.Error:
            return None
        logs = files(copy, ".log")
        count = sum(batch.records for batch in batches_in(b"".join(map(Path.read_bytes, logs))))
        return copy if count == len(last_offsets) and not files(copy, ".swap", ".cleaned") else None

    copy = wait_until(copy_once_compacted, f"{topic} is compacted")
    *rolled, _ = segments = files(copy, ".log")
    indexes = [each.with_suffix(kind) for each in rolled for kind in (".index", ".timeindex")]
    output, complaints = dump([*segments, *indexes], "--print-data-log")

    gap = re.compile(r"Non-consecutive offsets in |  -?\d+ is followed by \d+$")
    assert [each for each in complaints if not gap.match(each)] == []
    found = re.findall(r"^\| offset: (\d+) .* key: (\S+) payload:", output, re.MULTILINE)
    assert {key.encode(): int(offset) for offset, key in found} == last_offsets
    assert set(re.findall(r"compresscodec: (\w+)", output)) == set(CODECS)


def flip_bit(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)


def test_the_tool_would_notice_damage(cluster, topic, tmp_path):
    copy_rolled_segments(Replica(cluster.brokers[1], topic), tmp_path)
    bad_crc, torn, intact, *_ = files(tmp_path, ".log")
    index, time_index = intact.with_suffix(".index"), intact.with_suffix(".timeindex")
    (snapshot,) = files(tmp_path, ".snapshot")
    flip_bit(bad_crc, -1)
    torn.write_bytes(torn.read_bytes()[:-1])
    flip_bit(index, 3)  # In the first entry's offset.
    flip_bit(time_index, 7)  # In the first entry's timestamp.
    flip_bit(snapshot, -1)

    _, complaints = dump([bad_crc, torn, index, time_index, snapshot])

    for expected in (
        "isvalid: false",
        "invalid bytes at the end",
        "Mismatches in",
        "Found timestamp mismatch",
        "Snapshot is corrupt",
    ):
        assert expected in "\n".join(complaints)
