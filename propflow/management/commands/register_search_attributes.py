from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from dispatch.work.maestro.client import register_search_attributes


class Command(BaseCommand):
    help = "Register Maestro's search attributes on the Temporal namespace. Safe to run again."

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.TEMPORAL_ADDRESS:
            raise CommandError("Set TEMPORAL_ADDRESS. The embedded server registers its own search attributes.")
        try:
            added = register_search_attributes()
        except Exception as error:
            raise CommandError(f"Temporal did not register them: {error!r}") from None
        self.stdout.write(f"Registered {', '.join(added)}." if added else "They were already registered.")
        if not settings.TEMPORAL_SEARCH_ATTRIBUTES:
            self.stdout.write("Set TEMPORAL_SEARCH_ATTRIBUTES=true to use them.")
