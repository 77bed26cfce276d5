"""Detects a conversation that is not progressing, and hands it to a person."""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from conversations.models import HandOff, Outbound
from dispatch.interpret.types import Segment
from dispatch.models import Domain, Reason, Rung, Target
from dispatch.plan.step import Routing, Step, build_hand_off_step
from dispatch.plan.turn import Turn
from dispatch.replies.catalog import render_template

REPETITION_WINDOW = timedelta(hours=1)


def is_repetition(turn: Turn, reply_text: str, cited: Sequence[str] = ()) -> bool:
    """Whether our last message was a reply from the same `cited` facts, with `reply_text` or to the same message."""
    previous_at = turn.conversation.last_inbound_at
    if previous_at is None or timezone.now() - previous_at > REPETITION_WINDOW:
        return False
    if cited and set(cited) != set(turn.conversation.last_cited):
        return False
    latest = turn.get_latest_outbound()
    if latest is None or latest.kind != Outbound.Kind.REPLY or latest.in_reply_to is None:
        return False
    is_same_reply = latest.body.removeprefix(_render_introduction(turn)).strip() == reply_text.strip()
    return is_same_reply or latest.in_reply_to.text.casefold() == turn.text.casefold()


def _render_introduction(turn: Turn) -> str:
    return render_template("clara.intro", turn.language, property=turn.property.name)


def build_repetition_step(segment: Segment) -> Step:
    routing = Routing(
        Domain.OFFICE, Target.ESCALATE, Reason.REPEATED_ANSWER, Rung.DEFAULT, segment.confidence, (segment.intent,)
    )
    return build_hand_off_step(routing, "clara.repeated", HandOff.Reason.OTHER)
