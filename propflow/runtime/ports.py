"""Ports for loopback-only servers."""

import socket

LOOPBACK = "127.0.0.1"


def find_free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]
