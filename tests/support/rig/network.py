"""Hosts that are network namespaces on one bridge, and firewalls between them."""

import ctypes
import itertools
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from rig.process import HOST, RigError

_SUBNET = "198.18.0"  # Set aside for tests, so no name server of the machine's is in it.
_CLONE_NEWNS = 0x00020000
_CLONE_NEWNET = 0x40000000


@dataclass(frozen=True)
class Host:
    ip: str
    namespace: str | None = None  # None for our own.

    def command(self, command: Sequence[str]) -> list[str]:
        """The command that runs `command` on this host."""
        enter = ["nsenter", f"--net=/run/netns/{self.namespace}"] if self.namespace else []
        return [*enter, *command]


LOOPBACK = Host(HOST)


class Network:
    """Making one moves this process into it for good, as the host `clients`. It has no way out.

    Make it before any thread, in a process started by `isolated` of scripts/lib/isolate.sh.
    """

    def __init__(self) -> None:
        if ctypes.CDLL(None).unshare(_CLONE_NEWNET | _CLONE_NEWNS) != 0:
            raise RigError("cannot make a network namespace; use scripts/lib/isolate.sh")
        self._ips = (f"{_SUBNET}.{n}" for n in range(1, 254))
        self._tables = (f"firewall{n}" for n in itertools.count())
        self.clients = Host(f"{_SUBNET}.254")

        # `ip` keeps the names of namespaces under /run, and ours must not show in the machine's.
        _run(["mount", "--make-rprivate", "/"])
        _run(["mount", "--no-mtab", "--types", "tmpfs", "tmpfs", "/run"])
        _ip(
            self.clients,
            "link set lo up",
            "link add name switch up type bridge",
            f"address add {self.clients.ip}/24 dev switch",
            # A bridge would otherwise change its own to the lowest of its ports'.
            "link set switch address 02:00:00:00:00:01",
        )

    def add_host(self, name: str) -> Host:
        host = Host(next(self._ips), name)
        _ip(
            self.clients,
            f"netns add {name}",
            f"link add name {name} up master switch type veth peer name eth0 netns {name}",
        )
        _ip(host, "link set lo up", "link set eth0 up", f"address add {host.ip}/24 dev eth0")
        return host

    @contextmanager
    def deaf(self, host: Host, to: Iterable[Host], port: int | None = None) -> Iterator[None]:
        """Loses what the others send to a host, or to just one of its ports."""
        match = "" if port is None else f"tcp dport {port}"
        with self._firewall(host, f"ip saddr {_set_of(to)} {match} drop"):
            yield

    @contextmanager
    def cut(self, host: Host, others: Sequence[Host]) -> Iterator[None]:
        """Loses every packet between a host and the others."""
        with self.deaf(host, others), ExitStack() as stack:
            for other in others:
                stack.enter_context(self.deaf(other, [host]))
            yield

    @contextmanager
    def refusing(self, host: Host, others: Sequence[Host], port: int) -> Iterator[None]:
        """Makes a port look to the others as it would after its server had crashed."""
        rule = f"ip saddr {_set_of(others)} tcp dport {port} reject with tcp reset"
        with self._firewall(host, rule):
            # An idle connection would never meet the rule.
            for other in others:
                ends = ["sport", "=", str(port), "dst", other.ip]
                _run(host.command(["ss", "--kill", "--tcp", "state", "established", *ends]))
            yield

    @contextmanager
    def _firewall(self, host: Host, rule: str) -> Iterator[None]:
        # A table each, so that faults which overlap end independently. Packets are judged on
        # arrival, since a sender whose own firewall drops them is told so.
        table = next(self._tables)
        chain = f"chain input {{ type filter hook input priority 0; {rule}; }}"
        _run(host.command(["nft", "--file", "-"]), f"table ip {table} {{\n{chain}\n}}\n")
        try:
            yield
        finally:
            _run(host.command(["nft", "delete", "table", "ip", table]))


def _set_of(hosts: Iterable[Host]) -> str:
    return f"{{ {', '.join(host.ip for host in hosts)} }}"


def _ip(host: Host, *lines: str) -> None:
    _run(host.command(["ip", "-batch", "-"]), "\n".join(lines) + "\n")


def _run(command: list[str], script: str = "") -> None:
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RigError(f"`{' '.join(command)}` failed:\n{script}{done.stderr}")
