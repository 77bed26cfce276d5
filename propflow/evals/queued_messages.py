"""The outbox fields of a replay result: the reply to the sender, and the messages to everyone else."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from conversations.models import Conversation, Outbound
from knowledge.portfolio.models import Person


@dataclass(frozen=True)
class QueuedMessage:
    row: Outbound
    address: str
    person: Person | None
    text: str  # For a digest that existed before the step, only the appended text.

    @property
    def person_key(self) -> str | None:
        return self.person.key if self.person else None

    def is_addressed_to(self, sender: Conversation) -> bool:
        """Match on any of the sender's conversations: by person if the recipient is identified, else by address."""
        if self.row.conversation_id == sender.pk:
            return True
        return self.person.pk == sender.person_id if self.person else self.address == sender.address


def serialize_queued_messages(sender: Conversation | None, previous_bodies: Mapping[int, str]) -> dict[str, Any]:
    """`sender` is the latest sender's conversation. `previous_bodies` maps outbox ids to bodies before the step."""
    messages = list(_iter_queued_messages(previous_bodies))
    to_others = [each for each in messages if not (sender and each.is_addressed_to(sender))]
    to_sender = [
        each
        for each in messages
        if sender and each.row.conversation_id == sender.pk and each.row.kind != Outbound.Kind.PAGE
    ]
    # A staff sender can also get a notification about their own message, which is not the reply to it.
    replies = [each for each in to_sender if each.row.in_reply_to_id] or to_sender
    return {
        "reply": "\n".join(each.text for each in replies) or None,
        "reply_to": replies[0].address if replies else None,
        "notified": sorted({each.person_key for each in to_others if each.person_key}),
        "cited": [key for each in to_sender for key in each.row.cited],
        "outbound": [{"to": each.person_key or each.address, "text": each.text} for each in to_others],
    }


def _iter_queued_messages(previous_bodies: Mapping[int, str]) -> Iterator[QueuedMessage]:
    rows = Outbound.objects.filter(status=Outbound.Status.QUEUED).select_related("person", "conversation__person")
    for row in rows.order_by("id"):
        if row.conversation and row.body != previous_bodies.get(row.pk):
            text = row.body.removeprefix(previous_bodies.get(row.pk, "")).lstrip("\n")
            yield QueuedMessage(row, row.conversation.address, row.person or row.conversation.person, text)
