"""Keeps a notification off private addresses, and bounds how long it may take.

Apprise opens its own sockets, so the check stands at the one place that they all pass: the
interpreter's audit event for `connect`. It sees the address itself, whatever a name resolved to
a moment earlier.
"""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from threading import Timer
from typing import Any

PRIVATE = "It points at a private address, which only an admin can allow."
LONGEST_SECONDS = 30.0
"""Within a job's lease, so that no second worker sends the same notification meanwhile."""

_NAT64 = ip_network("64:ff9b::/96")


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    is_local = isinstance(address, IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or is_local)


def refusal(host: str) -> str | None:
    """Why the host cannot be taken for a public one."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return "Its host's name does not resolve."
    return None if all(is_public(str(place[0])) for *_, place in found) else PRIVATE


@dataclass
class Guard:
    public_only: bool
    has_refused: bool = False
    _sockets: list[socket.socket] = field(default_factory=list)

    def admit(self, sock: socket.socket, address: Any) -> None:
        if self.public_only and not is_public(address[0]):
            self.has_refused = True
            raise PermissionError(PRIVATE)
        self._sockets.append(sock.dup())  # TLS takes the original's descriptor away.

    def cut(self) -> None:
        for sock in self._sockets:
            with sock, suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)


_guard: ContextVar[Guard | None] = ContextVar("guard", default=None)


@contextmanager
def guarded(*, public_only: bool) -> Iterator[Guard]:
    """Covers the connections that this thread makes within it."""
    _watch_connections()
    guard = Guard(public_only)
    token, timer = _guard.set(guard), Timer(LONGEST_SECONDS, guard.cut)
    timer.start()
    try:
        yield guard
    finally:
        timer.cancel()
        _guard.reset(token)
        guard.cut()


@cache
def _watch_connections() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect" and (guard := _guard.get()):
            guard.admit(*arguments)

    sys.addaudithook(hook)
