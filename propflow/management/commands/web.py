from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from propflow.runtime.production import require_environment_variables
from propflow.runtime.web import WebServer, add_address_arguments, create_listening_socket


class Command(BaseCommand):
    help = "Run only the web server: webhooks, the API and the dashboard."

    def add_arguments(self, parser: CommandParser) -> None:
        add_address_arguments(parser)
        parser.add_argument("--processes", type=int, default=2, help="each has eight threads (default: 2)")

    def handle(self, *args: Any, **options: Any) -> None:
        require_environment_variables("REDIS_URL", "SECRET_KEY", "PUBLIC_URL")
        if options["processes"] < 1:
            raise CommandError("--processes must be at least 1.")
        WebServer(create_listening_socket(options["host"], options["port"]), workers=options["processes"]).run()
