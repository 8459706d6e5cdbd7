"""The same seeded requests go to Kafka and to Rookery, and the answers must agree.

ROOKERY_SEED chooses other sequences. With --kafka, Kafka is compared with a second Kafka.
"""

import os
import re

import pytest

from clients.build import SMALL_JVM
from differential import deliberate, setup
from differential.comparison import Difference
from differential.play import Play
from differential.scenarios import SCENARIOS
from differential.schemas import apis
from differential.side import Request
from rig import REPOSITORY, Cluster, Kafka, Rookery

SEED = int(os.environ.get("ROOKERY_SEED", "1"))
PAGE = REPOSITORY / "docs/compatibility.md"
# A change of settings restarts its cleaner, which takes another 128 MB before it frees the first.
KAFKA = Kafka(heap="768m", jvm_options=SMALL_JVM)


@pytest.fixture(scope="module")
def cluster(pytestconfig, tmp_path_factory):
    binary = pytestconfig.getoption("rookery")
    home = tmp_path_factory.mktemp("tested")
    server = Rookery(binary) if binary else KAFKA
    with Cluster(server, 1, setup.SETTINGS, home, setup.LISTENERS) as cluster:
        yield cluster
        if binary:
            assert cluster.brokers[1].stop() == 0, cluster.brokers[1].last_words()


@pytest.fixture(scope="module")
def pair(cluster, tmp_path_factory):
    home = tmp_path_factory.mktemp("reference")
    with Cluster(KAFKA, 1, setup.SETTINGS, home, setup.LISTENERS) as reference:
        yield setup.introduce(reference.brokers[1], cluster.brokers[1])


@pytest.fixture(scope="module")
def played():
    return set()


@pytest.fixture
def after_all(played, pytestconfig):
    if pytestconfig.getoption("kafka") or played != set(SCENARIOS):
        pytest.skip("it judges a run of every scenario against Rookery")


def report(play):
    """The first difference of each kind, with its request and those just before."""
    kinds: dict[tuple[object, ...], Difference] = {}
    for each in play.differences:
        values = (each.kafka, each.rookery) if each.place.endswith("ErrorCode") else ()
        kinds.setdefault((each.request.api, each.place, *values), each)
    lines = [f"With ROOKERY_SEED={SEED}, answers differ in {len(play.differences)} places."]
    for each in kinds.values():
        lines += ["", str(each), f"  in answer to #{each.request.number}, {each.request}"]
    earlier = play.history[: play.history.index(play.differences[0].request)]
    lines += ["", "Before the first of them came:", *(f"  {each}" for each in earlier[-10:])]
    return "\n".join(line[:1000] for line in lines)


def advertised(connection):
    names = {api.key: api.name for api in apis().values()}
    return {
        names[each["ApiKey"]]: range(each["MinVersion"], each["MaxVersion"] + 1)
        for each in connection.ask(Request("ApiVersions", 0, {}))["ApiKeys"]
    }


def table(heading):
    """The cells of the first table under a heading of the page."""
    section = PAGE.read_text().split(f"# {heading}\n")[1]
    rows = re.search(r"(^\|.*\n)+", section, re.MULTILINE)
    assert rows is not None
    return [row[2:-2].split(" | ") for row in rows[0].splitlines()[2:]]


def test_a_planted_difference_is_found(pair):
    play = Play(pair, "planted", SEED)
    topic = play.topic(1).name
    offsets = [{"Name": topic, "Partitions": [{"CommittedOffset": 7}]}]
    play.ask("OffsetCommit", 8, GroupId=topic, Topics=offsets)
    assert play.differences == []

    offsets = [{"Name": topic, "Partitions": [{"CommittedOffset": 8}]}]
    play.rookery.ask(Request("OffsetCommit", 8, {"GroupId": topic, "Topics": offsets}))
    play.ask("OffsetFetch", 7, GroupId=topic, Topics=None)
    (found,) = play.differences
    assert (found.place, found.kafka, found.rookery) == ("Topics.Partitions.CommittedOffset", 7, 8)
    assert f"ROOKERY_SEED={SEED}" in report(play)
    assert "OffsetFetch v7" in report(play)
    play.close()


@pytest.mark.timeout(600)
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_answers_agree(pair, played, scenario):
    print(f"ROOKERY_SEED={SEED}")
    play = Play(pair, scenario.__name__, SEED)
    try:
        scenario(play)
    finally:
        # Also if the scenario broke off, of which a difference is the likely cause.
        for line in play.lines:
            line.close()
        if play.differences:
            pytest.fail(report(play), pytrace=False)
    played.add(scenario)


@pytest.mark.usefixtures("after_all")
def test_every_version_was_compared_in_a_request_that_succeeded(pair):
    served = advertised(Play(pair, "coverage", SEED).rookery)
    wanted = {(api, version) for api, versions in served.items() for version in versions}
    assert sorted(wanted - pair.succeeded.keys()) == []
    print(f"{pair.answered.total()} answers, in {len(wanted)} versions of {len(served)} APIs")


@pytest.mark.usefixtures("after_all")
@pytest.mark.skipif("ROOKERY_SEED" in os.environ, reason="other seeds may miss a rare difference")
def test_every_deliberate_difference_was_seen(pair):
    assert [entry.name for entry in deliberate.ENTRIES if entry.name not in pair.excused] == []


def test_the_page_lists_the_apis_that_are_served_and_those_that_are_not(pair, pytestconfig):
    if pytestconfig.getoption("kafka"):
        pytest.skip("the page is about Rookery")
    play = Play(pair, "page", SEED)
    kafka, rookery = advertised(play.kafka), advertised(play.rookery)
    listed = {
        api: range(int(last or 0) + 1)
        for _, cell in table("APIs")
        for api, last in re.findall(r"(\w+) 0(?: to (\d+))?", cell)
    }
    assert listed == rookery
    assert rookery.items() <= kafka.items()
    missing = {api for cell, _ in table("What is not served") for api in cell.split(", ")}
    assert missing == kafka.keys() - rookery.keys()
    play.close()


def test_the_page_gives_each_deliberate_difference_with_its_reason():
    listed = [name.strip("`") for name, _, reason in table("Answers that differ") if reason]
    assert listed == [entry.name for entry in deliberate.ENTRIES]
