"""Replies to greetings, thanks and a bare "ok"."""

from conversations.models import Tier
from dispatch.enums import Decider
from dispatch.interpret.types import Intent, Segment
from dispatch.lanes.clara.answers import build_routing
from dispatch.lanes.clara.repetition import build_repetition_step, is_repetition
from dispatch.models import Reason, Target
from dispatch.plan.step import Step, build_reply_step
from dispatch.plan.turn import Turn
from dispatch.replies.catalog import render_template


def handle_small_talk(turn: Turn, segment: Segment) -> Step:
    if Intent.THANKS in (segment.intent, *segment.tags):
        template = "clara.welcome"
    elif turn.conversation.introduced and segment.intent != Intent.GREETING:
        template = "clara.noted"
    elif turn.identity.is_personnel:
        template = "staff.hello"
    else:
        template = "clara.hello_resident" if turn.identity.tier == Tier.RESIDENT else "clara.hello_prospect"
    if segment.intent == Intent.GREETING and is_repetition(turn, render_template(template, turn.language)):
        return build_repetition_step(segment)
    return build_reply_step(build_routing(turn, segment, Target.REPLY, Reason.SMALL_TALK), template)


def handle_bare_agreement(turn: Turn, segment: Segment) -> Step | None:
    """Handle a message that is only an agreement, such as "yes", when no question is pending."""
    is_shortcut = segment.decided_by == Decider.SHORTCUT
    return handle_small_talk(turn, segment) if segment.yes_no and is_shortcut and not turn.message.photo_count else None
