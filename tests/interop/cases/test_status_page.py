"""The status page in Chromium. Set ROOKERY_SCREENSHOTS to a folder to keep pictures of it."""

import os
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from clients.browser import chromium
from clients.confluent import Confluent
from rig import Cluster, Rookery, wait_until

MARKUP = "<img src=x onerror=\"document.title='owned'\">"


@pytest.fixture(scope="module")
def cluster(pytestconfig, tmp_path_factory):
    """A cluster of its own, so that the page shows only what these cases make."""
    binary = pytestconfig.getoption("rookery")
    if not binary:
        pytest.skip("Kafka has no status page")
    settings = {
        "group.initial.rebalance.delay.ms": 0,
        "offsets.topic.num.partitions": 3,
        "zookeeper.session.timeout.ms": 60_000,
    }
    home = tmp_path_factory.mktemp("cluster")
    with Cluster(Rookery(binary), 3, settings, home, http=True) as cluster:
        Confluent(cluster.bootstrap).create_topic("orders", [[1, 2, 3], [2, 3, 1], [3, 1, 2]], {})
        cluster.wait_until_in_sync("orders")
        producer = Producer({"bootstrap.servers": cluster.bootstrap})
        for n in range(1200):
            producer.produce("orders", b"order %d" % n, partition=0)
        assert producer.flush(60) == 0
        yield cluster
        for broker in cluster.running:
            assert broker.stop() == 0, broker.last_words()


@pytest.fixture(scope="module")
def browser(cluster, tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def page(browser, cluster):
    browser.emulate(1400)
    browser.open(f"http://{cluster.brokers[1].http_address}/")
    shows(browser, ".verdict h2", ["Healthy"])
    return browser


def shows(page, selector, texts):
    wait_until(lambda: page.texts(selector) == texts, f"{selector} shows {texts}")


def check_layouts(page, name):
    """Nothing is cut off at any width."""
    overflowing = """return [document.documentElement, ...document.querySelectorAll('.panel')]
        .filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.id || e.tagName)"""
    for width, scheme in [(380, "light"), (380, "dark"), (940, "light"), (1400, "dark")]:
        page.emulate(width, scheme)
        if folder := os.environ.get("ROOKERY_SCREENSHOTS"):
            page.screenshot(Path(folder) / f"{name}-{width}-{scheme}.png")
        assert page.run(overflowing) == [], f"at {width} pixels"


def test_names_that_clients_chose_stay_text(cluster, page):
    settings = {"bootstrap.servers": cluster.bootstrap, "enable.auto.commit": False}
    with closing(Consumer({**settings, "group.id": "<script>", "client.id": MARKUP})) as member:
        member.subscribe(["orders"])
        wait_until(lambda: member.poll(0.1) or member.assignment(), "the member has partitions")
        member.commit(offsets=[TopicPartition("orders", 0, 200)], asynchronous=False)

        shows(page, ".groups .opener", ["<script>"])
        shows(page, ".groups [data-title=Lag]", ["1,000"])
        assert MARKUP in page.texts(".groups .reason")[-1]
        page.click(".groups .opener")
        shows(page, ".members [data-title=Client]", [MARKUP])
        shows(page, ".offsets [data-title=Committed]", ["200", "\u2013", "\u2013"])
        check_layouts(page, "healthy")

        page.type("#search", "<IMG")
        shows(page, "#partitions .note", ["No partition matches."])
        assert page.texts(".groups .opener") == ["<script>"]

    assert page.texts("main script, main img") == []
    assert page.run("return document.title") == "Healthy · Rookery"
    loaded = page.run("return performance.getEntriesByType('resource').map((e) => e.name)")
    assert {url.split("/")[2] for url in loaded} == {cluster.brokers[1].http_address}
    assert page.complaints() == []


def test_a_killed_broker_shows_without_a_reload_and_clears(cluster, page):
    page.type("#search", "orders-0")
    shows(page, ".lane .end", ["1,200"] * 3)
    assert page.texts(".brokers .badge").count("controller") == 1

    cluster.brokers[2].kill()
    shows(page, ".brokers .down .lead b", ["Broker 2"])
    shows(page, ".partitions [data-title=OSR]", ["2"])
    wait_until(lambda: any("roker 2" in text for text in page.texts("#alerts li")), "an alert")
    assert page.texts(".verdict h2") != ["Healthy"]
    assert page.texts(".lost .distance") == ["offline"]
    check_layouts(page, "broken")

    cluster.start(2)
    shows(page, ".verdict h2", ["Healthy"])
    assert page.texts("#alerts li, .brokers .down, .lost") == []
    assert page.complaints() == []


def test_the_page_says_when_its_own_broker_is_gone(cluster, page):
    cluster.brokers[1].kill()
    shows(page, "#outage:not([hidden]) ~ main .verdict h2", ["Healthy"])
    assert page.run("return document.title") == "No answer · Rookery"
    cluster.start(1)
    shows(page, "#outage:not([hidden])", [])


@pytest.mark.timeout(600)
def test_ten_thousand_partitions_make_the_page_no_larger(cluster, page):
    for n in range(10):
        assignment = [[p % 3 + 1] for p in range(1000)]
        Confluent(cluster.bootstrap).create_topic(f"wide{n}", assignment, {})
    page.type("#search", "wide")
    shows(page, "#partitions .pager span", ["1\u201312 of 10,000"])
    page.click("#partitions [aria-label='Next page']")
    shows(page, "#partitions tbody tr:first-child .lead", ["wide0-12"])
    assert page.run("return document.querySelectorAll('*').length") < 2000

    page.type("#search", "wide9-999")
    shows(page, ".partitions td.lead", ["wide9-999"])
    shows(page, ".partitions [data-title=HW]", ["0"])
    sizes = page.run("return performance.getEntriesByType('resource').map((e) => e.transferSize)")
    assert 0 < max(sizes) < 20_000
