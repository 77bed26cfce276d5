"""Keeps Maestro's worker running, and Temporal's development server when TEMPORAL_ADDRESS is unset."""

import logging
import time

from django.conf import settings

from dispatch.work.maestro.schedule import get_configured_timeouts
from dispatch.work.maestro.worker import MaestroWorker
from propflow.runtime.heartbeats import HEARTBEAT_INTERVAL_SECONDS, Component, record_heartbeat
from propflow.runtime.services import Service
from propflow.runtime.temporal import DevServer, find_cli

logger = logging.getLogger(__name__)
CLI_RETRY_INTERVAL_SECONDS = 600
DEGRADED_MODE_NOTICE = "Messages are still handled; assignments, reminders and ratings wait."


class Maestro(Service):
    def __init__(self) -> None:
        super().__init__()
        get_configured_timeouts()  # Fail at start-up on an invalid MAESTRO_HOURS, not on each command.
        self.embedded = not settings.TEMPORAL_ADDRESS
        self.dev_server: DevServer | None = None
        self.worker: MaestroWorker | None = None
        self.problem = "It is starting."

    def start(self) -> None:
        self.run_periodically(HEARTBEAT_INTERVAL_SECONDS, self.report_status)
        self.run_periodically(HEARTBEAT_INTERVAL_SECONDS, self.ensure_running)

    def report_status(self) -> None:
        record_heartbeat(Component.TEMPORAL, self.problem)

    def ensure_running(self) -> None:
        if self.embedded and self.dev_server is None:
            cli = find_cli()
            if cli is None:
                self.set_problem(f"The Temporal CLI is not installed. {DEGRADED_MODE_NOTICE}")
                self.stopping.wait(CLI_RETRY_INTERVAL_SECONDS)
                return
            self.dev_server = DevServer(cli, settings.DATA_DIR)
        try:
            self.connect()
        except Exception:
            self.set_problem(f"Temporal cannot be reached. {DEGRADED_MODE_NOTICE}", exc_info=True)
        else:
            self.set_problem("")

    def connect(self) -> None:
        if self.dev_server and not self.dev_server.running:
            self.problem = "It is starting."
            settings.TEMPORAL_ADDRESS = self.dev_server.start()
            if self.worker:
                self.worker.stop(0)
        if not (self.worker and self.worker.is_running):
            self.worker = MaestroWorker()
        self.worker.check_health()

    def set_problem(self, problem: str, *, exc_info: bool = False) -> None:
        if problem != self.problem and not self.stopping.is_set():
            level = logging.WARNING if problem else logging.INFO
            logger.log(level, problem or "Maestro is running.", exc_info=exc_info)
            self.problem = problem
            self.report_status()

    def wait_for_shutdown(self, deadline: float) -> None:
        if self.worker:
            self.worker.stop(0 if self.problem else min(2, deadline - time.monotonic()))
        if self.dev_server:
            self.dev_server.stop()
