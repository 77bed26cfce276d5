"""Download mail from S3 after its webhook has returned. SNS retries for only a minute; this retries for an hour."""

import logging
from datetime import timedelta

from django.utils import timezone

from conversations.channels.base import InvalidPayloadError
from conversations.channels.email import ses
from conversations.models import Message, Source

logger = logging.getLogger(__name__)
BATCH_SIZE = 20
MAX_ATTEMPTS = 120
RETRY_DELAY = timedelta(seconds=30)  # Also the lease duration of each attempt.


def fetch_pending_mail() -> None:
    unfinished = Message.objects.exclude(status=Message.Status.DONE)  # Matches the partial index.
    due = unfinished.filter(status=Message.Status.AWAITED, source=Source.SES, not_before__lte=timezone.now())
    for notification in due.order_by("attempts", "id")[:BATCH_SIZE]:
        if due.filter(pk=notification.pk).update(
            attempts=notification.attempts + 1, not_before=timezone.now() + RETRY_DELAY
        ):
            _fetch_mail(notification)


def _fetch_mail(notification: Message) -> None:
    try:
        if notification.attempts >= MAX_ATTEMPTS:
            raise InvalidPayloadError("It could not be read for an hour.")
        ses.handle_notification(notification.body)
    except InvalidPayloadError as error:
        logger.error("Mail notification %s was left unrouted: %s", notification.pk, error)
        subject = f"A mail was left in S3. {error}"
        Message.objects.filter(pk=notification.pk).update(status=Message.Status.UNROUTED, subject=subject)
    except Exception as error:
        cause = str(error) if isinstance(error, ses.AwsUnavailableError) else type(error).__name__
        logger.warning("Mail notification %s will be retried: %s", notification.pk, cause)
    else:
        notification.delete()
