"""Background services, and running them as a process of their own."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from typing import NoReturn

from dispatch.pipeline.db_connections import close_stale_connections

logger = logging.getLogger(__name__)
SHUTDOWN_TIMEOUT_SECONDS = 8  # Work that is still running after this is retried when its lease expires.


class Service:
    def __init__(self) -> None:
        self.stopping = threading.Event()

    def start(self) -> None:
        """Start the service's threads and return without blocking."""
        raise NotImplementedError

    def wait_for_shutdown(self, deadline: float) -> None:
        """Wait for in-flight work until `deadline` on the monotonic clock. `stopping` is already set."""

    def run_periodically(self, interval_seconds: float, function: Callable[[], object]) -> None:
        """Call `function` now and every `interval_seconds` on a new thread. Exceptions are logged."""

        def run_loop() -> None:
            while not self.stopping.is_set():
                try:
                    with close_stale_connections():
                        function()
                except Exception:
                    logger.exception("%s failed and will be retried.", threading.current_thread().name)
                self.stopping.wait(interval_seconds)

        threading.Thread(target=run_loop, name=function.__name__, daemon=True).start()


def stop_services_and_exit(services: Sequence[Service]) -> NoReturn:
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT):
        signal.signal(signal_number, signal.SIG_IGN)
    deadline = time.monotonic() + SHUTDOWN_TIMEOUT_SECONDS
    for service in services:
        service.stopping.set()
    for service in services:
        service.wait_for_shutdown(deadline)
    os._exit(0)  # An ordinary exit would wait for every pool thread, even one stuck on a provider.


def run_services_until_signal(*services: Service) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for service in services:
            service.start()
        while True:
            signal.pause()
    except KeyboardInterrupt:
        stop_services_and_exit(services)
