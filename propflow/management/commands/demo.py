from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import connections
from django.utils.crypto import get_random_string

from dispatch.pipeline.engine_loading import warm_up
from knowledge.portfolio.models import User
from propflow.demo.seed import USERS, seed_demo_database
from propflow.runtime.server import run_embedded_server

PASSWORD_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"


class Command(BaseCommand):
    help = "Start PropFlow on an invented portfolio, in a data directory of its own and with no outside service."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, port: int, **options: Any) -> None:
        if not settings.DEMO:
            raise CommandError("Run this as `propflow demo` or `make demo`, which keep it away from real data.")
        self.password_file = settings.DATA_DIR / "password"
        self.print_line(f"Preparing the demo in {settings.DATA_DIR}")
        run_embedded_server("127.0.0.1", port, prepare=self.prepare_database, on_ready=self.print_ready_message)

    def prepare_database(self) -> None:
        if User.objects.exists():
            return
        self.print_line("Fetching the language model and training the local engine (first run only) ...")
        warm_up()
        self.password_file.touch(mode=0o600)
        self.password_file.write_text(get_random_string(16, PASSWORD_ALPHABET))
        self.print_line("Playing three weeks of conversations through the dispatcher ...")
        seed_demo_database(self.password_file.read_text(), self.show_progress)
        connections.close_all()

    def show_progress(self, done: int, total: int) -> None:
        if done % 100 == 0 or done == total:
            self.print_line(f"  {done} of {total}")

    def print_ready_message(self, address: str) -> None:
        admin, *others = (username for username, _, _ in USERS)
        self.print_line(
            f"\nPropFlow is ready at {address}\n  user      {admin}\n  password  {self.password_file.read_text()}"
        )
        self.print_line(f"The same password signs in as {', '.join(others)}. Press Ctrl+C to stop.")

    def print_line(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()
