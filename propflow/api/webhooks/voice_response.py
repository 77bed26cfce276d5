"""The voice agent's spoken response. It holds public data only, never the reply that is sent by text."""

from django.db.models import Q

from conversations.models import Conversation, Message, Outbound, SubjectKind
from conversations.outbound.delivery import get_unreachable_reason
from dispatch.models import DispatchDecision
from dispatch.replies.catalog import render_template
from dispatch.safety.emergency_detection import Level
from dispatch.safety.instructions import get_conditional_instructions, get_emergency_instructions
from dispatch.work.models import Emergency
from knowledge.facts import load_knowledge
from knowledge.portfolio.addresses import format_address


def build_voice_response(message: Message) -> str:
    conversation = message.conversation
    if conversation is None:
        return render_template("voice.unknown_line")
    return " ".join(
        [
            *_build_safety_sentences(message, conversation.language),
            *_build_fact_sentences(message, conversation),
            *_build_acknowledgement(conversation),
        ]
    )


def _build_safety_sentences(message: Message, language: str) -> list[str]:
    orders = DispatchDecision.objects.filter(trace_id=message.trace_id, reason__startswith="emergency_")
    reported = Q(message=message) | Q(order__in=orders.values("work_order"))
    emergency = Emergency.objects.filter(reported, sure=True).exclude(kind=Emergency.BY_STAFF).order_by("id").last()
    if emergency:
        pages = Outbound.objects.filter(
            kind=Outbound.Kind.PAGE, about_kind=SubjectKind.EMERGENCY, about_id=emergency.joins_id or emergency.pk
        )
        paged = pages.exclude(status__in=(Outbound.Status.FAILED, Outbound.Status.NOT_SENT)).exists()
        return [
            get_emergency_instructions(emergency.kind, language),
            *([render_template("voice.paged", language)] if paged else []),
        ]
    if message.screening_result.level in (Level.SURE, Level.POSSIBLE):
        return [get_conditional_instructions(message.screening_result.kind, language)]
    return []


def _build_fact_sentences(message: Message, conversation: Conversation) -> list[str]:
    cited = dict.fromkeys(key for reply in message.replies.all() for key in reply.cited)
    facts = load_knowledge(conversation.property).facts if cited else {}
    return [f"{fact.label}: {fact.text.rstrip('.')}." for key in cited if (fact := facts.get(key)) and fact.text]


def _build_acknowledgement(conversation: Conversation) -> list[str]:
    language, phone = conversation.language, conversation.property.office_phone
    if not get_unreachable_reason(conversation):
        return [render_template("voice.taken", language)]
    office = [render_template("voice.office", language, phone=format_address(phone))] if phone else []
    return [render_template("voice.taken_no_text", language), *office]
