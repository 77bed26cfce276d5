from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from propflow.dashboard.setup.invitations import build_first_admin_link
from propflow.runtime.server import run_embedded_server
from propflow.runtime.web import add_address_arguments


class Command(BaseCommand):
    help = "Migrate, then run the web server, the workers, the sweep and Temporal in the foreground."

    def add_arguments(self, parser: CommandParser) -> None:
        add_address_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        run_embedded_server(options["host"], options["port"], on_ready=self.print_ready_message)

    def print_ready_message(self, address: str) -> None:
        self.stdout.write(f"PropFlow is ready at {address}. Press Ctrl+C to stop.")
        if link := build_first_admin_link():
            self.stdout.write(f"Nobody can sign in yet. Create the first admin at {link}")
        self.stdout.flush()
