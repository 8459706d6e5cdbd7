"""A Kafka Streams application counts exactly, while brokers and its own instances are killed."""

from collections import Counter, defaultdict
from contextlib import ExitStack, closing
from random import Random

from confluent_kafka import Producer

from clients.build import streams_application
from clients.interface import TIMEOUT_S
from clients.transactions import ConfluentTransactor
from rig import wait_until
from rig.process import Daemon

WORDS = [f"word{n}" for n in range(20)]
PATIENCE_S = 240  # A killed instance's transaction and session must time out, and a JVM start.


class Tally:
    """Feeds the application, and follows each word's counts as a read_committed consumer."""

    def __init__(self, bootstrap, lines, reader, instances):
        self.sent: Counter[str] = Counter()
        self.seen = defaultdict(list)
        self._producer = Producer({"bootstrap.servers": bootstrap, "enable.idempotence": True})
        self._lines = lines
        self._reader = reader
        self._instances = instances
        self._random = Random(1)

    def keep_up(self):
        """Goes on feeding until all that was sent so far is counted, and so leaves work undone."""
        self._feed()
        goal = self.sent.copy()
        wait_until(lambda: self._feed() or self._has_reached(goal), "the counts rise", PATIENCE_S)

    def finish(self):
        assert self._producer.flush(TIMEOUT_S) == 0
        wait_until(lambda: self._has_reached(self.sent), "all is counted", PATIENCE_S)

    def _feed(self):
        for partition in range(3):
            words = self._random.choices(WORDS, k=4)
            self.sent.update(words)
            self._producer.produce(self._lines, " ".join(words), partition=partition)

    def _has_reached(self, goal):
        for instance in self._instances:
            instance.check_alive()
        for message in self._reader.consume(10_000, 0.02):
            if not message.error():
                self.seen[message.key().decode()].append(int(message.value()))
        return all(len(self.seen[word]) >= count for word, count in goal.items())


def test_word_counts_are_exact(cluster, new_topic, tmp_path):
    lines, counts = new_topic(3), new_topic(3)
    program = [*streams_application(tmp_path / "classes"), cluster.bootstrap, lines, counts]
    instances = [
        Daemon(f"instance {n}", [*program, str(tmp_path / f"state-{n}")], tmp_path / f"{n}.log")
        for n in range(2)
    ]

    with ExitStack() as stack:
        reader = stack.enter_context(closing(ConfluentTransactor(cluster.bootstrap).reader(counts)))
        tally = Tally(cluster.bootstrap, lines, reader, instances)
        for instance in instances:
            stack.callback(instance.kill)
            instance.launch()
        tally.keep_up()

        for broker, victim in zip(cluster.brokers.values(), [*instances, None], strict=True):
            broker.kill()
            tally.keep_up()
            cluster.wait_until_settled()
            cluster.start(broker.id)
            for topic in cluster.metadata().topics:
                cluster.wait_until_in_sync(topic)
            tally.keep_up()
            if victim is not None:
                victim.kill()
                victim.launch()
                tally.keep_up()
        tally.finish()

    made = {topic.rpartition("-")[2] for topic in cluster.metadata().topics if lines in topic}
    assert {"repartition", "changelog"} <= made
    assert tally.seen == {word: list(range(1, count + 1)) for word, count in tally.sent.items()}
