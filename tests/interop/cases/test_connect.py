"""Kafka Connect in distributed mode copies a file through a topic, while its workers are killed."""

import json
from contextlib import ExitStack
from urllib.request import ProxyHandler, build_opener

import pytest

from clients.confluent import Confluent
from clients.connect import PATIENCE_S, Worker
from rig import wait_until
from rig.process import Port

GROUP = "workers"


class Pipeline:
    """A source connector and a sink connector, and the file at each end."""

    def __init__(self, bootstrap, topic, workers, home):
        self.written: list[str] = []
        self._outsider = Confluent(bootstrap)
        self._topic = topic
        self._workers = workers
        self._source, self._sink = home / "source.txt", home / "sink.txt"
        self._source.touch()
        self._sink.touch()

    def create(self):
        source = {"connector.class": "FileStreamSource", "topic": self._topic}
        sink = {"connector.class": "FileStreamSink", "topics": self._topic}
        for name, settings, file in [("source", source, self._source), ("sink", sink, self._sink)]:
            self._await_answer(f"/connectors/{name}/config", {**settings, "file": str(file)})

    def write(self):
        lines = [f"line {len(self.written) + n}" for n in range(2000)]
        with self._source.open("a") as file:
            file.write("".join(f"{line}\n" for line in lines))
        self.written += lines

    def copied(self):
        return self._sink.read_text().splitlines()

    def runner_of(self, connector):
        """The live worker that runs the connector's task, once there is one."""

        def runner():
            tasks = self._await_answer(f"/connectors/{connector}/status")["tasks"]
            assert "FAILED" not in [task["state"] for task in tasks], tasks
            ids = [task["worker_id"] for task in tasks if task["state"] == "RUNNING"]
            return next((each for each in self._workers if each.started and each.id in ids), None)

        return wait_until(runner, f"a worker runs the {connector}", PATIENCE_S)

    def wait_until_shared(self):
        def apart():
            return self.runner_of("source") is not self.runner_of("sink")

        wait_until(apart, "each worker runs a task", PATIENCE_S)

    def settle(self):
        """Waits until all is copied, and each task has stored how far it has come."""
        self.runner_of("source")
        self.runner_of("sink")
        wait_until(lambda: self.written[-1] in self.copied(), "the last line arrives", PATIENCE_S)

        def source_is_stored():
            offsets = self._await_answer("/connectors/source/offsets")["offsets"]
            return [each["offset"]["position"] for each in offsets] == [self._source.stat().st_size]

        def sink_is_stored():
            committed = self._outsider.committed("connect-sink", self._topic, 1)
            return committed == [self._outsider.end_offset(self._topic, 0)]

        wait_until(source_is_stored, "the source has stored its position", PATIENCE_S)
        wait_until(sink_is_stored, "the sink has committed", PATIENCE_S)

    def _await_answer(self, path, body=None):
        worker = next(each for each in self._workers if each.started)
        return wait_until(lambda: worker.ask(path, body), f"{path} is served", PATIENCE_S)


def check_status_page(cluster, members):
    url = f"http://{cluster.brokers[1].http_address}/api/groups?search={GROUP}"

    def shown():
        with build_opener(ProxyHandler({})).open(url, timeout=30) as response:
            groups = [each for each in json.load(response)["items"] if each["id"] == GROUP]
        return [(g["state"], g["protocol_type"], g["members"], g["lag"]) for g in groups]

    expected = [("Stable", "connect", members, None)]
    wait_until(lambda: shown() == expected, f"the status page shows {expected}", PATIENCE_S)


@pytest.mark.timeout(4 * PATIENCE_S)
def test_a_file_is_copied_whole_though_each_worker_is_killed(cluster, new_topic, tmp_path):
    with ExitStack() as stack:
        workers = []
        for port in (Port(), Port()):
            stack.callback(port.release)
            workers.append(Worker(cluster.bootstrap, GROUP, port.number, tmp_path))
            stack.callback(workers[-1].kill)
        pipeline = Pipeline(cluster.bootstrap, new_topic(), workers, tmp_path)

        def start_all():
            for worker in workers:
                if not worker.started:
                    worker.launch()
            for worker in workers:
                wait_until(worker.is_ready, f"{worker.name} has joined", PATIENCE_S)
            if cluster.brokers[1].http_address:
                check_status_page(cluster, 2)

        start_all()
        pipeline.create()
        pipeline.write()
        pipeline.settle()

        for connector in ("source", "sink"):
            start_all()
            pipeline.wait_until_shared()
            settled, copies = len(pipeline.written), len(pipeline.copied())
            victim = pipeline.runner_of(connector)
            pipeline.write()
            victim.kill()
            pipeline.write()
            pipeline.settle()

            # What was in flight may come twice, but nothing from before the stored offsets.
            since = pipeline.copied()[copies:]
            assert list(dict.fromkeys(since)) == pipeline.written[settled:]

    assert list(dict.fromkeys(pipeline.copied())) == pipeline.written
