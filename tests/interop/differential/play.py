"""What a scenario is written with: lines to both brokers at once, and seeded choices."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, TypeVar
from uuid import UUID

from differential import deliberate
from differential.codes import Code
from differential.comparison import Difference, compare
from differential.schemas import Message, apis
from differential.side import CLIENT_ID, Connection, Request, Side, error_codes

T = TypeVar("T")

# Every client asks again after these.
_NOT_YET = {Code.COORDINATOR_LOAD_IN_PROGRESS, Code.CONCURRENT_TRANSACTIONS}
_CATCH_UP_S = 60


@dataclass
class Pair:
    """The two brokers, and what has been compared so far."""

    kafka: Side
    rookery: Side
    answered: Counter[tuple[str, int]] = field(default_factory=Counter)
    succeeded: Counter[tuple[str, int]] = field(default_factory=Counter)
    excused: Counter[str] = field(default_factory=Counter)
    numbers: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))


@dataclass(frozen=True)
class Topic:
    name: str
    id: UUID
    partitions: int


class Line:
    """A connection to each broker. Fields are given and returned by their names in Kafka."""

    def __init__(self, play: "Play", listener: str = "PLAINTEXT", password: bytes = b"") -> None:
        self._play = play
        self.kafka = Connection(play.pair.kafka, listener, password)
        self.rookery = Connection(play.pair.rookery, listener, password)
        self.client_id: str | None = CLIENT_ID
        self.disguise: Callable[[Request], Request] = lambda request: request
        play.lines.append(self)

    def ask(self, api: str, versions: int | Sequence[int] | None = None, /, **body: Any) -> Message:
        """Compares the two answers, and returns Kafka's."""
        return self.send(api, versions, **body)()

    def send(
        self, api: str, versions: int | Sequence[int] | None = None, /, **body: Any
    ) -> Callable[[], Message]:
        """For a request that is answered only after others. Call the result to finish asking."""
        return self.send_request(self.disguise(self._request(api, versions, body)))

    def send_request(self, request: Request) -> Callable[[], Message]:
        self.kafka.send(request)
        self.rookery.send(request)
        return lambda: self._play.judge(request, *self._answers(request))

    def ask_soon(
        self, api: str, versions: int | Sequence[int] | None = None, /, **body: Any
    ) -> Message:
        """For a reading of something that Kafka applies after it has answered.

        Kafka is asked until it agrees, or for long enough. Rookery gets no second try.
        """
        request = self._request(api, versions, body)
        rookery = self.rookery.ask(request)
        give_up_at = time.monotonic() + (0 if self._play.differences else _CATCH_UP_S)
        while True:
            kafka = self.kafka.ask(request)
            agreed = all(map(deliberate.excuse, compare(request, kafka, rookery)))
            if agreed or time.monotonic() > give_up_at:
                return self._play.judge(request, kafka, rookery)
            time.sleep(0.02)

    def wait(self, holds: Callable[[Message], object], api: str, **body: Any) -> Message:
        """Asks each broker until its answer is as wanted, and compares nothing."""
        request = self._request(api, apis()[api].versions[-1], body)
        self.rookery.ask_until(request, holds)
        return self.kafka.ask_until(request, holds)

    def close(self) -> None:
        self.kafka.close()
        self.rookery.close()

    def _request(self, api: str, versions: int | Sequence[int] | None, body: Message) -> Request:
        version = versions if isinstance(versions, int) else self._play.version(api, versions)
        return Request(api, version, body, next(self._play.pair.numbers), self.client_id)

    def _answers(self, request: Request) -> list[Message]:
        answers = []
        for connection in (self.kafka, self.rookery):
            answer = connection.receive(request)
            answers.append(
                answer if _is_final(answer) else connection.ask_until(request, _is_final)
            )
        return answers


def _is_final(answer: Message) -> bool:
    return _NOT_YET.isdisjoint(error_codes(answer))


class Play(Line):
    """One run of one scenario. It is itself a line, of a super user."""

    def __init__(self, pair: Pair, scenario: str, seed: int) -> None:
        self.pair = pair
        self.random = Random(f"{scenario} {seed}")
        self.lines: list[Line] = []
        self.differences: list[Difference] = []
        self.history: list[Request] = []
        self._prefix = f"{scenario.replace('_', '-')}-{seed}"
        self._names = itertools.count(1)
        self._dealt: Counter[tuple[str, int]] = Counter()
        super().__init__(self)

    def judge(self, request: Request, kafka: Message, rookery: Message) -> Message:
        self.history.append(request)
        if "Connection" not in kafka | rookery:
            self.pair.answered[request.api, request.version] += 1
            if not any(error_codes([kafka, rookery])):
                self.pair.succeeded[request.api, request.version] += 1
        for difference in compare(request, kafka, rookery):
            if name := deliberate.excuse(difference):
                self.pair.excused[name] += 1
            else:
                self.differences.append(difference)
        return kafka

    def version(self, api: str, versions: Iterable[int] | None = None) -> int:
        """One of those that have been dealt least often, so that none is left out."""
        choices = list(apis()[api].versions if versions is None else versions)
        self.random.shuffle(choices)
        version = min(choices, key=lambda each: self._dealt[api, each])
        self._dealt[api, version] += 1
        return version

    def name(self, kind: str) -> str:
        """One that has not been used."""
        return f"{self._prefix}-{kind}{next(self._names)}"

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def some(self, choices: Sequence[T], most: int = 3) -> list[T]:
        """At least one, and none twice."""
        return self.random.sample(choices, self.random.randint(1, min(most, len(choices))))

    def mostly(self, usual: Any, *odd: Any) -> Any:
        return self.pick(*odd) if self.chance(0.12) else usual

    def topic(self, partitions: int = 2, settings: Mapping[str, str] | None = None) -> Topic:
        name = self.name("topic")
        topic = {"Name": name, "NumPartitions": partitions, "ReplicationFactor": 1}
        created = self.ask("CreateTopics", 7, Topics=[topic | {"Configs": configs(settings or {})}])
        return Topic(name, created["Topics"][0]["TopicId"], partitions)


def configs(settings: Mapping[str, str | None]) -> list[Message]:
    return [{"Name": name, "Value": value} for name, value in settings.items()]


def since(api: str, first: int) -> range:
    return apis()[api].versions[first:]
