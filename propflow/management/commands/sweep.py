from typing import Any

from django.core.management.base import BaseCommand

from propflow.runtime.production import require_environment_variables
from propflow.runtime.services import run_services_until_signal
from propflow.runtime.sweep import Sweep


class Command(BaseCommand):
    help = "Keep finding work that has fallen due or that a crash left behind."

    def handle(self, *args: Any, **options: Any) -> None:
        require_environment_variables("REDIS_URL")
        run_services_until_signal(Sweep())
