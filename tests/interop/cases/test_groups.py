"""Real consumers share a topic in groups, alone and mixed, and keep their place in it."""

import time

import pytest

from clients.build import JAVA_CLIENTS
from clients.group import in_order


def test_a_consumer_resumes_where_its_group_left_off(new_group, client):
    group = new_group(3)
    earlier = group.write(20)
    first = group.join(client)
    group.wait_until_read()
    group.leave(first)

    assert in_order(first.report().read) == earlier
    assert group.committed() == [20] * 3

    later = group.write(5)
    second = group.join(client)
    group.wait_until_read()

    assert in_order(second.report().read) == later


@pytest.mark.parametrize("assignor", ["range", "cooperative-sticky"])
def test_mixed_clients_share_a_topic_evenly_and_read_it_all(new_group, every_client, assignor):
    group = new_group(6)

    def each_reads_just_its_share(members):
        group.wait_until_shared()
        added = group.write(10)
        group.wait_until_read()
        for partitions, read in (member.report() for member in members):
            share = [each for each in added if each.partition in partitions]
            assert in_order([each for each in read if each in added]) == share

    members = [group.join(client, assignor=assignor) for client in every_client]
    each_reads_just_its_share(members)

    group.wait_until_committed()
    group.leave(members.pop(0))
    group.leave(members.pop())
    each_reads_just_its_share(members)

    assert [len(member.report().partitions) for member in members] == [2, 2, 2]
    assert group.read() == in_order(group.written)


@pytest.mark.parametrize("driver", JAVA_CLIENTS, indirect=True)
def test_a_static_member_restarts_with_no_rebalance(new_group, driver):
    group = new_group(6)
    members = {name: group.join(driver, instance=name) for name in ("left", "right")}
    group.wait_until_shared()

    def standing():
        return {name: (each.report().partitions, each.generation) for name, each in members.items()}

    before = standing()
    for name in members:  # One of them leads the group, and returns by another path.
        group.leave(members[name])
        group.write(5)
        members[name] = group.join(driver, instance=name)
        group.wait_until_read()
        group.wait_until_committed()
        assert standing() == before

    assert group.read() == in_order(group.written)


@pytest.mark.parametrize("client", ["kcat", "confluent-kafka", *JAVA_CLIENTS], indirect=True)
def test_new_partitions_do_not_wait_for_a_metadata_refresh(pytestconfig, capsys, new_group, client):
    if pytestconfig.getoption("kafka"):
        pytest.skip("Kafka leaves new partitions to the clients' refresh, five minutes away")
    group = new_group(3)
    group.join(client)
    group.join(client)
    group.wait_until_shared()
    # Once they have read and committed, they have no cause of their own to ask for metadata.
    group.write(1)
    group.wait_until_committed()

    started = time.monotonic()
    group.grow(6)
    group.wait_until_shared()
    with capsys.disabled():
        print(f"\n{client.name} owned the new partitions after {time.monotonic() - started:.1f} s")

    group.write(5)
    group.wait_until_read()
    assert group.read() == in_order(group.written)


def test_no_offset_goes_back_when_the_coordinator_is_killed(cluster, new_group, java):
    group = new_group(6, "Aa")
    members = [group.join(java), group.join(java)]
    group.wait_until_shared()
    generations = [member.generation for member in members]
    cluster.wait_until_in_sync("__consumer_offsets")
    coordinator = cluster.brokers[group.coordinator()]
    group.write(20)
    group.wait_until_committed()

    # A busy group's next commit would cover up a lost one. An idle group's cannot. The two names
    # have one hash, and so one coordinator.
    idle = new_group(1, "BB")
    idle.write(7)
    reader = idle.join(java)
    idle.wait_until_read()
    idle.leave(reader)
    assert idle.coordinator() == coordinator.id

    group.write(20)
    seen = group.committed()
    coordinator.kill()
    cluster.wait_until_settled()

    assert idle.committed() == [7]
    assert all(now >= then for now, then in zip(group.committed(), seen, strict=True))
    assert group.coordinator() != coordinator.id

    group.write(20)
    group.wait_until_read()
    group.wait_until_committed()
    assert group.read() == in_order(group.written)
    assert [member.generation for member in members] == generations
