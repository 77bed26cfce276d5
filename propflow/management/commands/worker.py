from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from propflow.runtime.production import require_environment_variables
from propflow.runtime.services import run_services_until_signal
from propflow.runtime.workers import EngineLoader, Workers


class Command(BaseCommand):
    help = "Run Celery workers that dispatch, send and fetch photos; with --reserved, those that screen and page."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--reserved", action="store_true", help="only screen messages and send urgent ones")

    def handle(self, *args: Any, **options: Any) -> None:
        require_environment_variables("REDIS_URL")
        run_services_until_signal(
            Workers.create_reserved() if options["reserved"] else Workers.create_ordinary(), EngineLoader()
        )
