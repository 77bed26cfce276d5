"""Suspends an address whose sender denies being the person on file. `directory.restore_address` reverses it."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from conversations.handoffs.service import open_hand_off
from conversations.models import Conversation, HandOff, Message, Outbound, SubjectKind
from conversations.state import build_reset_fields, update_conversation
from dispatch.work.emergency_state import resume_paging
from dispatch.work.models import Emergency
from dispatch.work.timeline import ChangeSource
from knowledge.portfolio.directory import lock_properties
from knowledge.portfolio.models import Address, Person

# An acknowledgement this recent may have come from the wrong person.
SUSPECT_ACKNOWLEDGEMENT_PERIOD = timedelta(hours=6)


def dispute_address(conversation: Conversation, source: ChangeSource) -> None:
    """Dispute the address for everyone who has it, at every property. The caller resets `conversation` itself.

    A chat and the phone number that verified it are disputed together. A test conversation changes no address.
    """
    if conversation.test:
        return
    rows = Address.objects.filter(value=conversation.address).values_list("id", "linked_by")
    root_ids = [linked_by_id or pk for pk, linked_by_id in rows]
    addresses = Address.objects.filter(Q(pk__in=root_ids) | Q(linked_by__in=root_ids))
    conversations = Conversation.objects.filter(address__in=addresses.values("value"), authenticated=True, test=False)
    lock_properties(conversations.values_list("property", flat=True))
    addresses.update(disputed_at=timezone.now())
    for other in conversations.exclude(pk=conversation.pk):
        _hand_off_held_messages(other)
        update_conversation(other, **build_reset_fields())
    outbound = Outbound.objects.filter(conversation__in=conversations)
    pages = outbound.filter(kind=Outbound.Kind.PAGE, about_kind=SubjectKind.EMERGENCY)
    group_ids = set(pages.values_list("about_id", flat=True))
    outbound.filter(status__in=Outbound.WAITING).update(status=Outbound.Status.CANCELLED)
    for person in Person.objects.filter(pk__in=addresses.values("person")):
        _page_other_staff(person, group_ids, source)


def _hand_off_held_messages(conversation: Conversation) -> None:
    for message in Message.objects.filter(pk__in=(conversation.awaiting or {}).get("held", ())).order_by("id"):
        open_hand_off(conversation, HandOff.Reason.OTHER, message=message, trace_id=message.trace_id)


def _page_other_staff(person: Person, group_ids: Collection[int | None], source: ChangeSource) -> None:
    """Treat the pages about `group_ids` as refused by `person`, who may never have received them."""
    since = timezone.now() - SUSPECT_ACKNOWLEDGEMENT_PERIOD
    emergencies = Emergency.objects.filter(
        Q(pk__in=group_ids) | Q(joins__in=group_ids),
        Q(acknowledged_at=None) | Q(acknowledged_by=person, acknowledged_at__gte=since),
        sure=True,
        ended_at=None,
    )
    resume_paging(list(emergencies.order_by("id")), source, refuser=person)
