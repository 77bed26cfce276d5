"""Gunicorn, started from Python."""

import errno
import gc
import logging
import socket
import time
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.core.wsgi import get_wsgi_application
from django.db import connections
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from propflow.runtime.services import SHUTDOWN_TIMEOUT_SECONDS

BIND_TIMEOUT_SECONDS = 3  # The worker of a killed server releases the port after a short delay.


def warm_up_application() -> None:
    get_resolver().check()  # Imports every view now, so that the first webhook does not wait for it.
    gc.collect()
    gc.freeze()  # Excludes start-up objects from later collections, which speeds up large requests.


class PropagatingLogger(Logger):
    """Sends gunicorn's own lines through our formatter, since they can quote a request."""

    def setup(self, cfg: Any) -> None:
        self.cfg = cfg
        self.error_log.propagate = True
        self.error_log.setLevel(logging.WARNING)


class WebServer(BaseApplication):
    def __init__(self, listener: socket.socket, **options: Any) -> None:
        self.options = {
            "bind": f"fd://{listener.detach()}",
            "worker_class": "gthread",
            "threads": 8,
            "preload_app": True,
            "graceful_timeout": SHUTDOWN_TIMEOUT_SECONDS + 4,
            "logger_class": PropagatingLogger,
            "control_socket_disable": True,
            **options,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        warm_up_application()
        connections.close_all()  # A connection must not be shared across the fork.
        return get_wsgi_application()


def add_address_arguments(parser: CommandParser) -> None:
    parser.add_argument("--port", type=int, default=8000, help="the port to listen on (default: 8000)")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")


def create_listening_socket(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise CommandError(f"{port} is not a port. Choose one from 1 to 65535.")
    deadline = time.monotonic() + BIND_TIMEOUT_SECONDS
    while True:
        try:
            return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise CommandError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
            if time.monotonic() > deadline:
                raise CommandError(f"Port {port} is in use. Stop what is using it, or pass another --port.") from None
            time.sleep(0.1)
