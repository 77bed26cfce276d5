from typing import Any

from django.core.management.base import BaseCommand

from propflow.runtime.maestro import Maestro
from propflow.runtime.production import require_environment_variables
from propflow.runtime.services import run_services_until_signal


class Command(BaseCommand):
    help = "Run the Temporal worker that sees work orders through."

    def handle(self, *args: Any, **options: Any) -> None:
        require_environment_variables("REDIS_URL", "TEMPORAL_ADDRESS")
        run_services_until_signal(Maestro())
