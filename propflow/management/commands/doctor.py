from contextlib import suppress
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import Error as DatabaseError

from knowledge.portfolio.models import Property
from propflow import doctor
from propflow.doctor.check_result import CheckState


class Command(BaseCommand):
    help = "Check each configured service and say what to fix. Exits with 1 if any is broken."
    requires_system_checks: list[str] = []  # A failed system check must not prevent this command from reporting it.

    def handle(self, *args: Any, **options: Any) -> None:
        properties: list[Property] = []
        with suppress(DatabaseError):  # The database check reports this error.
            properties = list(Property.objects.all())
        styles = {
            CheckState.OK: self.style.SUCCESS,
            CheckState.WARNING: self.style.WARNING,
            CheckState.BROKEN: self.style.ERROR,
        }
        broken = []
        for name, check in doctor.CHECKS.values():
            finding = doctor.run_check(check, properties)
            state = styles.get(finding.state, str)(f"{finding.state.label:<13}")
            self.stdout.write(f"{state} {name}: {finding.summary}")
            for line in [*finding.fixes, *(f"{purpose}: {url}" for purpose, url in finding.addresses.items())]:
                self.stdout.write(f"{'':<15} {line}")
            if finding.state == CheckState.BROKEN:
                broken.append(name)
        if broken:
            raise CommandError(f"Broken: {', '.join(broken)}.")
