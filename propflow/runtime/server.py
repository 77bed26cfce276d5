"""The embedded server: the web, the workers, the sweep, the engine and Temporal from one command."""

import fcntl
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import CommandError
from django.db import OperationalError, connections

from conversations.outbound.delivery import expire_delivery_leases
from dispatch.pipeline.leases import release_processing_leases
from propflow.runtime import probes
from propflow.runtime.maestro import Maestro
from propflow.runtime.services import stop_services_and_exit
from propflow.runtime.sweep import Sweep
from propflow.runtime.web import WebServer, create_listening_socket
from propflow.runtime.workers import EngineLoader, Workers


def run_embedded_server(
    host: str, port: int, *, prepare: Callable[[], None] = lambda: None, on_ready: Callable[[str], None] = print
) -> None:
    """Run until SIGINT or SIGTERM, then exit the process.

    `prepare` runs on the migrated database before anything starts, after the port and data directory are locked.
    `on_ready` gets the public address when /healthz turns 200.
    """
    try:
        _acquire_file_lock("serve.lock", wait=False)
    except OSError:
        raise CommandError(
            f"PropFlow is already running on {settings.DATA_DIR}. Stop it, or set PROPFLOW_DATA to another directory."
        ) from None
    listener = create_listening_socket(host, port)
    if not os.environ.get("PUBLIC_URL"):
        _set_public_url(host, listener.getsockname()[1])
    try:
        call_command("migrate", verbosity=0)
    except OperationalError as error:
        raise CommandError(f"The database cannot be used: {error}") from None
    prepare()
    background = BackgroundServices(on_ready)
    probes.starting.set()
    WebServer(listener, workers=1, post_worker_init=background.start, worker_exit=background.stop).run()


def _acquire_file_lock(name: str, *, wait: bool) -> None:
    """The lock is held until this process exits. Unlike flock, a forked child does not inherit it."""
    descriptor = os.open(settings.DATA_DIR / name, os.O_CREAT | os.O_WRONLY, 0o600)
    fcntl.lockf(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def _set_public_url(host: str, port: int) -> None:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    name = f"[{host}]" if ":" in host else host
    settings.PUBLIC_URL = f"http://{name}:{port}"
    settings.ALLOWED_HOSTS = [name, *settings.ALLOWED_HOSTS]
    settings.CSRF_TRUSTED_ORIGINS = [settings.PUBLIC_URL]


def is_sole_process() -> bool:
    """True if the broker is in memory and the database is in the locked data directory, so neither is shared."""
    return not settings.REDIS_URL and Path(settings.DATABASES["default"]["NAME"]).parent == settings.DATA_DIR


class BackgroundServices:
    """Every service except the web server. Starts after the fork: the broker and Temporal client are per process."""

    def __init__(self, on_ready: Callable[[str], None]) -> None:
        self.on_ready = on_ready
        self.services = [
            Workers.create_reserved(),
            Workers.create_ordinary(),
            Sweep(),
            EngineLoader(self.report_ready),
            Maestro(),
        ]
        self.started = False

    def start(self, worker: Any) -> None:
        self.started = True
        threading.Thread(target=self.start_services, name="start", daemon=True).start()

    def start_services(self) -> None:
        _acquire_file_lock("workers.lock", wait=True)  # The previous server's workers may still be finishing.
        try:
            if is_sole_process():
                release_processing_leases()
                expire_delivery_leases()
        finally:
            connections.close_all()
            for service in self.services:
                service.start()

    def report_ready(self) -> None:
        probes.starting.clear()
        self.on_ready(settings.PUBLIC_URL)

    def stop(self, arbiter: Any, worker: Any) -> None:
        if self.started:  # Gunicorn may also call this in its master, which started nothing.
            stop_services_and_exit(self.services)
