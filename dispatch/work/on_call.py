"""Urgent messages to on-call staff that need no acknowledgement."""

from conversations.outbound.outbox import enqueue_for_person
from conversations.references import Ref
from knowledge.portfolio.models import Property
from knowledge.portfolio.staff_queries import get_on_call_staff, list_managers


def alert_on_call_staff(property: Property, body: str, *, about: Ref, test: bool, trace_id: str) -> bool:
    """Send `body` to the first reachable person on call, or else to a manager. Return False if nobody is reachable."""
    return any(
        enqueue_for_person(person, property, body, urgent=True, about=about, test=test, trace_id=trace_id)
        for person in [*get_on_call_staff(property), *list_managers(property)]
    )
