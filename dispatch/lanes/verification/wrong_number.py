"""Handles a sender who says that they are not the person on file. No reply names a person, a unit or an order."""

from conversations.handoffs.service import assign_hand_off_owner, get_backup_owner
from conversations.identity import Identity
from conversations.models import HandOff, Tier
from conversations.state import build_reset_fields
from dispatch.interpret.confirmation import Action
from dispatch.interpret.types import Segment
from dispatch.models import Domain, Reason, Rung, Target
from dispatch.plan.effect_context import EffectContext
from dispatch.plan.step import Guard, Routing, Step
from dispatch.plan.turn import Turn
from dispatch.replies.catalog import render_template
from dispatch.work.address_disputes import dispute_address


def handle_wrong_number(turn: Turn, segment: Segment) -> Step:
    def apply_effect(context: EffectContext) -> None:
        person = turn.identity.person
        dispute_address(turn.conversation, context.source)
        note = render_template("claims.wrong_number_note", name=person)
        hand_off = context.create_hand_off(HandOff.Reason.WRONG_NUMBER, note=note)
        if hand_off and hand_off.owner == person and (backup := get_backup_owner(turn.property, person)):
            assign_hand_off_owner(hand_off, backup, None)
        turn.identity = Identity(Tier.PROSPECT)  # Reply as to an unknown sender.
        context.changes.update(build_reset_fields(), introduced=False)
        context.is_reply_verbatim = True
        context.append_reply("claims.wrong_number")

    routing = Routing(
        Domain.OFFICE, Target.ESCALATE, Reason.WRONG_NUMBER, Rung.IDENTITY, segment.confidence, (segment.intent,)
    )
    guard = Guard([Action.DISPUTE_ADDRESS], segment, "claims.confirm_wrong_number")
    # Held messages go into the hand-off, because a question's timeout handler could reply with an order's details.
    return Step(routing, apply_effect, guard=guard, is_exclusive=True, resolves_question=True)
