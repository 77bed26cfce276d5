"""Loopback ports for servers that tests start in other processes."""

import socket

from propflow.runtime.ports import LOOPBACK


def reserve_port():
    """Return a port in TIME_WAIT, which the kernel assigns to no other test worker for about a minute.

    A server can still bind it with SO_REUSEADDR.
    """
    with socket.create_server((LOOPBACK, 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]
