"""One of the two brokers, and connections to it."""

import socket
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from differential.aliases import BROKER_EPOCH, Aliases
from differential.codec import Codec
from differential.schemas import Message, apis
from rig import Broker, RigError, wait_until

TIMEOUT_S = 60
CLIENT_ID = "differential"
PORTS = {"PLAINTEXT": 9092, "SASL_PLAINTEXT": 9093}  # Aliases.

CLOSED: Message = {"Connection": "closed"}
SILENT: Message = {"Connection": "open, with no answer"}


@dataclass(frozen=True)
class Request:
    api: str
    version: int
    body: Message
    number: int = 0
    client_id: str | None = CLIENT_ID
    adds_tags: bool = False
    damage: Callable[[bytes], bytes] | None = None

    @property
    def codec(self) -> Codec:
        return Codec(apis()[self.api], self.version, self.adds_tags)

    @property
    def wants_no_answer(self) -> bool:
        return self.api == "Produce" and self.body.get("Acks", 0) == 0

    def __str__(self) -> str:
        damage = f", {self.damage.__name__}" if self.damage else ""
        tags = ", with unknown tags" if self.adds_tags else ""
        return f"{self.api} v{self.version}{damage}{tags} {self.body}"


def error_codes(value: Any) -> Iterator[int]:
    """Those that are not 0, from every level of an answer."""
    if isinstance(value, list):
        for each in value:
            yield from error_codes(each)
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from [each] if name.endswith("ErrorCode") and each else error_codes(each)


class Side:
    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self.aliases = Aliases()
        for listener, alias in PORTS.items():
            self.aliases.bind("port", alias, self.address(listener)[1])

    def address(self, listener: str) -> tuple[str, int]:
        host, _, port = self.broker.addresses[listener].rpartition(":")
        return host, int(port)

    def learn_broker_epoch(self) -> None:
        """It is the number of a ZooKeeper transaction, so in a new cluster it is small."""
        connection = Connection(self)
        for epoch in range(1, 2000):
            claim = Request("AllocateProducerIds", 0, {"BrokerId": 1, "BrokerEpoch": epoch})
            if not any(error_codes(connection.ask(claim))):
                for step in (-1, 0, 1):
                    self.aliases.bind("epoch", BROKER_EPOCH + step, epoch + step)
                connection.close()
                return
        raise RigError(f"{self.broker.name} takes no epoch for its own")


class Connection:
    """It connects when it is first used, and again after the broker has closed it."""

    def __init__(self, side: Side, listener: str = "PLAINTEXT", password: bytes = b"") -> None:
        self._side = side
        self._listener = listener
        self._password = password  # PLAIN's message, to log in with on connecting.
        self._socket: socket.socket | None = None

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket = None

    def ask(self, request: Request) -> Message:
        self.send(request)
        return self.receive(request)

    def ask_until(self, request: Request, holds: Callable[[Message], object]) -> Message:
        def probe() -> list[Message]:
            answer = self.ask(request)
            return [answer] if holds(answer) else []

        return wait_until(probe, f"{self._side.broker.output} settles on {request}", TIMEOUT_S)[0]

    def send(self, request: Request) -> None:
        body = self._side.aliases.outgoing(request.body)
        frame = request.codec.request(request.number, request.client_id, body)
        self.send_frame(request.damage(frame) if request.damage else frame)

    def receive(self, request: Request) -> Message:
        if request.wants_no_answer:
            return CLOSED if self.ask(Request("ApiVersions", 0, {})) is CLOSED else SILENT
        if (frame := self.receive_frame()) is None:
            return CLOSED
        codec = request.codec
        if request.version not in codec.api.versions:
            codec = Codec(codec.api, 0)
        try:
            answer = codec.response(request.number, frame)
        except ValueError as error:
            return {"Connection": f"an unreadable answer: {error}"}
        return self._side.aliases.incoming(answer, request.number)

    def send_frame(self, frame: bytes) -> None:
        if self._socket is None:
            self._socket = socket.create_connection(self._side.address(self._listener), TIMEOUT_S)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._password:
                self.ask(Request("SaslHandshake", 1, {"Mechanism": "PLAIN"}))
                self.ask(Request("SaslAuthenticate", 1, {"AuthBytes": self._password}))
        try:
            self._socket.sendall(struct.pack(">i", len(frame)) + frame)
        except ConnectionError:
            return  # Receiving will find it closed.

    def receive_frame(self) -> bytes | None:
        try:
            return self._read(*struct.unpack(">i", self._read(4)))
        except ConnectionError:
            self.close()
            return None

    def _read(self, size: int) -> bytes:
        assert self._socket is not None
        data = b""
        while len(data) < size:
            if not (more := self._socket.recv(size - len(data))):
                raise ConnectionResetError
            data += more
        return data
