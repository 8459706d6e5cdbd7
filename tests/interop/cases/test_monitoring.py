"""Debian's Prometheus and Burrow watch the cluster."""

import json
import subprocess
from contextlib import contextmanager
from functools import partial
from urllib.parse import quote, urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from clients.confluent import Confluent
from rig import REPOSITORY, wait_until
from rig.debian import unpacked
from rig.process import HOST, Daemon, Port

RULES = REPOSITORY / "deploy/monitoring/prometheus-rules.yml"
DASHBOARD = REPOSITORY / "deploy/monitoring/grafana-dashboard.json"
ODD_GROUP = '<script>"\\ café'


def get(url):
    with build_opener(ProxyHandler({})).open(url, timeout=30) as response:
        return response.read().decode()


def get_json(url):
    """None while the server is not up, or does not know of that yet."""
    try:
        return json.loads(get(url))
    except OSError:
        return None


@contextmanager
def serving(name, home, command_for):
    """Runs a server on a free loopback address, and gives its URL."""
    port = Port()
    address = f"{HOST}:{port.number}"
    daemon = Daemon(name, [str(word) for word in command_for(address)], home / f"{name}.log")
    daemon.launch()
    try:
        yield f"http://{address}"
    finally:
        print(daemon.last_words(15))  # pytest shows it beside a failure.
        daemon.kill()
        port.release()


def promtool(*arguments, text=None):
    command = [unpacked("prometheus") / "usr/bin/promtool", *arguments]
    run = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.fixture
def prometheus(pytestconfig, cluster, tmp_path):
    """Asks a Prometheus that scrapes every broker, under the rules as they ship."""
    if pytestconfig.getoption("kafka"):
        pytest.skip("Kafka has no /metrics")
    targets = [broker.http_address for broker in cluster.brokers.values()]
    config = tmp_path / "prometheus.yml"
    settings = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "rookery", "static_configs": [{"targets": targets}]}],
    }
    config.write_text(json.dumps(settings))

    def command(address):
        return [
            unpacked("prometheus") / "usr/bin/prometheus",
            f"--config.file={config}",
            f"--storage.tsdb.path={tmp_path / 'tsdb'}",
            f"--web.listen-address={address}",
        ]

    with serving("prometheus", tmp_path, command) as url:
        wait_until(lambda: get_json(f"{url}/api/v1/rules"), "Prometheus is ready")

        def ask(query):
            answer = json.loads(get(f"{url}/api/v1/query?{urlencode({'query': query})}"))
            return [float(row["value"][1]) for row in answer["data"]["result"]]

        yield ask


def lagging_group(new_group, client_named, name=None):
    """A group that has left off 7 records short of the end in each of three partitions."""
    group = new_group(3, name)
    group.write(5)
    member = group.join(client_named(Confluent.name))
    group.wait_until_read()
    group.leave(member)
    group.wait_until_committed()
    group.write(7)
    return group


def dashboard_queries():
    for panel in json.loads(DASHBOARD.read_text())["panels"]:
        for target in panel.get("targets", []):
            query = target["expr"].replace("$job", "rookery").replace("$instance", ".*")
            yield query.replace("$__rate_interval", "1m")


def test_prometheus_fills_the_dashboard_and_a_rule_fires_while_a_broker_is_dead(
    cluster, prometheus, new_group, client_named, unused_topic
):
    group = lagging_group(new_group, client_named, ODD_GROUP)
    Confluent(cluster.bootstrap).create_topic(unused_topic, [[2]], {})
    cluster.wait_until_in_sync(unused_topic)

    def shows(query, expected):
        wait_until(lambda: prometheus(query) == expected, f"{query} is {expected}", 120)

    promtool("check", "rules", "--lint-fatal", RULES)
    for broker in cluster.running:
        promtool("check", "metrics", text=get(f"http://{broker.http_address}/metrics"))
    shows("sum(up)", [3])
    shows("sum(rookery_active_controller)", [1])
    shows(f"rookery_group_lag_records{{group={json.dumps(ODD_GROUP)}}}", [21])
    shows(f'sum(rookery_topic_records_in_total{{topic="{group.topic}"}})', [36])
    for query in dashboard_queries():
        wait_until(partial(prometheus, query), f"{query} has data")

    firing = 'ALERTS{alertname="RookeryPartitionsOffline",alertstate="firing"}'
    assert prometheus(firing) == []
    cluster.brokers[2].kill()
    shows(firing, [1])
    shows('count(ALERTS{alertname=~"RookeryBrokerLost|RookeryBrokerUnreachable"})', [2])
    cluster.start(2)
    shows(firing, [])
    shows("sum(rookery_under_replicated_partitions)", [0])


def test_burrow_reports_the_lag_of_a_group(cluster, new_group, client_named, tmp_path):
    group = lagging_group(new_group, client_named)
    servers = [broker.address for broker in cluster.brokers.values()]
    of_cluster = {"class-name": "kafka", "servers": servers, "client-profile": "profile"}

    def command(address):
        settings = {
            "general": {"pidfile": str(tmp_path / "burrow.pid")},
            "zookeeper": {"servers": [cluster.zookeeper.address], "timeout": 30},
            "client-profile": {"profile": {"kafka-version": "2.0.0"}},
            "cluster": {"main": {**of_cluster, "topic-refresh": 2, "offset-refresh": 1}},
            "consumer": {"main": {**of_cluster, "cluster": "main"}},
            "httpserver": {"default": {"address": address}},
        }
        (tmp_path / "burrow.json").write_text(json.dumps(settings))
        return [unpacked("burrow") / "usr/bin/Burrow", "--config-dir", tmp_path]

    with serving("burrow", tmp_path, command) as url:

        def lags():
            answer = get_json(f"{url}/v3/kafka/main/consumer/{quote(group.name)}/lag")
            partitions = answer["status"]["partitions"] if answer else []
            return sorted((each["partition"], each["current_lag"]) for each in partitions)

        def shows(lag):
            expected = [(partition, lag) for partition in range(3)]
            wait_until(lambda: lags() == expected, f"Burrow shows a lag of {lag} in each", 120)

        shows(7)
        group.write(4)
        shows(11)
        member = group.join(client_named(Confluent.name))
        group.wait_until_read()
        group.leave(member)
        shows(0)
