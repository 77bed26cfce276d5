"""The SQS consumer for mail. A queue message is deleted only after it is stored in the database."""

import logging
from typing import Any

from django.conf import settings

from conversations.channels.base import InvalidPayloadError
from conversations.channels.email import ses
from conversations.channels.email.adapter import get_aws_client
from conversations.inbound.inbox import sanitize_text
from conversations.models import Channel, Message, Source

logger = logging.getLogger(__name__)
LONG_POLL_SECONDS = 20
VISIBILITY_TIMEOUT_SECONDS = 120
MAX_RECEIVES = 10


def consume_batch(queue_url: str, wait_seconds: int = LONG_POLL_SECONDS) -> int:
    """Process up to ten queue messages and return how many were received."""
    client = get_aws_client("sqs", settings.SES_REGION, read_timeout=LONG_POLL_SECONDS + 10)
    items = client.receive_message(
        QueueUrl=queue_url,
        MaxNumberOfMessages=10,
        WaitTimeSeconds=wait_seconds,
        VisibilityTimeout=VISIBILITY_TIMEOUT_SECONDS,
        MessageSystemAttributeNames=["ApproximateReceiveCount"],
    ).get("Messages", [])
    for item in items:
        if _process_queue_message(item):
            client.delete_message(QueueUrl=queue_url, ReceiptHandle=item["ReceiptHandle"])
    return len(items)


def _process_queue_message(item: dict[str, Any]) -> bool:
    try:
        ses.handle_notification(item["Body"])
    except InvalidPayloadError as error:
        _store_failed_message(item, str(error))
    except Exception as error:
        cause = str(error) if isinstance(error, ses.AwsUnavailableError) else type(error).__name__
        if int(item["Attributes"]["ApproximateReceiveCount"]) < MAX_RECEIVES:
            logger.warning("Queue message %s will be redelivered: %s", item["MessageId"], cause)
            return False
        _store_failed_message(item, cause)
    return True


def _store_failed_message(item: dict[str, Any], cause: str) -> None:
    """Store the raw body as an unrouted message, where an admin sees it."""
    logger.error("Queue message %s was left unrouted: %s", item["MessageId"], cause)
    Message.objects.get_or_create(
        source=Source.SES,
        external_id=f"sqs:{item['MessageId']}",
        defaults={
            "channel": Channel.EMAIL,
            "status": Message.Status.UNROUTED,
            "sender": "sqs",
            "subject": f"Set aside from the mail queue. {cause}",
            "body": sanitize_text(item["Body"]),
        },
    )
