"""A promise by a member of staff becomes a dated follow-up."""

from conversations.handoffs.service import add_follow_up, compute_response_deadline
from dispatch.interpret.types import Segment
from dispatch.lanes.staff import notification_replies
from dispatch.models import Domain, Reason, Rung, Target
from dispatch.plan.effect_context import EffectContext
from dispatch.plan.step import Routing, Step
from dispatch.plan.turn import Turn
from dispatch.replies.formatting import format_datetime


def handle_commitment(turn: Turn, segment: Segment) -> Step:
    if step := notification_replies.route_reply(turn, segment):
        return step
    now = turn.property.local()
    deadline = segment.accepted_time.get_deadline(now)
    due_at = deadline if deadline and deadline > now else compute_response_deadline(turn.property)

    def apply_effect(context: EffectContext) -> None:
        source = context.source
        add_follow_up(turn.conversation, segment.text, owner=source.actor, due_at=due_at, trace_id=source.trace_id)
        context.append_reply("staff.follow_up", when=format_datetime(turn.property.local(due_at)))

    routing = Routing(Domain.OFFICE, Target.NEW, Reason.COMMITMENT, Rung.DEFAULT, segment.confidence, (segment.intent,))
    return Step(routing, apply_effect)
