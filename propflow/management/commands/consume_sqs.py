import logging
import time
from argparse import ArgumentParser
from contextlib import nullcontext, suppress
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import Error as DatabaseError
from django.db import close_old_connections

from conversations.channels.email.sqs import consume_batch
from conversations.jobs import disable_jobs

logger = logging.getLogger(__name__)
RETRY_DELAY_SECONDS = 5


class Command(BaseCommand):
    help = "Take inbound mail from the SQS queue at SES_QUEUE_URL."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--once", action="store_true", help="Stop when the queue is empty.")

    def handle(self, *args: Any, once: bool, **options: Any) -> None:
        if missing := [
            name for name in ("SES_REGION", "SES_TOPIC_ARNS", "SES_QUEUE_URL") if not getattr(settings, name)
        ]:
            raise CommandError(f"Set {', '.join(missing)} first.")
        # The embedded broker is reachable only in the server's process, so its sweep enqueues the stored messages.
        with suppress(KeyboardInterrupt), nullcontext() if settings.REDIS_URL else disable_jobs():
            try:
                # Start with a short poll, so that a wrong URL or a missing permission fails immediately.
                while consume_batch(settings.SES_QUEUE_URL, wait_seconds=1):
                    pass
            except (BotoCoreError, ClientError) as error:
                raise CommandError(f"The queue could not be read: {error}") from None
            while not once:
                self._poll()

    def _poll(self) -> None:
        try:
            consume_batch(settings.SES_QUEUE_URL)
        except (BotoCoreError, ClientError, DatabaseError) as error:
            logger.warning("The queue or the database is unreachable (%s); trying again.", type(error).__name__)
            time.sleep(RETRY_DELAY_SECONDS)
        close_old_connections()
