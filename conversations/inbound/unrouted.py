"""Messages that matched no conversation, or were quarantined for manual review."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from conversations.channels.registry import get_adapter
from conversations.jobs import Job, enqueue_job
from conversations.models import Conversation, Message
from knowledge.portfolio.models import Property, User


def query_unrouted_messages() -> QuerySet[Message]:
    statuses = (Message.Status.UNROUTED, Message.Status.SET_ASIDE)
    return Message.objects.exclude(status=Message.Status.DONE).filter(status__in=statuses)  # Matches the index.


@transaction.atomic
def route_to_property(message: Message, property: Property) -> bool:
    """Dispatch an unrouted message as if it had come to that property. False if it is no longer unrouted."""
    unrouted = Message.objects.filter(pk=message.pk, status=Message.Status.UNROUTED).exclude(recipient="")
    if not unrouted.select_for_update().first():
        return False
    conversation, _ = Conversation.objects.get_or_create(
        property=property,
        channel=message.channel,
        address=message.sender,
        # The authentication result is stored only on a conversation, so an unrouted message has lost it.
        authenticated=not get_adapter(message.channel).authenticates_each_message,
        test=message.test,
    )
    unrouted.update(conversation=conversation, status=Message.Status.RECEIVED)
    enqueue_job(Job.SCREEN, message.pk)
    return True


def dismiss_unrouted_message(message: Message, user: User, reason: str = "") -> bool:
    """Record who dismissed `message`, when and why. False if it was already routed or dismissed."""
    dismissal = {"user_id": user.pk, "at": timezone.now().isoformat(), "reason": reason}
    screening = {**message.screening, "dismissal": dismissal}
    return bool(query_unrouted_messages().filter(pk=message.pk).update(status=Message.Status.DONE, screening=screening))
