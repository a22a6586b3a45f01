"""Ports on loopback."""

import random
import socket

LOOPBACK = "127.0.0.1"

# Below the range that the kernel hands to outgoing connections, so that no client takes a
# server's port while that server restarts.
_PRIVATE_PORTS = range(10_000, 32_768)


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def free_port() -> int:
    # Not the shared generator: test runs that seed it would all choose the same port.
    candidates = random.SystemRandom().sample(_PRIVATE_PORTS, 1000)
    return next(port for port in candidates if is_free(port))
