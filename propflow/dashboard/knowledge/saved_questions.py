"""Saving a hand-off's question on a section."""

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path, reverse

from conversations.models import HandOff, HandOffItem
from dispatch.reasoners.local.answers import extract_question
from knowledge import edits
from knowledge.changelog import StaleEditError
from knowledge.portfolio.access import Permission
from propflow.dashboard.decorators import POST, Request, dashboard_view
from propflow.dashboard.knowledge.common import PropertyKnowledge
from propflow.dashboard.ui.actions import finish_action

ANSWERABLE_REASONS = (HandOff.Reason.NOT_ON_FILE, HandOff.Reason.OTHER)


def extract_item_question(item: HandOffItem) -> str:
    """Return `item`'s question without personal details, or "" if it has none that a section may answer."""
    if item.fact or not item.message or item.hand_off.reason not in ANSWERABLE_REASONS:
        return ""
    person = item.hand_off.conversation.person
    return extract_question(item.message.text, item.topic, [person.name] if person else [])


@dashboard_view(Permission.EDIT_KNOWLEDGE, POST)
def attach_question(request: Request, pk: int, item_id: int, row_id: int) -> HttpResponse:
    property_knowledge = PropertyKnowledge(request, pk)
    item = get_object_or_404(property_knowledge.items, pk=item_id)
    section = get_object_or_404(property_knowledge.property.sections, pk=row_id)
    hand_off_url = reverse("hand-off", args=[item.hand_off_id])
    if not (question := extract_item_question(item)):
        return finish_action(request, hand_off_url, "This message has no question to save.", messages.ERROR)
    try:
        edits.add_section_question(section, question, user=request.user)
    except (ValidationError, StaleEditError) as error:
        text = " ".join(error.messages) if isinstance(error, ValidationError) else str(error)
        return finish_action(request, hand_off_url, text, messages.ERROR)
    return finish_action(request, hand_off_url, f"Clara now answers this with “{section}”. Nothing was sent.")


urlpatterns = [
    path("knowledge/<int:pk>/gaps/<int:item_id>/attach/<int:row_id>/", attach_question, name="knowledge-attach"),
]
