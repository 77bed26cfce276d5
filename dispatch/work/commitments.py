"""Follow-ups for promises that staff make in dashboard replies, such as "I'll call you tomorrow"."""

from datetime import datetime

from django.db import transaction

from conversations.handoffs.service import add_follow_up, compute_response_deadline
from conversations.models import Conversation, HandOff, Outbound
from conversations.state import enqueue_staff_reply
from dispatch.nlp import patterns
from dispatch.nlp.datetime_parser import parse_time_constraint
from dispatch.nlp.text import split_sentences
from knowledge.portfolio.models import Property, User


@transaction.atomic
def send_staff_reply(conversation: Conversation, user: User, body: str) -> tuple[Outbound, HandOff | None]:
    """Enqueue the reply. Also return a follow-up if `body` contains a promise."""
    sent = enqueue_staff_reply(conversation, user, body)
    due_at = _find_commitment_deadline(body, conversation.property)
    return sent, add_follow_up(conversation, body, owner=user.person, due_at=due_at) if due_at else None


def _find_commitment_deadline(text: str, property: Property) -> datetime | None:
    """A promise of contact that names no time is due after the property's response time."""
    now = property.local()
    promises = [
        each for each in split_sentences(text) if patterns.contains_pattern(each, "promises") and "?" not in each
    ]
    deadlines = (parse_time_constraint(promise, now).get_deadline(now) for promise in promises)
    if deadline := next((each for each in deadlines if each and each > now), None):
        return deadline
    promises_contact = any(patterns.contains_pattern(each, "will_contact") for each in promises)
    return compute_response_deadline(property) if promises_contact else None
