"""Gives every system the same congestion control, without changing the machine's.

BBR makes sendfile over loopback several times slower, and Java cannot choose for one socket. The
default belongs to a network namespace, though, so we move into a new one and set it there.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

_CONGESTION_CONTROL = Path("/proc/sys/net/ipv4/tcp_congestion_control")
_CLONE_NEWUSER = 0x10000000
_CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1


def set_up() -> str:
    """Moves this process and its future children to a private loopback, and describes it."""
    is_private = _isolate()
    algorithm = _CONGESTION_CONTROL.read_text().strip()
    if is_private:
        return f"loopback in a private namespace, congestion control {algorithm}"
    print("A private network namespace was refused; using the machine's loopback", file=sys.stderr)
    return f"the machine's loopback, with its congestion control {algorithm}"


def _isolate() -> bool:
    # There is no way back from a namespace that turns out unusable, so a child tries first.
    child = os.fork()
    if child == 0:
        try:
            _enter_namespace()
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(child, 0)[1] != 0:
        return False
    _enter_namespace()
    return True


def _enter_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    flags = _CLONE_NEWNET if user == 0 else _CLONE_NEWNET | _CLONE_NEWUSER
    if ctypes.CDLL(None, use_errno=True).unshare(flags) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")
    if flags & _CLONE_NEWUSER:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")

    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    # As fast here as cubic, and the one choice that every kernel allows every user.
    _CONGESTION_CONTROL.write_text("reno")
